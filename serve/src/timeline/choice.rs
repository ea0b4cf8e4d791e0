//! Choosing, among a URL's captures, what a browser would have got.

use warcstore_format::text::{decimal, header_text};
use warcstore_format::{Error, Result, Timestamp, differ_in_case, host};
use warcstore_query::{Capture, CaptureResponse, Query};

use super::redirects::loops;
use crate::collection::{View, escaped, exactly};

/// How many captures are examined in the search for one that can be shown.
pub(super) const MAX_CANDIDATES: usize = 100;

/// SURT keys ignore letter case and `www2`. URLs that differ so, captured this close together, may be different pages.
const SAME_CRAWL_SECONDS: u64 = 24 * 60 * 60;

/// What a capture is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// An error page is part of a URL's history.
    Page,
    /// An image or a style sheet, for which any success is better than an error.
    Embed,
}

/// Whether a capture can be shown, and does not send a browser round in circles.
pub(super) fn leads_on(view: &View, capture: &Capture) -> Result<bool> {
    let next = |url: &str, time| best(view, url, &around(url, time), Purpose::Page, &Capture::is_showable);
    Ok(capture.is_showable()? && !loops(&*capture.response()?, next)?)
}

/// Chooses the capture to replay for a URL at a time, avoiding redirect loops.
pub(crate) fn choose(view: &View, url: &str, time: Timestamp, purpose: Purpose) -> Result<Option<Capture>> {
    let leads_on = |capture: &Capture| leads_on(view, capture);
    if let Some(capture) = best(view, url, &around(url, time), purpose, &leads_on)? {
        return Ok(Some(capture));
    }
    // Every capture loops. Accept one whose target has a capture that does not: a log-in page may always redirect back
    // to a page that was captured again after the log-in.
    let Some(step) = best(view, url, &around(url, time), purpose, &Capture::is_showable)? else {
        return Ok(None);
    };
    let Some(next) = step.response()?.destination() else { return Ok(None) };
    Ok(best(view, next.as_str(), &around(next.as_str(), step.time()), purpose, &leads_on)?.map(|_| step))
}

fn around(url: &str, time: Timestamp) -> Query {
    if time == Timestamp::MAX { exactly(url).reverse() } else { exactly(url).closest(time) }
}

/// The method of a capture's request, unless it is GET. Damage to a request does not keep its answer from being shown.
pub(crate) fn unusual_method(capture: &Capture) -> Result<Option<&str>> {
    match capture.unusual_request() {
        Err(Error::Damaged(_)) => Ok(None),
        request => Ok(request?.map(|request| &*request.method)),
    }
}

/// Whether a capture holds less than its URL's content: a range of it, or a start at which the crawler stopped.
pub(crate) fn is_partial(capture: &Capture) -> Result<bool> {
    let response = capture.response()?;
    if response.is_blocked() || response.redirect().is_some() {
        return Ok(false);
    }
    let is_all = |range: &[u8]| {
        let range = header_text(range);
        let (last, size) = range.strip_prefix("bytes 0-")?.split_once('/')?;
        Some(decimal(last.as_bytes())?.checked_add(1) == decimal(size.as_bytes()))
    };
    Ok(match response.status() {
        Some(206) => response.http_headers()?.and_then(|all| is_all(all.get("content-range")?)) != Some(true),
        _ => !response.defers_to_original() && response.warc_headers()?.get("warc-truncated").is_some(),
    })
}

/// What counts against a capture at any distance in time, the gravest first.
fn faults_of(capture: &Capture, purpose: Purpose) -> Result<[bool; 4]> {
    let method = unusual_method(capture)?;
    let is_error =
        purpose == Purpose::Embed && capture.response()?.status().is_some_and(|status| status >= 400);
    let is_partial = match is_partial(capture) {
        // It is for replay to report the damage, if this capture is chosen.
        Err(Error::Damaged(_)) => false,
        is_partial => is_partial?,
    };
    Ok([matches!(method, Some("HEAD" | "OPTIONS")), method.is_some(), is_error, is_partial])
}

/// The first of a query's captures that `is_fit` accepts and that has the fewest faults. Within one crawl it prefers the
/// host and the letter case that were asked for, and within one second the very URL.
pub(super) fn best(
    view: &View,
    url: &str,
    query: &Query,
    purpose: Purpose,
    is_fit: &dyn Fn(&Capture) -> Result<bool>,
) -> Result<Option<Capture>> {
    let (spelling, asked_host) = (escaped(url), host(url.as_bytes()));
    let differences = |capture: &Capture| {
        (
            capture.host() != asked_host,
            differ_in_case(&capture.url(), url),
            escaped(&capture.url()) != spelling,
        )
    };
    let mut chosen = None::<(Capture, [bool; 4])>;
    for capture in view.source.query(&query.clone().limit(MAX_CANDIDATES as u64))? {
        let capture = capture?;
        let is_liker = |other: &Capture| {
            let (own, others) = (differences(&capture), differences(other));
            match other.time().unix_seconds().abs_diff(capture.time().unix_seconds()) {
                0 => own < others,
                apart => apart <= SAME_CRAWL_SECONDS && (own.0, own.1) < (others.0, others.1),
            }
        };
        // Faults are found by reading records, so the index is asked first.
        let may_be_better =
            |(other, faults): &(Capture, [bool; 4])| faults.contains(&true) || is_liker(other);
        if !chosen.as_ref().is_none_or(may_be_better) || !is_fit(&capture)? {
            continue;
        }
        let faults = faults_of(&capture, purpose)?;
        if chosen
            .as_ref()
            .is_none_or(|(other, known)| faults < *known || (faults == *known && is_liker(other)))
        {
            let is_perfect = !faults.contains(&true) && !differences(&capture).2;
            chosen = Some((capture, faults));
            if is_perfect {
                break;
            }
        }
    }
    Ok(chosen.map(|(capture, _)| capture))
}

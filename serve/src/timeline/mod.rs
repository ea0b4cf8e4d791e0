//! Which capture a replay URL means.

mod fuzzy;

use sha2::{Digest, Sha256};
use warcstore_format::{CaptureId, Result, Timestamp};
use warcstore_query::{
    Capture, CaptureRecords, CaptureResponse, Captures, MAX_CANDIDATES, Purpose, Query, Replaying,
};

use crate::collection::{View, escaped, exactly, in_path};
use crate::http::{HttpResult, period_of, url_in};

/// The modifier of the page that runs a capture's scripts.
pub(crate) const WITH_SCRIPTS: &str = "sc_";
const MODIFIERS: [&str; 11] =
    ["", "id_", "im_", "js_", "cs_", "oe_", "if_", "fr_", "fw_", "mp_", WITH_SCRIPTS];
const EMBED_MODIFIERS: [&str; 4] = ["im_", "js_", "cs_", "oe_"];

/// Only this many captures of one second get a number, because each link has to count the captures before its own.
const MAX_NUMBERED: usize = 1000;

/// One URL may have answered any number of forms. The next answer to the same one is looked for among this many.
const MAX_ANSWERS: usize = 5000;

/// Which of the captures of one second is meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pick {
    /// Its place, counted from 1. An ingest or a removal can change that.
    Number(usize),
    Id(CaptureId),
    /// The hash by which the permanent links of format 2 name it. People have cited those.
    Tag(u32),
}

fn tag_of(capture: &Capture) -> u32 {
    let facts = format!("{} {:?} {:?}", capture.url(), capture.status(), capture.digest());
    Sha256::digest(facts).first_chunk().map_or(0, |start| u32::from_be_bytes(*start))
}

/// What comes before the URL in a replay path: `2014`, `20140127171200id_`, `20140127171200-2` or a timestamp, `~` and an id.
pub(crate) struct ReplayTarget {
    pub(crate) time: Timestamp,
    pub(crate) pick: Option<Pick>,
    pub(crate) modifier: &'static str,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Reads the id or the tag that follows a `~`, and gives the rest.
fn split_name(text: &str) -> Option<(Option<Pick>, &str)> {
    if let Some((id, rest)) = text.split_at_checked(CaptureId::LENGTH) {
        return Some((Some(Pick::Id(id.parse().ok()?)), rest));
    }
    let (tag, rest) = text.split_at_checked(8)?;
    Some((Some(Pick::Tag(u32::from_str_radix(tag, 16).ok()?)), rest))
}

impl ReplayTarget {
    /// Returns `None` if this path segment is not a replay target.
    pub fn parse(text: &str) -> HttpResult<Option<ReplayTarget>> {
        let (digits, rest) = split_digits(text);
        let numbered = rest.strip_prefix('-').filter(|_| digits.len() == 14).map(split_digits);
        let numbered =
            numbered.and_then(|(number, rest)| Some((Some(Pick::Number(number.parse().ok()?)), rest)));
        let tagged = rest.strip_prefix('~').filter(|_| digits.len() == 14).and_then(split_name);
        let (pick, rest) = numbered.or(tagged).unwrap_or((None, rest));
        let Some(modifier) = MODIFIERS.into_iter().find(|&known| known == rest).filter(|_| !text.is_empty())
        else {
            return Ok(None);
        };
        let time = if digits.is_empty() { Timestamp::MAX } else { period_of(digits)?.end() };
        Ok(Some(ReplayTarget { time, pick, modifier }))
    }

    pub(crate) fn find(&self, view: &View, url: &str) -> Result<Option<Capture>> {
        if let Some(pick) = self.pick {
            let mut numbered = of_second(view, url, self.time)?.zip(1..);
            let is_picked = |capture: &Capture, at| match pick {
                Pick::Number(number) => number == at,
                Pick::Id(id) => capture.answers_to(id),
                Pick::Tag(tag) => {
                    tag_of(capture) == tag || capture.copies().iter().any(|copy| tag_of(copy) == tag)
                }
            };
            let wanted =
                numbered.find(|(found, at)| found.as_ref().map_or(true, |found| is_picked(found, *at)));
            return wanted.map(|(found, _)| found).transpose();
        } else if self.modifier == "id_" {
            // A client that gives a redirect's exact URL and time gets that record, provided it leads to another URL.
            let is_named = |capture: &Capture| {
                capture.url() == url && capture.destination().is_some_and(|target| target.as_str() != url)
            };
            let mut second = of_second(view, url, self.time)?.take(MAX_CANDIDATES);
            if let Some(named) = second.find(|found| found.as_ref().map_or(true, is_named)) {
                return named.map(Some);
            }
        }
        if ["id_", WITH_SCRIPTS].contains(&self.modifier) {
            // These have their time from an index or from a page, and want that second's record even if it answers a POST.
            let second = exactly(url).from(self.time).to(self.time);
            let is_named = |capture: &Capture| {
                Ok(escaped(&capture.url()) == escaped(url) && view.source.leads_on(capture)?)
            };
            if let Some(named) = view.source.best(url, &second, Purpose::Page, &is_named)? {
                return Ok(Some(named));
            }
        }
        view.source.choose(url, self.time, self.purpose())
    }

    /// Whether it asks for one record as it is, so that a range of a file is not joined with the others.
    pub(crate) fn names_record(&self, capture: &Capture) -> bool {
        self.modifier == "id_" && self.time.unix_seconds() == capture.time().unix_seconds()
    }

    fn purpose(&self) -> Purpose {
        if EMBED_MODIFIERS.contains(&self.modifier) { Purpose::Embed } else { Purpose::Page }
    }

    /// The capture for a URL, or else one that is like it, and whether it is only that.
    pub(crate) fn find_loosely(&self, view: &View, url: &str) -> Result<Option<(Capture, bool)>> {
        Ok(match self.find(view, url)? {
            None if self.pick.is_none() => {
                fuzzy::similar(view, url, self.time, self.purpose())?.map(|capture| (capture, true))
            }
            found => found.map(|capture| (capture, false)),
        })
    }
}

fn of_second(view: &View, url: &str, time: Timestamp) -> Result<Captures> {
    view.source.query(&exactly(url).from(time).to(time))
}

/// The path that replays a capture, even if its URL has others in the same second. It reads no record for a capture that
/// is alone in its second, and so may lead to a better one, such as the answer to a GET.
pub(crate) fn path_to(view: &View, capture: &Capture, modifier: &'static str) -> Result<String> {
    let url = capture.url();
    let time = capture.time();
    let is_alone = of_second(view, &url, time)?.nth(1).is_none();
    Ok(view.path_of(
        if is_alone { format!("{time}{modifier}") } else { route_to(view, capture, modifier)? },
        &url,
    ))
}

/// What comes before the URL in a path that gives this very capture.
pub(crate) fn route_to(view: &View, capture: &Capture, modifier: &'static str) -> Result<String> {
    let target = ReplayTarget { time: capture.time(), pick: None, modifier };
    match target.find(view, &url_in(&in_path(&capture.url())))? {
        Some(found) if found.is_same_as(capture) => Ok(format!("{}{modifier}", target.time)),
        _ => numbered_route(view, capture, modifier),
    }
}

fn numbered_route(view: &View, capture: &Capture, modifier: &str) -> Result<String> {
    let time = capture.time();
    for (number, twin) in (1..=MAX_NUMBERED).zip(of_second(view, &capture.url(), time)?) {
        if twin?.is_same_as(capture) {
            return Ok(format!("{time}-{number}{modifier}"));
        }
    }
    Ok(format!("{time}{modifier}"))
}

/// The path at which a browser shows this very capture. A redirect gets a number, so that it is shown and not followed.
pub(crate) fn exact_path(view: &View, capture: &Capture, modifier: &'static str) -> Result<String> {
    let is_redirect = capture.response()?.redirect().is_some();
    let route =
        if is_redirect { numbered_route(view, capture, modifier) } else { route_to(view, capture, modifier) };
    Ok(view.path_of(route?, &capture.url()))
}

/// A path to cite, which gives this capture or none, whatever is ingested or removed later.
pub(crate) fn permanent_path(view: &View, capture: &Capture) -> String {
    view.path_of(permanent_route(capture), &capture.url())
}

/// What comes before the URL in that path.
pub(crate) fn permanent_route(capture: &Capture) -> String {
    format!("{}~{}", capture.time(), capture.id())
}

/// The captures that can be shown just before and just after one. From the answer to a form, they are the answers to the same input.
pub(crate) fn steps_from(view: &View, capture: &Capture) -> Result<[Option<Capture>; 2]> {
    let all = exactly(&capture.url());
    let time = capture.time();
    let key_of_request = |capture: &Capture| match capture.unusual_request() {
        Ok(Some(request)) if !request.body.is_empty() => Some(request.key(capture.url().as_bytes())),
        _ => None,
    };
    let asked = key_of_request(capture);
    let reach = if asked.is_some() { MAX_ANSWERS } else { MAX_CANDIDATES };
    let step = |query: Query| -> Result<Option<Capture>> {
        let is_other = |found: &Result<Capture>| found.as_ref().is_ok_and(|found| !found.is_same_as(capture));
        for found in view.source.query(&query)?.skip_while(is_other).take(reach) {
            let found = found?;
            let is_on_timeline = asked.is_none() || key_of_request(&found) == asked;
            if !found.is_same_as(capture) && is_on_timeline && view.source.leads_on(&found)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    };
    Ok([step(all.clone().to(time).reverse())?, step(all.from(time))?])
}

//! Choosing, among a URL's captures, what a browser would have got.

use std::cell::Cell;

use warcstore_format::surt::surt;
use warcstore_format::text::url_text;
use warcstore_format::{Error, Period, Result, Timestamp};

use super::Source;
use crate::capture::{Capture, CaptureResponse};
use crate::select::{MAX_CANDIDATES, Match, Query, SAME_CRAWL_SECONDS, Spelling, preferred};

/// How far a chain of redirects is followed to see whether it comes back.
const MAX_HOPS: usize = 5;
/// Joining a file's ranges reads them all, so one choice tries that for only this many of its candidates.
const MAX_JOINS: usize = 4;

/// What a capture is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// An error page is part of a URL's history.
    Page,
    /// An image or a style sheet, for which any success is better than an error.
    Embed,
}

/// What counts against a capture at any distance in time, the gravest first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Faults {
    leads_nowhere: bool,
    answers_without_content: bool,
    answers_other_method: bool,
    is_failed_embed: bool,
    is_partial: bool,
}

/// One choice among a URL's captures.
struct Judge {
    purpose: Purpose,
    joins: Cell<usize>,
}

/// It is for whoever reads a capture to report its damage, if that capture is chosen.
fn unless_damaged(answer: Result<bool>) -> Result<bool> {
    match answer {
        Err(Error::Damaged(_)) => Ok(false),
        answer => answer,
    }
}

impl Judge {
    fn new(purpose: Purpose) -> Judge {
        Judge { purpose, joins: Cell::new(0) }
    }

    fn faults_of(&self, capture: &Capture) -> Result<Faults> {
        let method = capture.unusual_method()?;
        let is_error = || Ok(capture.response()?.status().is_some_and(|status| status >= 400));
        Ok(Faults {
            leads_nowhere: false,
            answers_without_content: matches!(method, Some("HEAD" | "OPTIONS")),
            answers_other_method: method.is_some(),
            is_failed_embed: self.purpose == Purpose::Embed && unless_damaged(is_error())?,
            is_partial: unless_damaged(self.stays_partial(capture))?,
        })
    }

    fn stays_partial(&self, capture: &Capture) -> Result<bool> {
        if !capture.is_partial()? {
            return Ok(false);
        }
        let may_join = capture.status() == Some(206) && self.joins.replace(self.joins.get() + 1) < MAX_JOINS;
        Ok(!may_join || capture.joined_file()?.is_none())
    }
}

fn exactly(url: impl AsRef<[u8]>) -> Query {
    Query::url(url).matching(Match::Exact)
}

fn around(url: &str, time: Timestamp) -> Query {
    if time == Timestamp::MAX { exactly(url).reverse() } else { exactly(url).closest(time) }
}

/// Of one key's captures that `is_fit` accepts, the one that is most like what a browser would have got for a URL. The earlier ones
/// are preferred.
pub fn best_of(
    captures: impl Iterator<Item = Result<Capture>>,
    url: &str,
    purpose: Purpose,
    is_fit: &dyn Fn(&Capture) -> Result<bool>,
) -> Result<Option<Capture>> {
    let judge = Judge::new(purpose);
    preferred(captures, Some(&Spelling::of(url)), |capture| {
        if is_fit(capture)? { judge.faults_of(capture).map(Some) } else { Ok(None) }
    })
}

/// Methods for the server's replay.
pub trait Replaying {
    /// The capture to replay for a URL at a time, avoiding redirect loops.
    fn choose(&self, url: &str, time: Timestamp, purpose: Purpose) -> Result<Option<Capture>>;
    /// Of a query's captures that `is_fit` accepts, the one that is most like what a browser would have got.
    fn best(
        &self,
        url: &str,
        query: &Query,
        purpose: Purpose,
        is_fit: &dyn Fn(&Capture) -> Result<bool>,
    ) -> Result<Option<Capture>>;
    /// Whether a capture can be shown, and does not send a browser round in circles.
    fn leads_on(&self, capture: &Capture) -> Result<bool>;
}

impl Replaying for Source {
    fn choose(&self, url: &str, time: Timestamp, purpose: Purpose) -> Result<Option<Capture>> {
        let leads_on = |capture: &Capture| self.leads_on(capture);
        if let Some(capture) = self.best(url, &around(url, time), purpose, &leads_on)? {
            return Ok(Some(capture));
        }
        // Every capture loops. Accept one whose target has a capture that does not: a log-in page may always redirect back
        // to a page that was captured again after the log-in.
        let Some(step) = self.best(url, &around(url, time), purpose, &Capture::is_showable)? else {
            return Ok(None);
        };
        let Some(next) = step.response()?.destination() else { return Ok(None) };
        Ok(self.best(next.as_str(), &around(next.as_str(), step.time()), purpose, &leads_on)?.map(|_| step))
    }

    fn best(
        &self,
        url: &str,
        query: &Query,
        purpose: Purpose,
        is_fit: &dyn Fn(&Capture) -> Result<bool>,
    ) -> Result<Option<Capture>> {
        best_of(self.query(&query.clone().limit(MAX_CANDIDATES as u64))?, url, purpose, is_fit)
    }

    /// A chain of redirects may come back to its first key, as happens when a site sets a cookie on the way.
    fn leads_on(&self, capture: &Capture) -> Result<bool> {
        if !capture.is_showable()? {
            return Ok(false);
        }
        let first = capture.response()?;
        let mut step = first.clone().into_owned();
        for _ in 0..MAX_HOPS {
            let Some(url) = step.destination() else { break };
            if surt(url.as_str().as_bytes()) == first.urlkey() {
                return Ok(false);
            }
            let query = around(url.as_str(), step.time());
            let Some(next) = self.best(url.as_str(), &query, Purpose::Page, &Capture::is_showable)? else {
                break;
            };
            step = next.response()?.into_owned();
        }
        Ok(true)
    }
}

impl Source {
    /// The latest capture of a URL, or the one nearest to a time, unless one from within a day of that is more like what
    /// a browser would have got: a page before a redirect to its own key, the answer to a GET, a whole body, and the
    /// spelling that was asked for. A capture's very URL and second always give that capture.
    pub fn get(&self, url: impl AsRef<[u8]>, at: Option<Period>) -> Result<Option<Capture>> {
        let typed = url_text(url.as_ref());
        let asked = Spelling::of(&typed);
        let query = match at {
            Some(time) => exactly(&url).closest(time),
            None => exactly(&url).reverse(),
        };
        let candidates = self.query(&query.limit(MAX_CANDIDATES as u64))?;
        let mut candidates: Vec<Capture> = candidates.collect::<Result<_>>()?;
        let Some(nearest) = candidates.first().map(|capture| capture.time().unix_seconds()) else {
            return Ok(None);
        };
        let is_named =
            |capture: &Capture| at.is_some_and(|at| capture.is_in_second(at)) && asked.names(capture);
        if candidates.iter().any(is_named) {
            candidates.retain(is_named);
        }
        candidates.retain(|capture| (capture.time().unix_seconds() - nearest).abs() <= SAME_CRAWL_SECONDS);
        if candidates.len() == 1 {
            return Ok(candidates.pop());
        }
        let judge = Judge::new(Purpose::Page);
        preferred(candidates.into_iter().map(Ok), Some(&asked), |capture| {
            // Following redirects to other keys would take a further pass over archives that have no index.
            let leads_nowhere = unless_damaged(capture.is_showable().map(|is_showable| !is_showable))?;
            Ok(Some(Faults { leads_nowhere, ..judge.faults_of(capture)? }))
        })
    }
}

//! Which of one key's captures stands for a URL. Replay, `get` and `latest` all choose by this.

use warcstore_format::surt::has_scheme;
use warcstore_format::{Result, browser_url, differ_in_case, host};

use crate::capture::Capture;

/// How many captures are examined in the search for a better one.
pub const MAX_CANDIDATES: usize = 100;

/// Captures of one key that are this close together count as one crawl. If their URLs differ, they may be different pages.
pub(crate) const SAME_CRAWL_SECONDS: i64 = 24 * 60 * 60;

/// The URL that was asked for. Keys ignore its scheme, its letter case and a `www2.`, but a server may not.
pub struct Spelling<'a> {
    url: &'a str,
    host: Option<String>,
}

/// How a capture's URL differs from the one that was asked for, the gravest first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Differences {
    in_host: bool,
    in_case: bool,
    in_anything: bool,
}

impl<'a> Spelling<'a> {
    /// Takes a URL, which may lack its scheme.
    pub fn of(url: &'a str) -> Spelling<'a> {
        Spelling { url, host: host(url.as_bytes()) }
    }

    /// Whether a capture has this very URL, apart from what a browser would escape. If it was typed with no scheme, any will do.
    pub fn names(&self, capture: &Capture) -> bool {
        let own = capture.url();
        if own == self.url {
            return true;
        }
        let (Some(own), Some(mut asked)) = (browser_url(&own), browser_url(self.url)) else { return false };
        if !has_scheme(self.url.as_bytes()) {
            let _ = asked.set_scheme(own.scheme());
        }
        own == asked
    }

    fn differences_of(&self, capture: &Capture) -> Differences {
        Differences {
            in_host: capture.host() != self.host,
            in_case: differ_in_case(&capture.url(), self.url),
            in_anything: !self.names(capture),
        }
    }

    /// Within one crawl the host and the letter case count, and within one second the whole URL.
    fn is_closer_to(&self, capture: &Capture, other: &Capture) -> bool {
        let own = self.differences_of(capture);
        let others = self.differences_of(other);
        match (capture.time().unix_seconds() - other.time().unix_seconds()).abs() {
            0 => own < others,
            1..=SAME_CRAWL_SECONDS => (own.in_host, own.in_case) < (others.in_host, others.in_case),
            _ => false,
        }
    }
}

/// The first of the captures that have the fewest faults, or a later one of its crawl that is spelt more like what was
/// asked for. `faults_of` gives the default value for a capture with no fault, and `None` for one that will not do at all.
pub(crate) fn preferred<Faults: Ord + Default>(
    captures: impl Iterator<Item = Result<Capture>>,
    asked: Option<&Spelling<'_>>,
    faults_of: impl Fn(&Capture) -> Result<Option<Faults>>,
) -> Result<Option<Capture>> {
    let is_closer =
        |capture: &Capture, other: &Capture| asked.is_some_and(|asked| asked.is_closer_to(capture, other));
    let mut chosen = None::<(Capture, Faults)>;
    for capture in captures.take(MAX_CANDIDATES) {
        let capture = capture?;
        if capture.is_blocked() && chosen.as_ref().is_some_and(|(other, _)| !other.is_blocked()) {
            continue;
        }
        // Faults may be found by reading records, so the index is asked first.
        if let Some((other, known)) = &chosen
            && *known == Faults::default()
            && !is_closer(&capture, other)
        {
            continue;
        }
        let Some(faults) = faults_of(&capture)? else { continue };
        let is_better = chosen
            .as_ref()
            .is_none_or(|(other, known)| faults < *known || (faults == *known && is_closer(&capture, other)));
        if is_better {
            let is_perfect = faults == Faults::default() && asked.is_none_or(|asked| asked.names(&capture));
            chosen = Some((capture, faults));
            if is_perfect {
                break;
            }
        }
    }
    Ok(chosen.map(|(capture, _)| capture))
}

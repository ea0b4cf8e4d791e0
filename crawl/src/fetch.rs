//! One line of a crawl log, as far as the access rules show it.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use warcstore_format::digest::Digest;
use warcstore_format::surt::surt;
use warcstore_format::text::{header_text, url_text};
use warcstore_format::{LogEvent, LogLine, Result, Timestamp};
use warcstore_query::parts::Lookups;
use warcstore_rules::{Access, Gate};

use super::status::{FetchOutcome, REPEAT, explained};

/// What the fetches of one query share.
pub(super) struct Reader {
    /// The captures, if the source has any.
    pub captures: Option<Lookups>,
    pub gate: Option<Gate>,
}

/// A page waits for its host's address and robots.txt, so it may be fetched this long after lines that name it.
const SECONDS_OF_WAITING: i64 = 24 * 60 * 60;

impl Reader {
    fn access_to(&self, url: &[u8], time: Timestamp) -> Access {
        self.gate.as_ref().map_or(Access::Allow, |gate| gate.decide(url, &surt(url), time).access)
    }

    /// Whether a line of this time may name a URL that led to it. The line does not say when that was fetched.
    fn may_name(&self, url: &[u8], time: Timestamp) -> bool {
        let end = Timestamp::from_unix(time.unix_seconds() + SECONDS_OF_WAITING, 0).unwrap_or(time);
        self.gate.as_ref().is_none_or(|gate| gate.allows_until(&surt(url), end))
    }
}

/// A crawler's attempt at one URL.
#[derive(Clone)]
#[non_exhaustive]
pub struct Fetch {
    /// The URL.
    pub url: String,
    /// The URL in SURT form.
    pub urlkey: String,
    /// When the fetch began, or if the log does not say, when it was logged.
    pub time: Timestamp,
    /// An HTTP status, or one of Heritrix's own codes. Browsertrix gives one only for some failures.
    pub status: Option<i32>,
    /// The size of the body.
    pub size: Option<u64>,
    /// The MIME type, in lower case.
    pub mime: Option<String>,
    /// A letter for each step from the seed. A seed has none.
    pub hop_path: Option<String>,
    /// The URL on which this one was found, unless an access rule restricts that.
    pub via: Option<String>,
    /// The log's source tag, which is usually the seed.
    pub seed: Option<String>,
    /// How many milliseconds it took.
    pub duration: Option<u64>,
    /// The payload's digest.
    pub digest: Option<String>,
    /// What the crawler noted.
    pub annotations: Vec<String>,
    pub(super) event: LogEvent,
    is_repeat: bool,
    seconds_of_capture: RangeInclusive<i64>,
    reader: Arc<Reader>,
}

impl Fetch {
    /// Returns `None` if the line is no fetch, or the rules exclude it.
    pub(super) fn of(urlkey: String, line: &[u8], reader: &Arc<Reader>) -> Option<Fetch> {
        let line = LogLine::parse(line).ok()??;
        let access = reader.access_to(&line.url, line.time);
        if line.event == LogEvent::Remark || access == Access::Exclude {
            return None;
        }
        // That a page links here is part of that page's content.
        let allowed = |url: Option<&[u8]>| {
            url.filter(|url| reader.may_name(url, line.time)).map(|url| url_text(url).into_owned())
        };
        let shows_notes = access == Access::Allow;
        let annotations = shows_notes.then(|| line.each_annotation()).into_iter().flatten();
        Some(Fetch {
            url: url_text(&line.url).into_owned(),
            urlkey,
            time: line.time,
            status: line.status,
            size: line.size,
            mime: line.lower_case_mime(),
            hop_path: line.hop_path.map(|path| header_text(path).into_owned()),
            via: allowed(line.via),
            seed: allowed(line.seed),
            duration: line.milliseconds,
            digest: line.digest.and_then(Digest::parse).map(|digest| digest.to_string()),
            annotations: annotations.map(|note| header_text(note).into_owned()).collect(),
            is_repeat: shows_notes && line.is_repeat(),
            event: line.event,
            seconds_of_capture: line.seconds_of_capture(),
            reader: Arc::clone(reader),
        })
    }

    /// The host name, in lower case and ASCII.
    pub fn host(&self) -> Option<String> {
        warcstore_format::host(self.url.as_bytes())
    }

    /// What came of it.
    pub fn outcome(&self) -> FetchOutcome {
        self.explained().0
    }

    /// The same in words.
    pub fn meaning(&self) -> &'static str {
        self.explained().1
    }

    fn explained(&self) -> (FetchOutcome, &'static str) {
        match self.status {
            _ if self.is_repeat => REPEAT,
            Some(status) => explained(status),
            None if self.event == LogEvent::PageLoaded => (FetchOutcome::Ok, "the browser loaded the page"),
            None => (FetchOutcome::Other, "the browser could not load the page"),
        }
    }

    /// How many steps it lies from its seed. Heritrix writes a long path as a number, a `+` and its last steps.
    pub fn depth(&self) -> u64 {
        let path = self.hop_path.as_deref().unwrap_or_default();
        let (dropped, last) = path.split_once('+').unwrap_or(("", path));
        dropped.parse().unwrap_or(0u64).saturating_add(last.len() as u64)
    }

    /// Whether the store has the capture that this fetch made. Log files alone cannot tell.
    pub fn is_captured(&self) -> Result<Option<bool>> {
        let Some(captures) = &self.reader.captures else { return Ok(None) };
        if self.status.is_some_and(|status| status <= 0) {
            return Ok(Some(false));
        }
        // Several URLs share a key, such as the redirect from http and the page at https.
        let is_its_own = |status: Option<u16>| match (status, self.status) {
            (Some(captured), Some(logged)) => i32::from(captured) == logged,
            _ => true,
        };
        for status in captures.statuses_at(&self.urlkey, self.seconds_of_capture.clone()) {
            if is_its_own(status?) {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }
}

impl fmt::Debug for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fetch").field("url", &self.url).field("status", &self.status).finish_non_exhaustive()
    }
}

//! One line of a crawl log.

mod browsertrix;
mod heritrix;

pub use heritrix::starts_stack_trace;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use crate::lines::content_of;
use crate::text::header_text;
use crate::time::Timestamp;

/// Browsertrix logs a page's events one by one, and by default works on a page for less than this many seconds.
const SECONDS_ON_A_PAGE: i64 = 300;

/// What a line says of its URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogEvent {
    /// All about one fetch, as Heritrix and warcprox log it.
    Fetch,
    /// Browsertrix has loaded the page. It does not log the HTTP status.
    PageLoaded,
    /// Browsertrix could not load the page, and says why.
    PageFailed,
    /// Browsertrix could not load the page. If it has said why, this line repeats that one.
    PageGivenUp,
    /// Any other of Browsertrix's lines about a page. It is no fetch, but a removal takes it.
    Remark,
}

/// What a crawler logged about one URL. A column that holds `-` is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine<'a> {
    /// What kind of line it is.
    pub event: LogEvent,
    /// When the fetch began, or if the line does not say, when the line was written.
    pub time: Timestamp,
    /// An HTTP status, or one of Heritrix's own codes.
    pub status: Option<i32>,
    /// The size of the body.
    pub size: Option<u64>,
    /// The URL.
    pub url: Cow<'a, [u8]>,
    /// A letter for each step from the seed.
    pub hop_path: Option<&'a [u8]>,
    /// The URL on which this one was found.
    pub via: Option<&'a [u8]>,
    /// The MIME type.
    pub mime: Option<&'a [u8]>,
    /// How long the fetch took.
    pub milliseconds: Option<u64>,
    /// The payload's digest.
    pub digest: Option<&'a [u8]>,
    /// The source tag, which is usually the seed.
    pub seed: Option<&'a [u8]>,
    /// The annotations, with commas between them.
    pub annotations: Option<Cow<'a, [u8]>>,
}

impl LogLine<'_> {
    /// Reads a line. It gives `None` for a sound line that is about no URL. The reason for a failure quotes nothing,
    /// since an access rule may cover the line's URL.
    pub fn parse(line: &[u8]) -> Result<Option<LogLine<'_>>, &'static str> {
        match content_of(line) {
            None => Ok(None),
            Some(json) if json.starts_with(b"{") => browsertrix::parse(json),
            Some(columns) => heritrix::parse(columns).map(Some),
        }
    }

    /// Its MIME type as text.
    pub fn lower_case_mime(&self) -> Option<String> {
        self.mime.map(|mime| header_text(mime).to_ascii_lowercase())
    }

    /// Its annotations, which the commas that are not within quotes separate.
    pub fn each_annotation(&self) -> impl Iterator<Item = &[u8]> {
        let mut is_quoted = false;
        let ends_one = move |&byte: &u8| {
            is_quoted ^= byte == b'"';
            byte == b',' && !is_quoted
        };
        self.annotations.as_deref().map(|text| text.split(ends_one)).into_iter().flatten()
    }

    /// Whether the fetch succeeded, and the crawler noted that it had the content already.
    pub fn is_repeat(&self) -> bool {
        let marks: [&[u8]; 3] = [b"duplicate:", b"warcRevisit:", b"unwritten:identicalDigest"];
        matches!(self.status, Some(200..300))
            && self.each_annotation().any(|note| marks.iter().any(|mark| note.starts_with(mark)))
    }

    /// The seconds in which the capture that the line tells of may be dated. Crawlers date it by the start or by the end.
    pub fn seconds_of_capture(&self) -> RangeInclusive<i64> {
        let start = self.time.unix_seconds();
        if self.event != LogEvent::Fetch {
            return start - SECONDS_ON_A_PAGE..=start + SECONDS_ON_A_PAGE;
        }
        let into_second = u64::from(self.time.subsec_nanos() / 1_000_000);
        let took = self.milliseconds.unwrap_or(0).saturating_add(into_second) / 1000;
        start..=start + took as i64
    }
}

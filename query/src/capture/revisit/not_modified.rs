//! Finding the original of a "not modified" revisit that names none: the version that the crawler already had.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use warcstore_format::text::url_text;
use warcstore_format::{Record, Result, Timestamp, differ_in_case};
use warcstore_store::Direction;

use crate::capture::Context;
use crate::capture::companions::request_of;
use crate::source::{Row, Rows};

/// A URL's revisits come one after another, so few histories need be kept.
pub(super) const KEPT_HISTORIES: usize = 64;
/// Some crawlers send the time that a download finished as If-Modified-Since, a little after the capture's own time.
const DOWNLOAD_SECONDS: i64 = 60;

/// The histories of the URL keys whose revisits were resolved last.
pub(super) type Answers = Cache<String, Arc<Mutex<History>>>;

/// The ETag and Last-Modified values by which a server identifies one version of a resource.
#[derive(Default, PartialEq)]
struct Validators {
    tag: Option<Vec<u8>>,
    last_modified: Option<Vec<u8>>,
}

impl Validators {
    /// Heritrix leaves the HTTP header out of a revisit, and gives the validators in the WARC header.
    fn of(record: &Record) -> Validators {
        let field = |name: &str, in_warc: &str| {
            let in_http = record.http.as_ref().and_then(|http| http.headers.get(name));
            in_http.or(record.head.headers.get(in_warc)).filter(|value| !value.is_empty())
        };
        let normalised = |text: &[u8]| http_date(text).map_or(text.to_vec(), |time| time.to_iso().into());
        let last_modified = field("last-modified", "warc-last-modified").map(normalised);
        Validators { tag: field("etag", "warc-etag").map(bare_tag), last_modified }
    }
}

fn http_date(text: &[u8]) -> Option<Timestamp> {
    Timestamp::from_http_date(str::from_utf8(text).ok()?)
}

/// An ETag without `W/`, quotes or `-gzip`. Apache adds `-gzip` to the ETag of a compressed body, but not of a 304.
fn bare_tag(tag: &[u8]) -> Vec<u8> {
    let tag: Vec<u8> =
        tag.strip_prefix(b"W/").unwrap_or(tag).iter().copied().filter(|&byte| byte != b'"').collect();
    tag.strip_suffix(b"-gzip").unwrap_or(&tag).to_vec()
}

/// What a "not modified" answer, or else its request, says about the version that it confirms.
enum Clue {
    Validators(Validators),
    NotModifiedSince(Timestamp),
    None,
}

impl Clue {
    fn of(context: &Context, revisit: &Row, record: &Record) -> Result<Clue> {
        let validators = Validators::of(record);
        if validators != Validators::default() {
            return Ok(Clue::Validators(validators));
        }
        let request = request_of(&context.catalog, revisit, &record.head)?.and_then(|request| request.http);
        let asked = |name| request.as_ref()?.headers.get(name);
        // A list of several ETags matches no capture's ETag. That is intended, since any of them may be current.
        Ok(match asked("if-none-match").map(bare_tag).filter(|tag| tag != b"*") {
            Some(tag) => Clue::Validators(Validators { tag: Some(tag), last_modified: None }),
            None => asked("if-modified-since").and_then(http_date).map_or(Clue::None, Clue::NotModifiedSince),
        })
    }

    fn fits(&self, version: &Version) -> bool {
        let held = &version.validators;
        let compare =
            |ours: &Option<Vec<u8>>, theirs: &Option<Vec<u8>>| Some(ours.as_ref()? == theirs.as_ref()?);
        match self {
            Clue::Validators(wanted) => compare(&wanted.tag, &held.tag)
                .or(compare(&wanted.last_modified, &held.last_modified))
                .unwrap_or(false),
            Clue::NotModifiedSince(since) => {
                let order = held.last_modified.as_deref().map(|date| date.cmp(since.to_iso().as_bytes()));
                let is_recent = version.row.time.unix_seconds() + DOWNLOAD_SECONDS >= since.unix_seconds();
                order.map_or(is_recent, |order| order.is_eq() || (order.is_lt() && is_recent))
            }
            Clue::None => true,
        }
    }
}

/// A capture that gave a URL's content in answer to a GET.
struct Version {
    row: Row,
    validators: Validators,
    is_truncated: bool,
}

impl Version {
    fn of(context: &Context, row: Row) -> Result<Option<Version>> {
        if !matches!(row.facts.status, Some(200..=203)) {
            return Ok(None);
        }
        let record = context.catalog.record(&row)?;
        if record.head.uri("warc-profile").is_some_and(|profile| profile.ends_with(b"not-modified")) {
            return Ok(None);
        }
        let request = request_of(&context.catalog, &row, &record.head)?.and_then(|request| request.http);
        let is_truncated = record.head.headers.get("warc-truncated").is_some();
        let is_get = request.is_none_or(|http| http.first_line.starts_with(b"GET "));
        Ok(is_get.then(|| Version { row, validators: Validators::of(&record), is_truncated }))
    }
}

/// The versions of one URL key within the seconds that have been read so far. All its revisits share it, so each
/// record is read once.
pub(super) struct History {
    first_second: i64,
    last_second: i64,
    versions: VecDeque<Version>,
}

impl History {
    fn read_up_to(&mut self, context: &Context, urlkey: &str, second: i64) -> Result<()> {
        if second > self.last_second {
            let rows =
                Rows::of_key(&context.catalog, urlkey, self.last_second + 1..=second, Direction::Forward);
            let later: Vec<_> = rows.map(|row| Version::of(context, row?)).collect::<Result<_>>()?;
            self.versions.extend(later.into_iter().flatten());
            self.last_second = second;
        }
        Ok(())
    }

    /// Reads back to the next second that has versions, and says how many it has.
    fn read_earlier(&mut self, context: &Context, urlkey: &str) -> Result<usize> {
        let start = Timestamp::MIN.unix_seconds();
        let mut earlier = Vec::<Version>::new();
        if self.first_second > start {
            let mut rows =
                Rows::of_key(&context.catalog, urlkey, start..=self.first_second - 1, Direction::Backward);
            while let Some(row) =
                rows.next_if(|row| earlier.first().is_none_or(|found| row.is_in_second_of(&found.row)))?
            {
                earlier.extend(Version::of(context, row)?);
            }
        }
        let count = earlier.len();
        self.first_second = earlier.first().map_or(start, |found| found.row.time.unix_seconds());
        earlier.into_iter().for_each(|version| self.versions.push_front(version));
        Ok(count)
    }
}

/// The latest version of `urlkey`, up to the revisit's time, that fits the revisit's [`Clue`].
pub(super) fn find(context: &Context, revisit: &Row, urlkey: &str) -> Result<Option<Row>> {
    let record = context.catalog.record(revisit)?;
    let clue = Clue::of(context, revisit, &record)?;
    let url = url_text(record.head.uri("warc-refers-to-target-uri").unwrap_or(&revisit.facts.url));
    let second = revisit.time.unix_seconds();
    let history = context.revisits().not_modified.get_or_insert_with(urlkey, || -> Result<_> {
        let unread = History { first_second: second + 1, last_second: second, versions: VecDeque::new() };
        Ok(Arc::new(Mutex::new(unread)))
    })?;
    let mut history = history.lock();
    history.read_up_to(context, urlkey, second)?;

    let mut untried = history.versions.partition_point(|version| version.row.time <= revisit.time);
    let mut truncated = None;
    loop {
        let fitting = history.versions.range(..untried).rev().filter(|version| {
            version.row.time <= revisit.time
                && clue.fits(version)
                && !differ_in_case(&url_text(&version.row.facts.url), &url)
        });
        for Version { row, is_truncated, .. } in fitting {
            if let Clue::None = clue {
                let reason = format!(
                    "nothing says which capture this \"not modified\" revisit confirms, so it is given the body of {}",
                    row.time
                );
                context.catalog.listeners.incomplete(revisit.problem(reason));
            } else if *is_truncated {
                // An earlier capture may hold all of the same version.
                truncated.get_or_insert_with(|| row.clone());
                continue;
            }
            return Ok(Some(row.clone()));
        }
        untried = history.read_earlier(context, urlkey)?;
        if untried == 0 {
            return Ok(truncated);
        }
    }
}

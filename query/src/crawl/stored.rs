//! Finding the lines of crawl logs that a removal takes.

use warcstore_format::{Error, Fingerprint, LogLine, Result, Timestamp};
use warcstore_store::{KeyRange, Location, key_prefix};

use crate::capture::Capture;
use crate::open::{Source, StoreSource};
use crate::select::Query;

/// A line of a log in one of a source's stores.
pub struct LinePlace {
    /// The store.
    pub shard: usize,
    /// The place in it.
    pub location: Location,
    /// What it is known by in other logs. It has none if its log was left in place, and cannot be read.
    pub fingerprint: Option<Fingerprint>,
}

/// Methods for upkeep, which needs every copy of a line.
pub trait StoredLines {
    /// The lines of a query's URLs and time range. A query with any other condition has none.
    fn lines_selected_by(&self, query: &Query) -> Result<Vec<LinePlace>>;
    /// The lines of the fetch that made a capture.
    fn lines_of(&self, capture: &Capture) -> Result<Vec<LinePlace>>;
}

impl StoredLines for Source {
    fn lines_selected_by(&self, query: &Query) -> Result<Vec<LinePlace>> {
        if !query.is_by_address() {
            return Ok(Vec::new());
        }
        let (query, range) = self.resolve(query)?;
        places(self, &range.ranges(), |time, _| query.conditions.admits_time(time))
    }

    fn lines_of(&self, capture: &Capture) -> Result<Vec<LinePlace>> {
        let range = KeyRange::with_prefix(&key_prefix(capture.urlkey()));
        places(self, &[range], |time, line| {
            let seconds = line.map_or(time.unix_seconds()..=time.unix_seconds(), LogLine::seconds_of_capture);
            seconds.contains(&capture.time().unix_seconds())
        })
    }
}

/// `is_wanted` gets the time of a fetch, and its line if that can be read.
fn places(
    source: &Source,
    ranges: &[KeyRange],
    is_wanted: impl Fn(Timestamp, Option<&LogLine<'_>>) -> bool,
) -> Result<Vec<LinePlace>> {
    let mut found = Vec::new();
    for (shard, store) in source.stores().iter().enumerate() {
        for fetch in ranges.iter().flat_map(|range| store.fetches(range)) {
            let fetch = fetch?;
            let text = match store.line(&fetch) {
                Err(Error::Damaged(_)) => Default::default(),
                text => text?,
            };
            let line = LogLine::parse(&text).ok().flatten();
            if is_wanted(fetch.time, line.as_ref()) {
                let fingerprint = line.as_ref().map(Fingerprint::of_fetch);
                found.push(LinePlace { shard, location: fetch.location, fingerprint });
            }
        }
    }
    Ok(found)
}

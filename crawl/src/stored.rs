//! Finding the lines of crawl logs that a removal takes.

use std::collections::BTreeSet;

use warcstore_format::{Error, Fingerprint, LogLine, Result, Timestamp};
use warcstore_query::parts::{QueryParts, SourceParts};
use warcstore_query::{Query, Source, StoreSource};
use warcstore_store::{KeyRange, Location, range_of};

/// No fetch is taken to lie further than this from its capture.
const SECONDS_APART: i64 = 7 * 24 * 60 * 60;

/// A line of a log in one of a source's stores.
pub struct LinePlace {
    /// The store.
    pub shard: usize,
    /// The SURT key of its URL.
    pub urlkey: String,
    /// The place in it.
    pub location: Location,
    /// What it is known by in other logs. It has none if its log was left in place, and cannot be read.
    pub fingerprint: Option<Fingerprint>,
}

/// Methods for upkeep, which needs every copy of a line.
pub trait StoredLines {
    /// The lines of a query's URLs and time range. A query with any other condition has none.
    fn lines_selected_by(&self, query: &Query) -> Result<Vec<LinePlace>>;
    /// The lines of the fetches that made a key's captures in these Unix seconds.
    fn lines_of(&self, urlkey: &str, seconds: &BTreeSet<i64>) -> Result<Vec<LinePlace>>;
}

impl StoredLines for Source {
    fn lines_selected_by(&self, query: &Query) -> Result<Vec<LinePlace>> {
        if !query.is_only_addresses() {
            return Ok(Vec::new());
        }
        let addresses = self.addresses(query)?;
        places(self, &addresses.keys.ranges(), |time, _| addresses.has_time(time))
    }

    fn lines_of(&self, urlkey: &str, seconds: &BTreeSet<i64>) -> Result<Vec<LinePlace>> {
        let Some((first, last)) = seconds.first().zip(seconds.last()) else { return Ok(Vec::new()) };
        places(self, &[range_of(urlkey, first - SECONDS_APART..=last + SECONDS_APART)], |time, line| {
            let of_fetch =
                line.map_or(time.unix_seconds()..=time.unix_seconds(), LogLine::seconds_of_capture);
            seconds.range(of_fetch).next().is_some()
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
                found.push(LinePlace { shard, urlkey: fetch.urlkey, location: fetch.location, fingerprint });
            }
        }
    }
    Ok(found)
}

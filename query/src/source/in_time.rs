//! Finding through a store's runs the few URLs that have captures within a span of time.

use std::ops::RangeInclusive;

use once_cell::sync::OnceCell;
use rayon::prelude::*;
use warcstore_format::Result;
use warcstore_store::{Group, KeyRange, Run, Series, Store, UrlsInTime};

use super::listeners::Listeners;

/// Seeking a URL takes as long as passing over this many rows.
const ROWS_PER_SEEK: u64 = 4;
/// Past this many rows, their keys would take too much memory.
const MOST_ROWS: u64 = 400_000;
const BYTES_PER_URL: u64 = 80;
/// From this many groups it is estimated how many rows lie within the time.
const SAMPLED_GROUPS: usize = 16;

/// The part of one store that a query by time wants. Its URLs are found when its first row is asked for.
pub(crate) struct InTime {
    store: Store,
    ranges: Vec<KeyRange>,
    seconds: RangeInclusive<i64>,
    /// After how many rows the query ends.
    limit: u64,
    urls: OnceCell<Option<UrlsInTime>>,
}

impl InTime {
    pub fn new(store: &Store, ranges: Vec<KeyRange>, seconds: RangeInclusive<i64>, limit: u64) -> InTime {
        InTime { store: store.clone(), ranges, seconds, limit, urls: OnceCell::new() }
    }

    /// Returns `None` if reading all rows is about as quick.
    pub fn urls(&self, listeners: &Listeners) -> Result<Option<&UrlsInTime>> {
        self.urls.get_or_try_init(|| self.find(listeners)).map(Option::as_ref)
    }

    /// How many URLs it has found, if it has looked.
    pub fn found(&self) -> Option<usize> {
        Some(self.urls.get()?.as_ref()?.urlkeys.len())
    }

    fn find(&self, listeners: &Listeners) -> Result<Option<UrlsInTime>> {
        let Some(runs) = self.store.runs(Series::Captures)? else { return Ok(None) };
        let mut groups: Vec<(&Run, usize)> = Vec::new();
        let mut rows_in_ranges = 0;
        for run in runs.iter() {
            for (number, header) in run.groups.iter().enumerate() {
                if self.ranges.iter().any(|range| header.meets(range)) {
                    rows_in_ranges += u64::from(header.rows);
                    if header.meets_time(&self.seconds) {
                        groups.push((run, number));
                    }
                }
            }
        }
        let group = |&(run, number): &(&Run, usize)| Group::new(&self.store, Series::Captures, run, number);
        let step = groups.len().div_ceil(SAMPLED_GROUPS).max(1);
        let mut expected = 0;
        for sampled in groups.iter().step_by(step) {
            let within =
                group(sampled).seconds()?.iter().filter(|second| self.seconds.contains(second)).count();
            expected += (within * step) as u64;
        }
        // A query with a limit passes over only a share of the rows. Columns are read much faster than rows are.
        let passed_rows = rows_in_ranges.saturating_mul(self.limit) / expected.max(1);
        let ends_soon = passed_rows < rows_in_ranges / 32;
        if expected * ROWS_PER_SEEK > rows_in_ranges || expected > MOST_ROWS || ends_soon {
            return Ok(None);
        }
        listeners.reserve(expected * BYTES_PER_URL)?;
        let keys_in = |place| listeners.check().and_then(|()| self.keys_in(&group(place)));
        let found: Vec<Vec<Box<str>>> =
            groups.par_iter().with_min_len(8).map(keys_in).collect::<Result<_>>()?;
        let mut urlkeys: Vec<Box<str>> = found.into_iter().flatten().collect();
        urlkeys.sort();
        urlkeys.dedup();
        Ok(Some(UrlsInTime { urlkeys, seconds: self.seconds.clone() }))
    }

    fn keys_in(&self, group: &Group) -> Result<Vec<Box<str>>> {
        let seconds = group.seconds()?;
        let has_any = |seconds: &[i64]| seconds.iter().any(|second| self.seconds.contains(second));
        let mut urlkeys = Vec::new();
        if has_any(seconds) {
            let keys = group.keys()?;
            for (number, rows) in group.first_rows()?.windows(2).enumerate() {
                if has_any(&seconds[rows[0]..rows[1]]) {
                    urlkeys.push(String::from_utf8_lossy(keys.get(number)).into());
                }
            }
        }
        Ok(urlkeys)
    }
}

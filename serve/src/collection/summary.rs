//! The counts on the overview page.

use std::collections::BTreeMap;
use std::time::Instant;

use warcstore_format::Result;
use warcstore_query::{Field, IndexSource, Narrow, Needs, Query, Source, text_of};
use warcstore_table::GroupBy;

use super::cached::Counts;
use super::{Files, View};

/// A ranking keeps this many of the most frequent names.
const MAX_NAMES: usize = 20_000;
/// With more captures than this, no archive is read to count them.
const MAX_COMPLETED: u64 = 20_000;
const SECONDS_IN_DAY: i64 = 24 * 60 * 60;

/// Names with their exact counts, the most frequent first.
#[derive(Default)]
pub(crate) struct Ranking {
    counts: Vec<(String, u64)>,
    /// Whether there are rarer names, which it has left out.
    pub is_cut_short: bool,
}

impl Ranking {
    pub(super) fn of(groups: GroupBy<1>) -> Result<Ranking> {
        let mut counts = Vec::new();
        for group in groups.finish()?.top(MAX_NAMES + 1)? {
            let group = group?;
            let value = group.values().pop().unwrap_or_default();
            // A status is shown with three digits.
            let name =
                value.as_u64().map_or_else(|| text_of(&value).into_owned(), |status| format!("{status:03}"));
            counts.push((name, group.counts[0]));
        }
        let is_cut_short = counts.len() > MAX_NAMES;
        counts.truncate(MAX_NAMES);
        Ok(Ranking { counts, is_cut_short })
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn top(&self, count: usize) -> &[(String, u64)] {
        &self.counts[..count.min(self.counts.len())]
    }
}

/// The fields that are ranked.
const RANKED: [Field; 4] = [Field::Mime, Field::Status, Field::Domain, Field::Host];

/// What one batch of captures adds.
struct Partial {
    captures: u64,
    urls: u64,
    days: BTreeMap<i32, u64>,
    /// For each of [`RANKED`], the key of each value with its count.
    counts: Vec<Vec<(Vec<u8>, u64)>>,
}

impl Partial {
    fn of(batch: Narrow) -> Partial {
        let mut days: Vec<i32> =
            batch.rows.iter().map(|row| row.second.div_euclid(SECONDS_IN_DAY) as i32).collect();
        days.sort_unstable();
        let mut counts = Vec::new();
        for (field, labels) in RANKED.iter().zip(batch.labels) {
            // A search of a domain does not find its `dns:` records, so they are not counted under it.
            let is_domain = matches!(field, Field::Domain | Field::Host);
            let mut sums = vec![0; labels.keys.len()];
            for (row, &code) in batch.rows.iter().zip(&labels.codes) {
                sums[code as usize] += u64::from(!is_domain || row.has_host_key);
            }
            let is_named = |key: &[u8]| !is_domain || !warcstore_table::values_of_key(key)[0].is_null();
            counts.push(
                labels.keys.into_iter().zip(sums).filter(|(key, sum)| *sum > 0 && is_named(key)).collect(),
            );
        }
        Partial {
            captures: batch.count,
            urls: batch.rows.iter().filter(|row| row.starts_url).count() as u64,
            days: days.chunk_by(i32::eq).map(|alike| (alike[0], alike.len() as u64)).collect(),
            counts,
        }
    }
}

#[derive(Default)]
pub(crate) struct Summary {
    pub captures: u64,
    pub urls: u64,
    /// The number of captures on each day, with days counted from 1970.
    pub days: BTreeMap<i32, u64>,
    pub mimes: Ranking,
    pub statuses: Ranking,
    pub domains: Ranking,
    pub hosts: Ranking,
    /// Whether index lines were counted without the facts that only their records have.
    pub is_as_listed: bool,
}

impl Summary {
    /// `has_lines` says whether some rows may come from index lines, which can lack a type or a status.
    fn of(source: &Source, has_lines: bool) -> Result<Summary> {
        let listed = Summary { is_as_listed: has_lines, ..Summary::count(&source.as_listed())? };
        if has_lines && listed.captures <= MAX_COMPLETED {
            Summary::count(source).or(Ok(listed))
        } else {
            Ok(listed)
        }
    }

    fn count(source: &Source) -> Result<Summary> {
        let mut summary = Summary::default();
        let mut groups: [GroupBy<1>; RANKED.len()] = Default::default();
        for partial in source.query(&Query::all())?.map_narrow(&RANKED, Needs::Urls, Partial::of)? {
            let partial = partial?;
            summary.captures += partial.captures;
            summary.urls += partial.urls;
            for (day, count) in partial.days {
                *summary.days.entry(day).or_default() += count;
            }
            for (groups, counts) in groups.iter_mut().zip(partial.counts) {
                counts.into_iter().try_for_each(|(key, count)| groups.add(&key, [count]))?;
            }
        }
        let [mimes, statuses, domains, hosts] = groups.map(Ranking::of);
        Ok(Summary { mimes: mimes?, statuses: statuses?, domains: domains?, hosts: hosts?, ..summary })
    }
}

impl View {
    /// The counts of the captures that the reader may see. See [`View::cached`].
    pub fn summary(&self, patience: Instant) -> (Option<Counts<Summary>>, bool) {
        let is_listed = |files: &Files| files.by_name.values().any(|(_, file)| file.listing().is_some());
        let has_lines = self.collection.is_index() || self.snapshot.files().is_ok_and(is_listed);
        self.cached(&self.collection.summaries, patience, move |source| Summary::of(source, has_lines))
    }
}

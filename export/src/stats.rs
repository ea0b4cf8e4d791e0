//! Counting captures, URLs, bytes and duplicates by group.
//!
//! Each batch of rows is summed by itself. Repeated payloads are then found by sorting, so memory grows with nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use warcstore_common::Sorter;
use warcstore_format::{Error, Result, Timestamp};
use warcstore_query::{Field, FieldType, Narrow, NarrowRow, Needs, Query, Source, text_of};
use warcstore_table::{Fields, GroupBy, Groups, push_text_key, values_of_key};

/// How many counts a [`Tally`] has.
const COUNTS: usize = 7;
/// A row is compared with this many earlier payloads of its URL. Those that it repeats need no sorting.
const RECENT_PAYLOADS: usize = 8;

/// The counts of some captures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The captures.
    pub captures: u64,
    /// Their distinct URL keys.
    pub urls: u64,
    /// The URLs whose first selected capture is among them.
    pub new_urls: u64,
    /// How many bytes their records take in their files.
    pub bytes: u64,
    /// The revisits, and the captures whose payload an earlier selected capture has too.
    pub duplicates: u64,
    /// If the query has words, how many captures with text it looked at for them.
    pub with_text: u64,
    /// How many of the captures are revisits or have a digest, and so can be known as duplicates.
    pub compared: u64,
}

impl Tally {
    /// [`Tally::bytes`], unless the source does not know the length of any of the captures, as a WET file does not.
    pub fn known_bytes(&self) -> Option<u64> {
        (self.bytes > 0 || self.captures == 0).then_some(self.bytes)
    }

    /// [`Tally::duplicates`], unless the source does not know the digest of any of the captures.
    pub fn known_duplicates(&self) -> Option<u64> {
        (self.compared > 0 || self.captures == 0).then_some(self.duplicates)
    }

    /// The share of the captures that are duplicates.
    pub fn duplication_rate(&self) -> f64 {
        self.duplicates as f64 / self.captures.max(1) as f64
    }

    /// The share of the captures with text that have the query's words, unless there are none.
    pub fn share(&self) -> Option<f64> {
        (self.with_text > 0).then(|| self.captures as f64 / self.with_text as f64)
    }

    fn counts(self) -> [u64; COUNTS] {
        [self.captures, self.urls, self.new_urls, self.bytes, self.duplicates, self.with_text, self.compared]
    }

    fn of_counts([captures, urls, new_urls, bytes, duplicates, with_text, compared]: [u64; COUNTS]) -> Tally {
        Tally { captures, urls, new_urls, bytes, duplicates, with_text, compared }
    }
}

/// The captures that agree in some fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Their value in each of those fields: a whole number, a text or null.
    pub key: Vec<Value>,
    /// Their counts.
    pub tally: Tally,
}

/// The statistics of a selection. It iterates over the groups, in order of their keys.
pub struct Stats {
    total: Tally,
    first_years: BTreeMap<String, u64>,
    groups: Groups<COUNTS>,
    by: Vec<Field>,
}

/// What one batch adds.
#[derive(Default)]
struct Partial {
    keys: Vec<Vec<u8>>,
    tallies: Vec<Tally>,
    /// How many URLs were first captured on each day, with days counted from 1970.
    first_days: Vec<(i64, u64)>,
    /// The rows whose payload may be the first of its kind, each with the number of its group.
    payloads: Vec<(NarrowRow, u32)>,
}

impl Partial {
    fn of(mut batch: Narrow) -> Partial {
        let grouped = batch.take_groups();
        let mut tallies = vec![Tally::default(); grouped.keys.len()];
        // For each group, the number of the last URL that it has counted.
        let mut last_urls = vec![0; grouped.keys.len()];
        let mut url = 0;
        let mut first_days = Vec::new();
        let mut payloads: Vec<(NarrowRow, u32)> = Vec::new();
        let mut first_payload_of_url = 0;
        for (row, &code) in batch.rows.iter().zip(&grouped.codes) {
            let tally = &mut tallies[code as usize];
            if row.starts_url {
                url += 1;
                tally.new_urls += 1;
                first_days.push(row.second.div_euclid(SECONDS_IN_DAY));
                first_payload_of_url = payloads.len();
            }
            if last_urls[code as usize] != url {
                last_urls[code as usize] = url;
                tally.urls += 1;
            }
            tally.captures += 1;
            tally.bytes = tally.bytes.saturating_add(row.length);
            if !row.is_revisit && row.digest.is_none() {
                continue;
            }
            tally.compared += 1;
            let mut recent = payloads[first_payload_of_url..].iter().rev().take(RECENT_PAYLOADS);
            if row.is_revisit || recent.any(|(earlier, _)| earlier.digest == row.digest) {
                tally.duplicates += 1;
            } else {
                payloads.push((*row, code));
            }
        }
        first_days.sort_unstable();
        let first_days = first_days.chunk_by(i64::eq).map(|alike| (alike[0], alike.len() as u64)).collect();
        Partial { keys: grouped.keys, tallies, first_days, payloads }
    }
}

const SECONDS_IN_DAY: i64 = 24 * 60 * 60;
/// A sorted payload is its digest, its second, its place in key order, and then its group's key.
const DIGEST_BYTES: usize = 10;
const BYTES_BEFORE_KEY: usize = DIGEST_BYTES + 2 * size_of::<u64>();

#[derive(Default)]
struct Counter {
    total: [u64; COUNTS],
    groups: GroupBy<COUNTS>,
    first_days: BTreeMap<i64, u64>,
    payloads: Sorter,
    payload_count: u64,
}

impl Counter {
    fn add(&mut self, key: &[u8], tally: Tally) -> Result<()> {
        for (sum, count) in self.total.iter_mut().zip(tally.counts()) {
            *sum = sum.saturating_add(count);
        }
        self.groups.add(key, tally.counts())
    }

    fn add_partial(&mut self, partial: Partial) -> Result<()> {
        for (key, &tally) in partial.keys.iter().zip(&partial.tallies) {
            if tally.captures > 0 {
                self.add(key, tally)?;
            }
        }
        for (day, count) in partial.first_days {
            *self.first_days.entry(day).or_default() += count;
        }
        let mut item = Vec::new();
        for (row, code) in partial.payloads {
            self.payload_count += 1;
            item.clear();
            item.extend_from_slice(&row.digest.unwrap_or_default());
            item.extend_from_slice(&(row.second ^ i64::MIN).to_be_bytes());
            item.extend_from_slice(&self.payload_count.to_be_bytes());
            item.extend_from_slice(&partial.keys[code as usize]);
            self.payloads.push(&item).map_err(Error::temporary)?;
        }
        Ok(())
    }

    /// Counts each payload but the earliest of its digest.
    fn add_duplicates(&mut self) -> Result<()> {
        let mut last = Vec::new();
        for item in std::mem::take(&mut self.payloads).finish().map_err(Error::temporary)? {
            let item = item.map_err(Error::temporary)?;
            if last.get(..DIGEST_BYTES) == item.get(..DIGEST_BYTES) {
                self.add(&item[BYTES_BEFORE_KEY..], Tally { duplicates: 1, ..Tally::default() })?;
            }
            last = item;
        }
        Ok(())
    }

    /// Counts the captures with text. A trend by year also gets the years between, in which nothing was captured.
    fn add_searched(&mut self, source: &Source, searched: &Query, by: &[Field]) -> Result<()> {
        let mut years = BTreeSet::<u32>::new();
        let captures = source.query(&searched.clone().prefetch(by.to_vec()))?;
        for grouped in captures.map_narrow(by, Needs::Labels, |mut batch| batch.take_groups().counted())? {
            let grouped = grouped?;
            for (key, with_text) in grouped {
                self.add(&key, Tally { with_text, ..Tally::default() })?;
                if by == [Field::Year] {
                    years.extend(text_of(&values_of_key(&key)[0]).parse::<u32>().ok());
                }
            }
        }
        let Some((&first, &last)) = years.first().zip(years.last()) else { return Ok(()) };
        for year in first..last {
            let mut key = Vec::new();
            push_text_key(&mut key, &format!("{year:04}"));
            self.add(&key, Tally::default())?;
        }
        Ok(())
    }
}

impl Stats {
    /// Counts what a query selects, by the fields that `by` names. If it has words, the groups in which nothing has them are
    /// given too, and steps such as [`Query::latest`] choose among all captures with text before the words are looked for.
    pub fn of(source: &Source, query: &Query, by: &Fields) -> Result<Stats> {
        let by: Vec<Field> =
            by.names().iter().map(|name| query.field_to_group_by(name)).collect::<Result<_>>()?;
        let by = by.as_slice();
        let mut counter = Counter::default();
        let captures = source.query(&query.matches_among_searched().prefetch(by.to_vec()))?;
        for partial in captures.map_narrow(by, Needs::Digests, Partial::of)? {
            counter.add_partial(partial?)?;
        }
        counter.add_duplicates()?;
        if let Some(searched) = query.searched_captures() {
            // The first pass has given every warning already.
            counter.add_searched(&source.clone().on_warning(|_| {}).on_advice(|_| {}), &searched, by)?;
        }
        let mut first_years = BTreeMap::new();
        for (day, count) in counter.first_days {
            let time = Timestamp::from_unix(day * SECONDS_IN_DAY, 0).unwrap_or(Timestamp::MIN);
            *first_years.entry(time.to_iso()[..4].to_owned()).or_default() += count;
        }
        let sums = Tally::of_counts(counter.total);
        let total = Tally { urls: sums.new_urls, ..sums };
        Ok(Stats { total, first_years, groups: counter.groups.finish()?, by: by.to_vec() })
    }

    /// Given a count, keeps only that many groups, those with the most captures first.
    pub fn top(self, count: impl Into<Option<usize>>) -> Result<Stats> {
        Ok(Stats { groups: self.groups.top(count)?, ..self })
    }

    /// The whole selection, as a group with no key.
    pub fn total(&self) -> Group {
        Group { key: Vec::new(), tally: self.total }
    }

    /// Each year, with the number of URLs that were first captured in it.
    pub fn urls_by_first_year(&self) -> &BTreeMap<String, u64> {
        &self.first_years
    }
}

impl Iterator for Stats {
    type Item = Result<Group>;

    fn next(&mut self) -> Option<Result<Group>> {
        Some(self.groups.next()?.map(|group| {
            let shown = |(value, field): (Value, &Field)| {
                let is_number = value.is_i64() && field.field_type() == FieldType::Integer;
                if is_number || value.is_null() { value } else { text_of(&value).into() }
            };
            Group {
                key: group.values().into_iter().zip(&self.by).map(shown).collect(),
                tally: Tally::of_counts(group.counts),
            }
        }))
    }
}

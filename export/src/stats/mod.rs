//! Counting captures, URLs and bytes by group.
//!
//! Distinct URLs and repeated payloads are found by sorting, so memory does not grow with either.

mod dimension;

pub use dimension::Dimension;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::AddAssign;

use warcstore_common::{Sorted, Sorter};
use warcstore_format::{CaptureType, Error, Result};
use warcstore_query::{Capture, Query, Source};

use crate::job::{SEPARATOR, words};
use dimension::Grouping;

/// Past this many groups, the counts so far go to the sorter.
const GROUPS_IN_MEMORY: usize = 100_000;

/// How many counts a [`Tally`] has.
const COUNTS: usize = 7;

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

    fn counts(&mut self) -> [&mut u64; COUNTS] {
        [
            &mut self.captures,
            &mut self.urls,
            &mut self.new_urls,
            &mut self.bytes,
            &mut self.duplicates,
            &mut self.with_text,
            &mut self.compared,
        ]
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, mut other: Tally) {
        self.counts().into_iter().zip(other.counts()).for_each(|(sum, count)| *sum += *count);
    }
}

/// The captures that agree in each dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Their value in each dimension.
    pub key: Vec<Option<String>>,
    /// Their counts.
    pub tally: Tally,
}

/// The statistics of a selection. It iterates over the groups, in order of their keys.
pub struct Stats {
    total: Tally,
    first_years: BTreeMap<String, u64>,
    groups: std::iter::Peekable<Sorted>,
    by: Vec<Grouping>,
    /// The largest groups, which are then given in place of all.
    top: Option<std::vec::IntoIter<Group>>,
}

#[derive(Default)]
struct Counter {
    total: Tally,
    held: HashMap<String, Tally>,
    sorter: Sorter,
}

impl Counter {
    fn add(&mut self, group: &str, tally: Tally) -> std::io::Result<()> {
        self.total += tally;
        *self.held.entry(group.to_owned()).or_default() += tally;
        if self.held.len() > GROUPS_IN_MEMORY { self.spill() } else { Ok(()) }
    }

    /// Counts the captures with text. A trend by year also gets the years between, in which nothing was captured.
    fn add_searched(&mut self, source: &Source, searched: &Query, by: &[Grouping]) -> Result<()> {
        let mut years = BTreeSet::<u32>::new();
        for capture in source.query(&searched.clone().prefetch(by.iter().filter_map(Grouping::field)))? {
            let group = group_of(&capture?, by)?;
            years.extend(
                group
                    .trim_end_matches(SEPARATOR)
                    .parse::<u32>()
                    .ok()
                    .filter(|_| matches!(by, [Grouping::Dimension(Dimension::Year)])),
            );
            self.add(&group, Tally { with_text: 1, ..Tally::default() }).map_err(Error::temporary)?;
        }
        let mut between = years.first().zip(years.last()).into_iter().flat_map(|(first, last)| *first..*last);
        between
            .try_for_each(|year| self.add(&format!("{year:04}\0"), Tally::default()))
            .map_err(Error::temporary)
    }

    fn spill(&mut self) -> std::io::Result<()> {
        self.held.drain().try_for_each(|(group, mut tally)| {
            let counts = tally.counts().map(|count| count.to_be_bytes());
            self.sorter.push([group.as_bytes(), counts.as_flattened()].concat())
        })
    }
}

fn clean(text: &str) -> String {
    text.replace(SEPARATOR, "\u{fffd}")
}

fn group_of(capture: &Capture, by: &[Grouping]) -> Result<String> {
    by.iter().map(|grouping| Ok(format!("{}\0", clean(&grouping.of(capture)?)))).collect()
}

impl Stats {
    /// Counts what a query selects. If it has words, the groups in which nothing has them are given too, and steps
    /// such as [`Query::latest`] choose among all captures with text before the words are looked for.
    pub fn of(source: &Source, query: &Query, by: &[Dimension]) -> Result<Stats> {
        Stats::grouped(source, query, by.iter().copied().map(Grouping::Dimension).collect())
    }

    /// The same, by the names of dimensions or of any fields.
    pub fn by(source: &Source, query: &Query, names: &[&str]) -> Result<Stats> {
        Stats::grouped(
            source,
            query,
            names.iter().map(|name| Grouping::named(name, query)).collect::<Result<_>>()?,
        )
    }

    /// Keeps only the groups with the most captures, and gives the largest first.
    pub fn top(mut self, count: usize) -> Result<Stats> {
        let mut top: Vec<Group> = Vec::new();
        let trim = |top: &mut Vec<Group>| {
            top.sort_by_key(|group| std::cmp::Reverse(group.tally.captures));
            top.truncate(count);
        };
        for group in &mut self {
            top.push(group?);
            if top.len() > count.saturating_mul(2) {
                trim(&mut top);
            }
        }
        trim(&mut top);
        Ok(Stats { top: Some(top.into_iter()), ..self })
    }

    fn grouped(source: &Source, query: &Query, by: Vec<Grouping>) -> Result<Stats> {
        let (mut by_url, mut by_digest) = (Sorter::default(), Sorter::default());
        for capture in
            source.query(&query.matches_among_searched().prefetch(by.iter().filter_map(Grouping::field)))?
        {
            let capture = capture?;
            let group = group_of(&capture, &by)?;
            let time = format!("{}{:09}", capture.time(), capture.time().subsec_nanos());
            let item = format!("{}\0{time}\0{}\0{group}", capture.urlkey(), capture.length());
            by_url.push(item).map_err(Error::temporary)?;
            // Every revisit is a duplicate, which the empty digest stands for.
            let is_revisit = capture.capture_type() == CaptureType::Revisit;
            if let Some(digest) = if is_revisit { Some("") } else { capture.digest() } {
                let item = format!("{}\0{time}\0\0{group}", clean(digest));
                by_digest.push(item).map_err(Error::temporary)?;
            }
        }
        let mut counter = Counter::default();
        if let Some(searched) = query.searched_captures() {
            // The first pass has given every warning already.
            counter.add_searched(&source.clone().on_warning(|_| {}).on_advice(|_| {}), &searched, &by)?;
        }
        Stats::count(by_url, by_digest, counter, by).map_err(Error::temporary)
    }

    fn count(
        by_url: Sorter,
        by_digest: Sorter,
        mut counter: Counter,
        by: Vec<Grouping>,
    ) -> std::io::Result<Stats> {
        let mut first_years = BTreeMap::new();
        let (mut last, mut groups_of_url) = (None::<String>, HashSet::new());
        for item in by_url.finish()? {
            let item = item?;
            let [urlkey, time, length, group] = words(&item);
            let is_new = last.as_deref() != Some(urlkey);
            if is_new {
                last = Some(urlkey.to_owned());
                groups_of_url.clear();
                *first_years.entry(time[..4].to_owned()).or_default() += 1;
            }
            let (urls, bytes) = (groups_of_url.insert(group.to_owned()).into(), length.parse().unwrap_or(0));
            counter.add(
                group,
                Tally { captures: 1, urls, new_urls: is_new.into(), bytes, ..Tally::default() },
            )?;
        }
        for item in by_digest.finish()? {
            let item = item?;
            let [digest, _, _, group] = words(&item);
            let is_duplicate = digest.is_empty() || last.as_deref() == Some(digest);
            last = Some(digest.to_owned());
            counter.add(group, Tally { compared: 1, duplicates: is_duplicate.into(), ..Tally::default() })?;
        }
        counter.spill()?;
        let total = Tally { urls: counter.total.new_urls, ..counter.total };
        Ok(Stats { total, first_years, groups: counter.sorter.finish()?.peekable(), by, top: None })
    }

    /// The counts of the whole selection.
    pub fn total(&self) -> Tally {
        self.total
    }

    /// Each year, with the number of URLs that were first captured in it.
    pub fn urls_by_first_year(&self) -> &BTreeMap<String, u64> {
        &self.first_years
    }
}

/// Splits an item that [`Counter::spill`] made into its group and its counts.
fn split(item: &[u8]) -> (&[u8], Tally) {
    let (group, numbers) = item.split_at(item.len().saturating_sub(COUNTS * size_of::<u64>()));
    let mut tally = Tally::default();
    for (count, bytes) in tally.counts().into_iter().zip(numbers.as_chunks().0) {
        *count = u64::from_be_bytes(*bytes);
    }
    (group, tally)
}

impl Iterator for Stats {
    type Item = Result<Group>;

    fn next(&mut self) -> Option<Result<Group>> {
        if let Some(top) = &mut self.top {
            return top.next().map(Ok);
        }
        let first = self.groups.next()?.map_err(Error::temporary);
        Some(first.map(|first| {
            let (group, mut tally) = split(&first);
            let is_in_group = |item: &Vec<u8>| split(item).0 == group;
            while let Some(Ok(more)) = self.groups.next_if(|item| item.as_ref().is_ok_and(is_in_group)) {
                tally += split(&more).1;
            }
            let values = String::from_utf8_lossy(group);
            let key = values.split_terminator(SEPARATOR).zip(&self.by).map(|(value, grouping)| {
                let number = value.parse::<u64>().ok().filter(|_| grouping.is_numeric());
                (!value.is_empty())
                    .then(|| number.map_or_else(|| value.to_owned(), |number| number.to_string()))
            });
            Group { key: key.collect(), tally }
        }))
    }
}

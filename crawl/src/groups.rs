//! Counting fetches, in all or in groups.

use serde_json::Value;
use warcstore_format::Result;
use warcstore_query::parts::{Addresses, Facet, Question, Scan, SourceParts, SurtRange, Verdict};
use warcstore_query::{Narrow, NarrowRow, Needs, Source};
use warcstore_store::{Event, Kind, Series};
use warcstore_table::GroupBy;

use super::fetch::Fetch;
use super::lines::Order;
use super::status::{FetchOutcome, REPEAT, explained};
use super::{FetchField, FetchQuery, fetches_at};

/// The fetches that agree in some fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FetchGroup {
    /// Their value in each of those fields.
    pub key: Vec<Value>,
    /// How many they are.
    pub fetches: u64,
    /// The size of their bodies.
    pub bytes: u64,
}

/// A group's key, and its fetches and bytes in one batch.
type Sums = Vec<(Vec<u8>, [u64; 2])>;

fn sums_of(mut batch: Narrow) -> Sums {
    let grouped = batch.take_groups();
    let mut sums = vec![[0u64; 2]; grouped.keys.len()];
    for (row, &code) in batch.rows.iter().zip(&grouped.codes) {
        let [fetches, bytes] = &mut sums[code as usize];
        *fetches += 1;
        *bytes = bytes.saturating_add(row.length);
    }
    grouped.keys.into_iter().zip(sums).filter(|(_, [fetches, _])| *fetches > 0).collect()
}

fn push_fetch(batch: &mut Narrow, fetch: &Fetch, by: &[FetchField]) -> Result<()> {
    let row = NarrowRow { length: fetch.size.unwrap_or(0), ..NarrowRow::default() };
    batch.push_values(row, by.iter().map(|&field| fetch.field(field)))
}

fn explanation_of(kind: &Kind<'_>) -> (FetchOutcome, &'static str) {
    if kind.event == Event::RepeatedFetch { REPEAT } else { explained(kind.status.unwrap_or(0)) }
}

fn facet_of(field: FetchField) -> Option<Facet> {
    Some(match field.name() {
        "status" => Facet::Kind(|kind| kind.status.into()),
        "mime" => Facet::Kind(|kind| kind.mime.into()),
        "outcome" => Facet::Kind(|kind| explanation_of(kind).0.name().into()),
        "meaning" => Facet::Kind(|kind| explanation_of(kind).1.into()),
        name => return Facet::of_address(name),
    })
}

impl FetchQuery {
    /// How many fetches are selected.
    pub fn count(&self, source: &Source) -> Result<u64> {
        match self.scan(source, &[], Needs::Count)? {
            Some(scan) => scan.map(|batch| batch.count).sum(),
            None => self.selected(source, Order::Any)?.try_fold(0, |count, fetch| fetch.map(|_| count + 1)),
        }
    }

    /// Counts the selected fetches by the values of some fields, in order of those values. With `top`, it gives only
    /// that many groups, the largest first.
    pub fn groups(
        &self,
        source: &Source,
        by: &[FetchField],
        top: Option<usize>,
    ) -> Result<impl Iterator<Item = Result<FetchGroup>> + Send + use<>> {
        let mut groups = GroupBy::default();
        let mut add = |sums: Sums| sums.into_iter().try_for_each(|(key, counts)| groups.add(&key, counts));
        if let Some(scan) = self.scan(source, by, Needs::Lengths)? {
            scan.map(sums_of).try_for_each(|sums| add(sums?))?;
        } else {
            let new_batch = || Narrow::new(by.len(), Needs::Lengths);
            let mut batch = new_batch();
            for fetch in self.selected(source, Order::Any)? {
                push_fetch(&mut batch, &fetch?, by)?;
                if batch.is_full() {
                    add(sums_of(std::mem::replace(&mut batch, new_batch())))?;
                }
            }
            add(sums_of(batch))?;
        }
        let groups = groups.finish()?.top(top)?;
        Ok(groups.map(|group| {
            let group = group?;
            let [fetches, bytes] = group.counts;
            Ok(FetchGroup { key: group.values(), fetches, bytes })
        }))
    }

    /// Returns `None` unless the runs of its stores can answer.
    fn scan(&self, source: &Source, by: &[FetchField], needs: Needs) -> Result<Option<Scan>> {
        let addresses = source.addresses(&self.addresses)?;
        let Some(labels) = by.iter().copied().map(facet_of).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        if matches!(addresses.keys, SurtRange::Key(_)) {
            return Ok(None);
        }
        let Some(lookups) = source.lookups()? else { return Ok(None) };
        let mut question = Question::new(Series::Fetches, needs, labels);
        for (field, filter) in self.filters.iter().cloned() {
            let Some(facet) = facet_of(field) else { return Ok(None) };
            question.filters.push((facet, Box::new(move |value| filter.admits(value))));
        }
        question.ranges = addresses.keys.ranges();
        question.seconds = addresses.seconds;
        question.gate = lookups.gate().cloned();
        // Browsertrix may log one failure twice, some seconds apart.
        question.asks_whole_keys = true;

        let judged = self.clone();
        // Only its line can tell whether a rule keeps from the reader that a fetch was a repeat.
        let mut fields = by.iter().chain(self.filters.iter().map(|(field, _)| field));
        let doubts_repeats =
            question.gate.is_some() && fields.any(|field| ["outcome", "meaning"].contains(&field.name()));
        question.judge = Box::new(move |kind| {
            if !judged.admits_status(kind.status) {
                Verdict::Drop
            } else if doubts_repeats && kind.event == Event::RepeatedFetch {
                Verdict::Ask
            } else {
                Verdict::Take
            }
        });

        let source = source.clone();
        let asked = self.clone();
        let by = by.to_vec();
        question.ask = Box::new(move |urlkey, seconds, batch| {
            for fetch in fetches_at(&source, &Addresses::of_key(urlkey.to_owned(), seconds), Order::ByKey)? {
                let fetch = fetch?;
                if asked.admits(&fetch)? {
                    push_fetch(batch, &fetch, &by)?;
                }
            }
            Ok(())
        });
        lookups.scan(question)
    }
}

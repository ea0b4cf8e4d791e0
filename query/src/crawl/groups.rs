//! Counting fetches in groups.

use std::collections::HashMap;

use serde_json::Value;
use warcstore_common::Sorter;
use warcstore_format::{Error, Result};

use super::lines::Order;
use super::{FetchField, FetchQuery};
use crate::field::text_of;
use crate::open::Source;

/// When this many groups are in memory, their counts so far go to disk.
const HELD_GROUPS: usize = 100_000;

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

/// Text that sorts as the values do.
fn sort_key(values: &[Value]) -> String {
    let part = |value: &Value| match value.as_i64() {
        Some(number) => format!("{:020}\0", (number ^ i64::MIN).cast_unsigned()),
        None => format!("{}\0", text_of(value)),
    };
    values.iter().map(part).collect()
}

impl FetchGroup {
    fn add(&mut self, fetches: u64, bytes: u64) {
        (self.fetches, self.bytes) = (self.fetches + fetches, self.bytes.saturating_add(bytes));
    }

    /// The group as JSON, after `start` and a line feed.
    fn push_to(&self, start: &str, sorter: &mut Sorter) -> Result<()> {
        let json = serde_json::json!([self.key, self.fetches, self.bytes]);
        sorter.push(format!("{start}\0\n{json}")).map_err(Error::temporary)
    }

    fn all_in(sorter: Sorter) -> Result<impl Iterator<Item = Result<FetchGroup>>> {
        let parse = |item: Vec<u8>| {
            let (key, fetches, bytes) =
                serde_json::from_slice(&item[memchr::memrchr(b'\n', &item).unwrap_or(0)..])?;
            Ok(FetchGroup { key, fetches, bytes })
        };
        Ok(sorter
            .finish()
            .map_err(Error::temporary)?
            .map(move |item| item.and_then(parse).map_err(Error::temporary)))
    }
}

impl Source {
    /// Counts the selected fetches by the values of some fields, in order of those values. With `top`, it gives only
    /// that many groups, the largest first.
    pub fn fetch_groups(
        &self,
        query: &FetchQuery,
        by: &[FetchField],
        top: Option<usize>,
    ) -> Result<Box<dyn Iterator<Item = Result<FetchGroup>>>> {
        let (mut held, mut sorter) = (HashMap::<String, FetchGroup>::new(), Sorter::default());
        let mut fetches = self.selected_fetches(query, Order::Any)?.peekable();
        while let Some(fetch) = fetches.next().transpose()? {
            let key = by.iter().map(|&field| fetch.field(field)).collect::<Result<Vec<_>>>()?;
            held.entry(sort_key(&key))
                .or_insert(FetchGroup { key, fetches: 0, bytes: 0 })
                .add(1, fetch.size.unwrap_or(0));
            if held.len() >= HELD_GROUPS || fetches.peek().is_none() {
                held.drain().try_for_each(|(start, group)| group.push_to(&start, &mut sorter))?;
            }
        }
        let mut parts = FetchGroup::all_in(sorter)?.peekable();
        let groups = std::iter::from_fn(move || {
            Some(parts.next()?.map(|mut group| {
                while let Some(Ok(part)) =
                    parts.next_if(|part| part.as_ref().is_ok_and(|part| part.key == group.key))
                {
                    group.add(part.fetches, part.bytes);
                }
                group
            }))
        });
        let Some(top) = top else { return Ok(Box::new(groups)) };
        let mut by_size = Sorter::default();
        for group in groups {
            let group = group?;
            group.push_to(
                &format!("{:020}{}", u64::MAX - group.fetches, sort_key(&group.key)),
                &mut by_size,
            )?;
        }
        Ok(Box::new(FetchGroup::all_in(by_size)?.take(top)))
    }
}

//! Summing counts by group, for any number of groups.

use std::collections::HashMap;
use std::iter::Peekable;

use serde_json::Value;
use warcstore_common::{Sorted, Sorter};
use warcstore_format::{Error, Result};

use crate::key::values_of_key;

/// Past this much memory, the sums so far go to the sorter.
const HELD_BYTES: usize = 32 << 20;
/// What an entry of the map takes, beside its key and its counts.
const ENTRY_BYTES: usize = 48;
const COUNT_BYTES: usize = size_of::<u64>();

/// Sums `N` counts for each key. A key comes from [`push_key`](crate::push_key).
#[derive(Default)]
pub struct GroupBy<const N: usize> {
    held: HashMap<Box<[u8]>, [u64; N]>,
    held_bytes: usize,
    sorter: Sorter,
}

/// One group, with its sums.
pub struct Counted<const N: usize> {
    /// Its key.
    pub key: Vec<u8>,
    /// Its sums.
    pub counts: [u64; N],
}

fn add<const N: usize>(sums: &mut [u64; N], counts: [u64; N]) {
    for (sum, count) in sums.iter_mut().zip(counts) {
        *sum = sum.saturating_add(count);
    }
}

fn item_of<const N: usize>(start: &[u8], key: &[u8], counts: [u64; N]) -> Vec<u8> {
    [start, key, counts.map(u64::to_be_bytes).as_flattened()].concat()
}

impl<const N: usize> Counted<N> {
    /// The values of its key.
    pub fn values(&self) -> Vec<Value> {
        values_of_key(&self.key)
    }

    fn of_item(item: &[u8]) -> Counted<N> {
        let (key, numbers) = item.split_at(item.len().saturating_sub(N * COUNT_BYTES));
        let mut counts = [0; N];
        for (count, bytes) in counts.iter_mut().zip(numbers.as_chunks().0) {
            *count = u64::from_be_bytes(*bytes);
        }
        Counted { key: key.to_vec(), counts }
    }
}

impl<const N: usize> GroupBy<N> {
    /// Adds to a group's sums. Counts of zero make sure that the group is given.
    pub fn add(&mut self, key: &[u8], counts: [u64; N]) -> Result<()> {
        if let Some(sums) = self.held.get_mut(key) {
            add(sums, counts);
            return Ok(());
        }
        self.held.insert(key.into(), counts);
        self.held_bytes += key.len() + N * COUNT_BYTES + ENTRY_BYTES;
        if self.held_bytes > HELD_BYTES { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        self.held_bytes = 0;
        let mut items = self.held.drain().map(|(key, counts)| item_of(&[], &key, counts));
        items.try_for_each(|item| self.sorter.push(item)).map_err(Error::temporary)
    }

    /// The groups, in order of their keys.
    pub fn finish(mut self) -> Result<Groups<N>> {
        self.spill()?;
        Ok(Groups {
            items: self.sorter.finish().map_err(Error::temporary)?.peekable(),
            start: 0,
            left: usize::MAX,
        })
    }
}

/// The groups of a [`GroupBy`].
pub struct Groups<const N: usize> {
    /// A group may have several, which are neighbours.
    items: Peekable<Sorted>,
    /// How many bytes before an item's key serve only to sort it.
    start: usize,
    left: usize,
}

impl<const N: usize> Groups<N> {
    /// Given a count, just that many groups, those with the greatest first count first. Otherwise all, as they are.
    pub fn top(self, count: impl Into<Option<usize>>) -> Result<Groups<N>> {
        let Some(count) = count.into() else { return Ok(self) };
        let mut by_size = Sorter::default();
        for group in self {
            let Counted { key, counts } = group?;
            let rank = (u64::MAX - counts[0]).to_be_bytes();
            by_size.push(item_of(&rank, &key, counts)).map_err(Error::temporary)?;
        }
        Ok(Groups {
            items: by_size.finish().map_err(Error::temporary)?.peekable(),
            start: COUNT_BYTES,
            left: count,
        })
    }
}

impl<const N: usize> Iterator for Groups<N> {
    type Item = Result<Counted<N>>;

    fn next(&mut self) -> Option<Result<Counted<N>>> {
        self.left = self.left.checked_sub(1)?;
        let start = self.start;
        let mut group = match self.items.next()? {
            Ok(item) => Counted::of_item(&item[start..]),
            Err(error) => return Some(Err(Error::temporary(error))),
        };
        // No key starts with another, so whatever starts with this one is of this group.
        let is_same = |item: &Vec<u8>| item[start..].starts_with(&group.key);
        let mut counts = group.counts;
        while let Some(Ok(item)) = self.items.next_if(|item| item.as_ref().is_ok_and(is_same)) {
            add(&mut counts, Counted::of_item(&item[start..]).counts);
        }
        group.counts = counts;
        Some(Ok(group))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::push_key;

    #[test]
    fn a_group_is_whole_however_often_it_was_spilt() {
        let mut by = GroupBy::<2>::default();
        for number in 0..1000 {
            let mut key = Vec::new();
            push_key(&mut key, &(number % 7).min(3).into());
            by.add(&key, [1, number]).unwrap();
            if number % 100 == 0 {
                by.spill().unwrap();
            }
        }
        let top: Vec<_> = by
            .finish()
            .unwrap()
            .top(2)
            .unwrap()
            .flatten()
            .map(|group| (group.values(), group.counts))
            .collect();
        let sum_of = |kept: fn(u64) -> bool| (0..1000).filter(|number| kept(number % 7)).sum();
        assert_eq!(
            top,
            [
                (vec![3.into()], [571, sum_of(|rest| rest >= 3)]),
                (vec![0.into()], [143, sum_of(|rest| rest == 0)])
            ]
        );
    }
}

//! Turning sorted rows into the chunks of a run.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use rocksdb::WriteBatch;
use serde::Serialize;
use warcstore_format::Result;

use crate::Family;
use crate::database::Database;
use crate::rows::codec;
use crate::rows::runs::{Column, GroupHeader, Run, RunRow, Series, write_numbers};

/// A group ends with the first key after this many rows. Its columns then fit in the processor's cache.
const GROUP_ROWS: usize = 8192;
const ZSTD_LEVEL: i32 = 1;

/// Writes the chunks of one run. Readers see them only when the run's header has been committed.
pub(crate) struct RunBuilder {
    database: Arc<Database>,
    series: Series,
    run: Run,
    /// The rows of the present group in their sortable form, end to end.
    items: Vec<u8>,
    starts: Vec<usize>,
}

impl RunBuilder {
    /// Deletes any chunks that a killed writer has left under this number.
    pub fn new(database: &Arc<Database>, series: Series, number: u32) -> Result<RunBuilder> {
        let chunks = series.chunks_of(number);
        let mut batch = WriteBatch::default();
        batch.delete_range_cf(database.family(Family::Runs)?, chunks.start, chunks.end);
        database.write(batch)?;
        let run = Run { number, groups: Vec::new() };
        Ok(RunBuilder { database: Arc::clone(database), series, run, items: Vec::new(), starts: Vec::new() })
    }

    /// Adds the next row, as [`RunRow::write_sortable`] gives it.
    pub fn push(&mut self, item: &[u8]) -> Result<()> {
        if self.starts.len() >= GROUP_ROWS
            && let Some(&last) = self.starts.last()
        {
            let key_and_end = &item[..=memchr::memchr(0, item).unwrap_or(0)];
            if !self.items[last..].starts_with(key_and_end) {
                self.end_group()?;
            }
        }
        self.starts.push(self.items.len());
        self.items.extend_from_slice(item);
        Ok(())
    }

    /// Gives the run's header, unless it has no rows.
    pub fn finish(mut self) -> Result<Option<Run>> {
        self.end_group()?;
        Ok((!self.run.groups.is_empty()).then_some(self.run))
    }

    fn end_group(&mut self) -> Result<()> {
        let ends = self.starts.iter().copied().skip(1).chain([self.items.len()]);
        let items = self.starts.iter().zip(ends).map(|(&start, end)| &self.items[start..end]);
        let rows: Option<Vec<RunRow<'_>>> = items.map(RunRow::of_sortable).collect();
        let mut rows = rows.ok_or_else(|| self.database.error("a temporary file is corrupt"))?;
        let Some(mut header) = header_of(&rows) else { return Ok(()) };
        for twins in rows.chunk_by_mut(|one, other| one.second == other.second && one.urlkey == other.urlkey)
        {
            if twins.len() > 1 {
                twins.iter_mut().for_each(|row| row.facts.kind.is_unsettled = true);
            }
        }
        let mut batch = WriteBatch::default();
        let mut compressor =
            zstd::bulk::Compressor::new(ZSTD_LEVEL).map_err(|error| self.database.error(error))?;
        for (column, chunk) in chunks_of(&rows) {
            header.hash = xxhash_rust::xxh3::xxh3_64_with_seed(&chunk, header.hash);
            let key = self.series.chunk_key(self.run.number, column, self.run.groups.len() as u32);
            let value = compressor.compress(&chunk).map_err(|error| self.database.error(error))?;
            batch.put_cf(self.database.family(Family::Runs)?, key, value);
        }
        self.database.write(batch)?;
        self.run.groups.push(header);
        self.items.clear();
        self.starts.clear();
        Ok(())
    }
}

fn header_of(rows: &[RunRow<'_>]) -> Option<GroupHeader> {
    Some(GroupHeader {
        first_key: rows.first()?.urlkey.to_owned(),
        last_key: rows.last()?.urlkey.to_owned(),
        first_second: rows.iter().map(|row| row.second).min()?,
        last_second: rows.iter().map(|row| row.second).max()?,
        rows: rows.len() as u32,
        hash: 0,
    })
}

fn chunks_of(rows: &[RunRow<'_>]) -> [(Column, Vec<u8>); 8] {
    let of_keys: Vec<&[RunRow<'_>]> = rows.chunk_by(|one, other| one.urlkey == other.urlkey).collect();
    [
        (Column::Kinds, coded(rows.iter().map(|row| row.facts.kind))),
        (Column::Origins, coded(rows.iter().map(|row| row.facts.origin))),
        (Column::Files, numbers(rows.iter().map(|row| row.facts.file.into()))),
        (Column::Lengths, numbers(rows.iter().map(|row| row.facts.length))),
        (Column::Seconds, numbers(rows.iter().map(|row| (row.second ^ i64::MIN).cast_unsigned()))),
        (Column::RowsOfKeys, numbers(of_keys.iter().map(|rows| rows.len() as u64))),
        (Column::Keys, keys(of_keys.iter().map(|rows| rows[0].urlkey.as_bytes()))),
        (Column::Digests, rows.iter().flat_map(|row| row.facts.digest).collect()),
    ]
}

fn numbers(values: impl Iterator<Item = u64>) -> Vec<u8> {
    let mut chunk = Vec::new();
    write_numbers(values, &mut chunk);
    chunk
}

/// Each row's number among the distinct values, and then those values.
fn coded<T: Copy + Eq + Hash + Serialize>(values: impl Iterator<Item = T>) -> Vec<u8> {
    let mut distinct: Vec<T> = Vec::new();
    let mut codes: HashMap<T, u64> = HashMap::new();
    let mut last_code = 0;
    let mut chunk = numbers(values.map(|value| {
        if distinct.get(last_code as usize) != Some(&value) {
            last_code = *codes.entry(value).or_insert_with(|| {
                distinct.push(value);
                distinct.len() as u64 - 1
            });
        }
        last_code
    }));
    codec::encode(&distinct, &mut chunk);
    chunk
}

/// How many bytes each key shares with the one before, how many follow, and then all that follow.
fn keys<'a>(all: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut shared_lengths = Vec::new();
    let mut own_lengths = Vec::new();
    let mut own_bytes = Vec::new();
    let mut last: &[u8] = &[];
    for key in all {
        let shared = key.iter().zip(last).take_while(|(one, other)| one == other).count();
        shared_lengths.push(shared as u64);
        own_lengths.push((key.len() - shared) as u64);
        own_bytes.extend_from_slice(&key[shared..]);
        last = key;
    }
    [numbers(shared_lengths.into_iter()), numbers(own_lengths.into_iter()), own_bytes].concat()
}

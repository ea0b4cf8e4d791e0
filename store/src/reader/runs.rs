//! Reading the columns of a group, each when it is first wanted.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use once_cell::unsync::OnceCell;
use serde::Deserialize;
use warcstore_format::{Error, Result};

use crate::rows::codec;
use crate::rows::runs::{Column, DigestHash, GroupHeader, Kind, Run, RunFacts, RunRow, Series, read_numbers};
use crate::{Direction, Family, FileId, Store, folder};

impl Store {
    /// The runs of a series, unless they may lack some of its rows.
    pub fn runs(&self, series: Series) -> Result<Option<Arc<[Run]>>> {
        let read = || {
            if self.get(Family::Runs, &series.completeness_key(), |_| Some(()))?.is_none() {
                return Ok(None);
            }
            let parse = |_: &[u8], value: &[u8]| codec::decode(value);
            Ok(Some(
                self.scan(Family::Runs, &series.headers(), Direction::Forward, usize::MAX, parse)?.into(),
            ))
        };
        self.0.runs[series as usize].get_or_try_init(read).cloned()
    }
}

/// A column with few distinct values.
pub struct Coded<'a, T> {
    /// The distinct values.
    pub values: Vec<T>,
    /// Each row's number among those.
    pub codes: &'a [u64],
}

/// The distinct SURT keys of a group, in order.
pub struct Keys {
    bytes: Vec<u8>,
    /// Where each key starts, and where the last one ends.
    bounds: Vec<usize>,
}

impl Keys {
    /// The key with this number.
    pub fn get(&self, number: usize) -> &[u8] {
        &self.bytes[self.bounds[number]..self.bounds[number + 1]]
    }

    /// How many keys sort before `bound`.
    pub fn count_before(&self, bound: &[u8]) -> usize {
        let mut candidates = 0..self.bounds.len() - 1;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if self.get(middle) < bound {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        candidates.start
    }

    fn of_chunk(chunk: &[u8]) -> Option<Keys> {
        let (shared_lengths, rest) = read_numbers(chunk)?;
        let (own_lengths, mut rest) = read_numbers(rest)?;
        let total: u64 = shared_lengths.iter().chain(&own_lengths).sum();
        let mut keys = Keys { bytes: Vec::with_capacity(total as usize), bounds: vec![0] };
        keys.bounds.reserve(own_lengths.len());
        let mut last = 0..0;
        for (&shared, &own) in shared_lengths.iter().zip(&own_lengths) {
            let (own, after) = rest.split_at_checked(own as usize)?;
            if shared as usize > last.len() {
                return None;
            }
            keys.bytes.extend_from_within(last.start..last.start + shared as usize);
            keys.bytes.extend_from_slice(own);
            keys.bounds.push(keys.bytes.len());
            last = last.end..keys.bytes.len();
            rest = after;
        }
        Some(keys)
    }
}

/// The codes of a coded column, and its values as they are stored.
type CodedChunk = (Vec<u64>, Vec<u8>);

/// Some thousand rows of a run.
pub struct Group {
    store: Store,
    series: Series,
    run: u32,
    number: u32,
    rows: usize,
    kinds: OnceCell<CodedChunk>,
    origins: OnceCell<CodedChunk>,
    files: OnceCell<Vec<u64>>,
    lengths: OnceCell<Vec<u64>>,
    seconds: OnceCell<Vec<i64>>,
    first_rows: OnceCell<Vec<usize>>,
    keys: OnceCell<Keys>,
    digests: OnceCell<Vec<u8>>,
}

thread_local! {
    /// Setting one up takes longer than a small chunk does.
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

impl Group {
    /// One group of a store's run. Nothing is read yet.
    pub fn new(store: &Store, series: Series, run: &Run, number: usize) -> Group {
        let GroupHeader { rows, .. } = run.groups[number];
        Group {
            store: store.clone(),
            series,
            run: run.number,
            number: number as u32,
            rows: rows as usize,
            kinds: OnceCell::new(),
            origins: OnceCell::new(),
            files: OnceCell::new(),
            lengths: OnceCell::new(),
            seconds: OnceCell::new(),
            first_rows: OnceCell::new(),
            keys: OnceCell::new(),
            digests: OnceCell::new(),
        }
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn corrupt(&self) -> Error {
        folder::corrupt(self.store.path(), "one of its runs is corrupt")
    }

    fn chunk(&self, column: Column) -> Result<Vec<u8>> {
        let decompress = |value: &[u8]| {
            let size = zstd::zstd_safe::get_frame_content_size(value).ok()??;
            DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(value, size as usize).ok())
        };
        let key = self.series.chunk_key(self.run, column, self.number);
        self.store.get(Family::Runs, &key, decompress)?.ok_or_else(|| self.corrupt())
    }

    /// A number for each row, and the rest of the chunk.
    fn numbers(&self, column: Column) -> Result<CodedChunk> {
        match read_numbers(&self.chunk(column)?) {
            Some((numbers, rest)) if numbers.len() == self.rows => Ok((numbers, rest.to_vec())),
            _ => Err(self.corrupt()),
        }
    }

    fn coded<'a, T: Deserialize<'a>>(
        &self,
        cell: &'a OnceCell<CodedChunk>,
        column: Column,
    ) -> Result<Coded<'a, T>> {
        let (codes, values) = cell.get_or_try_init(|| self.numbers(column))?;
        Ok(Coded { values: codec::decode(values).ok_or_else(|| self.corrupt())?, codes })
    }

    /// Each row's kind.
    pub fn kinds(&self) -> Result<Coded<'_, Kind<'_>>> {
        self.coded(&self.kinds, Column::Kinds)
    }

    /// Each row's URL up to its path. It is empty for an odd URL.
    pub fn origins(&self) -> Result<Coded<'_, &str>> {
        self.coded(&self.origins, Column::Origins)
    }

    /// The number of each row's file.
    pub fn files(&self) -> Result<&[u64]> {
        Ok(self.files.get_or_try_init(|| self.numbers(Column::Files).map(|(numbers, _)| numbers))?)
    }

    /// The length of each row's record, or the size of what its fetch got.
    pub fn lengths(&self) -> Result<&[u64]> {
        Ok(self.lengths.get_or_try_init(|| self.numbers(Column::Lengths).map(|(numbers, _)| numbers))?)
    }

    /// Each row's Unix second.
    pub fn seconds(&self) -> Result<&[i64]> {
        let read = || -> Result<Vec<i64>> {
            let (numbers, _) = self.numbers(Column::Seconds)?;
            Ok(numbers.into_iter().map(|number| number.cast_signed() ^ i64::MIN).collect())
        };
        Ok(self.seconds.get_or_try_init(read)?)
    }

    /// The hash of each row's digest, which is all zeros if it has none.
    pub fn digests(&self) -> Result<&[DigestHash]> {
        let (hashes, _) = self.digests.get_or_try_init(|| self.chunk(Column::Digests))?.as_chunks();
        if hashes.len() == self.rows { Ok(hashes) } else { Err(self.corrupt()) }
    }

    /// Its distinct keys.
    pub fn keys(&self) -> Result<&Keys> {
        self.keys.get_or_try_init(|| Keys::of_chunk(&self.chunk(Column::Keys)?).ok_or_else(|| self.corrupt()))
    }

    /// The number of each key's first row, and then the number of rows.
    pub fn first_rows(&self) -> Result<&[usize]> {
        let read = || {
            let (counts, _) = read_numbers(&self.chunk(Column::RowsOfKeys)?).ok_or_else(|| self.corrupt())?;
            let mut first_rows = Vec::with_capacity(counts.len() + 1);
            let mut next = 0;
            for count in counts {
                first_rows.push(next);
                next += count as usize;
            }
            first_rows.push(next);
            if next == self.rows { Ok(first_rows) } else { Err(self.corrupt()) }
        };
        Ok(self.first_rows.get_or_try_init(read)?)
    }

    /// The rows of some of its keys.
    pub fn rows_of(&self, keys: Range<usize>) -> Result<Range<usize>> {
        let first_rows = self.first_rows()?;
        Ok(first_rows[keys.start]..first_rows[keys.end])
    }

    /// Shows every row whole.
    pub(crate) fn each_row(&self, visit: &mut dyn FnMut(RunRow<'_>) -> Result<()>) -> Result<()> {
        let kinds = self.kinds()?;
        let origins = self.origins()?;
        let keys = self.keys()?;
        for (number, bounds) in self.first_rows()?.windows(2).enumerate() {
            let urlkey = str::from_utf8(keys.get(number)).map_err(|_| self.corrupt())?;
            for row in bounds[0]..bounds[1] {
                let facts = RunFacts {
                    kind: kinds.values[kinds.codes[row] as usize],
                    origin: origins.values[origins.codes[row] as usize],
                    file: self.files()?[row] as FileId,
                    length: self.lengths()?[row],
                    digest: self.digests()?[row],
                };
                visit(RunRow { urlkey, second: self.seconds()?[row], facts })?;
            }
        }
        Ok(())
    }
}

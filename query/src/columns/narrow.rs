//! A batch of rows with just the facts that counts are made of.

use std::collections::HashMap;

use serde_json::Value;
use warcstore_format::Result;
use warcstore_store::DigestHash;
use warcstore_table::push_key;

/// A batch that is filled row by row is full at this many rows, or at this many bytes of values.
const FULL_ROWS: u64 = 8192;
const FULL_BYTES: usize = 8 << 20;

/// What is wanted of each row. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needs {
    /// Only that it is there.
    Count,
    /// Its labels.
    Labels,
    /// Its length.
    Lengths,
    /// Its second, and whether it starts a URL. Rows then come in key order, and a batch has all those of its URLs.
    Urls,
    /// Its digest.
    Digests,
}

/// One row. What is not needed may be left at its default.
#[derive(Clone, Copy, Default)]
pub struct NarrowRow {
    /// Whether it is the first that is selected of its SURT key.
    pub starts_url: bool,
    /// Whether it is a revisit.
    pub is_revisit: bool,
    /// Whether a selection by host can find its key, as it cannot that of a `dns:` record.
    pub has_host_key: bool,
    /// Its Unix second.
    pub second: i64,
    /// The length of its record, or the size of what its fetch got.
    pub length: u64,
    /// What stands for its digest.
    pub digest: Option<DigestHash>,
}

/// The values of one field in a batch.
#[derive(Default)]
pub struct Labels {
    /// The distinct values, as [`push_key`] writes them. Not all of them need have a row.
    pub keys: Vec<Vec<u8>>,
    /// Each row's number among those.
    pub codes: Vec<u32>,
    known: HashMap<Vec<u8>, u32>,
    bytes: usize,
}

impl Labels {
    /// Its rows by their values.
    pub fn into_groups(self) -> Grouped {
        Grouped { keys: self.keys, codes: self.codes }
    }

    pub(super) fn code_of(&mut self, value: &Value) -> u32 {
        let mut key = Vec::new();
        push_key(&mut key, value);
        *self.known.entry(key).or_insert_with_key(|key| {
            self.bytes += key.len();
            self.keys.push(key.clone());
            self.keys.len() as u32 - 1
        })
    }
}

/// The rows of a batch by the values of all its fields together.
pub struct Grouped {
    /// The key of each group.
    pub keys: Vec<Vec<u8>>,
    /// Each row's number among those.
    pub codes: Vec<u32>,
}

impl Grouped {
    /// The key of each group that has rows, and how many.
    pub fn counted(self) -> Vec<(Vec<u8>, u64)> {
        let mut counts = vec![0; self.keys.len()];
        for code in self.codes {
            counts[code as usize] += 1;
        }
        self.keys.into_iter().zip(counts).filter(|&(_, count)| count > 0).collect()
    }
}

/// Some of the selected rows.
pub struct Narrow {
    /// How many they are.
    pub count: u64,
    /// The rows, if more than their count and their labels is needed.
    pub rows: Vec<NarrowRow>,
    /// The values of each field that was asked for.
    pub labels: Vec<Labels>,
    /// If they were asked for, the number of each row's store and of its text.
    pub(crate) texts: Option<Vec<(u32, u32)>>,
    pub(super) needs: Needs,
    is_at_new_url: bool,
}

impl Narrow {
    /// An empty batch.
    pub fn new(fields: usize, needs: Needs) -> Narrow {
        let labels = (0..fields).map(|_| Labels::default()).collect();
        Narrow { count: 0, rows: Vec::new(), labels, texts: None, needs, is_at_new_url: false }
    }

    /// Whether it is time to start another.
    pub fn is_full(&self) -> bool {
        self.count >= FULL_ROWS || self.labels.iter().map(|labels| labels.bytes).sum::<usize>() >= FULL_BYTES
    }

    /// Says that the next row is of another SURT key.
    pub(crate) fn start_url(&mut self) {
        self.is_at_new_url = true;
    }

    /// Adds a row. The caller adds its code to each of the labels.
    pub(super) fn push(&mut self, row: NarrowRow) {
        self.count += 1;
        if self.needs > Needs::Labels {
            self.rows.push(NarrowRow { starts_url: std::mem::take(&mut self.is_at_new_url), ..row });
        }
    }

    /// Adds a row with its value of each field.
    pub fn push_values(&mut self, row: NarrowRow, values: impl Iterator<Item = Result<Value>>) -> Result<()> {
        for (labels, value) in self.labels.iter_mut().zip(values) {
            let code = labels.code_of(&value?);
            labels.codes.push(code);
        }
        self.push(row);
        Ok(())
    }

    /// Takes its labels, and groups its rows by all of them.
    pub fn take_groups(&mut self) -> Grouped {
        let mut all = std::mem::take(&mut self.labels).into_iter();
        let mut grouped = match all.next() {
            Some(first) => first.into_groups(),
            None => Grouped { keys: vec![Vec::new()], codes: vec![0; self.count as usize] },
        };
        for labels in all {
            let mut keys = Vec::new();
            let mut known: HashMap<(u32, u32), u32> = HashMap::new();
            for (group, &code) in grouped.codes.iter_mut().zip(&labels.codes) {
                *group = *known.entry((*group, code)).or_insert_with(|| {
                    keys.push([&grouped.keys[*group as usize][..], &labels.keys[code as usize]].concat());
                    keys.len() as u32 - 1
                });
            }
            grouped.keys = keys;
        }
        grouped
    }
}

//! A file's row as format 1 wrote it. It is read as it is.

use serde::Deserialize;

use super::{CopyRecord, FileRecord, InputRecord, Stamp};
use crate::rows::{Counts, FileId, PrefixHash, codec};

#[derive(Deserialize)]
struct OldFile {
    id: FileId,
    name: String,
    origin: String,
    size: u64,
    stamp: Option<Stamp>,
    stored: PrefixHash,
    settled: PrefixHash,
    openings: Vec<PrefixHash>,
    shorter_copies: Vec<(String, u64)>,
    counts: Counts,
}

pub(super) fn file(value: &[u8]) -> Option<FileRecord> {
    let OldFile { id, name, origin, size, stamp, stored, settled, openings, shorter_copies, counts } =
        codec::decode(value)?;
    let copy = |(name, size)| CopyRecord {
        input: InputRecord { name, size, ..InputRecord::default() },
        length: size,
        hash: None,
    };
    let input = InputRecord { name, origin, size, stamp, ..InputRecord::default() };
    let copies = shorter_copies.into_iter().map(copy).collect();
    Some(FileRecord { copies, stored, settled, openings, counts, ..FileRecord::new(id, input) })
}

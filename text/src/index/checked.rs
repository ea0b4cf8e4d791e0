//! Files whose bytes are checked as they are read. tantivy has one checksum for a whole file, which a search cannot wait for.
//!
//! A file is its content, and then a checksum for each block of that. The list of segments is JSON whose first member is the
//! checksum of the rest.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use tantivy::HasLen;
use tantivy::directory::{AntiCallToken, FileHandle, OwnedBytes, TerminatingWrite, WritePtr};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const BLOCK_BYTES: usize = 16 << 10;
const SUM_BYTES: usize = size_of::<u64>();

fn corrupt(name: &Path) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{} is corrupt", name.display()))
}

/// A block's sum also depends on its file and its place, so that it cannot pass for another.
fn sum_of(name: &Path, number: usize, block: &[u8]) -> [u8; SUM_BYTES] {
    let seed = xxh3_64(name.as_os_str().as_encoded_bytes()).wrapping_add(number as u64);
    xxh3_64_with_seed(block, seed).to_le_bytes()
}

pub(super) struct SummingWriter {
    inner: WritePtr,
    name: Box<Path>,
    block: Vec<u8>,
    sums: Vec<[u8; SUM_BYTES]>,
}

impl SummingWriter {
    pub fn new(inner: WritePtr, name: &Path) -> SummingWriter {
        SummingWriter { inner, name: name.into(), block: Vec::new(), sums: Vec::new() }
    }

    fn end_block(&mut self) {
        self.sums.push(sum_of(&self.name, self.sums.len(), &self.block));
        self.block.clear();
    }
}

impl Write for SummingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(&bytes[..bytes.len().min(BLOCK_BYTES - self.block.len())])?;
        self.block.extend_from_slice(&bytes[..count]);
        if self.block.len() == BLOCK_BYTES {
            self.end_block();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl TerminatingWrite for SummingWriter {
    fn terminate_ref(&mut self, token: AntiCallToken) -> io::Result<()> {
        if !self.block.is_empty() {
            self.end_block();
        }
        self.inner.write_all(self.sums.as_flattened())?;
        self.inner.terminate_ref(token)
    }
}

#[derive(Debug)]
pub(super) struct CheckedFile {
    name: Box<Path>,
    content: OwnedBytes,
    sums: OwnedBytes,
    /// For each block, whether it has passed.
    has_passed: Vec<AtomicBool>,
}

impl CheckedFile {
    pub fn new(file: OwnedBytes, name: &Path) -> io::Result<CheckedFile> {
        let blocks = file.len().div_ceil(BLOCK_BYTES + SUM_BYTES);
        let length = file.len().checked_sub(blocks * SUM_BYTES).ok_or_else(|| corrupt(name))?;
        let (content, sums) = file.split(length);
        let has_passed = (0..blocks).map(|_| AtomicBool::new(false)).collect();
        Ok(CheckedFile { name: name.into(), content, sums, has_passed })
    }
}

impl HasLen for CheckedFile {
    fn len(&self) -> usize {
        self.content.len()
    }
}

impl FileHandle for CheckedFile {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        if range.end > self.content.len() {
            return Err(corrupt(&self.name));
        }
        for number in range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES) {
            if self.has_passed[number].load(Ordering::Relaxed) {
                continue;
            }
            let block =
                &self.content[number * BLOCK_BYTES..self.content.len().min((number + 1) * BLOCK_BYTES)];
            if self.sums[number * SUM_BYTES..][..SUM_BYTES] != sum_of(&self.name, number, block) {
                return Err(corrupt(&self.name));
            }
            self.has_passed[number].store(true, Ordering::Relaxed);
        }
        Ok(self.content.slice(range))
    }
}

fn first_member(rest: &[u8]) -> String {
    format!("{{\"checksum\": \"{:016x}\",", xxh3_64(rest))
}

/// A JSON object with its checksum.
pub(super) fn with_checksum(object: &[u8]) -> Vec<u8> {
    let rest = object.strip_prefix(b"{").unwrap_or(object);
    [first_member(rest).as_bytes(), rest].concat()
}

/// Checks such an object. An index of the first version has no checksum, and fails too.
pub(super) fn check_object(object: &[u8]) -> io::Result<()> {
    match object.split_at_checked(first_member(&[]).len()) {
        Some((first, rest)) if first == first_member(rest).as_bytes() => Ok(()),
        _ => Err(io::Error::other("its list of segments is corrupt")),
    }
}

//! The values that hold the heads and bodies of packed records: a head that lists the entries' lengths, and then the
//! entries end to end, as they are or as one zstd frame.
//!
//! An entry is known by its slot, so an erased entry stays as an empty one.

use std::io;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::codec;

/// No block holds more than this.
pub(crate) const MAX_BLOCK_BYTES: usize = 8 << 20;

/// Higher levels gain a few hundredths, and take longer than rebuilding the members does.
const ZSTD_LEVEL: i32 = 9;

/// In a block larger than this, versions of a page lie further apart than zstd's usual search reaches.
const LONG_BLOCK_BYTES: usize = 2 << 20;

/// The SHA-256 by which equal bodies are found.
pub(crate) type BodyHash = [u8; 32];

pub(crate) fn body_hash(bytes: &[u8]) -> BodyHash {
    Sha256::digest(bytes).into()
}

#[derive(Serialize, Deserialize)]
struct Head {
    holds_bodies: bool,
    is_compressed: bool,
    lengths: Vec<u32>,
}

/// A block without its compression.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Block {
    /// Bodies are shared between records, and heads are not.
    pub holds_bodies: bool,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Block {
    pub fn new(holds_bodies: bool) -> Block {
        Block { holds_bodies, bytes: Vec::new(), ends: Vec::new() }
    }

    /// Adds an entry, and returns its slot.
    pub fn push(&mut self, entry: &[u8]) -> u32 {
        self.bytes.extend_from_slice(entry);
        self.ends.push(self.bytes.len());
        self.ends.len() as u32 - 1
    }

    pub fn entry(&self, slot: u32) -> Option<&[u8]> {
        let start = (slot as usize).checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        self.bytes.get(*start..*self.ends.get(slot as usize)?)
    }

    /// Every slot, with its entry.
    pub fn entries(&self) -> impl Iterator<Item = (u32, &[u8])> {
        (0..).map_while(|slot| Some((slot, self.entry(slot)?)))
    }

    /// The length of all the entries together.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// A copy in which the entries that are not kept are empty.
    pub fn keeping(&self, is_kept: impl Fn(u32) -> bool) -> Block {
        let mut kept = Block::new(self.holds_bodies);
        for (slot, entry) in self.entries() {
            kept.push(if is_kept(slot) { entry } else { &[] });
        }
        kept
    }

    pub fn value(&self) -> io::Result<Vec<u8>> {
        let mut compressor = Compressor::new(ZSTD_LEVEL)?;
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(self.size() > LONG_BLOCK_BYTES))?;
        let compressed = compressor.compress(&self.bytes)?;
        let is_compressed = compressed.len() < self.size() - self.size() / 100;
        let lengths = self.entries().map(|(_, entry)| entry.len() as u32).collect();
        let mut value = codec::encoded(&Head { holds_bodies: self.holds_bodies, is_compressed, lengths });
        value.extend_from_slice(if is_compressed { &compressed } else { &self.bytes });
        Ok(value)
    }

    /// The lengths of the entries in a value, without decompressing it.
    pub fn lengths(value: &[u8]) -> Option<Vec<u32>> {
        codec::decode_start(value).map(|head: Head| head.lengths)
    }

    /// Returns `None` if the value is corrupt.
    pub fn parse(mut value: &[u8]) -> Option<Block> {
        let Head { holds_bodies, is_compressed, lengths } = codec::decode_next(&mut value)?;
        let add = |end: &mut usize, length: u32| {
            *end += length as usize;
            Some(*end)
        };
        let ends: Vec<usize> = lengths.into_iter().scan(0, add).collect();
        let size = ends.last().copied().filter(|&size| size <= MAX_BLOCK_BYTES)?;
        let bytes = if is_compressed { zstd::bulk::decompress(value, size).ok()? } else { value.to_vec() };
        (bytes.len() == size).then_some(Block { holds_bodies, bytes, ends })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes() {
        let mut block = Block::new(true);
        [&b"one"[..], b"two", b"three"].into_iter().for_each(|entry| _ = block.push(entry));
        let block = block.keeping(|slot| slot != 1);
        let golden = b"\x01\0\x03\x03\0\x05onethree";
        assert_eq!(block.value().unwrap(), golden);
        assert_eq!(Block::parse(golden), Some(block));
        let compressed = Block::parse(b"\0\x01\x02\x01\x02\x28\xb5\x2f\xfd\x20\x03\x19\0\0abc").unwrap();
        assert_eq!((compressed.entry(1), compressed.entry(2)), (Some(&b"bc"[..]), None));
    }
}

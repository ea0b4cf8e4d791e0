//! Checking RocksDB's manifest and blob files by reading them ourselves, where RocksDB has no call for it.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use crc_fast::{CrcAlgorithm, Digest};

use crate::folder;
use crate::rows::Family;

/// Whether a database that is behind `COMMITTED` is sound, and that file is wrong.
///
/// The writers of format 1 could update that file before their flush had ended, and be killed in between.
/// Such a store differs from one with a damaged manifest in that every record of its manifest is sound.
pub(crate) fn claims_too_much(store: &Path) -> bool {
    let manifest = || fs::read(folder::database_path(store).join(folder::manifest(store)?.0)).ok();
    folder::version(store).is_ok_and(|version| version == 1)
        && manifest().is_some_and(|bytes| bytes.chunks(LOG_BLOCK_BYTES).all(is_sound_block))
}

/// A manifest is cut into blocks of this size, and no record crosses the end of one.
const LOG_BLOCK_BYTES: usize = 32 << 10;
/// A manifest record's header: a checksum of four bytes, a length of two and a type of one.
const LOG_HEADER_BYTES: usize = 7;

fn is_sound_block(block: &[u8]) -> bool {
    let mut rest = block;
    while let Some(&[a, b, c, d, low, high, _]) = rest.first_chunk::<LOG_HEADER_BYTES>() {
        let length = LOG_HEADER_BYTES + usize::from(u16::from_le_bytes([low, high]));
        let summed = rest.get(LOG_HEADER_BYTES - 1..length);
        if summed.map(masked_crc) != Some(u32::from_le_bytes([a, b, c, d])) {
            return false;
        }
        rest = &rest[length..];
    }
    rest.is_empty() || block.len() == LOG_BLOCK_BYTES
}

/// A CRC32C in the form that RocksDB stores.
fn masked_crc(bytes: &[u8]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    digest.update(bytes);
    (digest.finalize() as u32).rotate_right(15).wrapping_add(0xa282_ead8)
}

/// Reads a whole blob file, and checks every checksum in it.
///
/// ```text
/// header   magic:4  version:4  family:4  zeros:18
/// blob     key length:8  value length:8  expiry:8  sum of those:4  sum of the rest:4  key  value
/// footer   magic:4  count:8  zeros:16  sum of those:4
/// ```
pub(crate) fn check_blobs(path: &Path, family: Family) -> io::Result<()> {
    const MAGIC: u32 = 2_395_959;
    const FIXED_BYTES: u64 = 32;
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut file = BufReader::with_capacity(1 << 20, file);
    let corrupt = |offset: u64| Err(io::Error::other(format!("it is corrupt at offset {offset}")));
    let has_sum = |summed: &[u8], sum: &[u8]| masked_crc(summed).to_le_bytes() == sum;

    let mut header = [0; 30];
    let mut fixed = [0; FIXED_BYTES as usize];
    let mut blob = Vec::new();
    file.read_exact(&mut header)?;
    if header[..] != [[MAGIC, 1, family as u32].map(u32::to_le_bytes).as_flattened(), &[0; 18]].concat() {
        return corrupt(0);
    }
    let mut offset = header.len() as u64;
    while offset + FIXED_BYTES < size {
        file.read_exact(&mut fixed)?;
        if !has_sum(&fixed[..24], &fixed[24..28]) {
            return corrupt(offset);
        }
        let length: u64 = fixed.as_chunks().0[..2].iter().map(|&length| u64::from_le_bytes(length)).sum();
        blob.clear();
        (&mut file).take(length).read_to_end(&mut blob)?;
        if !has_sum(&blob, &fixed[28..]) {
            return corrupt(offset);
        }
        offset += FIXED_BYTES + length;
    }
    let has_footer = file.read_exact(&mut fixed).is_ok() && has_sum(&fixed[..28], &fixed[28..]);
    if has_footer { Ok(()) } else { corrupt(offset) }
}

//! What stands in place of a packed record's bytes. bincode makes the order of fields disk format.

use crc_fast::CrcAlgorithm;
use serde::{Deserialize, Serialize};

use super::Family;

/// How to make a record, and the gzip member that it came in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// The length of the record without its file's compression.
    pub length: u64,
    /// The record is these, end to end, and then `ending`.
    pub parts: Vec<Part>,
    #[serde(with = "serde_bytes")]
    pub ending: Vec<u8>,
    /// Absent if the record was not compressed in its file.
    pub member: Option<Member>,
}

/// Names a block. Each family numbers its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct BlockId {
    pub family: Family,
    pub number: u64,
}

/// One entry of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub block: BlockId,
    pub slot: u32,
    pub check: Check,
}

/// A CRC-32C. RocksDB's checksums guard the disk, and this guards the way from there to an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Check([u8; 4]);

impl Check {
    pub fn of(bytes: &[u8]) -> Check {
        Check((crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, bytes) as u32).to_be_bytes())
    }
}

/// How to compress a record into the very bytes that it had. Another method is a new variant, and the old ones stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Member {
    /// The deflate stream is predicted from the record as preflate-rs 0.7.6 does it.
    Preflate076 {
        #[serde(with = "serde_bytes")]
        header: Vec<u8>,
        stretches: Vec<Stretch>,
        trailer: [u8; 8],
    },
}

/// Some whole blocks of a deflate stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stretch {
    /// How many bytes of the record they hold.
    pub length: u32,
    /// Where the crawler's compressor did otherwise than predicted.
    #[serde(with = "serde_bytes")]
    pub corrections: Vec<u8>,
    /// The check of their compressed bytes.
    pub check: Check,
}

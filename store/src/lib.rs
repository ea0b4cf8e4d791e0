//! Keys, column families and commits: the only part of warcstore that names RocksDB.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod audit;
mod backup;
mod codec;
#[cfg(prebuilt_rocksdb)]
mod crc32c;
mod database;
mod family;
mod folder;
mod keys;
mod marker;
mod options;
mod pieces;
mod reader;
mod rows;
mod writer;

pub use backup::backup;
pub use family::Family;
pub use folder::{FORMAT_VERSION, is_store};
pub use keys::{KeyRange, Location, digest_rank, key_prefix, position_key, time_prefix};
pub use marker::Marker;
pub use pieces::{Packed, pack};
pub use reader::{Direction, Store};
pub use rows::{
    Counts, FileId, FileRecord, Glance, Holding, Layout, Mark, Stamp, StoredCapture, StoredPiece,
};
pub use writer::Writer;

/// Encodes a value as the store does. Queries use this for their temporary files.
pub use codec::{decode, encode};

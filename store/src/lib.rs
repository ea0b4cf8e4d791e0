//! Keys, column families and commits: the only part of warcstore that names RocksDB.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod audit;
mod backup;
mod belongings;
mod c_api;
mod checksums;
mod chunks;
mod compact;
mod crc32c;
mod data_files;
mod database;
mod fetches;
mod folder;
mod kept_files;
mod leases;
mod ledger;
mod listed_ranges;
mod lock;
mod lookup;
mod migrations;
mod options;
mod outside;
mod pack;
mod packed;
mod pieces;
mod reader;
mod removals;
mod rewrite;
mod rows;
mod salvage;
mod shards;
mod side_file;
mod takedowns;
mod withheld;
mod writer;

pub use backup::{BackupSize, CopyDerived, backup};
pub use belongings::Belongings;
pub use chunks::Prepared;
pub use compact::compact;
pub use fetches::StoredFetch;
pub use folder::{FORMAT_VERSION, shut_out_earlier_releases};
pub use ledger::check_ledger;
pub use listed_ranges::ListedBytes;
pub use lock::Lock;
pub use migrations::format_2;
pub use options::BlockCache;
pub use outside::ReadingThrough;
pub use pack::{PackCounts, PackWork, estimate_pack, pack};
pub use reader::Store;
pub use rows::{
    CaptureRow, Checksum, Clue, CopyRecord, Counts, Direction, Family, FileId, FileRecord, Flag, Gap,
    InputRecord, KeyRange, Label, Labels, Layout, Listing, LoadedLine, Location, Mark, Outside, PieceKind,
    PrefixHash, PrefixHasher, RemovalId, RemovalKind, RemovalRecord, Stamp, StoredCapture, StoredPiece,
    Takedown, Witness, decode, digest_rank, encode, key_prefix, time_prefix,
};
pub use salvage::Salvage;
pub use shards::{Members, check_identity, store_paths};
pub use side_file::SideFile;
pub use takedowns::FolderTakedowns;
pub use withheld::Withheld;
pub use writer::{EncodedRow, Incoming, Load, OnProgress, Writer};

//! The disk format: every key and value that a store writes. A change here needs a new [`crate::FORMAT_VERSION`].

pub(crate) mod blocks;
mod captures;
pub(crate) mod chunks;
pub(crate) mod codec;
pub(crate) mod disk;
mod family;
mod files;
mod flags;
pub(crate) mod keys;
mod labels;
mod pieces;
mod prefix_hash;
pub(crate) mod recipes;
mod removals;
pub(crate) mod runs;
mod urls;
pub(crate) mod withheld;

pub use captures::{CaptureRow, Clue, LoadedLine, StoredCapture};
pub use codec::{decode, encode};
pub use family::Family;
pub use files::{Checksum, CopyRecord, FileRecord, InputRecord, Listing, Outside, Stamp, Witness};
pub use flags::Flag;
pub use keys::{Direction, FileId, KeyRange, Location, digest_rank, key_prefix, range_of, time_prefix};
pub use labels::{Label, Labels};
pub use pieces::{Counts, Layout, PieceKind, StoredPiece};
pub use prefix_hash::{PrefixHash, PrefixHasher};
pub use removals::{Gap, HiddenLinks, Mark, RemovalId, RemovalKind, RemovalRecord, Takedown};

/// Starts the row of a file or a capture since format 2. In format 1 both start with a number, which bincode never
/// starts with 0xff.
pub(crate) const ROW_TAG: u8 = 0xff;

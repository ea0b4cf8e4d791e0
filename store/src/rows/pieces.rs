//! The rows of `layout`, which say what each piece of a file is. bincode makes the order of fields disk format.

use serde::{Deserialize, Serialize};
use warcstore_format::scan::Damage;
use warcstore_format::{Framing, Segment, Timestamp};

use super::keys::{self, Location};
use super::{Family, disk};

/// Where a piece's bytes are kept, and how to read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredPiece {
    /// The family that holds the bytes.
    pub family: Family,
    /// Their compression in the input.
    #[serde(with = "disk")]
    pub framing: Framing,
    /// How many bytes the piece took up in the input.
    pub span: u64,
}

/// A row of `layout`: one stretch of one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Where its bytes are.
    pub piece: StoredPiece,
    /// What they are.
    pub kind: PieceKind,
}

/// What a stretch of a file holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PieceKind {
    /// A capture with this SURT key and time.
    Capture(String, #[serde(with = "disk")] Timestamp),
    /// A record that is not a capture. A continuation record has its segment.
    Record(#[serde(with = "disk")] Option<Segment>),
    /// Padding, a zstd dictionary, or the parts of a WACZ around its archives.
    Filler,
    /// Bytes that are not a sound record.
    Damage(#[serde(with = "disk")] Damage),
    /// Records that were compressed together, as in a file gzipped whole. Each is also stored on its own.
    Shared(#[serde(with = "disk")] Option<Damage>),
    /// A stretch whose bytes were removed or withheld.
    Removed,
    /// A line of a crawl log, with the SURT key and the time of its fetch.
    Fetch(String, #[serde(with = "disk")] Timestamp),
}

impl Layout {
    /// What is wrong with these bytes.
    pub fn damage(&self) -> Option<&Damage> {
        match &self.kind {
            PieceKind::Damage(damage) | PieceKind::Shared(Some(damage)) => Some(damage),
            _ => None,
        }
    }

    /// The key of the first chunk of the bytes.
    pub(crate) fn first_key(&self, location: Location) -> Vec<u8> {
        match &self.kind {
            PieceKind::Capture(urlkey, time) => keys::position_key(urlkey, *time, location),
            _ => location.key().to_vec(),
        }
    }

    /// The key in `lookup` of a piece that is not a capture.
    pub(crate) fn lookup_key(&self, location: Location) -> Option<Vec<u8>> {
        match &self.kind {
            PieceKind::Record(Some(segment)) => {
                Some(keys::located(&keys::segment_prefix(*segment), location))
            }
            PieceKind::Fetch(urlkey, time) => Some(keys::fetch(urlkey, *time, self.piece.span, location)),
            _ => self.damage().map(|_| keys::located(keys::PROBLEM_TAG, location)),
        }
    }
}

/// How many pieces of each kind a file has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Captures.
    pub captures: u64,
    /// Sound records that are not captures, and lines of a crawl log.
    pub other_records: u64,
    /// Damaged stretches.
    pub problems: u64,
    /// Stretches that were removed.
    pub removed: u64,
}

impl Counts {
    /// The count that a piece adds to, if any.
    pub fn of(&mut self, layout: &Layout) -> Option<&mut u64> {
        match layout.kind {
            PieceKind::Capture(..) => Some(&mut self.captures),
            PieceKind::Record(_) | PieceKind::Fetch(..) => Some(&mut self.other_records),
            PieceKind::Damage(_) | PieceKind::Shared(Some(_)) => Some(&mut self.problems),
            PieceKind::Removed => Some(&mut self.removed),
            PieceKind::Filler | PieceKind::Shared(None) => None,
        }
    }
}

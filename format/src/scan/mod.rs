//! Cutting a file into pieces that cover every byte: records, filler and damage.
//!
//! What is found at an offset depends only on the file and that offset. So threads can start anywhere,
//! and an interrupted read can go on, with the same result as one pass from the start.

mod archive;
mod decoded;
mod log;
mod members;
mod plain;
mod region;
mod shared;
mod wacz;
mod walk;

use warcstore_common::Place;

use crate::entry::Entry;
use crate::fingerprint::{Fingerprint, OtherRecord};
use crate::framing::Framing;
use crate::lines::is_ended;
use crate::time::Timestamp;

pub use archive::Archive;
pub use region::{is_archive_name, is_zip};
pub use wacz::{MAX_ZIP_DEPTH, is_archive_entry};
pub use walk::{Prepare, Visitor, Walk};

/// Why some bytes could not be read as a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// What is wrong, worded to follow the file and offset in a message.
    pub reason: String,
    /// The file ends too soon, so the bytes may yet become a record if it grows.
    pub is_cut_off: bool,
}

/// What a piece holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A capture.
    Capture(Box<Entry>),
    /// Any other record.
    Record(OtherRecord),
    /// A line of a crawl log.
    Fetch(LoggedFetch),
    /// Padding, a zstd dictionary, or the parts of a WACZ around its archives.
    Filler,
    /// Bytes that are not a sound record.
    Damage(Damage),
    /// Several records compressed together. A [`Walk`] visits each of them as a piece of its own, before this one.
    Shared(Shared),
}

/// What a line of a crawl log is found by.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedFetch {
    /// The SURT key of its URL.
    pub urlkey: String,
    /// The time of the fetch.
    pub time: Timestamp,
    fingerprint: Fingerprint,
}

/// How far the decompressed bytes of a [`Content::Shared`] piece can be trusted.
#[derive(Clone, Debug, PartialEq)]
pub struct Shared {
    /// Set if the decompression failed part of the way.
    pub damage: Option<Damage>,
    /// How many decompressed bytes passed their member's checksum.
    verified: u64,
}

/// A byte range of a file that holds one record, filler, damage, or several records compressed together.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// Where it starts.
    pub place: Place,
    /// How many bytes it covers.
    pub span: u64,
    /// The compression of those bytes.
    pub framing: Framing,
    /// What those bytes hold.
    pub content: Content,
    /// The bytes themselves, unless they are too many to hold.
    pub bytes: Option<Vec<u8>>,
}

impl Piece {
    /// The capture that it holds.
    pub fn capture(&self) -> Option<&Entry> {
        if let Content::Capture(entry) = &self.content { Some(entry) } else { None }
    }

    /// Whether it is a line of a log that has no line end yet, and so may grow.
    pub fn is_open_line(&self) -> bool {
        matches!(self.content, Content::Fetch(_)) && !self.bytes.as_ref().is_some_and(|line| is_ended(line))
    }

    /// The file offset after the piece. It has no meaning for a piece inside a shared piece.
    pub fn end(&self) -> u64 {
        self.place.offset + self.span
    }
}

impl Content {
    fn damage(reason: impl Into<String>, is_cut_off: bool) -> Content {
        Content::Damage(Damage { reason: reason.into(), is_cut_off })
    }

    /// What is wrong with these bytes.
    pub fn problem(&self) -> Option<&Damage> {
        match self {
            Content::Damage(damage) => Some(damage),
            Content::Shared(shared) => shared.damage.as_ref(),
            _ => None,
        }
    }

    /// The record's fingerprint, if this is a sound record.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        match self {
            Content::Capture(entry) => Some(Fingerprint::of_capture(entry)),
            Content::Record(record) => Some(record.fingerprint),
            Content::Fetch(fetch) => Some(fetch.fingerprint),
            _ => None,
        }
    }

    /// Whether this is a sound record.
    pub fn is_record(&self) -> bool {
        matches!(self, Content::Capture(_) | Content::Record(_) | Content::Fetch(_))
    }
}

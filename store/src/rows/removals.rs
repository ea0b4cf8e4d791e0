//! The rows that record removals. None of them holds content.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use warcstore_format::scan::Content;
use warcstore_format::{Error, Fingerprint, Timestamp};
use xxhash_rust::xxh3::xxh3_64;

use super::{codec, disk, keys};

/// What an entry in the log of removals records. The order of the variants is disk format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RemovalKind {
    /// Selected captures were removed.
    Captures,
    /// Whole files were removed.
    Files,
    /// Captures that had been removed were taken in again.
    Readmission,
}

/// An entry in the log of removals. It is written with bincode, so the order of fields is disk format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemovalRecord {
    /// When it was made.
    #[serde(with = "disk")]
    pub time: Timestamp,
    /// The URL or URL pattern that was asked for.
    pub url: Option<String>,
    /// How the URL was matched, if the user chose a match type.
    pub matching: Option<String>,
    /// What was done.
    pub kind: RemovalKind,
    /// The files that were removed, or that lost captures.
    pub files: Vec<String>,
    /// How many captures were removed or taken in again.
    pub captures: u64,
    /// The reason that the user gave.
    pub reason: Option<String>,
}

impl RemovalRecord {
    /// Its id, which is the same in every store that the removal was made in.
    pub fn id(&self) -> RemovalId {
        let shared = (self.time.unix_seconds(), self.time.subsec_nanos(), self.kind, &self.url, &self.reason);
        RemovalId(xxh3_64(&codec::encoded(&shared)) >> 16)
    }
}

/// Its date, and its URL and reason if it has them.
impl fmt::Display for RemovalRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.time.to_iso())?;
        [&self.url, &self.reason].into_iter().flatten().try_for_each(|text| write!(f, ", {text}"))
    }
}

/// The name of a removal, which is written as 12 digits of hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RemovalId(u64);

impl RemovalId {
    pub(crate) fn key(self) -> Vec<u8> {
        self.0.to_be_bytes()[2..].to_vec()
    }

    pub(crate) fn of_key(key: &[u8]) -> Option<RemovalId> {
        Some(RemovalId(u64::from_be_bytes([&[0, 0], key].concat().try_into().ok()?)))
    }
}

impl fmt::Display for RemovalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for RemovalId {
    type Err = Error;

    fn from_str(text: &str) -> Result<RemovalId, Error> {
        let number = u64::from_str_radix(text.trim(), 16).ok().filter(|_| text.trim().len() == 12);
        number.map(RemovalId).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "{text:?} is not the id of a removal; `files --removals` lists those"
            ))
        })
    }
}

/// A fingerprint that keeps a record out of later ingests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    /// What it keeps out.
    #[serde(with = "disk")]
    pub fingerprint: Fingerprint,
    /// The removal that made it. Format 2 did not keep this.
    pub removal: Option<RemovalId>,
    /// Set if the fingerprint stands for URLs that crawl logs must not name.
    pub hides_links: Option<HiddenLinks>,
}

/// Which of the links in crawl logs a mark hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HiddenLinks {
    /// Those in the lines up to this time.
    #[serde(with = "disk")]
    pub until: Timestamp,
    /// For a [`Fingerprint::of_links_under`], the length of its prefix. A [`Fingerprint::of_link_to`] has none.
    pub prefix_length: Option<u32>,
}

impl Mark {
    pub(crate) fn key(&self) -> Vec<u8> {
        [keys::barred(self.fingerprint), self.removal.map(RemovalId::key).unwrap_or_default()].concat()
    }

    pub(crate) fn value(&self) -> Vec<u8> {
        self.hides_links.as_ref().map(codec::encoded).unwrap_or_default()
    }

    pub(crate) fn parse(key: &[u8], value: &[u8]) -> Option<Mark> {
        let (fingerprint, removal) = key.strip_prefix(keys::BARRED_TAG)?.split_first_chunk()?;
        Some(Mark {
            fingerprint: Fingerprint(*fingerprint),
            removal: RemovalId::of_key(removal),
            hides_links: if value.is_empty() { None } else { Some(codec::decode(value)?) },
        })
    }
}

/// A removal of captures, with all that a store needs to keep those out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Takedown {
    /// What was asked for.
    pub record: RemovalRecord,
    /// What it keeps out.
    pub marks: Vec<Mark>,
}

/// What was removed from one place of a file. The order of the variants is disk format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    /// Something that format 1 removed, of which nothing is known.
    Unknown,
    /// A sound record.
    Record(#[serde(with = "disk")] Fingerprint),
    /// Shared compression, wrapping or damage that held or quoted a removed record.
    Container,
}

impl Gap {
    /// Whether `content`, which was read at this gap's place, counts as the thing that was removed and must stay out.
    pub fn covers(self, content: &Content) -> bool {
        match (self, content.fingerprint()) {
            (Gap::Unknown, _) | (_, None) => true,
            (gap, Some(found)) => gap == Gap::Record(found),
        }
    }
}

//! A capture as an index has it.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use warcstore_common::Place;
use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::{CaptureType, Entry, Error, Problem, Result, Timestamp};
use warcstore_store::StoredCapture;

/// Identifies a capture within its source: its shard, file name, place in the file, and time.
pub(crate) type Identity = (usize, Arc<str>, Place, Timestamp);

/// One capture in an index.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub capture: StoredCapture,
    pub filename: Arc<str>,
    /// Which store holds the capture, if the source is a folder of stores.
    pub shard: usize,
    /// Whether the row comes from a CDX line that may lack facts which only the WARC record has.
    pub is_partial: bool,
}

impl Deref for Row {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.capture.entry
    }
}

impl Row {
    pub fn of_stored(capture: StoredCapture, filename: Arc<str>, shard: usize) -> Row {
        Row { is_partial: capture.line.is_some_and(|line| line.is_partial), capture, filename, shard }
    }

    pub fn place(&self) -> Place {
        self.capture.location.place
    }

    /// The order of results: by SURT key, then time, then position.
    pub fn order(&self, other: &Row) -> Ordering {
        (&self.urlkey, self.time)
            .cmp(&(&other.urlkey, other.time))
            .then_with(|| self.position().cmp(&other.position()))
    }

    fn position(&self) -> impl Ord {
        (&self.filename, self.place(), self.shard)
    }

    pub fn identity(&self) -> Identity {
        (self.shard, Arc::clone(&self.filename), self.place(), self.time)
    }

    pub fn is_revisit(&self) -> bool {
        self.facts.capture_type == CaptureType::Revisit
    }

    /// The digest of the payload that the capture stands for. A "not modified" revisit may declare the digest of its
    /// own empty payload, which says nothing about its original and is ignored.
    pub fn payload_digest(&self) -> Option<&Digest> {
        let is_not_modified = self.facts.reference.as_ref().is_some_and(|reference| reference.not_modified);
        let is_empty =
            |digest: &Digest| *digest == Digest::of(digest.algorithm().unwrap_or(Algorithm::Sha1), b"");
        self.facts.digest.as_ref().filter(|digest| !(is_not_modified && is_empty(digest)))
    }

    pub fn is_copy_of(&self, other: &Row) -> bool {
        (self.place(), &self.filename) == (other.place(), &other.filename)
            && match self.capture.line.or(other.capture.line) {
                None => self.capture.entry == other.capture.entry,
                // An index line lacks some of the record's facts.
                Some(_) => {
                    let digests = self.facts.digest.as_ref().zip(other.facts.digest.as_ref());
                    self.is_in_second_of(other) && digests.is_none_or(|(one, other)| one == other)
                }
            }
    }

    pub fn is_in_second_of(&self, other: &Row) -> bool {
        self.time.unix_seconds() == other.time.unix_seconds() && self.urlkey == other.urlkey
    }

    /// Encodes the row as an item for a `Sorter`: the `key` to sort by, then the row, then the key's length.
    pub fn sortable(&self, mut key: Vec<u8>) -> Vec<u8> {
        let length = key.len() as u32;
        let row = (self.capture.key(), self.capture.value(), &*self.filename, self.shard);
        warcstore_store::encode(&row, &mut key);
        key.extend(length.to_le_bytes());
        key
    }

    pub fn key_of_sortable(item: &[u8]) -> Option<&[u8]> {
        item.get(..u32::from_le_bytes(*item.last_chunk()?) as usize)
    }

    pub fn of_sortable(item: &[u8]) -> Result<Row> {
        let decode = || {
            let (rest, length) = item.split_last_chunk()?;
            let (key, value, filename, shard): (_, _, &str, _) =
                warcstore_store::decode(rest.get(u32::from_le_bytes(*length) as usize..)?)?;
            let capture = StoredCapture::parse(key, value)?;
            Some(Row { capture, filename: filename.into(), shard, is_partial: false })
        };
        decode().ok_or_else(|| Error::temporary(std::io::ErrorKind::InvalidData.into()))
    }

    pub fn problem(&self, reason: impl std::fmt::Display) -> Problem {
        Problem::new(&*self.filename, Some(self.place()), reason)
    }

    /// Classifies an error from reading this row's record: unless it is the system's or one of ours, it is damage.
    pub fn failure(&self, error: std::io::Error) -> Error {
        match Error::io(&self.filename, error) {
            Error::Io { source, .. } if source.raw_os_error().is_none() => {
                Error::Damaged(self.problem(source))
            }
            other => other,
        }
    }
}

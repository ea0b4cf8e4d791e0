//! What a query needs from a source: sorted rows, a few look-ups, and records.
//!
//! Planning, filtering, ordering and the resolving of revisits all happen above this, once, which is why
//! the sources give the same answers.

mod cdx;
mod files;
mod scan;
mod stores;

use std::cmp::Ordering;
use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use warcstore_format::body::{Bytes, Data};
use warcstore_format::digest::Digest;
use warcstore_format::{Entry, Error, Problem, RecordId, Result, Segment};
use warcstore_store::{Direction, KeyRange, Location, StoredCapture, StoredPiece};

pub(crate) use cdx::{Cdx, IndexFile};
pub(crate) use scan::Scan;
pub(crate) use stores::Stores;

use crate::context::Context;
use crate::notes::Note;
use crate::selection::Selection;

/// One capture in a catalog.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub capture: StoredCapture,
    pub filename: Arc<str>,
    /// Which of the catalog's parts has it.
    pub part: usize,
    /// It is from an index line that may lack facts, which [`Catalog::complete`] gives.
    pub is_vague: bool,
}

impl Deref for Row {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.capture.entry
    }
}

impl Row {
    /// The order of results.
    pub fn order(&self, other: &Row) -> Ordering {
        (&self.urlkey, self.time)
            .cmp(&(&other.urlkey, other.time))
            .then_with(|| self.position().cmp(&other.position()))
    }

    fn position(&self) -> impl Ord {
        (&self.filename, self.capture.location.place, self.part)
    }

    pub fn is_copy_of(&self, other: &Row) -> bool {
        let place = |row: &Row| row.capture.location.place;
        place(self) == place(other)
            && self.filename == other.filename
            && self.capture.entry == other.capture.entry
    }

    pub fn is_in_second_of(&self, other: &Row) -> bool {
        self.time.unix_seconds() == other.time.unix_seconds() && self.urlkey == other.urlkey
    }

    /// The row as an item for a `Sorter`, which orders it by `key`.
    pub fn sortable(&self, mut key: Vec<u8>) -> Vec<u8> {
        let length = key.len() as u32;
        warcstore_store::encode(&(&self.capture, &*self.filename, self.part), &mut key);
        key.extend(length.to_le_bytes());
        key
    }

    pub fn of_sortable(item: &[u8]) -> Result<Row> {
        let decoded = item.split_last_chunk().and_then(|(rest, length)| {
            warcstore_store::decode::<(StoredCapture, String, usize)>(
                rest.get(u32::from_le_bytes(*length) as usize..)?,
            )
        });
        let (capture, filename, part) =
            decoded.ok_or_else(|| Error::temporary(std::io::ErrorKind::InvalidData.into()))?;
        Ok(Row { capture, filename: filename.into(), part, is_vague: false })
    }

    pub fn problem(&self, reason: impl std::fmt::Display) -> Problem {
        Problem::new(&*self.filename, Some(self.capture.location.place), reason)
    }

    /// A failure while reading this row's record: of the storage underneath, or else in the record itself.
    pub fn failure(&self, error: std::io::Error) -> Error {
        match Error::io(&self.filename, error) {
            Error::Io { source, .. } if source.raw_os_error().is_none() => {
                Error::Damaged(self.problem(source))
            }
            other => other,
        }
    }
}

/// A stretch of one part's rows.
pub(crate) struct Page<'a> {
    pub part: usize,
    /// Take only this day's rows, from the index by day.
    pub day: Option<i32>,
    /// Its ends fall between seconds.
    pub range: &'a KeyRange,
    pub direction: Direction,
    pub limit: usize,
    /// Rows that this rules out may be left out.
    pub selection: Option<&'a Selection>,
}

/// A record near a capture in its file.
pub(crate) struct Neighbour {
    /// How many pieces lie between them.
    pub distance: usize,
    pub location: Location,
    pub piece: StoredPiece,
}

pub(crate) trait Catalog: Send + Sync {
    /// What this is, for `--explain`.
    fn describe(&self) -> String;

    /// Whether reading a record means waiting for a server.
    fn is_remote(&self) -> bool {
        false
    }

    /// How many separately sorted parts there are.
    fn parts(&self) -> usize;

    /// The first rows of a page. Those of one key and second may be in any order.
    fn rows(&self, page: &Page<'_>, context: &Context) -> Result<Vec<Row>>;

    /// Up to `limit` days with captures, if there is an index by day.
    fn days(&self, part: usize, days: RangeInclusive<i32>, limit: usize) -> Result<Option<Vec<i32>>>;

    /// Some captures that hold a payload with this digest, of the given URL or else of any.
    fn by_digest(&self, digest: &Digest, urlkey: Option<&str>) -> Result<Vec<Row>>;

    /// The captures with the record id that a revisit refers to.
    fn by_id(&self, id: RecordId, revisit: &Row, context: &Context) -> Result<Vec<Row>>;

    /// The row with all that its record says, or nothing if that turns out not to be a capture.
    fn complete(&self, row: Row, _context: &Context) -> Result<Option<Row>> {
        Ok(Some(row))
    }

    /// What is known of a row's body already.
    fn note(&self, _row: &Row) -> Option<&Note> {
        None
    }

    /// A capture's record, uncompressed.
    fn record(&self, row: &Row, context: &Context) -> Result<Data>;

    /// The records that are not captures among the `reach` pieces on one side of a capture.
    fn neighbours(&self, row: &Row, direction: Direction, reach: usize) -> Result<Vec<Neighbour>>;

    /// The record of one of those, uncompressed.
    fn neighbour_record(&self, row: &Row, neighbour: &Neighbour, context: &Context) -> Result<Data>;

    /// The first record in a capture's file, unless that is a capture too.
    fn first_in_file(&self, row: &Row) -> Result<Option<Neighbour>>;

    /// The bytes of a small piece of a capture's file, as the file has them.
    fn raw(&self, row: &Row, piece: &Neighbour) -> Result<Bytes>;

    /// A continuation record, uncompressed.
    fn segment(&self, segment: Segment, context: &Context) -> Result<Option<Data>>;
}

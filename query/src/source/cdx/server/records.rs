//! The records of a CDX server's rows: rebuilt from its replay, or read from its archives.

use std::io;
use std::sync::Arc;

use quick_cache::sync::Cache;
use warcstore_format::{Bytes, Data, Entry, Error, ReadAt, Record, Result, Segment};
use warcstore_input::cdx_server::Rebuilt;
use warcstore_store::Direction;

use super::ServerRows;
use crate::source::archive_files::ArchiveFile;
use crate::source::counters::Counters;
use crate::source::line_record::Found;
use crate::source::row::{Identity, Row};
use crate::source::{Neighbour, RecordReader};

/// A row is completed some time before its body is read, and both need the same answer.
const KEPT_ANSWERS: usize = 256;
const OTHER_RECORD: &str = "the record here is not the one that the server lists";

/// The last answers of the server.
pub(super) struct KeptRecords {
    replayed: Cache<Identity, Arc<Rebuilt>>,
    ranges: Cache<Identity, Option<Arc<ArchiveFile>>>,
}

impl Default for KeptRecords {
    fn default() -> KeptRecords {
        KeptRecords { replayed: Cache::new(KEPT_ANSWERS), ranges: Cache::new(KEPT_ANSWERS) }
    }
}

/// One range of a file, at its own offset.
struct FetchedRange {
    offset: u64,
    bytes: Arc<dyn ReadAt>,
}

impl ReadAt for FetchedRange {
    fn size(&self) -> u64 {
        self.offset + self.bytes.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let within = offset
            .checked_sub(self.offset)
            .ok_or_else(|| io::Error::other("the record needs the start of its file"))?;
        self.bytes.read_exact_at(buffer, within)
    }
}

impl ServerRows {
    fn replayed(&self, row: &Row) -> Result<Data> {
        let replay = || self.server.replay(row, &|| self.listeners.check().is_err()).map(Arc::new);
        self.kept.replayed.get_or_insert_with(&row.identity(), replay)?.record(row).map_err(Error::temporary)
    }

    /// The part of its file that holds a row's record, if that is on a web server.
    fn range(&self, row: &Row) -> Result<Option<Arc<ArchiveFile>>> {
        // A zstd frame may need the dictionary at the start of its file.
        if row.filename.ends_with(".zst") {
            return Ok(None);
        }
        self.kept.ranges.get_or_insert_with(&row.identity(), || {
            let offset = row.place().offset;
            let bytes = self
                .server
                .range(&row.filename, offset, row.facts.length, &|| self.listeners.check().is_err())?;
            Ok(bytes.map(|bytes| ArchiveFile::new(Arc::new(FetchedRange { offset, bytes }), &row.filename)))
        })
    }

    fn find(&self, row: &Row) -> Result<Found> {
        if self.server.archives.is_empty() {
            return Err(Error::InvalidArgument(
                "a CDX server only lists captures; say where their archives are with --archives".to_owned(),
            ));
        }
        let found = match self.range(row)? {
            Some(file) => Found::read(file, row).map_err(|error| row.failure(error))?,
            None => self.files.archives.find(row)?,
        };
        if found.may_have_digest(row).map_err(|error| row.failure(error))? {
            Ok(found)
        } else {
            Err(Error::Damaged(row.problem(OTHER_RECORD)))
        }
    }

    /// The row with what its record says. Returns `None` if that is not a capture.
    pub(super) fn completed(&self, row: &Row, counters: &Counters) -> Result<Option<Row>> {
        if !self.server.replays() {
            return Ok(self.find(row)?.completing(row.clone(), counters));
        }
        let record = Record::read(self.record(row, counters)?).map_err(|error| row.failure(error))?;
        let mut row = Row { is_partial: false, ..row.clone() };
        if let Ok(Some(Entry { facts: found, .. })) = Entry::from_heads(&record.head, record.http.as_ref()) {
            let facts = &mut row.capture.entry.facts;
            facts.capture_type = found.capture_type;
            facts.status = found.status;
            facts.mime = facts.mime.take().or(found.mime);
            facts.redirect = found.redirect;
        }
        Ok(Some(row))
    }
}

impl RecordReader for ServerRows {
    fn is_remote(&self) -> bool {
        true
    }

    /// On the web, they would take many times the requests that the captures do.
    fn has_neighbours(&self) -> bool {
        !self.server.replays() && self.server.web_folder().is_none()
    }

    fn record(&self, row: &Row, counters: &Counters) -> Result<Data> {
        counters.count_record(None);
        if self.server.replays() {
            return self.replayed(row);
        }
        let found = self.find(row)?;
        found.entry.map(|_| found.data).ok_or_else(|| Error::Damaged(row.problem(OTHER_RECORD)))
    }

    fn neighbours(&self, row: &Row, direction: Direction, reach: usize) -> Result<Vec<Neighbour>> {
        if self.has_neighbours() { self.files.neighbours(row, direction, reach) } else { Ok(Vec::new()) }
    }

    fn neighbour_record(&self, row: &Row, neighbour: &Neighbour, counters: &Counters) -> Result<Data> {
        self.files.neighbour_record(row, neighbour, counters)
    }

    fn first_in_file(&self, row: &Row) -> Result<Option<Neighbour>> {
        if self.has_neighbours() { self.files.first_in_file(row) } else { Ok(None) }
    }

    fn raw(&self, row: &Row, piece: &Neighbour) -> Result<Bytes> {
        if self.server.replays() {
            return Ok(Bytes::new());
        }
        self.find(row)?.file.raw(piece).map_err(|error| row.failure(error))
    }

    fn segment(&self, segment: Segment, counters: &Counters) -> Result<Option<Data>> {
        if self.has_neighbours() { self.files.segment(segment, counters) } else { Ok(None) }
    }
}

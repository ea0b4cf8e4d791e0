//! The rows and records of bare archives.
//!
//! One pass over them makes a temporary index, since results must be sorted and a revisit's original can be
//! anywhere. The pass also keeps a `BodySummary` with what the query will ask of each body, so that most records are
//! inflated only once.

use std::collections::HashMap;
use std::sync::Arc;

use warcstore_format::digest::Digest;
use warcstore_format::{Bytes, Data, Error, Problem, RecordId, Result, Segment};
use warcstore_ingest::{IngestJob, IngestSettings, Observer, ScratchIndex};
use warcstore_input::{Input, Inputs};
use warcstore_store::{Direction, FileId, Location, Store};

use super::archive_files::OpenFiles;
use super::counters::Counters;
use super::listeners::Listeners;
use super::row::Row;
use super::stores::Stores;
use super::{BodySummary, Neighbour, RecordReader, RowIndex, RowRequest};

pub(crate) struct Scan {
    index: Stores,
    inputs: HashMap<FileId, Arc<Input>>,
    summaries: HashMap<Location, BodySummary>,
    files: OpenFiles,
}

impl Scan {
    pub fn new(inputs: &Inputs, observer: Observer<BodySummary>, listeners: &Listeners) -> Result<Scan> {
        let ingest = IngestJob {
            settings: IngestSettings {
                is_strict: listeners.on_warning.is_none(),
                ..IngestSettings::default()
            },
            on_problem: Box::new(|problem| drop(listeners.damage(problem.clone()))),
            on_progress: Box::new(|progress| listeners.progress(progress)),
        };
        let scanned = ScratchIndex::build(ingest, inputs, observer)?;
        let index = Stores::new(vec![scanned.store]);
        Ok(Scan { index, inputs: scanned.inputs, summaries: scanned.summaries, files: OpenFiles::default() })
    }

    fn store(&self) -> &Store {
        &self.index.shards[0]
    }

    fn input(&self, location: Location) -> Result<&Arc<Input>> {
        self.inputs.get(&location.file).ok_or_else(|| Error::storage(self.store().path(), "it lacks a file"))
    }

    fn read(&self, location: Location, span: u64, counters: &Counters) -> Result<Data> {
        counters.count_record(None);
        let input = self.input(location)?;
        let record = self.files.open(input).and_then(|file| file.record(location.place.offset, span));
        record.map_err(|error| match error.downcast::<Error>() {
            Ok(ours) => ours,
            // The scan has just read this record, so an error from the system must not be skipped as damage.
            Err(error) if error.raw_os_error().is_some() => Error::io(&input.origin, error),
            Err(error) => Error::Damaged(Problem::new(&input.origin, Some(location.place), error)),
        })
    }
}

impl RowIndex for Scan {
    fn describe(&self) -> String {
        format!("a scan of {} archives, sorted in a temporary index", self.inputs.len())
    }

    fn rows(&self, request: &RowRequest<'_>, counters: &Counters) -> Result<Vec<Row>> {
        self.index.rows(request, counters)
    }

    fn by_digest(&self, digest: &Digest, urlkey: Option<&str>) -> Result<Vec<Row>> {
        self.index.by_digest(digest, urlkey)
    }

    fn by_id(&self, id: RecordId, revisit: &Row, counters: &Counters) -> Result<Vec<Row>> {
        self.index.by_id(id, revisit, counters)
    }
}

impl RecordReader for Scan {
    fn summary(&self, row: &Row) -> Option<&BodySummary> {
        self.summaries.get(&row.capture.location)
    }

    // No offset can address a record that is compressed together with others, so the temporary index holds a copy.
    fn record(&self, row: &Row, counters: &Counters) -> Result<Data> {
        match row.place().inner {
            Some(_) => self.index.record(row, counters),
            None => self.read(row.capture.location, row.capture.piece.span, counters),
        }
    }

    fn neighbours(&self, row: &Row, direction: Direction, reach: usize) -> Result<Vec<Neighbour>> {
        self.index.neighbours(row, direction, reach)
    }

    fn neighbour_record(&self, row: &Row, neighbour: &Neighbour, counters: &Counters) -> Result<Data> {
        match neighbour.location.place.inner {
            Some(_) => self.index.neighbour_record(row, neighbour, counters),
            None => self.read(neighbour.location, neighbour.piece.span, counters),
        }
    }

    fn first_in_file(&self, row: &Row) -> Result<Option<Neighbour>> {
        self.index.first_in_file(row)
    }

    fn raw(&self, row: &Row, piece: &Neighbour) -> Result<Bytes> {
        let file = self.files.open(self.input(piece.location)?);
        file.and_then(|file| file.raw(piece)).map_err(|error| row.failure(error))
    }

    fn segment(&self, segment: Segment, counters: &Counters) -> Result<Option<Data>> {
        match self.store().segment(segment)? {
            Some((location, layout)) if location.place.inner.is_none() => {
                self.read(location, layout.piece.span, counters).map(Some)
            }
            _ => self.index.segment(segment, counters),
        }
    }
}

//! The rows and records of a store, or of several as one.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use quick_cache::sync::Cache;
use warcstore_format::digest::Digest;
use warcstore_format::{Bytes, Data, Error, Place, RecordId, Result, Segment, Timestamp};
use warcstore_store::{
    CaptureRow, Direction, FileId, Flag, KeyRange, Labels, Layout, Location, PieceKind, Store, StoredCapture,
    key_prefix,
};

use super::archive_files::KnownNeighbours;
use super::counters::Counters;
use super::row::{Holding, Row};
use super::{FileLabel, Neighbour, RecordReader, RowIndex, RowRequest, listed};

/// Of the rows that fail a request's test, one in this many is returned anyway, so that no page takes long to fill.
const UNWANTED_PER_ROW: usize = 32;

const KEPT_URLS: usize = 64;
const KEPT_FILES: usize = 1 << 16;

/// When a file was first ingested, and its labels.
type DatedLabels = Arc<(Option<Timestamp>, Labels)>;

pub(crate) struct Stores {
    pub shards: Vec<Store>,
    /// For the URLs that were asked for last, the rows from index lines by the record ids in their archives.
    listed_ids: Cache<String, Arc<HashMap<RecordId, Row>>>,
    listed_neighbours: KnownNeighbours,
    labels: OnceLock<Cache<(usize, FileId), DatedLabels>>,
    holdings: OnceLock<Cache<(usize, FileId), Holding>>,
    holds_stand_ins: bool,
}

impl Stores {
    pub fn new(shards: Vec<Store>) -> Stores {
        Stores {
            shards,
            listed_ids: Cache::new(KEPT_URLS),
            labels: OnceLock::new(),
            listed_neighbours: KnownNeighbours::default(),
            holdings: OnceLock::new(),
            holds_stand_ins: false,
        }
    }

    pub(super) fn of_stand_ins(store: Store) -> Stores {
        Stores { holds_stand_ins: true, ..Stores::new(vec![store]) }
    }

    /// Checks that a row from an index line has its record.
    pub fn check_listed(&self, row: &Row) -> Result<()> {
        listed::find(&self.shards[row.shard], row).map(drop)
    }

    /// An index line has no record id, so the records of a URL's rows are read.
    fn listed_by_id(&self, urlkey: &str, counters: &Counters) -> Result<Arc<HashMap<RecordId, Row>>> {
        self.listed_ids.get_or_insert_with(urlkey, || {
            let range = KeyRange::with_prefix(&key_prefix(urlkey));
            let mut ids = HashMap::new();
            let rows = self
                .find_in_each(|store| store.captures(&range, None, Direction::Backward, usize::MAX, None))?;
            for row in rows.into_iter().filter(|row| row.capture.line.is_some()) {
                ids.extend(self.complete(row, counters)?.and_then(|row| Some((row.facts.id?, row))));
            }
            Ok(Arc::new(ids))
        })
    }

    fn rows_of(&self, shard: usize, captures: Vec<StoredCapture>) -> Result<Vec<Row>> {
        let mut last: Option<(FileId, Arc<str>)> = None;
        let mut rows = Vec::with_capacity(captures.len());
        for capture in captures {
            let file = capture.location.file;
            let filename = match last.take().filter(|(id, _)| *id == file) {
                Some((_, name)) => name,
                None => self.shards[shard].file_name(file)?,
            };
            last = Some((file, Arc::clone(&filename)));
            rows.push(Row::of_stored(capture, filename, shard));
        }
        Ok(rows)
    }

    fn find_in_each(&self, find: impl Fn(&Store) -> Result<Vec<StoredCapture>>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for (shard, store) in self.shards.iter().enumerate() {
            rows.extend(self.rows_of(shard, find(store)?)?);
        }
        Ok(rows)
    }
}

/// The piece as a neighbour, unless it is a capture, a continuation or no record at all.
fn neighbour(distance: usize, (location, layout): (Location, Layout)) -> Option<Neighbour> {
    (layout.kind == PieceKind::Record(None)).then_some(Neighbour { distance, location, piece: layout.piece })
}

impl RowIndex for Stores {
    fn describe(&self) -> String {
        if self.shards.len() == 1 { "a store".to_owned() } else { format!("{} stores", self.shards.len()) }
    }

    fn shards(&self) -> usize {
        self.shards.len()
    }

    fn rows(&self, request: &RowRequest<'_>, counters: &Counters) -> Result<Vec<Row>> {
        let RowRequest { shard, among, range, direction, limit, test } = *request;
        let mut unwanted = 0;
        let mut is_wanted = test.map(|test| {
            |second: i64, row: &CaptureRow<'_>| {
                let may_be_wanted = test(second, row);
                unwanted += usize::from(!may_be_wanted);
                may_be_wanted || unwanted.is_multiple_of(UNWANTED_PER_ROW)
            }
        });
        let is_wanted = is_wanted.as_mut().map(|test| test as &mut dyn FnMut(i64, &CaptureRow<'_>) -> bool);
        let captures = self.shards[shard].captures(range, among, direction, limit, is_wanted)?;
        counters.count_rows(unwanted - unwanted / UNWANTED_PER_ROW);
        self.rows_of(shard, captures)
    }

    fn stores(&self) -> &[Store] {
        &self.shards
    }

    fn by_digest(&self, digest: &Digest, urlkey: Option<&str>) -> Result<Vec<Row>> {
        self.find_in_each(|store| store.by_digest(digest, urlkey))
    }

    fn by_id(&self, id: RecordId, revisit: &Row, counters: &Counters) -> Result<Vec<Row>> {
        let found = self.find_in_each(|store| store.by_id(id))?;
        if !found.is_empty() || !self.has_lines() {
            return Ok(found);
        }
        let reference = revisit.facts.reference.as_deref();
        let urlkey = reference.and_then(|reference| reference.urlkey.as_ref()).unwrap_or(&revisit.urlkey);
        // A capture with the revisit's digest has the same payload, and is found without reading a record.
        if let Some(digest) = revisit.payload_digest()
            && !self.by_digest(digest, None)?.is_empty()
        {
            return Ok(found);
        }
        Ok(self.listed_by_id(urlkey, counters)?.get(&id).cloned().into_iter().collect())
    }

    fn has_lines(&self) -> bool {
        self.shards.iter().any(|store| store.has(Flag::HasListedRows))
    }

    fn complete(&self, row: Row, counters: &Counters) -> Result<Option<Row>> {
        let is_bare_line = row.capture.line.is_some() && row.facts.id.is_none();
        if is_bare_line { listed::complete(&self.shards[row.shard], row, counters) } else { Ok(Some(row)) }
    }
}

impl RecordReader for Stores {
    fn holds_stand_ins(&self) -> bool {
        self.holds_stand_ins
    }

    fn holding(&self, row: &Row) -> Result<Holding> {
        let store = &self.shards[row.shard];
        if !store.has(Flag::HasOutsideFiles) {
            return Ok(Holding::Own);
        }
        let id = row.capture.location.file;
        let kept = self.holdings.get_or_init(|| Cache::new(KEPT_FILES));
        kept.get_or_insert_with(&(row.shard, id), || {
            let file = store.file(id)?;
            Ok(match file.address() {
                None => Holding::Own,
                Some(address) if address.local().is_some_and(|path| !path.exists()) => Holding::Unavailable,
                Some(_) if file.listing().is_some() => Holding::Listed,
                Some(_) => Holding::InPlace,
            })
        })
    }

    fn label(&self, row: &Row, key: &str) -> Result<Option<FileLabel>> {
        let id = row.capture.location.file;
        let kept = self.labels.get_or_init(|| Cache::new(KEPT_FILES));
        let labels = kept.get_or_insert_with(&(row.shard, id), || {
            let file = self.shards[row.shard].file(id)?;
            let ingested = file.inputs().filter_map(|input| input.ingested.first().copied()).min();
            Ok::<_, Error>(Arc::new((ingested, file.labels)))
        })?;
        let (ingested, values) = &*labels;
        Ok(values.get(key).map(|value| FileLabel { ingested: *ingested, value: value.clone() }))
    }

    fn is_remote(&self) -> bool {
        self.shards.iter().any(|store| store.has(Flag::HasRemoteFiles))
    }

    fn record(&self, row: &Row, counters: &Counters) -> Result<Data> {
        if row.capture.line.is_some() {
            counters.count_record(None);
            return listed::record(&self.shards[row.shard], row);
        }
        counters.count_record(Some(row.capture.piece.family));
        self.shards[row.shard].capture_record(&row.capture)
    }

    fn neighbours(&self, row: &Row, direction: Direction, reach: usize) -> Result<Vec<Neighbour>> {
        if row.capture.line.is_some() {
            return self.listed_neighbours.of(row, direction, reach, || {
                listed::read_beside(&self.shards[row.shard], row, |file| {
                    file.neighbours(row, direction, reach)
                })
            });
        }
        let pieces = self.shards[row.shard].pieces_beside(row.capture.location, direction, reach)?;
        let numbered = pieces.into_iter().enumerate();
        Ok(numbered.filter_map(|(distance, piece)| neighbour(distance, piece)).collect())
    }

    fn neighbour_record(&self, row: &Row, neighbour: &Neighbour, counters: &Counters) -> Result<Data> {
        if row.capture.line.is_some() {
            counters.count_record(None);
            let offset = neighbour.location.place.offset;
            let span = neighbour.piece.span;
            return listed::read_beside(&self.shards[row.shard], row, |file| file.record(offset, span));
        }
        counters.count_record(Some(neighbour.piece.family));
        let layout = Layout { piece: neighbour.piece, kind: PieceKind::Record(None) };
        self.shards[row.shard].record(neighbour.location, &layout)
    }

    fn first_in_file(&self, row: &Row) -> Result<Option<Neighbour>> {
        if row.capture.line.is_some() {
            return listed::read_beside(&self.shards[row.shard], row, |file| file.first_record(row));
        }
        let is_record = |kind: &PieceKind| !matches!(kind, PieceKind::Filler | PieceKind::Shared(_));
        let start = Location { place: Place::at(0), ..row.capture.location };
        let store = &self.shards[row.shard];
        let first = store.layout(start)?.map(|layout| (start, layout));
        let mut pieces = first.into_iter().chain(store.pieces_beside(start, Direction::Forward, 2)?);
        Ok(pieces.find(|(_, layout)| is_record(&layout.kind)).and_then(|piece| neighbour(0, piece)))
    }

    fn raw(&self, row: &Row, piece: &Neighbour) -> Result<Bytes> {
        if row.capture.line.is_some() {
            return listed::read_beside(&self.shards[row.shard], row, |file| file.raw(piece));
        }
        let is_own = piece.location == row.capture.location;
        let kind =
            if is_own { PieceKind::Capture(row.urlkey.clone(), row.time) } else { PieceKind::Record(None) };
        let raw = self.shards[row.shard].raw(piece.location, &Layout { piece: piece.piece, kind })?;
        raw.sample(usize::MAX).map(|(bytes, _)| bytes).map_err(|error| row.failure(error))
    }

    fn segment(&self, segment: Segment, counters: &Counters) -> Result<Option<Data>> {
        for store in &self.shards {
            if let Some((location, layout)) = store.segment(segment)? {
                counters.count_record(Some(layout.piece.family));
                return store.record(location, &layout).map(Some);
            }
        }
        Ok(None)
    }
}

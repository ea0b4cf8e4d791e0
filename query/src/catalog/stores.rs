//! A store as a catalog, or several as one.

use std::ops::RangeInclusive;
use std::sync::Arc;

use warcstore_format::body::{Bytes, Data};
use warcstore_format::digest::Digest;
use warcstore_format::scan::Place;
use warcstore_format::{RecordId, Result, Segment};
use warcstore_store::{Direction, FileId, Glance, Holding, Layout, Location, Store, StoredCapture};

use super::{Catalog, Neighbour, Page, Row};
use crate::context::Context;

/// One in this many unwanted rows is given all the same, so that no page takes long to fill.
const UNWANTED_PER_ROW: usize = 32;

pub(crate) struct Stores(pub Vec<Store>);

impl Stores {
    fn rows_of(&self, part: usize, captures: Vec<StoredCapture>) -> Result<Vec<Row>> {
        let mut last: Option<(FileId, Arc<str>)> = None;
        let mut rows = Vec::with_capacity(captures.len());
        for capture in captures {
            let file = capture.location.file;
            let filename = match last.take().filter(|(id, _)| *id == file) {
                Some((_, name)) => name,
                None => self.0[part].file_name(file)?,
            };
            last = Some((file, Arc::clone(&filename)));
            rows.push(Row { capture, filename, part, is_vague: false });
        }
        Ok(rows)
    }

    fn find_in_each(&self, find: impl Fn(&Store) -> Result<Vec<StoredCapture>>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for (part, store) in self.0.iter().enumerate() {
            rows.extend(self.rows_of(part, find(store)?)?);
        }
        Ok(rows)
    }
}

impl Catalog for Stores {
    fn describe(&self) -> String {
        if self.0.len() == 1 { "a store".to_owned() } else { format!("{} stores", self.0.len()) }
    }

    fn parts(&self) -> usize {
        self.0.len()
    }

    fn rows(&self, page: &Page<'_>, context: &Context) -> Result<Vec<Row>> {
        let mut unwanted = 0;
        let is_wanted = page.selection.map(|selection| {
            |row: &Glance<'_>| {
                let may_be_wanted = selection.may_admit(row);
                unwanted += usize::from(!may_be_wanted);
                may_be_wanted || unwanted.is_multiple_of(UNWANTED_PER_ROW)
            }
        });
        let captures =
            self.0[page.part].captures(page.day, page.range, page.direction, page.limit, is_wanted)?;
        context.count_rows(unwanted - unwanted / UNWANTED_PER_ROW);
        self.rows_of(page.part, captures)
    }

    fn days(&self, part: usize, days: RangeInclusive<i32>, limit: usize) -> Result<Option<Vec<i32>>> {
        self.0[part].days(days, limit).map(Some)
    }

    fn by_digest(&self, digest: &Digest, urlkey: Option<&str>) -> Result<Vec<Row>> {
        self.find_in_each(|store| store.by_digest(digest, urlkey))
    }

    fn by_id(&self, id: RecordId, _: &Row, _: &Context) -> Result<Vec<Row>> {
        self.find_in_each(|store| store.by_id(id))
    }

    fn record(&self, row: &Row, context: &Context) -> Result<Data> {
        context.count_record(Some(row.capture.piece.family));
        self.0[row.part].capture_record(&row.capture)
    }

    fn neighbours(&self, row: &Row, direction: Direction, reach: usize) -> Result<Vec<Neighbour>> {
        let pieces =
            self.0[row.part].pieces_beside(row.capture.location, direction, reach)?.into_iter().enumerate();
        let records = pieces.filter(|(_, (_, layout))| layout.holding == Holding::Record(None));
        Ok(records
            .map(|(distance, (location, layout))| Neighbour { distance, location, piece: layout.piece })
            .collect())
    }

    fn neighbour_record(&self, row: &Row, neighbour: &Neighbour, context: &Context) -> Result<Data> {
        context.count_record(Some(neighbour.piece.family));
        self.0[row.part]
            .record(neighbour.location, &Layout { piece: neighbour.piece, holding: Holding::Record(None) })
    }

    fn first_in_file(&self, row: &Row) -> Result<Option<Neighbour>> {
        let is_record = |holding: &Holding| !matches!(holding, Holding::Filler | Holding::Shared(_));
        let start = Location { place: Place::at(0), ..row.capture.location };
        let store = &self.0[row.part];
        let first = store.layout(start)?.map(|layout| (start, layout));
        let mut pieces = first.into_iter().chain(store.pieces_beside(start, Direction::Forward, 2)?);
        let first = pieces
            .find(|(_, layout)| is_record(&layout.holding))
            .filter(|(_, layout)| layout.holding == Holding::Record(None));
        Ok(first.map(|(location, layout)| Neighbour { distance: 0, location, piece: layout.piece }))
    }

    fn raw(&self, row: &Row, piece: &Neighbour) -> Result<Bytes> {
        let is_own = piece.location == row.capture.location;
        let holding =
            if is_own { Holding::Capture(row.urlkey.clone(), row.time) } else { Holding::Record(None) };
        let raw = self.0[row.part].raw(piece.location, &Layout { piece: piece.piece, holding })?;
        raw.sample(usize::MAX).map(|(bytes, _)| bytes).map_err(|error| row.failure(error))
    }

    fn segment(&self, segment: Segment, context: &Context) -> Result<Option<Data>> {
        for store in &self.0 {
            if let Some((location, layout)) = store.segment(segment)? {
                context.count_record(Some(layout.piece.family));
                return store.record(location, &layout).map(Some);
            }
        }
        Ok(None)
    }
}

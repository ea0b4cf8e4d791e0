//! Finding the records that belong to a capture, however far from it they lie.

use std::collections::HashMap;

use warcstore_format::{Error, Fingerprint, OtherRecord, Record, Result};

use crate::rows::keys::{self, KeyRange};
use crate::{Clue, Family, FileRecord, Flag, Location, PieceKind, Store, StoredCapture};

/// A store's index of belongings. For a store that has not been migrated, it is made in memory.
pub struct Belongings {
    store: Store,
    unindexed: Option<InMemory>,
}

#[derive(Default)]
struct InMemory {
    records: HashMap<Clue, Vec<Location>>,
    copies_of_pages: HashMap<Clue, Vec<StoredCapture>>,
}

impl Belongings {
    /// The index of a store.
    pub fn of(store: &Store) -> Result<Belongings> {
        if store.has(Flag::IndexesBelongings) {
            return Ok(Belongings { store: store.clone(), unindexed: None });
        }
        let mut index = InMemory::default();
        store.each_clue(&mut |clue, location| {
            index.records.entry(clue).or_default().push(location);
            Ok(())
        })?;
        for capture in store.all_captures() {
            let capture = capture?;
            if let Some(clue) = capture.page_clue() {
                index.copies_of_pages.entry(clue).or_default().push(capture);
            }
        }
        Ok(Belongings { store: store.clone(), unindexed: Some(index) })
    }

    /// The places of the records that may have one of [`OtherRecord::clues`]. Some may have been removed.
    pub fn records_with(&self, clue: Fingerprint) -> Result<Vec<Location>> {
        let clue = Clue::of(clue);
        match &self.unindexed {
            Some(index) => Ok(index.records.get(&clue).cloned().unwrap_or_default()),
            None => self.store.locations_under(&[keys::BELONGING_TAG, &clue.0].concat(), usize::MAX),
        }
    }

    /// The captures that hold the text or a picture of the page with this key.
    pub fn copies_of_page(&self, urlkey: &str) -> Result<Vec<StoredCapture>> {
        let clue = Clue::of(Fingerprint::of_page(urlkey));
        match &self.unindexed {
            Some(index) => Ok(index.copies_of_pages.get(&clue).cloned().unwrap_or_default()),
            None => self.store.captures_with(clue, usize::MAX),
        }
    }
}

pub(crate) fn belonging_key(clue: Clue, location: Location) -> Vec<u8> {
    keys::located(&[keys::BELONGING_TAG, &clue.0].concat(), location)
}

impl Store {
    /// The record at a location, unless it is a capture, has been removed, or lies in a file that cannot be read.
    pub fn other_record(&self, location: Location) -> Result<Option<Record>> {
        let Some(layout) =
            self.layout(location)?.filter(|layout| matches!(layout.kind, PieceKind::Record(_)))
        else {
            return Ok(None);
        };
        match self.record(location, &layout) {
            Ok(data) => Ok(Record::read(data).ok()),
            Err(Error::Damaged(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Shows every clue of the records that are not captures.
    pub(crate) fn each_clue(&self, visit: &mut dyn FnMut(Clue, Location) -> Result<()>) -> Result<()> {
        if !self.has(Flag::IndexesBelongings) {
            return self.files().try_for_each(|file| self.each_clue_in(&file?, visit));
        }
        let parse =
            |key: &[u8], _: &[u8]| Some((Clue(*key.get(1..)?.first_chunk()?), Location::ending(key)?));
        let mut rows = self.rows(Family::Lookup, KeyRange::with_prefix(keys::BELONGING_TAG), parse);
        rows.try_for_each(|row| row.and_then(|(clue, location)| visit(clue, location)))
    }

    /// Works them out from one file's records.
    pub(crate) fn each_clue_in(
        &self,
        file: &FileRecord,
        visit: &mut dyn FnMut(Clue, Location) -> Result<()>,
    ) -> Result<()> {
        let _through = self.reading_through(file);
        for piece in self.pieces(file.id, 0) {
            let (location, layout) = piece?;
            if layout.kind == PieceKind::Record(None)
                && let Some(record) = self.other_record(location)?
            {
                OtherRecord::of(&record.head).clues().try_for_each(|clue| visit(Clue::of(clue), location))?;
            }
        }
        Ok(())
    }
}

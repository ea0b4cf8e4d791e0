//! Finding the records that belong to a capture, however far from it they lie.

use std::collections::HashMap;

use warcstore_format::attachments::may_be_attachment;
use warcstore_format::surt::{page_within, surt};
use warcstore_format::{Entry, Error, Fingerprint, OtherRecord, Record, Result};

use crate::rows::keys::{self, KeyRange};
use crate::{Clue, Direction, Family, FileRecord, Flag, Location, PieceKind, Store, StoredCapture, Withheld};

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
        store.each_copy_of_a_page(&mut |capture| {
            for clue in capture.copy_clues() {
                index.copies_of_pages.entry(clue).or_default().push(capture.clone());
            }
            Ok(())
        })?;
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

    /// The captures that hold the text or a picture of a page, and have a clue.
    pub fn copies_with(&self, clue: Clue) -> Result<Vec<StoredCapture>> {
        match &self.unindexed {
            Some(index) => Ok(index.copies_of_pages.get(&clue).cloned().unwrap_or_default()),
            None => self.store.captures_with(clue, usize::MAX),
        }
    }
}

pub(crate) fn belonging_key(clue: Clue, location: Location) -> Vec<u8> {
    keys::located(&[keys::BELONGING_TAG, &clue.0].concat(), location)
}

impl Withheld {
    /// The mark of the removed capture that a page's text or picture belongs to, if it belongs to one. That is so if no capture
    /// of the page that stays in `stores` is nearer in time.
    pub fn mark_on_page_of(&self, copy: &Entry, stores: &[Store]) -> Result<Option<Fingerprint>> {
        let Some(urlkey) = page_within(&copy.facts.url).map(surt) else { return Ok(None) };
        let second = copy.time.unix_seconds();
        let nearest = Fingerprint::nearest_marked_span(&urlkey, second, |mark| self.barred.contains(mark));
        let Some((mark, distance)) = nearest else { return Ok(None) };
        for store in stores {
            for capture in store.captures_of(&urlkey) {
                let entry = capture?.entry;
                let is_nearer = entry.time.unix_seconds().abs_diff(second) < distance;
                if is_nearer && self.marks_on_capture(&entry, &|| None).is_empty() {
                    return Ok(None);
                }
            }
        }
        Ok(Some(mark))
    }
}

impl Store {
    /// Shows each capture that holds the text or a picture of a page. Their keys start with a scheme, such as `urn:`, so it
    /// seeks past the keys of each top-level domain.
    pub fn each_copy_of_a_page(&self, visit: &mut dyn FnMut(StoredCapture) -> Result<()>) -> Result<()> {
        let mut rest = KeyRange::with_prefix(&[]);
        while let Some(key) =
            self.scan(Family::Captures, &rest, Direction::Forward, 1, |key, _| Some(key.to_vec()))?.pop()
        {
            let first_word = key.split_inclusive(|byte| b":,)\0".contains(byte)).next().unwrap_or(&key);
            let range = KeyRange::with_prefix(first_word);
            rest.start.clone_from(&range.end);
            if !first_word.ends_with(b":") || first_word == b"dns:" {
                continue;
            }
            for capture in self.rows(Family::Captures, range, StoredCapture::parse) {
                let capture = capture?;
                if page_within(&capture.entry.facts.url).is_some() || may_be_attachment(&capture.entry.urlkey)
                {
                    visit(capture)?;
                }
            }
        }
        Ok(())
    }

    /// Shows each readable record of a file that is not a capture.
    pub fn each_other_record(
        &self,
        file: &FileRecord,
        visit: &mut dyn FnMut(Location, Record) -> Result<()>,
    ) -> Result<()> {
        let _through = self.reading_through(file);
        for piece in self.pieces(file.id, 0) {
            let (location, layout) = piece?;
            if matches!(layout.kind, PieceKind::Record(_))
                && let Some(record) = self.other_record(location)?
            {
                visit(location, record)?;
            }
        }
        Ok(())
    }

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
        self.each_other_record(file, &mut |location, record| {
            let other = OtherRecord::of(&record.head);
            if other.segment.is_some() {
                return Ok(());
            }
            other.clues().try_for_each(|clue| visit(Clue::of(clue), location))
        })
    }
}

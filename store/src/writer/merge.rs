//! Taking in the files and the removals of other stores.
//!
//! The files are copied piece by piece, as drafts, so that they keep their gaps, hashes and checksums. They all show at once.

use std::collections::{BTreeMap, HashMap};

use warcstore_format::{Place, Result};
use warcstore_input::Names;

use super::{EncodedRow, Writer};
use crate::reader::pieces::PieceAddress;
use crate::rows::chunks::Chunk;
use crate::{Counts, FileId, FileRecord, Gap, Layout, Location, PieceKind, Store, Withheld};

/// What is taken from one store.
pub struct Incoming {
    /// The store.
    pub store: Store,
    /// The files to copy.
    pub files: Vec<FileRecord>,
    /// The places in them that a takedown keeps out.
    pub left_out: BTreeMap<FileId, BTreeMap<Place, Gap>>,
}

impl Incoming {
    fn leaves_out(&self, location: Location) -> Option<Gap> {
        self.left_out.get(&location.file)?.get(&location.place).copied()
    }
}

impl Writer {
    /// Takes over the marks, the takedowns and the logs of removals of other stores, with the next commit.
    pub fn take_removals_of(&mut self, others: &[Store]) -> Result<()> {
        let was_erased = self.store.unerased_removals()?.is_empty();
        let mut logged = self.store.removals().collect::<Result<Vec<_>>>()?;
        for other in others {
            // A store can have two equal entries, from one second. Each entry that is here stands for just one of them.
            let mut unmatched = logged.clone();
            for removal in other.removals() {
                let removal = removal?;
                if let Some(place) = unmatched.iter().position(|known| *known == removal) {
                    unmatched.swap_remove(place);
                } else {
                    self.log(&removal)?;
                    logged.push(removal);
                }
            }
            other.takedowns().try_for_each(|record| self.note_takedown(&record?))?;
            other.marks().try_for_each(|mark| self.bar(&mark?))?;
        }
        // What those removals took is never copied here.
        if was_erased { self.note_erasure() } else { Ok(()) }
    }

    /// Copies files in, and gives their new rows. They show from the next commit.
    pub fn take_files(&mut self, incoming: &Incoming, names: &mut Names) -> Result<Vec<FileRecord>> {
        let withheld = incoming.store.withheld()?;
        let mut drafts = HashMap::new();
        for file in &incoming.files {
            let id = self.new_file_id()?;
            self.start_draft(id)?;
            let mut draft = FileRecord { id, ancestor: id, counts: Counts::default(), ..file.clone() };
            draft.input.name = names.take(&draft.input.name);
            for copy in &mut draft.copies {
                copy.input.name = names.take(&copy.input.name);
            }
            self.copy_pieces(incoming, file, &mut draft)?;
            drafts.insert(file.id, draft);
        }
        self.copy_gaps(incoming, &withheld, &drafts)?;
        incoming.store.each_clue(&mut |clue, location| match drafts.get(&location.file) {
            Some(draft) => self
                .put_clue(clue, Location { file: draft.id, ..location })
                .and_then(|()| self.commit_if_full()),
            None => Ok(()),
        })?;
        self.copy_listed_rows(incoming, &mut drafts)?;
        drafts.values().try_for_each(|draft| self.reveal(draft))?;
        Ok(drafts.into_values().collect())
    }

    fn copy_pieces(&mut self, incoming: &Incoming, file: &FileRecord, draft: &mut FileRecord) -> Result<()> {
        let store = &incoming.store;
        for piece in store.pieces(file.id, 0) {
            let (old, layout) = piece?;
            let location = Location { file: draft.id, ..old };
            if layout.kind == PieceKind::Removed || incoming.leaves_out(old).is_some() {
                self.put_removed(draft, location, layout.piece)?;
            } else {
                self.copy_bytes(store, old, draft, &layout)?;
                let entry = store.capture(old, &layout)?.map(|capture| capture.entry);
                self.put_copied_rows(draft, location, &layout, entry)?;
            }
            self.commit_if_full()?;
        }
        Ok(())
    }

    /// A packed piece is rebuilt. One that was left in its file stays there, and is not read.
    fn copy_bytes(
        &mut self,
        store: &Store,
        old: Location,
        draft: &FileRecord,
        layout: &Layout,
    ) -> Result<()> {
        let location = Location { file: draft.id, ..old };
        let from = PieceAddress::of(old, layout);
        if layout.piece.span == 0 {
            return Ok(());
        } else if draft.outside.is_none() || !matches!(store.stored_chunk(&from, 0)?, Chunk::Outside(_)) {
            return self.put_chunks(draft, location, layout, &mut store.raw(old, layout)?.into_stream());
        }
        let to = PieceAddress::of(location, layout);
        for number in 0..layout.piece.chunk_count() {
            let value = store.with_value(layout.piece.family, &from.key(number), |value| {
                value.map(|value| value.to_vec())
            })?;
            self.put_row(layout.piece.family, &to.key(number), &value.ok_or_else(|| store.lacks(old))?)?;
        }
        Ok(())
    }

    fn copy_gaps(
        &mut self,
        incoming: &Incoming,
        withheld: &Withheld,
        drafts: &HashMap<FileId, FileRecord>,
    ) -> Result<()> {
        let by_ancestor: HashMap<FileId, FileId> =
            incoming.files.iter().map(|file| (file.ancestor, drafts[&file.id].id)).collect();
        for (location, &gap) in &withheld.gaps {
            if let Some(&file) = by_ancestor.get(&location.file) {
                self.note_gap(Location { file, ..*location }, gap)?;
            }
        }
        for (old, draft) in drafts {
            for (&place, &gap) in incoming.left_out.get(old).into_iter().flatten() {
                self.note_gap(Location { file: draft.id, place }, gap)?;
            }
        }
        Ok(())
    }

    fn copy_listed_rows(
        &mut self,
        incoming: &Incoming,
        drafts: &mut HashMap<FileId, FileRecord>,
    ) -> Result<()> {
        let listed: Vec<&FileRecord> =
            incoming.files.iter().filter(|file| file.listing().is_some()).collect();
        if listed.is_empty() {
            return Ok(());
        }
        for file in listed {
            drafts.entry(file.id).and_modify(|draft| draft.counts.removed = file.counts.removed);
        }
        let mut load = self.start_load()?;
        for capture in incoming.store.all_captures() {
            let mut capture = capture?;
            let is_left_out = incoming.leaves_out(capture.location).is_some();
            let (Some(line), Some(draft)) = (&mut capture.line, drafts.get_mut(&capture.location.file))
            else {
                continue;
            };
            if is_left_out {
                draft.counts.removed += 1;
            } else {
                line.load = load.number;
                draft.counts.captures += 1;
                load.push(EncodedRow::of_capture(&capture), draft.id)?;
            }
        }
        self.finish_load(load, &mut |_, _| Ok(true), &mut |_| Ok(()))
    }
}

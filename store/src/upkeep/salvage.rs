//! Building a corrupt store anew from what is sound in it.
//!
//! The new store is made in `STORE/.mending`, and takes the old one's place only when it lacks nothing.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use warcstore_format::{Error, Result};

use crate::database::options::{BlockCache, Purpose};
use crate::database::{Database, data_files};
use crate::folder::leases;
use crate::reader::packed::references::References;
use crate::reader::pieces::PieceAddress;
use crate::rows::chunks::Chunk;
use crate::rows::{codec, keys};
use crate::side_files::ledger::{self, KeyValue};
use crate::upkeep::sweep::copy_used;
use crate::{
    Counts, EncodedRow, Family, FileRecord, Flag, Gap, Layout, Lock, Outside, PieceKind, Store, Writer,
    folder,
};

/// A corrupt store, and what can still be read of it.
pub struct Salvage {
    lock: Arc<Lock>,
    /// The rows of the `files` family.
    rows: Vec<KeyValue>,
    /// Absent if the database does not open at all.
    remains: Option<Store>,
    /// What the records that have been copied need of the old blocks.
    references: References,
}

fn draft_of(store: &Path) -> PathBuf {
    store.join(".mending")
}

/// Cleans up after an interrupted mending. If it had begun to swap the databases, the swap is completed.
pub(crate) fn clear_away(store: &Path) -> Result<()> {
    let draft = draft_of(store);
    let clear = || -> io::Result<()> {
        if draft.join("old").exists() {
            for name in [folder::COMMITTED, folder::LEDGER, "db"] {
                folder::unless_absent(folder::rename_durably(&draft.join(name), &store.join(name)))?;
            }
        }
        folder::unless_absent(fs::remove_dir_all(&draft))
    };
    clear().map_err(|error| Error::storage(store, error))
}

impl Salvage {
    /// Returns `None` for a sound store. Its data files are read in full only if there is a sign of corruption, or
    /// if the caller `insists`.
    pub fn if_corrupt(lock: &Arc<Lock>, insists: bool) -> Result<Option<Salvage>> {
        let path = lock.path();
        clear_away(path)?;
        let opened = lock.read();
        let is_suspect = insists || path.join(folder::CORRUPT).exists() || ledger::shows_tampering(path);
        if opened.is_ok() && (!is_suspect || data_files::check(path).is_ok()) {
            let note = folder::unless_absent(fs::remove_file(path.join(folder::CORRUPT)));
            return note.map(|()| None).map_err(|error| Error::storage(path, error));
        }
        folder::note_corruption(path);
        let lists = Store::open_locked(path).and_then(|store| lists_of(&store));
        let rows = lists.or_else(|error| ledger::read(path).map_err(|_| cannot_be_mended(path, error)))?;
        let remains = Database::open_from(path, Purpose::ReadAll, 0, &BlockCache::default()).ok().flatten();
        let remains = remains.and_then(|database| Store::of_database(Arc::new(database), None).ok());
        Ok(Some(Salvage { lock: Arc::clone(lock), rows, remains, references: References::new(path) }))
    }

    /// The files that the store should hold, apart from the listed ones.
    pub fn files(&self) -> impl Iterator<Item = FileRecord> {
        self.all_files().filter(|file| file.listing().is_none())
    }

    fn listed_files(&self) -> impl Iterator<Item = FileRecord> {
        self.all_files().filter(|file| file.listing().is_some())
    }

    fn all_files(&self) -> impl Iterator<Item = FileRecord> {
        let rows = self.rows.iter().filter(|(key, _)| key.starts_with(keys::FILE_TAG));
        rows.filter_map(|(_, value)| FileRecord::parse(value))
    }

    /// Whether every piece of a file can still be read.
    pub fn holds(&self, file: &FileRecord) -> bool {
        let read = |store: &Store| -> io::Result<bool> {
            let mut counts = Counts::default();
            let mut covered = 0;
            for piece in store.pieces(file.id, 0) {
                let (location, layout) = piece?;
                let address = PieceAddress::of(location, &layout);
                for number in chunk_numbers(&layout) {
                    if let Chunk::Packed(recipe) = store.stored_chunk(&address, number)? {
                        io::copy(&mut store.unpacked(location, recipe)?.into_stream(), &mut io::sink())?;
                        break;
                    }
                }
                let is_capture = matches!(layout.kind, PieceKind::Capture(..));
                if is_capture && store.capture(location, &layout)?.is_none() {
                    return Ok(false);
                }
                counts.of(&layout).into_iter().for_each(|count| *count += 1);
                covered += if location.place.inner.is_none() { layout.piece.span } else { 0 };
            }
            Ok(counts == file.counts && covered >= file.stored.length)
        };
        self.remains.as_ref().is_some_and(|store| read(store).unwrap_or(false))
    }

    /// Whether every row that was loaded from an index can still be read.
    pub fn holds_listed_rows(&self) -> bool {
        let expected: u64 = self.listed_files().map(|file| file.counts.captures).sum();
        let count = |store: &Store| {
            store
                .all_captures()
                .try_fold(0, |count, row| row.map(|row| count + u64::from(row.line.is_some())))
        };
        expected == 0
            || self.remains.as_ref().is_some_and(|store| count(store).is_ok_and(|count| count == expected))
    }

    /// Copies the listed files into the new store. Unless their rows `are_held`, each notes that it has lost them.
    pub fn copy_listed(&self, are_held: bool, writer: &mut Writer) -> Result<()> {
        let has_rows = self.listed_files().any(|file| file.counts.captures > 0);
        if let Some(store) = self.remains.as_ref().filter(|_| are_held && has_rows) {
            let mut load = writer.start_load()?;
            for capture in store.all_captures() {
                let mut capture = capture?;
                let Some(line) = &mut capture.line else { continue };
                line.load = load.number;
                load.push(EncodedRow::of_capture(&capture), capture.location.file)?;
            }
            writer.finish_load(load, &mut |_, _| Ok(true), &mut |_| Ok(()))?;
        }
        for mut file in self.listed_files() {
            if let Some(Outside { listing: Some(listing), .. }) = file.outside.as_mut().filter(|_| !are_held)
            {
                listing.lost += std::mem::take(&mut file.counts.captures);
            }
            writer.save(&file)?;
        }
        writer.commit()
    }

    /// Starts the new store, with the removals of the old one and none of its files.
    pub fn start(&self) -> Result<Writer> {
        leases::wait_for_older_readers(self.lock.path())?;
        let lock = Arc::new(Lock::create_or_take(&draft_of(self.lock.path()))?);
        let mut writer = Writer::open(&lock)?;
        // A file that is read again is not packed any more, so the next pack looks at all of them.
        let dropped = [keys::FILE_TAG, keys::HIDDEN_TAG, keys::PACKED_TAG];
        let is_kept = |key: &[u8]| !dropped.iter().any(|tag| key.starts_with(tag));
        for (key, value) in self.rows.iter().filter(|(key, _)| is_kept(key)) {
            writer.put_row(Family::Files, key, value)?;
        }
        writer.commit()?;
        writer.refresh()?;
        Ok(writer)
    }

    /// Copies a file that the old store [holds](Salvage::holds) into the new one.
    pub fn copy(&mut self, file: &FileRecord, writer: &mut Writer) -> Result<()> {
        let store =
            self.remains.as_ref().ok_or_else(|| Error::storage(self.lock.path(), "it does not open"))?;
        let mut file = FileRecord { counts: Counts::default(), ..file.clone() };
        for piece in store.pieces(file.id, 0) {
            let (location, layout) = piece?;
            let address = PieceAddress::of(location, &layout);
            for key in chunk_numbers(&layout).map(|number| address.key(number)) {
                let value =
                    store.with_value(layout.piece.family, &key, |value| value.map(|value| value.to_vec()))?;
                let value = value.ok_or_else(|| store.error("it lacks a chunk"))?;
                writer.put_row(layout.piece.family, &key, &value)?;
                writer.commit_if_full()?;
                if let Some(recipe) = Chunk::recipe(&value) {
                    self.references.add_record(file.id, &recipe)?;
                    break;
                }
            }
            let entry = store.capture(location, &layout)?.map(|capture| capture.entry);
            writer.put_copied_rows(&mut file, location, &layout, entry)?;
            writer.commit_if_full()?;
        }
        writer.save(&file)?;
        writer.commit()
    }

    /// Puts the new store in place of the old one.
    pub fn finish(self, mut writer: Writer) -> Result<()> {
        if let Some(remains) = &self.remains {
            copy_used(self.references, remains, &mut writer)?;
        }
        // The records that were copied have no rows for their clues, so the next writer makes those.
        writer.delete_row(Family::Files, &keys::flag(Flag::IndexesBelongings))?;
        writer.commit()?;
        writer.finish()?;
        drop(self.remains);
        let path = self.lock.path();
        let database = folder::database_path(path);
        let old = draft_of(path).join("old");
        let failed = |error| Error::storage(path, error);
        folder::update_marker(&self.lock.marker).map_err(failed)?;
        fs::create_dir_all(&database).map_err(failed)?;
        folder::rename_durably(&database, &old).map_err(failed)?;
        clear_away(path)?;
        folder::unless_absent(fs::remove_file(path.join(folder::CORRUPT))).map_err(failed)
    }
}

fn chunk_numbers(layout: &Layout) -> Range<u32> {
    0..if layout.kind == PieceKind::Removed { 0 } else { layout.piece.chunk_count() }
}

fn cannot_be_mended(store: &Path, error: Error) -> Error {
    let cause = if let Error::Storage { message, .. } = error { message } else { error.to_string() };
    let advice = "use a backup, or ingest the archives into a new store and repeat the removals";
    Error::storage(store, format!("{cause}; it has no sound LEDGER either, so it cannot be mended: {advice}"))
}

/// The rows of a store's `files` family. For a store of format 1, the gap rows that format 2 needs are added.
fn lists_of(store: &Store) -> Result<Vec<KeyValue>> {
    let mut rows: Vec<KeyValue> = ledger::rows_of(store).collect::<Result<_>>()?;
    if !rows.iter().any(|(key, _)| key == keys::NEXT_FILE) {
        let gaps = store.format_1_gaps()?.into_iter();
        rows.extend(gaps.map(|gap| (keys::located(keys::GAP_TAG, gap), codec::encoded(&Gap::Unknown))));
    }
    Ok(rows)
}

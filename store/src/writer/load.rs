//! Adding rows from index lines in bulk.
//!
//! The rows are sorted on disk and written straight into tables, so no compaction has to sort them. RocksDB takes in
//! tables one family at a time. To make that atomic, each row's key ends in the number of its load, which stays
//! hidden until all the families have theirs.

use std::fs;
use std::path::{Path, PathBuf};

use rocksdb::IngestExternalFileOptions;
use warcstore_common::Sorter;
use warcstore_format::cdx::IndexLine;
use warcstore_format::{Error, Framing, Place, Result};

use super::Writer;
use super::run_builder::RunBuilder;
use super::tables::Tables;
use crate::rows::keys;
use crate::rows::runs::RunRow;
use crate::{Family, FileId, LoadedLine, Location, StoredCapture, StoredPiece, folder};

const INDEXES: [Family; 2] = [Family::Captures, Family::Lookup];

/// Each of a load's two sorts holds this much in memory.
const SORT_BYTES: usize = 128 << 20;
/// Nearly all of a load's keys in `lookup` are a `D` and then a hash.
const MIDDLE_OF_LOOKUP: &[u8] = b"D\x80";
const ROWS_PER_REPORT: u64 = 1 << 14;

/// Says whether a row is to be added. If it is given a second row, that one has the same key and was met first, and the
/// answer does not count.
type IsNew<'a> = &'a mut dyn FnMut(&StoredCapture, Option<&StoredCapture>) -> Result<bool>;

/// A row's key and value, end to end. Any thread can make one.
pub struct EncodedRow(Vec<u8>);

impl EncodedRow {
    /// The row of an index line whose SURT key has been set.
    pub fn of(line: IndexLine, load: FileId) -> EncodedRow {
        let piece =
            StoredPiece { family: Family::Other, framing: Framing::Plain, span: line.entry.facts.length };
        let location = Location { file: 0, place: Place::at(line.offset) };
        let loaded = LoadedLine { load, is_partial: line.is_partial };
        EncodedRow::of_capture(&StoredCapture { entry: line.entry, location, piece, line: Some(loaded) })
    }

    pub(crate) fn of_capture(capture: &StoredCapture) -> EncodedRow {
        let mut bytes = capture.key();
        bytes.reserve(64);
        capture.append_value(&mut bytes);
        EncodedRow(bytes)
    }
}

/// Rows that are being gathered, in any order.
pub struct Load {
    /// The number that its rows must have.
    pub number: FileId,
    rows: Sorter,
    count: u64,
    store: PathBuf,
}

impl Load {
    /// Adds a row, as one of `file`.
    pub fn push(&mut self, EncodedRow(mut row): EncodedRow, file: FileId) -> Result<()> {
        let key_length = keys::row_key_length(&row);
        keys::set_file(&mut row[..key_length], file);
        self.count += 1;
        self.rows.push(row).map_err(|error| Error::storage(&self.store, error))
    }
}

fn work_folder(store: &Path) -> PathBuf {
    store.join(".loading")
}

/// The sorts use the store's own disk, which has to have room for the rows in any case.
fn sorter(store: &Path) -> Sorter {
    Sorter::with_memory(SORT_BYTES).in_folder(store)
}

impl Writer {
    /// Deletes the tables of an interrupted load.
    pub(super) fn tidy_after_loads(&self) -> Result<()> {
        folder::unless_absent(fs::remove_dir_all(work_folder(self.store.path())))
            .map_err(|error| self.store.error(error))
    }

    /// Starts a load.
    pub fn start_load(&mut self) -> Result<Load> {
        let store = self.store.path().to_owned();
        Ok(Load { number: self.new_file_id()?, rows: sorter(&store), count: 0, store })
    }

    /// Adds the rows of a load that `is_new` accepts. They show from the next commit, which must save their files too.
    /// `on_progress` hears what share of the work is done.
    pub fn finish_load(
        &mut self,
        load: Load,
        is_new: IsNew<'_>,
        on_progress: &mut dyn FnMut(f64) -> Result<()>,
    ) -> Result<()> {
        let number = load.number;
        let folder = work_folder(self.store.path());
        fs::create_dir_all(&folder).map_err(|error| self.store.error(error))?;
        let mut run = self.start_run()?;
        let outcome = write_tables(load, &folder, run.as_mut(), is_new, on_progress).and_then(|tables| {
            let run = run.map(RunBuilder::finish).transpose()?.flatten();
            self.add_tables(number, tables)?;
            run.map_or(Ok(()), |run| self.add_run(run))
        });
        let cleared = fs::remove_dir_all(&folder).map_err(|error| self.store.error(error));
        outcome.and(cleared)
    }

    fn add_tables(&mut self, load: FileId, tables: [Vec<PathBuf>; 2]) -> Result<()> {
        if tables.iter().all(Vec::is_empty) {
            return Ok(());
        }
        self.start_draft(load)?;
        self.commit()?;
        self.flush()?;
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        for (family, paths) in INDEXES.into_iter().zip(tables).filter(|(_, paths)| !paths.is_empty()) {
            let added =
                self.database.db.ingest_external_file_cf_opts(self.database.family(family)?, &options, paths);
            added.map_err(|error| self.store.error(error))?;
        }
        self.delete_row(Family::Files, &keys::hidden(load))
    }
}

fn write_tables(
    load: Load,
    folder: &Path,
    mut run: Option<&mut RunBuilder>,
    is_new: IsNew<'_>,
    on_progress: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<[Vec<PathBuf>; 2]> {
    let Load { rows, count, store, .. } = load;
    let failed = |error: std::io::Error| Error::storage(&store, error);
    // Each row is handled twice: for `captures`, and then for `lookup`.
    let mut handled = 0;
    let mut advance = || {
        handled += 1;
        if handled % ROWS_PER_REPORT == 0 {
            on_progress((handled as f64 / (2 * count) as f64).min(1.0))
        } else {
            Ok(())
        }
    };
    std::thread::scope(|scope| {
        let mut captures = Tables::start(scope, folder.join("captures"), Family::Captures);
        // Compressing `lookup` is the last step, so its halves get a thread each.
        let mut halves = [(); 2].map(|()| Sorter::with_memory(SORT_BYTES / 2).in_folder(&store));
        let mut last: Option<StoredCapture> = None;
        let mut item = Vec::new();
        for row in rows.finish().map_err(failed)? {
            let row = row.map_err(failed)?;
            let (key, value) = row.split_at(keys::row_key_length(&row));
            let capture = StoredCapture::parse(key, value)
                .ok_or_else(|| failed(std::io::ErrorKind::InvalidData.into()))?;
            let twin = last.as_ref().filter(|last| {
                last.location == capture.location
                    && (last.entry.time, &last.entry.urlkey) == (capture.entry.time, &capture.entry.urlkey)
            });
            if is_new(&capture, twin)? && twin.is_none() {
                captures.put(key, value);
                if let Some(run) = &mut run {
                    item.clear();
                    RunRow::of_capture(&capture).write_sortable(&mut item);
                    run.push(&item)?;
                }
                capture
                    .lookup_keys(key)
                    .chain(capture.clue_keys(key))
                    .try_for_each(|key| halves[usize::from(key[..] >= *MIDDLE_OF_LOOKUP)].push(key))
                    .map_err(failed)?;
            }
            last = Some(capture);
            advance()?;
        }
        let mut lookups = Vec::new();
        for (name, half) in ["first", "second"].into_iter().zip(halves) {
            lookups.push((
                half.finish().map_err(failed)?.peekable(),
                Tables::start(scope, folder.join(name), Family::Lookup),
            ));
        }
        while lookups.iter_mut().any(|(keys, _)| keys.peek().is_some()) {
            for (keys, tables) in &mut lookups {
                if let Some(key) = keys.next() {
                    tables.put(&key.map_err(failed)?, &[]);
                    advance()?;
                }
            }
        }
        let finish = |tables: Tables<'_>| tables.finish().map_err(|error| Error::storage(&store, error));
        let mut lookup = Vec::new();
        for (_, tables) in lookups {
            lookup.extend(finish(tables)?);
        }
        Ok([finish(captures)?, lookup])
    })
}

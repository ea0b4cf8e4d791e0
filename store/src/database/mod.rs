//! An open RocksDB database with errors that name the store, its settings, and its files.

mod c_api;
pub(crate) mod checksums;
mod crc32c;
pub(crate) mod data_files;
pub(crate) mod options;
pub(crate) mod rewrite;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rocksdb::{
    ColumnFamily, DB, DBPinnableSlice, DBRawIteratorWithThreadMode, ReadOptions, WriteBatch, WriteOptions,
};
use warcstore_format::{Error, Result};

use crate::rows::{Flag, keys};
use crate::{Direction, Family, KeyRange, folder};
use checksums::claims_too_much;
use options::{BlockCache, Purpose};

/// How long a reader keeps trying while a writer keeps changing the files under it.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Database {
    pub db: DB,
    pub store: PathBuf,
}

impl Database {
    /// Opens read-only, even while a writer runs. Returns `None` if no writer has created the database yet.
    pub fn open_for_reading(store: &Path, purpose: Purpose) -> Result<Option<Database>> {
        Database::open_from(store, purpose, folder::committed(store)?, &BlockCache::default())
    }

    /// Like `open_for_reading`, but the caller gives the sequence number that the database must have reached, and the cache.
    pub fn open_from(
        store: &Path,
        purpose: Purpose,
        committed: u64,
        cache: &BlockCache,
    ) -> Result<Option<Database>> {
        let path = folder::database_path(store);
        let started = Instant::now();
        if !path.is_dir() && committed == 0 {
            return Ok(None);
        }
        loop {
            let manifest = folder::manifest(store);
            if manifest.is_none() && !path.join("CURRENT").is_file() {
                return Err(folder::corrupt(store, "its database is missing"));
            }
            let open = || {
                let options = options::database(purpose)?;
                DB::open_cf_descriptors_read_only(
                    &options,
                    &path,
                    options::families(purpose, cache, false)?,
                    false,
                )
            };
            let message = match open() {
                Ok(db) if db.latest_sequence_number() >= committed || claims_too_much(store) => {
                    return Ok(Some(Database { db, store: store.to_owned() }));
                }
                Ok(_) => "its manifest is corrupt, and lacks the latest writes".to_owned(),
                Err(error) => error.into_string(),
            };
            // A file that a writer has just replaced looks like corruption, so try again if the manifest has changed.
            if folder::manifest(store) == manifest || started.elapsed() > OPEN_PATIENCE {
                return Err(folder::corrupt(store, message));
            }
        }
    }

    /// Opens for a caller that holds the store's lock.
    pub fn open_for_writing(store: &Path, purpose: Purpose) -> Result<Database> {
        let path = folder::database_path(store);
        let open = |path: &Path, creates: bool, has_loaded_rows: bool| {
            let mut options = options::database(purpose)?;
            options.create_if_missing(creates);
            options.create_missing_column_families(creates);
            DB::open_cf_descriptors(
                &options,
                path,
                options::families(purpose, &BlockCache::default(), has_loaded_rows)?,
            )
        };
        let failed = |error: rocksdb::Error| Error::storage(store, error);
        // A writer deletes the files that its manifest does not list, so the manifest is checked first.
        let is_scratch = purpose == Purpose::Scratch;
        let existing = if is_scratch { None } else { Database::open_for_reading(store, Purpose::ReadIndex)? };
        let mut has_loaded_rows = false;
        if let Some(existing) = existing {
            let flag = existing.db.get_cf(existing.family(Family::Files)?, keys::flag(Flag::HasListedRows));
            has_loaded_rows = flag.is_ok_and(|flag| flag.is_some());
        } else if !is_scratch {
            // RocksDB creates families one by one. Building them under another name lets a reader see all or none.
            let draft = folder::draft_of(&path);
            let _ = fs::remove_dir_all(&draft);
            drop(open(&draft, true, false).map_err(failed)?);
            folder::rename_durably(&draft, &path).map_err(|error| Error::storage(store, error))?;
        }
        let db = open(&path, is_scratch, has_loaded_rows).map_err(failed)?;
        Ok(Database { db, store: store.to_owned() })
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::storage(&self.store, message)
    }

    pub fn family(&self, family: Family) -> Result<&ColumnFamily> {
        let name = family.name();
        self.db.cf_handle(name).ok_or_else(|| self.error(format!("it lacks the {name} family")))
    }

    pub fn property(&self, family: Family, name: &str) -> Result<u64> {
        let value = self.db.property_int_value_cf(self.family(family)?, name);
        value.map_err(|error| self.error(error))?.ok_or_else(|| self.error(format!("RocksDB lacks {name}")))
    }

    /// The size of a family's tables and blob files.
    pub fn size_of(&self, family: Family) -> Result<u64> {
        let sizes = ["rocksdb.live-sst-files-size", "rocksdb.live-blob-file-size"];
        sizes.into_iter().map(|name| self.property(family, name)).sum()
    }

    pub fn last_key(&self, family: Family, range: &KeyRange) -> Result<Option<Vec<u8>>> {
        Ok(self.scan(family, range, Direction::Backward, 1, |_, _| true, |key, _| Some(key.to_vec()))?.pop())
    }

    /// Applies a batch. It is safe only after the next flush.
    pub fn write(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        self.db.write_opt(batch, &options).map_err(|error| self.error(error))
    }

    pub fn get(&self, family: Family, key: &[u8]) -> Result<Option<DBPinnableSlice<'_>>> {
        self.db.get_pinned_cf(self.family(family)?, key).map_err(|error| self.error(error))
    }

    /// Parses up to `limit` of the wanted rows in a range. `parse` returns `None` for a row that is corrupt.
    pub fn scan<T>(
        &self,
        family: Family,
        range: &KeyRange,
        direction: Direction,
        limit: usize,
        is_wanted: impl FnMut(&[u8], &[u8]) -> bool,
        parse: impl FnMut(&[u8], &[u8]) -> Option<T>,
    ) -> Result<Vec<T>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let mut scan = Scan::new(self, family, range, direction, limit)?;
        scan.read(range, is_wanted, parse)?;
        Ok(scan.rows)
    }
}

/// Gathers rows from any parts of a range, with one cursor.
pub(crate) struct Scan<'a, T> {
    database: &'a Database,
    family: Family,
    direction: Direction,
    limit: usize,
    cursor: DBRawIteratorWithThreadMode<'a, DB>,
    pub rows: Vec<T>,
}

impl<'a, T> Scan<'a, T> {
    pub fn new(
        database: &'a Database,
        family: Family,
        range: &KeyRange,
        direction: Direction,
        limit: usize,
    ) -> Result<Scan<'a, T>> {
        let mut bounds = ReadOptions::default();
        bounds.set_iterate_lower_bound(&range.start[..]);
        bounds.set_iterate_upper_bound(range.end.as_slice().max(&range.start));
        let cursor = database.db.raw_iterator_cf_opt(database.family(family)?, bounds);
        Ok(Scan { database, family, direction, limit, cursor, rows: Vec::new() })
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= self.limit
    }

    /// Adds the wanted rows of one part, until there are enough.
    pub fn read(
        &mut self,
        part: &KeyRange,
        mut is_wanted: impl FnMut(&[u8], &[u8]) -> bool,
        mut parse: impl FnMut(&[u8], &[u8]) -> Option<T>,
    ) -> Result<()> {
        if part.is_empty() {
            return Ok(());
        }
        let is_forward = self.direction == Direction::Forward;
        if is_forward {
            self.cursor.seek(&part.start);
        } else {
            self.cursor.seek_for_prev(&part.end);
            if self.cursor.key() == Some(&part.end) {
                self.cursor.prev();
            }
        }
        let store = &self.database.store;
        let corrupt = || folder::corrupt(store, format!("a row of {} is corrupt", self.family.name()));
        while let Some((key, value)) = self.cursor.item() {
            let is_within = if is_forward { key < &part.end[..] } else { key >= &part.start[..] };
            if !is_within {
                break;
            }
            if is_wanted(key, value) {
                self.rows.push(parse(key, value).ok_or_else(corrupt)?);
            }
            if self.rows.len() >= self.limit {
                break;
            }
            if is_forward { self.cursor.next() } else { self.cursor.prev() }
        }
        self.cursor.status().map_err(|error| folder::corrupt(store, error))
    }
}

//! Changing a store.
//!
//! There is no write-ahead log, which would write every byte twice. Instead each batch takes the store from
//! one whole state to another, and all families are flushed as one. After a crash the store is therefore
//! as it was after some batch.

mod blocks;
mod links;
mod lists;
mod load;
mod merge;
mod pieces;
mod run_builder;
mod runs;
mod tables;

pub use load::{EncodedRow, Load};
pub use merge::Incoming;

use std::collections::HashSet;
use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rocksdb::{FlushOptions, WaitForCompactOptions, WriteBatch};
use warcstore_common::{Progress, TemporaryFolder};
use warcstore_format::{Error, Result};

use crate::database::options::{self, Purpose};
use crate::database::{Database, data_files};
use crate::folder::leases;
use crate::side_files::{ledger, shards};
use crate::{Family, FileId, KeyRange, Lock, Series, Store, folder};
use runs::Changes;

/// A batch of this size is still in the processor's cache when RocksDB copies it.
const BATCH_BYTES: usize = 512 << 10;
/// A scratch store gets mostly index rows. A large batch adds many while its skip lists are in the processor's cache.
const SCRATCH_BATCH_BYTES: usize = 16 << 20;

/// Readers look in every level-0 table, so a writer does not leave more than this in a family.
const MAX_LEVEL_0_TABLES: u64 = 8;

/// Hears how far some long work has come, and can stop it.
pub type OnProgress<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Times the flushes that make an ingest's work safe and visible while it runs.
struct Flushes {
    started: Instant,
    last: Duration,
}

impl Flushes {
    /// The interval grows with the run, since every flush adds tables that compaction must merge.
    fn is_due(&mut self) -> bool {
        let now = self.started.elapsed();
        let is_due = now - self.last > (now / 4).clamp(Duration::from_secs(1), Duration::from_secs(10));
        if is_due {
            self.last = now;
        }
        is_due
    }
}

/// The one writer of a store. Changes go into a batch, and take effect together at the next commit.
pub struct Writer {
    store: Store,
    pub(crate) database: Arc<Database>,
    batch: WriteBatch,
    /// For each series of runs.
    pub(crate) changes: [Changes; 2],
    /// Whether the batch has the header of a load's run.
    pub(crate) has_added_run: bool,
    /// Whether new tables are compressed as the lines of logs need.
    expects_logs: bool,
    /// Whether the batch removes something that an open reader can see.
    outdates_readers: bool,
    next_file: FileId,
    /// How many entries the log of removals has, once this writer has added one.
    logged: Option<u64>,
    /// A reused buffer, in which a chunk is put behind its codec byte.
    value: Vec<u8>,
    flushes: Flushes,
    purpose: Purpose,
    /// Released last, when the database has closed.
    _lock: Option<Arc<Lock>>,
}

impl Writer {
    /// Opens a store, and brings it to the present format.
    pub fn open(lock: &Arc<Lock>) -> Result<Writer> {
        Writer::open_for(lock, Purpose::Write, &mut |_| ControlFlow::Continue(()))
    }

    /// Like [`Writer::open`], and reports how far a migration has come. `Break` leaves the rest to the next writer.
    pub fn open_reporting(lock: &Arc<Lock>, on_progress: OnProgress<'_>) -> Result<Writer> {
        Writer::open_for(lock, Purpose::Write, on_progress)
    }

    pub(crate) fn open_for(
        lock: &Arc<Lock>,
        purpose: Purpose,
        on_progress: OnProgress<'_>,
    ) -> Result<Writer> {
        let path = lock.path();
        let failed = |error| Error::storage(path, error);
        let version = folder::version(path)?;
        let blobs = data_files::blobs_on_disk(path);
        if !folder::database_path(path).exists() {
            leases::begin(path).map_err(failed)?;
            shards::identity_of(path)?;
        }
        let database = Arc::new(Database::open_for_writing(path, purpose)?);
        // RocksDB keeps the blob files that a killed writer left without a footer, with all that is in them.
        let in_use: HashSet<String> = database.data_files()?.into_iter().map(|file| file.name).collect();
        for name in blobs.iter().filter(|name| !in_use.contains(*name)) {
            folder::unless_absent(fs::remove_file(folder::database_path(path).join(name))).map_err(failed)?;
        }
        let mut writer = Writer::new(lock.read()?, database, purpose, Some(Arc::clone(lock)))?;
        writer.tidy_after_loads()?;
        if writer.store.has_fetches().unwrap_or(false) {
            writer.expect_log()?;
        }
        writer.migrate(lock, version, on_progress)?;
        Ok(writer)
    }

    /// Creates a temporary store that indexes captures but keeps none of their bytes.
    pub fn scratch() -> Result<Writer> {
        let folder = TemporaryFolder::new(&std::env::temp_dir(), "warcstore-", "");
        let folder = folder.map_err(|error| Error::io("a temporary folder", error))?;
        let database = Arc::new(Database::open_for_writing(folder.path(), Purpose::Scratch)?);
        let store = Store::of_database(Arc::clone(&database), Some(Arc::new(folder)))?;
        Writer::new(store, database, Purpose::Scratch, None)
    }

    fn new(
        store: Store,
        database: Arc<Database>,
        purpose: Purpose,
        lock: Option<Arc<Lock>>,
    ) -> Result<Writer> {
        Ok(Writer {
            next_file: lists::next_file(&store)?,
            changes: [Changes::of(&store, Series::Captures)?, Changes::of(&store, Series::Fetches)?],
            has_added_run: false,
            expects_logs: false,
            store,
            database,
            batch: WriteBatch::default(),
            outdates_readers: false,
            logged: None,
            value: Vec::new(),
            flushes: Flushes { started: Instant::now(), last: Duration::ZERO },
            purpose,
            _lock: lock,
        })
    }

    /// Compresses from now on the families that have a row for each line of a log. Lines are much alike, and records are not.
    fn expect_log(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.expects_logs, true) || self.is_scratch() {
            return Ok(());
        }
        for family in [Family::Records, Family::Layout, Family::Lookup] {
            let outcome = self.database.db.set_options_cf(self.database.family(family)?, &options::FOR_LOGS);
            outcome.map_err(|error| self.store.error(error))?;
        }
        Ok(())
    }

    /// Whether this writes a temporary index, which leaves out the bytes that can be read from the input again.
    pub fn is_scratch(&self) -> bool {
        self.purpose == Purpose::Scratch
    }

    /// Makes [`Writer::store`] show every commit so far.
    pub fn refresh(&mut self) -> Result<()> {
        if self.is_scratch() {
            self.store = Store::of_database(Arc::clone(&self.database), self.store.0.scratch.clone())?;
            return Ok(());
        }
        self.flush()?;
        self.publish()?;
        if self.store.has_changed() {
            self.store = Store::open_locked(self.store.path())?;
            // Mending copies the number in from the old store.
            self.next_file = self.next_file.max(lists::next_file(&self.store)?);
        }
        Ok(())
    }

    /// The store as it was when the writer was opened or last refreshed.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn put_row(&mut self, family: Family, key: &[u8], value: &[u8]) -> Result<()> {
        self.batch.put_cf(self.database.family(family)?, key, value);
        Ok(())
    }

    pub(crate) fn delete_row(&mut self, family: Family, key: &[u8]) -> Result<()> {
        self.batch.delete_cf(self.database.family(family)?, key);
        Ok(())
    }

    pub(crate) fn delete_range(&mut self, family: Family, range: KeyRange) -> Result<()> {
        self.batch.delete_range_cf(self.database.family(family)?, range.start, range.end);
        Ok(())
    }

    /// Forgets the changes since the last commit, and says whether they included a run.
    pub(crate) fn drop_batch(&mut self) -> bool {
        self.batch.clear();
        self.changes.iter_mut().for_each(Changes::drop_staged);
        std::mem::take(&mut self.has_added_run)
    }

    /// Whether it is time to commit.
    pub fn is_batch_full(&self) -> bool {
        self.batch.size_in_bytes() >= if self.is_scratch() { SCRATCH_BATCH_BYTES } else { BATCH_BYTES }
    }

    /// Applies the batch if it is time to.
    pub(crate) fn commit_if_full(&mut self) -> Result<()> {
        if self.is_batch_full() { self.commit() } else { Ok(()) }
    }

    /// Applies the batch.
    pub fn commit(&mut self) -> Result<()> {
        if std::mem::take(&mut self.outdates_readers) && !self.is_scratch() {
            leases::outdate(self.store.path()).map_err(|error| self.store.error(error))?;
        }
        let batch = std::mem::replace(&mut self.batch, WriteBatch::with_capacity_bytes(2 * BATCH_BYTES));
        self.write(batch)?;
        self.has_added_run = false;
        self.changes.iter_mut().try_for_each(Changes::commit).map_err(|error| self.store.error(error))
    }

    fn write(&mut self, batch: WriteBatch) -> Result<()> {
        self.database.write(batch)?;
        if self.purpose == Purpose::Write && self.flushes.is_due() { self.start_flush(false) } else { Ok(()) }
    }

    /// Flushes all families in one call, since a manual flush is atomic only across the families that it names.
    fn start_flush(&self, waits: bool) -> Result<()> {
        let families =
            Family::ALL.into_iter().map(|family| self.database.family(family)).collect::<Result<Vec<_>>>()?;
        let mut options = FlushOptions::default();
        options.set_wait(waits);
        self.database.db.flush_cfs_opt(&families, &options).map_err(|error| self.store.error(error))
    }

    /// Puts all commits on disk, where other processes see them.
    pub(crate) fn flush(&self) -> Result<()> {
        // A flush that finds nothing new returns at once, even while an earlier one is still running. It does
        // report that one's failure, so it is asked again until no memtable is left.
        loop {
            self.start_flush(true)?;
            let unflushed =
                Family::ALL.map(|family| self.database.property(family, "rocksdb.num-immutable-mem-table"));
            if unflushed.into_iter().sum::<Result<u64>>()? == 0 {
                return Ok(());
            } else if self.database.property(Family::Files, "rocksdb.background-errors")? > 0 {
                let message = "its latest changes could not be written; check the free space";
                return Err(self.store.error(message));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Updates `COMMITTED`, and starts a new generation of leases if something was removed. Call it after a flush.
    fn publish(&self) -> Result<()> {
        let path = self.store.path();
        let sequence = self.database.db.latest_sequence_number();
        if sequence != folder::committed(path)? {
            folder::record_committed(path, sequence).map_err(|error| self.store.error(error))?;
        }
        leases::renew(path).map_err(|error| self.store.error(error))
    }

    /// Makes all commits safe, and lets compaction catch up if readers would otherwise be slow.
    pub fn finish(mut self) -> Result<()> {
        match self.update_runs() {
            // The rows are safe without their runs, and a corrupt store must still take a removal. A full disk fails the flush.
            Ok(()) | Err(Error::Storage { .. }) => self.flush()?,
            Err(error) => return Err(error),
        }
        let latest = Store::of_database(Arc::clone(&self.database), None)?;
        let names = self.database.data_files()?.into_iter().map(|file| file.name);
        ledger::write(&latest, names).map_err(|error| self.store.error(error))?;
        self.publish()?;
        for family in Family::ALL {
            if self.database.property(family, "rocksdb.num-files-at-level0")? > MAX_LEVEL_0_TABLES {
                let options = WaitForCompactOptions::default();
                self.database.db.wait_for_compact(&options).map_err(|error| self.store.error(error))?;
            }
        }
        Ok(())
    }
}

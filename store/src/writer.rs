//! Changing a store. One process at a time may do so.
//!
//! There is no write-ahead log, which would write every byte twice. Instead each batch holds whole
//! pieces together with their file's progress, and all families are flushed as one. After a crash the
//! store is therefore as it was after some batch.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rocksdb::{
    BottommostLevelCompaction, CompactOptions, FlushOptions, WaitForCompactOptions, WriteBatch, WriteOptions,
};
use warcstore_format::scan::{Content, Piece, Place};
use warcstore_format::{Error, Result};

use crate::database::Database;
use crate::keys::{self, KeyRange, Location};
use crate::options::Purpose;
use crate::pieces::{AS_IT_WAS, CHUNK_BYTES, ZSTD};
use crate::{
    Family, FileId, FileRecord, Holding, Layout, Packed, Store, StoredCapture, StoredPiece, codec, folder,
    pack,
};

/// A batch of this size is still in the processor's cache when RocksDB copies it.
const BATCH_BYTES: usize = 512 << 10;
/// A scratch store takes only index rows, and adds many at once while its skip lists are in the cache.
const SCRATCH_BATCH_BYTES: usize = 16 << 20;

/// Readers look in every level-0 table, so a writer does not leave more than this in a family.
const MAX_LEVEL_0_TABLES: u64 = 8;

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

/// The one writer of a store.
pub struct Writer {
    store: Store,
    database: Arc<Database>,
    batch: WriteBatch,
    /// Where a chunk is joined to its codec byte.
    value: Vec<u8>,
    flushes: Flushes,
    purpose: Purpose,
    /// Released last, when the database has closed.
    _lock: Option<File>,
}

impl Writer {
    /// Opens a store, or creates it if `path` does not exist or is an empty folder.
    pub fn create_or_open(path: &Path) -> Result<Writer> {
        folder::create_if_absent(path)?;
        Writer::open(path)
    }

    /// Opens a store that exists.
    pub fn open(path: &Path) -> Result<Writer> {
        folder::check(path)?;
        Writer::start(path, Purpose::Write, Some(folder::lock(path)?), None)
    }

    /// Creates a temporary store that indexes captures but keeps none of their bytes.
    pub fn scratch() -> Result<Writer> {
        let folder = tempfile::Builder::new().prefix("warcstore-").tempdir();
        let folder = folder.map_err(|error| Error::io("a temporary folder", error))?;
        let path = folder.path().to_owned();
        Writer::start(&path, Purpose::Scratch, None, Some(folder))
    }

    fn start(
        path: &Path,
        purpose: Purpose,
        lock: Option<File>,
        scratch: Option<tempfile::TempDir>,
    ) -> Result<Writer> {
        let database = Arc::new(Database::open_for_writing(path, purpose)?);
        let store = match scratch {
            Some(folder) => Store::of_scratch(Arc::clone(&database), folder),
            None => Store::open(path)?,
        };
        let flushes = Flushes { started: Instant::now(), last: Duration::ZERO };
        Ok(Writer {
            store,
            database,
            batch: WriteBatch::default(),
            value: Vec::new(),
            flushes,
            purpose,
            _lock: lock,
        })
    }

    /// Whether this writer drops the bytes that can be read from the input again.
    pub fn is_scratch(&self) -> bool {
        self.purpose == Purpose::Scratch
    }

    /// Makes [`Writer::store`] show every commit so far.
    pub fn refresh(&mut self) -> Result<()> {
        self.flush()?;
        if self.store.has_changed() {
            self.store = Store::open(self.store.path())?;
        }
        Ok(())
    }

    /// The store as it was when the writer was opened or last refreshed.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Adds a piece to the batch and to the file's counts. If the piece does not hold its bytes, they are
    /// read from `stream`, and the batch is committed on the way: `file` must describe what it has so far.
    pub fn put(
        &mut self,
        file: &mut FileRecord,
        piece: Piece,
        packed: Packed,
        stream: &mut dyn Read,
    ) -> Result<Layout> {
        let location = Location { file: file.id, place: piece.place };
        let mut stored = StoredPiece { family: Family::Records, framing: piece.framing, span: piece.span };
        let mut capture = None;
        let holding = match piece.content {
            Content::Capture(entry) => {
                stored.family = Family::for_mime(entry.facts.mime.as_deref());
                let holding = Holding::Capture(entry.urlkey.clone(), entry.time);
                capture = Some(StoredCapture { entry: *entry, location, piece: stored });
                holding
            }
            Content::Record(segment) => Holding::Record(segment),
            Content::Filler => Holding::Filler,
            Content::Damage(damage) => Holding::Damage(damage),
            Content::Shared(shared) => Holding::Shared(shared.damage),
        };
        let layout = Layout { piece: stored, holding };
        let key = layout.first_key(location);
        match piece.bytes {
            // Only a record inside shared compression cannot be read from its file again at a small cost.
            _ if self.purpose == Purpose::Scratch && location.place.inner.is_none() => {}
            Some(bytes) if piece.span <= CHUNK_BYTES => {
                self.put_chunk(stored.family, &key, &bytes, &packed)?
            }
            Some(bytes) => self.put_chunks(file, location, &layout, &mut &bytes[..])?,
            None => self.put_chunks(file, location, &layout, stream)?,
        }
        if let Some(capture) = capture {
            let value = capture.value();
            self.put_row(Family::Captures, &key, &value)?;
            if !self.is_scratch() {
                self.put_row(Family::Days, &capture.day_key(&key), &value)?;
            }
            capture.lookup_keys().try_for_each(|key| self.put_row(Family::Lookup, &key, &[]))?;
        }
        self.put_layout(file, location, &layout)?;
        Ok(layout)
    }

    /// The first chunk goes last, with the index rows. The others are found only through it.
    fn put_chunks(
        &mut self,
        file: &FileRecord,
        location: Location,
        layout: &Layout,
        stream: &mut dyn Read,
    ) -> Result<()> {
        let StoredPiece { family, framing, span } = layout.piece;
        let mut read = |number: u32| {
            let mut chunk = vec![0; CHUNK_BYTES.min(span - u64::from(number) * CHUNK_BYTES) as usize];
            stream.read_exact(&mut chunk).map(|()| chunk).map_err(|error| Error::io(&file.origin, error))
        };
        let first = read(0)?;
        for number in 1..layout.piece.chunk_count() {
            let chunk = read(number)?;
            self.put_chunk(family, &keys::chunk(location, number), &chunk, &pack(&chunk, framing))?;
            self.commit(file)?;
        }
        self.put_chunk(family, &layout.first_key(location), &first, &pack(&first, framing))
    }

    fn put_chunk(&mut self, family: Family, key: &[u8], chunk: &[u8], packed: &Packed) -> Result<()> {
        let (codec, bytes) = packed.0.as_ref().map_or((AS_IT_WAS, chunk), |packed| (ZSTD, packed));
        self.value.clear();
        self.value.push(codec);
        self.value.extend_from_slice(bytes);
        self.batch.put_cf(self.database.family(family)?, key, &self.value);
        Ok(())
    }

    fn put_row(&mut self, family: Family, key: &[u8], value: &[u8]) -> Result<()> {
        self.batch.put_cf(self.database.family(family)?, key, value);
        Ok(())
    }

    fn put_layout(&mut self, file: &mut FileRecord, location: Location, layout: &Layout) -> Result<()> {
        let mut value = Vec::with_capacity(128);
        codec::encode(layout, &mut value);
        if let Some(count) = file.counts.of(layout) {
            *count += 1;
        }
        layout
            .lookup_key(location)
            .into_iter()
            .try_for_each(|key| self.put_row(Family::Lookup, &key, &[]))?;
        self.put_row(Family::Layout, &location.key(), &value)
    }

    fn delete_row(&mut self, family: Family, key: &[u8]) -> Result<()> {
        self.batch.delete_cf(self.database.family(family)?, key);
        Ok(())
    }

    /// Deletes a committed piece from the store and from the file's counts.
    fn delete(&mut self, file: &mut FileRecord, location: Location, layout: &Layout) -> Result<()> {
        let key = layout.first_key(location);
        if let Some(capture) = self.store.capture(location, layout)? {
            self.delete_row(Family::Captures, &key)?;
            self.delete_row(Family::Days, &capture.day_key(&key))?;
            capture.lookup_keys().try_for_each(|key| self.delete_row(Family::Lookup, &key))?;
        }
        let chunks = (1..layout.piece.chunk_count()).map(|number| keys::chunk(location, number));
        chunks.chain([key]).try_for_each(|key| self.delete_row(layout.piece.family, &key))?;
        layout.lookup_key(location).into_iter().try_for_each(|key| self.delete_row(Family::Lookup, &key))?;
        if let Some(count) = file.counts.of(layout) {
            *count = count.saturating_sub(1);
        }
        self.delete_row(Family::Layout, &location.key())
    }

    /// Deletes a committed piece, and leaves a note of the gap in its place.
    pub fn remove(&mut self, file: &mut FileRecord, location: Location, layout: &Layout) -> Result<()> {
        self.delete(file, location, layout)?;
        self.put_layout(file, location, &Layout { piece: layout.piece, holding: Holding::Removed })
    }

    /// Deletes a file's pieces after its settled bytes, so that they can be read again.
    pub fn truncate(&mut self, file: &mut FileRecord) -> Result<()> {
        self.refresh()?;
        (file.stored, file.stamp) = (file.settled, None);
        for piece in self.store.pieces(file.id, file.settled.length) {
            let (location, layout) = piece?;
            self.delete(file, location, &layout)?;
            if self.is_batch_full() {
                self.commit(file)?;
            }
        }
        // An interrupted write may have left chunks that no piece owns.
        let start =
            keys::located(keys::CHUNK_TAG, Location { file: file.id, place: Place::at(file.settled.length) });
        let end = KeyRange::with_prefix(&[keys::CHUNK_TAG, &file.id.to_be_bytes()].concat()).end;
        for family in Family::ALL.into_iter().filter(|family| family.holds_bytes()) {
            self.batch.delete_range_cf(self.database.family(family)?, &start, &end);
        }
        self.commit(file)
    }

    /// Deletes the record of a file that has no pieces left.
    pub fn forget(&mut self, file: FileId) -> Result<()> {
        self.delete_row(Family::Files, &keys::file(file))?;
        self.write_batch()
    }

    /// Whether it is time to commit.
    pub fn is_batch_full(&self) -> bool {
        self.batch.size_in_bytes() >= if self.is_scratch() { SCRATCH_BATCH_BYTES } else { BATCH_BYTES }
    }

    /// Applies the batch, which must hold changes to this file only, together with the file's record.
    pub fn commit(&mut self, file: &FileRecord) -> Result<()> {
        let mut value = Vec::new();
        codec::encode(file, &mut value);
        self.put_row(Family::Files, &keys::file(file.id), &value)?;
        self.write_batch()
    }

    fn write_batch(&mut self) -> Result<()> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        let next = WriteBatch::with_capacity_bytes(2 * BATCH_BYTES);
        let batch = std::mem::replace(&mut self.batch, next);
        self.database.db.write_opt(batch, &options).map_err(|error| self.store.error(error))?;
        if self.purpose == Purpose::Write && self.flushes.is_due() {
            self.flush_families(false)
        } else {
            Ok(())
        }
    }

    /// Without every family named, a manual flush is not atomic.
    fn flush_families(&self, waits: bool) -> Result<()> {
        let families =
            Family::ALL.into_iter().map(|family| self.database.family(family)).collect::<Result<Vec<_>>>()?;
        let mut options = FlushOptions::default();
        options.set_wait(waits);
        self.database.db.flush_cfs_opt(&families, &options).map_err(|error| self.store.error(error))
    }

    /// Puts all commits safely on disk, where other processes see them.
    fn flush(&mut self) -> Result<()> {
        let sequence = self.database.db.latest_sequence_number();
        if self.purpose == Purpose::Scratch || sequence == folder::committed(self.store.path())? {
            return Ok(());
        }
        self.flush_families(true)?;
        folder::record_committed(self.store.path(), sequence).map_err(|error| self.store.error(error))
    }

    /// Flushes, and lets compaction catch up if readers would otherwise be slow.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        for family in Family::ALL {
            if self.property(family, "rocksdb.num-files-at-level0")? > MAX_LEVEL_0_TABLES {
                self.database
                    .db
                    .wait_for_compact(&WaitForCompactOptions::default())
                    .map_err(|error| self.store.error(error))?;
            }
        }
        Ok(())
    }

    fn property(&self, family: Family, name: &str) -> Result<u64> {
        let value = self.database.db.property_int_value_cf(self.database.family(family)?, name);
        Ok(value.map_err(|error| self.store.error(error))?.unwrap_or(0))
    }

    /// Rewrites a store without its deleted bytes and with its records in key order.
    pub fn compact(path: &Path) -> Result<()> {
        folder::check(path)?;
        let _lock = folder::lock(path)?;
        let writer = Writer::start(path, Purpose::Compact, None, None)?;
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        for family in Family::ALL {
            let (db, handle) = (&writer.database.db, writer.database.family(family)?);
            let tables = || db.live_files().map_err(|error| writer.store.error(error));
            let old: std::collections::HashSet<String> =
                tables()?.into_iter().map(|table| table.name).collect();
            // The binding drops a compaction's status, so success is read from the tables that are left.
            // A table may first be moved down unchanged, and is then rewritten by a second pass.
            let is_done = || {
                Ok::<_, Error>(
                    !tables()?
                        .iter()
                        .any(|table| table.column_family_name == family.name() && old.contains(&table.name)),
                )
            };
            for _ in 0..2 {
                if !is_done()? {
                    db.compact_range_cf_opt(handle, None::<&[u8]>, None::<&[u8]>, &options);
                }
            }
            if !is_done()? {
                return Err(writer.store.error(format!(
                    "the {} family could not be rewritten; check the free space, and run verify",
                    family.name()
                )));
            }
        }
        drop(writer);
        // The manifest quotes keys of deleted tables, until opening the database writes a new one.
        Writer::start(path, Purpose::Compact, None, None).map(drop)
    }
}

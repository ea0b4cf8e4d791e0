//! Reading a store. This file opens it and reads its indexes, and each of the others reads one more kind of row.

pub(crate) mod belongings;
pub(crate) mod fetches;
mod kept_files;
pub(crate) mod listed_ranges;
mod lookup;
pub(crate) mod outside;
pub(crate) mod packed;
pub(crate) mod pieces;
mod removals;
pub(crate) mod runs;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::RwLock;
use quick_cache::sync::Cache;
use warcstore_common::TemporaryFolder;

use warcstore_format::{Dictionary, Error, Place, Problem, Result, Timestamp};

use crate::database::options::{BlockCache, Purpose};
use crate::database::{Database, Scan};
use crate::folder::leases::Lease;
use crate::reader::kept_files::KeptFiles;
use crate::rows::keys::{self, KeyRange, Location};
use crate::rows::runs::Run;
use crate::rows::{Direction, codec};
use crate::{
    CaptureRow, Family, FileId, FileRecord, Flag, Layout, PieceKind, StoredCapture, Withheld, folder,
};

/// Rows are fetched this many at a time by the iterators here.
const PAGE_ROWS: usize = 512;

const CACHED_NAMES: usize = 1 << 17;
/// A zstd dictionary can take megabytes, and a store can have thousands.
const CACHED_DICTIONARIES: usize = 16;

/// Says whether a row is wanted, given its Unix second and the start of its value.
type RowFilter<'a> = &'a mut dyn FnMut(i64, &CaptureRow<'_>) -> bool;

/// The only SURT keys that have rows within some Unix seconds.
pub struct UrlsInTime {
    /// The keys, in order.
    pub urlkeys: Vec<Box<str>>,
    /// The seconds.
    pub seconds: RangeInclusive<i64>,
}

impl UrlsInTime {
    /// The row keys of each URL that lie within a range.
    fn parts_of<'a>(&'a self, range: &'a KeyRange) -> impl DoubleEndedIterator<Item = KeyRange> + 'a {
        let whole = |urlkey: &str| keys::range_of(urlkey, self.seconds.clone());
        let first = self.urlkeys.partition_point(|urlkey| whole(urlkey).end <= range.start);
        let count = self.urlkeys[first..].partition_point(|urlkey| whole(urlkey).start < range.end);
        self.urlkeys[first..first + count].iter().map(move |urlkey| {
            let KeyRange { start, end } = whole(urlkey);
            KeyRange {
                start: if start < range.start { range.start.clone() } else { start },
                end: if end > range.end { range.end.clone() } else { end },
            }
        })
    }
}

/// A store as it was when it was opened. It is cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<OpenStore>);

pub(crate) struct OpenStore {
    pub path: PathBuf,
    /// Tells this store's entries in a shared cache from those of others.
    pub serial: u64,
    manifest: Option<(String, u64)>,
    /// The index families. Absent if the store's first writer has not created the database yet.
    pub index: Option<Arc<Database>>,
    /// The byte families. They are opened when the first record is read, so queries on the index never pay for them.
    pub bytes: RwLock<Option<Arc<Database>>>,
    /// Files that were removed, replaced or are still drafts, and unfinished loads. Their rows stay until a compaction.
    pub hidden: BTreeSet<FileId>,
    flags: Vec<u8>,
    pub cache: BlockCache,
    pub outside: KeptFiles,
    /// Read when a range of a listed file, or a line of a log, is first wanted.
    pub withheld: OnceCell<Arc<Withheld>>,
    /// Found when fetches are first wanted.
    pub error_logs: OnceCell<BTreeSet<FileId>>,
    /// For each series, read when they are first wanted.
    pub runs: [OnceCell<Option<Arc<[Run]>>>; 2],
    names: Cache<FileId, Arc<str>>,
    pub dictionaries: Cache<FileId, Option<Arc<Dictionary>>>,
    lease: Option<Lease>,
    /// A scratch store's folder. It is the last field, so that it is deleted after the databases have closed.
    pub scratch: Option<Arc<TemporaryFolder>>,
}

impl Store {
    /// Opens a store for reading. Another process may be writing to it.
    pub fn open(path: &Path) -> Result<Store> {
        Store::open_with(path, &BlockCache::default())
    }

    /// Like [`Store::open`], with a cache that other stores may share.
    pub fn open_with(path: &Path, cache: &BlockCache) -> Result<Store> {
        folder::version(path)?;
        let lease = Lease::take(path);
        Ok(Store(Arc::new(OpenStore { lease, ..OpenStore::open(path, cache)? })))
    }

    /// Opens a store for the holder of its lock, who needs no lease.
    pub(crate) fn open_locked(path: &Path) -> Result<Store> {
        Ok(Store(Arc::new(OpenStore::open(path, &BlockCache::default())?)))
    }

    /// A store that reads all its families through one database.
    pub(crate) fn of_database(
        database: Arc<Database>,
        scratch: Option<Arc<TemporaryFolder>>,
    ) -> Result<Store> {
        let shared = OpenStore::new(&database.store, Some(Arc::clone(&database)), &BlockCache::default())?;
        Ok(Store(Arc::new(OpenStore { bytes: RwLock::new(Some(database)), scratch, ..shared })))
    }

    /// The store's folder.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Its cache, for another store to share.
    pub fn cache(&self) -> &BlockCache {
        &self.0.cache
    }

    /// The version of its format.
    pub fn format(&self) -> Result<u32> {
        folder::version(self.path())
    }

    /// Whether a flag is set.
    pub fn has(&self, flag: Flag) -> bool {
        self.0.flags.contains(&(flag as u8))
    }

    /// Whether opening the store again could show something new, or would let a compaction go ahead.
    pub fn has_changed(&self) -> bool {
        let holds_up_compaction =
            || self.0.lease.as_ref().is_some_and(|lease| lease.is_outdated(self.path()));
        self.0.scratch.is_none()
            && (folder::manifest(self.path()) != self.0.manifest || holds_up_compaction())
    }

    pub(crate) fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::storage(self.path(), message)
    }

    /// Writes the store's `CORRUPT` file, which makes the next ingest check the store and mend it if need be.
    pub fn note_corruption(&self) {
        folder::note_corruption(self.path());
    }

    /// Whether a row of an index family belongs to a hidden file or load.
    pub(crate) fn is_hidden(&self, family: Family, key: &[u8]) -> bool {
        !self.0.hidden.is_empty()
            && ![Family::Files, Family::Runs].contains(&family)
            && [Location::ending(key).map(|location| location.file), keys::load_of(key)]
                .iter()
                .flatten()
                .any(|number| self.0.hidden.contains(number))
    }

    pub(crate) fn scan<T>(
        &self,
        family: Family,
        range: &KeyRange,
        direction: Direction,
        limit: usize,
        parse: impl FnMut(&[u8], &[u8]) -> Option<T>,
    ) -> Result<Vec<T>> {
        let Some(index) = &self.0.index else { return Ok(Vec::new()) };
        index.scan(family, range, direction, limit, |key, _| !self.is_hidden(family, key), parse)
    }

    /// All the rows of a range, fetched a page at a time.
    pub(crate) fn rows<T>(
        &self,
        family: Family,
        mut range: KeyRange,
        parse: fn(&[u8], &[u8]) -> Option<T>,
    ) -> impl Iterator<Item = Result<T>> + use<T> {
        let store = self.clone();
        let pages = std::iter::from_fn(move || {
            let mut last = Vec::new();
            let page = store.scan(family, &range, Direction::Forward, PAGE_ROWS, |key, value| {
                key.clone_into(&mut last);
                parse(key, value)
            });
            range.start_after(&last);
            if !page.as_ref().is_ok_and(|page| page.len() == PAGE_ROWS) {
                range.end.clear();
            }
            match page {
                Ok(page) => (!page.is_empty()).then(|| page.into_iter().map(Ok).collect()),
                Err(error) => Some(vec![Err(error)]),
            }
        });
        pages.flatten()
    }

    pub(crate) fn get<T>(
        &self,
        family: Family,
        key: &[u8],
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(index) = &self.0.index else { return Ok(None) };
        let corrupt = || folder::corrupt(self.path(), format!("a row of {} is corrupt", family.name()));
        let value = index.get(family, key).inspect_err(|_| self.note_corruption())?;
        value.map(|value| parse(&value).ok_or_else(corrupt)).transpose()
    }

    /// The input files, in the order in which they were added.
    pub fn files(&self) -> impl Iterator<Item = Result<FileRecord>> + use<> {
        self.rows(Family::Files, KeyRange::with_prefix(keys::FILE_TAG), |_, value| FileRecord::parse(value))
    }

    /// The problem to report if rows from index lines were lost in a mending, and have not been loaded again.
    pub fn lost_rows(&self) -> Result<Option<Problem>> {
        let mut files = self.has(Flag::HasLostRows).then(|| self.files()).into_iter().flatten();
        let lacking = files
            .find(|file| file.as_ref().map_or(true, |file| file.listing().is_some() && !file.is_finished()));
        let reason = "its rows were lost to corruption, as were those of any other listed file that `files` calls unfinished; load their indexes again";
        Ok(lacking.transpose()?.map(|file| Problem::new(file.input.name, None, reason)))
    }

    /// One input file.
    pub fn file(&self, id: FileId) -> Result<FileRecord> {
        self.get(Family::Files, &keys::file(id), FileRecord::parse)?
            .ok_or_else(|| self.error(format!("it lacks file {id}")))
    }

    /// An input file's name.
    pub fn file_name(&self, id: FileId) -> Result<Arc<str>> {
        self.0.names.get_or_insert_with(&id, || Ok(self.file(id)?.input.name.into()))
    }

    /// Up to `limit` wanted captures from a range of row keys, or from just those parts of it that `among` names.
    /// `is_wanted` gets a row's Unix second and the start of its value.
    pub fn captures(
        &self,
        range: &KeyRange,
        among: Option<&UrlsInTime>,
        direction: Direction,
        limit: usize,
        mut is_wanted: Option<RowFilter<'_>>,
    ) -> Result<Vec<StoredCapture>> {
        let Some(index) = self.0.index.as_ref().filter(|_| !range.is_empty()) else { return Ok(Vec::new()) };
        let mut is_wanted = |key: &[u8], value: &[u8]| {
            if self.is_hidden(Family::Captures, key) {
                return false;
            }
            let Some(is_wanted) = &mut is_wanted else { return true };
            // A corrupt row is let through, to be reported when it is parsed.
            keys::second_of(key)
                .zip(CaptureRow::of(value))
                .is_none_or(|(second, row)| is_wanted(second, &row))
        };
        let mut scan = Scan::new(index, Family::Captures, range, direction, limit)?;
        let Some(among) = among else {
            scan.read(range, is_wanted, StoredCapture::parse)?;
            return Ok(scan.rows);
        };
        let mut parts = among.parts_of(range);
        while !scan.is_full()
            && let Some(part) = if direction == Direction::Forward { parts.next() } else { parts.next_back() }
        {
            scan.read(&part, &mut is_wanted, StoredCapture::parse)?;
        }
        Ok(scan.rows)
    }

    /// The files that have been taken out, or are still drafts. Runs still have their rows.
    pub fn hidden_files(&self) -> &BTreeSet<FileId> {
        &self.0.hidden
    }

    /// Every capture, in key order.
    pub fn all_captures(&self) -> impl Iterator<Item = Result<StoredCapture>> + use<> {
        self.rows(Family::Captures, KeyRange::with_prefix(&[]), StoredCapture::parse)
    }

    /// Every capture within a range of row keys.
    pub fn captures_within(&self, range: KeyRange) -> impl Iterator<Item = Result<StoredCapture>> + use<> {
        self.rows(Family::Captures, range, StoredCapture::parse)
    }

    /// Every capture of one URL, in order of time.
    pub fn captures_of(&self, urlkey: &str) -> impl Iterator<Item = Result<StoredCapture>> + use<> {
        self.captures_within(KeyRange::with_prefix(&keys::key_prefix(urlkey)))
    }

    pub(crate) fn capture_with_key(&self, key: &[u8]) -> Result<Option<StoredCapture>> {
        self.get(Family::Captures, key, |value| StoredCapture::parse(key, value))
    }

    /// Every capture of one URL within the second of `time`.
    pub fn captures_at(&self, urlkey: &str, time: Timestamp) -> Result<Vec<StoredCapture>> {
        let range = KeyRange::with_prefix(&keys::second_prefix(urlkey, time));
        self.scan(Family::Captures, &range, Direction::Forward, usize::MAX, StoredCapture::parse)
    }

    /// The capture that a piece holds, if it holds one.
    pub fn capture(&self, location: Location, layout: &Layout) -> Result<Option<StoredCapture>> {
        let PieceKind::Capture(..) = layout.kind else { return Ok(None) };
        self.capture_with_key(&layout.first_key(location))
    }

    /// The piece that starts at a location.
    pub fn layout(&self, location: Location) -> Result<Option<Layout>> {
        self.get(Family::Layout, &location.key(), |value| codec::decode(value))
    }

    /// A file's pieces from `offset` on. A shared piece comes before the records inside it.
    pub fn pieces(
        &self,
        file: FileId,
        offset: u64,
    ) -> impl Iterator<Item = Result<(Location, Layout)>> + use<> {
        let start = Location { file, place: Place::at(offset) }.key().into();
        let range = KeyRange { start, ..KeyRange::with_prefix(&file.to_be_bytes()) };
        self.rows(Family::Layout, range, parse_layout)
    }

    /// Up to `limit` pieces next to a location in its file, nearest first.
    pub fn pieces_beside(
        &self,
        location: Location,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<(Location, Layout)>> {
        let mut range = KeyRange::with_prefix(&location.file.to_be_bytes());
        match direction {
            Direction::Forward => range.start_after(&location.key()),
            Direction::Backward => range.end = location.key().into(),
        }
        self.scan(Family::Layout, &range, direction, limit, parse_layout)
    }

    /// A file's damaged pieces.
    pub fn problems(&self, file: FileId) -> impl Iterator<Item = Result<(Location, Layout)>> + use<> {
        let store = self.clone();
        let prefix = [keys::PROBLEM_TAG, &file.to_be_bytes()].concat();
        let range = KeyRange::with_prefix(&prefix);
        self.rows(Family::Lookup, range, |key, _| Location::ending(key)).map(move |location| {
            let location = location?;
            let missing = || store.error("it lists a problem that it lacks");
            Ok((location, store.layout(location)?.ok_or_else(missing)?))
        })
    }
}

fn parse_layout(key: &[u8], value: &[u8]) -> Option<(Location, Layout)> {
    Some((Location::ending(key)?, codec::decode(value)?))
}

impl OpenStore {
    fn open(path: &Path, cache: &BlockCache) -> Result<OpenStore> {
        let manifest = folder::manifest(path);
        let index =
            Database::open_from(path, Purpose::ReadIndex, folder::committed(path)?, cache)?.map(Arc::new);
        Ok(OpenStore { manifest, ..OpenStore::new(path, index, cache)? })
    }

    fn new(path: &Path, index: Option<Arc<Database>>, cache: &BlockCache) -> Result<OpenStore> {
        let flags = |index: &Arc<Database>| {
            let range = KeyRange::with_prefix(keys::FLAG_TAG);
            index.scan(
                Family::Files,
                &range,
                Direction::Forward,
                usize::MAX,
                |_, _| true,
                |key, _| key.last().copied(),
            )
        };
        let hidden_files = |index: &Arc<Database>| {
            let range = KeyRange::with_prefix(keys::HIDDEN_TAG);
            let parse_id = |key: &[u8], _: &[u8]| key.last_chunk().copied().map(FileId::from_be_bytes);
            index.scan(Family::Files, &range, Direction::Forward, usize::MAX, |_, _| true, parse_id)
        };
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Ok(OpenStore {
            path: path.to_owned(),
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            manifest: None,
            flags: index.as_ref().map(flags).transpose()?.unwrap_or_default(),
            cache: cache.clone(),
            outside: KeptFiles::default(),
            withheld: OnceCell::new(),
            error_logs: OnceCell::new(),
            runs: Default::default(),
            hidden: index.as_ref().map(hidden_files).transpose()?.into_iter().flatten().collect(),
            index,
            bytes: RwLock::default(),
            names: Cache::new(CACHED_NAMES),
            dictionaries: Cache::new(CACHED_DICTIONARIES),
            lease: None,
            scratch: None,
        })
    }
}

//! Looking after a store: listing, restoring, checking, copying and pruning it.

mod remove;
mod restore;
mod verify;

use std::path::Path;

use warcstore_store::{FileId, FileRecord, Writer};

pub use remove::Removal;
pub use restore::RestoredFile;
pub use verify::{Finding, Verification};

use crate::{Error, Problem, Result, Source};

/// A store as it was when it was opened, for its upkeep. It is cheap to clone.
#[derive(Clone)]
pub struct Store(warcstore_store::Store);

/// One of a store's input files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredFile {
    /// Its `filename` in queries.
    pub name: String,
    /// Where it was read from.
    pub origin: String,
    /// Its size.
    pub size: u64,
    /// How much of it has been ingested: less than `size` after an interrupted run.
    pub ingested_bytes: u64,
    /// Its captures.
    pub captures: u64,
    /// Its other records.
    pub other_records: u64,
    /// Its damaged stretches.
    pub problems: u64,
    /// The records and other stretches that were removed from it.
    pub removed: u64,
    id: FileId,
}

impl From<FileRecord> for StoredFile {
    fn from(file: FileRecord) -> StoredFile {
        StoredFile {
            name: file.name,
            origin: file.origin,
            size: file.size,
            ingested_bytes: file.stored.length,
            captures: file.counts.captures,
            other_records: file.counts.other_records,
            problems: file.counts.problems,
            removed: file.counts.removed,
            id: file.id,
        }
    }
}

impl Store {
    /// Opens a store that exists. Another process may be writing to it.
    pub fn open(path: impl AsRef<Path>) -> Result<Store> {
        warcstore_store::Store::open(path.as_ref()).map(Store)
    }

    /// The store as a source for queries.
    pub fn source(&self) -> Source {
        Source::of_store(self.0.clone())
    }

    /// The input files, in the order in which they were added.
    pub fn files(&self) -> impl Iterator<Item = Result<StoredFile>> + use<> {
        self.0.files().map(|file| file.map(StoredFile::from))
    }

    /// The damage that was found in a file when it was ingested.
    pub fn problems(&self, file: &StoredFile) -> impl Iterator<Item = Result<Problem>> + use<> {
        let name = file.name.clone();
        self.0.problems(file.id).map(move |problem| {
            let (location, layout) = problem?;
            Ok(Problem::new(&name, Some(location.place), layout.damage().map_or("", |damage| &damage.reason)))
        })
    }

    /// Copies the store's latest state to `target`, which must not exist or be an empty folder, and gives
    /// the copy's size. An ingest may be running meanwhile.
    pub fn backup(&self, target: impl AsRef<Path>) -> Result<u64> {
        warcstore_store::backup(self.0.path(), target.as_ref())
    }

    /// Rewrites the store at `path` without the bytes of what was removed, and with its records in key
    /// order. It needs free space for the largest column family.
    pub fn compact(path: impl AsRef<Path>) -> Result<()> {
        Writer::compact(path.as_ref())
    }
}

fn file_named(store: &warcstore_store::Store, name: &str) -> Result<FileRecord> {
    let is_named = |file: &FileRecord| file.name == name || file.origin == name;
    let found =
        store.files().filter(|file| file.as_ref().map_or(true, is_named)).collect::<Result<Vec<_>>>()?;
    let ambiguous = found.len() > 1 && !found.iter().any(|file| file.name == name);
    let chosen = found.into_iter().max_by_key(|file| file.name == name).filter(|_| !ambiguous);
    chosen.ok_or_else(|| {
        Error::wrong_kind(name, "the name of a file in the store; `warcstore files` lists them")
    })
}

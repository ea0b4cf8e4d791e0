//! Looking after a store, or a folder of them: listing, restoring, checking, copying and pruning.

mod files;
mod labels;
mod pack;
mod piece_jobs;
mod relocate;
mod remove;
mod restore;
mod text;
mod verify;

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use warcstore_query::{StoreSource, copy_subsets, erase_text, store_paths};
use warcstore_rules::{Book, books_over, copy_books};
use warcstore_store::{BlockCache, FileId, Store as Shard};

pub use files::{Checksum, LoggedRemoval, StoredFile};
pub use pack::{DiskUse, Pack, PackReport};
pub use relocate::Relocation;
pub use remove::Removal;
pub use restore::RestoredFile;
pub use verify::{Finding, Verification};

use crate::{BackupSize, Error, Progress, Result, Source};

/// A store or a folder of stores as it was when it was opened, for its upkeep. It is cheap to clone.
#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    source: Source,
    /// The stores that are too corrupt to open, and what is wrong with each.
    unopened: Vec<(PathBuf, String)>,
    /// Each file's size on disk, for the shards of which that has been asked.
    disk_shares: Arc<Mutex<HashMap<usize, HashMap<FileId, u64>>>>,
}

/// The store at a path, or else the stores in that folder. Any other path is returned as it is, and then fails to open.
fn stores_at(path: &Path) -> Vec<PathBuf> {
    Some(store_paths(path)).filter(|paths| !paths.is_empty()).unwrap_or_else(|| vec![path.to_owned()])
}

impl Store {
    /// Opens a store that exists, or a folder of stores. Another process may be writing to it.
    pub fn open(path: impl AsRef<Path>) -> Result<Store> {
        Ok(Store::of(path.as_ref(), Source::open_shards(&stores_at(path.as_ref()))?.found_at(path.as_ref())))
    }

    fn of(path: &Path, source: Source) -> Store {
        Store { path: path.to_owned(), source, unopened: Vec::new(), disk_shares: Arc::default() }
    }

    /// Like [`Store::open`], but leaves out the stores that are too corrupt to open. [`Store::verify`] reports them,
    /// and [`Store::restore`] fails on them when it has written the rest. Listings and queries just lack them.
    pub fn open_readable(path: impl AsRef<Path>) -> Result<Store> {
        let (mut shards, mut unopened, cache) = (Vec::new(), Vec::new(), BlockCache::default());
        for path in stores_at(path.as_ref()) {
            match Shard::open_with(&path, &cache) {
                Ok(shard) => shards.push(shard),
                Err(Error::Storage { message, .. }) => unopened.push((path, message)),
                Err(error) => return Err(error),
            }
        }
        Ok(Store { unopened, ..Store::of(path.as_ref(), Source::of_stores(shards).found_at(path.as_ref())) })
    }

    /// The store as a source for queries.
    pub fn source(&self) -> Source {
        self.source.clone()
    }

    fn shards(&self) -> &[Shard] {
        self.source.stores()
    }

    /// A name as it is shown to the user: `SHARD/NAME` in a folder of stores, and otherwise the name alone.
    fn label(&self, shard_id: usize, name: &str) -> String {
        match self.shards()[shard_id].path() {
            shard if shard == self.path => name.to_owned(),
            shard => format!("{}/{name}", shard.file_name().unwrap_or_default().to_string_lossy()),
        }
    }

    /// Copies the store's latest state to `target`, which must not exist or be an empty folder, and gives
    /// the copy's size. An ingest may be running meanwhile. It fails if the copy does not pass its checksums.
    pub fn backup(&self, target: impl AsRef<Path>) -> Result<u64> {
        self.copy_to(target.as_ref(), None).map(|size| size.copied)
    }

    /// Like [`Store::backup`], but files that are unchanged since the backup at `earlier` are hard-linked from it.
    /// Either backup can be deleted without harm to the other.
    pub fn backup_linked(&self, target: impl AsRef<Path>, earlier: impl AsRef<Path>) -> Result<BackupSize> {
        let earlier = earlier.as_ref();
        if store_paths(earlier).is_empty() {
            return Err(Error::wrong_kind(earlier, "an earlier backup"));
        } else if earlier.canonicalize().ok() == self.path.canonicalize().ok() {
            return Err(Error::wrong_kind(earlier, "an earlier backup, but the store itself"));
        }
        self.copy_to(target.as_ref(), Some(earlier))
    }

    fn copy_to(&self, target: &Path, earlier: Option<&Path>) -> Result<BackupSize> {
        let unopened = self.unopened.iter().map(|(path, _)| path.as_path());
        let stores: Vec<&Path> = self.shards().iter().map(Shard::path).chain(unopened).collect();
        // Each store of a folder takes its own rules along. All others that bind the source go at the top of the copy.
        let mut books = books_over(stores.iter().copied());
        books.iter().try_for_each(|folder| Book::of(folder).map(drop))?;
        self.source.faulty_subsets()?.into_iter().try_for_each(Err)?;
        for shard in stores.iter().filter(|&&store| store != self.path).flat_map(|store| store.canonicalize())
        {
            books.remove(&shard);
        }
        let homes: BTreeSet<&Path> = stores.iter().copied().chain([&*self.path]).collect();
        let complete = |copy: &Path| {
            let copy_of = |home: &Path| copy.join(home.strip_prefix(&self.path).unwrap_or(Path::new("")));
            homes.iter().try_for_each(|home| copy_subsets(home, &copy_of(home)))?;
            copy_books(&books, copy)
        };
        warcstore_store::backup(&self.path, &stores, target, earlier, warcstore_text::copy_index, complete)
    }

    /// Rewrites the store at `path`, or each store in it, without the bytes of what was removed and with its
    /// records in key order. It needs free space for the largest column family.
    ///
    /// A reader that was opened before a removal still needs those bytes. If one stays open for some seconds,
    /// that store is left as it is, and this fails with [`Error::OlderReader`] after doing the others.
    pub fn compact(path: impl AsRef<Path>) -> Result<()> {
        Store::compact_reporting(path, |_| ControlFlow::Continue(()))
    }

    /// Like [`Store::compact`]. If a store of an older format is migrated first, `on_migration` hears how far that has come.
    pub fn compact_reporting(
        path: impl AsRef<Path>,
        mut on_migration: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let compact = |store: PathBuf| warcstore_store::compact(&store, &mut on_migration, erase_text).err();
        let failures = stores_at(path.as_ref()).into_iter().filter_map(compact);
        failures.min_by_key(|error| matches!(error, Error::OlderReader(_))).map_or(Ok(()), Err)
    }
}

//! Looking after a store, or a folder of them: listing, restoring, checking, copying and pruning.

mod files;
mod labels;
mod merge;
mod pack;
mod piece_jobs;
mod relocate;
mod remove;
mod restore;
mod side_entries;
mod status;
mod text;
mod verified;
mod verify;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use warcstore_common::is_store;
use warcstore_query::StoreSource;
use warcstore_rules::{Book, books_over};
use warcstore_store::{
    BlockCache, FileId, FolderTakedowns, Members, Store as Shard, shut_out_earlier_releases, store_paths,
};

pub use files::{Checksum, LoggedRemoval, StoredFile};
pub use merge::{Merge, MergeReport};
pub use pack::{DiskUse, Pack, PackReport};
pub use relocate::Relocation;
pub(crate) use remove::covers;
pub use remove::{Belonging, Removal};
pub use restore::RestoredFile;
pub use status::Status;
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
///
/// A folder notes its stores here, and it is an error if one that it has noted before has vanished.
fn stores_at(path: &Path) -> Result<Vec<PathBuf>> {
    Members::of(path)?.note()?;
    let stores = store_paths(path);
    Ok(if stores.is_empty() { vec![path.to_owned()] } else { stores })
}

impl Store {
    /// Opens a store that exists, or a folder of stores. Another process may be writing to it.
    pub fn open(path: impl AsRef<Path>) -> Result<Store> {
        Ok(Store::of(
            path.as_ref(),
            Source::open_shards(&stores_at(path.as_ref())?)?.found_at(path.as_ref())?,
        ))
    }

    fn of(path: &Path, source: Source) -> Store {
        Store { path: path.to_owned(), source, unopened: Vec::new(), disk_shares: Arc::default() }
    }

    /// Like [`Store::open`], but leaves out the stores that are too corrupt to open. [`Store::verify`] reports them,
    /// and [`Store::restore`] fails on them when it has written the rest. Listings and queries just lack them.
    pub fn open_readable(path: impl AsRef<Path>) -> Result<Store> {
        let (mut shards, mut unopened, cache) = (Vec::new(), Vec::new(), BlockCache::default());
        for path in stores_at(path.as_ref())? {
            match Shard::open_with(&path, &cache) {
                Ok(shard) => shards.push(shard),
                Err(Error::Storage { message, .. }) => unopened.push((path, message)),
                Err(error) => return Err(error),
            }
        }
        Ok(Store { unopened, ..Store::of(path.as_ref(), Source::of_stores(shards).found_at(path.as_ref())?) })
    }

    /// Makes a folder remember its stores, so that it is an error if one vanishes. Opening it for upkeep does this too.
    pub fn note_shards(folder: impl AsRef<Path>) -> Result<()> {
        Members::of(folder.as_ref())?.note()
    }

    /// Gives up a store that has vanished from a folder.
    pub fn forget_shard(folder: impl AsRef<Path>, name: &str) -> Result<()> {
        Members::of(folder.as_ref())?.forget(name)
    }

    /// Puts right what lies beside a store's database, as far as that can be made again.
    pub(crate) fn mend_side_entries(store: &Path) -> Result<()> {
        side_entries::ALL.iter().try_for_each(|entry| entry.mend(store))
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
        // The rules of the folders above bind the copy too, each as a set of its own.
        let own: Vec<PathBuf> =
            stores.iter().chain([&&*self.path]).flat_map(|home| home.canonicalize()).collect();
        let above = books_over(stores.iter().copied()).into_iter().filter(|folder| !own.contains(folder));
        let inherited = above.map(|folder| Book::of(&folder)).collect::<Result<Vec<_>>>()?;
        let complete = |copy: &Path| {
            if !is_store(&self.path) {
                copy_side_entries(&self.path, copy, earlier)?;
            } else if self.shards().iter().any(|shard| has_missed_takedown(shard).unwrap_or(true)) {
                let advice = "it has not had all the takedowns of its folder, so no backup was made; run compact first";
                return Err(Error::storage(&self.path, advice));
            }
            if !inherited.is_empty() {
                store_paths(copy).iter().try_for_each(|store| shut_out_earlier_releases(store))?;
                Book::join(copy, &inherited)?;
            }
            Ok(())
        };
        warcstore_store::backup(&self.path, &stores, target, earlier, copy_side_entries, complete)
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
        let path = path.as_ref();
        let erase = |shard: &Shard| {
            side_entries::ALL.iter().try_for_each(|entry| entry.erase(shard.path(), Some(shard)))
        };
        let mut compact = |store: &Path| {
            Removal::catch_up(store)?;
            Removal::finish_old_takedowns(store)?;
            warcstore_store::compact(store, &mut on_migration, erase)
        };
        let mut failures: Vec<Error> =
            stores_at(path)?.iter().filter_map(|store| compact(store).err()).collect();
        if !is_store(path) {
            failures.extend(side_entries::ALL.iter().filter_map(|entry| entry.erase(path, None).err()));
        }
        failures.into_iter().min_by_key(|error| matches!(error, Error::OlderReader(_))).map_or(Ok(()), Err)
    }
}

fn has_missed_takedown(shard: &Shard) -> Result<bool> {
    Ok(!FolderTakedowns::around(shard.path()).unknown_to(shard)?.is_empty())
}

fn copy_side_entries(home: &Path, backup: &Path, earlier: Option<&Path>) -> Result<BackupSize> {
    let mut total = BackupSize::NONE;
    for entry in side_entries::ALL {
        total += entry.copy(home, backup, earlier)?;
    }
    Ok(total)
}

//! Packing a store, or a folder of them, and measuring what they take on disk.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use warcstore_store::{PackCounts, PackWork};

use super::{Shard, Store, stores_at};
use crate::{Error, Progress, Result};

/// A pack that is planned. It keeps each distinct body once and compresses text together, and every file can still be
/// restored byte for byte.
///
/// ```no_run
/// use std::ops::ControlFlow::Continue;
///
/// let report = warcstore::Pack::plan("my-store")?.run(|_| Continue(()))?;
/// println!("{} bytes on disk for {} of input", report.bytes_after, report.input_bytes);
/// # Ok::<(), warcstore::Error>(())
/// ```
pub struct Pack {
    path: PathBuf,
    stores: Vec<(PathBuf, PackWork)>,
}

/// What a pack did, or would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackReport {
    /// The records that were packed. An estimate has 0 for this and the next two.
    pub packed_records: u64,
    /// Those among them whose body was there already.
    pub duplicate_bodies: u64,
    /// The records that could not be rebuilt exactly, and stay as they were.
    pub kept_records: u64,
    /// The size of all the input that the store holds.
    pub input_bytes: u64,
    /// The store's size on disk before.
    pub bytes_before: u64,
    /// Its size afterwards.
    pub bytes_after: u64,
}

/// What a store takes on disk, beside what it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskUse {
    /// The bytes that were ingested. Files that were left in place do not count, and identical files count once.
    pub input_bytes: u64,
    /// The size of the store's own files, indexes included.
    pub disk_bytes: u64,
}

impl Pack {
    /// Finds what is not packed yet in the store at `path`, or in each store in it. This reads only the indexes.
    pub fn plan(path: impl AsRef<Path>) -> Result<Pack> {
        let survey = |path: PathBuf| Shard::open(&path)?.pack_work().map(|work| (path, work));
        let stores = stores_at(path.as_ref())?.into_iter().map(survey).collect::<Result<_>>()?;
        Ok(Pack { path: path.as_ref().to_owned(), stores })
    }

    /// How many bytes of input there are to pack.
    pub fn bytes(&self) -> u64 {
        self.stores.iter().map(|(_, work)| work.bytes).sum()
    }

    /// The most free disk space that the pack needs while it runs.
    pub fn spare_bytes(&self) -> u64 {
        self.stores.iter().map(|(_, work)| work.spare_bytes).max().unwrap_or(0)
    }

    /// Estimates the outcome from a sample, and changes nothing.
    pub fn estimate(&self, on_progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<PackReport> {
        let before = self.disk_use()?;
        let mut saved = 0;
        self.for_each_store(on_progress, |path, on_progress| {
            warcstore_store::estimate_pack(&Shard::open(path)?, on_progress).map(|bytes| saved += bytes)
        })?;
        Ok(report(PackCounts::default(), before, before.disk_bytes.saturating_sub(saved)))
    }

    /// Packs. Readers can go on meanwhile, and other writers cannot. If `on_progress` returns `Break`, it ends with
    /// [`Error::Interrupted`], and the next pack goes on from there.
    pub fn run(&self, on_progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<PackReport> {
        let before = self.disk_use()?;
        let mut counts = PackCounts::default();
        self.for_each_store(on_progress, |path, on_progress| {
            warcstore_store::pack(path, on_progress).map(|more| counts += more)
        })?;
        Ok(report(counts, before, self.disk_use()?.disk_bytes))
    }

    fn disk_use(&self) -> Result<DiskUse> {
        Store::open(&self.path)?.disk_use()
    }

    /// Does the work of each store in turn, and reports their progress as one. A store that fails does not stop the others.
    fn for_each_store(
        &self,
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
        mut work: impl FnMut(&Path, warcstore_store::OnProgress<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        let total = self.bytes();
        let mut outcome = Ok(());
        for (path, planned) in &self.stores {
            match work(path, &mut |own| on_progress(Progress::new(total.min(done + own.bytes_done), total))) {
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                own => outcome = outcome.and(own),
            }
            done += planned.bytes;
        }
        outcome
    }
}

fn report(counts: PackCounts, before: DiskUse, bytes_after: u64) -> PackReport {
    PackReport {
        packed_records: counts.packed,
        duplicate_bodies: counts.duplicates,
        kept_records: counts.kept,
        input_bytes: before.input_bytes,
        bytes_before: before.disk_bytes,
        bytes_after,
    }
}

impl Store {
    /// The store's size on disk, and the size of its input.
    pub fn disk_use(&self) -> Result<DiskUse> {
        let mut total = DiskUse::default();
        for shard in self.shards() {
            total.disk_bytes += shard.disk_bytes();
            for file in shard.files() {
                total.input_bytes += file.map(|file| file.outside.map_or(file.stored.length, |_| 0))?;
            }
        }
        Ok(total)
    }
}

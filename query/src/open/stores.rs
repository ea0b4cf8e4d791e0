//! What only a source of stores can do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_common::is_store;
use warcstore_format::{Record, Result};
use warcstore_store::{FolderTakedowns, Members, Store, StoredCapture, Withheld, format_2, store_paths};

use super::Source;
use super::partitions::partitions;
use super::recognise::SourceKind;
use crate::capture::{Capture, Context};
use crate::select::{Partition, Query};
use crate::source::{Row, Visibility};

/// Methods for the server, upkeep and Spark, which know that their source is a store or a folder of stores.
pub trait StoreSource {
    /// These stores as one source.
    fn of_stores(stores: Vec<Store>) -> Source;
    /// The same source, which was found at this path and keeps its subsets there. A folder's takedowns hide their captures
    /// in the stores that have come since, also in one that is named by itself.
    fn found_at(self, path: &Path) -> Result<Source>;
    /// Whether its stores hold captures that it does not give.
    fn hides_captures(&self) -> bool;
    /// Opens these stores as one, in this order.
    fn open_shards(paths: &[PathBuf]) -> Result<Source>;
    /// The stores, in the order of their shard numbers. Any other kind of source has none.
    fn stores(&self) -> &[Store];
    /// A source of the stores now at `path`, or `None` if nothing has changed. Unchanged stores are not reopened.
    fn refreshed(&self, path: &Path) -> Result<Option<Source>>;
    /// The capture that a row of one of the stores describes. It is for upkeep, which sees hidden captures too.
    fn capture_of(&self, shard: usize, capture: StoredCapture) -> Result<Capture>;
    /// Reads the record of a row from an index line, and checks its URL, time and digest.
    fn check_listed(&self, shard: usize, capture: StoredCapture) -> Result<()>;
    /// The same source without the captures for which `is_hidden` holds, given their shard and their row.
    fn hiding(self, is_hidden: impl Fn(usize, &StoredCapture) -> bool + Send + Sync + 'static) -> Source;
    /// Partitions that together cover a query, each with about `bytes` of records.
    fn partitions(&self, query: &Query, bytes: u64) -> Result<Vec<Partition>>;
}

impl Source {
    /// Opens a store, or a folder of them, which may have none yet. Any other kind of source is refused.
    pub fn open_stores(path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        Members::of(path)?.check()?;
        let is_hidden = |entry: std::fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_unused = path.join(Members::NAME).exists()
            || std::fs::read_dir(path).is_ok_and(|entries| entries.flatten().all(is_hidden));
        match store_paths(path) {
            paths if paths.is_empty() && !is_unused => Source::open_shards(&[path.to_owned()]),
            paths => Source::open_shards(&paths),
        }
        .and_then(|source| source.found_at(path))
    }
}

impl StoreSource for Source {
    fn of_stores(stores: Vec<Store>) -> Source {
        Source::new(SourceKind::of_stores(stores))
    }

    fn found_at(mut self, path: &Path) -> Result<Source> {
        self.opened_at = Some(path.into());
        self.visibility.is_gone = None;
        let takedowns =
            if is_store(path) { FolderTakedowns::around(path) } else { FolderTakedowns::of(path) };
        let mut unbound = HashMap::new();
        for (shard, store) in self.stores().iter().enumerate() {
            let mut missed = takedowns.unknown_to(store)?;
            missed.extend(format_2::takedowns_before(store, self.stores())?);
            let marks: Vec<_> = missed.into_iter().flat_map(|takedown| takedown.marks).collect();
            if !marks.is_empty() {
                unbound.insert(shard, (store.clone(), Withheld::of(marks.into_iter().map(Ok))?));
            }
        }
        if unbound.is_empty() {
            return Ok(self);
        }
        let stores = self.stores().to_vec();
        Ok(self.hiding(move |shard, capture| {
            let Some((store, withheld)) = unbound.get(&shard) else { return false };
            let read =
                || Record::read(capture.line.is_none().then(|| store.capture_record(capture))?.ok()?).ok();
            !withheld.marks_on_capture(&capture.entry, &read).is_empty()
                || !matches!(withheld.mark_on_page_of(&capture.entry, &stores), Ok(None))
        }))
    }

    fn hides_captures(&self) -> bool {
        self.visibility.is_gone.is_some()
    }

    fn open_shards(paths: &[PathBuf]) -> Result<Source> {
        SourceKind::of_shards(paths).map(Source::new)
    }

    fn stores(&self) -> &[Store] {
        if let SourceKind::Stores(stores) = &self.kind { &stores.shards } else { &[] }
    }

    fn refreshed(&self, path: &Path) -> Result<Option<Source>> {
        let unchanged = self.stores().iter().filter(|store| !store.has_changed());
        let unchanged: HashMap<&Path, &Store> = unchanged.map(|store| (store.path(), store)).collect();
        Members::of(path)?.check()?;
        let paths = store_paths(path);
        if paths.len() == self.stores().len() && paths.iter().all(|path| unchanged.contains_key(&**path)) {
            return Ok(None);
        }
        let cache = self.stores().first().map(Store::cache).cloned().unwrap_or_default();
        let open = |path: &PathBuf| {
            unchanged.get(&**path).map_or_else(|| Store::open_with(path, &cache), |&store| Ok(store.clone()))
        };
        let stores = paths.iter().map(open).collect::<Result<_>>()?;
        Source { kind: SourceKind::of_stores(stores), ..self.clone() }.found_at(path).map(Some)
    }

    fn capture_of(&self, shard: usize, capture: StoredCapture) -> Result<Capture> {
        let filename = self.stores()[shard].file_name(capture.location.file)?;
        Ok(Capture::new(Row::of_stored(capture, filename, shard), &Context::new(self.catalog(None)?)))
    }

    fn check_listed(&self, shard: usize, capture: StoredCapture) -> Result<()> {
        let SourceKind::Stores(stores) = &self.kind else { return Ok(()) };
        let filename = stores.shards[shard].file_name(capture.location.file)?;
        stores.check_listed(&Row::of_stored(capture, filename, shard))
    }

    fn hiding(self, is_hidden: impl Fn(usize, &StoredCapture) -> bool + Send + Sync + 'static) -> Source {
        Source { visibility: Visibility { is_gone: Some(Arc::new(is_hidden)), ..self.visibility }, ..self }
    }

    fn partitions(&self, query: &Query, bytes: u64) -> Result<Vec<Partition>> {
        partitions(self.stores(), query, bytes)
    }
}

//! Erasing what has been removed.

use std::ops::ControlFlow;
use std::path::Path;

use warcstore_common::is_store;
use warcstore_search::update_text_column;
use warcstore_store::Lock;

use super::{Removal, Shard, side_entries, stores_at};
use crate::{Error, Progress, Result};

/// Rewrites a store without the bytes of what was removed, and with its records in key order. It needs free space for the
/// largest column family.
#[must_use]
pub struct Compact<'a> {
    on_migration: Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>,
}

impl Default for Compact<'_> {
    fn default() -> Self {
        Compact { on_migration: Box::new(|_| ControlFlow::Continue(())) }
    }
}

impl<'a> Compact<'a> {
    /// If a store of an older format is migrated first, reports how far that has come.
    pub fn on_migration(self, report: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Compact<'a> {
        Compact { on_migration: Box::new(report) }
    }

    /// Compacts the store at `path`, or each store in it.
    ///
    /// A reader that was opened before a removal still needs those bytes. If one stays open for some seconds,
    /// that store is left as it is, and this fails with [`Error::OlderReader`] after doing the others.
    pub fn run(mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let erase = |shard: &Shard| {
            side_entries::ALL.iter().try_for_each(|entry| entry.erase(shard.path(), Some(shard)))
        };
        let mut compact = |store: &Path| {
            Removal::catch_up(store)?;
            Removal::finish_old_takedowns(store)?;
            warcstore_store::compact(store, &mut self.on_migration, erase)?;
            let lock = Lock::take(store)?;
            update_text_column(&lock.read()?)
        };
        let stores = stores_at(path)?;
        let mut failures = Vec::new();
        if stores.len() > 1 {
            failures.extend(Removal::catch_up_with_format_2(&stores).err());
        }
        failures.extend(stores.iter().filter_map(|store| compact(store).err()));
        if !is_store(path) {
            failures.extend(side_entries::ALL.iter().filter_map(|entry| entry.erase(path, None).err()));
        }
        failures.into_iter().min_by_key(|error| matches!(error, Error::OlderReader(_))).map_or(Ok(()), Err)
    }
}

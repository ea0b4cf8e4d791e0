//! Building the text index of a store, or of each store in a folder.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use warcstore_common::Workers;
use warcstore_search::{TextScope, update_text_index};
use warcstore_store::{Flag, Lock, Writer};

use super::{Store, stores_at};
use crate::{Problem, Progress, Result, TextIndexReport};

impl Store {
    /// Builds the text index of the store at `path`, or of each store in it, or adds what that lacks. From then on each
    /// ingest keeps it current. If `on_progress` returns `Break`, it saves its work and ends with
    /// [`Error::Interrupted`](crate::Error::Interrupted).
    ///
    /// `on_problem` hears of each record that cannot be read. Searches go on trying to read those.
    pub fn index_text(
        path: impl AsRef<Path>,
        mut on_problem: impl FnMut(&Problem),
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<TextIndexReport> {
        let mut total = TextIndexReport::default();
        for path in stores_at(path.as_ref())? {
            let lock = Arc::new(Lock::take(&path)?);
            // The first release would not erase from the index, and it refuses a store that has been migrated.
            if !lock.read()?.has(Flag::IndexesRevisits) {
                Writer::open_reporting(&lock, &mut on_progress)?.finish()?;
            }
            let store = lock.read()?;
            let workers = Workers::default();
            let report = update_text_index(
                &store,
                TextScope::Everything,
                &workers,
                &mut on_problem,
                &mut on_progress,
            )?;
            total.captures += report.captures;
            total.unreadable += report.unreadable;
            total.rebuilt += report.rebuilt;
        }
        Ok(total)
    }
}

//! A store's text index, as one question finds it. If it turns out to be damaged, pages are read in its place.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warcstore_format::{Error, Problem, Result};
use warcstore_store::{FileId, Store};
use warcstore_text::TextIndex;

use crate::source::{Listeners, Warning};

pub(super) struct Indexed {
    pub store: Store,
    pub index: TextIndex,
    /// The files of which it may lack captures.
    pub lagging: HashSet<FileId>,
    /// The store's state, if it is the source's only one. In a folder, a row's text may rest on the rows of any other.
    pub state: Option<u64>,
    pub listeners: Listeners,
    pub has_failed: AtomicBool,
}

/// That of each store of a source, if it has one.
pub(super) type Shards = Arc<[Option<Indexed>]>;

impl Indexed {
    /// What the index gave, or `None` with a warning if it has failed.
    pub fn unless_damaged<T>(&self, outcome: Result<T>) -> Option<T> {
        if let Err(error) = &outcome
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            self.listeners.warn(&Warning::Unindexed(damage_of(&self.store, error)));
        }
        outcome.ok()
    }
}

pub(super) fn damage_of(store: &Store, error: &Error) -> Problem {
    Problem::new(store.path().to_string_lossy(), None, format!("pages are read, because {error}"))
}

//! The records that a pull has fetched, and not yet ingested.

use std::fs;
use std::path::Path;

/// Where in a store they wait.
pub(crate) const PULL_FOLDER: &str = ".pulling";

pub(crate) fn has_unfinished_pull(store: &Path) -> bool {
    fs::read_dir(store.join(PULL_FOLDER)).is_ok_and(|mut files| files.next().is_some())
}

//! The files outside a store that it has open, or has just failed to open.

use std::sync::Arc;
use std::time::Instant;

use quick_cache::sync::Cache;
use warcstore_format::ReadAt;

use crate::FileId;

/// Files are kept because opening a remote one costs a request. A kept local file does not always hold a descriptor.
const KEPT_FILES: usize = 1024;

#[derive(Clone)]
pub(crate) enum Opening {
    Open(Arc<dyn ReadAt>),
    Failed(String, Instant),
}

pub(crate) struct KeptFiles(pub Cache<FileId, Opening>);

impl Default for KeptFiles {
    fn default() -> KeptFiles {
        KeptFiles(Cache::new(KEPT_FILES))
    }
}

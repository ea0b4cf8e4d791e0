//! A CDX, CDXJ or ZipNum index as a collection, which is opened again when its files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use warcstore_common::is_remote;
use warcstore_format::Result;
use warcstore_format::scan::is_archive_name;
use warcstore_format::text::without_compression;
use warcstore_input::Inputs;
use warcstore_query::{IndexSource, Source};

use crate::http::Log;

pub(super) struct ServedIndex {
    path: PathBuf,
    archives: Vec<PathBuf>,
    log: Log,
    /// The versions of the index's files when they were last opened.
    opened: Mutex<Vec<u128>>,
}

impl ServedIndex {
    pub fn new(path: &Path, archives: &[PathBuf], log: &Log) -> ServedIndex {
        ServedIndex {
            path: path.to_owned(),
            archives: archives.to_vec(),
            log: Arc::clone(log),
            opened: Mutex::default(),
        }
    }

    pub fn open(&self) -> Result<Source> {
        *self.opened.lock() = self.versions();
        let (source, bad_lines) = Source::open_for_serving(&self.path, &self.archives)?;
        bad_lines.iter().for_each(|problem| (self.log)(&problem.to_string()));
        Ok(source)
    }

    pub fn has_changed(&self) -> bool {
        *self.opened.lock() != self.versions()
    }

    /// An index on a server is taken not to change, since asking would cost a request each second.
    fn versions(&self) -> Vec<u128> {
        let found = (!is_remote(&self.path)).then(|| Inputs::find(std::slice::from_ref(&self.path)).ok());
        let files = found.flatten().unwrap_or_default().files;
        let indexes = files.iter().filter(|input| !is_archive_name(&input.name) || files.len() == 1);
        indexes.filter_map(|input| Some(input.open().ok()?.version?.hash)).collect()
    }
}

/// `crawl` for `crawl.cdxj` and for `crawl.cdx.gz`.
pub(super) fn without_extension(name: &str) -> &str {
    let name = without_compression(name);
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

//! Telling by its content what kind of source a path is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_common::{is_remote, is_store};
use warcstore_format::scan::Archive;
use warcstore_format::{Error, Result};
use warcstore_input::cdx_server::CdxServer;
use warcstore_input::{IndexFile, Input, Inputs, shown};
use warcstore_store::{BlockCache, Flag, Members, Store, store_paths};

use crate::source::{CdxIndex, Derivatives, Stores};

#[derive(Clone)]
pub(crate) enum SourceKind {
    Stores(Arc<Stores>),
    Index(Arc<CdxIndex>),
    Server(Arc<CdxServer>),
    Archives(Arc<Inputs>),
    Derivatives(Arc<Derivatives>),
    /// Crawl logs, which have no captures.
    Logs(Arc<[Arc<Input>]>),
}

impl SourceKind {
    pub fn of(path: &Path) -> Result<SourceKind> {
        if let Some(server) = CdxServer::named(path, &[])? {
            return Ok(SourceKind::Server(Arc::new(server)));
        } else if is_store(path) {
            return Ok(SourceKind::of_stores(vec![Store::open(path)?]));
        }
        Members::of(path)?.check()?;
        let inputs = Inputs::find(&[path.to_owned()])?;
        let shards = store_paths(path);
        match (inputs.files.iter().any(|input| input.may_be_archive()), shards.is_empty()) {
            (true, true) => Ok(SourceKind::Archives(Arc::new(inputs))),
            (true, false) => {
                let expected = "one source: it holds both stores and archives, so name one or the other";
                Err(Error::wrong_kind(path, expected))
            }
            (false, false) => SourceKind::of_shards(&shards),
            (false, true) => {
                let files = IndexFile::among(&inputs)?;
                if files.is_empty() {
                    let expected = "a warcstore store, a CDX index or an archive, and holds none";
                    return Err(Error::wrong_kind(shown(path), expected));
                }
                Ok(SourceKind::Index(Arc::new(CdxIndex::new(files, vec![folder_of(path)], false)?)))
            }
        }
    }

    pub fn of_logs(path: &Path) -> Result<SourceKind> {
        // One that cannot be opened counts, so that reading it reports why.
        let may_be_log = |input: &Input| {
            let opened = input.open_for_ranges().or_else(|_| input.open());
            !matches!(opened.and_then(|opened| Archive::open_log(opened.source)), Ok(None))
        };
        let mut files = Inputs::find(&[path.to_owned()])?.files;
        files.retain(|file| may_be_log(file));
        let none = || Error::wrong_kind(shown(path), "a store or a crawl log, and holds none");
        (!files.is_empty()).then(|| SourceKind::Logs(files.into())).ok_or_else(none)
    }

    pub fn of_stores(stores: Vec<Store>) -> SourceKind {
        SourceKind::Stores(Arc::new(Stores::new(stores)))
    }

    pub fn of_shards(paths: &[PathBuf]) -> Result<SourceKind> {
        let cache = BlockCache::default();
        paths.iter().map(|path| Store::open_with(path, &cache)).collect::<Result<_>>().map(Self::of_stores)
    }

    /// Whether any file of the source is at or below a canonical path.
    pub fn reads(&self, target: &Path) -> bool {
        let is_within = |path: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(target));
        let holds_target = |path: &Path| path.canonicalize().is_ok_and(|path| target.starts_with(path));
        match self {
            SourceKind::Stores(stores) => {
                let has_file_within = |store: &Store| {
                    store.has(Flag::HasOutsideFiles)
                        && store
                            .files()
                            .flatten()
                            .any(|file| file.address().is_some_and(|address| address.is_within(target)))
                };
                stores.shards.iter().any(|store| {
                    is_within(store.path()) || holds_target(store.path()) || has_file_within(store)
                })
            }
            SourceKind::Archives(inputs) => {
                inputs.files.iter().any(|input| is_within(Path::new(&input.origin)) && input.may_be_archive())
            }
            SourceKind::Derivatives(read) => {
                read.inputs.files.iter().any(|input| is_within(Path::new(&input.origin)))
            }
            SourceKind::Logs(files) => files.iter().any(|input| is_within(Path::new(&input.origin))),
            SourceKind::Server(server) => server.archives.iter().any(|folder| is_within(folder)),
            SourceKind::Index(index) => index.paths().any(is_within) || index.may_list(target),
        }
    }

    pub fn of_index(path: &Path, archives: Vec<PathBuf>) -> Result<SourceKind> {
        match CdxServer::named(path, &archives)? {
            Some(server) => Ok(SourceKind::Server(Arc::new(server))),
            None => SourceKind::of_index_in(path, archives, true),
        }
    }

    /// Like [`SourceKind::of_index`], but with no `archives` they are looked for beside the index.
    pub fn of_index_beside(path: &Path, archives: &[PathBuf]) -> Result<SourceKind> {
        match archives {
            [] => SourceKind::of_index_in(path, vec![folder_of(path)], false),
            named => SourceKind::of_index(path, named.to_vec()),
        }
    }

    fn of_index_in(path: &Path, archives: Vec<PathBuf>, are_named: bool) -> Result<SourceKind> {
        let files =
            if is_store(path) { Vec::new() } else { IndexFile::among(&Inputs::find(&[path.to_owned()])?)? };
        if files.is_empty() {
            let expected = "a CDX, CDXJ or ZipNum index, which is what --archives goes with";
            return Err(Error::wrong_kind(shown(path), expected));
        }
        archives.iter().try_for_each(|root| Inputs::check(root))?;
        Ok(SourceKind::Index(Arc::new(CdxIndex::new(files, archives, are_named)?)))
    }
}

/// The folder of an index, or the path itself if that is a folder of indexes.
fn folder_of(path: &Path) -> PathBuf {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    if is_remote(path) { folder.to_owned() } else { Path::new(".").join(folder) }
}

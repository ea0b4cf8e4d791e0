//! Mending a corrupt store from the archives that it was made of.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use warcstore_format::scan::Archive;
use warcstore_format::{Error, Result, Slice};
use warcstore_input::{Input, Inputs};
use warcstore_store::{FileId, FileRecord, PrefixHash, Salvage};

use crate::identity::{Candidate, Registry};
use crate::run::Run;

/// How many of the missing archives the error message names.
const MAX_NAMED: usize = 20;

/// A corrupt store, and the inputs from which its corrupt files will be read again.
pub(crate) struct Mending {
    pub salvage: Salvage,
    /// The input for each corrupt file. A file of which nothing was stored needs none.
    corrupt: BTreeMap<FileId, Option<Arc<Input>>>,
    holds_listed_rows: bool,
}

impl Mending {
    /// Fails if an archive that is needed is not among the inputs, or if rows from indexes are lost and none is loaded.
    pub fn plan(salvage: Salvage, inputs: &Inputs, loads_indexes: bool, store: &Path) -> Result<Mending> {
        let holds_listed_rows = salvage.holds_listed_rows();
        let files: Vec<FileRecord> = salvage.files().filter(|file| !salvage.holds(file)).collect();
        let registry = Registry::of(files.iter().cloned().map(Ok))?;
        let mut corrupt: BTreeMap<_, _> = files.iter().map(|file| (file.id, None)).collect();
        for input in inputs.files.iter().filter(|_| !files.is_empty()) {
            // The ingest that follows reports an input that cannot be read.
            let Ok(opened) = input.open() else { continue };
            let Ok(candidate) = Candidate::new(&input.name, &opened.source) else { continue };
            let starts = registry.starts_of(&candidate);
            corrupt.extend(starts.into_iter().flatten().map(|file| (file.id, Some(Arc::clone(input)))));
        }
        let is_lacking =
            |file: &&FileRecord| file.stored.length > 0 && corrupt.get(&file.id).is_some_and(Option::is_none);
        let lacking: Vec<&str> = files.iter().filter(is_lacking).map(|file| &*file.input.name).collect();
        // Archives and indexes cannot be given to one ingest, so if both are needed the archives come first.
        if lacking.is_empty() && (holds_listed_rows || loads_indexes || !files.is_empty()) {
            return Ok(Mending { salvage, corrupt, holds_listed_rows });
        } else if lacking.is_empty() {
            return Err(Error::storage(
                store,
                "it is corrupt, and cannot be mended without its indexes; load them again",
            ));
        }
        let more = if lacking.len() > MAX_NAMED { ", …" } else { "" };
        let names = lacking[..lacking.len().min(MAX_NAMED)].join(", ");
        let message = format!(
            "it is corrupt, and cannot be mended without {names}{more}; give all its corrupt files to one ingest, \
             or give up those that are lost with `remove --file`"
        );
        Err(Error::storage(store, message))
    }

    /// Fills the new store, and says how many files were read again. Each keeps its number and its name.
    pub fn run(mut self, mut run: Run<'_, ()>) -> Result<u64> {
        run.walk.visitor.progress.bytes_total = self.salvage.files().map(|file| file.stored.length).sum();
        for file in self.salvage.files().collect::<Vec<_>>() {
            let loader = &mut run.walk.visitor;
            match self.corrupt.get(&file.id) {
                None => {
                    self.salvage.copy(&file, &mut loader.writer)?;
                    loader.advance(file.stored.length)?;
                }
                Some(None) => loader.writer.save(&file.emptied()).and_then(|()| loader.writer.commit())?,
                Some(Some(input)) => {
                    let failed = |error| Error::io(&input.origin, error);
                    let archive = archive_of(input, &file).map_err(failed)?;
                    let id = file.id;
                    let size = archive.size();
                    let stored = file.stored;
                    let loading = run.prepare(input, &archive, file.emptied()).map_err(failed)?;
                    run.load(archive, loading)?;
                    run.walk.finish()?;
                    let read = run.walk.visitor.registry.get(id).map(|file| file.stored);
                    let is_whole =
                        |read: PrefixHash| read == stored || (read.length == size && size > stored.length);
                    if !read.is_some_and(is_whole) {
                        return Err(failed(io::Error::other("it changed, or could not be read to its end")));
                    }
                }
            }
        }
        self.salvage.copy_listed(self.holds_listed_rows, &mut run.walk.visitor.writer)?;
        self.salvage.finish(run.walk.visitor.writer)?;
        Ok(self.corrupt.values().flatten().count() as u64)
    }
}

/// The part of an input that was stored as `file`. If the input has grown, the ingest that follows adds the rest.
fn archive_of(input: &Input, file: &FileRecord) -> io::Result<Archive> {
    let source = input.open()?.source;
    let size = if source.size() == file.input.size { source.size() } else { file.stored.length };
    let archive = Archive::open(Slice::of(&source, 0..size), &file.input.name)?;
    let archive = archive
        .map_or_else(|| Archive::open_log(Slice::of(&source, 0..size)), |archive| Ok(Some(archive)))?;
    archive.ok_or_else(|| io::Error::other("it is no longer an archive"))
}

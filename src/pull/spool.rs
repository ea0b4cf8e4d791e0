//! The files in which a pull keeps its records until they are ingested.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;
use warcstore_common::is_store;
use warcstore_format::new_record::{framed, write_warcinfo};
use warcstore_format::scan::Archive;
use warcstore_format::{Dialect, LocalFile};
use warcstore_query::parts::SourceParts;

use crate::upkeep::PULL_FOLDER;
use crate::{Error, Ingest, Result, Source, Timestamp};

/// At this size the files are ingested, and become input files of the store.
const FULL_BYTES: u64 = 256 << 20;
/// A larger record waits on disk until it is whole.
const HELD_BYTES: usize = 4 << 20;

pub(super) struct Spool {
    /// Where the records come from, in words.
    pub source: String,
    store: PathBuf,
    folder: PathBuf,
    /// The folder, which is locked so that one pull runs at a time.
    _locked: File,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    warc: Option<File>,
    arc: Option<File>,
    bytes: u64,
}

impl Spool {
    /// Creates the store if need be, and ingests what an earlier run has left.
    pub fn open(store: &Path, source: &Source) -> Result<Spool> {
        if !is_store(store) {
            Ingest::new(Vec::<PathBuf>::new()).run(store)?;
        }
        let source = source.cdx_server().map_or("archives on a disk".to_owned(), ToString::to_string);
        Spool::resume(store, source)
    }

    /// Opens that of an existing store.
    pub fn resume(store: &Path, source: String) -> Result<Spool> {
        let folder = store.join(PULL_FOLDER);
        let locked = fs::create_dir_all(&folder)
            .and_then(|()| File::open(&folder))
            .map_err(|error| Error::io(folder.display(), error))?;
        locked.try_lock().map_err(|_| Error::Locked(store.to_owned()))?;
        let spool =
            Spool { source, store: store.to_owned(), folder, _locked: locked, files: Mutex::default() };
        spool
            .paths()?
            .iter()
            .try_for_each(|path| cut_off_torn_end(path).map_err(|error| spool.failed(error)))?;
        spool.ingest().map(|_| spool)
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::io(self.folder.display(), error)
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.folder).map_err(|error| self.failed(error))?;
        entries.map(|entry| entry.map(|entry| entry.path()).map_err(|error| self.failed(error))).collect()
    }

    /// Appends the gzip members that `write` makes: all of them, or if it fails, none.
    pub fn add(&self, dialect: Dialect, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut members = SpooledTempFile::new(HELD_BYTES);
        write(&mut members)?;
        let mut files = self.files.lock();
        let slot = if dialect == Dialect::Arc { &mut files.arc } else { &mut files.warc };
        let file = match slot {
            Some(file) => file,
            None => slot.insert(self.start_file(dialect).map_err(|error| self.failed(error))?),
        };
        let end = file.stream_position().map_err(|error| self.failed(error))?;
        let copied = members.rewind().and_then(|()| io::copy(&mut members, file));
        let undo = |_: &io::Error| drop(file.set_len(end).and_then(|()| file.seek(io::SeekFrom::Start(end))));
        files.bytes += copied.inspect_err(undo).map_err(|error| self.failed(error))?;
        Ok(())
    }

    fn start_file(&self, dialect: Dialect) -> io::Result<File> {
        let now = Timestamp::now_exactly();
        let extension = if dialect == Dialect::Arc { "arc" } else { "warc" };
        let name = format!("pulled-{now}-{:09}.{extension}.gz", now.subsec_nanos());
        let mut start = Vec::new();
        if dialect == Dialect::Arc {
            let version = "1 0 warcstore\nURL IP-address Archive-date Content-type Archive-length\n\n";
            framed(&mut start, true, |output| {
                write!(output, "filedesc://{name} 0.0.0.0 {now} text/plain {}\n{version}\n", version.len())
            })?;
        } else {
            write_warcinfo(&name, &format!("Pulled from {}", self.source), Timestamp::now(), &mut start)?;
        }
        let mut file = File::create_new(self.folder.join(name))?;
        file.write_all(&start).map(|()| file)
    }

    pub fn is_full(&self) -> bool {
        self.files.lock().bytes >= FULL_BYTES
    }

    /// Moves all records into the store, and says how many captures a takedown has kept out.
    pub fn ingest(&self) -> Result<u64> {
        let mut files = self.files.lock();
        *files = Files::default();
        let paths = self.paths()?;
        if paths.is_empty() {
            return Ok(0);
        }
        let report = Ingest::new(&paths).run(&self.store)?;
        paths.iter().try_for_each(fs::remove_file).map_err(|error| self.failed(error))?;
        Ok(report.withheld_captures)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        // It stays if it has records left.
        drop(fs::remove_dir(&self.folder));
    }
}

/// A run that was killed may have written half a record, which is then fetched again.
fn cut_off_torn_end(path: &Path) -> io::Result<()> {
    let archive = Archive::open(Arc::new(LocalFile::new(File::open(path)?)?), &path.to_string_lossy())?;
    let mut end = 0;
    for piece in archive.iter().flat_map(|archive| archive.pieces_from(0)) {
        let piece = piece?;
        if piece.content.problem().is_some() || piece.content.fingerprint().is_none() {
            break;
        }
        end = piece.end();
    }
    if end == 0 { fs::remove_file(path) } else { File::options().write(true).open(path)?.set_len(end) }
}

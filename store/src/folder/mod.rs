//! The files around the database, which make a folder a store.

pub(crate) mod leases;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use warcstore_common::{check_local, create_folders, is_store, sync_folder_of};
use warcstore_format::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

/// The version of the disk format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 3;

pub(crate) const MARKER: &str = "WARCSTORE";
pub(crate) const COMMITTED: &str = "COMMITTED";
pub(crate) const LEDGER: &str = "LEDGER";
pub(crate) const CORRUPT: &str = "CORRUPT";
const MARKER_TEXT: &str = "warcstore format ";
/// A second line in `WARCSTORE`, by which a store can have the present version before it has been migrated.
const UNMIGRATED: &str = "its rows are of format 1\n";

pub(crate) fn database_path(store: &Path) -> PathBuf {
    store.join("db")
}

/// The size of all the files in a store.
pub(crate) fn size(store: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(store).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|file| file.is_file())
        .map(|file| file.len())
        .sum()
}

/// The format of the store at `store`. Fails if there is none that this build reads.
pub(crate) fn version(store: &Path) -> Result<u32> {
    check_local(store, "a store")?;
    if !store.try_exists().map_err(|error| Error::io(store.display(), error))? {
        return Err(Error::NotFound(store.to_owned()));
    }
    if !is_store(store) {
        return Err(Error::wrong_kind(store, "a warcstore store"));
    }
    let text = match fs::read(store.join(MARKER)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(corrupt(store, format!("its {MARKER} file is missing")));
        }
        text => text.map_err(|error| Error::io(store.display(), error))?,
    };
    let first_line = str::from_utf8(&text).ok().and_then(|text| text.lines().next());
    match first_line.and_then(|line| line.strip_prefix(MARKER_TEXT)?.parse().ok()) {
        Some(2..=FORMAT_VERSION) if text.ends_with(UNMIGRATED.as_bytes()) => Ok(1),
        Some(known @ 1..=FORMAT_VERSION) => Ok(known),
        Some(newer) if newer > FORMAT_VERSION => Err(Error::newer_format(store, newer)),
        _ => Err(corrupt(store, format!("its {MARKER} file is corrupt"))),
    }
}

/// Makes `store` a store, if it does not exist or is an empty folder.
pub(crate) fn create_if_absent(store: &Path) -> Result<()> {
    check_local(store, "a store")?;
    let unusable = || Error::wrong_kind(store, "a warcstore store or an empty folder");
    let created = match fs::read_dir(store) {
        Ok(entries) => {
            let is_ours = |name: &str| name.starts_with(MARKER) || name == "lost+found";
            if is_store(store) {
                return Ok(());
            } else if !entries.flatten().all(|entry| is_ours(&entry.file_name().to_string_lossy())) {
                return Err(unusable());
            }
            write_marker(store)
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => create_beside(store),
        Err(_) if store.is_file() => return Err(unusable()),
        Err(error) => Err(error),
    };
    // Another process may have been creating the same store, and won.
    created.or_else(|error| if is_store(store) { Ok(()) } else { Err(Error::io(store.display(), error)) })
}

fn create_beside(store: &Path) -> io::Result<()> {
    let draft = draft_of(store);
    create_folders(&draft)?;
    write_marker(&draft)?;
    rename_durably(&draft, store)
}

/// Creates the `WARCSTORE` file. One that exists is never replaced, because a writer may hold its lock.
fn write_marker(folder: &Path) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().prefix(MARKER).make_in(folder, |path| File::create_new(path))?;
    writeln!(draft, "{MARKER_TEXT}{FORMAT_VERSION}")?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(folder.join(MARKER)) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => File::open(folder)?.sync_all(),
    }
}

/// The hidden name under which `path` is built. It is always the same, so the leftovers of a crash do not pile up.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.unfinished", path.file_name().unwrap_or_default().to_string_lossy()))
}

pub(crate) fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_folder_of(to)
}

/// Writes this build's format version to `WARCSTORE`. It is written in place, because the writer's lock is on it.
pub(crate) fn update_marker(marker: &File) -> io::Result<()> {
    let text = format!("{MARKER_TEXT}{FORMAT_VERSION}\n");
    marker.write_all_at(text.as_bytes(), 0)?;
    marker.set_len(text.len() as u64)?;
    marker.sync_all()
}

/// Makes earlier releases, which would read its access rules as more open, refuse a store. Unlike a migration, this needs no lock.
pub fn shut_out_earlier_releases(store: &Path) -> Result<()> {
    let text = match version(store)? {
        FORMAT_VERSION => return Ok(()),
        1 => format!("{MARKER_TEXT}{FORMAT_VERSION}\n{UNMIGRATED}"),
        _ => format!("{MARKER_TEXT}{FORMAT_VERSION}\n"),
    };
    let marker = File::options().write(true).open(store.join(MARKER));
    let written =
        marker.and_then(|marker| marker.write_all_at(text.as_bytes(), 0).and_then(|()| marker.sync_all()));
    written.map_err(|error| Error::io(store.display(), error))
}

/// Writes the `CORRUPT` file, which makes the next ingest check the store. A failure is ignored, since a reader may
/// lack write permission; `ingest --mend` forces the same check.
pub(crate) fn note_corruption(store: &Path) {
    let _ =
        fs::write(store.join(CORRUPT), "This store may be corrupt. Ingest its archives again to mend it.\n");
}

/// Writes the `CORRUPT` file, and returns the error to report.
pub(crate) fn corrupt(store: &Path, message: impl std::fmt::Display) -> Error {
    note_corruption(store);
    Error::storage(store, message)
}

/// Replaces a file atomically.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut draft = File::create(draft_of(path))?;
    write(&mut draft)?;
    draft.sync_all()?;
    rename_durably(&draft_of(path), path)
}

/// Treats "not found" as success, for deleting or moving something that may be gone already.
pub(crate) fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The sequence number that the database must have reached. RocksDB takes some damage to its manifest
/// for an unfinished write, and would quietly open an older state.
pub(crate) fn committed(store: &Path) -> Result<u64> {
    let text = match fs::read(store.join(COMMITTED)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        text => text.map_err(|error| Error::io(store.display(), error))?,
    };
    let sequence = str::from_utf8(&text).ok().and_then(|text| text.split(' ').next()?.parse().ok());
    sequence
        .filter(|&sequence| committed_text(sequence).as_bytes() == text)
        .ok_or_else(|| corrupt(store, format!("its {COMMITTED} file is corrupt")))
}

pub(crate) fn record_committed(store: &Path, sequence: u64) -> io::Result<()> {
    replace(&store.join(COMMITTED), |file| file.write_all(committed_text(sequence).as_bytes()))
}

fn committed_text(sequence: u64) -> String {
    format!("{sequence} {:016x}\n", xxh3_64(&sequence.to_be_bytes()))
}

/// The name and size of RocksDB's manifest. One of them changes with every flush and compaction.
pub(crate) fn manifest(store: &Path) -> Option<(String, u64)> {
    let database = database_path(store);
    let name = fs::read_to_string(database.join("CURRENT")).ok()?.trim_end().to_owned();
    let size = fs::metadata(database.join(&name)).ok()?.len();
    Some((name, size))
}

//! Keeping removed bytes for as long as a reader that came before the removal is open.
//!
//! A removal deletes index rows and leaves the bytes to a compaction. Each reader holds a shared lock on
//! the file of the generation in which it came, `STORE/readers/N`. A writer starts a new generation after
//! each removal, and a compaction first locks all the earlier ones. The system releases the lock of a
//! reader that dies. Generation 0 is the database's folder, so a reader never has to create a file.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use warcstore_format::{Error, Result};

use crate::folder;

/// Long enough for a query to end, and for a server to move on to the new state.
const PATIENCE: Duration = Duration::from_secs(5);

/// A reader's claim on the bytes that it can see.
pub(crate) struct Lease {
    _locked: File,
    generation: u64,
}

impl Lease {
    /// Whether a compaction would have to wait for this reader.
    pub fn is_outdated(&self, store: &Path) -> bool {
        newest(store) > self.generation
    }

    /// Returns `None` on a file system without locks. That is safe, since no writer can run there.
    pub fn take(store: &Path) -> Option<Lease> {
        loop {
            let generation = newest(store);
            let file =
                File::open(file_of(store, generation)).ok().filter(|file| file.try_lock_shared().is_ok());
            // A generation is locked or deleted only after a newer one has begun.
            if newest(store) == generation {
                return file.map(|file| Lease { _locked: file, generation });
            }
        }
    }
}

fn folder_of(store: &Path) -> PathBuf {
    store.join("readers")
}

fn file_of(store: &Path, generation: u64) -> PathBuf {
    if generation == 0 { folder::database_path(store) } else { folder_of(store).join(generation.to_string()) }
}

fn outdated_note(store: &Path) -> PathBuf {
    folder_of(store).join("outdated")
}

fn generations(store: &Path) -> impl Iterator<Item = u64> {
    let entries = fs::read_dir(folder_of(store)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).chain([0])
}

fn newest(store: &Path) -> u64 {
    generations(store).max().unwrap_or(0)
}

/// Notes that the open readers can see something that is about to be removed. This is done before the write, so
/// that the next writer knows it even after a crash.
pub(crate) fn outdate(store: &Path) -> io::Result<()> {
    fs::create_dir_all(folder_of(store))?;
    File::create(outdated_note(store)).map(drop)
}

/// Starts a new generation if the present one is outdated. All writes must have been flushed.
pub(crate) fn renew(store: &Path) -> io::Result<()> {
    folder::unless_absent(fs::rename(outdated_note(store), file_of(store, newest(store) + 1)))
}

/// Waits a short while for the readers of earlier generations to close.
pub(crate) fn wait_for_older_readers(store: &Path) -> Result<()> {
    let failed = |error| Error::io(store.display(), error);
    renew(store).map_err(failed)?;
    let newest = newest(store);
    let started = Instant::now();
    for generation in generations(store).filter(|&generation| generation < newest) {
        let path = file_of(store, generation);
        // NFS wants a handle that is open for writing, which a folder cannot have.
        let Ok(file) = File::options().read(true).write(generation > 0).open(&path) else { continue };
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if started.elapsed() > PATIENCE {
                return Err(Error::OlderReader(store.to_owned()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        if generation > 0 {
            fs::remove_file(path).map_err(failed)?;
        }
    }
    Ok(())
}

/// Moves a new store past generation 0, whose lock is on a folder and so does not work on NFS.
pub(crate) fn begin(store: &Path) -> io::Result<()> {
    outdate(store).and_then(|()| renew(store))
}

//! The right to change a store, which one process has at a time.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use warcstore_format::{Error, Result};

use crate::{Store, folder};

/// A store's lock. It lasts until it is dropped or the process ends.
pub struct Lock {
    path: PathBuf,
    pub(crate) marker: File,
}

impl Lock {
    /// Locks a store, which is created if `path` does not exist or is an empty folder.
    pub fn create_or_take(path: &Path) -> Result<Lock> {
        folder::create_if_absent(path)?;
        Lock::take(path)
    }

    /// Locks a store that exists, even a corrupt one. Nothing in it changes.
    pub fn take(path: &Path) -> Result<Lock> {
        match folder::version(path) {
            Ok(_) | Err(Error::Storage { .. }) => {}
            Err(error) => return Err(error),
        }
        let failed = |error| Error::io(path.display(), error);
        let mut options = File::options();
        // NFS gives an exclusive lock only on a handle that is open for writing.
        options.read(true).write(true).create(true).truncate(false);
        let marker = options.open(path.join(folder::MARKER)).map_err(failed)?;
        match marker.try_lock() {
            Ok(()) => Ok(Lock { path: path.to_owned(), marker }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked(path.to_owned())),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    /// The store's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the store for reading.
    pub fn read(&self) -> Result<Store> {
        folder::version(&self.path)?;
        Store::open_locked(&self.path)
    }
}

//! tantivy's folder of files, with two changes. Whatever is read is checked. And its own writes the list of segments so that only its owner can read it,
//! which would shut out a server that runs under another account.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tantivy::Directory;
use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    DirectoryLock, FileHandle, Lock, MmapDirectory, WatchCallback, WatchHandle, WritePtr,
};

use super::checked::{CheckedFile, SummingWriter, check_object, with_checksum};

/// The list of segments.
pub(super) const META: &str = "meta.json";

#[derive(Clone, Debug)]
pub(super) struct SharedDirectory {
    inner: MmapDirectory,
    folder: PathBuf,
}

impl SharedDirectory {
    pub fn open(folder: PathBuf) -> tantivy::Result<SharedDirectory> {
        Ok(SharedDirectory { inner: MmapDirectory::open(&folder)?, folder })
    }
}

impl Directory for SharedDirectory {
    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        let target = self.folder.join(path);
        let draft = self.folder.join(path).with_extension("unfinished");
        let mut file = File::create(&draft)?;
        let data = if path == Path::new(META) { &with_checksum(data) } else { data };
        file.write_all(data).and_then(|()| file.sync_data())?;
        fs::rename(draft, target)
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let data = self.inner.atomic_read(path)?;
        if path == Path::new(META) {
            check_object(&data).map_err(|error| OpenReadError::wrap_io_error(error, path.to_owned()))?;
        }
        Ok(data)
    }

    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let file = self.inner.open_read(path)?.read_bytes().and_then(|bytes| CheckedFile::new(bytes, path));
        Ok(Arc::new(file.map_err(|error| OpenReadError::wrap_io_error(error, path.to_owned()))?))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.inner.delete(path)
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        self.inner.exists(path)
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Ok(BufWriter::new(Box::new(SummingWriter::new(self.inner.open_write(path)?, path))))
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.inner.sync_directory()
    }

    fn acquire_lock(&self, lock: &Lock) -> Result<DirectoryLock, LockError> {
        self.inner.acquire_lock(lock)
    }

    fn watch(&self, callback: WatchCallback) -> tantivy::Result<WatchHandle> {
        self.inner.watch(callback)
    }
}

//! A small file beside a database, with a checksum of all of it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use warcstore_common::StagedFile;
use warcstore_format::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::rows::codec;

/// A file that holds one value and then its checksum. It is replaced whole.
pub struct SideFile(PathBuf);

impl SideFile {
    /// The file of this name in a folder.
    pub fn new(folder: &Path, name: &str) -> SideFile {
        SideFile(folder.join(name))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns `None` if there is no such file.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let bytes = match std::fs::read(&self.0) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            bytes => bytes.map_err(|error| Error::io(self.0.display(), error))?,
        };
        let checked =
            bytes.split_last_chunk().filter(|(value, checksum)| xxh3_64(value).to_be_bytes() == **checksum);
        let value = checked.and_then(|(value, _)| codec::decode(value));
        let corrupt = || Error::storage(&self.0, "this file is corrupt; copy it back from a backup");
        value.map(Some).ok_or_else(corrupt)
    }

    /// It is on disk when this returns.
    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        let mut bytes = codec::encoded(value);
        bytes.extend(xxh3_64(&bytes).to_be_bytes());
        let staged = StagedFile::create(&self.0, true)?;
        staged.file().write_all(&bytes).map_err(|error| Error::io(self.0.display(), error))?;
        staged.publish()
    }
}

//! A second copy of the `files` family, outside the database.
//!
//! Everything else in a store can be made again from its archives, but not the names, the checksums or
//! the removals. With this copy a store can be mended even when its database does not open. The ledger
//! also notes each data file's size and time, so that a change to one is noticed without reading it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use warcstore_format::{Error, Result};

use crate::database::data_files::is_blob;
use crate::rows::codec;
use crate::{Family, KeyRange, Store, folder};

pub(crate) type KeyValue = (Vec<u8>, Vec<u8>);

/// A file's size, and the second and nanosecond of its last change.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct FileState(u64, i64, i64);

impl FileState {
    pub fn of(path: &Path) -> Option<FileState> {
        fs::metadata(path).ok().map(|file| FileState(file.len(), file.mtime(), file.mtime_nsec()))
    }
}

pub(crate) fn rows_of(store: &Store) -> impl Iterator<Item = Result<KeyValue>> + use<> {
    store.rows(Family::Files, KeyRange::with_prefix(&[]), |key, value| Some((key.to_vec(), value.to_vec())))
}

/// The ledger is one zstd frame with a checksum: the list of data files, and then each row.
pub(crate) fn write(store: &Store, data_files: impl Iterator<Item = String>) -> io::Result<()> {
    let database = folder::database_path(store.path());
    let with_state = |name: String| FileState::of(&database.join(&name)).map(|state| (name, state));
    let states: Vec<(String, FileState)> = data_files.filter_map(with_state).collect();
    folder::replace(&store.path().join(folder::LEDGER), |file| {
        let mut output = zstd::Encoder::new(file, 1)?;
        output.include_checksum(true)?;
        output.write_all(&codec::encoded(&states))?;
        rows_of(store).try_for_each(|row| output.write_all(&codec::encoded(&row?)))?;
        output.finish().map(drop)
    })
}

fn open(store: &Path) -> io::Result<(Vec<(String, FileState)>, impl BufRead + use<>)> {
    let mut input = BufReader::new(zstd::Decoder::new(File::open(store.join(folder::LEDGER))?)?);
    Ok((read_item(&mut input)?, input))
}

fn read_item<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    codec::decode_next(input).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

pub(crate) fn read(store: &Path) -> io::Result<Vec<KeyValue>> {
    let mut input = open(store)?.1;
    let mut rows = Vec::new();
    while !input.fill_buf()?.is_empty() {
        rows.push(read_item(&mut input)?);
    }
    Ok(rows)
}

/// Whether something other than RocksDB has changed or deleted a data file since the last writer ended.
pub(crate) fn shows_tampering(store: &Path) -> bool {
    let database = folder::database_path(store);
    // A missing table does not count: compactions delete tables, and a database that lacks one fails to open anyway.
    let has_changed = |(name, state): &(String, FileState)| {
        FileState::of(&database.join(name)).map_or(is_blob(name), |now| now != *state)
    };
    open(store).is_ok_and(|(states, _)| states.iter().any(has_changed))
}

/// Fails if a store's ledger is corrupt. A store has none until a writer has finished.
pub fn check_ledger(store: &Path) -> Result<()> {
    match read(store) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::storage(
            store,
            format!("its {} file is corrupt; the next ingest writes it anew", folder::LEDGER),
        )),
        _ => Ok(()),
    }
}

impl Store {
    /// Whether a command has met corruption in it, or something else has changed its files. Copying a store changes their
    /// dates, so a change does not count if the store was `found_sound` at a later time.
    pub fn shows_corruption(&self, found_sound: Option<SystemTime>) -> bool {
        let files = fs::read_dir(folder::database_path(self.path())).into_iter().flatten().flatten();
        let last_change = files.filter_map(|file| file.metadata().ok()?.modified().ok()).max();
        let is_unchecked = found_sound.is_none() || last_change > found_sound;
        self.path().join(folder::CORRUPT).exists() || (is_unchecked && shows_tampering(self.path()))
    }
}

//! Copying a store, even while it is being written.
//!
//! RocksDB never changes a table or blob file once its manifest lists it. So a manifest, and the files
//! that existed while it was current, are a consistent state. They are really copied: a checkpoint's
//! hard links would share every later flaw of the disk with the original.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use warcstore_format::{Error, Result};

use crate::{Store, folder};

/// Copies the store at `store` to `target`, which must not exist or be an empty folder.
/// The copy appears under that name only when it is complete. Returns its size.
pub fn backup(store: &Path, target: &Path) -> Result<u64> {
    warcstore_format::staged::check_local(target, "a backup")?;
    Store::open(store)?;
    if target.exists() && !fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::wrong_kind(target, "a new path or an empty folder"));
    }
    let failed = |error| Error::io(target.display(), error);
    let draft = folder::draft_of(target);
    let _ = fs::remove_dir_all(&draft);
    let copied = copy_store(store, &draft).map_err(failed).and_then(|size| Store::open(&draft).map(|_| size));
    if copied.is_err() {
        let _ = fs::remove_dir_all(&draft);
        return copied;
    }
    folder::rename_durably(&draft, target).map_err(failed)?;
    copied
}

fn copy_store(store: &Path, draft: &Path) -> io::Result<u64> {
    fs::create_dir_all(draft)?;
    // These go first, so that they never claim more than the database that is copied after them.
    for name in [folder::MARKER, folder::COMMITTED].into_iter().filter(|name| store.join(name).exists()) {
        copy(File::open(store.join(name))?, &draft.join(name))?;
    }
    let (from, to) = (folder::database_path(store), folder::database_path(draft));
    let mut sizes = HashMap::new();
    if from.exists() {
        fs::create_dir(&to)?;
        while !copy_database(store, &from, &to, &mut sizes)? {}
        File::open(&to)?.sync_all()?;
    }
    File::open(draft)?.sync_all()?;
    Ok(sizes.values().sum())
}

/// Copies what is new since the last pass. Returns false if a writer spoiled this one.
fn copy_database(
    store: &Path,
    from: &Path,
    to: &Path,
    sizes: &mut HashMap<OsString, u64>,
) -> io::Result<bool> {
    let Some(manifest) = folder::manifest(store) else {
        return Store::open(store).map(|_| false).map_err(io::Error::from);
    };
    let Some(manifest_file) = open_if_present(&from.join(&manifest.0))? else { return Ok(false) };
    let is_data = |name: &OsString| {
        Path::new(name).extension().is_some_and(|extension| extension == "sst" || extension == "blob")
    };
    let mut names: Vec<OsString> =
        fs::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.retain(is_data);
    if folder::manifest(store).as_ref() != Some(&manifest) {
        return Ok(false);
    }
    // Compaction deletes tables all the time and blob files hardly ever, so the tables go first.
    names.sort_by_key(|name| name.to_string_lossy().ends_with(".blob"));
    let mut is_complete = true;
    let mut previous = std::mem::take(sizes);
    for name in names {
        let copied = previous.remove(&name);
        match open_if_present(&from.join(&name))? {
            Some(file) if Some(file.metadata()?.len()) == copied => {
                sizes.extend(copied.map(|size| (name, size)))
            }
            Some(file) => drop(sizes.insert(name.clone(), copy(file, &to.join(&name))?)),
            None => {
                previous.extend(copied.map(|size| (name, size)));
                is_complete = false;
            }
        }
    }
    previous.keys().try_for_each(|name| fs::remove_file(to.join(name)))?;
    if is_complete {
        copy(manifest_file.take(manifest.1), &to.join(&manifest.0))?;
        copy(format!("{}\n", manifest.0).as_bytes(), &to.join("CURRENT"))?;
    }
    Ok(is_complete)
}

fn open_if_present(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

fn copy(mut from: impl Read, to: &Path) -> io::Result<u64> {
    let mut file = File::create(to)?;
    let size = io::copy(&mut from, &mut file)?;
    file.sync_all()?;
    Ok(size)
}

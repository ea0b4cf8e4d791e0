//! Checking and copying the files of an index.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use warcstore_common::{Error, Result};

use super::directory::META;
use super::folder::{self, failure, folder_of, guarded};
use super::reader::TextIndex;

/// tantivy's list of the files that it may delete.
const MANAGED: &str = ".managed.json";

/// A writer may replace segments during a check or a copy, which then starts again.
const ATTEMPTS: usize = 16;

/// Runs `work` on the list of segments until it succeeds, or fails although the list has not changed.
fn on_one_state<T>(store: &Path, mut work: impl FnMut(&[u8]) -> Result<T>) -> Result<T> {
    let read = || fs::read(folder_of(store).join(META)).map_err(|error| failure(store, error));
    let mut list = read()?;
    for _ in 1..ATTEMPTS {
        match (work(&list), read()?) {
            (Err(_), now) if now != list => list = now,
            (outcome, _) => return outcome,
        }
    }
    work(&list)
}

/// The files of the segments in a list. Each has its segment's id, without the hyphens, for its stem. Of a segment's
/// lists of deleted documents, only the one with the number of its last commit is in use.
fn files_of(store: &Path, list: &[u8]) -> io::Result<Vec<PathBuf>> {
    let list: serde_json::Value = serde_json::from_slice(list)?;
    let segments = list["segments"].as_array().into_iter().flatten();
    let last_deletions: HashMap<String, String> = segments
        .filter_map(|segment| {
            Some((
                segment["segment_id"].as_str()?.replace('-', ""),
                format!("{}.del", segment["deletes"]["opstamp"]),
            ))
        })
        .collect();
    let is_used = |name: &PathBuf| {
        let (id, rest) = name.to_str().and_then(|name| name.split_once('.')).unwrap_or_default();
        last_deletions.get(id).is_some_and(|deletions| rest == deletions || !rest.ends_with(".del"))
    };
    let names = fs::read_dir(folder_of(store))?.map(|entry| entry.map(|entry| entry.file_name().into()));
    names.filter(|name| name.as_ref().map_or(true, is_used)).collect()
}

/// Checks every file of a store's text index against its checksum. A store with no index passes, and so does one whose index
/// is from an earlier release and is not used.
pub fn check_index(store: &Path) -> Result<()> {
    if folder::is_outdated(store) || TextIndex::open(store)?.is_none() {
        return Ok(());
    }
    on_one_state(store, |list| {
        let corrupt = guarded(store, || {
            let index = folder::open(store)?;
            for name in files_of(store, list)? {
                if !index.directory().validate_checksum(&name)? {
                    return Ok(Some(name));
                }
            }
            Ok(None)
        })?;
        corrupt.map_or(Ok(()), |name| Err(failure(store, format!("{} is corrupt", name.display()))))
    })
}

/// Deletes what a killed writer has left, which may hold words that are to be erased, or be in the next writer's way.
pub(super) fn delete_unused_files(store: &Path) -> Result<()> {
    let folder = folder_of(store);
    let delete = || -> io::Result<()> {
        let used = files_of(store, &fs::read(folder.join(META))?)?;
        for entry in fs::read_dir(&folder)? {
            let name = PathBuf::from(entry?.file_name());
            if name != Path::new(META) && name != Path::new(MANAGED) && !used.contains(&name) {
                fs::remove_file(folder.join(name))?;
            }
        }
        Ok(())
    };
    delete().map_err(|error| Error::io(folder.display(), error))
}

/// Copies a store's text index, if it has one, into another store's folder, and checks the copy. Files that the store
/// at `earlier` has too are linked. Returns how many bytes were copied, and how many linked. In place of an index that cannot be used,
/// the other store gets an empty one, which `status` there asks to have filled.
pub fn copy_index(store: &Path, target: &Path, earlier: Option<&Path>) -> Result<(u64, u64)> {
    if !folder::has_index(store) {
        return Ok((0, 0));
    }
    TextIndex::open(store).and_then(|_| copy_sound_index(store, target, earlier)).or_else(|_| {
        folder::create(target).map_err(|error| Error::storage(target, error))?;
        Ok((0, 0))
    })
}

fn copy_sound_index(store: &Path, target: &Path, earlier: Option<&Path>) -> Result<(u64, u64)> {
    let from = folder_of(store);
    let to = folder_of(target);
    let earlier = earlier.filter(|earlier| check_index(earlier).is_ok()).map(folder_of);
    let write = |name: &Path, mut bytes: &mut dyn io::Read| -> io::Result<u64> {
        let mut file = File::create(to.join(name))?;
        let size = io::copy(&mut bytes, &mut file)?;
        file.flush().and_then(|()| file.sync_all()).map(|()| size)
    };
    let copy = |list: &[u8]| -> io::Result<(u64, u64)> {
        let _ = fs::remove_dir_all(&to);
        fs::create_dir_all(&to)?;
        let names = files_of(store, list)?;
        let mut copied = 0;
        let mut linked = 0;
        for name in &names {
            // A segment's file is never changed, and its name is never used again.
            if earlier
                .as_ref()
                .is_some_and(|earlier| fs::hard_link(earlier.join(name), to.join(name)).is_ok())
            {
                linked += to.join(name).metadata()?.len();
            } else {
                copied += write(name, &mut File::open(from.join(name))?)?;
            }
        }
        copied += write(Path::new(MANAGED), &mut &serde_json::to_vec(&names)?[..])?;
        copied += write(Path::new(META), &mut &*list)?;
        File::open(&to)?.sync_all().map(|()| (copied, linked))
    };
    on_one_state(store, |list| {
        let sizes = copy(list).map_err(|error| Error::io(to.display(), error))?;
        check_index(target).map(|()| sizes)
    })
}

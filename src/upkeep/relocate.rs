//! Telling a store that files which it has left in place have moved.

use std::path::Path;
use std::sync::Arc;

use warcstore_input::Address;
use warcstore_store::{FileRecord, Lock, Writer};

use super::{Store, stores_at};
use crate::{Error, Problem, Result};

/// Looking for a remote file costs a request, so only this many are looked for.
const REMOTE_FILES_CHECKED: usize = 20;

/// What [`Store::relocate`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relocation {
    /// The files that have a new address.
    pub files: u64,
    /// Those that are missing there, or too short. Only the first few on a server are looked for.
    pub problems: Vec<Problem>,
}

impl Store {
    /// Gives each file that was left at or below the path or URL `old` the same place below `new`. No file is moved.
    ///
    /// It fails if no file is below `old`. In a folder of stores, running it again finishes an interrupted run.
    pub fn relocate(
        path: impl AsRef<Path>,
        old: impl AsRef<Path>,
        new: impl AsRef<Path>,
    ) -> Result<Relocation> {
        let old = Address::of(old.as_ref())?;
        let new = Address::of(new.as_ref())?;
        let locks: Vec<Lock> =
            stores_at(path.as_ref())?.iter().map(|path| Lock::take(path)).collect::<Result<_>>()?;
        // If `new` is below `old`, a file that is there already must not move again.
        let is_nested = old != new && new.moved(&old, &old).is_some();
        let new_address = |address: &Address| {
            address.moved(&old, &new).filter(|_| !is_nested || address.moved(&new, &new).is_none())
        };
        let mut relocation = Relocation::default();
        let mut remote_checks = 0..REMOTE_FILES_CHECKED;
        for lock in locks.into_iter().map(Arc::new) {
            let mut moved: Vec<FileRecord> = Vec::new();
            for file in lock.read()?.files() {
                let mut file = file?;
                if let Some(outside) = &mut file.outside
                    && let Some(address) = new_address(&outside.address)
                {
                    outside.address = address;
                    moved.push(file);
                }
            }
            if moved.is_empty() {
                continue;
            }
            let mut writer = Writer::open(&lock)?;
            moved.iter().try_for_each(|file| writer.save(file))?;
            writer.commit()?;
            writer.finish()?;
            relocation.files += moved.len() as u64;
            let checked = moved.iter().filter(|_| new.local().is_some() || remote_checks.next().is_some());
            let problem =
                |file: &FileRecord| Some(Problem::new(&file.input.name, None, file.fault_of_place()?));
            relocation.problems.extend(checked.filter_map(problem));
        }
        if relocation.files == 0 {
            let expected = "where the store has left a file, or a folder above one; `warcstore files` shows where they are";
            return Err(Error::wrong_kind(old.to_string(), expected));
        }
        Ok(relocation)
    }
}

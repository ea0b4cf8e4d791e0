//! Keeping subsets in a store, or in a folder of stores.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_format::{Error, Problem, Result};
use warcstore_store::Direction;

use super::{Source, StoreSource};
use crate::select::{Members, Query, Subset};
use crate::source::{Catalog, Rows, Warning};

const FOLDER: &str = "SUBSETS";
const EXTENSION: &str = "jsonl";

/// Whether text can name a subset. No such name is a path.
pub fn is_subset_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

fn files_in(home: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(home.join(FOLDER)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => {
            entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
        }
    };
    let mut files = entries.map_err(|error| Error::io(home.join(FOLDER).display(), error))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    files.sort();
    Ok(files)
}

/// Gives the copy of a store or of a folder of stores its subsets.
pub fn copy_subsets(home: &Path, copy: &Path) -> Result<()> {
    for file in files_in(home)? {
        let target = copy.join(FOLDER).join(file.file_name().unwrap_or_default());
        let copied = fs::create_dir_all(copy.join(FOLDER)).and_then(|()| fs::copy(&file, &target));
        copied
            .and_then(|_| fs::File::open(&target)?.sync_all())
            .map_err(|error| Error::io(target.display(), error))?;
    }
    Ok(())
}

impl Source {
    /// Freezes the captures that a query selects, under a name that is not taken. `selection` says how they were chosen.
    pub fn save_subset(&self, name: &str, query: &Query, selection: &str) -> Result<Subset> {
        let path = self.subset_path(name)?;
        if path.exists() {
            return Err(Error::InvalidArgument(format!(
                "there is a subset {name} already; it never changes, so choose another name or delete it"
            )));
        }
        Subset::write(&path, name, selection, self.query(query)?)
    }

    /// The subsets, in order of their names.
    pub fn subsets(&self) -> Result<Vec<Subset>> {
        let files = self.home().map(files_in).transpose()?.unwrap_or_default();
        files.iter().map(Subset::of_file).collect()
    }

    /// The errors of the subsets whose files do not match their checksums.
    pub fn faulty_subsets(&self) -> Result<Vec<Error>> {
        let files = self.home().map(files_in).transpose()?.unwrap_or_default();
        Ok(files.iter().filter_map(|file| Members::read(file).err()).collect())
    }

    /// The file that holds a subset. It can be published, and [`Query::subset`] takes its path for any source.
    pub fn subset_file(&self, name: &str) -> Result<PathBuf> {
        let path = self.subset_path(name)?;
        let unknown = || {
            Error::InvalidArgument(format!(
                "there is no subset {name}; `warcstore subset STORE list` lists them"
            ))
        };
        if path.exists() { Ok(path) } else { Err(unknown()) }
    }

    /// Deletes a subset. Its captures stay.
    pub fn delete_subset(&self, name: &str) -> Result<()> {
        let path = self.subset_file(name)?;
        fs::remove_file(&path).map_err(|error| Error::io(path.display(), error))
    }

    /// The store, or the folder of the stores.
    fn home(&self) -> Option<&Path> {
        self.opened_at.as_deref().filter(|_| !self.stores().is_empty())
    }

    fn subset_path(&self, name: &str) -> Result<PathBuf> {
        let invalid = |message: String| Err(Error::InvalidArgument(message));
        match self.home() {
            _ if !is_subset_name(name) => {
                invalid(format!("{name:?} cannot name a subset: use letters, digits, hyphens and dots"))
            }
            None => invalid(
                "only a store keeps subsets; for another source, give the path of a subset's file".to_owned(),
            ),
            Some(home) => Ok(home.join(FOLDER).join(format!("{name}.{EXTENSION}"))),
        }
    }

    pub(super) fn members_of(&self, name: &str) -> Result<Arc<Members>> {
        let is_file = name.contains('/') || (name.ends_with(".jsonl") && Path::new(name).exists());
        Members::read(&if is_file { name.into() } else { self.subset_file(name)? }).map(Arc::new)
    }

    /// A subset that is cited must not shrink unnoticed.
    pub(super) fn warn_of_lost(&self, members: &Members, catalog: &Catalog) -> Result<()> {
        let mut rows = Rows::within(&catalog.aside(), members.range.ranges(), Direction::Forward);
        let held = rows.try_fold(0, |count, row| row.map(|row| count + usize::from(members.has(&row))))?;
        if let lost @ 1.. = members.count().saturating_sub(held) {
            let reason =
                format!("{lost} of this subset's {} captures are not in the source", members.count());
            self.listeners.warn(&Warning::Unmatched(Problem::new(&*members.name, None, reason)));
        }
        Ok(())
    }
}

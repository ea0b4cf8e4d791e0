//! Finding, among an index's archives, the record that a line points at.

use std::sync::Arc;

use warcstore_format::{Error, ReadAt, Result};
use warcstore_input::ArchiveFolders;

use crate::source::archive_files::OpenFiles;
use crate::source::line_record::{Found, STALE};
use crate::source::row::Row;

const NO_POSITIONS: &str = "this index has no file names and offsets, so it gives no records";
const NO_FILE: &str = "the file is not among the archives; name their folder with --archives";

pub(super) struct Archives {
    pub folders: ArchiveFolders,
    files: OpenFiles,
}

impl Archives {
    pub fn new(folders: ArchiveFolders) -> Archives {
        Archives { folders, files: OpenFiles::default() }
    }

    /// Finds a row's record. Files can share a name, so each is tried, and one with the line's digest is preferred.
    pub fn find(&self, row: &Row) -> Result<Found> {
        let mut failure = None;
        let mut near_match = None;
        for input in self.folders.files_named(&row.filename) {
            match self.files.open(&input).and_then(|file| Found::read(file, row)) {
                Ok(found) if !found.declares_other_digest(row) => return Ok(found),
                Ok(found) if found.may_have_digest(row).unwrap_or(false) => {
                    _ = near_match.get_or_insert(found)
                }
                Ok(_) => failure = failure.or(Some(Error::Damaged(row.problem(STALE)))),
                Err(error) => failure = failure.or(Some(row.failure(error))),
            }
        }
        let missing = || match &*row.filename {
            "" => Error::InvalidArgument(NO_POSITIONS.to_owned()),
            _ => Error::Damaged(row.problem(NO_FILE)),
        };
        near_match.ok_or_else(|| failure.unwrap_or_else(missing))
    }

    /// The bytes of the archive with this name, unless there is none or the name is ambiguous.
    pub fn bytes_of(&self, name: &str) -> Result<Option<Arc<dyn ReadAt>>> {
        let Some(input) = self.folders.only_file_named(name).filter(|input| input.may_be_archive()) else {
            return Ok(None);
        };
        let file = self.files.open(&input).map_err(|error| Error::io(name, error))?;
        Ok(Some(Arc::clone(&file.source)))
    }
}

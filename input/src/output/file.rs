//! One file of an output.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use walkdir::WalkDir;
use warcstore_common::{StagedFile, TemporaryFolder, is_remote, output_failed};
use warcstore_format::{Error, RangeReader, Result};

use super::bucket::{self, Upload};
use crate::Input;

/// A file that is being written. If it is dropped unpublished, nothing is left.
pub struct OutputFile(Kind);

enum Kind {
    Staged(StagedFile),
    /// It lies in a folder that is hidden as a whole until it is complete.
    InDraft(File),
    Remote(Upload),
}

impl OutputFile {
    /// Starts a file or an S3 object. Fails at once if `path` is taken and may not be overwritten.
    pub fn create(path: &Path, overwrites: bool) -> Result<OutputFile> {
        if is_remote(path) {
            return Ok(OutputFile(Kind::Remote(Upload::start(path, overwrites)?)));
        }
        Ok(OutputFile(Kind::Staged(StagedFile::create(path, overwrites)?)))
    }

    /// Starts a new file within the [draft](super::OutputFolder::draft) of a folder.
    pub fn in_draft(path: &Path) -> Result<OutputFile> {
        if is_remote(path) {
            return OutputFile::create(path, false);
        }
        match path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(path)) {
            Ok(file) => Ok(OutputFile(Kind::InDraft(file))),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists(path.into()))
            }
            Err(error) => Err(Error::io(path.display(), error)),
        }
    }

    /// A folder for work files as large as the output.
    pub fn work_folder(&self) -> Result<TemporaryFolder> {
        match &self.0 {
            Kind::Staged(staged) => staged.work_folder(),
            _ => TemporaryFolder::new(&std::env::temp_dir(), "warcstore-", "").map_err(Error::temporary),
        }
    }

    /// Lets a writer that has to go back, as that of a ZIP does, write the whole file. It gives the file's size.
    pub fn write_seeking(&mut self, write: impl FnOnce(&File) -> Result<()>) -> Result<u64> {
        if let Kind::Staged(staged) = &self.0 {
            write(staged.file())?;
            return Ok(staged.file().metadata().map_err(output_failed)?.len());
        }
        let mut copy = tempfile::tempfile().map_err(Error::temporary)?;
        write(&copy)?;
        copy.rewind().and_then(|()| io::copy(&mut copy, self)).map_err(output_failed)
    }

    /// Makes it appear under its name.
    pub fn publish(self) -> Result<()> {
        match self.0 {
            Kind::Staged(staged) => staged.publish(),
            Kind::InDraft(_) => Ok(()),
            Kind::Remote(upload) => upload.finish(),
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Kind::Staged(staged) => staged.file().write(bytes),
            Kind::InDraft(file) => file.write(bytes),
            Kind::Remote(upload) => Ok(upload.add(bytes).map(|()| bytes.len())?),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The path from a folder, and the size, of each file below it, in order. A folder that does not exist has none.
pub fn files_below(folder: &Path) -> Result<Vec<(String, u64)>> {
    if is_remote(folder) {
        return bucket::list(folder);
    } else if !folder.exists() {
        return Ok(Vec::new());
    }
    let failed = |error: walkdir::Error| Error::io(folder.display(), error.into());
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(failed)?;
        if !entry.file_type().is_dir() {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            files.push((path.to_string_lossy().into_owned(), entry.metadata().map_err(failed)?.len()));
        }
    }
    Ok(files)
}

/// Deletes a file of an output.
pub fn delete_file(path: &Path) -> Result<()> {
    if is_remote(path) {
        return bucket::delete(path);
    }
    fs::remove_file(path).map_err(|error| Error::io(path.display(), error))
}

/// The text of a file that an output keeps about itself.
pub fn read_small_file(path: &Path) -> Result<String> {
    let input = Input::named(path)?;
    let mut text = String::new();
    let read = input
        .open()
        .and_then(|opened| RangeReader::new(opened.source, 0..u64::MAX).read_to_string(&mut text));
    read.map(|_| text).map_err(|error| Error::io(&input.origin, error))
}

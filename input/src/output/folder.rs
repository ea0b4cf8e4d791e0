//! A folder as an output.
//!
//! On this machine it is filled under a hidden name and then renamed. S3 cannot rename, so there two files tell its state:
//! `UNFINISHED` is written first, and `COMPLETE`, which lists all the others, last.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use warcstore_common::{Compression, StagedFolder, is_remote, output_failed};
use warcstore_format::{Error, RangeReader, Result, Timestamp};

use super::{OutputFile, delete_file, files_below, read_small_file, write_uncompressed};
use crate::Input;
use crate::path::stays_inside;

/// The file that marks a folder in S3 as complete.
pub const COMPLETE: &str = "COMPLETE";
/// The file that a folder in S3 has while it is written, and after a run that failed.
pub const UNFINISHED: &str = "UNFINISHED";

/// A folder that is being filled.
pub struct OutputFolder(Kind);

enum Kind {
    Staged(StagedFolder),
    Remote(PathBuf),
}

impl OutputFolder {
    /// Starts the folder. One with content is replaced only if `overwrites` is set and it is an earlier output: it has the file
    /// `signature`, and `is_ours` accepts every path in it. What a failed run has left in S3 is always cleared away.
    pub fn create(
        path: &Path,
        overwrites: bool,
        signature: &str,
        is_ours: &dyn Fn(&str) -> bool,
    ) -> Result<OutputFolder> {
        if !is_remote(path) {
            return Ok(OutputFolder(Kind::Staged(StagedFolder::create(
                path, overwrites, signature, is_ours,
            )?)));
        }
        Compression::refuse(path, "a folder")?;
        let files = files_below(path)?;
        let has = |wanted: &str| files.iter().any(|(name, _)| name == wanted);
        let others =
            || files.iter().map(|(name, _)| &**name).filter(|name| ![COMPLETE, UNFINISHED].contains(name));
        let is_left_over = has(UNFINISHED) && !has(COMPLETE);
        let is_earlier_output = has(COMPLETE) && has(signature);
        if !files.is_empty() && !is_left_over && !overwrites {
            return Err(Error::AlreadyExists(path.to_owned()));
        } else if !files.is_empty() && !((is_left_over || is_earlier_output) && others().all(is_ours)) {
            return Err(Error::wrong_kind(
                path,
                "just an earlier output of this kind, so it is not replaced",
            ));
        }
        write_uncompressed(&path.join(UNFINISHED), true, |file| {
            writeln!(file, "This folder is being written, or the run that wrote it has failed.")
                .map_err(output_failed)
        })?;
        if has(COMPLETE) {
            delete_file(&path.join(COMPLETE))?;
        }
        others().try_for_each(|name| delete_file(&path.join(name)))?;
        Ok(OutputFolder(Kind::Remote(path.to_owned())))
    }

    /// Where its files are to be made, with [`OutputFile::in_draft`].
    pub fn draft(&self) -> PathBuf {
        match &self.0 {
            Kind::Staged(staged) => staged.draft(),
            Kind::Remote(path) => path.clone(),
        }
    }

    /// Makes it appear, or marks it as complete.
    pub fn publish(self) -> Result<()> {
        match self.0 {
            Kind::Staged(staged) => staged.publish(),
            Kind::Remote(path) => mark_complete(&path).and_then(|()| delete_file(&path.join(UNFINISHED))),
        }
    }
}

/// Writes the file that marks a folder in S3 as complete. After a line with the time, it has each file's size and path.
pub fn mark_complete(folder: &Path) -> Result<()> {
    let files = files_below(folder)?;
    write_uncompressed(&folder.join(COMPLETE), true, |list| {
        let now = Timestamp::now_exactly();
        writeln!(list, "Completed at {}, {} ns", now.to_iso(), now.subsec_nanos()).map_err(output_failed)?;
        let mut others = files.iter().filter(|(name, _)| ![COMPLETE, UNFINISHED].contains(&&**name));
        others.try_for_each(|(name, size)| writeln!(list, "{size} {name}")).map_err(output_failed)
    })
}

/// The paths of the complete folders at or below a prefix. That of the prefix itself is empty.
pub fn complete_folders(prefix: &Path) -> Result<Vec<String>> {
    let folder_of = |(name, _): (String, u64)| match name.strip_suffix(COMPLETE)? {
        "" => Some(String::new()),
        start => start.strip_suffix('/').map(str::to_owned),
    };
    Ok(files_below(prefix)?.into_iter().filter_map(folder_of).collect())
}

/// Copies a folder of this machine to a new prefix in S3.
pub fn upload_folder(folder: &Path, target: &Path) -> Result<()> {
    let files = files_below(folder)?;
    let output = OutputFolder::create(target, false, "", &|_| true).map_err(|error| match error {
        Error::AlreadyExists(path) => Error::wrong_kind(path, "a new or an empty folder"),
        other => other,
    })?;
    for (name, _) in &files {
        let path = folder.join(name);
        let mut copy = OutputFile::create(&target.join(name), true)?;
        File::open(&path)
            .and_then(|mut file| io::copy(&mut file, &mut copy))
            .map_err(|error| Error::io(path.display(), error))?;
        copy.publish()?;
    }
    output.publish()
}

/// Copies a complete folder from S3 to a new path. It fails unless each file that was written is there, with its size.
pub fn download_folder(source: &Path, target: &Path) -> Result<()> {
    let list = read_small_file(&source.join(COMPLETE))?;
    let staged = StagedFolder::create(target, false, "", &|_| false)?;
    for line in list.lines().skip(1) {
        let (size, name) = line.split_once(' ').filter(|(_, name)| stays_inside(name)).unwrap_or_default();
        let size: u64 =
            size.parse().map_err(|_| Error::wrong_kind(source.join(COMPLETE), "a list of files"))?;
        let input = Input::named(&source.join(name))?;
        let failed = |error| Error::io(&input.origin, error);
        let bytes = input.open().map_err(failed)?.source;
        if bytes.size() != size {
            return Err(Error::remote(
                &input.origin,
                format!("it has {} bytes, where {size} were written", bytes.size()),
            ));
        }
        let mut copy = OutputFile::in_draft(&staged.draft().join(name))?;
        io::copy(&mut RangeReader::new(bytes, 0..size), &mut copy).map_err(failed)?;
    }
    staged.publish()
}

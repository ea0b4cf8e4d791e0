//! Outputs that appear under their name only when they are complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use crate::compression::Compression;
use crate::paths::check_local;
use crate::temporary::{TemporaryFolder, Tracked};
use crate::{Error, Result};

/// A draft has a hidden name in the same folder, so that publishing is a rename.
pub const DRAFT_PREFIX: &str = ".warcstore-";
const DRAFT_SUFFIX: &str = ".unfinished";

fn folder_of(path: &Path, overwrite: bool) -> Result<&Path> {
    check_local(path, "an output")?;
    if !overwrite && path.symlink_metadata().is_ok() {
        return Err(Error::AlreadyExists(path.to_owned()));
    }
    let folder = parent_of(path);
    create_folders(folder).map_err(|error| Error::io(folder.display(), error))?;
    Ok(folder)
}

/// A hidden temporary folder on the same disk as a path, for work files as large as what is there.
pub fn work_folder_beside(path: &Path) -> Result<TemporaryFolder> {
    TemporaryFolder::new(folder_of(path, true)?, DRAFT_PREFIX, DRAFT_SUFFIX)
        .map_err(|error| Error::io(path.display(), error))
}

/// Syncs the folder that holds a path. Until then, a power cut can undo the creation, renaming or deletion of that path.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(parent_of(path))?.sync_all()
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates a folder and those above it, so that they outlast a power cut.
pub fn create_folders(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> =
        folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(sync_folder_of)
}

/// Syncs a folder and all below it. An export can have millions of files, so Linux is asked for all of them at once.
fn sync_all_below(folder: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(File::open(folder)?)?;
    #[cfg(not(target_os = "linux"))]
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { sync_all_below(&path)? } else { File::open(path)?.sync_all()? }
    }
    File::open(folder)?.sync_all()
}

fn holds_only(folder: &Path, prefix: &str, is_ours: &dyn Fn(&str) -> bool) -> bool {
    let is_expected = |entry: fs::DirEntry| {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder { holds_only(&entry.path(), &format!("{name}/"), is_ours) } else { is_ours(&name) }
    };
    fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_expected)))
}

/// A file that is being written. If it is dropped unpublished, nothing is left.
pub struct StagedFile {
    draft: NamedTempFile,
    _tracked: Tracked,
    path: PathBuf,
    overwrite: bool,
}

impl StagedFile {
    /// Starts the file. Fails at once if `path` is taken and may not be overwritten.
    pub fn create(path: &Path, overwrite: bool) -> Result<StagedFile> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(Error::wrong_kind(path, "an ordinary file that an output could replace"));
        }
        let open = |draft: &Path| File::options().read(true).write(true).create_new(true).open(draft);
        let draft = Builder::new()
            .prefix(DRAFT_PREFIX)
            .suffix(DRAFT_SUFFIX)
            .make_in(folder_of(path, overwrite)?, open)
            .map_err(|error| Error::io(path.display(), error))?;
        Ok(StagedFile { _tracked: Tracked::new(draft.path()), draft, path: path.to_owned(), overwrite })
    }

    /// The file to write to.
    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    /// A temporary folder beside the output, so that work files as large as the output go on the same disk.
    pub fn work_folder(&self) -> Result<TemporaryFolder> {
        work_folder_beside(&self.path)
    }

    /// Syncs the file to disk and renames it to its final name.
    pub fn publish(self) -> Result<()> {
        let failed = |error| Error::io(self.path.display(), error);
        self.draft.as_file().sync_all().map_err(failed)?;
        let persist = if self.overwrite { NamedTempFile::persist } else { NamedTempFile::persist_noclobber };
        persist(self.draft, &self.path).map_err(|failure| failed(failure.error))?;
        sync_folder_of(&self.path).map_err(failed)
    }
}

/// A folder that is being filled. If it is dropped unpublished, nothing is left.
pub struct StagedFolder {
    owner: TemporaryFolder,
    path: PathBuf,
}

impl StagedFolder {
    /// Starts the folder. `path` may be an empty folder. A folder with content is replaced only if `overwrite` is set
    /// and it is an earlier output: it has the file `signature`, and `is_ours` accepts every file path in it.
    pub fn create(
        path: &Path,
        overwrite: bool,
        signature: &str,
        is_ours: &dyn Fn(&str) -> bool,
    ) -> Result<StagedFolder> {
        Compression::refuse(path, "a folder")?;
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        let parent = folder_of(path, overwrite || is_empty)?;
        if path.exists() && !is_empty && !(path.join(signature).exists() && holds_only(path, "", is_ours)) {
            let expected = "just an earlier output of this kind, so it is not replaced";
            return Err(Error::wrong_kind(path, expected));
        }
        let failed = |error| Error::io(path.display(), error);
        let owner = TemporaryFolder::new(parent, DRAFT_PREFIX, DRAFT_SUFFIX).map_err(failed)?;
        let staged = StagedFolder { owner, path: path.to_owned() };
        fs::create_dir(staged.draft()).map_err(failed)?;
        Ok(staged)
    }

    /// The folder to write into.
    pub fn draft(&self) -> PathBuf {
        self.owner.path().join("new")
    }

    /// Renames the draft to its final name. Any earlier output is moved aside, and deleted with the temporary folder.
    pub fn publish(self) -> Result<()> {
        let failed = |error| Error::io(self.path.display(), error);
        sync_all_below(&self.draft()).map_err(failed)?;
        let old = self.owner.path().join("old");
        if self.path.exists() {
            fs::rename(&self.path, &old).map_err(failed)?;
        }
        // If the draft cannot take its place, the earlier output is put back.
        fs::rename(self.draft(), &self.path)
            .inspect_err(|_| drop(fs::rename(&old, &self.path)))
            .and_then(|()| sync_folder_of(&self.path))
            .map_err(failed)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn an_earlier_output_survives_a_failure_to_publish() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("output");
        fs::create_dir(&output)?;
        fs::write(output.join("signature"), "earlier")?;
        let staged = StagedFolder::create(&output, true, "signature", &|_| true)?;
        fs::remove_dir(staged.draft())?;
        assert!(staged.publish().is_err());
        assert_eq!(fs::read_to_string(output.join("signature"))?, "earlier");
        Ok(())
    }
}

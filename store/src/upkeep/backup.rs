//! Copying a store, even while it is being written.
//!
//! RocksDB never changes a table or blob file once its manifest lists it. So a manifest and the files that it lists
//! are a consistent state. They are copied, because hard links would share any later disk damage with the store.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use warcstore_common::{Compression, check_local};
use warcstore_format::{Error, Result};

use crate::database::options::Purpose;
use crate::database::{Database, data_files};
use crate::folder::leases;
use crate::side_files::ledger::FileState;
use crate::{Store, folder};

/// The bytes of a backup's tables and blob files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupSize {
    /// Those that were copied from the store.
    pub copied: u64,
    /// Those that it shares with an earlier backup.
    pub linked: u64,
}

impl BackupSize {
    /// No bytes.
    pub const NONE: BackupSize = BackupSize { copied: 0, linked: 0 };
}

impl std::ops::AddAssign for BackupSize {
    fn add_assign(&mut self, other: BackupSize) {
        self.copied += other.copied;
        self.linked += other.linked;
    }
}

/// Copies what others keep in a store's folder, given the store, its copy and its earlier backup.
pub type CopySideEntries = fn(&Path, &Path, Option<&Path>) -> Result<BackupSize>;

/// Copies `source` to `target`, which must not exist or be an empty folder. `stores` are the source itself, or
/// the stores in it. The copy appears under its name only when it is complete and has passed its checksums.
/// A file that the backup at `earlier` has unchanged is linked to instead. `complete` may add to the copy
/// just before it appears.
pub fn backup(
    source: &Path,
    stores: &[&Path],
    target: &Path,
    earlier: Option<&Path>,
    copy_side_entries: CopySideEntries,
    complete: impl FnOnce(&Path) -> Result<()>,
) -> Result<BackupSize> {
    check_local(target, "a backup")?;
    Compression::refuse(target, "a folder")?;
    if target.exists() && !fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::wrong_kind(target, "a new path or an empty folder"));
    }
    let draft = folder::draft_of(target);
    let _ = fs::remove_dir_all(&draft);
    let mut total = BackupSize::default();
    let copied = stores.iter().try_for_each(|store| {
        let shard = store.strip_prefix(source).unwrap_or(Path::new(""));
        copy_store(
            store,
            &draft.join(shard),
            earlier.map(|earlier| earlier.join(shard)).as_deref(),
            copy_side_entries,
        )
        .map(|size| total += size)
    });
    let publish = || File::open(&draft)?.sync_all().and_then(|()| folder::rename_durably(&draft, target));
    let outcome = copied
        .and_then(|()| complete(&draft))
        .and_then(|()| publish().map_err(|error| Error::io(target.display(), error)));
    outcome.map(|()| total).inspect_err(|_| drop(fs::remove_dir_all(&draft)))
}

fn copy_store(
    store: &Path,
    target: &Path,
    earlier: Option<&Path>,
    copy_side_entries: CopySideEntries,
) -> Result<BackupSize> {
    // An open reader holds a lease, which keeps a compaction from erasing bytes during the copy.
    let _reader = Store::open(store)?;
    // What is derived goes first, so that it is never ahead of the copied database.
    let mut total = copy_side_entries(store, target, earlier)?;
    let checked_copy = |earlier: Option<&Path>| {
        let mut copy =
            Backup { store, target, earlier: earlier.map(folder::database_path), files: HashMap::new() };
        copy.run().map_err(|error| Error::io(target.display(), error))?;
        Ok::<_, Error>(data_files::check(target).map(|()| copy.files))
    };
    // A file can go bad with no change to its size or time. So those that are linked are checked too, and if one of them
    // is bad, all are copied. The store's own are not read for a link, so nothing is linked if it may be corrupt.
    let earlier = earlier.filter(|_| !store.join(folder::CORRUPT).exists());
    let mut files = checked_copy(earlier)?;
    if files.is_err() && earlier.is_some() {
        let cleared = fs::remove_dir_all(folder::database_path(target))
            .and_then(|()| folder::unless_absent(fs::remove_file(target.join(folder::CORRUPT))));
        cleared.map_err(|error| Error::io(target.display(), error))?;
        files = checked_copy(None)?;
    }
    let files = files.map_err(|error| {
        let cause = if let Error::Storage { message, .. } = error { message } else { error.to_string() };
        let cause = cause.replace(&*folder::database_path(target).to_string_lossy(), "db");
        folder::corrupt(store, format!("it is corrupt, so no backup was made; run verify ({cause})"))
    })?;
    files.into_values().for_each(|size| total += size);
    Ok(total)
}

struct Backup<'a> {
    store: &'a Path,
    target: &'a Path,
    /// The database folder of the earlier backup.
    earlier: Option<PathBuf>,
    /// The data files that the target has so far.
    files: HashMap<String, BackupSize>,
}

impl Backup<'_> {
    fn run(&mut self) -> io::Result<()> {
        fs::create_dir_all(self.target)?;
        // `COMMITTED` and the other top-level files go first, so that they are never ahead of the copied database.
        for entry in fs::read_dir(self.store)? {
            let name = entry?.file_name();
            let is_wanted = name != folder::CORRUPT && !name.as_encoded_bytes().starts_with(b".");
            if is_wanted && self.store.join(&name).is_file() && !self.target.join(&name).exists() {
                copy(File::open(self.store.join(&name))?, &self.target.join(&name))?;
            }
        }
        leases::begin(self.target)?;
        if folder::database_path(self.store).exists() {
            fs::create_dir(folder::database_path(self.target))?;
            while !self.copy_database()? {}
            File::open(folder::database_path(self.target))?.sync_all()?;
        }
        File::open(self.target)?.sync_all()
    }

    /// Copies the data files that are new since the last pass. Returns false if a writer made another pass necessary.
    fn copy_database(&mut self) -> io::Result<bool> {
        let from = folder::database_path(self.store);
        let to = folder::database_path(self.target);
        let manifest = folder::manifest(self.store);
        let listed =
            Database::open_for_reading(self.store, Purpose::ReadAll)?.map(|database| database.data_files());
        let (Some((manifest_name, manifest_size)), Some(listed)) = (&manifest, listed.transpose()?) else {
            return Ok(false);
        };
        let manifest_file = File::open(from.join(manifest_name));
        if folder::manifest(self.store) != manifest {
            return Ok(false);
        }
        let mut previous = std::mem::take(&mut self.files);
        let mut is_complete = true;
        for name in listed.into_iter().map(|file| file.name) {
            match previous.remove(&name).map_or_else(|| self.add(&name), Ok) {
                Ok(size) => drop(self.files.insert(name, size)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                Err(_) if folder::manifest(self.store) != manifest => is_complete = false,
                Err(_) => return Err(folder::corrupt(self.store, format!("it lacks its file {name}")).into()),
            }
        }
        previous.keys().try_for_each(|name| fs::remove_file(to.join(name)))?;
        if is_complete {
            copy(manifest_file?.take(*manifest_size), &to.join(manifest_name))?;
            copy(format!("{manifest_name}\n").as_bytes(), &to.join("CURRENT"))?;
        }
        Ok(is_complete)
    }

    fn add(&self, name: &str) -> io::Result<BackupSize> {
        let [from, to] = [self.store, self.target].map(|store| folder::database_path(store).join(name));
        let file = File::open(&from)?;
        let metadata = file.metadata()?;
        let twin = self.earlier.as_ref().map(|earlier| earlier.join(name));
        let twin =
            twin.filter(|twin| FileState::of(twin).is_some_and(|state| Some(state) == FileState::of(&from)));
        // Linking fails across file systems, and then the file is copied instead.
        if twin.is_some_and(|twin| fs::hard_link(twin, &to).is_ok()) {
            return Ok(BackupSize { copied: 0, linked: metadata.len() });
        }
        // The next backup compares modification times to find the files that it can link to.
        copy(file, &to)?.set_modified(metadata.modified()?)?;
        Ok(BackupSize { copied: metadata.len(), linked: 0 })
    }
}

fn copy(mut from: impl Read, to: &Path) -> io::Result<File> {
    let mut file = File::create(to)?;
    io::copy(&mut from, &mut file)?;
    file.sync_all().map(|()| file)
}

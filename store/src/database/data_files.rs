//! The tables and blob files of a database: which are in use, and whether they are sound.

use std::fs;
use std::path::Path;

use warcstore_format::Result;

use crate::database::Database;
use crate::database::checksums::check_blobs;
use crate::database::options::Purpose;
use crate::{Family, folder};

/// A table or a blob file that is in use.
pub(crate) struct DataFile {
    pub name: String,
    pub family: Family,
}

pub(crate) fn is_blob(name: &str) -> bool {
    name.ends_with(".blob")
}

impl Database {
    /// The tables in use, and then the blob files.
    pub fn data_files(&self) -> Result<Vec<DataFile>> {
        let mut files = Vec::new();
        for table in self.db.live_files().map_err(|error| self.error(error))? {
            let family = Family::ALL.into_iter().find(|family| family.name() == table.column_family_name);
            files.extend(family.map(|family| DataFile { name: table.name.replace('/', ""), family }));
        }
        for family in Family::ALL.into_iter().filter(|family| family.holds_bytes()) {
            files.extend(self.blob_names(family)?.into_iter().map(|name| DataFile { name, family }));
        }
        Ok(files)
    }

    /// RocksDB lists its blob files only in text meant for people. A writer deletes the files that are not listed,
    /// so the number of names is checked against RocksDB's own count.
    fn blob_names(&self, family: Family) -> Result<Vec<String>> {
        // A compaction that ends between the two calls makes them disagree, so they are tried a few times.
        for _ in 0..8 {
            let text = self.db.property_value_cf(self.family(family)?, "rocksdb.sstables");
            let text = text.map_err(|error| self.error(error))?.unwrap_or_default();
            let number =
                |line: &str| line.strip_prefix("blob_file_number: ")?.split(' ').next()?.parse::<u64>().ok();
            let names: Vec<String> =
                text.lines().filter_map(number).map(|number| format!("{number:06}.blob")).collect();
            if names.len() as u64 == self.property(family, "rocksdb.num-blob-files")? {
                return Ok(names);
            }
        }
        Err(self.error("RocksDB does not say which blob files it uses"))
    }
}

/// Checks every table and blob file of a store against their checksums.
pub(crate) fn check(store: &Path) -> Result<()> {
    let Some(database) = Database::open_for_reading(store, Purpose::ReadAll)? else { return Ok(()) };
    database.check_tables()?;
    for file in database.data_files()?.iter().filter(|file| is_blob(&file.name)) {
        let path = folder::database_path(store).join(&file.name);
        check_blobs(&path, file.family)
            .map_err(|error| database.error(format!("{}: {error}", path.display())))?;
    }
    Ok(())
}

/// The names of all the blob files in a store's folder, whether in use or not.
pub(crate) fn blobs_on_disk(store: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder::database_path(store)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_blob(name)).collect()
}

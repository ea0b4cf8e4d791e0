//! Making RocksDB write a family's files anew, which is what frees the room of deleted values.

use std::collections::HashSet;

use rocksdb::{BottommostLevelCompaction, CompactOptions};
use warcstore_format::Result;

use crate::Family;
use crate::database::Database;
use crate::database::data_files::{DataFile, is_blob};

/// After a pack, dead values may take up one part in this many of a family's blob files.
const TOLERATED_WASTE: u64 = 50;

/// Rewrites all of a family, in a database that was opened to compact.
pub(crate) fn everything(database: &Database, family: Family) -> Result<()> {
    replace(database, family, |_| true)
}

/// Frees the room of the values that recipes have replaced. `old` are the files from before the new blocks.
pub(crate) fn reclaim(database: &Database, family: Family, old: &[DataFile]) -> Result<()> {
    // Merging the tables shows which blob files are all dead, and those go without being read.
    replace(database, family, |name| !is_blob(name))?;
    let waste = database.property(family, "rocksdb.live-blob-file-garbage-size")?;
    if waste * TOLERATED_WASTE <= database.property(family, "rocksdb.live-blob-file-size")? {
        return Ok(());
    }
    // The records that stay keep their files alive. They are moved out, and the new blocks are left where they are.
    let old: HashSet<&str> = old.iter().map(|file| &*file.name).collect();
    let blobs = names(database, family, is_blob)?;
    let old_blobs = blobs.iter().filter(|name| old.contains(name.as_str())).count();
    let oldest_share = ((old_blobs as f64 + 0.5) / blobs.len() as f64).min(1.0).to_string();
    let collect = |is_on: &str| {
        let options = [
            ("enable_blob_garbage_collection", is_on),
            ("blob_garbage_collection_age_cutoff", &oldest_share),
        ];
        database.db.set_options_cf(database.family(family)?, &options).map_err(|error| database.error(error))
    };
    collect("true")?;
    replace(database, family, |name| !is_blob(name))?;
    collect("false")
}

fn names(database: &Database, family: Family, is_wanted: impl Fn(&str) -> bool) -> Result<HashSet<String>> {
    let of_family = database.data_files()?.into_iter().filter(|file| file.family == family);
    Ok(of_family.map(|file| file.name).filter(|name| is_wanted(name)).collect())
}

/// Compacts a family. The Rust binding drops the status, so this checks that none of the files that must go is left.
fn replace(database: &Database, family: Family, must_go: fn(&str) -> bool) -> Result<()> {
    let mut options = CompactOptions::default();
    options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
    let old = names(database, family, must_go)?;
    // A table may first be moved down unchanged, and is then rewritten by a second pass.
    for _ in 0..2 {
        database.db.compact_range_cf_opt(database.family(family)?, None::<&[u8]>, None::<&[u8]>, &options);
        if names(database, family, must_go)?.is_disjoint(&old) {
            return Ok(());
        }
    }
    Err(database.error(
        "it could not be rewritten: either the disk is full, or it is corrupt, which `verify` would show",
    ))
}

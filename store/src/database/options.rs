//! RocksDB's settings, in one place for writers and readers.

use std::sync::Arc;

use quick_cache::Weighter;
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamilyDescriptor, DBCompressionType, LogLevel,
    MemtableFactory, Options,
};

use crate::Family;
use crate::rows::blocks::Block;
use crate::rows::recipes::BlockId;

/// What a database is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    ReadIndex,
    ReadBytes,
    /// Listing and checking the files of every family.
    ReadAll,
    Write,
    Compact,
    /// Writing large values, and reading them back at once.
    Pack,
    /// Written and read by one process, and thrown away.
    Scratch,
}

impl Purpose {
    pub fn writes(self) -> bool {
        !matches!(self, Purpose::ReadIndex | Purpose::ReadBytes | Purpose::ReadAll)
    }

    pub fn opens(self, family: Family) -> bool {
        match self {
            Purpose::ReadIndex => !family.holds_bytes(),
            Purpose::ReadBytes => family.holds_bytes() || family == Family::Files,
            _ => true,
        }
    }
}

const BLOCK_CACHE_BYTES: usize = 64 << 20;
const PACKED_CACHE_BYTES: u64 = 64 << 20;

/// The memory for blocks, both of tables and of packed records. Stores that are read as one share it, so that it does
/// not grow with their number.
#[derive(Clone)]
pub struct BlockCache {
    tables: Cache,
    /// By the serial number of an open store.
    pub(crate) packed: Arc<quick_cache::sync::Cache<(u64, BlockId), Arc<Block>, BySize>>,
}

impl Default for BlockCache {
    fn default() -> BlockCache {
        // So few items are expected that the cache stays in one shard, where the largest block fits.
        let packed = quick_cache::sync::Cache::with_weighter(48, PACKED_CACHE_BYTES, BySize);
        BlockCache { tables: Cache::new_lru_cache(BLOCK_CACHE_BYTES), packed: Arc::new(packed) }
    }
}

#[derive(Clone)]
pub(crate) struct BySize;

impl<K> Weighter<K, Arc<Block>> for BySize {
    fn weight(&self, _: &K, block: &Arc<Block>) -> u64 {
        block.size() as u64 + 1024
    }
}

/// The limit for all memtables together. About as much memory again can be in use while they are flushed.
const MEMTABLE_BYTES: usize = 96 << 20;

/// Merges about four runs of one size at a time. A row is then rewritten a few times as the store grows, where levels would
/// rewrite it a dozen times. Rows are hardly ever replaced, so no merge is needed just to regain space.
const TIERED: &str = "compaction_style=kCompactionStyleUniversal;periodic_compaction_seconds=0;\
    level0_slowdown_writes_trigger=40;level0_stop_writes_trigger=60;compaction_options_universal=\
    {min_merge_width=4;size_ratio=30;max_read_amp=16;max_size_amplification_percent=100000}";

/// A line has some hundred bytes, so a block must be large for zstd to find what lines share.
pub(crate) const FOR_LOGS: [(&str, &str); 3] = [
    ("compression", "kZSTD"),
    ("compression_opts", "{level=1}"),
    ("block_based_table_factory", "{block_size=32768;block_restart_interval=64}"),
];

/// Below this, a blob's own header and copy of the key cost more than compacting the value does.
const MIN_BLOB_BYTES: u64 = 1024;

pub(crate) fn database(purpose: Purpose) -> Result<Options, rocksdb::Error> {
    let scratch = purpose == Purpose::Scratch;
    let mut options =
        Options::default().get_options_from_string(format!("avoid_flush_during_shutdown={scratch}"))?;
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(1);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options.set_skip_stats_update_on_db_open(true);
    options.set_max_file_opening_threads(1);
    // An index reader keeps every table open, so that a writer's compactions cannot take one away.
    // There are too many blob files for that, and a process may have several stores open.
    let allowed = rlimit::Resource::NOFILE.get_soft().unwrap_or(1024);
    let max_open_files = if purpose == Purpose::ReadIndex { -1 } else { (allowed / 8).clamp(32, 512) as i32 };
    options.set_max_open_files(max_open_files);
    if purpose.writes() {
        // With no write-ahead log, this is what keeps the families consistent after a crash.
        options.set_atomic_flush(true);
        options.set_db_write_buffer_size(MEMTABLE_BYTES);
        options.set_allow_concurrent_memtable_write(false);
        options.set_max_background_jobs(4);
        // Readers replay the whole manifest at each open.
        options.set_max_manifest_file_size(1 << 20);
        // Writing data out while files grow leaves little to wait for when they are synced.
        options.set_bytes_per_sync(4 << 20);
    }
    Ok(options)
}

/// RocksDB may start to merge tables as it opens, so it must know by then whether the store `has_loaded_rows`.
pub(crate) fn families(
    purpose: Purpose,
    cache: &BlockCache,
    has_loaded_rows: bool,
) -> Result<Vec<ColumnFamilyDescriptor>, rocksdb::Error> {
    let describe = |family: Family| {
        let mut options = of_family(family, purpose, cache)?;
        if has_loaded_rows && [Family::Captures, Family::Lookup].contains(&family) {
            // Compressing so tightly is slow, so these tables are merged less often.
            let settings = format!("{};compaction_options_universal={{min_merge_width=12}}", tight(family));
            options = options.get_options_from_string(settings)?;
        }
        Ok(ColumnFamilyDescriptor::new(family.name(), options))
    };
    Family::ALL.into_iter().filter(|&family| purpose.opens(family)).map(describe).collect()
}

/// How the rows from index lines are compressed, as settings for RocksDB. There may be billions.
///
/// Large blocks and a dictionary take a sixth off their size. A look-up reads one block of `captures`, so a larger one costs it
/// little. Those of `lookup` stay smaller, since `verify` reads one for each row.
fn tight(family: Family) -> String {
    let (dictionary_bytes, table) = match family {
        Family::Lookup => (128 << 10, "{block_size=16384;block_restart_interval=256}"),
        _ => (32 << 10, "{block_size=32768;block_restart_interval=64}"),
    };
    let compression = format!("{{level=5;max_dict_bytes={dictionary_bytes};max_dict_buffer_bytes=8000000}}");
    format!("compression=kZSTD;compression_opts={compression};block_based_table_factory={table}")
}

/// The settings for the tables that a load of index lines writes.
pub(crate) fn loaded_tables(family: Family) -> Result<Options, rocksdb::Error> {
    let mut options = of_family(family, Purpose::Write, &BlockCache::default())?;
    // They are read by range, and so have no use for a Bloom filter.
    options
        .get_options_from_string(tight(family))?
        .get_options_from_string("block_based_table_factory={filter_policy=nullptr}")
}

fn of_family(family: Family, purpose: Purpose, cache: &BlockCache) -> Result<Options, rocksdb::Error> {
    let mut options = Options::default();
    if family.holds_bytes() && purpose == Purpose::Write {
        // Large values go straight to their blob file, which saves copying each through the memtable.
        options = options.get_options_from_string("enable_blob_files=true;enable_blob_direct_write=true")?;
    }
    // Layout and Records are written in key order, and so are moved down the levels without being rewritten.
    let is_scattered = ![Family::Files, Family::Layout, Family::Records].contains(&family);
    if (is_scattered && purpose == Purpose::Write) || (family.holds_bytes() && purpose == Purpose::Pack) {
        options = options.get_options_from_string(TIERED)?;
    }
    if purpose == Purpose::Write && (family.holds_bytes() || family == Family::Lookup) {
        // Every query reads each run of `captures`. These have filters or are seldom read, so more runs cost less than merging does.
        options = options
            .get_options_from_string("compaction_options_universal={min_merge_width=12;max_read_amp=24}")?;
    }
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&cache.tables);
    // A partitioned index is read as needed, which keeps opening quick and memory flat in a large store.
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_cache_index_and_filter_blocks(true);
    table.set_block_size(if family.holds_bytes() { 4 << 10 } else { 8 << 10 });
    // A Bloom filter lets a look-up by key skip the tables that lack the key. `lookup` is read by range.
    if family != Family::Lookup {
        table.set_bloom_filter(10.0, false);
        table.set_partition_filters(true);
    }
    options.set_block_based_table_factory(&table);
    // Hashes, gzip members and the chunks of runs do not compress.
    let compresses = ![Family::Lookup, Family::Runs].contains(&family) && !family.holds_bytes();
    options.set_compression_type(match purpose {
        _ if compresses => DBCompressionType::Lz4,
        // Recipes are much alike.
        Purpose::Pack | Purpose::Compact if family.holds_bytes() => DBCompressionType::Zstd,
        _ => DBCompressionType::None,
    });
    options.set_write_buffer_size(MEMTABLE_BYTES);
    options.set_max_write_buffer_number(3);
    // Layout and Records are written in key order, which the default skip list handles quickly. The others are not.
    if purpose == Purpose::Write && ![Family::Layout, Family::Records].contains(&family) {
        // Sorting once at the flush costs less than keeping a skip list. The writer reads only after a flush.
        options.set_memtable_factory(MemtableFactory::Vector);
    }
    if is_scattered && !family.holds_bytes() {
        // Each command opens every table of these families, so they must be few.
        options.set_target_file_size_base(1 << 30);
    }
    // The base level is kept small, since all of it is merged again after every few flushes, which are small too.
    options.set_max_bytes_for_level_base(64 << 20);
    // Nothing here expires, so age is no reason to compact.
    options.set_ttl(0);
    if family.holds_bytes() {
        options.set_enable_blob_files(true);
        options.set_min_blob_size(MIN_BLOB_BYTES);
        // Garbage collection of all blob files is what erases removed bytes and puts the rest in key order.
        options.set_enable_blob_gc(purpose == Purpose::Compact);
        options.set_blob_gc_age_cutoff(1.0);
    }
    let is_left_alone = purpose == Purpose::Pack && is_scattered && !family.holds_bytes();
    options.set_disable_auto_compactions(purpose == Purpose::Compact || is_left_alone);
    Ok(options)
}

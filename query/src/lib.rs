//! Queries, and the sources that answer them.
//!
//! Each folder uses only those before it: `source`, `capture`, `field`, `text`, `select`, `output`, `open`, `diff` and `crawl`.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod capture;
mod crawl;
mod diff;
mod field;
mod open;
mod output;
mod select;
mod source;
mod text;

pub use capture::{
    Capture, CaptureMemory, CaptureRecords, CaptureResponse, FileOrder, FiledRecord, JoinedFile, domain_of,
};
pub use crawl::{
    Fetch, FetchField, FetchGroup, FetchOutcome, FetchQuery, LinePlace, SeedOutcome, SeedReport, StoredLines,
    Trap, TrapFinder,
};
pub use diff::{Difference, Differences, Edit, Fate, edits_between, is_unchanged};
pub use field::{Field, FieldType, download_name, headers_json, split_fields, text_of};
pub use open::{
    Hit, Hits, IndexSource, Purpose, Relative, Replaying, RuledSource, Search, Source, StoreSource,
    check_output, covered_by, erase_from_subsets, faults_of_subsets, is_subset_name, keys_of_rule,
    migrate_subsets, subset_files, take_subset,
};
pub use output::{Format, RowWriter, index_line, post_index_line, push_ascii_object, push_words};
pub use select::{
    Captures, IntoPeriod, MAX_CANDIDATES, Match, OptionValue, Partition, Query, SelectionOption, Spelling,
    Subset,
};
pub use source::{MemoryBudget, Statistics, Warning};
pub use text::{TextIndexReport, TextScope, erase_text, text_index_lag, update_text_index};

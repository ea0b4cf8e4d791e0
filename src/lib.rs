//! An embedded store for web archives.
//!
//! [`Ingest`] loads WARC, ARC and WACZ files into a store, and [`Pull`] copies captures from a public archive. A [`Source`] runs a [`Query`] and gives
//! [`Capture`]s, whose bodies are read only if they are asked for. [`Search`] ranks them by their words.
//! [`Store`] looks after a store, and [`Rules`] say who may see what.
//!
//! ```no_run
//! use warcstore::{Ingest, Query, Source};
//!
//! warcstore::init();
//! Ingest::new(["crawls/"]).run("my-store")?;
//! let source = Source::open("my-store")?;
//! for capture in source.query(&Query::url("*.example.com").mime("text/html").from("2008").to("2009"))? {
//!     let capture = capture?;
//!     println!("{} {} {:?}", capture.time(), capture.url(), capture.body()?.map(<[u8]>::len));
//! }
//! # Ok::<(), warcstore::Error>(())
//! ```
//!
//! The `warcstore-*` crates that this one is built from are internal, and may change.

// The command line is written as any program that uses this library would be.
extern crate self as warcstore;

mod bench;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod counted;
mod helpers;
mod ingest;
mod pull;
mod rules;
pub mod tables;
mod upkeep;

pub use bench::{Bench, BenchReport};
pub use counted::counted;
pub use helpers::{delete_temporary_files, init};
pub use ingest::Ingest;
pub use pull::{Pull, PullReport};
pub use rules::{NewRule, Rules, Verdict};
pub use serde_json::Value;
pub use upkeep::{
    Backup, Belonging, Checksum, Compact, DiskUse, FileState, Finding, LoggedRemoval, Merge, MergeReport,
    Pack, PackReport, Relocation, Removal, RestoredFile, Status, Store, StoredFile, Verification, Verify,
};
pub use warcstore_common::{Progress, output_failed, printable};
pub use warcstore_crawl::{
    Fetch, FetchField, FetchGroup, FetchOutcome, FetchQuery, SeedOutcome, SeedReport, Trap, coverage,
    has_crawl_log,
};
pub use warcstore_export::{
    Completeness, Export, ExportFormat, ExportReport, Graph, GraphReport, Group, Index, IndexFormat,
    IndexReport, Level, LinkKind, Stats, Tally, Term, Terms, write_index_lines,
};
pub use warcstore_format::surt::surt;
pub use warcstore_format::text::escape_html;
pub use warcstore_format::{
    CaptureId, CaptureType, Error, Headers, InvalidTime, Period, Problem, Result, Timestamp,
};
pub use warcstore_ingest::IngestReport;
pub use warcstore_input::UrlList;
pub use warcstore_input::output::write_output;
pub use warcstore_query::{
    Capture, Captures, Difference, Differences, Distinct, Edit, Explanation, Fate, Field, FieldType,
    IntoPeriod, JoinedFile, Match, OptionValue, Query, Reader, Relative, SelectionOption, Source, Statistics,
    Subset, Warning,
};
pub use warcstore_rules::{Access, Age, Change, LoggedChange, Rule};
pub use warcstore_search::{Hit, Hits, Search, ShowingPage, TextIndexReport};
#[cfg(feature = "serve")]
pub use warcstore_serve::{Downloads, Server};
pub use warcstore_store::{BackupSize, FORMAT_VERSION, Label, RemovalId, RemovalKind};
pub use warcstore_table::{Chosen, Fields, Format, Heading, RowWriter, Table};
pub use warcstore_text::Snippet;

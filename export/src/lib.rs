//! Files made from a query's captures.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod archive;
#[cfg(feature = "parquet")]
mod corpus;
#[cfg(feature = "parquet")]
mod dataset;
mod export;
mod files;
mod formats;
mod graph;
mod index;
mod job;
mod link_kind;
mod output;
#[cfg(feature = "rewrite")]
pub mod rewrite;
#[cfg(feature = "rewrite")]
mod site;
mod stats;
mod table;
mod terms;
mod vectors;

pub use archive::wacz::write_wacz;
pub use archive::warc::write_records_of;
pub use export::{Export, ExportReport};
pub use formats::ExportFormat;
pub use graph::{Completeness, Graph, GraphReport, Level};
pub use index::{
    Index, IndexFormat, IndexReport, index_line, post_index_line, push_ascii_object, push_words,
    write_index_lines,
};
pub use job::is_restricted;
pub use link_kind::LinkKind;
pub use stats::{Group, Stats, Tally};
pub use table::links::{Link, links};
pub use terms::{Term, Terms};

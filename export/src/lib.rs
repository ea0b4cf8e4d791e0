//! Files made from a query's captures.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod archive;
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
mod stats;
mod table;
mod terms;

pub use archive::wacz::write_wacz;
pub use export::{Export, ExportReport};
pub use formats::ExportFormat;
pub use graph::{Completeness, Graph, GraphReport, Level};
pub use index::{Index, IndexFormat, IndexReport};
pub use link_kind::LinkKind;
pub use stats::{Dimension, Group, Stats, Tally};
#[cfg(feature = "parquet")]
pub use table::arrow::Batches;
pub use terms::{Term, Terms};

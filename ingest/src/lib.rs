//! Loading archives into a store: checking them, recognising the ones it has, and committing
//! in order.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

pub mod fixity;
mod identity;
mod in_place;
mod indexes;
mod ingest;
mod loader;
mod logs;
mod mend;
mod readmit;
mod report;
mod resume;
mod run;

pub use ingest::{IngestJob, IngestSettings, Observer, ScratchIndex};
pub use logs::record_in_origin;
pub use readmit::Readmit;
pub use report::IngestReport;

//! Loading archives into a store: finding them, recognising the ones it has, and committing in order.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod ingest;
mod input;
mod loader;
mod names;
mod registry;
mod report;

pub use ingest::{Ingest, Observer, ScratchIndex};
pub use input::{Input, Inputs, Opened, stamp};
pub use names::{Names, finished_name};
pub use report::{IngestReport, Progress};

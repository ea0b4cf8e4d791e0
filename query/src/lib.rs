//! Queries, and the sources that answer them.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod body;
mod capture;
mod catalog;
mod companion;
mod context;
mod cursor;
mod field;
mod filter;
mod notes;
mod output;
mod pattern;
mod plan;
mod query;
mod recognise;
mod results;
mod revisit;
mod scope;
mod selection;
mod source;
mod stages;

pub use capture::Capture;
pub use context::{Statistics, Warning};
pub use field::Field;
pub use output::{Format, RowWriter};
pub use query::{IntoPeriod, Query};
pub use results::Captures;
pub use scope::Match;
pub use source::Source;

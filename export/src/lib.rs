//! Files made from a query's captures.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod index;
mod zipnum;

pub use index::{Index, IndexFormat, IndexReport};

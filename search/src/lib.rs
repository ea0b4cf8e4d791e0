//! Ranking the captures that have some words, and keeping the text indexes that make this quick.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod indexing;
mod ranking;

pub use indexing::{TextIndexReport, TextScope, erase_text, text_index_lag, update_text_index};
pub use ranking::{Hit, Hits, Search};

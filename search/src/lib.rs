//! Ranking the captures that have some words, and keeping the text indexes that make this quick.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod hits;
mod indexing;
mod pages;
mod pictures;
mod search;
mod shown;

pub use hits::{Hit, Hits, ShowingPage};
pub use indexing::{
    TextIndexReport, TextScope, erase_text, text_index_lag, update_text_column, update_text_index,
};
pub use search::Search;
pub use warcstore_text::{Snippet, Typed};

//! Searching the words of captures: with a store's text index where that knows a capture, and otherwise by reading it.

mod build;
mod holder;
mod narrow;
mod test;

pub use build::{TextIndexReport, TextScope, erase_text, update_text_index};
pub use holder::text_index_lag;
pub(crate) use narrow::urls_to_try;
pub(crate) use test::{Judgement, TextTest};

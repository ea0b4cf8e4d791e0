//! Testing the words of captures: with a store's text index where that knows a capture, and otherwise by reading it.

mod holder;
mod indexed;
mod narrow;
mod rendered;
mod test;

pub use holder::{Holder, extent, lagging_files};
pub(crate) use narrow::urls_to_try;
pub use test::{Judgement, TextTest};

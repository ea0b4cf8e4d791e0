//! Words, the questions that are asked about them, and two ways to answer: by reading a text, and from an index.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod index;
mod question;
mod reading;
mod score;
mod snippet;
mod syntax;
mod vocabulary;
mod words;

pub use index::{
    Coverage, Extracted, Holding, Language, Name, Scores, TextIndex, TextWriter, check_index, copy_index,
    has_index, is_outdated,
};
pub use question::Question;
pub use reading::Evidence;
pub use score::Corpus;
pub use snippet::Snippet;
pub use vocabulary::Vocabulary;

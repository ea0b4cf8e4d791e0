//! pywb's files of rules, whose lines are `KEY - {"access": …}`.

mod read;
mod restriction;
mod write;

pub use read::read;
pub(crate) use write::write;

/// pywb's key for everything.
const EVERYTHING: &str = "*,";
const IGNORING_EMBARGO: &str = "allow_ignore_embargo";

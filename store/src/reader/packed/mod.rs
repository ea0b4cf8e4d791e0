//! Packed records: reading them, and keeping track of the blocks that they share.
//!
//! A packed record is cut into its heads and its body, which are entries of blocks. A recipe takes the place of its
//! first chunk, and it has no other chunks. No row of the index changes.

pub(crate) mod member;
mod read;
pub(crate) mod references;
mod usage;

//! What every layer of warcstore needs: errors, sorting on disk, ordered parallel jobs and temporary files.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod compression;
mod contained;
mod error;
pub mod helpers;
mod ordered;
mod paths;
mod problem;
mod progress;
mod sort;
mod staged;
mod temporary;

pub use compression::Compression;
pub use contained::contained;
pub use error::{Error, Result, choice_named, output_failed};
pub use ordered::{OrderedJobs, Workers};
pub use paths::{check_local, is_remote, is_store};
pub use problem::{Place, Problem, printable};
pub use progress::Progress;
pub use sort::{Sorted, Sorter};
pub use staged::{
    DRAFT_PREFIX, StagedFile, StagedFolder, create_folders, sync_folder_of, work_folder_beside,
};
pub use temporary::{TemporaryFolder, delete_temporary_files};

//! Where bytes come from and go: paths, folders, glob patterns, lists of paths, HTTP, S3 and WebHDFS, the
//! lines of CDX indexes, and CDX servers.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod address;
mod answer;
pub mod cdx_server;
mod credentials;
mod index;
mod input;
mod inputs;
mod list;
mod names;
mod open_files;
pub mod output;
mod pace;
mod path;
#[cfg(feature = "remote")]
mod remote;
mod url_list;

pub use address::Address;
pub use index::{ArchiveFolders, Blocks, IndexFile, RemoteZipNum};
pub use input::{Input, Opened, Version};
pub use inputs::Inputs;
pub use list::path_in;
pub use names::{Names, finished_name, is_same_name, is_unfinished, plain_name};
pub use path::shown;
pub use url_list::UrlList;

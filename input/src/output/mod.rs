//! Outputs on this machine or in S3, which appear only when they are complete.

mod bucket;
mod compressed;
mod file;
mod folder;

pub use bucket::abort_uploads;
pub use compressed::{write_output, write_uncompressed, zstd_encoder};
pub use file::{OutputFile, delete_file, files_below, read_small_file};
pub use folder::{
    COMPLETE, OutputFolder, UNFINISHED, complete_folders, download_folder, mark_complete, upload_folder,
};

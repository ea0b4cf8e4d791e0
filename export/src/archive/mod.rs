//! Exports that are made of WARC records.

mod record;
pub(crate) mod wacz;
pub(crate) mod warc;
pub(crate) mod wat;
pub(crate) mod wet;
mod zstd_frames;

#[cfg(feature = "parquet")]
pub(crate) use record::{framed, write_warcinfo};
pub(crate) use zstd_frames::ZstdFrames;

//! Exports that are made of WARC records.

mod record;
pub(crate) mod wacz;
pub(crate) mod warc;
pub(crate) mod wat;
pub(crate) mod wet;

#[cfg(feature = "parquet")]
mod zstd_frames;

pub(crate) use record::{framed, write_warcinfo};
pub(crate) use zstd_frames::ZstdFrames;

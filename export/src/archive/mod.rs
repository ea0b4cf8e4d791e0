//! Exports that are made of WARC records.

pub(crate) mod wacz;
pub(crate) mod warc;
pub(crate) mod wat;
pub(crate) mod wet;
mod zstd_frames;

pub(crate) use zstd_frames::ZstdFrames;

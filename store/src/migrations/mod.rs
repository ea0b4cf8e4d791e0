//! All that is particular to the formats of earlier releases.
//!
//! Their rows are read as they are, and never rewritten. `steps.rs` adds the rows that they lack.

mod format_1;
pub mod format_2;
mod steps;

use crate::rows::{CaptureRow, FileRecord, ROW_TAG, StoredCapture, codec};

impl<'a> CaptureRow<'a> {
    /// The start of a row of any format.
    pub(crate) fn of(value: &'a [u8]) -> Option<CaptureRow<'a>> {
        match value.strip_prefix(&[ROW_TAG]) {
            Some(value) => codec::decode_start(value),
            None => format_1::capture_row(value),
        }
    }
}

impl StoredCapture {
    /// The capture in a row of any format, unless that is corrupt.
    pub fn parse(key: &[u8], value: &[u8]) -> Option<StoredCapture> {
        match value.strip_prefix(&[ROW_TAG]) {
            Some(value) => StoredCapture::decode(key, value),
            None => format_1::capture(key, value),
        }
    }
}

impl FileRecord {
    /// The file in a row of any format, unless that is corrupt.
    pub(crate) fn parse(value: &[u8]) -> Option<FileRecord> {
        match value.strip_prefix(&[ROW_TAG]) {
            Some(value) => codec::decode(value),
            None => format_1::file(value),
        }
    }
}

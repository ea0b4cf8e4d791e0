//! Which part of a file a 206 response holds.

use std::ops::Range;

use warcstore_format::Result;
use warcstore_format::text::{decimal, header_text};

use super::Capture;

/// What a Content-Range header says.
pub(super) struct ContentRange {
    pub bytes: Range<u64>,
    /// The size of the whole file.
    pub size: u64,
}

impl ContentRange {
    /// Returns `None` unless the capture has a sound header that gives the file's size.
    pub fn of(capture: &Capture) -> Result<Option<ContentRange>> {
        let headers = capture.http_headers()?.unwrap_or_default();
        Ok(headers.get("content-range").and_then(|value| ContentRange::parse(&header_text(value))))
    }

    fn parse(text: &str) -> Option<ContentRange> {
        let number = |digits: &str| decimal(digits.trim().as_bytes());
        let (range, size) =
            text.trim().strip_prefix("bytes")?.trim_start_matches([' ', '=']).split_once('/')?;
        let (first, last) = range.split_once('-')?;
        let bytes = number(first)?..number(last)?.checked_add(1)?;
        let size = number(size)?;
        (!bytes.is_empty() && bytes.end <= size).then_some(ContentRange { bytes, size })
    }

    pub fn is_all(&self) -> bool {
        self.bytes == (0..self.size)
    }
}

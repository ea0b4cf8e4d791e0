//! Answering with a part of a body.

use std::ops::Range;

use axum::http::StatusCode;
use warcstore_format::text::decimal;
use xxhash_rust::xxh3::xxh3_128;

use super::reply::Reply;

/// Parses a Range header that has a single range. HTTP lets a server ignore any other Range header.
pub(crate) fn parse_range(header: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
    let number = |text: &str| decimal(text.trim().as_bytes());
    Some(match (first, last) {
        ("", count) => size.saturating_sub(number(count)?)..size,
        (first, "") => number(first)?..size,
        (first, last) => {
            let first = number(first)?;
            let last = number(last)?;
            (first <= last).then_some(first..last.saturating_add(1).min(size))?
        }
    })
}

/// The ETag of a body, from all that tells it from another one that the same path might give.
pub(crate) fn entity_tag(identity: impl std::fmt::Debug) -> String {
    format!("\"{:032x}\"", xxh3_128(format!("{identity:?}").as_bytes()))
}

impl Reply {
    /// Marks the body as this range of `size` bytes. An empty range cannot be satisfied, and replaces the reply.
    pub fn ranged(self, range: &Range<u64>, size: u64) -> Reply {
        if range.is_empty() {
            let reply = Reply::text("text/plain", format!("the file has {size} bytes\n"));
            return reply
                .status(StatusCode::RANGE_NOT_SATISFIABLE)
                .with("content-range", &format!("bytes */{size}"));
        }
        self.status(StatusCode::PARTIAL_CONTENT)
            .with("content-range", &format!("bytes {}-{}/{size}", range.start, range.end - 1))
            .with("content-length", &(range.end - range.start).to_string())
    }
}

//! The one reader of text that users and crawlers write line by line: lists of URLs, paths, checksums, rules and users,
//! and crawl logs.
//!
//! This file says what ends a line and what a comment is. A list is read whole, as a [`TextFile`]. A crawl log can be of
//! any size and is stored line by line, so its scanner calls these functions itself.

mod file;
mod table;

pub use file::{Line, MAX_LIST_BYTES, TextFile, as_mistake};
pub use table::{Row, cells_of};

use std::io;

use crate::window::Window;

/// The longest line of a list or a log.
pub const MAX_LINE_BYTES: usize = 1 << 20;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Where the line at `start` ends: after its LF, its CRLF or its bare CR. The search gives up at `limit`.
pub(crate) fn line_end(window: &mut dyn Window, start: u64, limit: u64) -> io::Result<u64> {
    let mut offset = start;
    while offset < limit {
        let bytes = window.at(offset, 1)?;
        if bytes.is_empty() {
            break;
        }
        let Some(length) = memchr::memchr2(b'\n', b'\r', bytes) else {
            offset += bytes.len() as u64;
            continue;
        };
        let ending = offset + length as u64;
        let is_crlf = window.at(ending, 2)?.starts_with(b"\r\n");
        return Ok(ending + if is_crlf { 2 } else { 1 });
    }
    Ok(offset)
}

/// Whether a line has its line end, and so cannot grow.
pub(crate) fn is_ended(line: &[u8]) -> bool {
    line.ends_with(b"\n") || line.ends_with(b"\r")
}

/// What a line says, or `None` if it is blank or a comment. Joining files from Windows leaves byte order marks in lines.
pub(crate) fn content_of(line: &[u8]) -> Option<&[u8]> {
    let content = line.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(line).trim_ascii();
    if content.is_empty() || content.starts_with(b"#") { None } else { Some(content) }
}

/// The text before a comment, which starts with a `#` that has white space before it.
pub fn without_comment(text: &str) -> &str {
    let mut before_marks = text.match_indices('#').map(|(at, _)| &text[..at]);
    before_marks.find(|before| before.ends_with(char::is_whitespace)).map_or(text, str::trim_end)
}

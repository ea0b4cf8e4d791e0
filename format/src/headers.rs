//! A lenient parser for the `Name: value` header lines of WARC records and HTTP messages.

use std::borrow::Cow;
use std::ops::Range;

use crate::limits::{MAX_HEAD_BYTES, MAX_HEADER_LINES};
use crate::text::header_text;

/// The header fields of a record or an HTTP message, in their order. Names compare without case.
#[derive(Clone, Debug, Default)]
pub struct Headers {
    text: Vec<u8>,
    fields: Vec<(Range<usize>, Range<usize>)>,
}

/// Why a header could not be read from the bytes at hand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HeadError {
    /// More bytes are needed.
    Incomplete,
    /// The header is malformed or passes a limit, for the reason given.
    Invalid(String),
}

impl<'a> FromIterator<(&'a str, &'a str)> for Headers {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(fields: I) -> Headers {
        let mut headers = Headers::default();
        fields.into_iter().for_each(|(name, value)| headers.push(name.as_bytes(), value.as_bytes()));
        headers
    }
}

impl Headers {
    /// The first value of the named field.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.get_all(name).next()
    }

    /// Every value of the named field.
    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.raw().filter(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value)
    }

    /// Each name and value as text. Bytes that are not UTF-8 are read as Latin-1.
    pub fn iter(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        self.raw().map(|(name, value)| (header_text(name), header_text(value)))
    }

    fn raw(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.fields.iter().map(|(name, value)| (&self.text[name.clone()], &self.text[value.clone()]))
    }

    pub(crate) fn push(&mut self, name: &[u8], value: &[u8]) {
        let start = self.text.len();
        let middle = self.text.len() + name.len();
        self.text.extend_from_slice(name);
        self.text.extend_from_slice(value);
        self.fields.push((start..middle, middle..self.text.len()));
    }

    /// Reads the lines from `start` to the first blank one, and returns the offset after it. With `may_end`, running
    /// out of bytes ends the header too.
    pub(crate) fn parse(bytes: &[u8], start: usize, may_end: bool) -> Result<(Headers, usize), HeadError> {
        let mut headers = Headers { text: Vec::with_capacity(512), fields: Vec::with_capacity(16) };
        let mut position = start;
        for _ in 0..=MAX_HEADER_LINES {
            let (line, next) = line_at(bytes, position, may_end)?;
            position = next;
            // Some servers end their header with CR CR LF.
            if line.iter().all(|&byte| byte == b'\r') {
                return Ok((headers, position));
            }
            headers.add_line(line);
        }
        Err(HeadError::Invalid(format!("the header has more than {MAX_HEADER_LINES} lines")))
    }

    fn add_line(&mut self, line: &[u8]) {
        if let (Some(b' ' | b'\t'), Some((_, value))) = (line.first(), self.fields.last_mut()) {
            let more = line.trim_ascii();
            if value.start < value.end && !more.is_empty() {
                self.text.push(b' ');
            }
            self.text.extend_from_slice(more);
            value.end = self.text.len();
        } else if let Some(colon) = memchr::memchr(b':', line) {
            self.push(line[..colon].trim_ascii(), line[colon + 1..].trim_ascii());
        }
    }
}

/// The header line at `start` without its LF, and where the next one starts.
pub(crate) fn line_at(bytes: &[u8], start: usize, may_end: bool) -> Result<(&[u8], usize), HeadError> {
    let allowed = &bytes[..bytes.len().min(MAX_HEAD_BYTES)];
    let rest = allowed.get(start..).unwrap_or_default();
    match memchr::memchr(b'\n', rest) {
        Some(end) => Ok((&rest[..end], start + end + 1)),
        None if allowed.len() == MAX_HEAD_BYTES => {
            Err(HeadError::Invalid(format!("the header is longer than {MAX_HEAD_BYTES} bytes")))
        }
        None if may_end => Ok((rest, allowed.len())),
        None => Err(HeadError::Incomplete),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_lines_are_read() {
        let text = b"A:1\nfolded:\r\n one\r\n\ttwo\r\nno colon\r\na :\t2 \r\n\r\nbody";
        let (headers, end) = Headers::parse(text, 0, false).unwrap();
        assert_eq!(headers.get_all("a").collect::<Vec<_>>(), [b"1", b"2"]);
        assert_eq!(headers.get("FOLDED"), Some(&b"one two"[..]));
        assert_eq!(&text[end..], b"body");
    }

    #[test]
    fn limits_are_enforced() {
        let parse = |text: String| Headers::parse(text.as_bytes(), 0, false).map(|(_, end)| end);
        assert!(parse("a:b\n".repeat(MAX_HEADER_LINES) + "\n").is_ok());
        assert!(matches!(parse("a:b\n".repeat(MAX_HEADER_LINES + 1) + "\n"), Err(HeadError::Invalid(_))));
        assert!(matches!(parse("a".repeat(MAX_HEAD_BYTES) + "\n\n"), Err(HeadError::Invalid(_))));
        assert_eq!(parse("a:b\n".into()), Err(HeadError::Incomplete));
    }
}

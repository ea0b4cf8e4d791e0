//! Something wrong with an input, where it is, and how it is shown.

use std::borrow::Cow;
use std::fmt;

/// The position of a record, or of other bytes, in an archive file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The offset in the file.
    pub offset: u64,
    /// For a record that is compressed together with others, its offset in their decompressed bytes.
    pub inner: Option<u64>,
}

impl Place {
    /// A position that the file offset alone describes.
    pub fn at(offset: u64) -> Place {
        Place { offset, inner: None }
    }

    /// The position as the single offset that users see. In a file gzipped as a whole, it counts decompressed bytes.
    pub fn shown(self) -> u64 {
        self.offset + self.inner.unwrap_or(0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.inner {
            None => write!(f, "offset {}", self.offset),
            Some(inner) => write!(f, "offset {inner} of the data decompressed from offset {}", self.offset),
        }
    }
}

/// Something wrong with an input, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    file: String,
    place: Option<Place>,
    reason: String,
}

impl Problem {
    /// A problem at `place` in a file. Without a place, it concerns the whole file.
    pub fn new(file: impl Into<String>, place: Option<Place>, reason: impl fmt::Display) -> Problem {
        Problem { file: file.into(), place, reason: reason.to_string() }
    }

    /// The file's path or name.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Where in the file the problem starts, unless it concerns the whole file.
    pub fn offset(&self) -> Option<u64> {
        self.place.map(Place::shown)
    }

    /// What is wrong.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = printable(&self.file);
        let reason = printable(&self.reason);
        match self.place {
            Some(place) => write!(f, "{file}, {place}: {reason}"),
            None => write!(f, "{file}: {reason}"),
        }
    }
}

/// Escapes the characters that a terminal would obey instead of showing.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_command =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.chars().any(is_command) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_command(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_commands_become_text() {
        assert_eq!(printable("a\u{1b}[2Jb\n\u{202e}é"), "a\\u{1b}[2Jb\\n\\u{202e}é");
    }
}

//! Reading a list whole, whatever its compression, encoding and line ends.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::Encoding;
use warcstore_common::{Error, Problem, Result};

use super::{BYTE_ORDER_MARK, MAX_LINE_BYTES, content_of, line_end};
use crate::data::{Data, Stream};
use crate::framing::{Codec, Framing};

/// The largest list. It has room for two million paths of Common Crawl's length.
pub const MAX_LIST_BYTES: u64 = 256 << 20;

/// The text of a list. Whatever is wrong with it is an [`Error::Damaged`].
pub struct TextFile {
    name: String,
    encoding: &'static Encoding,
    /// Each line ends in LF.
    pub(super) text: String,
}

/// A line that is neither blank nor a comment.
pub struct Line<'a> {
    /// Its number, from 1.
    pub number: u64,
    /// Its text, without the white space around it.
    pub text: &'a str,
}

/// For a list that is an argument of a command: makes what is wrong with it an [`Error::InvalidArgument`].
pub fn as_mistake(error: Error) -> Error {
    match error {
        Error::Damaged(problem) => Error::InvalidArgument(problem.to_string()),
        other => other,
    }
}

fn decompressed(raw: Stream, most_bytes: u64) -> io::Result<Vec<u8>> {
    let (magic, raw) = Data::Streamed(raw).sample(8)?;
    let codec = Codec { framing: Framing::of(&magic), dictionary: None };
    let mut bytes = Vec::new();
    codec.decode_stream(raw.into_stream())?.take(most_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl TextFile {
    /// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
    pub fn open(path: &Path, most_bytes: u64) -> Result<TextFile> {
        let file = File::open(path).map_err(|error| Error::io(path.display(), error))?;
        TextFile::read(&path.display().to_string(), Box::new(file), encoding_rs::UTF_8, most_bytes)
    }

    /// Reads text in an encoding, which a byte order mark overrides. `name` is for messages.
    pub fn read(name: &str, raw: Stream, encoding: &'static Encoding, most_bytes: u64) -> Result<TextFile> {
        let mut file = TextFile { name: name.to_owned(), encoding, text: String::new() };
        let bytes = decompressed(raw, most_bytes + 1).map_err(|error| Error::io(name, error))?;
        if bytes.len() as u64 > most_bytes {
            return Err(file.fault(format!("it is too large: the limit is {} MiB", most_bytes >> 20)));
        }
        let (decoded, ..) = encoding.decode(&bytes);
        if decoded.contains('\0') {
            return Err(file.fault(
                "it is not text in UTF-8, nor in UTF-16 with a byte order mark; save the list as UTF-8, or if it is a table, save it as CSV",
            ));
        }
        file.text.reserve(decoded.len() + 1);
        let mut start = 0;
        for number in 1.. {
            let end =
                line_end(&mut decoded.as_bytes(), start as u64, u64::MAX).map_err(Error::temporary)? as usize;
            if end == start {
                break;
            } else if end - start > MAX_LINE_BYTES {
                return Err(
                    file.fault_in(number, "it is longer than 1 MiB; put each entry on a line of its own")
                );
            }
            let line = decoded[start..end].trim_start_matches(BYTE_ORDER_MARK);
            file.text.extend([line.trim_end_matches(['\r', '\n']), "\n"]);
            start = end;
        }
        Ok(file)
    }

    /// The lines that are neither blank nor comments.
    pub fn lines(&self) -> impl Iterator<Item = Result<Line<'_>>> {
        let numbered = (1..).zip(self.text.lines().map(str::trim));
        numbered.filter(|(_, text)| content_of(text.as_bytes()).is_some()).map(|(number, text)| {
            self.check_encoding(number, super::without_comment(text))?;
            Ok(Line { number, text })
        })
    }

    /// Fails if some text from a line had bytes that do not fit the file's encoding.
    pub fn check_encoding(&self, line: u64, text: &str) -> Result<()> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            let encoding = self.encoding.name();
            return Err(self.fault(format!("line {line} is not {encoding}; save the list as {encoding}")));
        }
        Ok(())
    }

    /// The error for something that is wrong with the whole file.
    pub fn fault(&self, reason: impl std::fmt::Display) -> Error {
        Error::Damaged(Problem::new(&self.name, None, reason))
    }

    /// The error for something that is wrong with one line.
    pub fn fault_in(&self, line: u64, reason: impl std::fmt::Display) -> Error {
        Error::Damaged(Problem::new(format!("{}, line {line}", self.name), None, reason))
    }
}

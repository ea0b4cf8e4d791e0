//! Turning a batch of index lines into rows, on any thread.

use std::collections::{HashMap, HashSet};

use warcstore_format::cdx::{self, Columns};
use warcstore_format::digest::Digest;
use warcstore_format::{Entry, Fingerprint};
use warcstore_store::{EncodedRow, FileId};

/// Lines that follow one another in an index, and have the same columns.
#[derive(Default)]
pub(super) struct Lines {
    /// How many lines come before them.
    pub before: u64,
    pub columns: Columns,
    pub text: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Parsed {
    /// The archives that the lines name.
    pub names: Vec<String>,
    /// Each row, after the position of its archive in `names`.
    pub rows: Vec<(usize, EncodedRow)>,
    /// How many lines are of captures that were removed from the store.
    pub barred: u64,
    /// What is wrong with each bad line.
    pub faults: Vec<String>,
}

impl Lines {
    pub fn push(&mut self, line: &[u8]) {
        self.text.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            self.text.push(b'\n');
        }
    }

    pub fn parse(self, load: FileId, barred: &HashSet<Fingerprint>) -> Parsed {
        let mut parsed = Parsed::default();
        let mut positions = HashMap::new();
        let mut start = 0;
        for (number, end) in (self.before + 1..).zip(memchr::memchr_iter(b'\n', &self.text)) {
            let text = cdx::trim(&self.text[std::mem::replace(&mut start, end + 1)..end]);
            if cdx::is_preamble(text) {
                continue;
            }
            match self.columns.parse(text) {
                Ok(line) if line.filename.is_empty() => {
                    parsed.faults.push(format!("line {number}: it has no file name and offset"))
                }
                Ok(line) if !barred.is_empty() && is_barred(&line.entry, barred) => parsed.barred += 1,
                Ok(mut line) => {
                    let written =
                        text.split(|&byte| byte == b' ').next().and_then(|key| str::from_utf8(key).ok());
                    line.entry.urlkey = line.canonical_key(written);
                    let position =
                        *positions.entry(std::mem::take(&mut line.filename)).or_insert_with_key(|name| {
                            parsed.names.push(name.clone());
                            parsed.names.len() - 1
                        });
                    parsed.rows.push((position, EncodedRow::of(line, load)));
                }
                Err(reason) => parsed.faults.push(format!("line {number}: {reason}")),
            }
        }
        parsed
    }
}

/// Nearly all records declare SHA-1, so a line with no such digest is judged by its URL and time alone.
fn is_barred(line: &Entry, barred: &HashSet<Fingerprint>) -> bool {
    let is_bare = line.facts.digest.as_ref().and_then(Digest::sha1).is_none();
    [Fingerprint::of_capture(line), Fingerprint::of_bare_line(line)].iter().any(|own| barred.contains(own))
        || Fingerprint::of_pages_by(line).iter().any(|page| barred.contains(page))
        || (is_bare && barred.contains(&Fingerprint::for_bare_lines(line)))
}

//! Lines as the rows of a table that a spreadsheet has saved.

use std::io::Read;

use warcstore_common::Result;

use super::TextFile;

/// No spreadsheet has more.
const MAX_COLUMNS: usize = 16_384;

/// A row of a table. A quoted cell may run over several lines.
pub struct Row {
    /// The number of its first line, from 1.
    pub line: u64,
    /// Its cells, without the white space and the quotes around them.
    pub cells: Vec<String>,
}

/// With no separator, each line is one cell.
fn records<R: Read>(text: R, separator: Option<u8>) -> impl Iterator<Item = csv::StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true);
    // A text file has no zero byte.
    builder.delimiter(separator.unwrap_or(0)).quoting(separator.is_some());
    builder.from_reader(text).into_records().flatten()
}

fn cells_in(record: &csv::StringRecord) -> Vec<String> {
    record.iter().take(MAX_COLUMNS).map(|cell| cell.trim().trim_matches('"').trim().to_owned()).collect()
}

/// The cells of one line.
pub fn cells_of(line: &str, separator: u8) -> Vec<String> {
    // CSV does not allow a space before a quoted cell, but people type one.
    let mark = char::from(separator);
    let line = line.replace(&format!("{mark} \""), &format!("{mark}\""));
    records(line.as_bytes(), Some(separator)).next().as_ref().map(cells_in).unwrap_or_default()
}

impl TextFile {
    /// The rows that are not empty. A first cell such as `#` or `#1` may be a heading or a number, so it takes `# ` to make
    /// a whole row a comment.
    pub fn rows(&self, separator: Option<u8>) -> impl Iterator<Item = Row> {
        let rows = records(self.text.as_bytes(), separator)
            .map(|record| Row { line: self.line_of(&record), cells: cells_in(&record) });
        rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()) && !row.cells[0].starts_with("# "))
    }

    /// Fails if [`TextFile::rows`] would lose cells: a row has too many, or a quote that never closes swallows later rows.
    pub fn check_table(&self, separator: Option<u8>) -> Result<()> {
        const END: &str = "end";
        let mut last = csv::StringRecord::new();
        for record in records(self.text.as_bytes().chain(END.as_bytes()), separator) {
            if record.len() > MAX_COLUMNS {
                let reason = format!("it has over {MAX_COLUMNS} cells; put each entry on a line of its own");
                return Err(self.fault_in(self.line_of(&record), reason));
            }
            last = record;
        }
        if last.as_slice() != END {
            return Err(
                self.fault(format!("a quote opens on line {} and is never closed", self.line_of(&last)))
            );
        }
        Ok(())
    }

    /// The CSV reader places a record at the first of the empty lines before it, so those are added.
    fn line_of(&self, record: &csv::StringRecord) -> u64 {
        let Some(start) = record.position() else { return 1 };
        let rest = self.text.as_bytes().get(start.byte() as usize..).unwrap_or_default();
        start.line() + rest.iter().take_while(|&&byte| byte == b'\n').count() as u64
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_cell_may_hold_the_separator_and_follow_a_space() {
        for line in ["a,\"x, y.warc\"", "\"a\", \"x, y.warc\""] {
            assert_eq!(super::cells_of(line, b','), ["a", "x, y.warc"]);
        }
    }
}

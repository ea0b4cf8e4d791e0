//! A list of addresses: one on each line, or a column of a table as a spreadsheet saves it.

mod cell;
mod layout;

use std::path::Path;

use warcstore_format::Result;
use warcstore_format::lines::{Row, TextFile, as_mistake};
use warcstore_format::text::{excerpt, has_extension, without_compression};

use cell::{entry_in, is_address, resembles_address};
use layout::{Column, column_of, separator_of};

/// Each entry takes about ten times its size in a query.
const MAX_BYTES: u64 = 64 << 20;

/// The URLs, prefixes and domains of a file.
#[derive(Clone, Debug, Default)]
pub struct UrlList {
    name: String,
    entries: Vec<(u64, String)>,
    others: Vec<(u64, String)>,
    /// Says which column was taken, if its heading decided between several.
    choice: Option<String>,
}

impl UrlList {
    /// Reads a list. In a table, `column` is a heading or a number from 1. Without it, the column of addresses is found.
    pub fn read(path: impl AsRef<Path>, column: Option<&str>) -> Result<UrlList> {
        UrlList::of_file(path.as_ref(), column).map_err(as_mistake)
    }

    /// A list of these addresses. One that is none is reported as a line of a file would be.
    pub fn of(addresses: impl IntoIterator<Item = impl AsRef<str>>) -> UrlList {
        let mut list = UrlList { name: "the list of URLs".to_owned(), ..UrlList::default() };
        for (line, address) in (1..).zip(addresses) {
            let entry = address.as_ref().trim();
            let kept_with = if is_address(entry) { &mut list.entries } else { &mut list.others };
            kept_with.push((line, entry.to_owned()));
        }
        list
    }

    fn of_file(path: &Path, column: Option<&str>) -> Result<UrlList> {
        let file = TextFile::open(path, MAX_BYTES)?;
        let name = path.display().to_string();
        let is_named_as_table =
            [".csv", ".tsv"].iter().any(|end| has_extension(without_compression(&name), end));
        let separator = separator_of(&file, is_named_as_table || column.is_some());
        file.check_table(separator)?;
        let column = column_of(&file, separator, column)?;
        let mut list = UrlList { name, choice: column.choice.clone(), ..UrlList::default() };
        for row in file.rows(separator) {
            list.add(&file, &row, &column)?;
        }
        if list.entries.is_empty() {
            let mut reason =
                "it has no address there, such as example.com/a, example.com/a/* or *.example.com".to_owned();
            if let Some((line, text)) = list.others.first() {
                reason += &format!("; line {line} has {}", excerpt(text.as_bytes()));
            }
            return Err(file.fault(reason));
        }
        Ok(list)
    }

    fn add(&mut self, file: &TextFile, row: &Row, column: &Column) -> Result<()> {
        let entry = row.cells.get(column.index).map_or("", |cell| entry_in(cell));
        if entry.starts_with('#') || (entry.is_empty() && row.cells[0].starts_with('#')) {
            return Ok(());
        }
        if is_address(&entry.replace(char::REPLACEMENT_CHARACTER, "x")) {
            file.check_encoding(row.line, entry)?;
            self.entries.push((row.line, entry.to_owned()));
            // A second address may have been put on the same line.
            let beyond = row.cells.iter().skip(column.width.unwrap_or(usize::MAX)).map(|cell| entry_in(cell));
            self.others
                .extend(beyond.filter(|cell| is_address(cell)).map(|cell| (row.line, cell.to_owned())));
        } else if entry.is_empty() {
            // The row's address may have slipped into another column.
            let is_short = column.index >= row.cells.len();
            let astray = row.cells.iter().map(|cell| entry_in(cell)).find(|cell| is_address(cell));
            if let Some(astray) = astray
                && (is_short || column.width.is_some())
            {
                self.others.push((row.line, astray.to_owned()));
            }
        } else if !self.entries.is_empty() || row.cells.iter().any(|cell| resembles_address(cell)) {
            // Any other text above the first address is a title or a heading.
            self.others.push((row.line, entry.to_owned()));
        }
        Ok(())
    }

    /// The path that it was read from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each address with its line number, in the file's order.
    pub fn entries(&self) -> &[(u64, String)] {
        &self.entries
    }

    /// Each cell among them that is no address or is outside their column, with its line number.
    pub fn passed_over(&self) -> &[(u64, String)] {
        &self.others
    }

    /// Says which cells were passed over, and which of several columns was taken, if there is anything to say.
    pub fn remark(&self) -> Option<String> {
        let mut remarks: Vec<String> = self.choice.iter().cloned().collect();
        if let Some((line, first)) = self.others.first() {
            let fault =
                if is_address(first) { "is outside the column of addresses" } else { "is no address" };
            let first = excerpt(first.as_bytes());
            let mut remark = format!("{first} on line {line} {fault} and was passed over");
            if self.others.len() > 1 {
                remark += &format!(", and so were {} more", self.others.len() - 1);
            }
            remarks.push(remark);
        }
        if remarks.is_empty() { None } else { Some(remarks.join("; ")) }
    }
}

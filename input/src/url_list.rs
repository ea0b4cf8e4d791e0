//! A list of addresses: one on each line, or a column of a table as a spreadsheet saves it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use warcstore_format::text::excerpt;
use warcstore_format::{Error, Result};

use crate::list::trimmed;

const MAX_BYTES: u64 = 64 << 20;
/// The separator is found from this many rows.
const SAMPLE_ROWS: usize = 2000;
/// No text holds this, so with it as the separator each line is one cell.
const NO_SEPARATOR: u8 = 0;
const USUAL_HEADINGS: [&str; 9] =
    ["url", "urls", "uri", "address", "seed", "seed url", "site", "website", "domain"];

/// The URLs, prefixes and domains of a file.
#[derive(Clone, Debug)]
pub struct UrlList {
    name: String,
    entries: Vec<(u64, String)>,
    others: Vec<(u64, String)>,
    /// Says which column was taken, if its heading decided between several.
    choice: Option<String>,
}

/// A row's line number and its cells.
type Row = (u64, Vec<String>);

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator).quoting(separator != NO_SEPARATOR);
    let all = reader.from_reader(text.as_bytes()).into_records().flatten().map(|record| {
        let cells = record.iter().map(|cell| trimmed(cell).trim_matches(['"', '<', '>']).trim().to_owned());
        // The reader places a row at the first of the empty lines before it.
        let start = record.position().cloned().unwrap_or(csv::Position::new());
        let empty =
            text.as_bytes()[start.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        (start.line() + empty as u64, cells.collect::<Vec<_>>())
    });
    all.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()) && !cells[0].starts_with("# "))
}

fn is_address(cell: &str) -> bool {
    let (scheme, rest) = cell.split_once("://").unwrap_or(("", cell));
    let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let name = host.split(':').next().unwrap_or_default().trim_end_matches(['.', '*']);
    let is_plain =
        |c: char| c.is_alphanumeric() || !(c.is_ascii() || c.is_whitespace()) || "-._*:".contains(c);
    if !scheme.is_empty() {
        return scheme.chars().all(|c| c.is_ascii_alphabetic())
            && !host.is_empty()
            && !cell.contains('\t')
            && host.chars().all(|c| is_plain(c) || "@[]%".contains(c));
    }
    let ends_in_word = name
        .rsplit_once('.')
        .is_some_and(|(_, last)| last.len() > 1 && last.starts_with(char::is_alphabetic));
    let is_named = ends_in_word || name == "localhost" || name.parse::<std::net::Ipv4Addr>().is_ok();
    (is_named || cell.starts_with("dns:"))
        && host.chars().all(is_plain)
        && !cell.contains(char::is_whitespace)
}

/// Whether a cell that is no address was meant as one, and so is no title or heading.
fn resembles_address(cell: &str) -> bool {
    cell.contains("//") || cell.split('.').skip(1).any(|rest| rest.starts_with(char::is_alphabetic))
}

/// The line of a row in which a quote opens and never closes, so that it swallows all later rows.
fn unclosed_quote(text: &str, separator: u8) -> Option<u64> {
    let (line, cells) = rows(&format!("{text}\nend"), separator).last()?;
    (cells != ["end"]).then_some(line)
}

fn has_address((_, cells): &Row) -> bool {
    cells.iter().any(|cell| is_address(cell))
}

/// The separator with which most rows have an address. An address may hold commas, so a tie needs more evidence.
fn separator_of(text: &str, is_named_as_table: bool) -> u8 {
    let evidence = |separator: &u8| {
        let sample: Vec<Row> = rows(text, *separator).take(SAMPLE_ROWS).collect();
        let first = sample.iter().position(has_address).unwrap_or(0);
        let widths: Vec<usize> =
            sample.iter().filter(|row| has_address(row)).map(|(_, cells)| cells.len()).collect();
        let has_header = sample[..first]
            .last()
            .is_some_and(|(_, cells)| cells.len() > 1 && Some(&cells.len()) >= widths.first());
        let is_even = widths.iter().all(|&width| width > 1 && width == widths[0]);
        (widths.len(), has_header, is_named_as_table && is_even)
    };
    // Of equals, the last is taken.
    [b'|', b',', b';', b'\t', NO_SEPARATOR].into_iter().max_by_key(evidence).unwrap_or(NO_SEPARATOR)
}

impl UrlList {
    /// Reads a list. In a table, `column` is a heading or a number from 1. Without it, the column of addresses is found.
    pub fn read(path: impl AsRef<Path>, column: Option<&str>) -> Result<UrlList> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::io(path.display(), error))?;
        let name = path.display().to_string();
        let invalid = |reason: String| Error::InvalidArgument(format!("{name}: {reason}"));
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        if bytes.len() as u64 > MAX_BYTES {
            return Err(invalid(format!("a list of addresses may have {} MiB", MAX_BYTES >> 20)));
        } else if text.contains('\0') {
            return Err(invalid("it is not text; save it as CSV, in UTF-8".to_owned()));
        }
        let is_table = path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("csv") || end.eq_ignore_ascii_case("tsv"));
        let separator = separator_of(&text, is_table || column.is_some());
        if let Some(line) = unclosed_quote(&text, separator) {
            return Err(invalid(format!("a quote opens on line {line} and is never closed")));
        }
        let (index, choice) = column_of(&text, separator, column).map_err(invalid)?;
        let (mut entries, mut others) = (Vec::new(), Vec::new());
        for (line, mut cells) in rows(&text, separator).filter(|(_, cells)| index < cells.len()) {
            let cell = cells.swap_remove(index);
            if cell.contains(char::REPLACEMENT_CHARACTER)
                && is_address(&cell.replace(char::REPLACEMENT_CHARACTER, "x"))
            {
                return Err(invalid(format!("line {line} is not UTF-8; save the list as CSV in UTF-8")));
            } else if is_address(&cell) {
                entries.push((line, cell));
            } else if (!entries.is_empty() || resembles_address(&cell))
                && !cell.is_empty()
                && !cell.starts_with('#')
            {
                others.push((line, cell));
            }
        }
        if entries.is_empty() {
            return Err(invalid(
                "it has no address there, such as example.com/a, example.com/a/* or *.example.com".to_owned(),
            ));
        }
        Ok(UrlList { name, entries, others, choice })
    }

    /// The path that it was read from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each address with its line number, in the file's order.
    pub fn entries(&self) -> &[(u64, String)] {
        &self.entries
    }

    /// Each cell among them that is no address, with its line number.
    pub fn passed_over(&self) -> &[(u64, String)] {
        &self.others
    }

    /// Says which cells are no address, and which of several columns was taken, if there is anything to say.
    pub fn remark(&self) -> Option<String> {
        let count = self.others.len();
        let more = if count > 1 { format!(", and so were {} more", count - 1) } else { String::new() };
        let passed = self.others.first().map(|(line, first)| {
            format!("{} on line {line} is no address and was passed over{more}", excerpt(first.as_bytes()))
        });
        self.choice.iter().cloned().chain(passed).reduce(|choice, passed| format!("{choice}; {passed}"))
    }
}

fn column_of(text: &str, separator: u8, asked: Option<&str>) -> Result<(usize, Option<String>), String> {
    let above: Vec<Row> =
        rows(text, separator).take_while(|row| !has_address(row)).take(SAMPLE_ROWS).collect();
    let header = above.iter().rfind(|(_, cells)| !cells.iter().any(|cell| resembles_address(cell)));
    let headings = header.or(above.last()).map_or(&[][..], |(_, cells)| cells);
    let shown = |index: usize| {
        headings.get(index).map_or((index + 1).to_string(), |heading| excerpt(heading.as_bytes()))
    };
    if let Some(asked) = asked.map(str::trim) {
        let is_asked = |heading: &String| heading.to_lowercase() == asked.to_lowercase();
        let by_name = above.iter().rev().find_map(|(_, cells)| cells.iter().position(is_asked));
        let known = (0..headings.len()).map(shown).collect::<Vec<_>>().join(", ");
        return by_name
            .or_else(|| asked.parse::<usize>().ok()?.checked_sub(1))
            .map(|index| (index, None))
            .ok_or(format!(
                "it has no column {asked:?}; give a number from 1, or one of its headings: {known}"
            ));
    }
    let mut counts = Vec::new();
    for (_, cells) in rows(text, separator) {
        counts.resize(counts.len().max(cells.len()), 0);
        cells.iter().zip(&mut counts).for_each(|(cell, count)| *count += usize::from(is_address(cell)));
    }
    let most = counts.iter().copied().max().unwrap_or(0);
    let likely: Vec<usize> =
        (0..counts.len()).filter(|&index| counts[index] > 0 && counts[index] * 2 >= most).collect();
    let is_usual = |index: &&usize| {
        headings.get(**index).is_some_and(|heading| USUAL_HEADINGS.contains(&&*heading.to_lowercase()))
    };
    let several = format!(
        "the columns {} hold addresses",
        likely.iter().copied().map(shown).collect::<Vec<_>>().join(" and ")
    );
    match (&likely[..], &likely.iter().filter(is_usual).collect::<Vec<_>>()[..]) {
        ([], _) => Ok((0, None)),
        (&[only], _) => Ok((only, None)),
        (_, &[&usual]) => Ok((usual, Some(format!("{several}, and {} was taken", shown(usual))))),
        _ => Err(format!("{several}; choose one with --urls-column, or for --bias with --bias-column")),
    }
}

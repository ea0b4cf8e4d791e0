//! Finding a list's separator, and its column of addresses.

use warcstore_format::Result;
use warcstore_format::lines::{Row, TextFile};
use warcstore_format::text::excerpt;

use super::cell::{entry_in, is_address, resembles_address};

/// The separator and the headings are found from this many rows.
const SAMPLE_ROWS: usize = 2000;
/// A message names this many columns at most.
const NAMED_COLUMNS: usize = 8;
const USUAL_HEADINGS: [&str; 9] =
    ["url", "urls", "uri", "address", "seed", "seed url", "site", "website", "domain"];

pub(super) struct Column {
    /// From 0.
    pub index: usize,
    /// How many columns the table is meant to have, unless the user has named this one.
    pub width: Option<usize>,
    /// Says that this one was taken, if its heading decided between several.
    pub choice: Option<String>,
}

/// What speaks for a separator, the weightiest first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Evidence {
    rows_with_address: usize,
    has_header: bool,
    is_even_table: bool,
}

fn has_address(row: &Row) -> bool {
    row.cells.iter().any(|cell| is_address(entry_in(cell)))
}

/// The separator with which most rows have an address. An address may hold commas, so a tie needs more evidence.
pub(super) fn separator_of(file: &TextFile, is_named_as_table: bool) -> Option<u8> {
    let evidence = |separator: &Option<u8>| {
        let mut header_width = 0;
        let mut widths = Vec::new();
        for row in file.rows(*separator).take(SAMPLE_ROWS) {
            if has_address(&row) {
                widths.push(row.cells.len());
            } else if widths.is_empty() {
                header_width = row.cells.len();
            }
        }
        let Some(&first_width) = widths.first() else { return Evidence::default() };
        Evidence {
            rows_with_address: widths.len(),
            has_header: header_width > 1 && header_width >= first_width,
            is_even_table: is_named_as_table
                && first_width > 1
                && widths.iter().all(|&width| width == first_width),
        }
    };
    // Of equals, the last is taken.
    [Some(b'|'), Some(b','), Some(b';'), Some(b'\t'), None].into_iter().max_by_key(evidence).flatten()
}

/// The cells of the last row above the addresses that has nothing like one.
fn headings_of(file: &TextFile, separator: Option<u8>) -> Vec<String> {
    let above = || file.rows(separator).take_while(|row| !has_address(row)).take(SAMPLE_ROWS);
    let header = above().filter(|row| !row.cells.iter().any(|cell| resembles_address(cell))).last();
    header.or_else(|| above().last()).map(|row| row.cells).unwrap_or_default()
}

/// Some columns by their headings, or else by their numbers.
fn named(columns: &[usize], headings: &[String], joint: &str) -> String {
    let name_of = |&index: &usize| match headings.get(index) {
        Some(heading) => excerpt(heading.as_bytes()),
        None => (index + 1).to_string(),
    };
    let mut names: Vec<String> = columns.iter().take(NAMED_COLUMNS).map(name_of).collect();
    if columns.len() > NAMED_COLUMNS {
        names.push(format!("{} more", columns.len() - NAMED_COLUMNS));
    }
    names.join(joint)
}

pub(super) fn column_of(file: &TextFile, separator: Option<u8>, asked: Option<&str>) -> Result<Column> {
    let headings = headings_of(file, separator);
    if let Some(asked) = asked {
        let index = index_of(file, separator, asked.trim()).ok_or_else(|| {
            let known = named(&Vec::from_iter(0..headings.len()), &headings, ", ");
            file.fault(format!(
                "it has no column {asked:?}; give a number from 1, or one of its headings: {known}"
            ))
        })?;
        return Ok(Column { index, width: None, choice: None });
    }
    let likely = columns_of_addresses(file, separator);
    if likely.len() <= 1 {
        let index = likely.first().copied().unwrap_or(0);
        let is_table = file.rows(separator).filter(has_address).all(|row| row.cells.len() > index + 1);
        let width = if is_table { usize::MAX } else { headings.len().max(index + 1) };
        return Ok(Column { index, width: Some(width), choice: None });
    }
    let several = format!("the columns {} hold addresses", named(&likely, &headings, " and "));
    let is_usual = |index: &usize| {
        headings.get(*index).is_some_and(|heading| USUAL_HEADINGS.contains(&&*heading.to_lowercase()))
    };
    match likely.into_iter().filter(is_usual).collect::<Vec<_>>()[..] {
        [index] => {
            let choice = format!("{several}, and {} was taken", named(&[index], &headings, ""));
            Ok(Column { index, width: Some(headings.len()), choice: Some(choice) })
        }
        _ => {
            Err(file
                .fault(format!("{several}; choose one with --urls-column, or for --bias with --bias-column")))
        }
    }
}

/// The column that a heading, or a number from 1, names.
fn index_of(file: &TextFile, separator: Option<u8>, asked: &str) -> Option<usize> {
    let above = file.rows(separator).take_while(|row| !has_address(row)).take(SAMPLE_ROWS);
    let is_asked = |heading: &String| heading.to_lowercase() == asked.to_lowercase();
    let by_name = above.filter_map(|row| row.cells.iter().position(is_asked)).last();
    by_name.or_else(|| asked.parse::<usize>().ok()?.checked_sub(1))
}

/// The columns that have at least half as many addresses as the fullest.
fn columns_of_addresses(file: &TextFile, separator: Option<u8>) -> Vec<usize> {
    let mut counts = Vec::new();
    for row in file.rows(separator) {
        counts.resize(counts.len().max(row.cells.len()), 0);
        for (cell, count) in row.cells.iter().zip(&mut counts) {
            *count += usize::from(is_address(entry_in(cell)));
        }
    }
    let most = counts.iter().copied().max().unwrap_or(0);
    (0..counts.len()).filter(|&index| counts[index] > 0 && counts[index] * 2 >= most).collect()
}

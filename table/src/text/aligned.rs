//! A table of aligned columns. The first rows are held back to set the widths, and the rest are written as they come.

use std::io::{self, Write};

use serde_json::Value;
use unicode_width::UnicodeWidthStr;
use warcstore_common::printable;

use crate::value::text_of;

/// Rows are held back until there are this many, or this many bytes of them.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 20;

/// A longer cell is shown whole, but does not push the other rows' columns along.
const MAX_COLUMN_WIDTH: usize = 100;

#[derive(Default)]
pub(super) struct Aligned {
    /// The header and the rows that are not written yet.
    held: Vec<Vec<String>>,
    held_bytes: usize,
    widths: Vec<usize>,
    is_numeric: Vec<bool>,
    has_rows: bool,
    is_streaming: bool,
}

impl Aligned {
    pub fn new(names: &[String]) -> Aligned {
        let header = names.iter().map(|name| printable(name).to_uppercase()).collect();
        let widths = names.iter().map(|name| name.width()).collect();
        Aligned { held: vec![header], widths, is_numeric: vec![false; names.len()], ..Aligned::default() }
    }

    pub fn add(&mut self, values: &[Value], output: &mut dyn Write) -> io::Result<()> {
        let cell = |value: &Value| {
            if value.is_null() { "-".to_owned() } else { printable(&text_of(value)).into_owned() }
        };
        let cells: Vec<String> = values.iter().map(cell).collect();
        let columns = self.widths.iter_mut().zip(&mut self.is_numeric);
        for ((value, cell), (width, is_numeric)) in values.iter().zip(&cells).zip(columns) {
            *width = cell.width().min(MAX_COLUMN_WIDTH).max(*width);
            *is_numeric |= value.is_number();
            self.held_bytes += cell.len();
        }
        self.held.push(cells);
        self.has_rows = true;
        self.is_streaming |= self.held.len() > SAMPLE_ROWS || self.held_bytes > SAMPLE_BYTES;
        if self.is_streaming { self.finish(output) } else { Ok(()) }
    }

    /// Writes the rows that are held. A table with no rows has no header either.
    pub fn finish(&mut self, output: &mut dyn Write) -> io::Result<()> {
        if !self.has_rows {
            return Ok(());
        }
        for cells in self.held.drain(..) {
            let mut line = String::new();
            for (cell, (width, &is_numeric)) in cells.iter().zip(self.widths.iter().zip(&self.is_numeric)) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line.extend(if is_numeric { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
            }
            writeln!(output, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

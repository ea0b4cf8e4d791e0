//! Writing captures as rows of text.

mod cdx;
mod csv;
mod table;

use std::io::{self, Write};
use std::str::FromStr;

use serde_json::Value;
use warcstore_common::{choice_named, output_failed};
use warcstore_format::{Error, Result};

use crate::capture::{Capture, CaptureRecords};
use crate::field::Field;
use csv::push_csv;
use table::Table;

pub use cdx::{index_line, post_index_line, push_ascii_object, push_words};

/// A way to write rows. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns, for people.
    Table,
    /// A JSON object on each line.
    Jsonl,
    /// Comma-separated values, with a header row.
    Csv,
    /// Space-separated values: by default the 11 of a CDX file.
    Cdx,
    /// Key, timestamp and a JSON object on each line.
    Cdxj,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Format> {
        use Format::*;
        let choices = [("table", Table), ("jsonl", Jsonl), ("csv", Csv), ("cdx", Cdx), ("cdxj", Cdxj)];
        choice_named("format", name, &choices)
    }
}

/// Writes captures, or any values, in a [`Format`]. Give it a buffered output, and call `finish`.
pub struct RowWriter<W> {
    output: W,
    format: Format,
    /// The chosen fields. If there are none, a CDX or CDXJ line has its usual ones.
    fields: Vec<Field>,
    names: Vec<String>,
    table: Table,
    has_started: bool,
    line: Vec<u8>,
}

impl<W: Write> RowWriter<W> {
    /// Writes these fields of each capture, or if there are none, the format's usual ones.
    pub fn new(output: W, format: Format, mut fields: Vec<Field>) -> RowWriter<W> {
        if fields.is_empty() {
            fields = match format {
                Format::Table => {
                    vec![Field::Timestamp, Field::Status, Field::Mime, Field::Type, Field::Length, Field::Url]
                }
                Format::Jsonl | Format::Csv => Field::indexed(),
                Format::Cdx | Format::Cdxj => Vec::new(),
            };
        }
        let names = fields.iter().map(Field::to_string).collect();
        RowWriter { fields, ..RowWriter::with_columns(output, format, names) }
    }

    /// Writes rows of values under these names, with [`RowWriter::write_values`].
    pub fn with_columns(output: W, format: Format, names: Vec<String>) -> RowWriter<W> {
        let table = Table::new(&names);
        RowWriter { output, format, fields: Vec::new(), names, table, has_started: false, line: Vec::new() }
    }

    /// Writes a capture's row.
    pub fn write(&mut self, capture: &Capture) -> Result<()> {
        let gives_offset = self.fields.is_empty() || self.fields.contains(&Field::Offset);
        if matches!(self.format, Format::Cdx | Format::Cdxj) && gives_offset && !capture.is_addressable() {
            capture.note_incomplete(
                "this record is compressed together with others, so no replay tool can read it by its offset",
            );
        }
        let mut values: Vec<Value> =
            self.fields.iter().map(|field| capture.field(field)).collect::<Result<_>>()?;
        self.line.clear();
        match self.format {
            Format::Cdx => cdx::push_cdx(&mut self.line, capture, &self.fields, values),
            Format::Cdxj => cdx::push_cdxj(&mut self.line, capture, &self.fields, values),
            format => {
                for (field, value) in self.fields.iter().zip(&mut values) {
                    if format == Format::Table && *field == Field::Timestamp {
                        *value = capture.time().to_iso().replace('T', " ").trim_end_matches('Z').into();
                    }
                }
                return self.write_values(&values);
            }
        }
        self.write_line().map_err(output_failed)
    }

    /// Writes a row with one value for each column.
    pub fn write_values(&mut self, values: &[Value]) -> Result<()> {
        self.line.clear();
        match self.format {
            Format::Table => return self.table.add(values, &mut self.output).map_err(output_failed),
            Format::Csv => push_csv(&mut self.line, values),
            Format::Cdx => cdx::push_words(&mut self.line, values),
            Format::Jsonl | Format::Cdxj => {
                push_object(&mut self.line, &self.names, values).map_err(output_failed)?
            }
        }
        self.write_line().map_err(output_failed)
    }

    /// Writes what was held back, flushes, and gives the output back.
    pub fn finish(mut self) -> Result<W> {
        self.start().map_err(output_failed)?;
        self.table.finish(&mut self.output).and_then(|()| self.output.flush()).map_err(output_failed)?;
        Ok(self.output)
    }

    fn write_line(&mut self) -> io::Result<()> {
        self.start()?;
        self.line.push(b'\n');
        self.output.write_all(&self.line)
    }

    /// Writes the header line, if the format has one and it is not written yet.
    fn start(&mut self) -> io::Result<()> {
        let mut header = Vec::new();
        match self.format {
            _ if std::mem::replace(&mut self.has_started, true) => {}
            Format::Csv => {
                push_csv(&mut header, &self.names.iter().map(|name| name.as_str().into()).collect::<Vec<_>>())
            }
            Format::Cdx => header = cdx::header(&self.fields).unwrap_or_default().into_bytes(),
            _ => {}
        }
        if header.is_empty() { Ok(()) } else { self.output.write_all(&[&header[..], b"\n"].concat()) }
    }
}

fn push_object(line: &mut Vec<u8>, names: &[String], values: &[Value]) -> io::Result<()> {
    use serde::Serializer;
    Ok(serde_json::Serializer::new(line).collect_map(names.iter().zip(values))?)
}

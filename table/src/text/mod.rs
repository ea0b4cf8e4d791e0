//! Writing rows as text.

mod aligned;
mod csv;

use std::io::{self, Write};

use serde::Serializer;
use serde_json::Value;
use warcstore_common::output_failed;
use warcstore_format::Result;

use crate::format::Format;
use aligned::Aligned;
use csv::push_csv;

/// Writes rows one at a time. Give it a buffered output, and call `finish`.
pub struct RowWriter<W> {
    output: W,
    format: Format,
    names: Vec<String>,
    aligned: Aligned,
    has_started: bool,
    line: Vec<u8>,
}

impl<W: Write> RowWriter<W> {
    /// Writes rows under these names, in a format of text.
    pub fn new(output: W, format: Format, names: Vec<String>) -> RowWriter<W> {
        RowWriter {
            output,
            format,
            aligned: Aligned::new(&names),
            names,
            has_started: false,
            line: Vec::new(),
        }
    }

    /// Writes a row with one value for each column.
    pub fn write(&mut self, values: &[Value]) -> Result<()> {
        self.write_row(values).map_err(output_failed)
    }

    /// Writes what was held back, flushes, and gives the output back.
    pub fn finish(mut self) -> Result<W> {
        self.start().map_err(output_failed)?;
        self.aligned.finish(&mut self.output).and_then(|()| self.output.flush()).map_err(output_failed)?;
        Ok(self.output)
    }

    fn write_row(&mut self, values: &[Value]) -> io::Result<()> {
        self.start()?;
        self.line.clear();
        match self.format {
            Format::Table => return self.aligned.add(values, &mut self.output),
            Format::Csv => push_csv(&mut self.line, values),
            _ => serde_json::Serializer::new(&mut self.line).collect_map(self.names.iter().zip(values))?,
        }
        self.line.push(b'\n');
        self.output.write_all(&self.line)
    }

    /// Writes the header row of CSV, once.
    fn start(&mut self) -> io::Result<()> {
        let has_started = std::mem::replace(&mut self.has_started, true);
        if has_started || self.format != Format::Csv {
            return Ok(());
        }
        let names: Vec<Value> = self.names.iter().map(|name| name.as_str().into()).collect();
        self.write_row(&names)
    }
}

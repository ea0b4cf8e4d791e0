//! The arguments that say how and where a table is written.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;
use warcstore::{
    Capture, Chosen, Error, Fields, Format, Query, Result, RowWriter, Source, Table, output_failed, tables,
};

use crate::cli::console;

/// The names of the formats of any table, and then `others`.
pub fn formats_and(others: &[&'static str]) -> PossibleValuesParser {
    PossibleValuesParser::new(Format::ALL.iter().map(|&(name, _)| name).chain(others.iter().copied()))
}

#[derive(Args)]
pub struct Listing {
    /// The columns, with commas between them
    #[arg(long, value_name = "LIST")]
    fields: Vec<String>,

    /// How to write the rows [default: by the name of the output, or else table]
    #[arg(long, value_parser = formats_and(&[]))]
    format: Option<String>,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Overwrite that file
    #[arg(long, requires = "output")]
    force: bool,
}

impl Listing {
    pub fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// The name of the format, which may be one that only this command has.
    pub fn format_name(&self) -> &str {
        let of_file = self.file().and_then(Format::of_path);
        let named = Format::ALL.iter().find(|&&(_, format)| Some(format) == of_file);
        self.format.as_deref().or(named.map(|&(name, _)| name)).unwrap_or("table")
    }

    pub fn is_for_people(&self) -> bool {
        self.format_name() == "table"
    }

    /// Whether the user has asked for nothing in particular, so that a command may show what suits it best.
    pub fn is_plain(&self) -> bool {
        self.fields.is_empty() && self.file().is_none() && self.is_for_people()
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    pub fn fields(&self) -> Fields {
        Fields::named(&self.fields).for_people(self.is_for_people())
    }

    /// Refuses an output that exists, or that the source is read from, before any work is done.
    pub fn check(&self, source: &Source) -> Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        source.check_output(path)?;
        if !self.force && path.is_file() { Err(Error::AlreadyExists(path.to_owned())) } else { Ok(()) }
    }

    /// Writes a table, and counts its rows.
    pub fn write(&self, table: Table) -> Result<u64> {
        let format = self.format_name().parse()?;
        self.write_with(|output| table.write(format, output))
    }

    pub fn write_with<T>(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
        if let Some(path) = self.file() {
            let is_text = path.extension().is_none_or(|ending| ending == "txt")
                || path.to_string_lossy().contains(".txt.");
            if self.format.is_none() && Format::of_path(path).is_none() && !is_text {
                return Err(Error::InvalidArgument(format!(
                    "the name {} does not say which format to write: add --format",
                    path.display()
                )));
            }
            return warcstore::write_output(path, self.force, write);
        }
        if self.format_name() == "parquet" && io::stdout().is_terminal() {
            return Err(Error::InvalidArgument(
                "Parquet is not for a terminal: name a file with -o".to_owned(),
            ));
        }
        let mut output = console::output();
        let written = write(&mut output)?;
        output.flush().map_err(output_failed).map(|()| written)
    }
}

/// Shows captures one at a time, as `query` would.
pub struct Preview<W> {
    columns: Chosen<Capture>,
    rows: RowWriter<W>,
}

impl<W: Write> Preview<W> {
    pub fn new(output: W) -> Result<Preview<W>> {
        let columns = tables::capture_columns(&Query::all(), &Fields::default().for_people(true))?;
        let names = columns.headings().into_iter().map(|heading| heading.name).collect();
        Ok(Preview { columns, rows: RowWriter::new(output, Format::Table, names) })
    }

    pub fn show(&mut self, capture: &Capture) -> Result<()> {
        self.rows.write(&self.columns.values(capture)?)
    }

    pub fn finish(self) -> Result<()> {
        self.rows.finish().map(drop)
    }
}

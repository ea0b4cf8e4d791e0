//! Writing an export's files.

use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use tempfile::SpooledTempFile;
use warcstore_common::output_failed;
use warcstore_format::{Error, Result};
use warcstore_input::output::OutputFile;
use warcstore_table::{Format, RowWriter};

pub(crate) type Sink<'a> = &'a mut (dyn Write + Send);

/// Bytes that one thread makes and another writes. If they are too many for memory, they go to a temporary file.
pub(crate) struct Spool(SpooledTempFile);

impl Spool {
    pub fn of(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Spool> {
        let mut file = SpooledTempFile::new(4 << 20);
        write(&mut file).and_then(|()| file.rewind()).map_err(Error::temporary)?;
        Ok(Spool(file))
    }

    pub fn write_to(mut self, output: &mut dyn Write) -> Result<()> {
        io::copy(&mut self.0, output).map(drop).map_err(output_failed)
    }
}

/// Writes a file within the draft of a folder.
pub(crate) fn write_file<T>(path: &Path, write: impl FnOnce(Sink<'_>) -> Result<T>) -> Result<T> {
    let mut file = create(path)?;
    let result = write(&mut file)?;
    close(file).map(|()| result)
}

pub(crate) type Table<'a> = RowWriter<Sink<'a>>;

/// Writes a CSV file, whose columns are named with commas between them.
pub(crate) fn write_table(
    path: &Path,
    names: &str,
    write: impl FnOnce(&mut Table<'_>) -> Result<()>,
) -> Result<()> {
    write_file(path, |file| {
        let mut rows = RowWriter::new(file, Format::Csv, names.split(',').map(str::to_owned).collect());
        write(&mut rows).and_then(|()| rows.finish()).map(drop)
    })
}

/// A file within the draft of a folder, which counts only once it is closed.
pub(crate) type OpenFile = BufWriter<OutputFile>;

pub(crate) fn create(path: &Path) -> Result<OpenFile> {
    Ok(BufWriter::with_capacity(256 << 10, OutputFile::in_draft(path)?))
}

pub(crate) fn close(file: OpenFile) -> Result<()> {
    file.into_inner().map_err(|failure| output_failed(failure.into_error()))?.publish()
}

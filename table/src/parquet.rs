//! Writing Arrow batches as a Parquet file.

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use warcstore_format::Result;

use crate::arrow::arrow_failed;

/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// A Parquet file that is being written.
pub struct ParquetFile<'a>(ArrowWriter<&'a mut (dyn Write + Send)>);

impl<'a> ParquetFile<'a> {
    /// Starts one with these columns.
    pub fn new(schema: SchemaRef, output: &'a mut (dyn Write + Send)) -> Result<ParquetFile<'a>> {
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        ArrowWriter::try_new(output, schema, Some(properties.build())).map(ParquetFile).map_err(arrow_failed)
    }

    /// Adds rows.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).map_err(arrow_failed)?;
        if self.0.memory_size() > ROW_GROUP_BYTES { self.0.flush().map_err(arrow_failed) } else { Ok(()) }
    }

    /// Ends the file, and flushes its output.
    pub fn finish(self) -> Result<()> {
        self.0.into_inner().map_err(arrow_failed)?.flush().map_err(warcstore_common::output_failed)
    }
}

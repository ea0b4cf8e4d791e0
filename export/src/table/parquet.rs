//! Writing Arrow batches as a Parquet file.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use warcstore_format::Result;

use super::arrow::{Batches, failed};
use crate::job::Job;
use crate::output::Sink;

/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(crate) struct ParquetFile<'a>(ArrowWriter<Sink<'a>>);

impl<'a> ParquetFile<'a> {
    pub fn new(schema: SchemaRef, output: Sink<'a>) -> Result<ParquetFile<'a>> {
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        ArrowWriter::try_new(output, schema, Some(properties.build())).map(ParquetFile).map_err(failed)
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).map_err(failed)?;
        if self.0.memory_size() > ROW_GROUP_BYTES { self.0.flush().map_err(failed) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<()> {
        self.0.close().map(drop).map_err(failed)
    }
}

pub(crate) fn write(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    let fields = job.settings.columns();
    let mut table = ParquetFile::new(Batches::schema_of(&fields), output)?;
    let mut batches = Batches::new(job.source, job.query, fields)?;
    while let Some(batch) = batches.next_batch(|capture| job.advance(capture))? {
        table.add(&batch)?;
    }
    table.finish()
}

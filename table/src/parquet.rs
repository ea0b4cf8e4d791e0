//! Writing Arrow batches as a Parquet file.

use std::io::Write;
use std::sync::mpsc::sync_channel;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use warcstore_format::Result;

use crate::arrow::{Batches, arrow_failed};

/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 64 << 20;
/// Batches go to the writing thread in bundles of about this size, so that their maker need not wait while a row group is written out.
const BUNDLE_BYTES: usize = 8 << 20;
const WAITING_BUNDLES: usize = 3;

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

    /// About how large the file would be if it ended now.
    pub fn size(&self) -> u64 {
        (self.0.bytes_written() + self.0.in_progress_size()) as u64
    }

    /// Ends the file, and flushes its output.
    pub fn finish(self) -> Result<()> {
        self.0.into_inner().map_err(arrow_failed)?.flush().map_err(warcstore_common::output_failed)
    }
}

impl Batches {
    /// Writes them as a Parquet file, on a thread that works while the next are made. `on_rows` hears the size of each.
    pub fn write_parquet(
        self,
        output: &mut (dyn Write + Send),
        mut on_rows: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let mut file = ParquetFile::new(self.schema(), output)?;
        std::thread::scope(|scope| {
            let (sender, receiver) = sync_channel::<Vec<RecordBatch>>(WAITING_BUNDLES);
            let writing = scope.spawn(move || {
                receiver.iter().flatten().try_for_each(|batch| file.add(&batch)).map(|()| file)
            });
            let mut bundle = Vec::new();
            let mut bytes = 0;
            let mut batches = self.peekable();
            while let Some(batch) = batches.next().transpose()? {
                on_rows(batch.num_rows() as u64)?;
                bytes += batch.get_array_memory_size();
                bundle.push(batch);
                if bytes < BUNDLE_BYTES && batches.peek().is_some() {
                    continue;
                }
                bytes = 0;
                // The thread has ended only if it has failed, and then it has the error.
                if sender.send(std::mem::take(&mut bundle)).is_err() {
                    break;
                }
            }
            drop(sender);
            writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?.finish()
        })
    }
}

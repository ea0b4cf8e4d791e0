//! Exports with a row for each capture, or for each link.

#[cfg(feature = "parquet")]
pub(crate) mod arrow;
#[cfg(feature = "parquet")]
pub(crate) mod cc_index;
pub(crate) mod lineage;
pub(crate) mod links;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;

use warcstore_format::Result;
use warcstore_query::{Format, RowWriter};

use crate::job::Job;
use crate::output::Sink;

/// Writes the same rows as the `query` command.
pub(crate) fn write_text(job: &mut Job<'_, '_>, format: Format, output: Sink<'_>) -> Result<()> {
    let mut rows = RowWriter::new(output, format, job.settings.columns());
    job.each(&job.settings.fields, |capture| rows.write(capture))?;
    rows.finish().map(drop)
}

//! Exports with a row for each capture, or for each link.

#[cfg(feature = "parquet")]
pub(crate) mod cc_index;
pub(crate) mod lineage;
pub(crate) mod links;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use warcstore_format::Result;
use warcstore_query::Capture;
use warcstore_table::{Chosen, Format, RowWriter, Table};

use crate::job::{Job, is_restricted};
use crate::output::Sink;

/// The same rows as the `query` command gives. `restricted` counts those that the public may not see.
fn table_of(job: &Job<'_, '_>, restricted: &Arc<AtomicU64>) -> Result<Table> {
    let fields = job.settings.columns();
    let captures = job.source.query(&job.query.clone().prefetch(fields.clone()))?;
    let items_in_job = captures.items_in_job(&fields);
    let public = job.public.clone();
    let restricted = Arc::clone(restricted);
    let count = move |capture: &Result<Capture>| {
        if capture.as_ref().is_ok_and(|capture| is_restricted(public.as_ref(), capture)) {
            restricted.fetch_add(1, Ordering::Relaxed);
        }
    };
    let columns = Chosen(fields.iter().map(|field| field.column(|capture| capture)).collect());
    Ok(columns.table_in_jobs(captures.inspect(count), items_in_job))
}

pub(crate) fn write_text(job: &mut Job<'_, '_>, format: Format, output: Sink<'_>) -> Result<()> {
    let restricted = Arc::default();
    let table = table_of(job, &restricted)?;
    let names = table.headings().iter().map(|heading| heading.name.clone()).collect();
    let mut writer = RowWriter::new(output, format, names);
    for row in table.rows() {
        writer.write(&row?)?;
        job.advance_by(1)?;
    }
    job.restricted += restricted.load(Ordering::Relaxed);
    writer.finish().map(drop)
}

#[cfg(feature = "parquet")]
pub(crate) fn write_parquet(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    let restricted = Arc::default();
    table_of(job, &restricted)?.batches().write_parquet(output, |rows| job.advance_by(rows))?;
    job.restricted += restricted.load(Ordering::Relaxed);
    Ok(())
}

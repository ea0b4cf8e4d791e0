//! Packing a store.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;
use warcstore::Pack;

use crate::convert::to_python;
use crate::waiting::Watch;

#[pyfunction]
pub fn pack(py: Python<'_>, store: PathBuf, dry_run: bool) -> PyResult<Bound<'_, PyAny>> {
    let watch = Arc::new(Watch::default());
    let asked = Arc::clone(&watch);
    let (report, spare_bytes) = watch.wait(py, move || {
        let plan = Pack::plan(store)?;
        let report = if dry_run { plan.estimate(|_| asked.flow()) } else { plan.run(|_| asked.flow()) };
        Ok((report?, plan.spare_bytes()))
    })?;
    let summary = json!({
        "packed_records": report.packed_records,
        "duplicate_bodies": report.duplicate_bodies,
        "kept_records": report.kept_records,
        "input_bytes": report.input_bytes,
        "bytes_before": report.bytes_before,
        "bytes_after": report.bytes_after,
        "spare_bytes": spare_bytes,
    });
    to_python(py, &summary)
}

//! Building a text index.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use warcstore::{Store, Warning};

use crate::waiting::Watch;

#[pyfunction]
pub fn index_text(py: Python<'_>, store: PathBuf) -> PyResult<u64> {
    let watch = Arc::new(Watch::default());
    let heard = Arc::clone(&watch);
    let report = watch.wait(py, move || {
        Store::index_text(store, |problem| heard.hear(&Warning::Damage(problem.clone())), |_| heard.flow())
    })?;
    watch.finish(py).map(|()| report.captures)
}

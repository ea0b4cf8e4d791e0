//! Putting a file that Python has written in its place.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use pyo3::prelude::*;
use warcstore_common::{output_failed, write_output};

use crate::waiting::Watch;

/// Copies a draft to its output, compressed as the output's name says.
#[pyfunction]
pub fn publish(py: Python<'_>, draft: PathBuf, output: PathBuf) -> PyResult<()> {
    Watch::default().wait(py, move || {
        let mut draft = File::open(draft).map_err(output_failed)?;
        write_output(&output, true, |file| io::copy(&mut draft, file).map(drop).map_err(output_failed))
    })
}

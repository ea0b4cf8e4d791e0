//! Putting what Python has written in its place, and fetching it again.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use pyo3::prelude::*;
use warcstore_common::output_failed;
use warcstore_input::output::{self, write_output};

use crate::waiting::Watch;

/// Copies a draft to its output, compressed as the output's name says.
#[pyfunction]
pub fn publish(py: Python<'_>, draft: PathBuf, output: PathBuf) -> PyResult<()> {
    Watch::default().wait(py, move || {
        let mut draft = File::open(draft).map_err(output_failed)?;
        write_output(&output, true, |file| io::copy(&mut draft, file).map(drop).map_err(output_failed))
    })
}

#[pyfunction]
pub fn upload_folder(py: Python<'_>, folder: PathBuf, target: PathBuf) -> PyResult<()> {
    Watch::default().wait(py, move || output::upload_folder(&folder, &target))
}

#[pyfunction]
pub fn download_folder(py: Python<'_>, source: PathBuf, target: PathBuf) -> PyResult<()> {
    Watch::default().wait(py, move || output::download_folder(&source, &target))
}

#[pyfunction]
pub fn complete_folders(py: Python<'_>, prefix: PathBuf) -> PyResult<Vec<String>> {
    Watch::default().wait(py, move || output::complete_folders(&prefix))
}

#[pyfunction]
pub fn read_small_file(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    Watch::default().wait(py, move || output::read_small_file(&path))
}

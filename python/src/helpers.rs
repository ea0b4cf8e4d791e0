//! Letting Python's interpreter be the helper that parses documents.

use pyo3::prelude::*;
use warcstore_common::helpers;

/// The command that starts an interpreter which calls [`serve_as_helper`].
#[pyfunction]
pub fn start_helpers_with(command: Vec<std::ffi::OsString>) {
    helpers::start_with(command);
}

#[pyfunction]
pub fn serve_as_helper() {
    helpers::serve(&warcstore_content::PARSERS)
}

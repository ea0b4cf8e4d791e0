//! The native half of the Python package. `warcstore/_native.pyi` declares it, and the package wraps it.

mod capture;
mod convert;
mod helpers;
mod ingest;
mod listings;
mod names;
mod output;
mod pack;
mod programs;
mod query;
mod rules;
mod source;
mod table;
mod text;
mod upkeep;
mod waiting;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<capture::Capture>()?;
    module.add_class::<ingest::Input>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<rules::Rules>()?;
    module.add_class::<source::Source>()?;
    module.add_function(wrap_pyfunction!(helpers::start_helpers_with, module)?)?;
    module.add_function(wrap_pyfunction!(helpers::serve_as_helper, module)?)?;
    module.add_function(wrap_pyfunction!(listings::stats, module)?)?;
    module.add_function(wrap_pyfunction!(listings::terms, module)?)?;
    module.add_function(wrap_pyfunction!(listings::links, module)?)?;
    module.add_function(wrap_pyfunction!(listings::coverage, module)?)?;
    module.add_function(wrap_pyfunction!(listings::subsets, module)?)?;
    module.add_function(wrap_pyfunction!(listings::crawl_log, module)?)?;
    module.add_function(wrap_pyfunction!(listings::graph, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::files, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::status, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::verify, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::restore, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::remove, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::compact, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::backup, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::merge, module)?)?;
    module.add_function(wrap_pyfunction!(upkeep::delete_subset, module)?)?;
    module.add_function(wrap_pyfunction!(programs::index, module)?)?;
    module.add_function(wrap_pyfunction!(programs::bench, module)?)?;
    module.add_function(wrap_pyfunction!(programs::serve, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::ingest, module)?)?;
    module.add_function(wrap_pyfunction!(text::index_text, module)?)?;
    module.add_function(wrap_pyfunction!(output::publish, module)?)?;
    module.add_function(wrap_pyfunction!(output::upload_folder, module)?)?;
    module.add_function(wrap_pyfunction!(output::download_folder, module)?)?;
    module.add_function(wrap_pyfunction!(output::complete_folders, module)?)?;
    module.add_function(wrap_pyfunction!(output::read_small_file, module)?)?;
    module.add_function(wrap_pyfunction!(programs::command, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::pull, module)?)?;
    module.add_function(wrap_pyfunction!(source::similarity, module)?)?;
    module.add_function(wrap_pyfunction!(pack::pack, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::relocate, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::find_indexes, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::find_inputs, module)?)
}

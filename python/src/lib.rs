//! The native half of the Python package. `warcstore/_native.pyi` declares it, and the package wraps it.

mod capture;
mod convert;
mod ingest;
mod names;
mod output;
mod pack;
mod query;
mod source;
mod stream;
mod text;
mod waiting;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<capture::Capture>()?;
    module.add_class::<ingest::Input>()?;
    module.add_class::<query::Query>()?;
    module.add_class::<source::Source>()?;
    module.add_function(wrap_pyfunction!(ingest::ingest, module)?)?;
    module.add_function(wrap_pyfunction!(text::index_text, module)?)?;
    module.add_function(wrap_pyfunction!(output::publish, module)?)?;
    module.add_function(wrap_pyfunction!(pack::pack, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::relocate, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::find_indexes, module)?)?;
    module.add_function(wrap_pyfunction!(ingest::find_inputs, module)?)
}

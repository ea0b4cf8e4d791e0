//! Ingests, pulls and relocation, and what a distributed ingest needs to know of its inputs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;
use warcstore::{Error, Ingest, Problem, Pull, Store, Warning};
use warcstore_format::RangeReader;
use warcstore_format::digest::{Algorithm, Hasher};
use warcstore_format::scan::Archive;
use warcstore_input::{IndexFile, Inputs, shown};

use crate::convert::{raised, to_python};
use crate::query::Query;
use crate::source::Source;
use crate::waiting::Watch;

/// A file's fingerprint is its size and the hashes of this many bytes at its start and at its end.
const END_BYTES: u64 = 64 << 10;

/// The keyword arguments of `warcstore.ingest`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    threads: usize,
    strict: bool,
    manifests: Vec<PathBuf>,
    mend: bool,
    in_place: bool,
    archives: Vec<PathBuf>,
    logs: bool,
    labels: Vec<String>,
}

#[pyfunction]
pub fn ingest(
    py: Python<'_>,
    store: PathBuf,
    inputs: Vec<PathBuf>,
    options: Options,
) -> PyResult<Bound<'_, PyAny>> {
    let watch = Arc::new(Watch::default());
    let listener = Arc::clone(&watch);
    let asked = Arc::clone(&watch);
    let ingest = options.manifests.into_iter().fold(Ingest::new(inputs), Ingest::manifest);
    let labels = options.labels.iter().map(|label| label.parse()).collect::<Result<Vec<_>, _>>();
    let ingest = labels.map_err(raised)?.into_iter().fold(ingest, Ingest::label).logs(options.logs);
    let ingest = options
        .archives
        .into_iter()
        .fold(ingest, Ingest::archives)
        .in_place(options.in_place)
        .mend(options.mend)
        .threads(options.threads)
        .strict(options.strict)
        .on_problem(move |problem| listener.hear(&Warning::Damage(problem.clone())))
        .on_progress(move |_| asked.flow());
    let report = watch.wait(py, move || ingest.run(store))?;
    watch.finish(py)?;
    let to_json = |problem: &Problem| json!([problem.file(), problem.offset(), problem.reason()]);
    let summary = json!({
        "files": report.files,
        "unchanged_files": report.unchanged_files,
        "skipped_files": report.skipped_files,
        "captures": report.captures,
        "other_records": report.other_records,
        "bytes": report.bytes,
        "problems": report.problems,
        "first_problems": report.first_problems.iter().map(to_json).collect::<Vec<_>>(),
    });
    to_python(py, &summary)
}

#[pyfunction]
pub fn pull<'py>(
    py: Python<'py>,
    store: PathBuf,
    source: &Source,
    query: &Query,
    embeds: bool,
    dry_run: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (source, watch) = Watch::over(&source.0);
    let query = query.inner.clone();
    let listener = Arc::clone(&watch);
    let asked = Arc::clone(&watch);
    let pull = Pull::new()
        .embeds(embeds)
        .dry_run(dry_run)
        .on_problem(move |problem| listener.hear(&Warning::Damage(problem.clone())))
        .on_progress(move |_, _| asked.flow());
    let report = watch.wait(py, move || pull.run(store, &source, &query))?;
    watch.finish(py)?;
    to_python(py, &report.to_json(report.duration.as_secs_f64()))
}

#[pyfunction]
pub fn relocate(py: Python<'_>, store: PathBuf, old: PathBuf, new: PathBuf) -> PyResult<u64> {
    let watch = Watch::default();
    let relocation = watch.wait(py, move || Store::relocate(store, old, new))?;
    relocation.problems.into_iter().for_each(|problem| watch.hear(&Warning::Damage(problem)));
    watch.finish(py).map(|()| relocation.files)
}

#[pyclass(frozen, module = "warcstore._native")]
pub struct Input(Arc<warcstore_input::Input>);

#[pyfunction]
pub fn find_inputs(py: Python<'_>, arguments: Vec<PathBuf>) -> PyResult<Vec<Input>> {
    let inputs = Watch::default().wait(py, move || {
        let inputs = Inputs::find(&arguments)?;
        inputs.problems.first().map_or(Ok(inputs.files), |problem| Err(Error::Damaged(problem.clone())))
    })?;
    Ok(inputs.into_iter().map(Input).collect())
}

/// The indexes among the files. A ZipNum counts as one, under its summary.
#[pyfunction]
pub fn find_indexes(py: Python<'_>, arguments: Vec<PathBuf>) -> PyResult<Vec<Input>> {
    let indexes = Watch::default().wait(py, move || IndexFile::among(&Inputs::find(&arguments)?))?;
    Ok(indexes.into_iter().map(|index| Input(index.input)).collect())
}

#[pymethods]
impl Input {
    /// What names the file from any machine, with any credentials.
    #[getter]
    fn argument(&self) -> std::ffi::OsString {
        self.0.argument().into_os_string()
    }

    /// The same without credentials.
    #[getter]
    fn origin(&self) -> String {
        shown(&self.0.argument())
    }

    /// The size and the hashes of the two ends, or None if the file should be an archive and is none.
    fn fingerprint(&self, py: Python<'_>, is_index: bool) -> PyResult<Option<(u64, String, String)>> {
        let input = Arc::clone(&self.0);
        Watch::default()
            .wait(py, move || fingerprint(&input, is_index).map_err(|error| Error::io(&input.origin, error)))
    }
}

fn fingerprint(input: &warcstore_input::Input, is_index: bool) -> io::Result<Option<(u64, String, String)>> {
    let source = input.open_for_ranges().or_else(|_| input.open())?.source;
    let hash = |start: u64| {
        let mut hasher = Hasher::new(Algorithm::Sha1);
        let range = RangeReader::new(Arc::clone(&source), start..start + END_BYTES);
        let mut end = io::BufReader::with_capacity(END_BYTES as usize, range);
        io::copy(&mut end, &mut hasher).map(|_| hasher.finish_hex())
    };
    let size = source.size();
    let is_archive = Archive::open(Arc::clone(&source), &input.name)?.is_some();
    if !is_archive && !is_index {
        return Ok(None);
    }
    Ok(Some((size, hash(0)?, hash(size.saturating_sub(END_BYTES))?)))
}

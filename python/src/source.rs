//! Running queries on a source.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use warcstore::{Chosen, Difference, Export, Fate, Field, Hit, Period, Reader, Search};
use warcstore_query::{CaptureMemory, Partition, StoreSource};

use crate::capture::{Capture, Captures};
use crate::convert::raised;
use crate::query::Query;
use crate::table::Table;
use crate::waiting::Watch;

/// A partition's first key and end key.
type PartitionTuple = (String, Option<String>);
/// A hit's capture, score, number of captures and snippet.
type HitTuple = (Capture, f32, u64, String, Option<String>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ExportOptions {
    force: bool,
    title: Option<String>,
    description: Option<String>,
    rights: Option<String>,
    selection: String,
    shard_bytes: Option<u64>,
}

/// A URL, its change, and its capture in each period.
type DifferenceTuple = (String, Option<&'static str>, Option<Capture>, Option<Capture>);

#[pyclass(frozen, module = "warcstore._native")]
pub struct Source(pub warcstore::Source);

#[pymethods]
impl Source {
    #[staticmethod]
    fn open(py: Python<'_>, paths: Vec<PathBuf>, archives: Vec<PathBuf>) -> PyResult<Source> {
        let open = move || match &paths[..] {
            [path] if archives.is_empty() => warcstore::Source::open(path),
            [index] => warcstore::Source::open_index(index, archives),
            _ => warcstore::Source::open_archives(paths),
        };
        Watch::default().wait(py, open).map(Source)
    }

    #[staticmethod]
    fn open_derivatives(py: Python<'_>, paths: Vec<PathBuf>) -> PyResult<Source> {
        Watch::default().wait(py, move || warcstore::Source::open_derivatives(paths)).map(Source)
    }

    /// A store or a folder of them; or, given their paths, just those stores.
    #[staticmethod]
    fn open_stores(py: Python<'_>, path: PathBuf, shards: Option<Vec<PathBuf>>) -> PyResult<Source> {
        let open = move || match shards {
            Some(shards) => warcstore::Source::open_shards(&shards).and_then(|source| source.found_at(&path)),
            None => warcstore::Source::open_stores(&path),
        };
        Watch::default().wait(py, open).map(Source)
    }

    fn at_rate(&self, rate: f64) -> PyResult<Source> {
        self.0.clone().rate(rate).map(Source).map_err(raised)
    }

    fn as_user(&self, py: Python<'_>, user: String, rules: Vec<PathBuf>) -> PyResult<Source> {
        let source = self.0.clone();
        Watch::default()
            .wait(py, move || source.as_user(rules.iter().fold(Reader::from(user), Reader::rules)))
            .map(Source)
    }

    /// Makes a folder remember its stores, so that the loss of one is noticed.
    #[staticmethod]
    fn note_shards(py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        Watch::default().wait(py, move || warcstore::Store::note_shards(folder))
    }

    #[staticmethod]
    fn open_logs(py: Python<'_>, path: PathBuf) -> PyResult<Source> {
        Watch::default().wait(py, move || warcstore::Source::open_logs(path)).map(Source)
    }

    fn get(&self, py: Python<'_>, url: String, at: Option<String>) -> PyResult<Option<Capture>> {
        let (source, watch) = Watch::over(&self.0);
        let found = watch.wait(py, move || source.get(url, at.as_deref().map(str::parse).transpose()?))?;
        Ok(found.map(|inner| Capture { inner, names: Arc::default(), watch: Some(watch) }))
    }

    fn shards(&self) -> Vec<PathBuf> {
        self.0.stores().iter().map(|store| store.path().to_owned()).collect()
    }

    fn partitions(&self, py: Python<'_>, query: &Query, bytes: u64) -> PyResult<Vec<PartitionTuple>> {
        let partitions = self.run(py, query, move |source, query| source.partitions(&query, bytes))?;
        Ok(partitions.into_iter().map(|Partition { first, end }| (first, end)).collect())
    }

    fn count(&self, py: Python<'_>, query: &Query) -> PyResult<u64> {
        self.run(py, query, |source, query| source.count(&query))
    }

    fn captures(&self, py: Python<'_>, query: &Query, fields: Vec<String>) -> PyResult<Captures> {
        let (bodies, fields): (Vec<Field>, _) =
            query.names.fields(&fields).map_err(raised)?.into_iter().partition(|field| *field == Field::Body);
        let inner = query.inner.clone().prefetch(fields);
        let inner = if bodies.is_empty() { inner } else { inner.prefetch_bodies() };
        let (source, watch) = Watch::over(&self.0);
        Ok(Captures::new(watch.wait(py, move || source.query(&inner))?, Arc::clone(&query.names), watch))
    }

    fn search(
        &self,
        py: Python<'_>,
        query: &Query,
        words: &str,
        any: bool,
        images: bool,
        every_capture: bool,
    ) -> PyResult<Vec<HitTuple>> {
        let search = Search::new(words).any(any).images(images).every_capture(every_capture);
        let inner = query.inner.clone();
        let (source, watch) = Watch::over(&self.0);
        let hits = watch.wait(py, move || {
            let with_snippet = |mut hit: Hit| {
                let snippet = hit.snippet()?.to_string();
                hit.capture.forget_large_values();
                Ok((hit, snippet))
            };
            search.run(&source, &inner)?.map(|hit| with_snippet(hit?)).collect::<warcstore::Result<Vec<_>>>()
        })?;
        watch.finish(py)?;
        let tuple = |(hit, snippet): (Hit, String)| {
            let names = Arc::clone(&query.names);
            let watch = Some(Arc::clone(&watch));
            (
                Capture { inner: hit.capture, names, watch },
                hit.score,
                hit.captures,
                snippet,
                hit.page.map(|page| page.url),
            )
        };
        Ok(hits.into_iter().map(tuple).collect())
    }

    fn diff(
        &self,
        py: Python<'_>,
        query: &Query,
        first: String,
        second: String,
    ) -> PyResult<Vec<DifferenceTuple>> {
        let ((source, watch), inner) = (Watch::over(&self.0), query.inner.clone());
        let found = watch.wait(py, move || {
            let differences =
                source.diff(Period::parse_range(&first)?, Period::parse_range(&second)?, &inner)?;
            differences.collect::<warcstore::Result<Vec<_>>>()
        })?;
        watch.finish(py)?;
        let capture =
            |inner| Capture { inner, names: Arc::clone(&query.names), watch: Some(Arc::clone(&watch)) };
        let tuple = |Difference { url, change, before, after, .. }| {
            (url, change.map(Fate::name), before.map(capture), after.map(capture))
        };
        Ok(found.into_iter().map(tuple).collect())
    }

    fn save_subset(&self, py: Python<'_>, query: &Query, name: String, selection: String) -> PyResult<u64> {
        self.run(py, query, move |source, query| Ok(source.save_subset(&name, &query, &selection)?.captures))
    }

    fn stream(&self, query: &Query, fields: Vec<String>) -> PyResult<Table> {
        let fields = query.names.fields(&fields).map_err(raised)?;
        let inner = query.inner.clone().prefetch(fields.clone());
        Ok(Table::deferred(columns_of(&fields).headings(), &self.0, move |source| {
            let captures = source.query(&inner)?;
            let items_in_job = captures.items_in_job(&fields);
            Ok(columns_of(&fields).table_in_jobs(captures, items_in_job))
        }))
    }

    /// The same for some captures that have been found already.
    fn table_of(
        &self,
        query: &Query,
        captures: Vec<PyRef<'_, Capture>>,
        fields: Vec<String>,
    ) -> PyResult<Table> {
        /// A thread reads this many bodies at a time.
        const BODIES_IN_JOB: usize = 16;
        let fields = query.names.fields(&fields).map_err(raised)?;
        let captures: Vec<warcstore::Capture> =
            captures.iter().map(|capture| capture.inner.unread()).collect();
        let items_in_job =
            if fields.iter().all(Field::is_indexed) { captures.len().max(1) } else { BODIES_IN_JOB };
        Ok(Table::deferred(columns_of(&fields).headings(), &self.0, move |_| {
            let unread: Vec<_> = captures.iter().map(|capture| Ok(capture.unread())).collect();
            Ok(columns_of(&fields).table_in_jobs(unread.into_iter(), items_in_job))
        }))
    }

    fn export(
        &self,
        py: Python<'_>,
        query: &Query,
        format: &str,
        path: PathBuf,
        fields: Vec<String>,
        options: ExportOptions,
    ) -> PyResult<(u64, u64)> {
        let ExportOptions { force, title, description, rights, selection, shard_bytes } = options;
        let mut export = Export::new(format.parse().map_err(raised)?)
            .fields(query.names.fields(&fields).map_err(raised)?)
            .selection(&selection)
            .overwrite(force);
        export = shard_bytes.into_iter().fold(export, Export::shard_bytes);
        export = title.as_deref().into_iter().fold(export, Export::title);
        export = description.as_deref().into_iter().fold(export, Export::description);
        export = rights.as_deref().into_iter().fold(export, Export::rights);
        let report = self.run(py, query, move |source, query| export.run(&source, &query, path))?;
        Ok((report.captures, report.restricted))
    }
}

impl Source {
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        query: &Query,
        work: impl FnOnce(warcstore::Source, warcstore::Query) -> warcstore::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let ((source, watch), query) = (Watch::over(&self.0), query.inner.clone());
        let result = watch.wait(py, move || work(source, query))?;
        watch.finish(py).map(|()| result)
    }
}

#[pyfunction]
pub fn similarity(py: Python<'_>, one: &Capture, other: &Capture) -> PyResult<Option<f64>> {
    let [one, other] = [one, other].map(|capture| capture.inner.unread());
    Watch::default().wait(py, move || warcstore_query::similarity(&one, &other))
}

fn columns_of(fields: &[Field]) -> Chosen<warcstore::Capture> {
    Chosen(fields.iter().map(|field| field.column(|capture| capture)).collect())
}

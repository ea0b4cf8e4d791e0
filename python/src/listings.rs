//! The commands that read a source and give a table or a report.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::json;
use warcstore::{FetchQuery, Fields, Graph, Stats, Terms, UrlList, tables};

use crate::convert::{raised, to_python};
use crate::query::Query;
use crate::source::Source;
use crate::table::Table;

/// What to count by, if anything, and how many groups to give.
type Grouping = (Vec<String>, Option<usize>);

#[pyfunction]
pub fn stats(
    py: Python<'_>,
    source: &Source,
    query: &Query,
    grouping: Grouping,
    fields: Vec<String>,
) -> PyResult<Table> {
    let query = query.inner.clone();
    let (by, top) = grouping;
    Table::of_source(py, &source.0, move |source| {
        let by = Fields::named(&by);
        let columns = tables::stats_columns(&query, &by, &Fields::named(&fields))?;
        Ok(columns.table(Stats::of(source, &query, &by)?.top(top)?))
    })
}

#[pyfunction]
pub fn terms(
    py: Python<'_>,
    source: &Source,
    query: &Query,
    by: String,
    top: usize,
    stem: bool,
    fields: Vec<String>,
) -> PyResult<Table> {
    let query = query.inner.clone();
    Table::of_source(py, &source.0, move |source| {
        tables::terms(Terms::by(&by).top(top).stem(stem).run(source, &query)?, &by, &Fields::named(&fields))
    })
}

#[pyfunction]
pub fn links(
    py: Python<'_>,
    source: &Source,
    query: &Query,
    kind: Option<&str>,
    grouping: Grouping,
    fields: Vec<String>,
) -> PyResult<Table> {
    let query = query.inner.clone();
    let kind = kind.map(str::parse).transpose().map_err(raised)?;
    let (by, top) = grouping;
    Table::of_source(py, &source.0, move |source| match by.is_empty() {
        true => tables::links(source, &query, kind, &Fields::named(&fields)),
        false => tables::link_groups(source, &query, kind, &Fields::named(&by), top, &Fields::named(&fields)),
    })
}

#[pyfunction]
pub fn coverage(py: Python<'_>, source: &Source, query: &Query, fields: Vec<String>) -> PyResult<Table> {
    let query = query.inner.clone();
    Table::of_source(py, &source.0, move |source| tables::seeds(source, &query, &Fields::named(&fields)))
}

#[pyfunction]
pub fn subsets(py: Python<'_>, source: &Source, fields: Vec<String>) -> PyResult<Table> {
    Table::of_source(py, &source.0, move |source| tables::subsets(source, &Fields::named(&fields)))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct LogOptions {
    status: Vec<String>,
    filter: Vec<String>,
    by: Vec<String>,
    top: Option<usize>,
    limit: Option<usize>,
    path: bool,
    traps: bool,
}

#[pyfunction]
pub fn crawl_log(
    py: Python<'_>,
    source: &Source,
    addresses: &Query,
    options: LogOptions,
    fields: Vec<String>,
) -> PyResult<Table> {
    let addresses = addresses.inner.clone();
    Table::of_source(py, &source.0, move |source| {
        let fields = Fields::named(&fields);
        let mut query = FetchQuery::new(addresses.clone())?;
        query = options.status.iter().try_fold(query, |query, status| query.status(status))?;
        query = options.filter.iter().try_fold(query, |query, filter| query.filter(filter))?;
        if options.traps {
            tables::traps(query.traps(source)?, &fields)
        } else if options.path {
            tables::fetches(query.path(source)?.into_iter().map(Ok), &fields)
        } else if options.by.is_empty() {
            tables::fetches(query.run(source)?.take(options.limit.unwrap_or(usize::MAX)), &fields)
        } else {
            tables::fetch_groups(source, &query, &Fields::named(&options.by), options.top, &fields)
        }
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct GraphOptions {
    level: String,
    by: Option<String>,
    bias: Option<PathBuf>,
    common: Option<(String, String)>,
    redirects: bool,
    once: bool,
    details: bool,
    force: bool,
}

#[pyfunction]
pub fn graph<'py>(
    py: Python<'py>,
    source: &Source,
    query: &Query,
    folder: PathBuf,
    options: GraphOptions,
) -> PyResult<Bound<'py, PyAny>> {
    let report = source.run(py, query, move |source, query| {
        let mut graph = Graph::new(options.level.parse()?)
            .redirects(options.redirects)
            .once(options.once)
            .details(options.details)
            .overwrite(options.force);
        if let Some(period) = &options.by {
            graph = graph.by(period.parse()?);
        }
        if let Some((first, second)) = &options.common {
            graph = graph.common(first, second);
        }
        if let Some(path) = &options.bias {
            graph = graph.bias(UrlList::read(path, None)?);
        }
        graph.run(&source, &query, folder)
    })?;
    let summary = json!({
        "pages": report.pages,
        "nodes": report.nodes,
        "edges": report.edges,
        "missing_links": report.links.missing,
        "missing_embeds": report.embeds.missing,
    });
    to_python(py, &summary)
}

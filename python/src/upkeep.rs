//! The commands that look after a store.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;
use warcstore::{
    Backup, Compact, Fields, Finding, Merge, Problem, Pull, Removal, Store, Value, Verify, Warning, tables,
};

use crate::convert::to_python;
use crate::query::Query;
use crate::table::Table;
use crate::waiting::Watch;

/// How many findings a check lists.
const LISTED_FINDINGS: usize = 1000;

/// Runs some work, which can hear of Ctrl-C and give warnings through the watch, and gives its report as a dictionary.
pub fn reported<'py>(
    py: Python<'py>,
    work: impl FnOnce(&Watch) -> warcstore::Result<Value> + Send + 'static,
) -> PyResult<Bound<'py, PyAny>> {
    let watch = Arc::new(Watch::default());
    let shared = Arc::clone(&watch);
    let report = watch.wait(py, move || work(&shared))?;
    watch.finish(py)?;
    to_python(py, &report)
}

#[pyfunction]
pub fn files(py: Python<'_>, store: PathBuf, removals: bool, fields: Vec<String>) -> PyResult<Table> {
    let table_of = if removals { tables::removals } else { tables::files };
    Table::of(py, move || table_of(&Store::open(&store)?, &Fields::named(&fields)))
}

#[pyfunction]
pub fn status(py: Python<'_>, store: PathBuf) -> PyResult<Bound<'_, PyAny>> {
    reported(py, move |_| Ok(Store::open(store)?.status()?.to_json()))
}

#[pyfunction]
pub fn verify(py: Python<'_>, store: PathBuf, manifests: Vec<PathBuf>) -> PyResult<Bound<'_, PyAny>> {
    reported(py, move |watch| {
        let mut findings = Vec::new();
        let list = |finding: &Finding| {
            if findings.len() < LISTED_FINDINGS {
                findings.push(finding.to_string());
            }
        };
        let verify = manifests.iter().fold(Verify::default(), Verify::manifest);
        let totals =
            verify.on_finding(list).on_progress(|_| watch.flow()).run(&Store::open_readable(store)?)?;
        Ok(json!({
            "files": totals.files,
            "records": totals.records,
            "corrupt": totals.corrupt,
            "damaged_input": totals.damaged_input,
            "orphans": totals.orphans,
            "unavailable": totals.unavailable,
            "findings": findings,
        }))
    })
}

#[pyfunction]
pub fn restore(
    py: Python<'_>,
    store: PathBuf,
    folder: PathBuf,
    files: Vec<String>,
    force: bool,
) -> PyResult<Bound<'_, PyAny>> {
    reported(py, move |watch| {
        let mut paths = Vec::new();
        Store::open_readable(store)?.restore(folder, &files, force, |file| {
            if let Some(shortfall) = &file.shortfall {
                let problem = Problem::new(
                    file.path.display().to_string(),
                    None,
                    format!("it is not whole: {shortfall}"),
                );
                watch.hear(&Warning::Damage(problem));
            }
            paths.push(file.path.to_string_lossy().into_owned());
        })?;
        Ok(paths.into())
    })
}

#[pyfunction]
pub fn remove<'py>(
    py: Python<'py>,
    store: PathBuf,
    query: Option<&Query>,
    files: Vec<String>,
    reason: Option<String>,
    dry_run: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let query = query.map(|query| query.inner.clone());
    reported(py, move |watch| {
        Pull::finish_killed(&store)?;
        let mut removal = match &query {
            Some(query) => Removal::of_captures(store, query, |_| Ok(()))?,
            None => Removal::of_files(store, &files)?,
        };
        removal = reason.into_iter().fold(removal, Removal::reason);
        removal.damage_left().iter().for_each(|problem| watch.hear(&Warning::Damage(problem.clone())));
        let files = removal.files()?;
        let report = json!({
            "captures": removal.captures(),
            "belongings": removal.belongings().len(),
            "log_lines": removal.log_lines(),
            "orphaned_revisits": removal.orphaned_revisits()?.try_fold(0, |count, revisit| revisit.map(|_| count + 1))?,
            "files": files,
            "files_in_place": removal.files_in_place()?,
        });
        if watch.flow().is_break() {
            return Err(warcstore::Error::Interrupted);
        }
        if !dry_run && !files.is_empty() {
            removal.commit()?;
        }
        Ok(report)
    })
}

#[pyfunction]
pub fn compact(py: Python<'_>, store: PathBuf) -> PyResult<Bound<'_, PyAny>> {
    reported(py, move |watch| {
        Compact::default().on_migration(|_| watch.flow()).run(store).map(|()| Value::Null)
    })
}

#[pyfunction]
pub fn backup(
    py: Python<'_>,
    store: PathBuf,
    target: PathBuf,
    link_to: Option<PathBuf>,
) -> PyResult<Bound<'_, PyAny>> {
    reported(py, move |_| {
        Ok(link_to.iter().fold(Backup::to(target), Backup::link_to).run(&Store::open(store)?)?.copied.into())
    })
}

#[pyfunction]
pub fn merge(
    py: Python<'_>,
    store: PathBuf,
    other: PathBuf,
    files: Vec<String>,
    yes: bool,
) -> PyResult<Bound<'_, PyAny>> {
    reported(py, move |_| {
        let merge = Merge::plan(store, other, &files, |_| Ok(()))?;
        if merge.removed_captures() > 0 && !yes {
            let count = merge.removed_captures();
            let message = format!(
                "the other store's takedowns would remove {count} of this one's captures; pass yes=True"
            );
            return Err(warcstore::Error::InvalidArgument(message));
        }
        Ok(merge.commit()?.captures.into())
    })
}

#[pyfunction]
pub fn delete_subset(py: Python<'_>, store: PathBuf, name: String) -> PyResult<()> {
    Watch::default().wait(py, move || warcstore::Source::open_stores(store)?.delete_subset(&name).map(drop))
}

//! A store's access rules.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::json;
use warcstore::{Fields, NewRule, Period, Timestamp, UrlList, tables};

use crate::table::Table;
use crate::upkeep::reported;
use crate::waiting::Watch;

#[pyclass(frozen, module = "warcstore._native")]
pub struct Rules(PathBuf);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct RuleOptions {
    url: Option<String>,
    urls: Option<Vec<String>>,
    urls_file: Option<PathBuf>,
    subset: Option<String>,
    matching: Option<String>,
    from: Option<String>,
    to: Option<String>,
    until: Option<String>,
    user: Option<String>,
    reason: Option<String>,
    ignore_embargo: bool,
}

impl Rules {
    fn with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(warcstore::Rules) -> warcstore::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let store = self.0.clone();
        Watch::default().wait(py, move || work(warcstore::Rules::of(store)?))
    }
}

#[pymethods]
impl Rules {
    #[new]
    fn new(py: Python<'_>, store: PathBuf) -> PyResult<Rules> {
        let rules = Rules(store);
        rules.with(py, |_| Ok(())).map(|()| rules)
    }

    fn add(&self, py: Python<'_>, access: String, options: RuleOptions) -> PyResult<usize> {
        self.with(py, move |rules| {
            let mut new = NewRule::new(access.parse()?, options.url.as_deref().unwrap_or_default());
            if let Some(matching) = &options.matching {
                new = new.matching(matching.parse()?);
            }
            new = options.from.iter().fold(new, NewRule::from);
            new = options.to.iter().fold(new, NewRule::to);
            new = options.until.iter().fold(new, NewRule::until);
            new = options.user.as_deref().into_iter().fold(new, NewRule::user);
            new = options.reason.as_deref().into_iter().fold(new, NewRule::reason);
            new = new.ignore_embargo(options.ignore_embargo);
            let of_file = options.urls_file.map(|path| UrlList::read(path, None)).transpose()?;
            match (of_file.or(options.urls.map(UrlList::of)), options.subset) {
                (Some(list), _) => rules.add_for_list(&new, &list),
                (None, Some(subset)) => rules.add_for_subset(&new, &subset),
                (None, None) => rules.add(new).map(|_| 1),
            }
        })
    }

    fn delete(
        &self,
        py: Python<'_>,
        url: String,
        matching: Option<String>,
        user: Option<String>,
    ) -> PyResult<usize> {
        self.with(py, move |rules| {
            Ok(rules.delete(&url, matching.as_deref().map(str::parse).transpose()?, user.as_deref())?.len())
        })
    }

    fn embargo(&self, py: Python<'_>, age: Option<String>) -> PyResult<()> {
        self.with(py, move |rules| rules.set_embargo(age.as_deref().map(str::parse).transpose()?))
    }

    fn table(&self, py: Python<'_>, is_history: bool, fields: Vec<String>) -> PyResult<Table> {
        let store = self.0.clone();
        let table_of = if is_history { tables::rule_changes } else { tables::rules };
        Table::of(py, move || table_of(&warcstore::Rules::of(&store)?, &Fields::named(&fields)))
    }

    fn check<'py>(
        &self,
        py: Python<'py>,
        url: String,
        user: String,
        at: Option<String>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let store = self.0.clone();
        reported(py, move |_| {
            let time =
                at.as_deref().map(str::parse::<Period>).transpose()?.map_or(Timestamp::now(), Period::start);
            let verdict = warcstore::Rules::of(store)?.check(&url, &user, [time])?.next();
            Ok(verdict
                .map(|verdict| json!([verdict.access.to_string(), verdict.cause, verdict.reason]))
                .unwrap_or_default())
        })
    }

    fn import_file(&self, py: Python<'_>, file: PathBuf) -> PyResult<usize> {
        self.with(py, move |rules| rules.import(file))
    }

    fn export(&self, py: Python<'_>, file: PathBuf, force: bool) -> PyResult<()> {
        self.with(py, move |rules| warcstore::write_output(&file, force, |output| rules.export(output)))
    }
}

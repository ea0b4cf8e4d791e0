//! A query, built a step at a time.

use std::sync::Arc;

use pyo3::prelude::*;
use warcstore::{Error, Field, FieldType, OptionValue, UrlList};
use warcstore_query::Partition;
use warcstore_query::parts::QueryParts;

use crate::capture::Capture;
use crate::convert::{contained, field_value, raised};
use crate::names::Names;

#[pyclass(frozen, module = "warcstore._native")]
pub struct Query {
    pub inner: warcstore::Query,
    pub names: Arc<Names>,
    /// The selection as the command line would be given it.
    pub written: Vec<String>,
}

impl Query {
    fn with(&self, inner: warcstore::Query) -> Query {
        Query { inner, names: Arc::clone(&self.names), written: self.written.clone() }
    }
}

#[pymethods]
impl Query {
    #[new]
    fn new(url: Option<&str>) -> Query {
        let inner = url.map_or_else(warcstore::Query::all, warcstore::Query::url);
        Query { inner, names: Arc::default(), written: url.map(str::to_owned).into_iter().collect() }
    }

    fn written(&self) -> Vec<String> {
        self.written.clone()
    }

    fn limit(&self) -> Option<u64> {
        self.inner.given_limit()
    }

    fn check(&self) -> PyResult<()> {
        self.inner.check().map_err(raised)
    }

    /// Applies one of the command line's options.
    fn with_option(&self, name: &str, value: &str) -> PyResult<Query> {
        let mut query = self.with(self.inner.clone().option(name, value));
        query
            .written
            .extend([format!("--{name}"), value.to_owned()].into_iter().filter(|word| !word.is_empty()));
        query.inner.check_values().map(|()| query).map_err(raised)
    }

    /// Keeps some of what it gives so far.
    fn narrowed(&self, expression: &str) -> PyResult<Query> {
        let mut query = self.with(self.inner.clone().narrow(expression));
        query.written.extend(["--filter".to_owned(), expression.to_owned()]);
        query.inner.check_values().map(|()| query).map_err(raised)
    }

    fn with_urls(&self, urls: Vec<String>) -> Query {
        let mut query = self.with(self.inner.clone().urls(UrlList::of(&urls)));
        query.written.extend(["--urls".to_owned(), format!("a list of {}", urls.len())]);
        query
    }

    /// The same query, or one that leaves out captures of other keys than this URL's.
    fn near_url(&self, url: &str) -> Query {
        if self.inner.thins_out() {
            return self.with(self.inner.clone());
        }
        let urlkey = warcstore::surt(url.as_bytes());
        self.within(urlkey.clone(), Some(urlkey + "\u{1}"))
    }

    /// Whether each of these fields is known without reading a record.
    fn are_indexed(&self, names: Vec<String>) -> PyResult<Vec<bool>> {
        names
            .iter()
            .map(|name| self.names.field(name).map(|field| field.is_indexed()).map_err(raised))
            .collect()
    }

    #[staticmethod]
    fn split_fields(lists: Vec<String>) -> Vec<String> {
        warcstore::Fields::named(lists).names().to_vec()
    }

    /// The name of each option, whether it is a flag, and whether it judges each capture alone.
    #[staticmethod]
    fn options() -> Vec<(&'static str, bool, bool)> {
        let options = warcstore::Query::OPTIONS.iter();
        options
            .map(|option| (option.name, matches!(option.value, OptionValue::Flag), option.is_per_capture))
            .collect()
    }

    fn with_field(&self, name: &str, kind: &str, function: Py<PyAny>) -> Query {
        let field_type = match kind {
            "str" => FieldType::Text,
            "int" => FieldType::Integer,
            "float" => FieldType::Float,
            "bool" => FieldType::Boolean,
            "bytes" => FieldType::Bytes,
            "list" => FieldType::TextList,
            _ => FieldType::Any,
        };
        let earlier = Arc::clone(&self.names);
        let field = Field::of_capture(name, field_type, move |capture| {
            let capture = Capture { inner: capture.clone(), names: Arc::clone(&earlier), watch: None };
            let outcome = Python::try_attach(|py| {
                let value =
                    function.bind(py).call1((capture,)).map_err(|exception| contained(py, exception))?;
                field_value(&value, field_type)
            });
            outcome.ok_or(Error::Interrupted)?.map_err(|exception| Error::Custom(Box::new(exception)))
        });
        let names = Names(self.names.0.clone().define(field.clone()));
        Query { names: Arc::new(names), ..self.with(self.inner.clone().define(field)) }
    }

    fn within(&self, first: String, end: Option<String>) -> Query {
        self.with(Partition { first, end }.confine(self.inner.clone()))
    }

    /// The fields that some lists name, or with no lists, those of the index.
    fn field_names(&self, lists: Vec<String>) -> PyResult<Vec<String>> {
        let fields = self.names.fields_or_indexed(&lists).map_err(raised)?;
        Ok(fields.iter().map(Field::to_string).collect())
    }
}

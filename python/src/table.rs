//! Any table, as rows or through the Arrow C stream interface.

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use warcstore::{Heading, Source, Value};
use warcstore_table::{Batches, schema_of};

use crate::convert::typed;
use crate::waiting::{Running, Watch};

/// Rows cross to Python this many at a time.
const ROWS_AT_ONCE: usize = 256;

type Failure = Arc<Mutex<Option<PyErr>>>;
type Make = Arc<dyn Fn(Option<Source>) -> warcstore::Result<warcstore::Table> + Send + Sync>;

/// A table that can be made again and again.
#[pyclass(frozen, module = "warcstore._native")]
pub struct Table {
    headings: Vec<Heading>,
    source: Option<Source>,
    make: Make,
    /// The table that was made to learn the columns. It serves the first reader.
    unread: Arc<Mutex<Option<Started>>>,
    /// The Arrow interface carries only an error's message, so the exception itself is kept here.
    failure: Failure,
}

struct Started {
    table: Running<warcstore::Table>,
    watch: Arc<Watch>,
}

/// What it takes to read a table from its start.
struct Start {
    source: Option<Source>,
    make: Make,
    unread: Arc<Mutex<Option<Started>>>,
}

impl Start {
    fn run(self, py: Python<'_>) -> PyResult<Started> {
        if let Some(started) = self.unread.lock().take() {
            return Ok(started);
        }
        let (source, watch) = match &self.source {
            Some(source) => {
                let (source, watch) = Watch::over(source);
                (Some(source), watch)
            }
            None => (None, Arc::default()),
        };
        let table = watch.wait(py, move || (self.make)(source))?;
        Ok(Started { table: Running(Some(table)), watch })
    }
}

impl Table {
    /// A table of a source with known columns. Nothing is done until it is read.
    pub fn deferred(
        headings: Vec<Heading>,
        source: &Source,
        make: impl Fn(&Source) -> warcstore::Result<warcstore::Table> + Send + Sync + 'static,
    ) -> Table {
        let make: Make = Arc::new(move |source| make(source.as_ref().ok_or(warcstore::Error::Interrupted)?));
        Table {
            headings,
            source: Some(source.clone()),
            make,
            unread: Arc::default(),
            failure: Failure::default(),
        }
    }

    /// A table of a source, which is started at once so that any mistake shows.
    pub fn of_source(
        py: Python<'_>,
        source: &Source,
        make: impl Fn(&Source) -> warcstore::Result<warcstore::Table> + Send + Sync + 'static,
    ) -> PyResult<Table> {
        Table::deferred(Vec::new(), source, make).started(py)
    }

    /// The same for one that needs no source.
    pub fn of(
        py: Python<'_>,
        make: impl Fn() -> warcstore::Result<warcstore::Table> + Send + Sync + 'static,
    ) -> PyResult<Table> {
        let make: Make = Arc::new(move |_| make());
        Table {
            headings: Vec::new(),
            source: None,
            make,
            unread: Arc::default(),
            failure: Failure::default(),
        }
        .started(py)
    }

    fn started(mut self, py: Python<'_>) -> PyResult<Table> {
        let started = self.start().run(py)?;
        self.headings = started.table.0.iter().flat_map(|table| table.headings().to_vec()).collect();
        *self.unread.lock() = Some(started);
        Ok(self)
    }

    fn start(&self) -> Start {
        Start { source: self.source.clone(), make: Arc::clone(&self.make), unread: Arc::clone(&self.unread) }
    }
}

#[pymethods]
impl Table {
    fn names(&self) -> Vec<String> {
        self.headings.iter().map(|heading| heading.name.clone()).collect()
    }

    fn rows(&self, py: Python<'_>) -> PyResult<Rows> {
        let Started { mut table, watch } = self.start().run(py)?;
        let rows = table.0.take().map(|table| Box::new(table.rows()) as RowStream);
        Ok(Rows { headings: self.headings.clone(), rows: Mutex::new(Running(rows)), watch })
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer keep to its own schema.
        drop(requested_schema);
        let reader = Reader {
            schema: schema_of(&self.headings),
            unstarted: Some(self.start()),
            batches: Running(None),
            watch: Arc::default(),
            failure: Arc::clone(&self.failure),
        };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }

    /// The exception that ended a reading of the stream.
    fn failure(&self) -> Option<PyErr> {
        self.failure.lock().take()
    }
}

type RowStream = Box<dyn Iterator<Item = warcstore::Result<Vec<Value>>> + Send>;

/// A table that is being read.
#[pyclass(frozen, module = "warcstore._native")]
pub struct Rows {
    headings: Vec<Heading>,
    rows: Mutex<Running<RowStream>>,
    watch: Arc<Watch>,
}

#[pymethods]
impl Rows {
    /// The next rows as dictionaries, or none at the end.
    fn take<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let mut rows = Running(self.rows.lock().0.take());
        let (taken, rows) = self.watch.wait(py, move || {
            let taken =
                rows.0.iter_mut().flatten().take(ROWS_AT_ONCE).collect::<warcstore::Result<Vec<_>>>()?;
            Ok((taken, rows))
        })?;
        *self.rows.lock() = rows;
        if taken.is_empty() {
            self.watch.finish(py)?;
        }
        let dictionary_of = |values: Vec<Value>| {
            let dictionary = PyDict::new(py);
            for (heading, value) in self.headings.iter().zip(&values) {
                dictionary.set_item(&heading.name, typed(py, value, heading.field_type)?)?;
            }
            Ok(dictionary)
        };
        taken.into_iter().map(dictionary_of).collect()
    }
}

struct Reader {
    schema: SchemaRef,
    /// Some callers want only the schema, so the table starts with the first batch.
    unstarted: Option<Start>,
    batches: Running<Batches>,
    watch: Arc<Watch>,
    failure: Failure,
}

impl Reader {
    fn next_batch(&mut self, py: Python<'_>) -> PyResult<Option<RecordBatch>> {
        if let Some(start) = self.unstarted.take() {
            let Started { mut table, watch } = start.run(py)?;
            self.batches = Running(table.0.take().map(warcstore::Table::batches));
            self.watch = watch;
        }
        let mut batches = Running(self.batches.0.take());
        let (batch, batches) = self.watch.wait(py, move || {
            let batch = batches.0.as_mut().and_then(Iterator::next).transpose()?;
            Ok((batch, batches))
        })?;
        self.batches = batches;
        if batch.is_none() { self.watch.finish(py).map(|()| None) } else { Ok(batch) }
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = Python::attach(|py| self.next_batch(py)).map_err(|exception| {
            let message = exception.to_string().replace('\0', " ");
            *self.failure.lock() = Some(exception);
            ArrowError::ExternalError(message.into())
        });
        batch.transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

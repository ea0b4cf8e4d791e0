//! One capture, and an iteration over them.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use warcstore::{Error, Field};
use warcstore_query::CaptureMemory;

use crate::convert::{datetime, raised, raised_as, typed};
use crate::names::Names;
use crate::waiting::{Running, Watch};

/// Captures cross to Python this many at a time, unless they are large or slow to find.
const BATCH_CAPTURES: usize = 1024;
const BATCH_BYTES: u64 = 8 << 20;
const BATCH_TIME: Duration = Duration::from_millis(100);

/// One URL at one time.
///
/// Each field is an attribute, such as `capture.url` or `capture.title`, and is worked out when it is first
/// asked for. A field with an argument is an item: `capture["css(h1)"]`. A missing value is None.
#[pyclass(frozen, module = "warcstore")]
pub struct Capture {
    pub inner: warcstore::Capture,
    pub names: Arc<Names>,
    /// `None` for a capture that is passed to a user's function, since the running query issues those warnings.
    pub watch: Option<Arc<Watch>>,
}

impl Capture {
    fn reading<'a, T: Send>(
        &'a self,
        py: Python<'_>,
        read: impl FnOnce(&'a warcstore::Capture) -> warcstore::Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(|| read(&self.inner));
        self.watch.as_ref().map_or(Ok(()), |watch| watch.warn(py))?;
        outcome.map_err(raised)
    }

    fn value<'py>(&self, py: Python<'py>, field: &Field) -> PyResult<Bound<'py, PyAny>> {
        let value = self.reading(py, |capture| capture.field(field))?;
        typed(py, &value, field.field_type())
    }
}

#[pymethods]
impl Capture {
    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.value(py, &self.names.field(name).map_err(raised)?)
    }

    fn __getattr__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.value(py, &self.names.field(name).map_err(|error| raised_as("NoSuchField", error.to_string()))?)
    }

    /// When the capture was made, in UTC.
    #[getter]
    fn time<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let time = self.inner.time();
        let text = time.to_iso().replace('Z', &format!(".{:06}+00:00", time.subsec_nanos() / 1000));
        datetime(py, &text)
    }

    /// Whether an access rule blocks it, so that all but its indexed fields are None.
    #[getter]
    fn is_blocked(&self) -> bool {
        self.inner.is_blocked()
    }

    /// The decoded body, or None if the source does not hold it.
    #[getter]
    fn body<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        Ok(self.reading(py, warcstore::Capture::body)?.map(|body| PyBytes::new(py, body)))
    }

    /// The decoded body in pieces, for one too large for memory; or None if the source does not hold it.
    fn chunks(&self, py: Python<'_>) -> PyResult<Option<Chunks>> {
        Ok(self.reading(py, warcstore::Capture::body_reader)?.map(|body| Chunks(Mutex::new(Box::new(body)))))
    }

    /// The named fields as a dictionary, or by default those of the index.
    #[pyo3(signature = (*fields))]
    fn to_dict<'py>(&self, py: Python<'py>, fields: Vec<String>) -> PyResult<Bound<'py, PyDict>> {
        let dictionary = PyDict::new(py);
        let fields = self.names.fields_or_indexed(&fields).map_err(raised)?;
        fields.iter().try_for_each(|field| dictionary.set_item(field.to_string(), self.value(py, field)?))?;
        Ok(dictionary)
    }

    fn __eq__(&self, other: &Capture) -> bool {
        self.inner.id() == other.inner.id()
    }

    fn __hash__(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self.inner.id())
    }

    fn __repr__(&self) -> String {
        format!("<Capture {} at {}>", warcstore::printable(&self.inner.url()), self.inner.time().to_iso())
    }
}

#[pyclass(frozen, module = "warcstore._native")]
pub struct Chunks(Mutex<Box<dyn Read + Send>>);

#[pymethods]
impl Chunks {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let mut chunk = Vec::new();
        py.detach(|| self.0.lock().by_ref().take(1 << 20).read_to_end(&mut chunk))
            .map_err(|error| raised(Error::io("the body", error)))?;
        Ok((!chunk.is_empty()).then(|| PyBytes::new(py, &chunk)))
    }
}

struct Iteration {
    captures: Running<warcstore::Captures>,
    ready: VecDeque<warcstore::Result<warcstore::Capture>>,
    /// Batches start small and grow, so that a loop that ends early wastes little work.
    batch_size: usize,
    has_ended: bool,
}

#[pyclass(frozen, module = "warcstore._native")]
pub struct Captures {
    /// `None` while a batch is being fetched, and for good if that was interrupted.
    iteration: Mutex<Option<Iteration>>,
    names: Arc<Names>,
    watch: Arc<Watch>,
}

impl Captures {
    pub fn new(captures: warcstore::Captures, names: Arc<Names>, watch: Arc<Watch>) -> Captures {
        let captures = Running(Some(captures));
        let iteration = Iteration { captures, ready: VecDeque::new(), batch_size: 1, has_ended: false };
        Captures { iteration: Mutex::new(Some(iteration)), names, watch }
    }
}

impl Iteration {
    fn fetch(mut self) -> Iteration {
        let started = Instant::now();
        let mut bytes = 0;
        while self.ready.is_empty()
            || (self.ready.len() < self.batch_size && bytes < BATCH_BYTES && started.elapsed() < BATCH_TIME)
        {
            let Some(capture) = self.captures.0.as_mut().and_then(Iterator::next) else {
                return Iteration { has_ended: true, ..self };
            };
            bytes += capture.as_ref().map_or(0, |capture| capture.held_bytes() as u64);
            self.ready.push_back(capture);
        }
        Iteration { batch_size: (self.batch_size * 4).min(BATCH_CAPTURES), ..self }
    }
}

#[pymethods]
impl Captures {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Capture>> {
        let slot = || self.iteration.lock();
        let taken = slot().take();
        let mut iteration = taken.ok_or_else(|| {
            PyValueError::new_err("this iteration was interrupted, or another thread is using it")
        })?;
        if iteration.ready.is_empty() && !iteration.has_ended {
            iteration = self.watch.wait(py, move || Ok(iteration.fetch()))?;
        }
        let next = iteration.ready.pop_front();
        *slot() = Some(iteration);
        let Some(inner) = next.transpose().map_err(raised)? else {
            return self.watch.finish(py).map(|()| None);
        };
        Ok(Some(Capture { inner, names: Arc::clone(&self.names), watch: Some(Arc::clone(&self.watch)) }))
    }
}

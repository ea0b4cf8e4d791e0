//! Running Rust work without the GIL, while Python still gets Ctrl-C and warnings.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use warcstore::{Source, Warning};

use crate::convert::{of_class, raised};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// The most warnings of each class that one call or iteration issues. The rest are only counted.
const MAX_WARNINGS: u64 = 20;
/// How many signal intervals interrupted work gets to stop cleanly, before it is left to finish in the background.
const GRACE_INTERVALS: u32 = 100;

#[derive(Default)]
struct Heard {
    unsaid: Vec<(&'static str, String)>,
    /// How many warnings there were of each of [`CLASSES`].
    counts: [u64; 2],
}

/// Links a Python call or iteration to its working thread. It carries Ctrl-C to the thread, and warnings back.
#[derive(Default)]
pub struct Watch {
    is_interrupted: AtomicBool,
    heard: Mutex<Heard>,
}

const CLASSES: [&str; 2] = ["DamageWarning", "ArchiveWarning"];

impl Watch {
    /// Returns a new watch, and a copy of the source that sends it warnings and stops when it is interrupted.
    pub fn over(source: &Source) -> (Source, Arc<Watch>) {
        let watch = Arc::new(Watch::default());
        let listener = Arc::clone(&watch);
        let asked = Arc::clone(&watch);
        let source = source.clone().on_warning(move |warning| listener.hear(warning));
        (source.interrupt_when(move || asked.is_interrupted()), watch)
    }

    /// The answer to a report of progress.
    pub fn flow(&self) -> ControlFlow<()> {
        if self.is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    pub fn hear(&self, warning: &Warning) {
        let mut heard = self.heard.lock();
        let kind = usize::from(!matches!(warning, Warning::Damage(_)));
        heard.counts[kind] += 1;
        if heard.counts[kind] <= MAX_WARNINGS {
            heard.unsaid.push((CLASSES[kind], warning.to_string()));
        }
    }

    /// Issues what has been heard as Python warnings.
    pub fn warn(&self, py: Python<'_>) -> PyResult<()> {
        let unsaid = std::mem::take(&mut self.heard.lock().unsaid);
        for (class, message) in unsaid {
            py.import("warnings")?.call_method1("warn", (of_class(py, class, message)?, py.None(), 2))?;
        }
        Ok(())
    }

    /// Like [`Watch::warn`], and also says how many warnings were left out.
    pub fn finish(&self, py: Python<'_>) -> PyResult<()> {
        let mut heard = self.heard.lock();
        for (class, count) in CLASSES.into_iter().zip(std::mem::take(&mut heard.counts)) {
            if count > MAX_WARNINGS {
                heard.unsaid.push((class, format!("there were {} more like these", count - MAX_WARNINGS)));
            }
        }
        drop(heard);
        self.warn(py)
    }

    /// Runs `work` on another thread while this one checks for Ctrl-C, since only this thread can see Python's signals.
    pub fn wait<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> warcstore::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().stack_size(8 << 20).spawn(move || drop(sender.send(work())))?;
        let outcome = py.detach(move || {
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(outcome) => return Ok(outcome),
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("the working thread failed"));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| {
                            self.is_interrupted.store(true, Ordering::Relaxed);
                            drop(receiver.recv_timeout(SIGNAL_INTERVAL * GRACE_INTERVALS));
                        })?
                    }
                }
            }
        })?;
        self.warn(py)?;
        outcome.map_err(raised)
    }
}

/// A running query, which releases the GIL while it is dropped. Dropping waits for its threads, which may need the GIL.
pub struct Running<T: Send>(pub Option<T>);

impl<T: Send> Drop for Running<T> {
    fn drop(&mut self) {
        let mut running = self.0.take();
        Python::try_attach(|py| py.detach(|| drop(running.take())));
        // If Python is shutting down, the query was not dropped above. Leak it, as its threads end with the process.
        std::mem::forget(running);
    }
}

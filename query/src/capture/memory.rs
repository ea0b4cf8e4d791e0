//! Remembering a capture's values, and giving up its memory when many are read ahead.

use std::any::Any;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use serde_json::Value;
use warcstore_content::memory_of;
use warcstore_format::Result;

use super::{Capture, CaptureRecords};

/// A larger list or map is not remembered: a long page's links take tens of times its size, too much to hold twice.
const MAX_KEPT_VALUE_BYTES: usize = 16 << 20;

impl Capture {
    /// The value of the field with this key. `work` is called only if the value is not remembered from before.
    pub(crate) fn remembered(&self, key: &Arc<str>, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if let Some((_, value)) = self.lazy().values.lock().iter().find(|(known, _)| known == key) {
            return Ok(value.clone());
        }
        let value = self.tolerating_damage(work)?;
        if value.is_string() || memory_of(&value) <= MAX_KEPT_VALUE_BYTES {
            self.lazy().values.lock().push((Arc::clone(key), value.clone()));
        }
        Ok(value)
    }

    pub(crate) fn set_note(&self, note: impl Any + Send + Sync) {
        self.lazy().note.get_or_init(|| Box::new(note));
    }

    pub(crate) fn note<T: Any>(&self) -> Option<&T> {
        self.lazy().note.get()?.downcast_ref()
    }
}

/// Methods for code that holds many captures at once, and must bound their memory.
pub trait CaptureMemory {
    /// How much memory the body and the remembered field values take.
    fn held_bytes(&self) -> usize;
    /// Lets go of the values that are cheaper to work out again than to keep.
    fn forget_large_values(&mut self);
    /// Frees the record and the body, but keeps the values that came from them.
    fn release(&mut self);
    /// The same capture with nothing read. Unlike a clone, it keeps no body in memory.
    fn unread(&self) -> Self;
}

impl CaptureMemory for Capture {
    fn held_bytes(&self) -> usize {
        let Some(lazy) = self.lazy.get() else { return 0 };
        let values: usize = lazy.values.lock().iter().map(|(_, value)| memory_of(value)).sum();
        let document = lazy.document.get().and_then(Option::as_ref).map_or(0, |document| document.text.len());
        values + document + lazy.body.get().and_then(Option::as_ref).map_or(0, |body| body.len())
    }

    fn unread(&self) -> Capture {
        Capture::new(self.row.clone(), &self.context)
    }

    fn forget_large_values(&mut self) {
        self.lazy.get().inspect(|lazy| lazy.values.lock().retain(|(_, value)| memory_of(value) < 64 << 10));
    }

    fn release(&mut self) {
        if let Some(lazy) = self.lazy.get_mut().and_then(Arc::get_mut) {
            lazy.record = Mutex::default();
            if lazy.content.get().is_some_and(Option::is_some) {
                lazy.content = OnceCell::new();
            }
            if lazy.document.get().is_some_and(Option::is_some) {
                lazy.document = OnceCell::new();
            }
            if lazy.body.get().is_some_and(Option::is_some) {
                lazy.body = OnceCell::new();
            }
        }
    }
}

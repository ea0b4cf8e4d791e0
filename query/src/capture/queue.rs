//! Putting the captures of one query in another order.

use std::sync::Arc;

use warcstore_common::Sorter;
use warcstore_format::{Error, Result};

use super::{Capture, Context};
use crate::source::{Completion, Row};

/// Sorts captures by keys, through temporary files if they are many.
#[derive(Default)]
pub struct CaptureQueue {
    sorter: Sorter,
    context: Option<Arc<Context>>,
}

impl CaptureQueue {
    /// Adds a capture. No key may be the start of another.
    pub fn push(&mut self, key: Vec<u8>, capture: &Capture) -> Result<()> {
        self.context.get_or_insert_with(|| Arc::clone(&capture.context));
        self.sorter.push(capture.row.sortable(key)).map_err(Error::temporary)
    }

    /// The captures in order, each with its key. A capture that was added twice with one key comes once.
    pub fn finish(self) -> Result<impl Iterator<Item = Result<(Vec<u8>, Capture)>> + Send> {
        if let Some(context) = &self.context {
            context.catalog.limit_completion(Completion::Whole);
        }
        let mut last = Vec::new();
        let items = self.sorter.finish().map_err(Error::temporary)?;
        Ok(items.filter_map(move |item| {
            let item = match item {
                Ok(item) if item == last => return None,
                Ok(item) => item,
                Err(error) => return Some(Err(Error::temporary(error))),
            };
            let context = self.context.as_ref()?;
            let key = Row::key_of_sortable(&item).unwrap_or_default().to_vec();
            let capture = Row::of_sortable(&item).map(|row| (key, Capture::new(row, context)));
            last = item;
            Some(capture)
        }))
    }
}

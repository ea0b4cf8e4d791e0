//! Putting captures in the order of their files, for exports that copy records.

use std::collections::HashSet;
use std::sync::Arc;

use warcstore_common::Sorter;
use warcstore_format::{Error, Result};

use super::{Capture, CaptureRecords, Context, revisit};
use crate::source::{Identity, Row};

const MAX_FOLLOWED: usize = 100_000;

/// Sorts captures by file and offset, through temporary files if they are many. Each is given once.
#[derive(Default)]
pub struct FileOrder {
    sorter: Sorter,
    context: Option<Arc<Context>>,
    /// The revisits whose chains have been added.
    followed: HashSet<Identity>,
}

impl FileOrder {
    /// Adds a capture, and says whether it did. A blocked one has no records to copy.
    pub fn add(&mut self, capture: &Capture) -> Result<bool> {
        if capture.withholds_content() {
            return Ok(false);
        }
        self.context.get_or_insert_with(|| Arc::clone(&capture.context));
        self.add_row(&capture.row).map(|()| true)
    }

    /// Adds a revisit's original, and any other revisits in the chain that leads to it.
    pub fn add_originals(&mut self, capture: &Capture) -> Result<()> {
        if !capture.row.is_revisit() {
            return Ok(());
        }
        let Some(original) = capture.tolerating_damage(|| capture.owner_of_body())? else {
            capture.note_missing_original();
            return Ok(());
        };
        if capture.catalog().restricts(&original.row) {
            let url = capture.url();
            capture.note_incomplete(&format!(
                "the original of this revisit of {url} is restricted, and is left out"
            ));
            return Ok(());
        }
        // The set only saves following a long chain again for each of its revisits, so clearing it changes no result.
        if self.followed.len() > MAX_FOLLOWED {
            self.followed.clear();
        }
        let mut link = capture.row.clone();
        while self.followed.insert(link.identity())
            && let Some(next) = revisit::step(capture.context.for_originals(), &link)?.filter(Row::is_revisit)
        {
            if !capture.catalog().restricts(&next) {
                self.add_row(&next)?;
            }
            link = next;
        }
        self.add_row(&original.row)
    }

    fn add_row(&mut self, row: &Row) -> Result<()> {
        let place = row.place();
        let numbers = [row.shard as u64, place.offset, place.inner.unwrap_or(0)].map(u64::to_be_bytes);
        let key = [row.filename.as_bytes(), b"\0", numbers.as_flattened()].concat();
        self.sorter.push(row.sortable(key)).map_err(Error::temporary)
    }

    /// The captures, in order.
    pub fn finish(self) -> Result<impl Iterator<Item = Result<Capture>> + Send> {
        let items = self.sorter.finish().map_err(Error::temporary)?;
        let mut last = None;
        Ok(items.filter_map(move |item| {
            let row = match item.map_err(Error::temporary).and_then(|item| Row::of_sortable(&item)) {
                Ok(row) => row,
                Err(error) => return Some(Err(error)),
            };
            let position = Some((row.shard, Arc::clone(&row.filename), row.place()));
            let is_new = std::mem::replace(&mut last, position) != last;
            is_new.then_some(Ok(Capture::new(row, self.context.as_ref()?)))
        }))
    }
}

//! Putting captures in the order of their files, for exports that copy records.

use std::collections::HashSet;

use warcstore_format::Result;

use super::{Capture, CaptureQueue, CaptureRecords, revisit};
use crate::source::{Identity, Row};

const MAX_FOLLOWED: usize = 100_000;

/// Sorts captures by file and offset, through temporary files if they are many. Each is given once.
#[derive(Default)]
pub struct FileOrder {
    queue: CaptureQueue,
    /// The revisits whose chains have been added.
    followed: HashSet<Identity>,
}

impl FileOrder {
    /// Adds a capture, and says whether it did. A blocked one has no records to copy.
    pub fn add(&mut self, capture: &Capture) -> Result<bool> {
        if capture.withholds_content() {
            return Ok(false);
        }
        self.add_row(&capture.row, capture).map(|()| true)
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
                self.add_row(&next, capture)?;
            }
            link = next;
        }
        self.add_row(&original.row, capture)
    }

    /// Adds a row of the source that `found` is from.
    fn add_row(&mut self, row: &Row, found: &Capture) -> Result<()> {
        let place = row.place();
        let numbers = [row.shard as u64, place.offset, place.inner.unwrap_or(0)].map(u64::to_be_bytes);
        let key = [row.filename.as_bytes(), b"\0", numbers.as_flattened()].concat();
        self.queue.push(key, &Capture::new(row.clone(), &found.context))
    }

    /// The captures, in order.
    pub fn finish(self) -> Result<impl Iterator<Item = Result<Capture>> + Send> {
        let mut last = Vec::new();
        Ok(self.queue.finish()?.filter_map(move |item| match item {
            Ok((position, _)) if position == last => None,
            Ok((position, capture)) => {
                last = position;
                Some(Ok(capture))
            }
            Err(error) => Some(Err(error)),
        }))
    }
}

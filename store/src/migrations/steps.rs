//! Bringing a store of format 1 or 2 to format 3.
//!
//! The old rows are read as they are, so a migration rewrites none. Each step can be done again, and ends by
//! writing the mark that says it is done. After a kill, the next writer repeats the step that was under way.

use std::ops::ControlFlow;

use warcstore_common::Progress;
use warcstore_format::{Error, Result};

use crate::{FORMAT_VERSION, Family, Flag, Gap, KeyRange, Lock, OnProgress, Writer, folder};

const ROWS_PER_REPORT: u64 = 1024;

impl Writer {
    pub(crate) fn migrate(&mut self, lock: &Lock, version: u32, on_progress: OnProgress<'_>) -> Result<()> {
        if version == 1 {
            self.note_old_gaps()?;
        }
        // Earlier releases ignore the rows that have been added so far, and open the store until here.
        if version < FORMAT_VERSION {
            folder::update_marker(&lock.marker).map_err(|error| self.store().error(error))?;
        }
        self.delete_index_by_day()?;
        if self.store().has(Flag::IndexesBelongings) {
            return Ok(());
        }
        match self.index_clues(on_progress) {
            // A corrupt store must still take a removal. Without the flag, removals are only planned more slowly.
            Err(Error::Storage { .. }) => Ok(()),
            outcome => outcome,
        }
    }

    /// Runs take its place when the writer finishes. Its keys start with a day, and sort after all of theirs.
    fn delete_index_by_day(&mut self) -> Result<()> {
        let days = KeyRange { start: vec![0x7f], end: vec![0x81] };
        // A corrupt store must still take a removal.
        if self.database.last_key(Family::Runs, &days).is_ok_and(|last| last.is_some()) {
            self.delete_range(Family::Runs, days)?;
            self.commit()?;
        }
        Ok(())
    }

    fn note_old_gaps(&mut self) -> Result<()> {
        for gap in self.store().format_1_gaps()? {
            self.note_gap(gap, Gap::Unknown)?;
        }
        self.save_next_file()?;
        self.commit()?;
        self.refresh()
    }

    /// Adds the rows by which revisits and belongings are found. It reads the captures' rows, and then all other records.
    fn index_clues(&mut self, on_progress: OnProgress<'_>) -> Result<()> {
        let store = self.store().clone();
        let files = store.files().collect::<Result<Vec<_>>>()?;
        let total = 2 * files.iter().map(|file| file.stored.length).sum::<u64>();
        let mut report = |done: u64| match on_progress(Progress::new(done.min(total), total)) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Interrupted),
        };
        let mut done = 0;
        for (count, capture) in (0..).zip(store.all_captures()) {
            let capture = capture?;
            capture
                .clue_keys(&capture.key())
                .iter()
                .try_for_each(|key| self.put_row(Family::Lookup, key, &[]))?;
            done = (done + capture.piece.span).min(total / 2);
            self.commit_if_full()?;
            if count % ROWS_PER_REPORT == 0 {
                report(done)?;
            }
        }
        done = total / 2;
        for file in &files {
            store.each_clue_in(file, &mut |clue, location| {
                self.put_clue(clue, location)?;
                self.commit_if_full()
            })?;
            done += file.stored.length;
            report(done)?;
        }
        self.set(Flag::IndexesRevisits)?;
        self.set(Flag::IndexesBelongings)?;
        self.commit()
    }
}

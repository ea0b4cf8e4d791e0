//! Keeping the runs in step with the rows.
//!
//! Runs are derived, and can be built again at any time. A writer gathers the rows that it adds, and makes a run of them when it
//! finishes. From its first change until then, the series is marked as incomplete, and queries read rows. If it is killed,
//! the next writer builds that series anew.

use std::path::Path;
use std::sync::Arc;

use warcstore_common::Sorter;
use warcstore_format::Result;

use super::run_builder::RunBuilder;
use crate::database::rewrite;
use crate::rows::codec;
use crate::rows::runs::{Run, RunRow, Series};
use crate::{Family, Group, Store, Writer};

/// Runs of about one size are merged when there are this many. So a row is rewritten once each time that its store grows by
/// this factor, and a store has few runs.
const MERGE_WIDTH: u64 = 4;
/// All runs with fewer rows count as one size.
const SMALL_RUN_ROWS: u64 = 4096;
const SORT_BYTES: usize = 32 << 20;

/// What a writer has done to the rows of one series.
pub(crate) struct Changes {
    /// The runs that cover the rows from before. If there are none such, the series will be built anew.
    runs: Option<Vec<Run>>,
    /// Whether the store says that its runs are complete.
    is_marked_complete: bool,
    /// The rows of the batch that has not been committed, in their sortable form.
    staged: Vec<Vec<u8>>,
    committed: Sorter,
    committed_rows: u64,
}

impl Changes {
    pub fn of(store: &Store, series: Series) -> Result<Changes> {
        // A corrupt store must still take a removal.
        let stored = store.runs(series).ok().flatten();
        let is_new = store.is_without_files()?;
        Ok(Changes {
            is_marked_complete: stored.is_some(),
            runs: stored.map(|runs| runs.to_vec()).or_else(|| is_new.then(Vec::new)),
            staged: Vec::new(),
            committed: sorter(store.path()),
            committed_rows: 0,
        })
    }

    /// Call it when the batch has been applied.
    pub fn commit(&mut self) -> std::io::Result<()> {
        self.committed_rows += self.staged.len() as u64;
        let outcome = self.staged.drain(..).try_for_each(|item| self.committed.push(item));
        outcome.inspect_err(|_| self.runs = None)
    }

    pub fn drop_staged(&mut self) {
        self.staged.clear();
    }

    fn next_number(&self) -> u32 {
        self.runs.iter().flatten().map(|run| run.number + 1).max().unwrap_or(0)
    }
}

fn sorter(store: &Path) -> Sorter {
    Sorter::with_memory(SORT_BYTES).in_folder(store)
}

fn tier_of(rows: u64) -> u32 {
    (rows / SMALL_RUN_ROWS * MERGE_WIDTH).max(1).ilog(MERGE_WIDTH)
}

/// Takes out of `runs` those that are to be merged with this many new rows.
fn take_due_for_merge(runs: &mut Vec<Run>, mut rows: u64) -> Vec<Run> {
    let mut due = Vec::new();
    loop {
        let tier = tier_of(rows);
        let alike = runs.iter().filter(|run| tier_of(run.rows()) == tier).count() as u64;
        if alike + 1 < MERGE_WIDTH {
            return due;
        }
        let taken: Vec<Run> = runs.extract_if(.., |run| tier_of(run.rows()) <= tier).collect();
        rows += taken.iter().map(Run::rows).sum::<u64>();
        due.extend(taken);
    }
}

impl Store {
    fn is_without_files(&self) -> Result<bool> {
        Ok(self.0.hidden.is_empty() && self.files().next().transpose()?.is_none())
    }

    /// Shows the row that each line of a crawl log has in a run, in no order.
    fn each_run_row_of_fetches(&self, visit: &mut dyn FnMut(RunRow<'_>) -> Result<()>) -> Result<()> {
        if !self.has_fetches()? {
            return Ok(());
        }
        let error_logs = self.error_logs()?;
        for file in self.files() {
            let file = file?;
            if file.counts.captures > 0 || error_logs.contains(&file.id) {
                continue;
            }
            for fetch in self.fetches_in(file.id) {
                let fetch = fetch?;
                // A log that was left in place may be out of reach.
                let text = self.line_as_stored(&fetch).unwrap_or_default();
                RunRow::with_line(&fetch.urlkey, fetch.time, file.id, &text, &mut *visit)?;
            }
        }
        Ok(())
    }
}

impl Writer {
    /// Notes in the batch that a row has come, or with [`RunRow::unsettling`] that one has gone.
    pub(crate) fn note_for_run(&mut self, series: Series, row: RunRow<'_>) -> Result<()> {
        if self.is_scratch() {
            return Ok(());
        }
        self.mark_incomplete(series)?;
        let changes = &mut self.changes[series as usize];
        if changes.runs.is_some() {
            let mut item = Vec::with_capacity(row.urlkey.len() + 96);
            row.write_sortable(&mut item);
            changes.staged.push(item);
        }
        Ok(())
    }

    fn mark_incomplete(&mut self, series: Series) -> Result<()> {
        if std::mem::take(&mut self.changes[series as usize].is_marked_complete) {
            self.delete_row(Family::Runs, &series.completeness_key())?;
        }
        Ok(())
    }

    /// Has a series built anew, since its rows are about to change without a note. It takes effect with the next commit.
    pub(crate) fn abandon_runs(&mut self, series: Series) -> Result<()> {
        self.changes[series as usize].runs = None;
        self.mark_incomplete(series)
    }

    /// Starts a run for captures that come sorted, unless all runs will be built anew in any case.
    pub(crate) fn start_run(&self) -> Result<Option<RunBuilder>> {
        let changes = &self.changes[Series::Captures as usize];
        let start = |_| RunBuilder::new(&self.database, Series::Captures, changes.next_number());
        changes.runs.as_ref().map(start).transpose()
    }

    /// Adds such a run, with the next commit.
    pub(crate) fn add_run(&mut self, run: Run) -> Result<()> {
        self.put_row(Family::Runs, &Series::Captures.header_key(run.number), &codec::encoded(&run))?;
        self.changes[Series::Captures as usize].runs.iter_mut().for_each(|runs| runs.push(run.clone()));
        self.has_added_run = true;
        Ok(())
    }

    /// Makes the runs complete and few. Whatever has not been committed is dropped.
    pub(crate) fn update_runs(&mut self) -> Result<()> {
        let has_dropped_run = self.drop_batch();
        if has_dropped_run {
            self.changes[Series::Captures as usize].runs = None;
        }
        let mut frees_much = false;
        for series in Series::ALL {
            frees_much |= match self.changes[series as usize].runs.is_some() {
                true => self.extend_series(series)?,
                false => self.rebuild_series(series)?,
            };
        }
        if frees_much {
            self.flush()?;
            rewrite::everything(&self.database, Family::Runs)?;
        }
        Ok(())
    }

    /// The store with all that has been committed.
    fn latest(&self) -> Result<Store> {
        self.flush()?;
        Store::of_database(Arc::clone(&self.database), None)
    }

    /// Makes a run of the new rows and of the runs that are due for a merge. It says whether those were much of the series.
    fn extend_series(&mut self, series: Series) -> Result<bool> {
        let path = self.store().path().to_owned();
        let failed = |error| warcstore_format::Error::storage(&path, error);
        let changes = &mut self.changes[series as usize];
        let number = changes.next_number();
        let mut runs = changes.runs.take().unwrap_or_default();
        let mut rows = std::mem::replace(&mut changes.committed, sorter(&path));
        let new_rows = std::mem::take(&mut changes.committed_rows);
        let mut merged = Vec::new();
        if new_rows > 0 {
            merged = take_due_for_merge(&mut runs, new_rows);
        } else if let Some(newest) = runs.pop() {
            // A load has written its run itself.
            merged = take_due_for_merge(&mut runs, newest.rows());
            if merged.is_empty() { runs.push(newest) } else { merged.push(newest) }
        }
        let frees_much =
            merged.iter().map(Run::rows).sum::<u64>() * 8 > runs.iter().map(Run::rows).sum::<u64>();
        if !merged.is_empty() {
            let latest = self.latest()?;
            let mut item = Vec::new();
            for run in &merged {
                for number in 0..run.groups.len() {
                    Group::new(&latest, series, run, number).each_row(&mut |row| {
                        item.clear();
                        row.write_sortable(&mut item);
                        rows.push(&item).map_err(failed)
                    })?;
                }
                self.delete_row(Family::Runs, &series.header_key(run.number))?;
                self.delete_range(Family::Runs, series.chunks_of(run.number))?;
            }
        }
        let mut run = None;
        if new_rows > 0 || !merged.is_empty() {
            let mut builder = RunBuilder::new(&self.database, series, number)?;
            rows.finish().map_err(failed)?.try_for_each(|item| builder.push(&item.map_err(failed)?))?;
            run = builder.finish()?;
        }
        self.complete_series(series, runs, run)?;
        Ok(frees_much)
    }

    fn rebuild_series(&mut self, series: Series) -> Result<bool> {
        self.delete_row(Family::Runs, &series.completeness_key())?;
        self.changes[series as usize].is_marked_complete = false;
        self.delete_range(Family::Runs, series.headers())?;
        self.delete_range(Family::Runs, series.chunks())?;
        self.commit()?;
        let latest = self.latest()?;
        let mut builder = RunBuilder::new(&self.database, series, 0)?;
        let mut item = Vec::new();
        match series {
            Series::Captures => {
                for capture in latest.all_captures() {
                    item.clear();
                    RunRow::of_capture(&capture?).write_sortable(&mut item);
                    builder.push(&item)?;
                }
            }
            Series::Fetches => {
                let failed = |error| latest.error(error);
                let mut rows = sorter(latest.path());
                latest.each_run_row_of_fetches(&mut |row| {
                    item.clear();
                    row.write_sortable(&mut item);
                    rows.push(&item).map_err(failed)
                })?;
                rows.finish().map_err(failed)?.try_for_each(|item| builder.push(&item.map_err(failed)?))?;
            }
        }
        self.complete_series(series, Vec::new(), builder.finish()?)?;
        Ok(true)
    }

    fn complete_series(&mut self, series: Series, mut runs: Vec<Run>, new: Option<Run>) -> Result<()> {
        let changes = &self.changes[series as usize];
        let is_unchanged = changes.is_marked_complete && new.is_none();
        if let Some(run) = new {
            self.put_row(Family::Runs, &series.header_key(run.number), &codec::encoded(&run))?;
            runs.push(run);
        }
        if !is_unchanged {
            self.put_row(Family::Runs, &series.completeness_key(), &[])?;
            self.commit()?;
        }
        let committed = sorter(self.store().path());
        self.changes[series as usize] = Changes {
            runs: Some(runs),
            is_marked_complete: true,
            staged: Vec::new(),
            committed,
            committed_rows: 0,
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::runs::GroupHeader;

    #[test]
    fn many_ingests_leave_few_runs_and_rewrite_each_row_a_few_times() {
        let run_of = |rows: u64| {
            let key = String::new();
            let header = GroupHeader {
                first_key: key.clone(),
                last_key: key,
                first_second: 0,
                last_second: 0,
                rows: rows as u32,
                hash: 0,
            };
            Run { number: 0, groups: vec![header] }
        };
        let mut runs = Vec::new();
        let mut written = 0;
        for _ in 0..1000 {
            let rows = 10_000 + take_due_for_merge(&mut runs, 10_000).iter().map(Run::rows).sum::<u64>();
            written += rows;
            runs.push(run_of(rows));
            assert!(runs.len() <= 15);
        }
        assert!(written <= 6 * 10_000_000, "{written}");
    }
}

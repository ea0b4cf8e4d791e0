//! Checking the rows that were loaded from index lines, and the records that they point at.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use warcstore_common::{OrderedJobs, Workers};
use warcstore_query::StoreSource;
use warcstore_store::{Family, FileId, FileRecord, StoredCapture};

use super::piece::{as_orphan, finding_of};
use super::{Check, Finding};
use crate::{Error, Problem, Result, Source};

const JOB_ROWS: usize = 256;

/// What one job learnt of its rows.
#[derive(Default)]
struct Checked {
    files: Vec<FileId>,
    bytes: u64,
    rows: Vec<(Family, u64)>,
    findings: Vec<Finding>,
}

impl Check<'_> {
    /// Listed files have no layout, so all their rows are checked together, in key order.
    pub(super) fn listed_files(&mut self, shard_id: usize, files: HashMap<FileId, FileRecord>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let (mut absent, mut counts) = (HashSet::new(), HashMap::<FileId, u64>::new());
        let mut in_order: Vec<&FileRecord> = files.values().collect();
        in_order.sort_by_key(|file| file.id);
        for file in &in_order {
            if let Some(fault) = file.fault_of_place() {
                absent.insert(file.id);
                self.report(Finding::Unavailable(Problem::new(&file.input.name, None, fault)));
            }
        }
        let captures = self.store.shards()[shard_id].all_captures();
        let mut rows = captures.filter(|row| row.as_ref().map_or(true, |row| row.line.is_some())).peekable();
        let mut jobs = OrderedJobs::new(Workers::default());
        let absent = Arc::new(absent);
        loop {
            while !jobs.is_full() && rows.peek().is_some() {
                let batch: Vec<StoredCapture> = rows.by_ref().take(JOB_ROWS).collect::<Result<_>>()?;
                let source = self.store.source();
                let absent = Arc::clone(&absent);
                jobs.push(move || check_rows(&source, shard_id, batch, &absent));
            }
            let Some(checked) = jobs.pop().transpose()? else { break };
            checked.findings.into_iter().for_each(|finding| self.report(finding));
            checked.rows.into_iter().for_each(|(family, count)| self.expected_rows[family as usize] += count);
            checked.files.into_iter().for_each(|file| *counts.entry(file).or_default() += 1);
            self.progress.bytes_done += checked.bytes;
            if (self.on_progress)(self.progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        for file in in_order {
            let name = self.store.label(shard_id, &file.input.name);
            let count = counts.get(&file.id).copied().unwrap_or(0);
            (self.totals.files, self.totals.records) = (self.totals.files + 1, self.totals.records + count);
            if count != file.counts.captures {
                self.report_corrupt(
                    &name,
                    format!("it has {count} rows, and should have {}", file.counts.captures),
                );
            } else if let Some(lost @ 1..) = file.listing().map(|listing| listing.lost) {
                self.report_corrupt(&name, format!("{lost} of its rows were lost; load its index again"));
            }
        }
        Ok(())
    }
}

fn check_rows(
    source: &Source,
    shard_id: usize,
    batch: Vec<StoredCapture>,
    absent: &HashSet<FileId>,
) -> Result<Checked> {
    let store = &source.stores()[shard_id];
    let mut checked = Checked::default();
    for capture in batch {
        let location = capture.location;
        let name = store.file_name(capture.location.file)?;
        checked.files.push(location.file);
        checked.bytes += capture.piece.span;
        let check = || -> Result<()> {
            checked.rows.extend(store.check_capture_rows(&capture)?);
            if !absent.contains(&location.file) {
                source.check_listed(shard_id, capture.clone())?;
                checked.findings.extend(as_orphan(source, shard_id, &name, capture)?);
            }
            Ok(())
        };
        if let Err(error) = check() {
            checked.findings.push(finding_of(store, &name, location, error));
        }
    }
    Ok(checked)
}

//! What an ingest tells its caller.

use warcstore_format::Problem;

/// What an ingest did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IngestReport {
    /// Archives that were read, from their start or from where an earlier run had stopped; or indexes that were loaded.
    pub files: u64,
    /// Archives that the store already had.
    pub unchanged_files: u64,
    /// Files that were found among the archives but are not archives, such as indexes, logs and checksum lists.
    pub skipped_files: u64,
    /// Captures added.
    pub captures: u64,
    /// Other records added: warcinfo, request, metadata and so on.
    pub other_records: u64,
    /// Captures left out because they had been removed from the store.
    pub withheld_captures: u64,
    /// Archives whose bytes had been left in place, and are now in the store. They count among `files` too.
    pub taken_in_files: u64,
    /// Archives that were copied although they were to stay in place, because they cannot be read again at an offset.
    pub copied_files: u64,
    /// Index lines whose captures the store already had.
    pub known_lines: u64,
    /// Archives on this machine that the loaded index lines name, and that are not there.
    pub absent_files: u64,
    /// Files that were corrupt in the store and were read again.
    pub mended_files: u64,
    /// Whether the store was corrupt and has been built anew.
    pub has_mended: bool,
    /// Whether the store has a text index to which the new captures were not added, so that searches must read them.
    pub text_index_lags: bool,
    /// Those of the files that are crawl logs. Their lines count as other records.
    pub logs: u64,
    /// Those of the skipped files that are crawl logs.
    pub skipped_logs: u64,
    /// Captures that had been removed, and were readmitted. They count among `captures` too.
    pub readmitted_captures: u64,
    /// The removal that a readmission has lifted, in words.
    pub lifted_removal: Option<String>,
    /// The labels that files had already, and whose values this run has changed, in words.
    pub changed_labels: Vec<String>,
    /// Input bytes added.
    pub bytes: u64,
    /// Damaged stretches, failed checksums and unreadable files among the inputs, even if an earlier run found them.
    pub problems: u64,
    /// The first thousand of those.
    pub first_problems: Vec<Problem>,
}

impl IngestReport {
    #[doc(hidden)]
    pub fn add_problem(&mut self, problem: Problem) {
        self.problems += 1;
        if self.first_problems.len() < 1000 {
            self.first_problems.push(problem);
        }
    }
}

//! Checking every stored byte, and the indexes against each other.

mod checksums;
mod listed;
mod piece;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use warcstore_common::is_store;
use warcstore_ingest::fixity::Manifests;
use warcstore_rules::{Book, books_over};
use warcstore_store::{Counts, Family, FileRecord, PrefixHasher};

use self::piece::{Checked, check_piece, finding_of};
use super::piece_jobs::for_pieces;
use super::{Shard, Store, side_entries};
use crate::{Error, Problem, Progress, Result};

/// Something that a check of a store found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// The store no longer holds what was put into it.
    Corrupt(Problem),
    /// The input was damaged when it was ingested, or does not match its own digests or a list of checksums.
    DamagedInput(Problem),
    /// A revisit's original is not in the store.
    Orphan(Problem),
    /// A file that the store has left in place is gone, cannot be read, or has changed. The store itself is sound.
    Unavailable(Problem),
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Finding::Corrupt(problem) => write!(f, "corrupt: {problem}"),
            Finding::DamagedInput(problem) => write!(f, "damaged input: {problem}"),
            Finding::Orphan(problem) => write!(f, "no original: {problem}"),
            Finding::Unavailable(problem) => write!(f, "unavailable: {problem}"),
        }
    }
}

/// The totals of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verification {
    /// Input files checked.
    pub files: u64,
    /// Records checked.
    pub records: u64,
    /// Findings of [`Finding::Corrupt`].
    pub corrupt: u64,
    /// Findings of [`Finding::DamagedInput`].
    pub damaged_input: u64,
    /// Findings of [`Finding::Orphan`].
    pub orphans: u64,
    /// Findings of [`Finding::Unavailable`], of which there is at most one for each file.
    pub unavailable: u64,
    /// Those of the corrupt findings that need no mending from the archives, and say what to do instead.
    pub corrupt_extras: u64,
}

struct Check<'a> {
    store: &'a Store,
    manifests: Manifests,
    totals: Verification,
    expected_rows: [u64; Family::ALL.len()],
    /// The files of the present store that have been found unavailable.
    unavailable: HashSet<String>,
    progress: Progress,
    on_finding: &'a mut dyn FnMut(&Finding),
    on_progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
}

/// Checks every record against its checksums and digests, every file against the hash of its input and the checksums that came
/// with it, and the indexes against each other. It goes on after each finding.
#[must_use]
pub struct Verify<'a> {
    manifests: Vec<PathBuf>,
    on_finding: Box<dyn FnMut(&Finding) + 'a>,
    on_progress: Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>,
}

impl Default for Verify<'_> {
    fn default() -> Self {
        Verify {
            manifests: Vec::new(),
            on_finding: Box::new(|_| {}),
            on_progress: Box::new(|_| ControlFlow::Continue(())),
        }
    }
}

impl<'a> Verify<'a> {
    /// Also checks the stored files against a list from `md5sum`, `sha256sum` or the like. It may be called for several. A
    /// file that is wrong, missing or in none of the lists is a [`Finding::DamagedInput`].
    pub fn manifest(mut self, list: impl AsRef<std::path::Path>) -> Verify<'a> {
        self.manifests.push(list.as_ref().to_owned());
        self
    }

    /// Reports each finding.
    pub fn on_finding(self, report: impl FnMut(&Finding) + 'a) -> Verify<'a> {
        Verify { on_finding: Box::new(report), ..self }
    }

    /// Reports progress. Returning `Break` ends the check with [`Error::Interrupted`].
    pub fn on_progress(self, report: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Verify<'a> {
        Verify { on_progress: Box::new(report), ..self }
    }

    /// Checks a store, or each store of a folder.
    pub fn run(self, store: &Store) -> Result<Verification> {
        store.check(&self.manifests, self.on_finding, self.on_progress)
    }
}

impl Store {
    fn check(
        &self,
        manifests: &[PathBuf],
        mut on_finding: impl FnMut(&Finding),
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Verification> {
        let files = self.shards().iter().flat_map(Shard::files).flatten();
        let mut check = Check {
            store: self,
            manifests: Manifests::read(manifests)?,
            totals: Verification::default(),
            expected_rows: Default::default(),
            unavailable: HashSet::new(),
            progress: Progress::new(
                0,
                files.map(|file| file.listing().map_or(file.stored.length, |_| file.input.size)).sum(),
            ),
            on_finding: &mut on_finding,
            on_progress: &mut on_progress,
        };
        for (path, message) in &self.unopened {
            check.report_corrupt(&path.display().to_string(), message);
        }
        (0..self.shards().len()).try_for_each(|shard_id| check.shard(shard_id))?;
        check.side_entries();
        for problem in check.manifests.missing() {
            check.report(Finding::DamagedInput(problem));
        }
        self.note_verified(check.totals.corrupt + check.totals.unavailable);
        Ok(check.totals)
    }
}

impl Check<'_> {
    fn report(&mut self, finding: Finding) {
        *match &finding {
            Finding::Corrupt(_) => &mut self.totals.corrupt,
            Finding::DamagedInput(_) => &mut self.totals.damaged_input,
            Finding::Orphan(_) => &mut self.totals.orphans,
            Finding::Unavailable(problem) if !self.unavailable.insert(problem.file().to_owned()) => return,
            Finding::Unavailable(_) => &mut self.totals.unavailable,
        } += 1;
        (self.on_finding)(&finding);
    }

    fn report_corrupt(&mut self, name: &str, reason: impl fmt::Display) {
        self.report(Finding::Corrupt(Problem::new(name, None, reason)));
    }

    fn shard(&mut self, shard_id: usize) -> Result<()> {
        let store = self.store;
        let corrupt_before = self.totals.corrupt;
        let shard = &store.shards()[shard_id];
        (self.expected_rows, self.unavailable) = Default::default();
        let mut listed = HashMap::new();
        for file in shard.files() {
            if let Some(file) = file.as_ref().ok().filter(|file| file.listing().is_some()) {
                listed.insert(file.id, file.clone());
                continue;
            }
            let name =
                store.label(shard_id, file.as_ref().map_or("the list of files", |file| &file.input.name));
            match file.and_then(|file| self.file(shard_id, &name, &file)) {
                Ok(()) => {}
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => self.report_corrupt(&name, error),
            }
        }
        match self.listed_files(shard_id, listed) {
            Ok(()) => {}
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => self.report_corrupt(&store.label(shard_id, "the rows from indexes"), error),
        }
        // Row counts are compared only if nothing was corrupt, since the rows of an unreadable piece were not counted.
        let can_count = self.totals.corrupt == corrupt_before;
        for family in [Family::Files, Family::Captures, Family::Runs, Family::Lookup, Family::Layout] {
            let expected = self.expected_rows[family as usize];
            let reason = match shard.count_rows(family) {
                Ok(found)
                    if found == expected || !can_count || [Family::Files, Family::Runs].contains(&family) =>
                {
                    continue;
                }
                Ok(found) => format!("it has {found} rows, but the files account for {expected}"),
                Err(error) => error.to_string(),
            };
            self.report_corrupt(&store.label(shard_id, &format!("the {} index", family.name())), reason);
        }
        if let Err(error) = shard.check_body_hashes() {
            self.report_corrupt(&store.label(shard_id, "the index of packed bodies"), error);
        }
        if self.totals.corrupt > corrupt_before {
            shard.note_corruption();
        }
        Ok(())
    }

    /// None of these is mended from the archives, so a fault in one is no reason to mend the store.
    fn side_entries(&mut self) {
        let store = self.store;
        let mut homes: Vec<(&Path, Option<usize>)> =
            store.shards().iter().map(Shard::path).zip((0..).map(Some)).collect();
        if !is_store(&store.path) {
            homes.push((&store.path, None));
        }
        let mut faults = Vec::new();
        for &(home, shard_id) in &homes {
            for entry in side_entries::ALL {
                let name = shard_id
                    .map_or(entry.title().to_owned(), |shard_id| store.label(shard_id, entry.title()));
                faults.extend(entry.faults(home).into_iter().map(|error| (name.clone(), error)));
            }
        }
        // The rules of the folders above bind these stores too.
        let checked: Vec<PathBuf> = homes.iter().flat_map(|(home, _)| home.canonicalize()).collect();
        for folder in books_over(store.shards().iter().map(Shard::path))
            .iter()
            .filter(|folder| !checked.contains(folder))
        {
            faults.extend(Book::of(folder).err().map(|error| ("the access rules".to_owned(), error)));
        }
        for (name, error) in faults {
            self.report_corrupt(&name, error);
            self.totals.corrupt_extras += 1;
        }
    }

    fn file(&mut self, shard_id: usize, name: &str, file: &FileRecord) -> Result<()> {
        let mut hasher = PrefixHasher::default();
        let mut counts = Counts::default();
        let mut covered = 0;
        let corrupt_before = self.totals.corrupt;
        self.totals.files += 1;
        let _through = self.store.shards()[shard_id].reading_through(file);
        let source = self.store.source();
        let label = name.to_owned();
        let check = move |location, layout| check_piece(&source, shard_id, &label, location, layout);
        for batch in for_pieces(&self.store.shards()[shard_id], file.id, check) {
            for Checked { location, layout, raw, rows, findings } in batch? {
                findings.into_iter().for_each(|finding| self.report(finding));
                rows.into_iter().for_each(|(family, count)| self.expected_rows[family as usize] += count);
                counts.of(&layout).into_iter().for_each(|count| *count += 1);
                // In a store of format 1, an interrupted removal can leave sound pieces past the file's end.
                if location.place.offset >= file.stored.length {
                    continue;
                } else if location.place.inner.is_none() {
                    covered += layout.piece.span;
                    self.progress.bytes_done += layout.piece.span;
                }
                if let Some(Err(error)) = raw.map(|raw| io::copy(&mut raw.into_stream(), &mut hasher)) {
                    let store = &self.store.shards()[shard_id];
                    self.report(finding_of(store, name, location, Error::io("the stored record", error)));
                }
            }
            if (self.on_progress)(self.progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        self.totals.records += counts.captures + counts.other_records;
        let is_available = !self.unavailable.contains(&file.input.name);
        let is_comparable = counts.removed == 0 && is_available && self.totals.corrupt == corrupt_before;
        let hash_differs = is_comparable && hasher.prefix() != file.stored;
        if counts != file.counts || covered != file.stored.length || hash_differs {
            self.report_corrupt(name, "the stored pieces do not add up to the input");
        }
        self.checksums(shard_id, file, is_available && self.totals.corrupt == corrupt_before)
    }
}

//! Taking captures or whole files out of a store, or out of a folder of stores.

mod list;
mod orphans;
mod plan;

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::Path;

use warcstore_format::digest::Digest;
use warcstore_format::text::url_text;
use warcstore_format::{Data, Entry, Fingerprint, OtherRecord, Record, intended_capture};
use warcstore_query::{CaptureRecords, LinePlace, StoreSource, StoredLines};
use warcstore_store::{Clue, Flag, Gap, Lock, PieceKind, RemovalRecord, StoredCapture, Writer};

use self::plan::ShardRemoval;
use super::{Store, stores_at};
use crate::{Capture, Error, Problem, Progress, Query, Relative, RemovalKind, Result, Source, Timestamp};
use list::check_list;

/// A removal that is planned but not yet made. It holds the store's lock, so the plan stays true.
///
/// Removed captures leave queries at once. Their bytes leave the disk with [`Store::compact`].
pub struct Removal {
    store: Store,
    /// One plan for each shard.
    plans: Vec<ShardRemoval>,
    query: Option<Query>,
    /// The records that no later ingest may bring back.
    barred: Vec<Fingerprint>,
    /// The damaged records that stay, though the query names their URL.
    damage_left: Vec<Problem>,
    /// The clues by which revisits may refer to the selected captures.
    clues: HashSet<Clue>,
    captures: u64,
    log_lines: u64,
    reason: Option<String>,
}

impl Removal {
    /// Plans to remove input files with all their records. They can be ingested again later.
    ///
    /// A file's copies go with it. A copy that is named by itself goes, but the file that holds it stays.
    pub fn of_files(store: impl AsRef<Path>, names: &[String]) -> Result<Removal> {
        let mut removal = Removal::new(store.as_ref(), None)?;
        for name in names {
            for held in removal.store.inputs_named(name)? {
                let plan = &mut removal.plans[held.shard_id];
                if held.is_copy() {
                    let (_, copies) = plan.copies.entry(held.file.id).or_insert((held.file, BTreeSet::new()));
                    copies.insert(held.copy.input.name);
                } else {
                    plan.whole_files.insert(held.file.id, held.file);
                }
            }
        }
        for plan in &mut removal.plans {
            plan.copies.retain(|id, _| !plan.whole_files.contains_key(id));
            plan.captures = plan.whole_files.values().map(|file| file.counts.captures).sum();
            removal.captures += plan.captures;
        }
        Ok(removal)
    }

    /// Plans to remove the captures that a query selects, with their requests, metadata and continuations.
    /// Their lines in crawl logs go too, and so do all other lines of those URLs if it selects only by URL and time.
    /// Each capture is shown to `on_capture`. No later ingest brings them back, from their own files or from others.
    pub fn of_captures(
        store: impl AsRef<Path>,
        query: &Query,
        mut on_capture: impl FnMut(&Capture) -> Result<()>,
    ) -> Result<Removal> {
        let mut removal = Removal::new(store.as_ref(), Some(query.clone()))?;
        check_list(&removal.store.source, query)?;
        let (mut with_twins, has_log) = (Vec::new(), removal.store.source.has_crawl_log()?);
        if has_log {
            removal.add_lines(removal.store.source.lines_selected_by(query)?);
        }
        for capture in removal.store.source.query(query)? {
            let capture = capture?;
            on_capture(&capture)?;
            removal.captures += 1;
            let (twins, mut records) = (removal.twins_of(&capture)?, Vec::new());
            // A query shows a capture once even if several shards hold the same file, so it is removed from each.
            let place = capture.stored().location.place;
            for (shard_id, twin) in twins.iter().filter(|(_, twin)| twin.location.place == place) {
                if *removal.store.shards()[*shard_id].file_name(twin.location.file)? == *capture.filename() {
                    records.extend(removal.add_capture(*shard_id, twin.clone())?);
                }
            }
            let lines = if has_log { removal.store.source.lines_of(&capture)? } else { Vec::new() };
            if twins.len() == 1 {
                removal.barred.extend(records);
                removal.add_lines(lines);
            } else {
                with_twins.push((twins, records, lines));
            }
        }
        // Records are barred from later ingests only if every copy goes. Removing one of several is not a takedown.
        for (twins, records, lines) in with_twins {
            if twins.iter().all(|(shard_id, twin)| removal.plans[*shard_id].takes(twin.location)) {
                removal.barred.extend(records);
                removal.add_lines(lines);
            }
        }
        removal.add_damaged_copies(query)?;
        for (plan, shard) in removal.plans.iter_mut().zip(removal.store.shards()) {
            plan.add_wacz_wrapping(shard)?;
        }
        Ok(removal)
    }

    fn new(path: &Path, query: Option<Query>) -> Result<Removal> {
        let locks: Vec<Lock> = stores_at(path).iter().map(|path| Lock::take(path)).collect::<Result<_>>()?;
        let source = Source::of_stores(locks.iter().map(Lock::read).collect::<Result<_>>()?).found_at(path);
        Ok(Removal {
            store: Store::of(path, source),
            plans: locks.into_iter().map(ShardRemoval::new).collect(),
            query,
            barred: Vec::new(),
            damage_left: Vec::new(),
            clues: HashSet::new(),
            captures: 0,
            log_lines: 0,
            reason: None,
        })
    }

    /// Gives the reason that [`Store::removals`] will show.
    #[must_use]
    pub fn reason(self, reason: impl Into<String>) -> Removal {
        Removal { reason: Some(reason.into()), ..self }
    }

    /// Every copy of a capture's record in any of the stores, its own included.
    fn twins_of(&self, capture: &Capture) -> Result<Vec<(usize, StoredCapture)>> {
        let mut found = Vec::new();
        for (shard_id, shard) in self.store.shards().iter().enumerate() {
            let captures = shard.captures_at(capture.urlkey(), capture.time())?;
            found.extend(captures.into_iter().map(|stored| (shard_id, stored)));
        }
        let own_place = (capture.shard(), capture.stored().location);
        let own = found.iter().find(|(shard_id, stored)| (*shard_id, stored.location) == own_place);
        let own = own.map(|(_, stored)| Fingerprint::of_capture(&stored.entry));
        found.retain(|(_, stored)| Some(Fingerprint::of_capture(&stored.entry)) == own);
        Ok(found)
    }

    /// Plans to remove a capture with its continuations, requests and metadata, and returns all their fingerprints.
    fn add_capture(&mut self, shard_id: usize, stored: StoredCapture) -> Result<Vec<Fingerprint>> {
        let (own, facts) = (Fingerprint::of_capture(&stored.entry), &stored.entry.facts);
        let mut records = vec![(shard_id, stored.location, own)];
        let mut known_by: Vec<_> = Fingerprint::all_of(&stored.entry).collect();
        if let Some(id) = facts.id.filter(|_| facts.is_segmented) {
            for (shard_id, shard) in self.store.shards().iter().enumerate() {
                for location in shard.segments(id)? {
                    let Some(layout) = shard.layout(location)? else { continue };
                    match shard.record(location, &layout).and_then(|data| {
                        Record::read(data).map_err(|error| Error::io("a continuation", error))
                    }) {
                        Ok(record) => {
                            records.push((shard_id, location, OtherRecord::of(&record.head).fingerprint))
                        }
                        Err(Error::Damaged(_)) => self.plans[shard_id].add(location, Gap::Unknown),
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        self.plans[shard_id].captures += u64::from(!self.plans[shard_id].takes(stored.location));
        let capture = self.store.source.capture_of(shard_id, stored.clone())?;
        match capture.companions() {
            Ok(companions) => {
                let fingerprint = |record: &Record| OtherRecord::of(&record.head).fingerprint;
                records.extend(
                    companions.iter().map(|(location, record)| (shard_id, *location, fingerprint(record))),
                );
                // An index line has no record id, and may give another digest than the record does.
                let record = stored.line.and_then(|_| capture.record().ok());
                let entry = record.and_then(|record| Entry::from_heads(&record.head, None).ok()?);
                known_by.extend(entry.iter().flat_map(Fingerprint::all_of));
            }
            // A takedown cannot wait for a file that was left in place to come back.
            Err(Error::Damaged(problem)) if self.store.shards()[shard_id].has(Flag::HasOutsideFiles) => {
                let is_bare = stored.line.is_some() && facts.digest.as_ref().and_then(Digest::sha1).is_none();
                known_by.extend(is_bare.then(|| Fingerprint::of_bare_line(&stored.entry)));
                let reason = format!(
                    "the request and metadata records of removed captures stay, since {}",
                    problem.reason()
                );
                if self.damage_left.iter().all(|known| known.file() != problem.file()) {
                    self.damage_left.push(Problem::new(problem.file(), None, reason));
                }
            }
            Err(error) => return Err(error),
        }
        for &(shard_id, location, fingerprint) in &records {
            self.plans[shard_id].add(location, Gap::Record(fingerprint));
        }
        self.clues.extend(Clue::to(&stored.entry));
        if stored.line.is_some() {
            self.plans[shard_id].add_listed(stored);
        }
        Ok(records.into_iter().map(|(.., fingerprint)| fingerprint).chain(known_by).collect())
    }

    fn add_lines(&mut self, lines: Vec<LinePlace>) {
        for LinePlace { shard, location, fingerprint } in lines {
            if !self.plans[shard].takes(location) {
                self.plans[shard].add(location, fingerprint.map_or(Gap::Unknown, Gap::Record));
                self.barred.extend(fingerprint);
                self.log_lines += 1;
            }
        }
    }

    /// How many lines of crawl logs will go with the captures.
    pub fn log_lines(&self) -> u64 {
        self.log_lines
    }

    /// Plans to remove damaged copies of the barred captures. They are in no index, but may hold most of the content.
    fn add_damaged_copies(&mut self, query: &Query) -> Result<()> {
        const HEAD_BYTES: usize = 64 << 10;
        let (barred, covers): (HashSet<_>, _) = (self.barred.iter().collect(), query.url_test()?);
        for (shard_id, shard) in self.store.shards().iter().enumerate() {
            for file in shard.files() {
                let file = file?;
                for problem in shard.problems(file.id).take(file.counts.problems as usize) {
                    let (location, layout) = problem?;
                    let sample = |raw: Data| {
                        raw.sample(HEAD_BYTES).map_err(|error| Error::io(&file.input.name, error))
                    };
                    let start = match shard.raw(location, &layout).and_then(sample) {
                        Err(Error::Damaged(_)) if file.outside.is_some() => continue,
                        outcome => outcome?.0,
                    };
                    let is_one_record = matches!(layout.kind, PieceKind::Damage(_));
                    let intended = intended_capture(&start, layout.piece.framing).filter(|_| is_one_record);
                    let Some(entry) = intended else { continue };
                    if barred.contains(&Fingerprint::of_head(&entry)) {
                        self.plans[shard_id].add(location, Gap::Container);
                    } else if query.url_pattern().is_some() && covers(&entry.urlkey) {
                        let url = url_text(&entry.facts.url);
                        let reason =
                            format!("a damaged record of {url} stays; only `remove --file` takes it");
                        let name = self.store.label(shard_id, &file.input.name);
                        self.damage_left.push(Problem::new(name, Some(location.place), reason));
                    }
                }
            }
        }
        Ok(())
    }

    /// The damaged records that stay although their URL matches the query, since they are no copy of a removed capture;
    /// and the files left in place that could not be searched for requests and metadata.
    pub fn damage_left(&self) -> &[Problem] {
        &self.damage_left
    }

    /// How many captures will go.
    pub fn captures(&self) -> u64 {
        self.captures
    }

    /// The names of the files that will go, or will no longer be whole.
    pub fn files(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (shard_id, plan) in self.plans.iter().enumerate() {
            let in_shard = plan.names(&self.store.shards()[shard_id])?;
            names.extend(in_shard.iter().map(|name| self.store.label(shard_id, name)));
        }
        Ok(names)
    }

    /// The paths and URLs of those files that the store has left in place. It cannot erase their bytes.
    pub fn files_in_place(&self) -> Result<Vec<String>> {
        let mut addresses = Vec::new();
        for (plan, shard) in self.plans.iter().zip(self.store.shards()) {
            for &id in plan.whole_files.keys().chain(plan.pieces.keys()) {
                addresses.extend(shard.file(id)?.address().map(ToString::to_string));
            }
        }
        Ok(addresses)
    }

    /// The name of each input that goes while its captures stay, and that of the file that holds them.
    pub fn copies_of_kept_files(&self) -> impl Iterator<Item = (&str, &str)> {
        let copies = self.plans.iter().flat_map(|plan| plan.copies.values());
        copies.flat_map(|(file, names)| names.iter().map(|name| (&**name, &*file.input.name)))
    }

    /// The captures that stay just outside the query's URL pattern, which the caller may have meant too.
    pub fn relatives(&self) -> Result<Vec<Relative>> {
        self.query.as_ref().map_or(Ok(Vec::new()), |query| self.store.source.relatives(query))
    }

    /// Makes the removal, in each store wholly or not at all. If it is interrupted between the stores of
    /// a folder, planning and committing it again finishes it.
    pub fn commit(self) -> Result<()> {
        self.commit_reporting(|_| ControlFlow::Continue(()))
    }

    /// Like [`Removal::commit`]. If a store of an older format is migrated first, `on_migration` hears how far that has come.
    pub fn commit_reporting(self, mut on_migration: impl FnMut(Progress) -> ControlFlow<()>) -> Result<()> {
        let pattern = self.query.as_ref().and_then(Query::url_pattern);
        let matching = pattern.and_then(|(_, matching)| matching);
        let time = Timestamp::now();
        let mut plans: Vec<_> = self.plans.into_iter().zip(self.store.shards()).collect();
        // Shards that lose no pieces only bar the records, and commit first. If the run is interrupted, the captures
        // are then still there for a second try to find.
        plans.sort_by_key(|(plan, _)| !plan.pieces.is_empty());
        for (plan, shard) in plans {
            let files = plan.names(shard)?;
            if files.is_empty() && self.barred.is_empty() {
                continue;
            }
            let mut writer = Writer::open_reporting(&plan.lock, &mut on_migration)?;
            self.barred.iter().try_for_each(|&record| writer.bar(record))?;
            if !files.is_empty() {
                writer.log(&RemovalRecord {
                    time,
                    url: pattern.map(|(url, _)| url_text(url).into_owned()),
                    matching: matching.map(|matching| format!("{matching:?}").to_lowercase()),
                    kind: if self.query.is_some() { RemovalKind::Captures } else { RemovalKind::Files },
                    files,
                    captures: plan.captures,
                    reason: self.reason.clone(),
                })?;
            }
            plan.write(&mut writer)?;
            writer.commit()?;
            writer.finish()?;
        }
        Ok(())
    }
}

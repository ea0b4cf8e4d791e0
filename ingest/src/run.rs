//! One run of ingest: deciding what to do with each input, and driving the walk over them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::sync::Arc;

use warcstore_common::Workers;
use warcstore_format::scan::{Archive, Walk, is_zip};
use warcstore_format::{Error, Problem, RangeReader, Result, Timestamp};
use warcstore_input::{Input, Inputs, Opened, Version, is_same_name};
use warcstore_store::{
    CopyRecord, FileId, FileRecord, InputRecord, Outside, PrefixHash, PrefixHasher, Stamp,
};

use crate::fixity::{self, Manifests};
use crate::identity::{self, Candidate, Displaced, Relation};
use crate::in_place;
use crate::loader::{Loader, Loading};
use crate::logs::logs_within;
use crate::resume::{self, Tail};

pub(crate) struct Run<'a, Summary: Send + 'static> {
    pub walk: Walk<Loader<'a, Summary>>,
    pub workers: Workers,
    pub is_in_place: bool,
    /// Whether crawl logs are taken from folders and records too, and not only if they are named.
    pub finds_logs: bool,
    /// The files that were given to this run, and that the store had already.
    pub passed_over: BTreeSet<FileId>,
    /// The input behind each file that this run has read.
    pub inputs: HashMap<FileId, Arc<Input>>,
    /// The files whose bytes this run has taken in, or has found at a new address.
    pub changed: HashSet<FileId>,
    /// Absent in a scan, which checks no lists.
    pub manifests: Option<Manifests>,
}

/// Why one input could not be ingested.
enum Failure {
    /// The input cannot be read. That is reported as a problem, and the run goes on.
    Input(io::Error),
    Run(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            // The store has written its `CORRUPT` file, which makes the next ingest mend it.
            Some(Error::Storage { path, message, .. }) => {
                Failure::Run(Error::storage(path, format!("{message}; run the same ingest again to mend it")))
            }
            _ => Failure::Input(error),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Run(error)
    }
}

type Step<T = ()> = Result<T, Failure>;

/// An input whose bytes the store lacks, in whole or in part.
struct Newcomer<'a> {
    input: &'a Arc<Input>,
    archive: Archive,
    record: InputRecord,
    openings: Vec<PrefixHash>,
    /// Set if its bytes are to stay where they are.
    outside: Option<Outside>,
}

impl<Summary: Send + 'static> Run<'_, Summary> {
    pub fn read(&mut self, inputs: &Inputs) -> Result<()> {
        self.walk.visitor.progress.bytes_total = inputs.total_bytes();
        inputs.problems.iter().try_for_each(|problem| self.problem(problem.clone()))?;
        inputs.files.iter().try_for_each(|input| self.read_or_report(input))?;
        self.walk.finish()?;
        let missing = self.manifests.take().as_ref().map(Manifests::missing).unwrap_or_default();
        missing.into_iter().try_for_each(|problem| self.problem(problem))?;
        if self.finds_logs {
            self.read_logs_within_records()?;
        }
        Ok(())
    }

    fn read_or_report(&mut self, input: &Arc<Input>) -> Result<()> {
        match self.read_input(input) {
            Ok(()) => Ok(()),
            Err(Failure::Input(error)) => self.problem(input.unreadable(&error)),
            Err(Failure::Run(error)) => Err(error),
        }
    }

    /// The files that hold this run's inputs.
    fn given(&self) -> BTreeSet<FileId> {
        let all = self.inputs.keys().chain(&self.passed_over).copied();
        all.filter(|&id| self.walk.visitor.registry.get(id).is_some()).collect()
    }

    fn amend(&mut self, id: FileId, change: impl FnOnce(&mut FileRecord)) -> Result<()> {
        let mut file = self.take_file(id)?;
        let before = file.clone();
        let loader = &mut self.walk.visitor;
        change(&mut file);
        if file != before {
            loader.writer.save(&file)?;
            loader.writer.commit()?;
        }
        loader.registry.insert(file);
        Ok(())
    }

    fn read_logs_within_records(&mut self) -> Result<()> {
        self.walk.visitor.writer.refresh()?;
        self.is_in_place = false;
        for id in self.given() {
            let Loader { registry, writer, .. } = &self.walk.visitor;
            let Some(file) = registry.get(id).cloned() else { continue };
            let end = file.settled.length;
            for log in logs_within(writer.store().clone(), file) {
                self.read_or_report(&Arc::new(log?))?;
            }
            self.amend(id, |file| file.searched_for_logs = end)?;
        }
        self.walk.finish()
    }

    /// Reports a problem with a whole input, after those of the inputs before it.
    fn problem(&mut self, problem: Problem) -> Result<()> {
        self.walk.finish()?;
        self.walk.visitor.problem(problem)
    }

    fn report_faults(&mut self, input: &Input, record: &InputRecord) -> Result<()> {
        record.faults().try_for_each(|fault| self.problem(input.problem(fault)))
    }

    fn read_input(&mut self, input: &Arc<Input>) -> Step {
        let opened = input.open()?;
        let loader = &mut self.walk.visitor;
        let size = opened.source.size();
        loader.progress.bytes_total = (loader.progress.bytes_total + size).saturating_sub(input.size);
        let readmits = loader.readmission.is_some();
        let is_read_again =
            |file: &FileRecord| readmits && file.counts.removed > 0 && file.stored.length == size;
        if let Some((file, CopyRecord { input: known, length, hash: Some(hash) })) =
            loader.registry.by_stamp(stamp_of(&opened))
            && !is_read_again(file)
        {
            let id = file.id;
            let prefix = PrefixHash { length, hash };
            let record = self.describe(input, &opened, Some(known))?;
            return Ok(self.pass_over(input, &opened, record, id, prefix, Displaced::default())?);
        }
        let mut recognised = input.recognise(&opened);
        let may_be_log = !matches!(recognised, Ok(Some(_))) && !loader.writer.is_scratch();
        let mut is_log = false;
        if may_be_log && let Some(log) = Archive::open_log(Arc::clone(&opened.source))? {
            is_log = self.finds_logs || !input.is_found;
            loader.report.skipped_logs += u64::from(!is_log);
            recognised = Ok(is_log.then_some(log));
        }
        let archive = match recognised {
            Ok(Some(archive)) if archive.is_all_zeros()? => {
                let reason = format!("it holds nothing but {size} zero bytes, so it was not ingested");
                return Ok(self.problem(input.problem(reason))?);
            }
            Ok(Some(archive)) => archive,
            Ok(None) => {
                loader.report.skipped_files += 1;
                return Ok(loader.advance(size)?);
            }
            Err(problem) => return Ok(self.problem(problem)?),
        };
        let candidate = Candidate::new(&input.name, &opened.source)?;
        let record = self.describe(input, &opened, None)?;
        let relation = self.relate(&candidate, &archive)?;
        let registry = &self.walk.visitor.registry;
        let continued = match relation {
            Relation::Within(id, prefix) if !registry.get(id).is_some_and(is_read_again) => {
                let displaced = registry.displaced_by(&candidate, &archive, Some(id))?;
                return Ok(self.pass_over(input, &opened, record, id, prefix, displaced)?);
            }
            Relation::Within(id, _) | Relation::Longer(id) => Some(id),
            Relation::New => None,
        };
        let displaced = registry.displaced_by(&candidate, &archive, continued)?;
        self.walk.visitor.report.logs += u64::from(is_log);
        self.report_faults(input, &record)?;
        let outside = self.place_for(input, &opened, continued)?;
        self.add(
            Newcomer { input, archive, record, openings: candidate.openings, outside },
            continued,
            displaced,
        )
    }

    /// Decides whether the new bytes of an input stay where they are. A store never gives up bytes that it holds, and
    /// before it copies the end of a file that was left in place, it takes in the start.
    fn place_for(
        &mut self,
        input: &Input,
        opened: &Opened,
        continued: Option<FileId>,
    ) -> Result<Option<Outside>> {
        let wanted = if self.is_in_place { in_place::place_of(input)? } else { None };
        let registry = &self.walk.visitor.registry;
        let file = continued.and_then(|id| registry.get(id));
        let namesake = registry.named(&input.name);
        let is_held = file.is_some_and(|file| file.outside.is_none() && file.stored.length > 0);
        let address = wanted.as_ref().map(|outside| &outside.address);
        let replaced =
            namesake.filter(|old| Some(old.id) != continued && address.is_some() && old.address() == address);
        let replaced = replaced.filter(|old| old.stored.length > 0).map(|old| old.input.name.clone());
        if let Some(id) = file.filter(|file| file.outside.is_some() && wanted.is_none()).map(|file| file.id) {
            let mut file = self.take_file(id)?;
            let outcome = self.take_in(&mut file, opened);
            self.walk.visitor.registry.insert(file);
            outcome?;
        } else if let Some(name) = replaced {
            let reason =
                "it has replaced a file that was left in place here, whose records can no longer be read";
            self.problem(input.problem(format!("{reason}; relocate or remove that one, {name}")))?;
        }
        self.walk.visitor.report.copied_files += u64::from(self.is_in_place && wanted.is_none());
        Ok(wanted.filter(|_| !is_held))
    }

    /// Copies in the bytes of a file that was left in place, and says whether that worked.
    fn take_in(&mut self, file: &mut FileRecord, copy: &Opened) -> Result<bool> {
        self.refresh_if_read(file.id)?;
        self.changed.insert(file.id);
        in_place::take_in(&mut self.walk.visitor, file, &*copy.source)
    }

    /// Makes an input's record, and checks the input against the lists that name it. Hashes in `known` are reused.
    fn describe(&mut self, input: &Input, opened: &Opened, known: Option<InputRecord>) -> Step<InputRecord> {
        let mut record = InputRecord {
            name: input.name.clone(),
            origin: input.origin.clone(),
            size: opened.source.size(),
            stamp: stamp_of(opened),
            ingested: vec![Timestamp::now()],
            ..InputRecord::default()
        };
        let Some(manifests) = &mut self.manifests else { return Ok(record) };
        let earlier = known.as_ref().map_or(&[][..], |known| &known.checksums);
        let mut bytes = RangeReader::new(Arc::clone(&opened.source), 0..u64::MAX);
        let verdict = manifests.check(&input.segments(), earlier, &mut bytes)?;
        (record.checksums, record.package_faults) = match known {
            Some(known) => (
                known.checksums.into_iter().filter(|checksum| checksum.entry.is_some()).collect(),
                known.package_faults,
            ),
            None => fixity::check_package(&opened.source)?,
        };
        record.checksums.extend(verdict.checksums);
        if let Some(reason) = verdict.unlisted {
            self.problem(input.problem(reason))?;
        }
        Ok(record)
    }

    fn relate(&mut self, candidate: &Candidate<'_>, archive: &Archive) -> Step<Relation> {
        // A file that is still being read is not in the registry yet.
        let may_be_related = |file: &Loading| {
            file.record.openings.iter().zip(&candidate.openings).all(|(theirs, ours)| theirs == ours)
                || file.record.inputs().any(|input| is_same_name(&input.name, candidate.name))
        };
        if self.walk.open_files().any(may_be_related) {
            self.walk.finish()?;
        }
        let Loader { registry, writer, withheld, .. } = &mut self.walk.visitor;
        Ok(registry.relate(candidate, |file| match self.inputs.get(&file.id) {
            Some(input) if writer.is_scratch() => {
                let longer = RangeReader::new(input.open()?.source, 0..u64::MAX);
                identity::has_same_bytes(longer, &**archive.source(), 0..archive.size())
            }
            read_in_this_run => {
                read_in_this_run.map(|_| writer.refresh()).transpose()?;
                identity::is_start_of(archive, file, writer.store(), withheld)
            }
        })?)
    }

    /// Takes a file out of the registry to change it. The walk is finished first, so the batch holds nothing else.
    fn take_file(&mut self, id: FileId) -> Result<FileRecord> {
        self.walk.finish()?;
        let loader = &mut self.walk.visitor;
        loader.registry.remove(id).map_or_else(|| loader.writer.store().file(id), Ok)
    }

    /// Notes an input whose bytes the store already has, without loading it again.
    fn pass_over(
        &mut self,
        input: &Input,
        opened: &Opened,
        record: InputRecord,
        id: FileId,
        prefix: PrefixHash,
        displaced: Displaced,
    ) -> Result<()> {
        let before = self.take_file(id)?;
        self.passed_over.insert(id);
        let mut file = before.clone();
        let mut is_unchanged = true;
        if file.outside.is_some() {
            match if self.is_in_place { in_place::place_of(input)? } else { None } {
                None => is_unchanged = !self.take_in(&mut file, opened)?,
                Some(place) if prefix == file.stored && file.outside.as_ref() != Some(&place) => {
                    // The file has moved here, unless it is still where it was and this is only a copy.
                    if !in_place::is_at_its_address(&file) {
                        file.outside = Some(place);
                    }
                }
                Some(_) => {}
            }
        }
        let loader = &mut self.walk.visitor;
        let has_displaced = !displaced.is_empty();
        for (key, value) in loader.registry.labels_of(&displaced) {
            file.labels.entry(key).or_insert(value);
        }
        loader.label(&mut file);
        let earlier = loader.registry.evict(displaced, &mut loader.writer)?;
        let listed = loader.registry.add_within(&mut file, record, prefix, earlier);
        if file != before || has_displaced {
            loader.writer.save(&file)?;
            loader.writer.commit()?;
        }
        self.changed.extend((file.outside != before.outside).then_some(id));
        let has_problems = file.counts.problems > 0;
        loader.registry.insert(file);
        loader.report.unchanged_files += u64::from(is_unchanged);
        loader.report.files += u64::from(!is_unchanged);
        loader.advance(prefix.length)?;
        self.report_faults(input, &listed)?;
        if has_problems { self.repeat_problems(input, id, prefix.length) } else { Ok(()) }
    }

    /// Reports the damage that an earlier run found before offset `end`, so that every run names a damaged input.
    fn repeat_problems(&mut self, input: &Input, id: FileId, end: u64) -> Result<()> {
        self.refresh_if_read(id)?;
        for problem in self.walk.visitor.writer.store().problems(id) {
            let (location, layout) = problem?;
            if let Some(damage) = layout.damage().filter(|_| location.place.offset < end) {
                self.problem(Problem::new(&input.origin, Some(location.place), &damage.reason))?;
            }
        }
        Ok(())
    }

    fn refresh_if_read(&mut self, id: FileId) -> Result<()> {
        if self.inputs.contains_key(&id) || self.changed.contains(&id) {
            self.walk.visitor.writer.refresh()
        } else {
            Ok(())
        }
    }

    fn add(&mut self, newcomer: Newcomer<'_>, continued: Option<FileId>, displaced: Displaced) -> Step {
        let Some(id) = continued else {
            let loader = &mut self.walk.visitor;
            if !displaced.is_empty() || loader.registry.failed_namesake(&newcomer.record).is_some() {
                return self.replace(newcomer, None, displaced);
            }
            let Newcomer { input, archive, record, openings, outside } = newcomer;
            let mut file =
                FileRecord::new(loader.writer.new_file_id()?, loader.registry.name(record, Vec::new()));
            loader.label(&mut file);
            let loading = self.prepare(input, &archive, FileRecord { openings, outside, ..file })?;
            return Ok(self.load(archive, loading)?);
        };
        self.walk.finish()?;
        self.refresh_if_read(id)?;
        let loader = &self.walk.visitor;
        let file = loader.writer.store().file(id)?;
        let may_resume = displaced.is_empty() && !(loader.readmission.is_some() && file.counts.removed > 0);
        match resume::tail_of(&file, loader.writer.store(), &newcomer.archive, newcomer.record.stamp)? {
            Some(tail) if may_resume => self.resume(newcomer, file, tail),
            _ => self.replace(newcomer, Some(id), displaced),
        }
    }

    fn resume(&mut self, newcomer: Newcomer<'_>, stored: FileRecord, tail: Tail) -> Step {
        let Newcomer { input, archive, record, openings, outside } = newcomer;
        let id = stored.id;
        let start = stored.settled.length;
        let mut loading = self.prepare(input, &archive, stored)?;
        loading.hasher.advance(&**archive.source(), start)?;
        self.repeat_problems(input, id, start)?;
        self.walk.visitor.advance(start)?;
        let mut file = self.take_file(id)?;
        self.walk.visitor.registry.continue_with(&mut file, record, Vec::new());
        self.walk.visitor.label(&mut file);
        Ok(self
            .load(archive, Loading { record: FileRecord { openings, outside, ..file }, tail, ..loading })?)
    }

    /// Reads an input as a draft, and then in one commit puts it in the place of all that it replaces.
    fn replace(&mut self, newcomer: Newcomer<'_>, old: Option<FileId>, displaced: Displaced) -> Step {
        let Newcomer { input, archive, record, openings, outside } = newcomer;
        self.walk.finish()?;
        let loader = &mut self.walk.visitor;
        let mut draft =
            FileRecord { openings, outside, ..FileRecord::new(loader.writer.new_file_id()?, record) };
        let ancestor =
            old.and_then(|id| loader.registry.get(id)).map(|old| old.ancestor).or(displaced.ancestor);
        draft.ancestor = ancestor.filter(|_| loader.readmission.is_none()).unwrap_or(draft.id);
        loader.writer.start_draft(draft.id)?;
        let loading = Loading { is_draft: true, ..self.prepare(input, &archive, draft)? };
        self.load(archive, loading)?;
        self.walk.finish()?;

        let Loader { registry, writer, report, draft, .. } = &mut self.walk.visitor;
        let Some(mut draft) = draft.take() else { return Ok(()) };
        let old = old.filter(|_| draft.is_finished()).and_then(|id| registry.remove(id));
        let known = old.as_ref().map_or(draft.counts, |old| old.counts);
        if old.is_some() || !draft.is_finished() {
            report.captures -= known.captures.min(draft.counts.captures);
            report.other_records -= known.other_records.min(draft.counts.other_records);
        }
        if !draft.is_finished() {
            return Ok(());
        }
        draft.labels = registry.labels_of(&displaced);
        let earlier = registry.evict(displaced, writer)?;
        if let Some(mut old) = old {
            draft.labels.append(&mut old.labels);
            registry.continue_with(&mut old, draft.input, earlier);
            writer.discard(old.id)?;
            self.inputs.remove(&old.id);
            (draft.input, draft.copies) = (old.input, old.copies);
        } else {
            let is_sound = draft.counts.problems == 0 && draft.input.faults().next().is_none();
            if let Some(failed) = registry.failed_namesake(&draft.input).filter(|_| is_sound) {
                let inherited = registry.get(failed).map(|file| file.labels.clone()).unwrap_or_default();
                draft.labels = inherited.into_iter().chain(draft.labels).collect();
                registry.set_aside(failed, writer)?;
            }
            draft.input = registry.name(draft.input, earlier);
        }
        let loader = &mut self.walk.visitor;
        loader.label(&mut draft);
        loader.writer.reveal(&draft)?;
        loader.registry.insert(draft);
        Ok(loader.writer.commit()?)
    }

    pub fn prepare(&self, input: &Arc<Input>, archive: &Archive, record: FileRecord) -> io::Result<Loading> {
        let loader = &self.walk.visitor;
        // A WACZ's index may come before a removed capture that it quotes, so all its pieces are checked first.
        let withholds_wrapping = !(loader.withheld.gaps.is_empty() && loader.withheld.barred.is_empty())
            && is_zip(&**archive.source())?
            && !archive.all_pieces(&mut |piece| !loader.withholds(input, &record, piece))?;
        Ok(Loading {
            input: Arc::clone(input),
            record,
            hasher: PrefixHasher::default(),
            tail: Tail::default(),
            is_draft: false,
            withholds_wrapping,
            has_failed: false,
        })
    }

    pub fn load(&mut self, archive: Archive, file: Loading) -> Result<()> {
        self.inputs.insert(file.record.id, Arc::clone(&file.input));
        self.walk.add(archive, file.record.settled.length, file)
    }
}

fn stamp_of(opened: &Opened) -> Option<Stamp> {
    opened.version.map(|Version { size, hash }| Stamp { size, version: hash })
}

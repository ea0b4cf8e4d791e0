//! One run of ingest: deciding what to do with each input, and driving the walk over them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_format::ordered::Workers;
use warcstore_format::scan::{Archive, Content, Piece, Walk};
use warcstore_format::{Entry, Error, Framing, Problem, RangeReader, Result};
use warcstore_store::{FileId, FileRecord, Location, Mark, Marker, Store, Writer, pack};

use crate::loader::{Loader, Loading, OnProblem, OnProgress};
use crate::registry::{self, Registry, Relation};
use crate::{IngestReport, Input, Inputs, Opened, Progress};

/// Loads WARC, ARC and WACZ files into a store.
///
/// Running it again is safe: files that the store has are skipped, and one that was interrupted or has
/// grown goes on where it stopped.
#[must_use]
pub struct Ingest<'a> {
    inputs: Vec<PathBuf>,
    threads: usize,
    is_strict: bool,
    on_problem: OnProblem<'a>,
    on_progress: OnProgress<'a>,
}

/// Looks at a capture's uncompressed record while it is at hand, and may make a note of it.
pub type Observer<Note> = Arc<dyn Fn(&Entry, &[u8]) -> Option<Note> + Send + Sync>;

/// A temporary index of some archives, whose records stay in their files.
pub struct ScratchIndex<Note> {
    /// The index.
    pub store: Store,
    /// The input behind each of its files.
    pub inputs: HashMap<FileId, Arc<Input>>,
    /// What the observer noted, for as many captures as there was room for.
    pub notes: HashMap<Location, Note>,
    /// What was read.
    pub report: IngestReport,
}

impl<'a> Ingest<'a> {
    /// An ingest of files, folders (with all below them), glob patterns, remote locations, lists of paths,
    /// or `-` for standard input.
    pub fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Ingest<'a> {
        Ingest {
            inputs: inputs.into_iter().map(|input| input.as_ref().to_owned()).collect(),
            threads: 0,
            is_strict: false,
            on_problem: Box::new(|_| {}),
            on_progress: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Parses on this many threads. By default, or with 0, it uses the current rayon pool.
    pub fn threads(self, threads: usize) -> Ingest<'a> {
        Ingest { threads, ..self }
    }

    /// Stops at the first problem with [`Error::Damaged`]. What came before it is kept.
    pub fn strict(self, is_strict: bool) -> Ingest<'a> {
        Ingest { is_strict, ..self }
    }

    /// Reports each problem as it is found.
    pub fn on_problem(self, report: impl FnMut(&Problem) + Send + 'a) -> Ingest<'a> {
        Ingest { on_problem: Box::new(report), ..self }
    }

    /// Reports progress after each record. Returning `Break` saves the work so far and ends the run with
    /// [`Error::Interrupted`].
    pub fn on_progress(self, report: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a) -> Ingest<'a> {
        Ingest { on_progress: Box::new(report), ..self }
    }

    /// Loads the inputs into `store`, which is created if need be. When this returns, they are safely on disk.
    ///
    /// Damaged input is not an error: see [`IngestReport::problems`].
    pub fn run(self, store: impl AsRef<Path>) -> Result<IngestReport> {
        let inputs = Inputs::find(&self.inputs)?;
        let mut run = self.start::<()>(Writer::create_or_open(store.as_ref())?, Arc::new(|_, _| None))?;
        let outcome = run.read(&inputs);
        let Loader { writer, report, .. } = run.walk.visitor;
        if let Ok(()) | Err(Error::Damaged(_) | Error::Interrupted) = outcome {
            writer.finish()?;
        }
        outcome.map(|()| report)
    }

    /// Reads `inputs` exactly as [`Ingest::run`] does, but into a temporary index.
    #[doc(hidden)]
    pub fn scan<Note: Send + 'static>(
        self,
        inputs: &Inputs,
        observer: Observer<Note>,
    ) -> Result<ScratchIndex<Note>> {
        let mut run = self.start(Writer::scratch()?, observer)?;
        run.read(inputs)?;
        let Loader { writer, notes, report, .. } = run.walk.visitor;
        Ok(ScratchIndex { store: writer.store().clone(), inputs: run.inputs, notes, report })
    }

    fn start<Note: Send + 'static>(self, writer: Writer, observer: Observer<Note>) -> Result<Run<'a, Note>> {
        let is_scratch = writer.is_scratch();
        let prepare = Arc::new(move |piece: &Piece, record: Option<&[u8]>| {
            let note = match (&piece.content, record) {
                (Content::Capture(entry), Some(record)) => observer(entry, record),
                _ => None,
            };
            let framing = if is_scratch { Framing::Gzip } else { piece.framing };
            (pack(piece.bytes.as_deref().unwrap_or_default(), framing), note)
        });
        let loader = Loader {
            registry: Registry::load(writer.store())?,
            writer,
            report: IngestReport::default(),
            progress: Progress::default(),
            notes: HashMap::new(),
            is_strict: self.is_strict,
            on_problem: self.on_problem,
            on_progress: self.on_progress,
        };
        Ok(Run { walk: Walk::new(loader, Workers::new(self.threads), prepare), inputs: HashMap::new() })
    }
}

struct Run<'a, Note: Send + 'static> {
    walk: Walk<Loader<'a, Note>>,
    inputs: HashMap<FileId, Arc<Input>>,
}

impl<Note: Send + 'static> Run<'_, Note> {
    fn read(&mut self, inputs: &Inputs) -> Result<()> {
        self.walk.visitor.progress.bytes_total = inputs.total_bytes();
        inputs.problems.iter().try_for_each(|problem| self.problem(problem.clone()))?;
        for input in &inputs.files {
            match input.open() {
                Ok(opened) => self.read_input(input, &opened)?,
                Err(error) => self.problem(input.unreadable(&error))?,
            }
        }
        self.walk.finish()
    }

    /// Reports a problem with a whole input, after those of the inputs before it.
    fn problem(&mut self, problem: Problem) -> Result<()> {
        self.walk.finish()?;
        self.walk.visitor.problem(problem)
    }

    fn read_input(&mut self, input: &Arc<Input>, opened: &Opened) -> Result<()> {
        let loader = &mut self.walk.visitor;
        loader.progress.bytes_total =
            (loader.progress.bytes_total + opened.source.size()).saturating_sub(input.size);
        if let Some(id) = loader.registry.by_stamp(opened.stamp) {
            return self.pass_over(input, opened, Relation::Same(id));
        }
        let archive = match input.recognise(opened) {
            Ok(Some(archive)) => archive,
            Ok(None) => {
                loader.report.skipped_files += 1;
                return loader.advance(opened.source.size());
            }
            Err(problem) => return self.problem(problem),
        };
        let openings = match registry::openings(&*opened.source) {
            Ok(openings) => openings,
            Err(error) => return self.problem(input.unreadable(&error)),
        };
        // A file that is still being read may turn out to be a copy of this one.
        let may_be_copy =
            |file: &Loading| file.record.openings.iter().zip(&openings).all(|(theirs, ours)| theirs == ours);
        if self.walk.open_files().any(may_be_copy) {
            self.walk.finish()?;
        }
        let read_stored = |id, length| self.read_stored(id, length);
        match self.walk.visitor.registry.relate(&*opened.source, &input.name, &openings, &read_stored) {
            Ok(Relation::New) => {
                let record = self.walk.visitor.registry.new_file(&input.name);
                self.load(input, opened, archive, (record, Marker::default()), openings)
            }
            Ok(Relation::Longer(id, marker)) => {
                let record = self.resume(input, id)?;
                self.load(input, opened, archive, (record, marker), openings)
            }
            Ok(known) => self.pass_over(input, opened, known),
            Err(error) => self.problem(input.unreadable(&error)),
        }
    }

    /// What this run has stored is not yet readable from the store, so that comes from its input.
    fn read_stored(&self, id: FileId, length: u64) -> io::Result<Box<dyn Read>> {
        Ok(match self.inputs.get(&id) {
            Some(input) => Box::new(RangeReader::new(input.open()?.source, 0..length)),
            None => Box::new(self.walk.visitor.writer.store().file_range(id, 0..length)),
        })
    }

    /// Takes a stored file for changing. The walk is finished first, since a batch holds one file's changes.
    fn take_record(&mut self, id: FileId) -> Result<FileRecord> {
        self.walk.finish()?;
        let loader = &mut self.walk.visitor;
        loader.registry.remove(id).map_or_else(|| loader.writer.store().file(id), Ok)
    }

    fn pass_over(&mut self, input: &Input, opened: &Opened, relation: Relation) -> Result<()> {
        let (Relation::Same(id) | Relation::Shorter(id)) = relation else { return Ok(()) };
        let before = self.take_record(id)?;
        let (loader, mut record) = (&mut self.walk.visitor, before.clone());
        if let Relation::Shorter(_) = relation {
            loader.registry.add_shorter_copy(&mut record, &input.name, opened.source.size());
        } else {
            loader.registry.rename(&mut record, &input.name, false);
            // Of several copies, the stamp follows the one that the file was named after.
            if record.name == input.name || record.stamp.is_none() {
                record.stamp = opened.stamp.or(record.stamp);
            }
        }
        if record != before {
            loader.writer.commit(&record)?;
        }
        let has_problems = record.counts.problems > 0;
        loader.registry.insert(record);
        loader.report.unchanged_files += 1;
        loader.advance(opened.source.size())?;
        if has_problems { self.repeat_problems(input, id, opened.source.size()) } else { Ok(()) }
    }

    /// A damaged input stays damaged, and each run says so.
    fn repeat_problems(&mut self, input: &Input, id: FileId, end: u64) -> Result<()> {
        if self.inputs.contains_key(&id) {
            self.walk.visitor.writer.refresh()?;
        }
        for problem in self.walk.visitor.writer.store().problems(id) {
            let (location, layout) = problem?;
            if let Some(damage) = layout.damage().filter(|_| location.place.offset < end) {
                self.walk.visitor.problem(Problem::new(
                    &input.origin,
                    Some(location.place),
                    &damage.reason,
                ))?;
            }
        }
        Ok(())
    }

    fn resume(&mut self, input: &Input, id: FileId) -> Result<FileRecord> {
        let mut record = self.take_record(id)?;
        let loader = &mut self.walk.visitor;
        loader.registry.rename(&mut record, &input.name, true);
        loader.writer.truncate(&mut record)?;
        loader.advance(record.settled.length)?;
        self.repeat_problems(input, id, record.settled.length)?;
        Ok(record)
    }

    fn load(
        &mut self,
        input: &Arc<Input>,
        opened: &Opened,
        archive: Archive,
        (record, marker): (FileRecord, Marker),
        openings: Vec<Mark>,
    ) -> Result<()> {
        let record = FileRecord { origin: input.origin.clone(), size: archive.size(), openings, ..record };
        self.inputs.insert(record.id, Arc::clone(input));
        let start = record.settled.length;
        self.walk.add(
            archive,
            start,
            Loading { input: Arc::clone(input), record, stamp: opened.stamp, marker, has_failed: false },
        )
    }
}

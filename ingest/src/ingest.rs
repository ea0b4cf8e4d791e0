//! An ingest from start to end.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_common::{Progress, Workers};
use warcstore_format::scan::{Content, Piece, Walk};
use warcstore_format::{Entry, Error, Framing, Result};
use warcstore_input::{Input, Inputs};
use warcstore_store::{FileId, Label, Location, Lock, Prepared, Salvage, Store, Takedown, Writer};

use crate::IngestReport;
use crate::fixity::Manifests;
use crate::identity::Registry;
use crate::indexes::Indexes;
use crate::loader::{Loader, OnProblem, OnProgress};
use crate::mend::Mending;
use crate::readmit::{Readmission, Readmit};
use crate::run::Run;

/// What a caller has asked for. The methods of the public `Ingest` say what each means.
#[derive(Default)]
#[allow(missing_docs)]
pub struct IngestSettings {
    pub inputs: Vec<PathBuf>,
    pub threads: usize,
    pub is_strict: bool,
    pub manifests: Vec<PathBuf>,
    pub mends: bool,
    pub readmit: Option<Readmit>,
    /// The takedowns of the folder that the store lies in, which bind it before it takes anything.
    pub takedowns: Vec<Takedown>,
    pub is_in_place: bool,
    pub archives: Vec<PathBuf>,
    pub finds_logs: bool,
    pub labels: Vec<Label>,
}

/// An ingest that is ready to run.
#[allow(missing_docs)]
pub struct IngestJob<'a> {
    pub settings: IngestSettings,
    pub on_problem: OnProblem<'a>,
    pub on_progress: OnProgress<'a>,
}

/// Sees each capture's uncompressed record as it is read, and may return a summary that saves reading it again.
pub type Observer<Summary> = Arc<dyn Fn(&Entry, &[u8]) -> Option<Summary> + Send + Sync>;

/// A temporary index of some archives, whose records stay in their files.
pub struct ScratchIndex<Summary> {
    /// The index.
    pub store: Store,
    /// The input behind each of its files.
    pub inputs: HashMap<FileId, Arc<Input>>,
    /// The observer's summaries, for as many captures as there was room for.
    pub summaries: HashMap<Location, Summary>,
}

impl<Summary: Send + 'static> ScratchIndex<Summary> {
    /// Reads `inputs` exactly as `ingest` would, but into a temporary index and with no checksum lists.
    pub fn build(
        ingest: IngestJob<'_>,
        inputs: &Inputs,
        observer: Observer<Summary>,
    ) -> Result<ScratchIndex<Summary>> {
        let mut run = ingest.start(Writer::scratch()?, None, observer)?;
        run.read(inputs)?;
        let Loader { mut writer, summaries, .. } = run.walk.visitor;
        writer.refresh()?;
        Ok(ScratchIndex { store: writer.store().clone(), inputs: run.inputs, summaries })
    }
}

impl<'a> IngestJob<'a> {
    /// Loads the inputs into `store`, which is created if need be. The caller gets the store's lock, to go on under it.
    pub fn run(mut self, store: &Path) -> Result<(IngestReport, Arc<Lock>)> {
        let mut inputs = Inputs::find(&self.settings.inputs)?;
        let indexes = self.indexes_among(&inputs)?;
        let manifests = match indexes {
            Some(_) => None,
            None => {
                Some(Manifests::of_delivery(&self.settings.manifests, &self.settings.inputs, &mut inputs)?)
            }
        };
        // A URL that a store must not keep is refused before anything is written.
        inputs
            .files
            .iter()
            .filter(|_| self.settings.is_in_place && indexes.is_none())
            .try_for_each(|input| input.address().map(drop))?;
        let lock = Arc::new(Lock::create_or_take(store)?);
        let mut mended_files = None;
        let mut still_corrupt = None;
        if let Some(salvage) = Salvage::if_corrupt(&lock, self.settings.mends)? {
            match Mending::plan(salvage, &inputs, indexes.is_some(), lock.path()) {
                Ok(mending) => {
                    let run =
                        self.for_mending().start(mending.salvage.start()?, None, Arc::new(|_, _| None))?;
                    mended_files = Some(mending.run(run)?);
                }
                // If the corrupt store still opens, ingest anyway: new archives are safer in it than outside it.
                Err(error) if lock.read().is_ok() => still_corrupt = Some(error),
                Err(error) => return Err(error),
            }
        }
        let mut writer = Writer::open_reporting(&lock, &mut self.on_progress)?;
        let readmission = self.settle_takedowns(&inputs, &mut writer)?;
        let mut run = self.start::<()>(writer, manifests, Arc::new(|_, _| None))?;
        run.walk.visitor.readmission = readmission;
        let outcome = match &indexes {
            Some(indexes) => indexes.load(&inputs, &mut run.walk.visitor, run.workers.clone()),
            None => run.read(&inputs),
        };
        let outcome = outcome.and_then(|()| run.walk.visitor.report_lost_rows());
        let outcome = match outcome {
            Ok(()) | Err(Error::Damaged(_) | Error::Interrupted) => {
                run.walk.visitor.finish().and_then(|report| outcome.map(|()| report))
            }
            Err(error) => Err(error),
        };
        let report = still_corrupt.map_or(outcome, Err)?;
        let has_mended = mended_files.is_some();
        Ok((IngestReport { has_mended, mended_files: mended_files.unwrap_or(0), ..report }, lock))
    }

    /// Binds the store by its folder's takedowns, and lifts the one that is to be readmitted.
    fn settle_takedowns(&self, inputs: &Inputs, writer: &mut Writer) -> Result<Option<Readmission>> {
        for takedown in &self.settings.takedowns {
            if !writer.store().knows(takedown.record.id())? {
                writer.bind(takedown)?;
                writer.commit()?;
                writer.refresh()?;
            }
        }
        let Some(asked) = self.settings.readmit else { return Ok(None) };
        let readmission = Readmission::plan(asked, inputs, writer.store())?;
        readmission.marks.iter().try_for_each(|mark| writer.unbar(mark))?;
        writer.commit()?;
        writer.refresh()?;
        Ok(Some(readmission))
    }

    /// The indexes to load, if this is a load of indexes.
    fn indexes_among(&self, inputs: &Inputs) -> Result<Option<Indexes>> {
        if self.settings.archives.is_empty() {
            return Ok(None);
        } else if self.settings.readmit.is_some() || !self.settings.manifests.is_empty() {
            let message = "loading an index reads no archive, so it can neither check nor readmit any: ingest the archives with --in-place";
            return Err(Error::InvalidArgument(message.to_owned()));
        } else if self.settings.finds_logs {
            let message = "loading an index takes no logs: ingest them by themselves";
            return Err(Error::InvalidArgument(message.to_owned()));
        }
        Indexes::among(inputs, &self.settings.archives).map(Some)
    }

    /// The ingest that mends a store. It reports no problems, so that the ingest that follows reports each only once.
    fn for_mending(&mut self) -> IngestJob<'_> {
        let settings = IngestSettings { threads: self.settings.threads, ..IngestSettings::default() };
        IngestJob { settings, on_problem: Box::new(|_| {}), on_progress: Box::new(&mut self.on_progress) }
    }

    fn start<Summary: Send + 'static>(
        self,
        writer: Writer,
        manifests: Option<Manifests>,
        observer: Observer<Summary>,
    ) -> Result<Run<'a, Summary>> {
        let is_scratch = writer.is_scratch();
        let is_in_place = self.settings.is_in_place;
        let prepare = Arc::new(move |piece: &Piece, record: Option<&[u8]>| {
            let summary = match (&piece.content, record) {
                (Content::Capture(entry), Some(record)) => observer(entry, record),
                _ => None,
            };
            // Nothing is compressed for a scratch store, and nor is a line, which is too short. Gzip is left as it is.
            let framing = if is_scratch || matches!(piece.content, Content::Fetch(_)) {
                Framing::Gzip
            } else {
                piece.framing
            };
            let is_outside = is_in_place && piece.place.inner.is_none();
            (Prepared::new(piece.bytes.as_deref().unwrap_or_default(), framing, is_outside), summary)
        });
        let loader = Loader {
            registry: Registry::of(writer.store().files())?,
            withheld: writer.store().withheld()?,
            readmission: None,
            labels: self.settings.labels,
            draft: None,
            writer,
            report: IngestReport::default(),
            progress: Progress::default(),
            summaries: HashMap::new(),
            is_strict: self.settings.is_strict,
            on_problem: self.on_problem,
            on_progress: self.on_progress,
        };
        let workers = Workers::new(self.settings.threads);
        let walk = Walk::new(loader, workers.clone(), prepare);
        Ok(Run {
            walk,
            workers,
            inputs: HashMap::new(),
            changed: Default::default(),
            passed_over: Default::default(),
            manifests,
            is_in_place,
            finds_logs: self.settings.finds_logs,
        })
    }
}

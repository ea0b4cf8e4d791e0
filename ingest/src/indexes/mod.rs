//! Loading the lines of CDX, CDXJ and ZipNum indexes as rows, without reading an archive.

mod files;
mod lines;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_common::{OrderedJobs, Progress, Workers};
use warcstore_format::cdx::{self, Columns};
use warcstore_format::{Error, Fingerprint, Problem, Result};
use warcstore_input::{Address, ArchiveFolders, Blocks, IndexFile, Inputs};
use warcstore_store::Load;

use self::files::ListedFiles;
use self::lines::{Lines, Parsed};
use crate::loader::Loader;

/// A job parses about this many bytes of lines.
const JOB_BYTES: usize = 512 << 10;

/// The indexes of one ingest, and where their archives are.
pub(crate) struct Indexes {
    files: Vec<IndexFile>,
    folders: ArchiveFolders,
}

impl Indexes {
    pub fn among(inputs: &Inputs, archives: &[PathBuf]) -> Result<Indexes> {
        archives.iter().try_for_each(|root| Address::of(root).map(drop))?;
        let files = IndexFile::among(inputs)?;
        if files.is_empty() {
            let path = inputs.files.first().map_or("an empty folder", |input| &input.origin);
            return Err(Error::wrong_kind(
                path,
                "a CDX, CDXJ or ZipNum index, which is what --archives goes with",
            ));
        }
        Ok(Indexes { files, folders: ArchiveFolders::new(archives.to_vec(), true) })
    }

    /// Loads all the lines in one commit. Reading them counts as the first half of the progress, and sorting as the second.
    pub fn load(&self, inputs: &Inputs, loader: &mut Loader<'_, ()>, workers: Workers) -> Result<()> {
        self.report_other_inputs(inputs, loader)?;
        let mut reading = Reading {
            files: ListedFiles::new(&self.folders, loader)?,
            load: loader.writer.start_load()?,
            barred: Arc::new(loader.withheld.barred.clone()),
            jobs: OrderedJobs::new(workers),
            text: Progress::new(0, inputs.total_bytes()),
            loader,
        };
        self.files.iter().try_for_each(|file| reading.read(file))?;
        let Reading { mut files, load, text, loader, .. } = reading;
        let Loader { writer, on_progress, report, .. } = loader;
        let store = writer.store().clone();
        let total = text.bytes_total;
        let mut report_share = |share: f64| {
            let done = (total as f64 * (1.0 + share) / 2.0) as u64;
            if on_progress(Progress::new(done, total)).is_break() { Err(Error::Interrupted) } else { Ok(()) }
        };
        writer.finish_load(
            load,
            &mut |capture, twin| files.admit(capture, twin, &store),
            &mut report_share,
        )?;
        (report.files, report.bytes) = (self.files.len() as u64, text.bytes_done);
        files.save(loader)
    }

    fn report_other_inputs(&self, inputs: &Inputs, loader: &mut Loader<'_, ()>) -> Result<()> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let indexes: HashSet<u64> = self.files.iter().map(|file| file.input.number).collect();
        let shards: HashSet<PathBuf> =
            self.files.iter().flat_map(|file| &file.shards).map(|shard| real(shard)).collect();
        for input in inputs.files.iter().filter(|input| !indexes.contains(&input.number)) {
            let has_shard = |file: &IndexFile| matches!(&file.blocks, Blocks::Remote(zipnum) if zipnum.may_have_shard(input));
            if shards.contains(&real(Path::new(&input.origin))) || self.files.iter().any(has_shard) {
                continue;
            } else if input.is_found {
                loader.report.skipped_files += 1;
            } else {
                loader.problem(
                    input.problem("not a CDX, CDXJ or ZipNum index; ingest archives without --archives"),
                )?;
            }
        }
        Ok(())
    }
}

/// The first half of a load: lines are parsed on all cores, and their rows gathered.
struct Reading<'a, 'b> {
    loader: &'a mut Loader<'b, ()>,
    files: ListedFiles<'a>,
    load: Load,
    barred: Arc<HashSet<Fingerprint>>,
    jobs: OrderedJobs<Parsed>,
    /// How many bytes of lines have been read.
    text: Progress,
}

impl Reading<'_, '_> {
    fn read(&mut self, file: &IndexFile) -> Result<()> {
        let mut lines = Lines::default();
        let origin = &file.input.origin;
        let outcome = file.blocks.each_line(&mut |number, line| {
            let header = Columns::of(cdx::trim(line));
            if header.is_some() || lines.text.len() >= JOB_BYTES {
                let columns = header.unwrap_or_else(|| lines.columns.clone());
                let next = Lines { before: number - 1, columns, text: Vec::with_capacity(JOB_BYTES + 1024) };
                self.start(std::mem::replace(&mut lines, next), origin)?;
            }
            lines.push(line);
            Ok(true)
        });
        let failure = match outcome.map_err(io::Error::downcast::<Error>) {
            Ok(()) => None,
            Err(Ok(error @ (Error::Remote { .. } | Error::NotFound(_)))) => Some(error.to_string()),
            Err(Ok(ours)) => return Err(ours),
            Err(Err(error)) => Some(error.to_string()),
        };
        self.start(lines, origin)?;
        while let Some(parsed) = self.jobs.pop() {
            self.gather(parsed, origin)?;
        }
        failure.map_or(Ok(()), |cause| {
            self.loader.problem(file.input.problem(format!("cannot be read to its end: {cause}")))
        })
    }

    fn start(&mut self, lines: Lines, origin: &str) -> Result<()> {
        while let Some(parsed) = self.jobs.is_full().then(|| self.jobs.pop()).flatten() {
            self.gather(parsed, origin)?;
        }
        let done = self.text.bytes_done + lines.text.len() as u64;
        self.text = Progress::new(done, done.max(self.text.bytes_total));
        let load = self.load.number;
        let barred = Arc::clone(&self.barred);
        self.jobs.push(move || lines.parse(load, &barred));
        let halved = Progress::new(done / 2, self.text.bytes_total);
        if (self.loader.on_progress)(halved).is_break() { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn gather(&mut self, parsed: Parsed, origin: &str) -> Result<()> {
        parsed
            .faults
            .into_iter()
            .try_for_each(|fault| self.loader.problem(Problem::new(origin, None, fault)))?;
        self.loader.report.withheld_captures += parsed.barred;
        let files = parsed
            .names
            .iter()
            .map(|name| self.files.named(name, self.loader))
            .collect::<Result<Vec<_>>>()?;
        parsed.rows.into_iter().try_for_each(|(name, row)| self.load.push(row, files[name]))
    }
}

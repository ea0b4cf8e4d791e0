//! Timing the preparation and the queries of each path to the captures: a store, a CDX index and a scan.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Error, Field, Index, IndexFormat, Ingest, Query, Result, Source, Store};

use super::Bench;
use super::scenario::{Choices, Scenario, scenarios};

/// A query of a millisecond needs many runs before its time settles.
const WARM_UP: Duration = Duration::from_millis(100);

pub const PATHS: [&str; 3] = ["store", "cdx", "scan"];
pub const SCAN: usize = 2;

pub struct Results {
    pub is_cold: bool,
    pub reads_bodies: bool,
    pub runs: usize,
    pub threads: usize,
    pub choices: Choices,
    pub scenarios: Vec<Scenario>,
    /// The measurements on smaller parts of the input, with `--steps` or `--grow`.
    pub earlier: Vec<Step>,
    pub whole: Step,
}

/// The measurements on one size of input. Each array follows [`PATHS`].
pub struct Step {
    pub files: usize,
    pub bytes: u64,
    pub captures: u64,
    pub preparations: [Preparation; 3],
    /// One for each scenario.
    pub queries: Vec<(Answer, [Times; 3])>,
}

#[derive(Default)]
pub struct Preparation {
    pub seconds: f64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Answer {
    pub captures: u64,
    pub body_bytes: u64,
    /// A hash of the rows in their order, to check that all paths give the same result.
    fingerprint: u64,
}

/// The time of each run in seconds, in rising order.
#[derive(Default)]
pub struct Times(Vec<f64>);

impl Times {
    pub const NAMES: [&str; 4] = ["min", "median", "mean", "max"];

    pub fn median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }

    pub fn summary(&self) -> [f64; 4] {
        [self.0[0], self.median(), self.0.iter().sum::<f64>() / self.0.len() as f64, self.0[self.0.len() - 1]]
    }
}

impl Step {
    /// After how many runs of a scenario a path, with its preparation, has cost less than scanning.
    pub fn pays_off_after(&self, path: usize, times: &[Times; 3]) -> Option<u64> {
        let saved = times[SCAN].median() - times[path].median();
        (saved > 0.0).then(|| (self.preparations[path].seconds / saved).ceil() as u64)
    }
}

pub fn measure(
    bench: &Bench,
    on_activity: &dyn Fn(&'static str),
    on_problem: impl FnMut(&crate::Problem) + Send,
) -> Result<Results> {
    if bench.is_cold && !cfg!(target_os = "linux") {
        return Err(Error::InvalidArgument("--cold works only on Linux".to_owned()));
    }
    let parent = bench.work.clone().unwrap_or_else(std::env::temp_dir);
    let work = warcstore_common::TemporaryFolder::new(&parent, "warcstore-bench-", "");
    let work = work.map_err(|error| Error::io(parent.display(), error))?;
    let store = work.path().join("store");
    let index = work.path().join("index.cdxj");

    // This first ingest is not timed. It finds the archives, reports their damage and shows what to ask for.
    on_activity("looking at the input");
    Ingest::new(&bench.inputs).on_problem(on_problem).run(&store)?;
    let files: Vec<PathBuf> =
        Store::open(&store)?.files().map(|file| Ok(file?.origin.into())).collect::<Result<_>>()?;
    let (choices, scenarios) = scenarios(&Source::open(&store)?, bench)?;

    let measurer = Measurer { bench, on_activity, scenarios: &scenarios, store, index };
    let steps = bench.steps.get().min(files.len());
    let earlier =
        (1..steps).map(|step| measurer.step(&files[..files.len() * step / steps])).collect::<Result<_>>()?;
    let whole = measurer.step(&files)?;
    let runs = bench.runs.get();
    let threads = rayon::current_num_threads();
    let is_cold = bench.is_cold;
    let reads_bodies = bench.reads_bodies;
    Ok(Results { is_cold, reads_bodies, runs, threads, choices, scenarios, earlier, whole })
}

struct Measurer<'a> {
    bench: &'a Bench,
    on_activity: &'a dyn Fn(&'static str),
    scenarios: &'a [Scenario],
    store: PathBuf,
    index: PathBuf,
}

impl Measurer<'_> {
    fn step(&self, files: &[PathBuf]) -> Result<Step> {
        let quiet = |source: Result<Source>| source.map(|source| source.on_warning(|_| {}));
        let open = |path: usize| match path {
            0 => quiet(Source::open(&self.store)),
            1 => quiet(Source::open_index(&self.index, files)),
            _ => quiet(Source::open_archives(files)),
        };
        fs::remove_dir_all(&self.store).map_err(|error| Error::io(self.store.display(), error))?;
        (self.on_activity)("ingesting");
        let (ingested, ingest_seconds) = self.timed(files, || Ingest::new(files).run(&self.store))?;
        (self.on_activity)("indexing");
        let index = || Index::new(IndexFormat::Cdxj).overwrite(true).run(&open(SCAN)?, &self.index);
        let (indexed, index_seconds) = self.timed(files, index)?;
        if let Some(problem) = indexed.problems.into_iter().next() {
            return Err(Error::Damaged(problem));
        }
        let preparations = [
            Preparation { seconds: ingest_seconds, bytes: size_of(&self.store) },
            Preparation { seconds: index_seconds, bytes: size_of(&self.index) },
            Preparation::default(),
        ];
        let mut queries = Vec::new();
        for scenario in self.scenarios {
            (self.on_activity)(scenario.name);
            let warm = [open(0)?, open(1)?, open(2)?];
            let expected = self.answer(&warm[0], &scenario.query)?;
            let mut times: [Times; 3] = Default::default();
            for (path, times) in times.iter_mut().enumerate() {
                // Untimed runs fill the caches. A scan has none but the page cache, which is full by now.
                let started = Instant::now();
                while path != SCAN && !self.bench.is_cold && started.elapsed() < WARM_UP {
                    self.answer(&warm[path], &scenario.query)?;
                }
                for _ in 0..self.bench.runs.get() {
                    let source = if self.bench.is_cold { open(path)? } else { warm[path].clone() };
                    let (answer, seconds) = self.timed(files, || self.answer(&source, &scenario.query))?;
                    if answer != expected {
                        return Err(disagreement(scenario, path, answer, expected));
                    }
                    times.0.push(seconds);
                }
                times.0.sort_by(f64::total_cmp);
            }
            queries.push((expected, times));
        }
        let bytes = files.iter().map(|file| size_of(file)).sum();
        Ok(Step { files: files.len(), bytes, captures: ingested.captures, preparations, queries })
    }

    fn timed<T>(&self, files: &[PathBuf], work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        if self.bench.is_cold {
            for path in files.iter().chain([&self.store, &self.index]).flat_map(|path| files_in(path)) {
                evict(&path).map_err(|error| Error::io(path.display(), error))?;
            }
        }
        let started = Instant::now();
        work().map(|value| (value, started.elapsed().as_secs_f64()))
    }

    fn answer(&self, source: &Source, query: &Query) -> Result<Answer> {
        let fields = if self.bench.reads_bodies { Some(Field::BodyLength) } else { None };
        let mut answer = Answer::default();
        let mut rows = DefaultHasher::new();
        for capture in source.query(&query.clone().prefetch(fields.clone()))? {
            let capture = capture?;
            let length = fields.as_ref().map(|field| capture.field(field)).transpose()?;
            let length = length.and_then(|length| length.as_u64());
            (capture.urlkey(), capture.time().unix_seconds(), capture.offset(), length).hash(&mut rows);
            answer.captures += 1;
            answer.body_bytes += length.unwrap_or(0);
        }
        Ok(Answer { fingerprint: rows.finish(), ..answer })
    }
}

fn disagreement(scenario: &Scenario, path: usize, found: Answer, expected: Answer) -> Error {
    let [found, expected] = [found, expected]
        .map(|answer| format!("{} captures with {} bytes", answer.captures, answer.body_bytes));
    let message =
        format!("the paths give different rows: {} has {found}, and the store {expected}", PATHS[path]);
    Error::io(scenario.name, io::Error::other(message))
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files_in(&entry.path())).collect(),
        Err(_) => path.is_file().then(|| path.to_owned()).into_iter().collect(),
    }
}

fn size_of(path: &Path) -> u64 {
    files_in(path).iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn evict(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    // The page cache keeps pages that are not yet on disk, so they are written first.
    file.sync_all()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

//! Comparing a store, an index and a scan on the same archives.

mod html;
mod measure;
mod report;
mod scenario;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::{Problem, Result, Value};

/// What to measure. It ingests and indexes some archives in a temporary folder, and times the same queries on each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bench {
    /// Files, folders or glob patterns.
    pub inputs: Vec<PathBuf>,
    /// The URL to look up, or else one with many captures in the domain.
    pub url: Option<String>,
    /// The domain to select, or else the fifth largest.
    pub domain: Option<String>,
    /// The month to select, or else the one in the middle.
    pub month: Option<String>,
    /// How many times each query is timed.
    pub runs: NonZeroUsize,
    /// In how many steps the input grows, of one file or more each.
    pub steps: NonZeroUsize,
    /// Whether the files are dropped from the page cache before each run, which works only on Linux.
    pub is_cold: bool,
    /// Whether the bodies of the selected captures are read.
    pub reads_bodies: bool,
    /// Where the store and the index go, or else in the system's temporary folder.
    pub work: Option<PathBuf>,
}

/// What a [`Bench`] has measured.
pub struct BenchReport(measure::Results);

impl Bench {
    /// Three warm runs of each query on all of the inputs.
    pub fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Bench {
        Bench {
            inputs: inputs.into_iter().map(|input| input.as_ref().to_owned()).collect(),
            url: None,
            domain: None,
            month: None,
            runs: NonZeroUsize::MIN.saturating_add(2),
            steps: NonZeroUsize::MIN,
            is_cold: false,
            reads_bodies: true,
            work: None,
        }
    }

    /// Measures. `on_activity` hears what it is about to do, and `on_problem` what is wrong with the inputs.
    pub fn run(
        &self,
        on_activity: impl Fn(&'static str),
        on_problem: impl FnMut(&Problem) + Send,
    ) -> Result<BenchReport> {
        measure::measure(self, &on_activity, on_problem).map(BenchReport)
    }
}

impl BenchReport {
    /// All its figures.
    pub fn to_json(&self) -> Value {
        report::json(&self.0)
    }

    /// A page with charts.
    pub fn to_html(&self) -> String {
        html::page(&self.0)
    }

    /// Writes its figures as tables for people.
    pub fn write_tables(&self, output: &mut dyn Write) -> Result<()> {
        report::write_tables(&self.0, output)
    }
}

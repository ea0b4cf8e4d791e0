//! `warcstore bench`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use warcstore::{Bench, Error, Result, output_failed, write_output};

use crate::cli::Outcome;
use crate::cli::console::{self, Console};

#[derive(Args)]
pub struct BenchArguments {
    /// Files, folders or glob patterns
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The URL to look up [default: one with many captures, in the domain]
    #[arg(long)]
    url: Option<String>,

    /// The domain to select [default: the fifth largest]
    #[arg(long)]
    domain: Option<String>,

    /// The month to select [default: the one in the middle]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<String>,

    /// How many times each query is timed
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroUsize,

    /// Grow the input in this many steps, of one file or more each
    #[arg(long, value_name = "N", default_value = "1")]
    steps: NonZeroUsize,

    /// Grow the input file by file
    #[arg(long, conflicts_with = "steps")]
    grow: bool,

    /// Drop the files from the page cache before each run (Linux only)
    #[arg(long)]
    cold: bool,

    /// Time the selection of index rows alone, and leave out the scenario that needs bodies
    #[arg(long)]
    no_bodies: bool,

    /// Where the temporary store and index go [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    work: Option<PathBuf>,

    /// Write the results as JSON to a file, or with no FILE print them instead of the table
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,

    /// Write a report with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn bench(arguments: &BenchArguments, console: &Console) -> Result<Outcome> {
    let write = |path: &PathBuf, text: String| {
        write_output(path, true, |file| file.write_all(text.as_bytes()).map_err(output_failed))
    };
    let json_file = arguments.json.as_ref().filter(|path| path.as_os_str() != "-");
    if arguments.html.as_ref().is_some_and(|path| path.as_os_str() == "-") {
        let message = "--html cannot be a stream: give a path, or ./- for that very name";
        return Err(Error::InvalidArgument(message.into()));
    }
    // The output folders are checked first, so that a typing mistake does not come to light after an hour's run.
    for folder in json_file.into_iter().chain(&arguments.html).filter_map(|path| path.parent()) {
        if !folder.as_os_str().is_empty() && !folder.is_dir() {
            return Err(Error::NotFound(folder.to_owned()));
        }
    }
    let report =
        arguments.to_bench().run(|activity| console.busy(activity), |problem| console.damage(problem))?;
    console.finish();
    let json = format!("{:#}\n", report.to_json());
    arguments.html.iter().try_for_each(|path| write(path, report.to_html()))?;
    match (json_file, &arguments.json) {
        (Some(path), _) => write(path, json).and_then(|()| report.write_tables(&mut console::output())),
        (None, Some(_)) => console::print(json),
        (None, None) => report.write_tables(&mut console::output()),
    }
    .map(|()| Outcome::Done)
}

impl BenchArguments {
    fn to_bench(&self) -> Bench {
        let mut bench = Bench::new(&self.inputs);
        bench.url.clone_from(&self.url);
        bench.domain.clone_from(&self.domain);
        bench.month.clone_from(&self.month);
        bench.work.clone_from(&self.work);
        bench.runs = self.runs;
        bench.steps = if self.grow { NonZeroUsize::MAX } else { self.steps };
        bench.is_cold = self.cold;
        bench.reads_bodies = !self.no_bodies;
        bench
    }
}

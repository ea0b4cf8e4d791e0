//! `warcstore ingest`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use indicatif::DecimalBytes;
use serde_json::{Value, json};
use warcstore::tables::problem_json;
use warcstore::{Error, Ingest, IngestReport, Label, Merge, RemovalId, Result};

use crate::cli::console::{Console, counted};
use crate::cli::{Outcome, merge};

#[derive(Args)]
pub struct IngestArguments {
    /// The store's folder
    store: PathBuf,

    /// Files, folders, glob patterns, http(s), s3, webhdfs or wasapi+https locations, .paths lists, - for standard input, or other stores and their backups
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Store only the rows, and leave the records in their files
    #[arg(long)]
    in_place: bool,

    /// Take the inputs as CDX, CDXJ or ZipNum indexes of the archives here, and load their lines; may be repeated
    #[arg(long, value_name = "FOLDER|URL")]
    archives: Vec<PathBuf>,

    /// Also load the crawl logs that lie in folders and inside records
    #[arg(long)]
    logs: bool,

    /// Mark the inputs, such as with institution=BL; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<Label>,

    /// Stop at the first problem, with exit status 1
    #[arg(long)]
    strict: bool,

    /// Check the archives against this list from md5sum, sha256sum or the like; may be repeated
    #[arg(long, value_name = "FILE")]
    manifest: Vec<PathBuf>,

    /// Read the whole store first, and mend it from the inputs if it is corrupt
    #[arg(long)]
    mend: bool,

    /// Take in captures of these inputs that were removed from the store
    #[arg(long)]
    readmit: bool,

    /// Lift just this removal; `files --removals` gives the ids
    #[arg(long, value_name = "ID", requires = "readmit")]
    removal: Option<RemovalId>,

    /// Take only this file of another store; may be repeated
    #[arg(long, value_name = "NAME")]
    file: Vec<String>,

    /// Do not ask before a takedown of another store takes captures from this one
    #[arg(short, long)]
    yes: bool,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn ingest(arguments: &IngestArguments, console: &Console) -> Result<Outcome> {
    if arguments.inputs.iter().any(|input| Merge::takes(input) && *input != arguments.store) {
        return merge_stores(arguments, console);
    } else if !arguments.file.is_empty() {
        return Err(Error::InvalidArgument("--file chooses among the files of another store".to_owned()));
    }
    let started = Instant::now();
    let ingest = arguments.manifest.iter().fold(Ingest::new(&arguments.inputs), Ingest::manifest);
    let ingest = arguments.label.iter().cloned().fold(ingest, Ingest::label).logs(arguments.logs);
    let ingest = arguments.removal.into_iter().fold(ingest, Ingest::readmit_removal);
    let report = arguments
        .archives
        .iter()
        .fold(ingest, Ingest::archives)
        .in_place(arguments.in_place)
        .strict(arguments.strict)
        .mend(arguments.mend)
        .readmit(arguments.readmit)
        .on_problem(|problem| console.damage(problem))
        .on_progress(|progress| console.progress(progress))
        .run(&arguments.store)?;
    console.finish();
    if report.has_mended {
        let files = counted(report.mended_files, "file was", "files were");
        console.say(format_args!("note: the store was corrupt and has been mended; {files} read again"));
    }
    report.changed_labels.iter().for_each(|change| console.say(format_args!("note: {change}")));
    match &report.lifted_removal {
        Some(removal) => {
            console.say(format_args!("note: this has lifted the removal {removal} for these inputs"))
        }
        None if arguments.readmit && report.readmitted_captures == 0 => {
            console
                .say("note: --readmit has lifted no removal, since these inputs hold nothing that it took");
        }
        None => {}
    }
    let seconds = started.elapsed().as_secs_f64();
    let summary = match (arguments.json, arguments.archives.is_empty()) {
        (true, _) => json_summary(&report, seconds).to_string(),
        (false, true) => summary(&report, seconds),
        (false, false) => summary_of_indexes(&report, seconds),
    };
    summary.lines().for_each(|line| console.print(line));
    if report.text_index_lags {
        console.say(
            "note: the text index lacks these captures, so searches read them; run `warcstore index-text`",
        );
    }
    Ok(Outcome::Done)
}

fn merge_stores(arguments: &IngestArguments, console: &Console) -> Result<Outcome> {
    let has_other_options = arguments.in_place
        || arguments.logs
        || arguments.mend
        || arguments.readmit
        || !arguments.archives.is_empty()
        || !arguments.manifest.is_empty();
    if has_other_options || !arguments.inputs.iter().all(Merge::takes) {
        let message = "another store is merged by itself: it takes only --file, --label, --yes and --json, and no archives";
        return Err(Error::InvalidArgument(message.to_owned()));
    }
    let asked = merge::Asked {
        files: &arguments.file,
        labels: &arguments.label,
        yes: arguments.yes,
        json: arguments.json,
    };
    for other in &arguments.inputs {
        if merge::merge(&arguments.store, other, &asked, console)? == Outcome::Failed {
            return Ok(Outcome::Failed);
        }
    }
    Ok(Outcome::Done)
}

fn summary(report: &IngestReport, seconds: f64) -> String {
    let mut text = format!(
        "Ingested {} ({}) in {seconds:.1} s: {}, {}, {}.",
        counted(report.files, "file", "files"),
        DecimalBytes(report.bytes),
        counted(report.captures, "capture", "captures"),
        counted(report.other_records, "other record", "other records"),
        counted(report.problems, "problem", "problems"),
    );
    if report.logs > 0 {
        let logs = counted(report.logs, "file is a crawl log", "files are crawl logs");
        text += &format!("\n{logs}, whose lines count as other records.");
    }
    if report.unchanged_files > 0 {
        let files = counted(report.unchanged_files, "file was", "files were");
        text += &format!("\n{files} in the store already.");
    }
    if report.taken_in_files > 0 {
        text += &format!(
            "\nTook in the bytes of {}.",
            counted(
                report.taken_in_files,
                "file that had been left in place",
                "files that had been left in place"
            )
        );
    }
    if report.copied_files > 0 {
        let files = counted(report.copied_files, "file", "files");
        text += &format!(
            "\nCopied {files} after all: a pipe, or a server that ignores ranges, cannot be read again."
        );
    }
    if report.withheld_captures > 0 {
        let captures = counted(report.withheld_captures, "capture", "captures");
        text += &format!("\nLeft out {captures} that had been removed. Use --readmit to undo a removal.");
    }
    if report.skipped_files > 0 {
        let files =
            counted(report.skipped_files, "file that is not an archive", "files that are not archives");
        text += &format!("\nSkipped {files}.");
    }
    if report.skipped_logs > 0 {
        let logs = counted(report.skipped_logs, "is a crawl log", "are crawl logs");
        text += &format!(" Of those, {logs}, which --logs would load.");
    }
    text
}

fn summary_of_indexes(report: &IngestReport, seconds: f64) -> String {
    let mut text = format!(
        "Loaded {} ({}) in {seconds:.1} s: {}, {}.",
        counted(report.files, "index", "indexes"),
        DecimalBytes(report.bytes),
        counted(report.captures, "capture", "captures"),
        counted(report.problems, "problem", "problems"),
    );
    for (count, one, many) in [
        (report.known_lines, "capture was in the store already", "captures were in the store already"),
        (
            report.withheld_captures,
            "capture had been removed, and was left out",
            "captures had been removed, and were left out",
        ),
        (
            report.skipped_files,
            "file is not an index, and was skipped",
            "files are not indexes, and were skipped",
        ),
        (
            report.absent_files,
            "archive was not found; `files` shows where it should be",
            "archives were not found; `files` shows where they should be",
        ),
    ] {
        text.extend((count > 0).then(|| format!("\n{}.", counted(count, one, many))));
    }
    text
}

fn json_summary(report: &IngestReport, seconds: f64) -> Value {
    json!({
        "files": report.files,
        "unchanged_files": report.unchanged_files,
        "skipped_files": report.skipped_files,
        "captures": report.captures,
        "other_records": report.other_records,
        "problems": report.problems,
        "bytes": report.bytes,
        "seconds": (seconds * 1000.0).round() / 1000.0,
        "first_problems": report.first_problems.iter().map(problem_json).collect::<Value>(),
    })
}

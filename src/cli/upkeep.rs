//! `warcstore files`, `verify`, `restore`, `remove`, `compact` and `backup`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::DecimalBytes;
use warcstore::{Error, Format, Removal, Result, RowWriter, Store, StoredFile, Value};

use crate::Outcome;
use crate::console::{self, Console, counted};
use crate::ingest::problem_json;
use crate::selection::Selection;

/// How many captures, files or revisits a removal lists before it only counts them.
const PREVIEW_ROWS: u64 = 20;

#[derive(Args)]
pub struct FilesArguments {
    /// The store's folder
    store: PathBuf,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv"])]
    format: String,
}

pub fn files(arguments: &FilesArguments) -> Result<Outcome> {
    let (store, format) = (Store::open(&arguments.store)?, arguments.format.parse()?);
    let columns =
        ["filename", "bytes", "captures", "other_records", "problems", "state", "origin", "first_problems"];
    let columns = &columns[..if format == Format::Table { 6 } else { columns.len() }];
    let mut rows =
        RowWriter::with_columns(console::output(), format, columns.iter().map(|&name| name.into()).collect());
    for file in store.files() {
        let file = file?;
        let problems = store
            .problems(&file)
            .take(1000)
            .map(|problem| Ok(problem_json(&problem?)))
            .collect::<Result<Value>>()?;
        let counts = [file.size, file.captures, file.other_records, file.problems].map(Value::from);
        let row =
            [&[file.name.as_str().into()], &counts[..], &[state(&file).into(), file.origin.into(), problems]]
                .concat();
        rows.write_values(&row[..columns.len()])?;
    }
    let mut output = rows.finish()?;
    if format == Format::Table {
        let mut separator = "\n";
        for file in store.files() {
            for problem in store.problems(&file?) {
                writeln!(output, "{}{}", std::mem::take(&mut separator), problem?)
                    .map_err(console::output_failed)?;
            }
        }
    }
    output.flush().map_err(console::output_failed).map(|()| Outcome::Done)
}

fn state(file: &StoredFile) -> &'static str {
    match file {
        _ if file.ingested_bytes < file.size => "unfinished",
        _ if file.removed > 0 => "partly removed",
        _ => "whole",
    }
}

pub fn verify(store: &Path, console: &Console) -> Result<Outcome> {
    let totals = Store::open(store)?
        .verify(|finding| console.print(finding), |progress| console.progress(progress))?;
    console.finish();
    console.print(format_args!(
        "Checked {} in {}: {}, {}, {}.",
        counted(totals.records, "record", "records"),
        counted(totals.files, "file", "files"),
        if totals.corrupt == 0 {
            "the store is sound".to_owned()
        } else {
            counted(totals.corrupt, "sign of corruption", "signs of corruption")
        },
        counted(totals.damaged_input, "problem in the input", "problems in the input"),
        counted(totals.orphans, "revisit with no original", "revisits with no original"),
    ));
    Ok(match (totals.corrupt, totals.damaged_input) {
        (0, 0) => Outcome::Done,
        (0, _) => Outcome::Damaged,
        _ => Outcome::Failed,
    })
}

#[derive(Args)]
pub struct RestoreArguments {
    /// The store's folder
    store: PathBuf,

    /// The folder to write into
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,

    /// Only this input file; may be repeated [default: all]
    #[arg(long, value_name = "NAME")]
    file: Vec<String>,

    /// Overwrite files that exist
    #[arg(long)]
    force: bool,
}

pub fn restore(arguments: &RestoreArguments, console: &Console) -> Result<Outcome> {
    let (store, mut outcome) = (Store::open(&arguments.store)?, Outcome::Done);
    let (mut files, mut bytes) = (0, 0);
    console.busy("restoring");
    store.restore(&arguments.output, &arguments.file, arguments.force, |file| {
        (files, bytes) = (files + 1, bytes + file.size);
        if let Some(shortfall) = &file.shortfall {
            console.say(format_args!("warning: {} is not whole: {shortfall}", file.path.display()));
            outcome = Outcome::Damaged;
        }
    })?;
    console.finish();
    console.print(format_args!(
        "Restored {} ({}) into {}.",
        counted(files, "file", "files"),
        DecimalBytes(bytes),
        arguments.output.display()
    ));
    Ok(outcome)
}

#[derive(Args)]
pub struct RemoveArguments {
    /// The store's folder
    store: PathBuf,

    #[command(flatten)]
    selection: Selection,

    /// Remove this input file with all its records, instead of a selection; may be repeated
    #[arg(long, value_name = "NAME")]
    file: Vec<String>,

    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,

    /// Only show what would go
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

pub fn remove(arguments: &RemoveArguments, console: &Console) -> Result<Outcome> {
    let removal = plan_removal(arguments)?;
    let (files, captures) = (removal.files()?, counted(removal.captures(), "capture", "captures"));
    if files.is_empty() {
        console.print("No captures match, so nothing was removed.");
        return Ok(Outcome::Done);
    }
    let more = if files.len() > PREVIEW_ROWS as usize { ", …" } else { "" };
    let names = files[..files.len().min(PREVIEW_ROWS as usize)].join(", ");
    let extent = if arguments.file.is_empty() { "from" } else { "and all else in" };
    console.print(format_args!(
        "This removes {captures} {extent} {}: {names}{more}",
        counted(files.len() as u64, "file", "files")
    ));
    warn_of_orphans(&removal, console)?;
    if arguments.dry_run {
        return Ok(Outcome::Done);
    } else if !arguments.yes && !is_confirmed() {
        console.say("Nothing was removed. Answer yes, or pass --yes.");
        return Ok(Outcome::Failed);
    }
    removal.commit()?;
    console.print(format_args!("Removed {captures}. Run `warcstore compact` to erase the bytes from disk."));
    Ok(Outcome::Done)
}

fn plan_removal(arguments: &RemoveArguments) -> Result<Removal> {
    match (arguments.file.is_empty(), arguments.selection == Selection::default()) {
        (false, true) => Removal::of_files(&arguments.store, &arguments.file),
        (true, false) => {
            let (mut rows, mut shown) =
                (RowWriter::new(console::output(), Format::Table, Vec::new()), 0..PREVIEW_ROWS);
            let query = arguments.selection.to_query()?;
            let removal = Removal::of_captures(&arguments.store, &query, |capture| {
                shown.next().map_or(Ok(()), |_| rows.write(capture))
            })?;
            // A closed pipe must not pass for a finished removal.
            drop(rows.finish());
            Ok(removal)
        }
        _ => Err(Error::InvalidArgument(
            "say what to remove: either a URL or other selection, or --file NAME".to_owned(),
        )),
    }
}

fn warn_of_orphans(removal: &Removal, console: &Console) -> Result<()> {
    let mut count = 0;
    for revisit in removal.orphaned_revisits()? {
        let revisit = revisit?;
        count += 1;
        if count <= PREVIEW_ROWS {
            console.say(format_args!(
                "warning: the revisit of {} at {} loses its original",
                revisit.url(),
                revisit.time()
            ));
        }
    }
    if count > 0 {
        console.say(format_args!("warning: {} will have no body", counted(count, "revisit", "revisits")));
    }
    Ok(())
}

fn is_confirmed() -> bool {
    let mut answer = String::new();
    let asked = write!(io::stderr(), "Remove them? [y/N] ").and_then(|()| io::stdin().read_line(&mut answer));
    asked.is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

pub fn compact(store: &Path, console: &Console) -> Result<Outcome> {
    console.busy("compacting");
    Store::compact(store)?;
    console.finish();
    console.print(format_args!("Compacted {}.", store.display()));
    Ok(Outcome::Done)
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("copy").required(true))]
pub struct BackupArguments {
    /// The store's folder
    store: PathBuf,

    /// Where the copy goes: a new path or an empty folder
    #[arg(group = "copy")]
    target: Option<PathBuf>,

    /// The same as TARGET
    #[arg(short, long, value_name = "TARGET", group = "copy")]
    output: Option<PathBuf>,
}

pub fn backup(arguments: &BackupArguments, console: &Console) -> Result<Outcome> {
    let target = arguments.target.clone().or(arguments.output.clone()).unwrap_or_default();
    console.busy("copying");
    let size = Store::open(&arguments.store)?.backup(&target)?;
    console.finish();
    console.print(format_args!("Copied {} to {}.", DecimalBytes(size), target.display()));
    Ok(Outcome::Done)
}

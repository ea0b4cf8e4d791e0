//! `warcstore files`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use warcstore::{Checksum, Error, Format, Label, LoggedRemoval, Result, RowWriter, Store, StoredFile, Value};
use warcstore_common::output_failed;

use crate::ingest::problem_json;
use crate::{Outcome, console};

#[derive(Args)]
pub struct FilesArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv"])]
    format: String,

    /// The columns, with commas between them: filename, bytes, captures, other_records, problems, state,
    /// origin, first_problems, ingested, ingests, checksums, md5, sha1, sha256, sha512, copy_of, copies, store,
    /// location, disk_bytes, labels, software
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,

    /// List the removals instead; their columns are time, url, files, captures, reason, kind, match, store, id
    #[arg(long)]
    removals: bool,

    /// Set a label instead, or with KEY= take it off; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "labelled", conflicts_with_all = ["removals", "fields"])]
    label: Vec<Label>,

    /// The file to label; may be repeated
    #[arg(long, value_name = "NAME", group = "labelled", requires = "label")]
    file: Vec<String>,

    /// Label every file
    #[arg(long, group = "labelled", requires = "label")]
    all: bool,
}

/// A column's name, and how its value is made.
type Column<T> = (&'static str, fn(&Store, &T) -> Result<Value>);

const LOCATION: Column<StoredFile> = ("location", |_, file| Ok(file.location.clone().into()));

const FILE_COLUMNS: &[Column<StoredFile>] = &[
    ("filename", |_, file| Ok(file.name.as_str().into())),
    ("bytes", |_, file| Ok(file.size.into())),
    ("captures", |_, file| Ok(file.captures.into())),
    ("other_records", |_, file| Ok(file.other_records.into())),
    ("problems", |_, file| Ok(file.problems.into())),
    ("state", |_, file| Ok(state(file).into())),
    ("origin", |_, file| Ok(file.origin.as_str().into())),
    ("first_problems", |store, file| {
        store.problems(file).take(1000).map(|problem| Ok(problem_json(&problem?))).collect()
    }),
    ("ingested", |_, file| Ok(file.ingested.last().map(|time| time.to_iso()).into())),
    ("ingests", |_, file| Ok(file.ingested.iter().map(|time| time.to_iso()).collect())),
    ("checksums", |_, file| Ok(file.checksums.iter().map(checksum_text).collect())),
    ("md5", |_, file| Ok(hash(file, "md5"))),
    ("sha1", |_, file| Ok(hash(file, "sha1"))),
    ("sha256", |_, file| Ok(hash(file, "sha256"))),
    ("sha512", |_, file| Ok(hash(file, "sha512"))),
    ("copy_of", |_, file| Ok(file.copy_of.clone().into())),
    ("copies", |_, file| Ok(file.copies.clone().into())),
    ("store", |_, file| Ok(file.store.to_string_lossy().into())),
    LOCATION,
    ("disk_bytes", |store, file| Ok(store.disk_bytes(file)?.into())),
    ("labels", |_, file| Ok(file.labels.iter().map(|(key, value)| format!("{key}={value}")).collect())),
    ("software", |store, file| Ok(store.warcinfo(file, "software")?.into())),
];

const REMOVAL_COLUMNS: &[Column<LoggedRemoval>] = &[
    ("time", |_, removal| Ok(removal.time.to_iso().into())),
    ("url", |_, removal| Ok(removal.url.clone().into())),
    ("files", |_, removal| Ok(removal.files.clone().into())),
    ("captures", |_, removal| Ok(removal.captures.into())),
    ("reason", |_, removal| Ok(removal.reason.clone().into())),
    ("kind", |_, removal| Ok(format!("{:?}", removal.kind).to_lowercase().into())),
    ("match", |_, removal| Ok(removal.matching.clone().into())),
    ("store", |_, removal| Ok(removal.store.to_string_lossy().into())),
    ("id", |_, removal| Ok(removal.id.to_string().into())),
];

pub fn files(arguments: &FilesArguments) -> Result<Outcome> {
    if !arguments.label.is_empty() {
        let count = Store::set_labels(&arguments.store, &arguments.file, &arguments.label)?;
        return console::print(format_args!("Labelled {}.\n", console::counted(count, "file", "files")))
            .map(|()| Outcome::Done);
    }
    let (store, format) = (Store::open(&arguments.store)?, arguments.format.parse()?);
    let is_table = format == Format::Table;
    let usual = if is_table { 6 } else { 8 };
    let mut output = if arguments.removals {
        let mut columns = chosen(REMOVAL_COLUMNS, &arguments.fields, usual)?;
        if arguments.fields.is_empty() {
            columns.extend(REMOVAL_COLUMNS.last());
        }
        write_rows(&store, format, &columns, store.removals()?.into_iter().map(Ok))?
    } else {
        let mut columns = chosen(FILE_COLUMNS, &arguments.fields, usual)?;
        let shows_location =
            arguments.fields.is_empty() && store.files().flatten().any(|file| file.location.is_some());
        columns.extend(shows_location.then_some(LOCATION));
        write_rows(&store, format, &columns, store.files())?
    };
    if is_table && arguments.fields.is_empty() && !arguments.removals {
        write_remarks(&store, &mut output)?;
    }
    output.flush().map_err(output_failed).map(|()| Outcome::Done)
}

/// The columns that are named, or else the first `usual` ones.
fn chosen<T>(columns: &[Column<T>], names: &[String], usual: usize) -> Result<Vec<Column<T>>> {
    let find = |name: &String| {
        columns.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())).copied().ok_or_else(|| {
            let known: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
            Error::InvalidArgument(format!("there is no column {name:?}: use {}", known.join(", ")))
        })
    };
    if names.is_empty() { Ok(columns[..usual].to_vec()) } else { names.iter().map(find).collect() }
}

fn write_rows<T>(
    store: &Store,
    format: Format,
    columns: &[Column<T>],
    items: impl Iterator<Item = Result<T>>,
) -> Result<Box<dyn Write>> {
    let names = columns.iter().map(|&(name, _)| name.into()).collect();
    let mut rows = RowWriter::with_columns(console::output(), format, names);
    for item in items {
        let item = item?;
        let values: Vec<Value> =
            columns.iter().map(|(_, value)| value(store, &item)).collect::<Result<_>>()?;
        rows.write_values(&values)?;
    }
    Ok(Box::new(rows.finish()?))
}

/// Writes, below the table, which files are copies of others and what problems each has.
fn write_remarks(store: &Store, output: &mut dyn Write) -> Result<()> {
    let mut separator = "\n";
    for file in store.files() {
        let file = file?;
        let name = &file.name;
        let start = file
            .copy_of
            .iter()
            .map(|longer| format!("{name} is the start of {longer}, which lists its captures."));
        let copies = file.copies.iter().map(|copy| format!("{copy} has the same bytes as {name}."));
        let problems = store.problems(&file).map(|problem| problem.map(|problem| problem.to_string()));
        for remark in start.chain(copies).map(Ok).chain(problems) {
            writeln!(output, "{}{}", std::mem::take(&mut separator), warcstore::printable(&remark?))
                .map_err(output_failed)?;
        }
    }
    Ok(())
}

fn state(file: &StoredFile) -> &'static str {
    match file {
        _ if file.ingested_bytes < file.size => "unfinished",
        _ if file.removed > 0 => "partly removed",
        _ if file.is_listed => "listed",
        _ => "whole",
    }
}

fn checksum_text(Checksum { algorithm, listed, entry, .. }: &Checksum) -> String {
    format!("{algorithm}:{listed}{}", entry.as_ref().map_or(String::new(), |entry| format!(" {entry}")))
}

/// The whole file's hash, which is known only if the ingest checked it against a manifest with this algorithm.
fn hash(file: &StoredFile, algorithm: &str) -> Value {
    let checksum =
        file.checksums.iter().find(|checksum| checksum.entry.is_none() && checksum.algorithm == algorithm);
    checksum.map(|checksum| checksum.found.as_str()).into()
}

//! `warcstore files`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use warcstore::{Label, Result, Store, output_failed, tables};

use crate::cli::listing::Listing;
use crate::cli::{Outcome, console};

#[derive(Args)]
#[command(mut_arg("fields", |fields| fields.help(
    "The columns: filename, bytes, captures, other_records, problems, state, origin, first_problems, ingested, ingests, \
     checksums, md5, sha1, sha256, sha512, copy_of, copies, store, location, disk_bytes, labels, software"
)))]
pub struct FilesArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    #[command(flatten)]
    listing: Listing,

    /// List the removals instead; their columns are time, url, files, captures, reason, kind, match, store, id
    #[arg(long)]
    removals: bool,

    /// Set a label instead, or with KEY= take it off; may be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "labelled", conflicts_with_all = ["removals", "fields", "output"])]
    label: Vec<Label>,

    /// The file to label; may be repeated
    #[arg(long, value_name = "NAME", group = "labelled", requires = "label")]
    file: Vec<String>,

    /// Label every file
    #[arg(long, group = "labelled", requires = "label")]
    all: bool,
}

pub fn files(arguments: &FilesArguments) -> Result<Outcome> {
    if !arguments.label.is_empty() {
        let count = Store::set_labels(&arguments.store, &arguments.file, &arguments.label)?;
        return console::print(format_args!("Labelled {}.\n", console::counted(count, "file", "files")))
            .map(|()| Outcome::Done);
    }
    let listing = &arguments.listing;
    let store = Store::open(&arguments.store)?;
    listing.check(&store.source())?;
    let table_of = if arguments.removals { tables::removals } else { tables::files };
    listing.write(table_of(&store, &listing.fields())?)?;
    if listing.is_plain() && !arguments.removals {
        listing.write_with(|output| write_remarks(&store, output))?;
    }
    Ok(Outcome::Done)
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

//! `warcstore restore`, `relocate`, `compact` and `backup`

use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::DecimalBytes;
use warcstore::{Backup, Compact, Error, Result, Store};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};

#[derive(Args)]
pub struct RestoreArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// The folder to write into, which may be s3://…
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
    let store = Store::open_readable(&arguments.store)?;
    let mut outcome = Outcome::Done;
    let mut files = 0;
    let mut bytes = 0;
    console.busy("restoring");
    let restored = store.restore(&arguments.output, &arguments.file, arguments.force, |file| {
        (files, bytes) = (files + 1, bytes + file.size);
        if let Some(shortfall) = &file.shortfall {
            console.say(format_args!("warning: {} is not whole: {shortfall}", file.path.display()));
            outcome = Outcome::Damaged;
        }
    });
    console.finish();
    if files == 0 && restored.is_err() {
        return restored.map(|()| outcome);
    }
    let files = counted(files, "file", "files");
    let size = DecimalBytes(bytes);
    console.print(format_args!("Restored {files} ({size}) into {}.", arguments.output.display()));
    let twins: usize = store.files().flatten().map(|file| file.copies.len()).sum();
    if twins > 0 && arguments.file.is_empty() {
        let twins = counted(twins as u64, "input has", "inputs have");
        console.print(format_args!(
            "{twins} the same bytes as one of these. `files` names them, and --file writes them."
        ));
    }
    restored.map(|()| outcome)
}

#[derive(Args)]
pub struct RelocateArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// The file, folder or URL where the files were
    old: PathBuf,

    /// Where that is now
    new: PathBuf,
}

pub fn relocate(arguments: &RelocateArguments, console: &Console) -> Result<Outcome> {
    let relocation = Store::relocate(&arguments.store, &arguments.old, &arguments.new)?;
    relocation.problems.iter().for_each(|problem| console.damage(problem));
    console.print(format_args!("Relocated {}.", counted(relocation.files, "file", "files")));
    Ok(Outcome::Done)
}

pub fn compact(store: &Path, console: &Console) -> Result<Outcome> {
    console.busy("compacting");
    let compacted = Compact::default().on_migration(|progress| console.migration(progress)).run(store);
    console.finish();
    if let Err(waiting @ Error::OlderReader(_)) = compacted {
        console.say(format_args!("warning: {waiting}"));
        return Ok(Outcome::Damaged);
    }
    compacted?;
    console.print(format_args!("Compacted {}.", store.display()));
    Ok(Outcome::Done)
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("copy").required(true))]
pub struct BackupArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// Where the copy goes: a new path, an empty folder, or s3://…
    #[arg(group = "copy")]
    target: Option<PathBuf>,

    /// The same as TARGET
    #[arg(short, long, value_name = "TARGET", group = "copy")]
    output: Option<PathBuf>,

    /// Hard-link the files that this earlier backup has unchanged, and copy only the others
    #[arg(long, value_name = "EARLIER")]
    link_to: Option<PathBuf>,
}

pub fn backup(arguments: &BackupArguments, console: &Console) -> Result<Outcome> {
    let target = arguments.target.clone().or(arguments.output.clone()).unwrap_or_default();
    console.busy("copying");
    let store = Store::open(&arguments.store)?;
    let size = arguments.link_to.iter().fold(Backup::to(&target), Backup::link_to).run(&store)?;
    let linked = match &arguments.link_to {
        Some(earlier) => format!(", and linked {} from {}", DecimalBytes(size.linked), earlier.display()),
        None => String::new(),
    };
    console.finish();
    console.print(format_args!("Copied {} to {}{linked}.", DecimalBytes(size.copied), target.display()));
    Ok(Outcome::Done)
}

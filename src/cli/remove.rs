//! `warcstore remove`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use warcstore::{Belonging, Error, Pull, Removal, Result, Source, Store};

use crate::cli::Outcome;
use crate::cli::console::{self, Console, counted};
use crate::cli::listing::Preview;
use crate::cli::selection::Selection;

/// How many captures, files or revisits a removal lists before it only counts them.
pub const PREVIEW_ROWS: u64 = 20;

#[derive(Args)]
pub struct RemoveArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    #[command(flatten)]
    selection: Selection,

    /// Remove this input file with all its records, instead of a selection; may be repeated
    #[arg(long, value_name = "NAME")]
    file: Vec<String>,

    /// Give up a store that has vanished from the folder, instead of a selection
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "dry_run"])]
    shard: Option<String>,

    /// Why, for the log that `files --removals` shows
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,

    /// Only show what would go
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

pub fn remove(arguments: &RemoveArguments, console: &Console) -> Result<Outcome> {
    if let Some(name) = &arguments.shard {
        return forget_shard(arguments, name, console);
    }
    let removal = arguments.reason.iter().fold(plan_removal(arguments, console)?, Removal::reason);
    let files = removal.files()?;
    let captures = counted(removal.captures(), "capture", "captures");
    let captures = match removal.log_lines() {
        0 => captures,
        lines => format!("{captures} and {}", counted(lines, "line of a crawl log", "lines of crawl logs")),
    };
    if files.is_empty() {
        console.print("No captures match, so nothing was removed.");
        return name_what_stays(&removal, console).map(|()| Outcome::Done);
    }
    // With --file every file is listed, since some may go only because they are copies of one that was named.
    let shown = if arguments.file.is_empty() { files.len().min(PREVIEW_ROWS as usize) } else { files.len() };
    let names = files[..shown].join(", ");
    let more = if shown < files.len() { ", …" } else { "" };
    let extent = if arguments.file.is_empty() { "from" } else { "and all else in" };
    let file_count = counted(files.len() as u64, "file", "files");
    console.print(format_args!("This removes {captures} {extent} {file_count}: {names}{more}"));
    list_belongings(&removal, arguments.dry_run, console);
    let in_place = removal.files_in_place()?;
    for address in in_place.iter().take(PREVIEW_ROWS as usize) {
        console.print(format_args!(
            "The store cannot erase the bytes in {address}, which it has left in place."
        ));
    }
    if let more @ 1.. = (in_place.len() as u64).saturating_sub(PREVIEW_ROWS) {
        console.print(format_args!("The same goes for {}.", counted(more, "more file", "more files")));
    }
    name_what_stays(&removal, console)?;
    warn_of_orphans(&removal, console)?;
    if arguments.file.is_empty() {
        console.print("A later crawl of the same URLs will load. Only a rule covers future crawls: see `warcstore rules`.");
    }
    if arguments.dry_run {
        return Ok(Outcome::Done);
    } else if !arguments.yes && !is_confirmed() {
        console.say("Nothing was removed. Answer yes, or pass --yes.");
        return Ok(Outcome::Failed);
    }
    let shown = console.clone();
    removal.on_migration(move |progress| shown.migration(progress)).commit()?;
    console.finish();
    let erased =
        if in_place.is_empty() { "the bytes from disk" } else { "what the store itself has of them" };
    console.print(format_args!("Removed {captures}. Run `warcstore compact` to erase {erased}."));
    Ok(Outcome::Done)
}

fn plan_removal(arguments: &RemoveArguments, console: &Console) -> Result<Removal> {
    Pull::finish_killed(&arguments.store)?;
    match (arguments.file.is_empty(), arguments.selection == Selection::default()) {
        (false, true) => Removal::of_files(&arguments.store, &arguments.file),
        (true, false) => {
            let mut rows = Preview::new(console::output())?;
            let mut shown = 0..if arguments.dry_run { u64::MAX } else { PREVIEW_ROWS };
            let query = arguments.selection.to_query()?;
            let removal = Removal::of_captures(&arguments.store, &query, |capture| {
                shown.next().map_or(Ok(()), |_| rows.show(capture))
            })?;
            if query.url_list().is_some() {
                // A query says which entries match nothing, and which column it has taken.
                console.listening_to(Source::open(&arguments.store)?).count(&query)?;
            }
            // The error is ignored because a closed pipe would end the program with success, though nothing was
            // removed.
            drop(rows.finish());
            Ok(removal)
        }
        _ => Err(Error::InvalidArgument(
            "say what to remove: either a URL or other selection, or --file NAME".to_owned(),
        )),
    }
}

fn forget_shard(arguments: &RemoveArguments, name: &str, console: &Console) -> Result<Outcome> {
    if arguments.selection != Selection::default() {
        return Err(Error::InvalidArgument("--shard takes no selection".to_owned()));
    }
    Store::forget_shard(&arguments.store, name)?;
    console.print(format_args!("{} no longer expects the store {name}.", arguments.store.display()));
    Ok(Outcome::Done)
}

fn list_belongings(removal: &Removal, lists_all: bool, console: &Console) {
    let all = removal.belongings();
    if all.is_empty() {
        return;
    }
    let count = counted(all.len() as u64, "record that belongs", "records that belong");
    console.print(format_args!("It also removes {count} to them:"));
    let shown = if lists_all { all.len() } else { all.len().min(PREVIEW_ROWS as usize) };
    for Belonging { kind, url, file, offset, .. } in &all[..shown] {
        console.print(format_args!("  {kind} {url} in {file} at {offset}"));
    }
    if shown < all.len() {
        console.print("  … --dry-run lists them all.");
    }
}

fn name_what_stays(removal: &Removal, console: &Console) -> Result<()> {
    for relative in removal.relatives()? {
        let captures = counted(relative.captures, "other capture", "other captures");
        console.print(format_args!("It leaves {captures} that '{}' would select.", relative.pattern));
    }
    if let Some(folder) = removal.unbound_folder() {
        let folder = folder.display();
        console.print(format_args!(
            "It leaves any copies in the other stores of {folder}. Name that folder to take those too."
        ));
    }
    removal.damage_left().iter().for_each(|problem| console.say(format_args!("warning: {problem}")));
    for (copy, owner) in removal.copies_of_kept_files() {
        console.print(format_args!("The captures of {copy} stay, because {owner} holds them too."));
    }
    Ok(())
}

fn warn_of_orphans(removal: &Removal, console: &Console) -> Result<()> {
    let mut count = 0;
    for revisit in removal.orphaned_revisits()? {
        let revisit = revisit?;
        count += 1;
        if count <= PREVIEW_ROWS {
            let url = revisit.url();
            let time = revisit.time();
            console.say(format_args!("warning: the revisit of {url} at {time} loses its original"));
        }
    }
    if count > 0 {
        console.say(format_args!("warning: {} will have no body", counted(count, "revisit", "revisits")));
    }
    Ok(())
}

pub fn is_confirmed() -> bool {
    let mut answer = String::new();
    let asked = write!(io::stderr(), "Remove them? [y/N] ").and_then(|()| io::stdin().read_line(&mut answer));
    asked.is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

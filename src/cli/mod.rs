//! The `warcstore` command: it turns arguments into calls of the library, and results into text.

mod arguments;
mod bench;
mod console;
mod coverage;
mod crawl_log;
mod diff;
mod export;
mod files;
mod graph;
mod help;
mod index;
mod ingest;
mod links;
mod listing;
mod merge;
mod pack;
mod pull;
mod query;
mod remove;
mod rules;
mod search;
mod selection;
#[cfg(feature = "serve")]
mod serve;
mod signals;
mod stats;
mod status;
mod subset;
mod upkeep;
mod verify;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::FromArgMatches;
use warcstore::{Error, Result};

use arguments::{Arguments, Command};
use console::Console;

/// How a command ended, if not with an error.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done = 0,
    Failed = 1,
    Damaged = 3,
}

const USAGE_STATUS: u8 = 2;

/// Runs the command that a program's arguments ask for, and gives its exit status. `before_serving` is called if that is the server.
pub fn main(words: impl IntoIterator<Item = OsString>, before_serving: fn()) -> u8 {
    let matches = help::command().get_matches_from(words);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // A large store has more RocksDB table files than the usual limit of 1024 open files allows.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    if let Some(threads) = arguments.threads {
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global();
    }
    // The server handles signals itself, to shut down gracefully.
    if matches.subcommand_name() == Some("serve") {
        before_serving();
    } else {
        signals::clean_up_before_ending();
    }
    let console = Console::default();
    let outcome = run(arguments.command, &console);
    console.finish();
    let _ = std::io::stdout().flush();
    match outcome {
        Ok(Outcome::Done) if console.saw_damage() => Outcome::Damaged as u8,
        Ok(outcome) => outcome as u8,
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => Outcome::Done as u8,
        Err(error) => {
            console.say(format_args!("error: {error}"));
            let is_usage = matches!(error, Error::InvalidArgument(_));
            if is_usage { USAGE_STATUS } else { Outcome::Failed as u8 }
        }
    }
}

fn run(command: Command, console: &Console) -> Result<Outcome> {
    match command {
        Command::Ingest(arguments) => ingest::ingest(&arguments, console),
        Command::Pull(arguments) => pull::pull(&arguments, console),
        Command::Query(arguments) => query::query(&arguments, console),
        Command::Get(arguments) => query::get(&arguments, console),
        Command::Rules(arguments) => rules::rules(&arguments, console),
        Command::Search(arguments) => search::search(&arguments, console),
        Command::Terms(arguments) => search::terms(&arguments, console),
        Command::IndexText { store } => search::index_text(&store, console),
        Command::Index(arguments) => index::index(&arguments, console),
        Command::Export(arguments) => export::export(&arguments, console),
        Command::Stats(arguments) => stats::stats(&arguments, console),
        Command::Links(arguments) => links::links(&arguments, console),
        Command::Graph(arguments) => graph::graph(&arguments, console),
        Command::Diff(arguments) => diff::diff(&arguments, console),
        Command::CrawlLog(arguments) => crawl_log::crawl_log(&arguments, console),
        Command::Coverage(arguments) => coverage::coverage(&arguments, console),
        Command::Subset(arguments) => subset::subset(&arguments, console),
        #[cfg(feature = "serve")]
        Command::Serve(arguments) => serve::serve(&arguments, console),
        Command::Bench(arguments) => bench::bench(&arguments, console),
        Command::Status(arguments) => status::status(&arguments, console),
        Command::Files(arguments) => files::files(&arguments),
        Command::Verify(arguments) => verify::verify(&arguments, console),
        Command::Restore(arguments) => upkeep::restore(&arguments, console),
        Command::Relocate(arguments) => upkeep::relocate(&arguments, console),
        Command::Remove(arguments) => remove::remove(&arguments, console),
        Command::Compact { store } => upkeep::compact(&store, console),
        Command::Pack(arguments) => pack::pack(&arguments, console),
        Command::Backup(arguments) => upkeep::backup(&arguments, console),
        Command::Manpages { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(help::command(), &folder))
            .map_or_else(|error| Err(Error::io(folder.display(), error)), |()| Ok(Outcome::Done)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut help::command(), "warcstore", &mut script);
            console::print(String::from_utf8_lossy(&script)).map(|()| Outcome::Done)
        }
    }
}

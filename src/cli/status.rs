//! `warcstore status`

use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::DecimalBytes;
use warcstore::{Result, Status, Store, Timestamp};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};

#[derive(Args)]
pub struct StatusArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub fn status(arguments: &StatusArguments, console: &Console) -> Result<Outcome> {
    let status = Store::open(&arguments.store)?.status()?;
    if arguments.json {
        console.print(status.to_json());
        return Ok(Outcome::Done);
    }
    for (name, value) in facts(&status) {
        console.print(format_args!("{name:<12}{value}"));
    }
    match status.needs().first() {
        Some(command) => console.print(format_args!("Next: {}", next_step(command, &arguments.store))),
        None => console.print("Nothing needs doing."),
    }
    Ok(Outcome::Done)
}

fn facts(status: &Status) -> [(&'static str, String); 9] {
    let bound = if status.may_count_copies { "at most " } else { "" };
    let outcome = match status.faults_at_last_verify {
        0 if status.shows_corruption => {
            "; its files have been copied, changed or found corrupt since".to_owned()
        }
        0 => ", sound".to_owned(),
        faults => format!(", {}", counted(faults, "fault", "faults")),
    };
    let never = if status.shows_corruption {
        "never, and its files have been copied, changed or found corrupt"
    } else {
        "never"
    };
    let text_index = match status.text_index_lag {
        None => "none".to_owned(),
        Some(0) => "up to date".to_owned(),
        Some(lag) => format!("lacks up to {}", counted(lag, "capture", "captures")),
    };
    let failed = match status.failed_files {
        0 => String::new(),
        files => format!(", {files} with a wrong checksum"),
    };
    let embargo = status.embargo.map(|age| format!(", and an embargo of {age}")).unwrap_or_default();
    [
        ("captures", format!("{bound}{}", status.captures)),
        ("files", format!("{}, {} unfinished{failed}", status.files, status.unfinished_files)),
        (
            "size",
            format!("{} in {}", DecimalBytes(status.disk_bytes), counted(status.stores, "store", "stores")),
        ),
        ("format", status.format.to_string()),
        ("ingested", status.last_ingest.map_or("unknown".to_owned(), Timestamp::to_iso)),
        ("verified", status.last_verify.map_or(never.to_owned(), |time| time.to_iso() + &outcome)),
        ("removals", format!("{} not yet erased", status.unerased_removals)),
        ("text index", text_index),
        ("rules", format!("{}{embargo}", status.rules)),
    ]
}

fn next_step(command: &str, store: &Path) -> String {
    let store = store.to_string_lossy();
    let store = shlex::try_quote(&store).unwrap_or_default();
    match command {
        "ingest" => format!(
            "run `warcstore ingest` again for the files that `warcstore files {store}` calls unfinished"
        ),
        "files" => format!(
            "`warcstore files {store}` names the files with a wrong checksum; ingest a sound copy of each, and remove the bad one"
        ),
        "pull" => {
            "a pull is unfinished; unless it still runs, run the same `warcstore pull` again".to_owned()
        }
        _ => format!("warcstore {command} {store}"),
    }
}

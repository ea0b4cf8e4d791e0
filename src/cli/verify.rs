//! `warcstore verify`

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use warcstore::tables::problem_json;
use warcstore::{Finding, Result, Store, Verification, Verify};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};

/// How many findings of each kind the JSON summary lists.
const MAX_LISTED: usize = 1000;

#[derive(Args)]
pub struct VerifyArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// Also check the files against this list from md5sum, sha256sum or the like; may be repeated
    #[arg(long, value_name = "FILE")]
    manifest: Vec<PathBuf>,

    /// Print the totals and the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn verify(arguments: &VerifyArguments, console: &Console) -> Result<Outcome> {
    let mut listed: [Vec<Value>; 4] = Default::default();
    let on_finding = |finding: &Finding| match finding {
        _ if !arguments.json => console.print(finding),
        Finding::Corrupt(problem) => list(&mut listed[0], "corrupt", problem),
        Finding::DamagedInput(problem) => list(&mut listed[1], "damaged_input", problem),
        Finding::Orphan(problem) => list(&mut listed[2], "orphan", problem),
        Finding::Unavailable(problem) => list(&mut listed[3], "unavailable", problem),
    };
    let store = Store::open_readable(&arguments.store)?;
    let verify = arguments.manifest.iter().fold(Verify::default(), Verify::manifest);
    let totals =
        verify.on_finding(on_finding).on_progress(|progress| console.progress(progress)).run(&store)?;
    console.finish();
    if arguments.json {
        console.print(json_summary(&totals, listed.concat()));
    } else {
        console.print(summary(&totals));
    }
    if totals.corrupt > totals.corrupt_extras {
        console.say(
            "note: to mend the store, ingest the archives that are named, or their indexes, again with --mend; or use a backup",
        );
    }
    Ok(match (totals.corrupt + totals.unavailable, totals.damaged_input) {
        (0, 0) => Outcome::Done,
        (0, _) => Outcome::Damaged,
        _ => Outcome::Failed,
    })
}

fn list(listed: &mut Vec<Value>, kind: &str, problem: &warcstore::Problem) {
    if listed.len() < MAX_LISTED {
        let mut finding = problem_json(problem);
        finding["kind"] = kind.into();
        listed.push(finding);
    }
}

fn summary(totals: &Verification) -> String {
    let records = counted(totals.records, "record", "records");
    let files = counted(totals.files, "file", "files");
    let state = match totals.corrupt {
        0 => "the store is sound".to_owned(),
        count => counted(count, "sign of corruption", "signs of corruption"),
    };
    let problems = counted(totals.damaged_input, "problem in the input", "problems in the input");
    let orphans = counted(totals.orphans, "revisit with no original", "revisits with no original");
    let unavailable = match totals.unavailable {
        0 => String::new(),
        count => format!(
            ", but {}",
            counted(
                count,
                "file left in place is gone or has changed",
                "files left in place are gone or have changed"
            )
        ),
    };
    format!("Checked {records} in {files}: {state}{unavailable}, {problems}, {orphans}.")
}

fn json_summary(totals: &Verification, findings: Vec<Value>) -> Value {
    let mut summary = json!({
    "files": totals.files,
           "records": totals.records,
           "corrupt": totals.corrupt,
           "damaged_input": totals.damaged_input,
           "orphans": totals.orphans,
           "findings": findings,
       });
    if totals.unavailable > 0 {
        summary["unavailable"] = totals.unavailable.into();
    }
    summary
}

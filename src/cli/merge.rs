//! `warcstore ingest STORE OTHER_STORE`

use std::path::Path;
use std::time::Instant;

use indicatif::DecimalBytes;
use serde_json::json;
use warcstore::{Label, Merge, MergeReport, Result, Store};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};
use crate::cli::listing::Preview;
use crate::cli::remove::is_confirmed;

pub struct Asked<'a> {
    pub files: &'a [String],
    pub labels: &'a [Label],
    pub yes: bool,
    pub json: bool,
}

pub fn merge(store: &Path, other: &Path, asked: &Asked<'_>, console: &Console) -> Result<Outcome> {
    let started = Instant::now();
    // Standard output is for the summary, which may be JSON.
    let mut rows = Preview::new(std::io::stderr())?;
    let merge = Merge::plan(store, other, asked.files, |capture| rows.show(capture))?;
    let merge = asked.labels.iter().cloned().fold(merge, Merge::label);
    if merge.removed_captures() > 0 {
        rows.finish()?;
        let captures = counted(merge.removed_captures(), "capture", "captures");
        console.say(format_args!(
            "Takedowns of {} bind the merged store, and remove {captures} of {}.",
            other.display(),
            store.display()
        ));
        if !asked.yes && !is_confirmed() {
            console.say("Nothing was merged. Answer yes, or pass --yes.");
            return Ok(Outcome::Failed);
        }
    }
    console.busy("merging");
    let report = merge.commit()?;
    console.finish();
    report.disputed_labels.iter().for_each(|label| console.say(format_args!("note: {label}")));
    let seconds = started.elapsed().as_secs_f64();
    if asked.json {
        console.print(json!({
            "files": report.files,
            "unchanged_files": report.unchanged_files,
            "captures": report.captures,
            "other_records": report.other_records,
            "withheld_captures": report.withheld_captures,
            "removed_captures": report.removed_captures,
            "bytes": report.bytes,
            "seconds": (seconds * 1000.0).round() / 1000.0,
        }));
    } else {
        summarise(&report, seconds, console);
    }
    if Store::open(store)?.status()?.text_index_lag.is_some_and(|lag| lag > 0) {
        console.say(
            "note: the text index lacks these captures, so searches read them; run `warcstore index-text`",
        );
    }
    Ok(Outcome::Done)
}

fn summarise(report: &MergeReport, seconds: f64, console: &Console) {
    let files = counted(report.files, "file", "files");
    let captures = counted(report.captures, "capture", "captures");
    console.print(format_args!(
        "Merged {files} ({}) in {seconds:.1} s: {captures}.",
        DecimalBytes(report.bytes)
    ));
    if report.unchanged_files > 0 {
        console.print(format_args!(
            "{} in the store already.",
            counted(report.unchanged_files, "file was", "files were")
        ));
    }
    if report.withheld_captures > 0 {
        console.print(format_args!(
            "Left out {} that had been removed.",
            counted(report.withheld_captures, "capture", "captures")
        ));
    }
    if report.removed_captures > 0 {
        let captures = counted(report.removed_captures, "capture", "captures");
        console
            .print(format_args!("Removed {captures}. Run `warcstore compact` to erase the bytes from disk."));
    }
}

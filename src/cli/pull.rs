//! `warcstore pull`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use indicatif::{DecimalBytes, HumanDuration};
use warcstore::{Pull, Result};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};
use crate::cli::selection::{Selection, SourceArguments};

#[derive(Args)]
pub struct PullArguments {
    /// The store's folder
    store: PathBuf,

    /// Also take the images, styles and scripts that the pages need, from any host
    #[arg(long)]
    embeds: bool,

    /// Only say how many captures and bytes it would fetch, and how long that takes
    #[arg(long)]
    dry_run: bool,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,
}

pub fn pull(arguments: &PullArguments, console: &Console) -> Result<Outcome> {
    let started = Instant::now();
    let query = arguments.selection.to_query()?;
    let source = arguments.source.open(console)?;
    console.busy("listing");
    let report = Pull::new()
        .embeds(arguments.embeds)
        .dry_run(arguments.dry_run)
        .on_problem(|problem| console.damage(problem))
        .on_progress(|done, planned| console.fetches(done, planned))
        .run(&arguments.store, &source, &query)?;
    console.finish();
    if report.restricted > 0 {
        console.say(format_args!(
            "note: the store gets {} without the source's access rules; --as public obeys them",
            counted(report.restricted, "restricted capture", "restricted captures")
        ));
    }
    let seconds = if arguments.dry_run { report.duration } else { started.elapsed() }.as_secs_f64();
    if arguments.json {
        console.print(report.to_json((seconds * 1000.0).round() / 1000.0));
        return Ok(Outcome::Done);
    }
    let captures = counted(report.captures, "capture", "captures");
    let size = DecimalBytes(report.bytes);
    if arguments.dry_run {
        let embeds = if arguments.embeds { ", not counting embeds" } else { "" };
        console.print(format_args!(
            "Would pull {captures} ({size}) in at least {}{embeds}.",
            HumanDuration(report.duration)
        ));
    } else {
        console.print(format_args!("Pulled {captures} ({size}) in {seconds:.1} s."));
    }
    for (count, one, many) in [
        (
            report.repeats,
            "of them repeats an earlier one, and takes no request",
            "of them repeat earlier ones, and take no request",
        ),
        (
            report.needed,
            "of them is an embed or the original of a revisit",
            "of them are embeds or the originals of revisits",
        ),
        (
            report.altered,
            "of them has another body than the archive's index lists",
            "of them have other bodies than the archive's index lists",
        ),
        (report.known, "capture is in the store already", "captures are in the store already"),
        (
            report.withheld,
            "capture is kept out by a takedown or a rule",
            "captures are kept out by takedowns or rules",
        ),
        (report.missing_embeds, "embed is not in the archive", "embeds are not in the archive"),
        (report.failed, "capture could not be had", "captures could not be had"),
    ] {
        if count > 0 {
            console.print(format_args!("{}.", counted(count, one, many)));
        }
    }
    Ok(Outcome::Done)
}

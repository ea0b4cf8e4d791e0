//! `warcstore pack`

use std::path::PathBuf;

use clap::Args;
use indicatif::DecimalBytes;
use serde_json::json;
use warcstore::{Pack, PackReport, Result};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};

#[derive(Args)]
pub struct PackArguments {
    /// A store, or a folder of stores
    store: PathBuf,

    /// Estimate the saving from a sample, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Write the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn pack(arguments: &PackArguments, console: &Console) -> Result<Outcome> {
    let plan = Pack::plan(&arguments.store)?;
    if plan.bytes() > 0 {
        announce(&plan, arguments, console);
    }
    let on_progress = |progress| console.progress(progress);
    let report = if arguments.dry_run { plan.estimate(on_progress) } else { plan.run(on_progress) }?;
    console.finish();
    if arguments.json {
        console.print(json!({
            "packed_records": report.packed_records,
            "duplicate_bodies": report.duplicate_bodies,
            "kept_records": report.kept_records,
            "input_bytes": report.input_bytes,
            "bytes_before": report.bytes_before,
            "bytes_after": report.bytes_after,
            "spare_bytes": plan.spare_bytes(),
        }));
    } else if plan.bytes() == 0 {
        let size = beside_input(report.bytes_after, report.input_bytes);
        console.print(format_args!("There is nothing new to pack. The store takes {size}."));
    } else {
        describe(&report, arguments.dry_run, console);
    }
    Ok(Outcome::Done)
}

fn announce(plan: &Pack, arguments: &PackArguments, console: &Console) {
    let bytes = DecimalBytes(plan.bytes());
    let spare = DecimalBytes(plan.spare_bytes());
    console.say(format_args!("Packing {bytes} of records needs up to {spare} of spare disk."));
    let free = rustix::fs::statvfs(&arguments.store).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    if let Some(free) = free.ok().filter(|&free| free < plan.spare_bytes()) {
        console.say(format_args!(
            "warning: only {} is free; if the disk fills, nothing is lost, and the next pack goes on from there",
            DecimalBytes(free)
        ));
    }
}

fn describe(report: &PackReport, is_estimate: bool, console: &Console) {
    let before = DecimalBytes(report.bytes_before);
    let after = beside_input(report.bytes_after, report.input_bytes);
    if is_estimate {
        return console.print(format_args!("The store takes {before}, and would take about {after}."));
    }
    console.print(format_args!(
        "Packed {}, of which {} a body that was there already.",
        counted(report.packed_records, "record", "records"),
        counted(report.duplicate_bodies, "has", "have"),
    ));
    if report.kept_records > 0 {
        let kept = counted(report.kept_records, "record stays as it was", "records stay as they were");
        console.print(format_args!("{kept}, since the compression could not be reproduced exactly."));
    }
    console.print(format_args!("The store took {before}, and now takes {after}."));
}

/// "250 MB, which is 0.23 times its 1.10 GB of input".
pub fn beside_input(disk_bytes: u64, input_bytes: u64) -> String {
    let disk = DecimalBytes(disk_bytes);
    let input = DecimalBytes(input_bytes);
    match input_bytes {
        0 => format!("{disk}, and holds no archives itself"),
        _ => format!(
            "{disk}, which is {:.2} times its {input} of input",
            disk_bytes as f64 / input_bytes as f64
        ),
    }
}

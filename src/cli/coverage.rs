//! `warcstore coverage`

use clap::{Arg, Args};
use warcstore::{Result, RowWriter, SeedReport};

use crate::Outcome;
use crate::console::{self, Console};
use crate::selection::{Selection, SourceArguments};

const COLUMNS: [&str; 8] =
    ["seed", "outcome", "final_url", "status", "pages", "bytes", "embeds_held", "reason"];

/// The parts of a selection that make no sense for a list of seeds, and are refused.
const REFUSED: [&str; 8] = ["url", "latest", "closest", "reverse", "collapse", "sample", "seed", "limit"];

#[derive(Args)]
#[command(mut_args = |argument: Arg| {
    let is_refused = REFUSED.contains(&argument.get_id().as_str());
    argument.hide(is_refused)
})]
pub struct CoverageArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv"])]
    format: String,
}

pub fn coverage(arguments: &CoverageArguments, console: &Console) -> Result<Outcome> {
    let query = arguments.selection.to_query()?;
    let reports = arguments.source.open(console)?.coverage(&query)?;
    let mut rows = RowWriter::with_columns(
        console::output(),
        arguments.format.parse()?,
        COLUMNS.map(str::to_owned).into(),
    );
    for report in reports {
        let SeedReport { seed, outcome, final_url, status, pages, bytes, embeds_held, reason, .. } = report?;
        rows.write_values(&[
            seed.into(),
            outcome.name().into(),
            final_url.into(),
            status.into(),
            pages.into(),
            bytes.into(),
            embeds_held.into(),
            reason.into(),
        ])?;
    }
    rows.finish().map(|_| Outcome::Done)
}

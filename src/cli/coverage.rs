//! `warcstore coverage`

use clap::{Arg, Args};
use warcstore::{Result, tables};

use crate::cli::Outcome;
use crate::cli::console::Console;
use crate::cli::listing::Listing;
use crate::cli::selection::{Selection, SourceArguments};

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

    #[command(flatten)]
    listing: Listing,
}

pub fn coverage(arguments: &CoverageArguments, console: &Console) -> Result<Outcome> {
    let listing = &arguments.listing;
    let query = arguments.selection.to_query()?;
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    listing.write(tables::seeds(&source, &query, &listing.fields())?).map(|_| Outcome::Done)
}

//! `warcstore diff`

use std::io::Write;
use std::sync::Arc;

use clap::Args;
use parking_lot::Mutex;
use warcstore::{Difference, Fate, Period, Result, output_failed, printable, tables};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};
use crate::cli::listing::Listing;
use crate::cli::selection::{Selection, SourceArguments};

#[derive(Args)]
pub struct DiffArguments {
    #[command(flatten)]
    source: SourceArguments,

    /// The first period, such as 2008, 2008-04 or 2008..2011
    #[arg(value_name = "TIME", value_parser = Period::parse_range)]
    first: Period,

    /// The second period
    #[arg(value_name = "TIME", value_parser = Period::parse_range)]
    second: Period,

    #[command(flatten)]
    selection: Selection,

    /// Also show how the text of each changed URL changed
    #[arg(long)]
    lines: bool,

    #[command(flatten)]
    listing: Listing,
}

/// What the differences so far have shown.
#[derive(Default)]
struct Seen {
    unknown: u64,
    has_first: bool,
    has_second: bool,
}

pub fn diff(arguments: &DiffArguments, console: &Console) -> Result<Outcome> {
    let listing = &arguments.listing;
    let query = arguments.selection.to_query()?;
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    let seen = Arc::new(Mutex::new(Seen::default()));
    let shared = Arc::clone(&seen);
    let differences = source.diff(arguments.first, arguments.second, &query)?.inspect(move |difference| {
        let Ok(difference) = difference else { return };
        let mut seen = shared.lock();
        seen.unknown += u64::from(difference.change.is_none());
        seen.has_first |= difference.before.is_some();
        seen.has_second |= difference.after.is_some();
    });
    if arguments.lines && listing.is_for_people() && listing.fields().names().is_empty() {
        listing.write_with(|output| write_lines(differences, output))?;
    } else {
        listing.write(tables::differences(differences, &listing.fields(), arguments.lines)?)?;
    }
    let seen = seen.lock();
    if !seen.has_first || !seen.has_second {
        let period = if seen.has_first { "second" } else { "first" };
        console.say(format_args!("note: the {period} period has no selected capture"));
    }
    if seen.unknown > 0 {
        let urls = counted(seen.unknown, "URL has", "URLs have");
        console.say(format_args!(
            "note: {urls} no value for change, since a body is missing, damaged or blocked"
        ));
    }
    Ok(Outcome::Done)
}

fn write_lines(differences: impl Iterator<Item = Result<Difference>>, output: &mut dyn Write) -> Result<()> {
    for difference in differences {
        let difference = difference?;
        let change = difference.change.map_or("-", Fate::name);
        writeln!(output, "{change:<7}  {}", printable(&difference.url)).map_err(output_failed)?;
        for line in difference.lines()? {
            writeln!(output, "  {}", printable(&line)).map_err(output_failed)?;
        }
    }
    Ok(())
}

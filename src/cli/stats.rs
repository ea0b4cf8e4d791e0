//! `warcstore stats`

use std::io::{self, IsTerminal, Write};

use clap::Args;
use indicatif::DecimalBytes;
use serde_json::json;
use warcstore::{
    Chosen, DiskUse, Fields, Format, Group, Result, RowWriter, Stats, Store, Tally, Value, output_failed,
    tables,
};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};
use crate::cli::listing::{Listing, formats_and};
use crate::cli::pack::beside_input;
use crate::cli::selection::{Selection, SourceArguments};

const BAR_CELLS: u64 = 24;
/// Bars are scaled to the largest of the first groups. Only this many are held in memory to find it.
const SCALED_GROUPS: usize = 100_000;

#[derive(Args)]
#[command(mut_arg("format", |format| format.value_parser(formats_and(&["json"]))))]
pub struct StatsArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// What to group by: any fields, such as year, mime, domain or language [default for a table: year]
    #[arg(long, value_name = "LIST")]
    by: Vec<String>,

    /// Give only this many groups, those with the most captures first
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    #[command(flatten)]
    listing: Listing,

    /// Also give the whole store's size on disk, and the size of its input
    #[arg(long)]
    disk: bool,
}

pub fn stats(arguments: &StatsArguments, console: &Console) -> Result<Outcome> {
    let listing = &arguments.listing;
    let is_by_year = arguments.by.is_empty() && listing.is_for_people();
    let by = if is_by_year { Fields::named(["year"]) } else { Fields::named(&arguments.by) };
    let query = arguments.selection.to_query()?;
    let columns = tables::stats_columns(&query, &by, &listing.fields())?;
    let disk = arguments.disk.then(|| Store::open(&arguments.source.source)?.disk_use()).transpose()?;
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    let stats = Stats::of(&source, &query, &by)?.top(arguments.top)?;
    let captures = stats.total().tally.captures;
    let is_json = listing.format_name() == "json";
    if is_json {
        let of_total = tables::stats_columns(&query, &Fields::default(), &Fields::default())?;
        listing.write_with(|output| write_json(stats, &columns, &of_total, disk, output))?;
    } else if listing.is_plain() {
        listing.write_with(|output| write_report(stats, &columns, output))?;
    } else {
        listing.write(columns.table(stats))?;
    }
    if !is_json && let Some(DiskUse { disk_bytes, input_bytes, .. }) = disk {
        let line = format!("The store takes {}.", beside_input(disk_bytes, input_bytes));
        // It is no row, so it must not be among those that a program reads.
        if listing.is_for_people() { console.print(line) } else { console.say(line) }
    }
    if arguments.selection.limit() == Some(captures) {
        console.say(format_args!(
            "note: --limit counts captures, not rows, so these figures are of the first {captures} only; for fewer rows, use --top"
        ));
    }
    Ok(Outcome::Done)
}

fn names_of(columns: &Chosen<Group>) -> Vec<String> {
    columns.headings().into_iter().map(|heading| heading.name).collect()
}

fn write_json(
    stats: Stats,
    columns: &Chosen<Group>,
    of_total: &Chosen<Group>,
    disk: Option<DiskUse>,
    output: &mut dyn Write,
) -> Result<()> {
    let object = |columns: &Chosen<Group>, group: &Group| -> Result<Value> {
        Ok(names_of(columns).into_iter().zip(columns.values(group)?).collect())
    };
    let total = object(of_total, &stats.total())?;
    let years = json!(stats.urls_by_first_year());
    let sizes = |disk: DiskUse| json!({"input_bytes": disk.input_bytes, "disk_bytes": disk.disk_bytes});
    let disk = disk.map_or(String::new(), |disk| format!(r#""disk":{},"#, sizes(disk)));
    write!(output, r#"{{"total":{total},{disk}"urls_by_first_year":{years},"groups":["#)
        .map_err(output_failed)?;
    for (index, group) in stats.enumerate() {
        write!(output, "{}\n{}", if index > 0 { "," } else { "" }, object(columns, &group?)?)
            .map_err(output_failed)?;
    }
    writeln!(output, "\n]}}").map_err(output_failed)
}

/// The table with the totals below it. On a terminal, each row ends in a bar.
fn write_report(mut stats: Stats, columns: &Chosen<Group>, output: &mut dyn Write) -> Result<()> {
    let total = stats.total().tally;
    let first: Vec<Group> = stats.by_ref().take(SCALED_GROUPS).collect::<Result<_>>()?;
    let largest = first.iter().map(|group| group.tally.captures).fold(1, u64::max);
    let draws_bars = io::stdout().is_terminal();
    let mut names = names_of(columns);
    if draws_bars {
        names.push(String::new());
    }
    let mut rows = RowWriter::new(output, Format::Table, names);
    for group in first.into_iter().map(Ok).chain(stats) {
        let group = group?;
        let mut row = columns.values(&group)?;
        if draws_bars {
            let cells = (group.tally.captures * BAR_CELLS).div_ceil(largest).min(BAR_CELLS);
            row.push("█".repeat(cells as usize).into());
        }
        rows.write(&row)?;
    }
    writeln!(rows.finish()?, "\n{}.", summary_of(total)).map_err(output_failed)
}

fn summary_of(total: Tally) -> String {
    let captures = counted(total.captures, "capture", "captures");
    let mut summary = format!("{captures} of {}", counted(total.urls, "URL", "URLs"));
    if let Some(bytes) = total.known_bytes() {
        summary += &format!(" in {}", DecimalBytes(bytes));
    }
    if total.known_duplicates().is_some() {
        summary += &format!(". Duplicates: {:.1}%", total.duplication_rate() * 100.0);
    }
    summary
}

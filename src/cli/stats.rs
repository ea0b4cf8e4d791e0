//! `warcstore stats`

use std::io::{self, IsTerminal, Write};

use clap::Args;
use indicatif::DecimalBytes;
use serde_json::json;
use warcstore::{DiskUse, Field, FieldType, Format, Group, Result, RowWriter, Stats, Store, Tally, Value};
use warcstore_common::output_failed;
use warcstore_query::split_fields;

use crate::Outcome;
use crate::console::{self, Console, counted};
use crate::pack::beside_input;
use crate::selection::{Selection, SourceArguments};

const COUNTS: [&str; 6] = ["captures", "urls", "new_urls", "bytes", "duplicates", "duplication_rate"];
/// These follow if the selection has words.
const TREND: [&str; 2] = ["with_text", "share"];
const BAR_CELLS: u64 = 24;
/// Bars are scaled to the largest of the first groups. Only this many are held in memory to find it.
const SCALED_GROUPS: usize = 100_000;

#[derive(Args)]
pub struct StatsArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// What to group by: year, month, file, or any field such as mime or language [default for a table: year]
    #[arg(long, value_name = "LIST")]
    by: Vec<String>,

    /// Give only this many groups, those with the most captures first
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// How to write the counts
    #[arg(long, default_value = "table", value_parser = ["table", "csv", "json", "jsonl"])]
    format: String,

    /// Also give the whole store's size on disk, and the size of its input
    #[arg(long)]
    disk: bool,
}

pub fn stats(arguments: &StatsArguments, console: &Console) -> Result<Outcome> {
    let mut by: Vec<&str> = arguments.by.iter().flat_map(|list| split_fields(list)).map(str::trim).collect();
    by.extend((by.is_empty() && arguments.format == "table").then_some("year"));
    let query = arguments.selection.to_query()?;
    let disk = arguments.disk.then(|| Store::open(&arguments.source.source)?.disk_use()).transpose()?;
    let mut stats = Stats::by(&arguments.source.open(console)?, &query, &by)?;
    if let Some(count) = arguments.top {
        stats = stats.top(count)?;
    }
    let captures = stats.total().captures;
    let is_number =
        |name: &str| name.parse().is_ok_and(|field: Field| field.field_type() == FieldType::Integer);
    let by = by.into_iter().map(|name| (name.to_owned(), is_number(name))).collect();
    let columns = Columns { by, is_trend: query.searched_captures().is_some() };
    match &*arguments.format {
        "table" => write_table(stats, &columns)?,
        "json" => write_json(stats, &columns, disk)?,
        format => {
            let mut rows = RowWriter::with_columns(console::output(), format.parse()?, columns.names());
            stats.try_for_each(|group| rows.write_values(&columns.values(&group?)))?;
            rows.finish()?;
        }
    }
    if let Some(DiskUse { disk_bytes, input_bytes, .. }) = disk {
        let line = format!("The store takes {}.", beside_input(disk_bytes, input_bytes));
        match &*arguments.format {
            "table" => console.print(line),
            "json" => {}
            // It is no row, so it must not be among them.
            _ => console.say(line),
        }
    }
    if let Some(limit) = arguments.selection.limit().filter(|&limit| limit == captures) {
        console.say(format_args!(
            "note: --limit counts captures, not rows, so these figures are of the first {limit} only; for fewer rows, use --top"
        ));
    }
    Ok(Outcome::Done)
}

struct Columns {
    /// The name of each grouping, and whether its values are numbers.
    by: Vec<(String, bool)>,
    is_trend: bool,
}

impl Columns {
    fn count_names(&self) -> impl Iterator<Item = &'static str> {
        COUNTS.into_iter().chain(TREND.into_iter().filter(|_| self.is_trend))
    }

    fn names(&self) -> Vec<String> {
        self.by.iter().map(|(name, _)| name.clone()).chain(self.count_names().map(str::to_owned)).collect()
    }

    fn counts(&self, tally: Tally) -> impl Iterator<Item = Value> {
        let rounded = |rate: f64, scale: f64| (rate * scale).round() / scale;
        let mut counts: Vec<Value> = vec![
            tally.captures.into(),
            tally.urls.into(),
            tally.new_urls.into(),
            tally.known_bytes().into(),
            tally.known_duplicates().into(),
            tally.known_duplicates().map(|_| rounded(tally.duplication_rate(), 1e4)).into(),
        ];
        if self.is_trend {
            counts.extend([tally.with_text.into(), tally.share().map(|share| rounded(share, 1e9)).into()]);
        }
        counts.into_iter()
    }

    fn values(&self, group: &Group) -> Vec<Value> {
        let key = group.key.iter().zip(&self.by).map(|(value, (_, is_number))| match is_number {
            true => value.as_ref().and_then(|number| number.parse::<u64>().ok()).into(),
            false => value.as_deref().into(),
        });
        key.chain(self.counts(group.tally)).collect()
    }
}

fn write_json(stats: Stats, columns: &Columns, disk: Option<DiskUse>) -> Result<()> {
    let total: Value = columns.count_names().zip(columns.counts(stats.total())).collect();
    let (mut output, years) = (console::output(), json!(stats.urls_by_first_year()));
    let sizes = |disk: DiskUse| json!({"input_bytes": disk.input_bytes, "disk_bytes": disk.disk_bytes});
    let disk = disk.map_or(String::new(), |disk| format!(r#""disk":{},"#, sizes(disk)));
    write!(output, r#"{{"total":{total},{disk}"urls_by_first_year":{years},"groups":["#)
        .map_err(output_failed)?;
    for (index, group) in stats.enumerate() {
        let group: Value = columns.names().into_iter().zip(columns.values(&group?)).collect();
        write!(output, "{}\n{group}", if index > 0 { "," } else { "" }).map_err(output_failed)?;
    }
    writeln!(output, "\n]}}").and_then(|()| output.flush()).map_err(output_failed)
}

fn write_table(mut stats: Stats, columns: &Columns) -> Result<()> {
    let first: Vec<Group> = stats.by_ref().take(SCALED_GROUPS).collect::<Result<_>>()?;
    let (total, largest) = (stats.total(), first.iter().map(|group| group.tally.captures).fold(1, u64::max));
    let draws_bars = io::stdout().is_terminal();
    // The table leaves out the duplication rate. On a terminal, it ends in a bar.
    let (mut names, rate) = (columns.names(), columns.by.len() + COUNTS.len() - 1);
    names.remove(rate);
    names.extend(draws_bars.then(String::new));
    let mut rows = RowWriter::with_columns(console::output(), Format::Table, names);
    for group in first.into_iter().map(Ok).chain(stats) {
        let group = group?;
        let mut row = columns.values(&group);
        row.remove(rate);
        if let Some((cell, share)) = row.last_mut().zip(group.tally.share()) {
            *cell = format!("{:.3}%", share * 100.0).into();
        }
        row.extend(draws_bars.then(|| {
            "█".repeat((group.tally.captures * BAR_CELLS).div_ceil(largest).min(BAR_CELLS) as usize).into()
        }));
        rows.write_values(&row)?;
    }
    rows.finish()?;
    let captures = counted(total.captures, "capture", "captures");
    let mut summary = format!("{captures} of {}", counted(total.urls, "URL", "URLs"));
    if let Some(bytes) = total.known_bytes() {
        summary += &format!(" in {}", DecimalBytes(bytes));
    }
    if total.known_duplicates().is_some() {
        summary += &format!(". Duplicates: {:.1}%", total.duplication_rate() * 100.0);
    }
    console::print(format_args!("\n{summary}.\n"))
}

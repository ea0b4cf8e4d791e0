//! `warcstore diff`

use std::io::Write;

use clap::Args;
use warcstore::{Capture, Difference, Edit, Fate, Period, Result, RowWriter, Value, printable};
use warcstore_common::output_failed;

use crate::Outcome;
use crate::console::{self, Console, counted};
use crate::selection::{Selection, SourceArguments};

const COLUMNS: [&str; 7] = ["change", "before", "after", "status_before", "status_after", "url", "lines"];

#[derive(Args)]
pub struct DiffArguments {
    #[command(flatten)]
    source: SourceArguments,

    /// The first period, such as 2008, 2008-04 or 2008..2011
    #[arg(value_name = "TIME", value_parser = period)]
    first: Period,

    /// The second period
    #[arg(value_name = "TIME", value_parser = period)]
    second: Period,

    #[command(flatten)]
    selection: Selection,

    /// Also show how the text of each changed URL changed
    #[arg(long)]
    lines: bool,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv"])]
    format: String,
}

fn period(text: &str) -> Result<Period> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let (start, end) = (first.parse::<Period>()?.start(), last.parse::<Period>()?.end());
    let backward = || warcstore::Error::InvalidArgument("it ends before it starts".to_owned());
    if start <= end { Ok(Period::between(start, end)) } else { Err(backward()) }
}

pub fn diff(arguments: &DiffArguments, console: &Console) -> Result<Outcome> {
    let query = arguments.selection.to_query()?;
    let differences = arguments.source.open(console)?.diff(arguments.first, arguments.second, &query)?;
    let (mut unknown, mut has_captures) = (0, [false; 2]);
    let differences = differences.inspect(|difference| {
        let Ok(Difference { change, before, after, .. }) = difference else { return };
        unknown += u64::from(change.is_none());
        has_captures = [has_captures[0] || before.is_some(), has_captures[1] || after.is_some()];
    });
    if arguments.lines && arguments.format == "table" {
        write_lines(differences)
    } else {
        write_rows(differences, arguments)
    }?;
    if let Some(at) = has_captures.iter().position(|has| !has) {
        console.say(format_args!("note: the {} period has no selected capture", ["first", "second"][at]));
    }
    if unknown > 0 {
        let urls = counted(unknown, "URL has", "URLs have");
        console.say(format_args!(
            "note: {urls} no value for change, since a body is missing, damaged or blocked"
        ));
    }
    Ok(Outcome::Done)
}

/// Each line that went or came, after a `-` or a `+`.
fn lines_of(difference: &Difference) -> Result<Vec<String>> {
    let edits = if difference.change == Some(Fate::Changed) { difference.edits()? } else { Vec::new() };
    let signed = |Edit { removed, added, .. }| {
        removed
            .into_iter()
            .map(|line| format!("- {line}"))
            .chain(added.into_iter().map(|line| format!("+ {line}")))
    };
    let mut lines = Vec::new();
    if let (Some(Fate::Changed), Some(before), Some(after)) =
        (difference.change, &difference.before, &difference.after)
        && before.redirect() != after.redirect()
    {
        lines.extend(before.redirect().map(|target| format!("- Location: {target}")));
        lines.extend(after.redirect().map(|target| format!("+ Location: {target}")));
    }
    lines.extend(edits.into_iter().flat_map(signed));
    Ok(lines)
}

fn write_rows(
    differences: impl Iterator<Item = Result<Difference>>,
    arguments: &DiffArguments,
) -> Result<()> {
    let names = COLUMNS[..COLUMNS.len() - usize::from(!arguments.lines)].iter().map(|&name| name.to_owned());
    let mut rows = RowWriter::with_columns(console::output(), arguments.format.parse()?, names.collect());
    for difference in differences {
        let difference = difference?;
        let both = [difference.before.as_ref(), difference.after.as_ref()];
        let mut row = vec![difference.change.map(Fate::name).into()];
        row.extend(both.map(|capture| Value::from(capture.map(|capture| capture.time().to_string()))));
        row.extend(both.map(|capture| Value::from(capture.and_then(Capture::status))));
        row.push(difference.url.as_str().into());
        row.extend(arguments.lines.then(|| lines_of(&difference)).transpose()?.map(Value::from));
        rows.write_values(&row)?;
    }
    rows.finish().map(drop)
}

fn write_lines(differences: impl Iterator<Item = Result<Difference>>) -> Result<()> {
    let mut output = console::output();
    for difference in differences {
        let difference = difference?;
        let change = difference.change.map_or("-", Fate::name);
        writeln!(output, "{change:<7}  {}", printable(&difference.url)).map_err(output_failed)?;
        for line in lines_of(&difference)? {
            writeln!(output, "  {}", printable(&line)).map_err(output_failed)?;
        }
    }
    output.flush().map_err(output_failed)
}

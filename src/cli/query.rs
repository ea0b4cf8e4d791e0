//! `warcstore query` and `warcstore get`

use std::ffi::OsString;
use std::io::{self, Read, Write};

use clap::Args;
use warcstore::{Capture, Captures, Field, Match, Period, Query, Result, RowWriter};
use warcstore_common::output_failed;
use warcstore_query::CaptureResponse;

use crate::Outcome;
use crate::console::{self, Console};
use crate::selection::{Selection, SourceArguments};

#[derive(Args)]
pub struct QueryArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// The fields to show, with commas between them
    #[arg(long, value_name = "LIST", long_help = format!("The fields to show, with commas between them\n\n{}", Field::names().join(", ")))]
    fields: Vec<String>,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv", "cdx", "cdxj"])]
    format: String,

    /// Print only the number of captures
    #[arg(long)]
    count: bool,

    /// Afterwards, show the plan and the work done on standard error
    #[arg(long)]
    explain: bool,
}

pub fn parse_fields(lists: &[String]) -> Result<Vec<Field>> {
    Ok(lists.iter().map(|list| Field::parse_list(list)).collect::<Result<Vec<_>>>()?.concat())
}

pub fn query(arguments: &QueryArguments, console: &Console) -> Result<Outcome> {
    let (query, fields) = (arguments.selection.to_query()?, parse_fields(&arguments.fields)?);
    let query = if arguments.count { query } else { query.prefetch(fields.clone()) };
    let mut captures = arguments.source.open(console)?.query(&query)?;
    let mut count = 0;
    if arguments.count {
        captures.try_for_each(|capture| capture.map(|_| count += 1))?;
        console::print(format_args!("{count}\n"))?;
    } else {
        let mut rows = RowWriter::new(console::output(), arguments.format.parse()?, fields);
        captures.try_for_each(|capture| rows.write(&capture?).map(|()| count += 1))?;
        rows.finish()?;
        if count == 0 && io::IsTerminal::is_terminal(&io::stdout()) {
            console.say("No captures match.");
        }
    }
    if arguments.explain {
        explain(&captures, count, console);
    }
    Ok(Outcome::Done)
}

fn explain(captures: &Captures, count: u64, console: &Console) {
    let statistics = captures.statistics();
    let total: u64 = statistics.records_read.iter().map(|(_, count)| count).sum();
    let places: Vec<String> =
        statistics.records_read.iter().map(|(place, count)| format!("{place}: {count}")).collect();
    captures.explain().lines().for_each(|line| console.say(line));
    console.say(format_args!("rows examined: {}", statistics.rows_examined));
    let by_place = if total > 0 { format!(" ({})", places.join(", ")) } else { String::new() };
    console.say(format_args!("records read:  {total}{by_place}"));
    console.say(format_args!("results:       {count}"));
}

#[derive(Args)]
pub struct GetArguments {
    #[command(flatten)]
    source: SourceArguments,

    /// The URL
    url: OsString,

    /// Take the capture nearest to this time [default: the latest]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,

    /// Write the HTTP status line and headers instead
    #[arg(long, conflicts_with = "record")]
    headers: bool,

    /// Write the whole record instead, uncompressed and otherwise as it was captured
    #[arg(long)]
    record: bool,
}

pub fn get(arguments: &GetArguments, console: &Console) -> Result<Outcome> {
    let url = arguments.url.as_encoded_bytes();
    let at = arguments.at.as_deref().map(str::parse::<Period>).transpose()?;
    Query::url(url).matching(Match::Exact).check()?;
    let Some(capture) = arguments.source.open(console)?.get(url, at)? else {
        console.say(format_args!("error: there is no capture of {}", arguments.url.to_string_lossy()));
        return Ok(Outcome::Failed);
    };
    console.say(describe(&capture));
    if capture.is_blocked() {
        return Err(warcstore::Error::Blocked(capture.url().into_owned()));
    }
    let (content, what): (Option<Box<dyn Read>>, _) = if arguments.record {
        (Some(Box::new(capture.record_reader()?)), "record")
    } else if arguments.headers {
        let head = capture.http_head()?.map(io::Cursor::new);
        (head.map(|head| Box::new(head) as _), "HTTP headers; --record shows what it has")
    } else if !at.is_some_and(|at| capture.is_in_second(at))
        && let Some(file) = capture.joined_file()?
    {
        console.say("It holds a range of its file. The other ranges were joined to it.");
        (Some(Box::new(file)), "file")
    } else {
        if capture.status() == Some(206) && capture.is_partial()? {
            console.say("note: it holds only a range of its file");
        }
        (capture.body_reader()?.map(|body| Box::new(body) as _), "body in this source")
    };
    let Some(mut content) = content else {
        console.say(format_args!("error: this capture has no {what}"));
        return Ok(Outcome::Failed);
    };
    let mut output = console::output();
    io::copy(&mut content, &mut output).and_then(|_| output.flush()).map_err(output_failed)?;
    Ok(Outcome::Done)
}

fn describe(capture: &Capture) -> String {
    let status = capture.status().map(|status| status.to_string());
    // A derivative may not know the type.
    let record_type = capture.field(&Field::Type).unwrap_or_default();
    let facts = [record_type.as_str(), status.as_deref(), capture.mime()];
    let facts: Vec<&str> = facts.into_iter().flatten().collect();
    let (time, file) = (capture.time(), capture.filename());
    // A WET does not say where the record is.
    let place =
        if file.is_empty() { String::new() } else { format!(" from {file}, offset {}", capture.offset()) };
    format!("{} at {time} ({}){place}", capture.url(), facts.join(", "))
}

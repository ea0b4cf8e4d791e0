//! `warcstore query` and `warcstore get`

use std::ffi::OsString;
use std::io::{self, Read, Write};

use clap::Args;
use warcstore::{
    Capture, Explanation, Field, Fields, Match, Period, Query, Result, output_failed, tables,
    write_index_lines,
};

use crate::cli::Outcome;
use crate::cli::console::{self, Console};
use crate::cli::listing::{Listing, formats_and};
use crate::cli::selection::{Selection, SourceArguments};

const INDEX_FORMATS: [&str; 2] = ["cdx", "cdxj"];

#[derive(Args)]
#[command(mut_arg("format", |format| format.value_parser(formats_and(&INDEX_FORMATS))))]
#[command(mut_arg("fields", |fields| {
    fields.long_help(format!("The columns, with commas between them\n\n{}", Field::names().join(", ")))
}))]
pub struct QueryArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    listing: Listing,

    /// Print only the number of captures
    #[arg(long, conflicts_with = "output")]
    count: bool,

    /// Afterwards, show the plan and the work done on standard error
    #[arg(long)]
    explain: bool,
}

/// The fields that some lists name.
pub fn named_fields(lists: &Fields) -> Result<Vec<Field>> {
    lists.names().iter().map(|name| name.parse()).collect()
}

pub fn query(arguments: &QueryArguments, console: &Console) -> Result<Outcome> {
    let listing = &arguments.listing;
    let named = named_fields(&listing.fields())?;
    let mut query = arguments.selection.to_query()?;
    if !arguments.count {
        query = query.prefetch(named.clone());
    }
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    let mut captures = source.query(&query)?;
    let mut explanation = captures.explain();
    let count;
    if arguments.count {
        count = captures.total()?;
        explanation = captures.explain();
        console::print(format_args!("{count}\n"))?;
    } else if INDEX_FORMATS.contains(&listing.format_name()) {
        let format = listing.format_name().parse()?;
        count = listing.write_with(|output| write_index_lines(captures, format, &named, output))?;
    } else {
        count = listing.write(tables::captures(captures, &query, &listing.fields())?)?;
    }
    if count == 0 && !arguments.count && io::IsTerminal::is_terminal(&io::stdout()) {
        console.say("No captures match.");
    }
    if arguments.explain {
        explain(&explanation, count, console);
    }
    Ok(Outcome::Done)
}

fn explain(explanation: &Explanation, count: u64, console: &Console) {
    let statistics = explanation.statistics();
    let total: u64 = statistics.records_read.iter().map(|(_, count)| count).sum();
    let places: Vec<String> =
        statistics.records_read.iter().map(|(place, count)| format!("{place}: {count}")).collect();
    explanation.to_string().lines().for_each(|line| console.say(line));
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
        if capture.is_range()? {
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
    let time = capture.time();
    let file = capture.filename();
    // A WET does not say where the record is.
    let place =
        if file.is_empty() { String::new() } else { format!(" from {file}, offset {}", capture.offset()) };
    format!("{} at {time} ({}){place}", capture.url(), facts.join(", "))
}

//! `warcstore crawl-log`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use warcstore::{
    Error, Fetch, FetchField, FetchGroup, FetchQuery, Query, Result, RowWriter, Source, Trap, Value,
};

use crate::Outcome;
use crate::console::{self, Console};
use crate::selection::ReaderArguments;

const TABLE_FIELDS: &str = "time,status,outcome,size,hop_path,url";
const TRAP_COLUMNS: [&str; 6] = ["host", "pattern", "urls", "bytes", "evidence", "example"];

#[derive(Args)]
pub struct CrawlLogArguments {
    /// A store or a folder of stores, or else a crawl log or a folder of them
    source: PathBuf,

    /// A URL, a prefix (example.com/a/*) or a domain (*.example.com) [default: everything]
    url: Option<OsString>,

    #[command(flatten)]
    reader: ReaderArguments,

    /// How the URL is matched [default: by its wildcards]
    #[arg(long = "match", value_name = "HOW", value_parser = ["exact", "prefix", "host", "domain"])]
    matching: Option<String>,

    /// The earliest time: 4 to 14 digits or ISO 8601
    #[arg(long, value_name = "TIME")]
    from: Option<String>,

    /// The latest time
    #[arg(long, value_name = "TIME")]
    to: Option<String>,

    /// A status such as 404 or -9998, or a class such as 5xx; may be repeated
    #[arg(long, value_name = "STATUS", allow_hyphen_values = true)]
    status: Vec<String>,

    /// A condition on a field, such as outcome=robots or size>1000000; may be repeated
    #[arg(long, value_name = "EXPR")]
    filter: Vec<String>,

    /// The columns: url, host, domain, timestamp, status, meaning, size, mime, hop_path, via, seed, duration, digest,
    /// annotations, captured, outcome, time, depth, year, month, day, hour
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["by", "traps"])]
    fields: Vec<FetchField>,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv"])]
    format: String,

    /// Stop after this many rows
    #[arg(long, value_name = "N", conflicts_with_all = ["count", "by", "path"])]
    limit: Option<usize>,

    /// Print only the number of fetches
    #[arg(long, group = "answer")]
    count: bool,

    /// Count the fetches by these fields
    #[arg(long, value_name = "LIST", value_delimiter = ',', group = "answer")]
    by: Vec<FetchField>,

    /// Give only this many groups, the largest first
    #[arg(long, value_name = "N", requires = "by")]
    top: Option<usize>,

    /// Show how the crawler got from a seed to the URL
    #[arg(long, group = "answer", requires = "url")]
    path: bool,

    /// List the hosts and path patterns that look endless
    #[arg(long, group = "answer")]
    traps: bool,
}

impl CrawlLogArguments {
    fn query(&self) -> Result<FetchQuery> {
        let mut addresses =
            self.url.as_ref().map_or_else(Query::all, |url| Query::url(url.as_encoded_bytes()));
        for (name, value) in [("match", &self.matching), ("from", &self.from), ("to", &self.to)] {
            addresses = value.iter().fold(addresses, |query, value| query.option(name, value));
        }
        let query =
            self.status.iter().try_fold(FetchQuery::new(addresses)?, |query, status| query.status(status))?;
        self.filter.iter().try_fold(query, |query, filter| query.filter(filter))
    }

    fn write<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        values: impl Iterator<Item = Result<Vec<Value>>>,
    ) -> Result<usize> {
        let names = names.into_iter().map(str::to_owned).collect();
        let mut rows = RowWriter::with_columns(console::output(), self.format.parse()?, names);
        let count = values
            .take(self.limit.unwrap_or(usize::MAX))
            .try_fold(0, |count, row| rows.write_values(&row?).map(|()| count + 1))?;
        rows.finish().map(|_| count)
    }

    fn write_fetches(&self, fetches: impl Iterator<Item = Result<Fetch>>) -> Result<usize> {
        let fields = match &self.fields[..] {
            [] if self.format == "table" => TABLE_FIELDS.split(',').map(str::parse).collect::<Result<_>>()?,
            [] => FetchField::usual(),
            chosen => chosen.to_vec(),
        };
        let values = |fetch: Fetch| fields.iter().map(|&field| fetch.field(field)).collect();
        self.write(fields.iter().map(|field| field.name()), fetches.map(|fetch| fetch.and_then(values)))
    }
}

pub fn crawl_log(arguments: &CrawlLogArguments, console: &Console) -> Result<Outcome> {
    let (query, source) =
        (arguments.query()?, arguments.reader.view_of(Source::open_logs(&arguments.source)?, console)?);
    if !source.has_crawl_log()? {
        console.say("note: the store has no crawl log; `warcstore ingest` loads one that you name, or with --logs all that it finds");
    }
    if arguments.count {
        console::print(format_args!("{}\n", source.count_fetches(&query)?))?;
    } else if arguments.traps {
        let row = |Trap { host, pattern, urls, bytes, evidence, example, .. }| {
            Ok(vec![host.into(), pattern.into(), urls.into(), bytes.into(), evidence.into(), example.into()])
        };
        if arguments.write(TRAP_COLUMNS, source.traps(&query)?.into_iter().map(row))? == 0 {
            console.say("note: nothing looks like a trap");
        }
    } else if arguments.path {
        let path = source.path_to(&query)?;
        let none =
            || Error::wrong_kind(arguments.url.clone().unwrap_or_default(), "among the selected fetches");
        let is_broken = path.first().ok_or_else(none)?.hop_path.is_some();
        arguments.write_fetches(path.into_iter().map(Ok))?;
        if is_broken {
            console.say("note: the path does not reach a seed, since its earlier steps are in no log here or are restricted");
        }
    } else if !arguments.by.is_empty() {
        let row = |FetchGroup { key, fetches, bytes, .. }| [key, vec![fetches.into(), bytes.into()]].concat();
        let names = arguments.by.iter().map(|field| field.name()).chain(["fetches", "bytes"]);
        arguments.write(
            names,
            source.fetch_groups(&query, &arguments.by, arguments.top)?.map(|group| group.map(row)),
        )?;
    } else if arguments.write_fetches(source.fetches(&query)?)? == 0
        && arguments.url.is_some()
        && arguments.matching.is_none()
    {
        console.say("note: nothing matches; a URL without wildcards selects only itself, and --match domain a whole site");
    }
    Ok(Outcome::Done)
}

//! `warcstore crawl-log`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use warcstore::{Error, FetchQuery, Fields, Query, Result, Source, tables};

use crate::cli::Outcome;
use crate::cli::console::{self, Console};
use crate::cli::listing::Listing;
use crate::cli::selection::ReaderArguments;

#[derive(Args)]
#[command(mut_arg("fields", |fields| fields.help(
    "The columns: url, host, domain, timestamp, status, meaning, size, mime, hop_path, via, seed, duration, digest, \
     annotations, captured, outcome, time, depth, year, month, day, hour"
)))]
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

    #[command(flatten)]
    listing: Listing,

    /// Stop after this many rows
    #[arg(long, value_name = "N", conflicts_with_all = ["count", "by", "path"])]
    limit: Option<usize>,

    /// Print only the number of fetches
    #[arg(long, group = "answer", conflicts_with = "output")]
    count: bool,

    /// Count the fetches by these fields
    #[arg(long, value_name = "LIST", group = "answer")]
    by: Vec<String>,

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
}

pub fn crawl_log(arguments: &CrawlLogArguments, console: &Console) -> Result<Outcome> {
    let listing = &arguments.listing;
    let fields = listing.fields();
    let query = arguments.query()?;
    let source = arguments.reader.view_of(Source::open_logs(&arguments.source)?, console)?;
    listing.check(&source)?;
    if !warcstore::has_crawl_log(&source)? {
        console.say("note: the store has no crawl log; `warcstore ingest` loads one that you name, or with --logs all that it finds");
    }
    let limit = arguments.limit.unwrap_or(usize::MAX);
    if arguments.count {
        console::print(format_args!("{}\n", query.count(&source)?))?;
    } else if arguments.traps {
        let mut traps = query.traps(&source)?;
        traps.truncate(limit);
        if listing.write(tables::traps(traps, &fields)?)? == 0 {
            console.say("note: nothing looks like a trap");
        }
    } else if arguments.path {
        let path = query.path(&source)?;
        let none =
            || Error::wrong_kind(arguments.url.clone().unwrap_or_default(), "among the selected fetches");
        let is_broken = path.first().ok_or_else(none)?.hop_path.is_some();
        listing.write(tables::fetches(path.into_iter().map(Ok), &fields)?)?;
        if is_broken {
            console.say("note: the path does not reach a seed, since its earlier steps are in no log here or are restricted");
        }
    } else if !arguments.by.is_empty() {
        listing.write(tables::fetch_groups(
            &source,
            &query,
            &Fields::named(&arguments.by),
            arguments.top,
            &fields,
        )?)?;
    } else {
        let count = listing.write(tables::fetches(query.run(&source)?.take(limit), &fields)?)?;
        if count == 0 && arguments.url.is_some() && arguments.matching.is_none() {
            console.say("note: nothing matches; a URL without wildcards selects only itself, and --match domain a whole site");
        }
    }
    Ok(Outcome::Done)
}

//! `warcstore graph`

use std::path::PathBuf;

use clap::Args;
use warcstore::{Completeness, Export, ExportFormat, Graph, Result, UrlList};

use crate::cli::Outcome;
use crate::cli::console::{Console, counted};
use crate::cli::selection::{Selection, SourceArguments};

#[derive(Args)]
pub struct GraphArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// What a node stands for
    #[arg(long, default_value = "host", value_parser = ["page", "host", "domain"])]
    level: String,

    /// Make one graph for each period
    #[arg(long, value_name = "PERIOD", value_parser = ["year", "month"])]
    by: Option<String>,

    /// Let PageRank restart only at the nodes that this list of URLs, prefixes and domains names
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,

    /// The heading or the number of the column of --bias that has the addresses [default: found]
    #[arg(long, value_name = "NAME", requires = "bias")]
    bias_column: Option<String>,

    /// Count a redirect as a link to its target
    #[arg(long)]
    redirects: bool,

    /// Count a page once in each period, however often it was crawled
    #[arg(long)]
    once: bool,

    /// Also write degrees, ranks over the periods, links within hosts, and completeness by page and by rank
    #[arg(long)]
    details: bool,

    /// Also write the targets that these two hosts have in common
    #[arg(long, value_name = "HOST", num_args = 2, action = clap::ArgAction::Set)]
    common: Vec<String>,

    /// Write the Internet Archive's ID-Map and ID-Graph of pages instead
    #[arg(long, value_parser = ["lga"], conflicts_with_all = ["level", "by", "bias", "redirects", "once", "details", "common"])]
    format: Option<String>,

    /// The folder to write
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,

    /// Overwrite an earlier output
    #[arg(long)]
    force: bool,
}

pub fn graph(arguments: &GraphArguments, console: &Console) -> Result<Outcome> {
    let query = arguments.selection.to_query()?;
    if arguments.format.is_some() {
        let export = Export::new(ExportFormat::Lga)
            .overwrite(arguments.force)
            .on_progress(|count| console.captures_done(count));
        export.run(&arguments.source.open(console)?, &query, &arguments.output)?;
        console.finish();
        console.print(format_args!("Wrote id.map.gz and id.graph.gz to {}.", arguments.output.display()));
        return Ok(Outcome::Done);
    }
    let mut graph = Graph::new(arguments.level.parse()?)
        .redirects(arguments.redirects)
        .once(arguments.once)
        .details(arguments.details)
        .overwrite(arguments.force)
        .on_progress(|count| console.captures_done(count));
    if let Some(period) = &arguments.by {
        graph = graph.by(period.parse()?);
    }
    if let [first, second] = &arguments.common[..] {
        graph = graph.common(first, second);
    }
    if let Some(path) = &arguments.bias {
        let list = UrlList::read(path, arguments.bias_column.as_deref())?;
        list.remark().inspect(|remark| console.say(format_args!("note: {}: {remark}", list.name())));
        graph = graph.bias(list);
    }
    let report = graph.run(&arguments.source.open(console)?, &query, &arguments.output)?;
    console.finish();
    let nodes = counted(report.nodes, "node", "nodes");
    let edges = counted(report.edges, "edge", "edges");
    let pages = counted(report.pages, "page", "pages");
    console.print(format_args!("Wrote {nodes} and {edges} from {pages} to {}.", arguments.output.display()));
    let share =
        |counts: Completeness, kind: &str| format!("{} of {} {kind} URLs", counts.missing, counts.urls);
    let embedded = share(report.embeds, "embedded");
    let linked = share(report.links, "linked");
    console.print(format_args!("Never captured: {embedded} and {linked}. missing.csv lists them."));
    if report.unmatched_bias > 0 {
        console.say(format_args!(
            "note: {} of --bias matched no node",
            counted(report.unmatched_bias, "entry", "entries")
        ));
    }
    for (host, _) in arguments.common.iter().zip(report.links_of_pair).filter(|(_, links)| *links == 0) {
        console.say(format_args!("note: no selected page of {host} links elsewhere, so common.csv is empty"));
    }
    if let failed @ 1.. = report.embeds.failed + report.links.failed {
        console.say(format_args!(
            "note: {} as captured, but only ever gave an error; `warcstore query` with --status 4xx --status 5xx lists such captures",
            counted(failed, "URL counts", "URLs count")
        ));
    }
    Ok(Outcome::Done)
}

//! `warcstore export` and `warcstore graph`

use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::PossibleValuesParser;
use warcstore::{Completeness, Error, Export, ExportFormat, Graph, Result};

use crate::Outcome;
use crate::console::{Console, counted};
use crate::query::parse_fields;
use crate::selection::{Selection, SourceArguments};

#[derive(Args)]
pub struct ExportArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// What to write
    #[arg(long, value_parser = PossibleValuesParser::new(ExportFormat::ALL.iter().map(|(name, _)| name)))]
    format: String,

    /// The file or folder to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// The fields for parquet, jsonl, csv, lineage and files, which are those of `warcstore query`
    #[arg(long, value_name = "LIST")]
    fields: Vec<String>,

    /// The crawl's name in a dataset or cc-index
    #[arg(long, value_name = "NAME", default_value = "CRAWL")]
    crawl: String,

    /// Overwrite an earlier output
    #[arg(long)]
    force: bool,
}

pub fn export(arguments: &ExportArguments, console: &Console) -> Result<Outcome> {
    let export = Export::new(arguments.format.parse()?)
        .fields(parse_fields(&arguments.fields)?)
        .crawl(&arguments.crawl)
        .overwrite(arguments.force)
        .on_progress(|count| console.captures_done(count));
    let (query, source) = (arguments.selection.to_query()?, arguments.source.open(console)?);
    let report = if arguments.output != Path::new("-") {
        let report = export.run(&source, &query, &arguments.output)?;
        console.finish();
        let captures = counted(report.captures, "capture", "captures");
        console.print(format_args!("Exported {captures} to {}.", arguments.output.display()));
        report
    } else if io::stdout().is_terminal() {
        let message = "an export is not for a terminal: redirect it, or use `warcstore query`";
        return Err(Error::InvalidArgument(message.into()));
    } else {
        export.write_to(&source, &query, &mut BufWriter::with_capacity(64 << 10, io::stdout()))?
    };
    if report.restricted > 0 {
        console.say(format_args!(
            "note: this export holds {}, which the access rules keep from the public; --as public obeys them",
            counted(report.restricted, "restricted capture", "restricted captures")
        ));
    }
    if report.originals > 0 {
        console.say(format_args!(
            "note: {} selected, and {} because revisits among them need their bodies; use --no-revisits to leave both out",
            counted(report.captures - report.originals, "capture was", "captures were"),
            counted(report.originals, "original came along", "originals came along"),
        ));
    }
    Ok(Outcome::Done)
}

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

    /// The folder to write
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,

    /// Overwrite an earlier output
    #[arg(long)]
    force: bool,
}

pub fn graph(arguments: &GraphArguments, console: &Console) -> Result<Outcome> {
    let mut graph = Graph::new(arguments.level.parse()?)
        .overwrite(arguments.force)
        .on_progress(|count| console.captures_done(count));
    if let Some(period) = &arguments.by {
        graph = graph.by(period.parse()?);
    }
    let query = arguments.selection.to_query()?;
    let report = graph.run(&arguments.source.open(console)?, &query, &arguments.output)?;
    console.finish();
    let nodes = counted(report.nodes, "node", "nodes");
    let edges = counted(report.edges, "edge", "edges");
    let pages = counted(report.pages, "page", "pages");
    console.print(format_args!("Wrote {nodes} and {edges} from {pages} to {}.", arguments.output.display()));
    let share =
        |counts: Completeness, kind: &str| format!("{} of {} {kind} URLs", counts.missing, counts.urls);
    let (embedded, linked) = (share(report.embeds, "embedded"), share(report.links, "linked"));
    console.print(format_args!("Never captured: {embedded} and {linked}. missing.csv lists them."));
    if let failed @ 1.. = report.embeds.failed + report.links.failed {
        console.say(format_args!(
            "note: {} as captured, but only ever gave an error; `warcstore query` with --status 4xx --status 5xx lists such captures",
            counted(failed, "URL counts", "URLs count")
        ));
    }
    Ok(Outcome::Done)
}

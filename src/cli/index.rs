//! `warcstore index`

use std::path::PathBuf;

use clap::Args;
use warcstore::{Index, IndexFormat, Result, Source};

use crate::cli::Outcome;
use crate::cli::console::{self, Console, counted};

#[derive(Args)]
pub struct IndexArguments {
    /// Files, folders, glob patterns, http(s), s3 or webhdfs locations, or .paths lists
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The file to write, - for standard output, or for zipnum a folder; it may be s3://…
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// The kind of index [default: cdx if OUT ends in .cdx, else cdxj]
    #[arg(long, value_parser = ["cdxj", "cdx", "zipnum"])]
    format: Option<String>,

    /// Key the answers to POST, PUT and the like by their method and body too, as pywb does
    #[arg(long)]
    post_keys: bool,

    /// Overwrite an earlier output
    #[arg(long)]
    force: bool,
}

pub fn index(arguments: &IndexArguments, console: &Console) -> Result<Outcome> {
    let format = match &arguments.format {
        Some(name) => name.parse()?,
        None => IndexFormat::of_path(&arguments.output),
    };
    let source = console.listening_to(Source::open_archives(&arguments.inputs)?);
    let index = Index::new(format).overwrite(arguments.force).post_keys(arguments.post_keys);
    let is_stream = arguments.output.as_os_str() == "-";
    let report = if is_stream {
        index.write_to(&source, &mut console::output())
    } else {
        index.run(&source, &arguments.output)
    }?;
    report.problems.iter().for_each(|problem| console.damage(problem));
    if !is_stream {
        let captures = counted(report.captures, "capture", "captures");
        console.print(format_args!("Indexed {captures} in {}.", arguments.output.display()));
    }
    Ok(Outcome::Done)
}

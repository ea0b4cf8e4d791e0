//! `warcstore links`

use clap::Args;
use warcstore::{Fields, Result, tables};

use crate::cli::Outcome;
use crate::cli::console::Console;
use crate::cli::listing::Listing;
use crate::cli::selection::{Selection, SourceArguments};

#[derive(Args)]
#[command(mut_arg("fields", |fields| fields.help(
    "The columns: time, source, target, target_host, target_domain, text, kind, element, and any other field of the page"
)))]
pub struct LinksArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// Keep only this kind of link
    #[arg(long, value_parser = ["link", "embed", "image"])]
    kind: Option<String>,

    /// Count the links by these fields
    #[arg(long, value_name = "LIST")]
    by: Vec<String>,

    /// Give only this many groups, the largest first
    #[arg(long, value_name = "N", requires = "by")]
    top: Option<usize>,

    #[command(flatten)]
    listing: Listing,
}

pub fn links(arguments: &LinksArguments, console: &Console) -> Result<Outcome> {
    let LinksArguments { listing, by, top, .. } = arguments;
    let query = arguments.selection.to_query()?;
    let kind = arguments.kind.as_deref().map(str::parse).transpose()?;
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    let table = if by.is_empty() {
        tables::links(&source, &query, kind, &listing.fields())?
    } else {
        console.busy("counting links");
        tables::link_groups(&source, &query, kind, &Fields::named(by), *top, &listing.fields())?
    };
    console.finish();
    if listing.write(table)? == 0 && listing.is_plain() {
        console.say("No selected page has such a link.");
    }
    Ok(Outcome::Done)
}

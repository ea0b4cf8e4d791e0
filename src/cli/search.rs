//! `warcstore search`, `terms` and `index-text`

use std::path::Path;

use clap::Args;
use warcstore::{Fields, Result, Search, Store, Terms, Value, tables};

use crate::Outcome;
use crate::console::{self, Console, counted};
use crate::listing::Listing;
use crate::selection::{Selection, SourceArguments};

#[derive(Args)]
#[command(mut_arg("fields", |fields| fields.help("The columns: score, captures, snippet, and any field of `query`")))]
#[command(mut_arg("format", |format| format.help("How to write the hits [default: a list, or with --fields a table]")))]
pub struct SearchArguments {
    #[command(flatten)]
    source: SourceArguments,

    /// What to look for: words, "a phrase", OR, -not, (groups), prefix*, "near words"~5, title:word
    #[arg(allow_hyphen_values = true)]
    words: String,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    listing: Listing,

    /// Give each matching capture, and not just the best of each URL
    #[arg(long)]
    every_capture: bool,
}

pub fn search(arguments: &SearchArguments, console: &Console) -> Result<Outcome> {
    let listing = &arguments.listing;
    let query = arguments.selection.to_query()?;
    // Mistakes are reported before the search takes its time.
    tables::hit_columns(&query, &listing.fields())?;
    query.clone().text(&arguments.words).check()?;
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    let mut hits =
        Search::new(&arguments.words).every_capture(arguments.every_capture).run(&source, &query)?.peekable();
    if hits.peek().is_none() {
        console.say("No captures match.");
    }
    if listing.is_plain() && !listing.has_format() {
        tables::hits(hits, &query, &Fields::default())?.rows().try_for_each(|row| list(&row?))?;
    } else {
        listing.write(tables::hits(hits, &query, &listing.fields())?)?;
    }
    Ok(Outcome::Done)
}

/// Writes the usual fields as a search engine would, since a snippet is too long for a table.
fn list(row: &[Value]) -> Result<()> {
    let [_, time, captures, url, title, snippet] = row else { return Ok(()) };
    let text = |value: &Value| warcstore::printable(value.as_str().unwrap_or_default()).into_owned();
    let captures = counted(captures.as_u64().unwrap_or(1), "capture", "captures");
    let title = text(title);
    let title = if title.is_empty() { "(no title)" } else { &title };
    console::print(format_args!(
        "{title}\n  {} at {}, {captures}\n  {}\n\n",
        text(url),
        text(time),
        text(snippet)
    ))
}

#[derive(Args)]
pub struct TermsArguments {
    #[command(flatten)]
    source: SourceArguments,

    #[command(flatten)]
    selection: Selection,

    /// What to group by: any field, such as url, host, domain or year
    #[arg(long, value_name = "FIELD", default_value = "url")]
    by: String,

    /// How many words to give for each group
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,

    /// Count the forms of a word as one, by the rules of each page's language
    #[arg(long)]
    stem: bool,

    #[command(flatten)]
    listing: Listing,
}

pub fn terms(arguments: &TermsArguments, console: &Console) -> Result<Outcome> {
    let TermsArguments { by, listing, .. } = arguments;
    let query = arguments.selection.to_query()?;
    let source = arguments.source.open(console)?;
    listing.check(&source)?;
    console.busy("counting words");
    let terms = Terms::by(by).top(arguments.top).stem(arguments.stem).run(&source, &query)?;
    console.finish();
    listing.write(tables::terms(terms, by, &listing.fields())?).map(|_| Outcome::Done)
}

pub fn index_text(store: &Path, console: &Console) -> Result<Outcome> {
    let report =
        Store::index_text(store, |problem| console.damage(problem), |progress| console.progress(progress))?;
    console.finish();
    if report.rebuilt > 0 {
        console.print("The text index was corrupt or of another version, and has been built anew.");
    }
    console.print(format_args!(
        "Indexed {}.",
        counted(report.captures, "page or document", "pages and documents")
    ));
    if report.unreadable > 0 {
        let documents = counted(report.unreadable, "document has", "documents have");
        console.print(format_args!("{documents} no readable text. `query --fields url,text` says why."));
    }
    Ok(Outcome::Done)
}

//! `warcstore search`, `terms` and `index-text`

use std::path::Path;

use clap::Args;
use warcstore::{Fields, Result, Search, Store, Terms, Value, tables};

use crate::cli::Outcome;
use crate::cli::console::{self, Console, counted};
use crate::cli::listing::Listing;
use crate::cli::selection::{Selection, SourceArguments};

#[derive(Args)]
#[command(mut_arg("fields", |fields| fields.help("The columns: score, captures, snippet, page, and any field of `query`")))]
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

    /// Rank what has any of the plain words, in any of their forms
    #[arg(long)]
    any: bool,

    /// Find pictures by their alt text, their name and their page's title
    #[arg(long)]
    images: bool,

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
    let is_list = listing.is_plain() && !listing.has_format();
    let search = Search::new(&arguments.words).any(arguments.any).images(arguments.images);
    let hits =
        search.fall_back_on_any(is_list).every_capture(arguments.every_capture).run(&source, &query)?;
    if hits.has_fallen_back() {
        console.say("Nothing has all those words. These have some of them, or other forms, as with --any.");
    }
    let mut hits = hits.peekable();
    if hits.peek().is_none() {
        console.say("No captures match.");
    }
    let fields = if is_list { Fields::default() } else { listing.fields() };
    let table_of = if arguments.images { tables::image_hits } else { tables::hits };
    let table = table_of(hits, &query, &fields)?;
    if is_list {
        table.rows().try_for_each(|row| list(&row?, arguments.images))?;
    } else {
        listing.write(table)?;
    }
    Ok(Outcome::Done)
}

/// Writes the usual fields as a search engine would, since a snippet is too long for a table.
fn list(row: &[Value], is_image: bool) -> Result<()> {
    let [_, time, captures, url, title_or_page, snippet] = row else { return Ok(()) };
    let text = |value: &Value| warcstore::printable(value.as_str().unwrap_or_default()).into_owned();
    let captures = counted(captures.as_u64().unwrap_or(1), "capture", "captures");
    let (heading, passage) = match text(title_or_page) {
        page if is_image && page.is_empty() => (text(snippet), "found by its name alone".to_owned()),
        page if is_image => (text(snippet), format!("on {page}")),
        title => (title, text(snippet)),
    };
    let heading = if heading.is_empty() { "(no title)" } else { &heading };
    console::print(format_args!("{heading}\n  {} at {}, {captures}\n  {passage}\n\n", text(url), text(time)))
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

//! `warcstore search`, `terms` and `index-text`

use std::path::Path;

use clap::Args;
use rayon::prelude::*;
use warcstore::{Error, Field, Format, Hit, Result, RowWriter, Search, Store, Terms, Value};
use warcstore_query::split_fields;

use crate::Outcome;
use crate::console::{self, Console, counted};
use crate::selection::{Selection, SourceArguments};

/// This many hits have their bodies read at once.
const HITS_AT_ONCE: usize = 32;

#[derive(Args)]
pub struct SearchArguments {
    #[command(flatten)]
    source: SourceArguments,

    /// What to look for: words, "a phrase", OR, -not, (groups), prefix*, "near words"~5, title:word
    #[arg(allow_hyphen_values = true)]
    words: String,

    #[command(flatten)]
    selection: Selection,

    /// The fields to show: score, captures, snippet, and any of `query`
    #[arg(long, value_name = "LIST", default_value = "score,timestamp,captures,url,title,snippet")]
    fields: Vec<String>,

    /// How to write the hits [default: a list, or with --fields a table]
    #[arg(long, value_parser = ["table", "jsonl", "csv"])]
    format: Option<String>,

    /// Give each matching capture, and not just the best of each URL
    #[arg(long)]
    every_capture: bool,
}

enum Column {
    Score,
    Captures,
    Snippet,
    Field(Field),
}

impl Column {
    fn named(name: &str) -> Result<Column> {
        Ok(match name {
            "score" => Column::Score,
            "captures" => Column::Captures,
            "snippet" => Column::Snippet,
            _ => Column::Field(name.parse().map_err(|error| match error {
                Error::InvalidArgument(list) if list.starts_with("there is no field") => {
                    Error::InvalidArgument(format!("{list}, and in a search score, captures, snippet"))
                }
                other => other,
            })?),
        })
    }

    fn value(&self, hit: &Hit) -> Result<Value> {
        Ok(match self {
            Column::Score => rounded(hit.score.into()),
            Column::Captures => hit.captures.into(),
            Column::Snippet => hit.snippet()?.to_string().into(),
            Column::Field(field) => hit.capture.field(field)?,
        })
    }
}

/// A word that every page has scores very little, and gets more places.
fn rounded(score: f64) -> Value {
    let scale = if score < 0.1 { 1e8 } else { 1e4 };
    ((score * scale).round() / scale).into()
}

pub fn search(arguments: &SearchArguments, console: &Console) -> Result<Outcome> {
    let names: Vec<String> = arguments
        .fields
        .iter()
        .flat_map(|list| split_fields(list))
        .map(|name| name.trim().to_owned())
        .collect();
    let columns: Vec<Column> = names.iter().map(|name| Column::named(name)).collect::<Result<_>>()?;
    let query = arguments.selection.to_query()?;
    query.clone().text(&arguments.words).check()?;
    let search = Search::new(&arguments.words).every_capture(arguments.every_capture);
    let mut hits = search.run(&arguments.source.open(console)?, &query)?.peekable();
    if hits.peek().is_none() {
        console.say("No captures match.");
    }
    let is_list =
        arguments.format.is_none() && names == ["score", "timestamp", "captures", "url", "title", "snippet"];
    let format = arguments.format.as_deref().map_or(Ok(Format::Table), str::parse)?;
    let mut rows = (!is_list).then(|| RowWriter::with_columns(console::output(), format, names));
    while hits.peek().is_some() {
        let batch: Vec<Hit> = hits.by_ref().take(HITS_AT_ONCE).collect::<Result<_>>()?;
        let row_of = |hit: Hit| columns.iter().map(|column| column.value(&hit)).collect::<Result<Vec<_>>>();
        for row in batch.into_par_iter().map(row_of).collect::<Result<Vec<_>>>()? {
            rows.as_mut().map_or_else(|| list(&row), |rows| rows.write_values(&row))?;
        }
    }
    rows.map(RowWriter::finish).transpose().map(|_| Outcome::Done)
}

/// Writes the usual fields as a search engine would, since a snippet is too long for a table.
fn list(row: &[Value]) -> Result<()> {
    let [_, time, captures, url, title, snippet] = row else { return Ok(()) };
    let text = |value: &Value| warcstore::printable(value.as_str().unwrap_or_default()).into_owned();
    let (captures, title) = (counted(captures.as_u64().unwrap_or(1), "capture", "captures"), text(title));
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

    /// What to group by: year, month, or a field such as url, host or domain
    #[arg(long, value_name = "FIELD", default_value = "url")]
    by: String,

    /// How many words to give for each group
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,

    /// Count the forms of a word as one, by the rules of each page's language
    #[arg(long)]
    stem: bool,

    /// How to write the rows
    #[arg(long, default_value = "table", value_parser = ["table", "jsonl", "csv"])]
    format: String,
}

pub fn terms(arguments: &TermsArguments, console: &Console) -> Result<Outcome> {
    let (query, source) = (arguments.selection.to_query()?, arguments.source.open(console)?);
    console.busy("counting words");
    let terms = Terms::by(&arguments.by).top(arguments.top).stem(arguments.stem).run(&source, &query)?;
    console.finish();
    let names = [arguments.by.trim(), "term", "count", "score"].map(str::to_owned).into();
    let mut rows = RowWriter::with_columns(console::output(), arguments.format.parse()?, names);
    for term in terms {
        rows.write_values(&[term.group.into(), term.term.into(), term.count.into(), rounded(term.score)])?;
    }
    rows.finish().map(|_| Outcome::Done)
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

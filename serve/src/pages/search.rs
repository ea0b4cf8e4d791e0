//! Searching, and downloading what was found.

use axum::http::StatusCode;
use maud::{Markup, html};
use warcstore_export::{Export, ExportFormat};
use warcstore_format::Result;
use warcstore_query::{Capture, Query};

use super::hits::hits;
use super::{PAGE_ROWS, counted, empty, grouped, page, pager, with_urls};
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Reply, Request, form_encoded};

const OPTIONS: [&str; 5] = ["match", "from", "to", "mime", "status"];
/// These are set by a click on a facet, and are fields that must have the value.
const FACETS: [&str; 2] = ["domain", "language"];
const MATCHES: [(&str, &str); 5] = [
    ("", "As written"),
    ("exact", "This URL"),
    ("prefix", "Starts with"),
    ("host", "Host"),
    ("domain", "Domain"),
];
/// Results are counted this far past the page that is shown.
const COUNTED_ROWS: usize = 10_000;

/// The words that are searched for, unless the box is blank.
fn words_of(request: &Request) -> Option<&str> {
    request.get("text").filter(|words| !words.trim().is_empty())
}

/// The selection with its words, and without them.
fn queries_of(request: &Request) -> Result<(Query, Query)> {
    let mut query = request.get("url").map_or_else(Query::all, Query::url);
    for name in OPTIONS {
        let values = request.all(name).filter(|_| name != "match" || request.get("url").is_some());
        query = values.fold(query, |query, value| query.option(name, value));
    }
    for name in FACETS {
        query = request.all(name).fold(query, |query, value| query.filter(&format!("{name}={value}")));
    }
    let whole = words_of(request).iter().fold(query.clone(), |query, words| query.text(words));
    whole.check().map(|()| (whole, query))
}

/// The parameters of the selection, with some changed or added. An empty value takes its parameter away.
fn parameters_with(request: &Request, changes: &[(&str, &str)]) -> String {
    let names = ["text", "url"].into_iter().chain(OPTIONS).chain(FACETS);
    let kept = names.filter(|name| changes.iter().all(|(changed, _)| changed != name));
    let all = kept
        .flat_map(|name| request.all(name).map(move |value| (name, value)))
        .chain(changes.iter().copied());
    let written = all
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name}={}", form_encoded(value)));
    written.collect::<Vec<_>>().join("&")
}

fn input(label: &str, name: &str, example: &str, value: Option<&str>) -> Markup {
    html! { label.long[["text", "url"].contains(&name)] { (label) input name=(name) value=[value] placeholder=(example) spellcheck="false" autocapitalize="off"; } }
}

fn form(view: &View, words: Option<&str>, url: Option<&str>, more: Markup) -> Markup {
    html! {
        form.card role="search" action={ (view.collection.root) "/search" } {
            (input("Words", "text", "words, \"a phrase\", OR, -not, prefix*", words))
            (input("URL, prefix or domain", "url", "example.com/a, example.com/a/* or *.example.com", url))
            (more)
            button.button { "Search" }
        }
    }
}

pub(super) fn short_form(view: &View) -> Markup {
    form(view, None, None, html! {})
}

pub(crate) fn search(view: &View, request: &Request) -> HttpResult {
    let more = html! {
        label { "Match" select name="match" { @for (value, label) in MATCHES {
            option value=(value) selected[request.get("match") == Some(value)] { (label) }
        } } }
        @for (label, name, example) in [("From", "from", "2008"), ("To", "to", "2012-06"), ("Type", "mime", "image/*"), ("Status", "status", "2xx")] {
            (input(label, name, example, request.get(name)))
        }
        @for name in FACETS { @for value in request.all(name) { input type="hidden" name=(name) value=(value); } }
    };
    let (status, found) = match queries_of(request) {
        Ok((_, query)) => (StatusCode::OK, results(view, request, &query)?),
        Err(mistake) => (
            StatusCode::BAD_REQUEST,
            html! { p.card.problem role="alert" { "This cannot be searched for: " (mistake.to_string()) "." } },
        ),
    };
    let narrowed = FACETS.into_iter().filter_map(|name| Some((name, request.get(name)?)));
    let content = html! {
        h1 { "Search" }
        (form(view, request.get("text"), request.get("url"), more))
        @for (name, value) in narrowed { p {
            "Only the " (name) " " bdi { (value) } ". "
            a href={ (view.collection.root) "/search?" (parameters_with(request, &[(name, "")])) } { "Show every " (name) }
        } }
        (found)
    };
    Ok(page(Some(view), words_of(request).or(request.get("url")).unwrap_or("Search"), content).status(status))
}

/// `query` is the selection without its words.
fn results(view: &View, request: &Request, query: &Query) -> HttpResult<Markup> {
    let (number, root) = (request.number::<u32>("page")?.unwrap_or(1).max(1) as usize, &view.collection.root);
    let path_with = |changes: &[(&str, &str)]| format!("{root}/search?{}", parameters_with(request, changes));
    let formats = [("csv", "CSV"), ("warc", "WARC")].into_iter().filter(|_| view.check_download().is_ok());
    let downloads = html! { @for (format, name) in formats {
        a.button.quiet href={ (root) "/download?" (parameters_with(request, &[("format", format)])) } { "Download " (name) }
    } };
    if let Some(words) = words_of(request) {
        return Ok(hits(view, words, query, number, &path_with, downloads)?);
    }
    let (first, mut rows, mut total) = ((number - 1) * PAGE_ROWS, Vec::<Capture>::new(), 0);
    for capture in view.source.query(query)?.take(first + COUNTED_ROWS + 1) {
        rows.extend(Some(capture?).filter(|_| (first..first + PAGE_ROWS).contains(&total)));
        total += 1;
    }
    Ok(html! {
        @if rows.is_empty() && total > 0 {
            (empty("This is past the last page", html! {
                a href=(path_with(&[])) { "Go to the first of " (counted(total as u64, "capture")) } "."
            }))
        } @else if rows.is_empty() {
            (empty("No captures match", html! {
                @match request.get("url").filter(|url| !url.contains('*') && request.get("match").is_none()) {
                    Some(url) => { "Try " a href={ (root) "/search?match=prefix&url=" (form_encoded(url)) } { "all that starts with this URL" } ", or fewer filters." }
                    None => { "Try fewer filters, or " a href={ (root) "/search" } { "list everything" } "." }
                }
            }))
        } @else {
            div.row {
                p role="status" {
                    @if total > first + COUNTED_ROWS { "More than " (grouped(total as u64 - 1)) " captures" } @else { (counted(total as u64, "capture")) }
                }
                (downloads)
            }
            div.card { (with_urls(view, rows)?) }
            (pager(number, total > first + PAGE_ROWS, |number| path_with(&[("page", &number.to_string())])))
        }
    })
}

pub(crate) fn download(view: View, request: &Request) -> HttpResult {
    view.check_download()?;
    let (format, content_type, name) = match request.get("format") {
        Some("csv") => (ExportFormat::Csv, "text/csv; charset=utf-8", "captures.csv"),
        Some("warc") => (ExportFormat::Warc, "application/gzip", "captures.warc.gz"),
        _ => return Err(HttpError::bad("the format must be csv or warc")),
    };
    let (query, _) = queries_of(request)?;
    let reply = Reply::new(content_type, move |output| {
        Ok(Export::new(format).write_to(&view.source, &query, output).map(drop)?)
    });
    // The default policy is removed, because its sandbox would stop a browser from saving the file.
    let disposition = format!("attachment; filename=\"{name}\"");
    Ok(reply.with("content-disposition", &disposition).without("content-security-policy"))
}

//! The web pages: plain HTML with no scripts, which all share one header and one style sheet.

mod capture;
mod history;
mod hits;
mod notices;
mod overview;
mod search;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use warcstore_format::{CaptureType, Result, Timestamp};
use warcstore_query::Capture;

use crate::collection::View;
use crate::http::{Reply, form_encoded};
use crate::timeline::path_to;

pub(crate) use capture::capture;
pub(crate) use history::history;
pub(crate) use notices::{blocked, error_page, home, no_body, not_captured};
pub(crate) use overview::overview;
pub(crate) use search::{download, search};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'";
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 8 8'%3E%3Cpath fill='%231f6fb2' d='M0 1h8v2H0zM1 4h6v4H1z'/%3E%3C/svg%3E";
const PAGE_ROWS: usize = 100;

fn page(view: Option<&View>, title: &str, content: Markup) -> Reply {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · warcstore" }
                link rel="icon" href=(ICON);
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header {
                    a.brand href="/" { "warcstore" }
                    @if let Some(view) = view {
                        nav aria-label="Collection" {
                            a href={ (view.collection.root) "/" } { (view.collection.name) }
                            a href={ (view.collection.root) "/search" } { "Search" }
                            @if view.may_sign_in() { a href="/?sign-in=1" { "Sign in" } }
                            @if let Some(user) = &view.visitor.user { span { "Signed in as " bdi { (user) } } }
                        }
                    }
                }
                main #content { (content) }
            }
        }
    };
    Reply::text("text/html; charset=utf-8", markup.into_string()).with("content-security-policy", POLICY)
}

pub(crate) fn readable(time: Timestamp) -> String {
    time.to_iso().replace('T', " ").replace('Z', "")
}

/// A count with its thousands separated, such as "12,345".
fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(count), if count == 1 { "" } else { "s" })
}

fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// The style that fills a bar to `count` of `most`.
fn share(count: u64, most: u64) -> String {
    format!("--share:{}%", (count * 100).div_ceil(most.max(1)))
}

/// The path of a capture's details page. The file and offset tell apart captures of one URL in the same second.
pub(crate) fn capture_path(view: &View, capture: &Capture) -> String {
    let (url, file) = (form_encoded(&capture.url()), form_encoded(capture.filename()));
    let (time, offset) = (capture.time(), capture.offset());
    format!("{}/capture?url={url}&at={time}&file={file}&offset={offset}", view.collection.root)
}

fn empty(heading: &str, advice: Markup) -> Markup {
    html! { div.card.empty { h2 { (heading) } p { (advice) } } }
}

/// A table of captures, each with a note.
fn capture_table(view: &View, rows: &[(Capture, Markup)], note_heading: &str) -> Result<Markup> {
    Ok(html! {
        table.captures {
            thead { tr {
                th { "Captured (UTC)" } th { (note_heading) } th { "Status" } th { "Type" } th.number { "Stored" } th { "More" }
            } }
            tbody { @for (capture, note) in rows { tr {
                td.tight { a href=(path_to(view, capture, "")?) { (readable(capture.time())) } }
                td.wide { (note) }
                td { @if let Some(status) = capture.status() { span class={ "status s" (status / 100) } { (status) } } }
                td.muted {
                    (capture.mime().unwrap_or("no type"))
                    @if capture.capture_type() == CaptureType::Revisit { " " span.tag { "revisit" } }
                    @if capture.is_blocked() { " " span.tag { "blocked" } }
                }
                td.number.muted { (size(capture.length())) }
                td { a href=(capture_path(view, capture)) { "Details" } }
            } } }
        }
    })
}

fn with_urls(view: &View, captures: Vec<Capture>) -> Result<Markup> {
    let linked = |capture: Capture| {
        let link = html! { a href=(view.path_of("*", &capture.url())) title="Its history" { bdi { (capture.url()) } } };
        (capture, link)
    };
    capture_table(view, &captures.into_iter().map(linked).collect::<Vec<_>>(), "URL")
}

/// Links to the pages beside `page`, which counts from 1.
fn pager(page: usize, has_more: bool, path_of: impl Fn(usize) -> String) -> Markup {
    html! {
        @if page > 1 || has_more {
            nav.pager aria-label="Pages" {
                @if page > 1 { a.button.quiet rel="prev" href=(path_of(page - 1)) { "← Previous" } }
                span.muted { "Page " (page) }
                @if has_more { a.button.quiet rel="next" href=(path_of(page + 1)) { "Next →" } }
            }
        }
    }
}

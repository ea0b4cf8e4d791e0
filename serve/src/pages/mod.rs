//! The web pages: plain HTML, with one header, one style sheet and one small script that they can do without.

mod capture;
mod charts;
mod compare;
mod crawl;
mod facets;
mod history;
mod hits;
mod notices;
mod overview;
mod search;
mod selection;

use std::sync::LazyLock;

use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use warcstore_format::{CaptureType, Result, Timestamp};
use warcstore_query::Capture;

use crate::collection::{Collection, View};
use crate::http::{HttpResult, Reply, Request, Visitor, form_encoded};
use crate::timeline::{exact_path, path_to};

pub(crate) use capture::capture;
pub(crate) use compare::compare;
pub(crate) use crawl::crawl;
pub(crate) use history::history;
pub(crate) use notices::{blocked, blocked_notice, error_page, no_body, no_body_notice, not_captured};
pub(crate) use overview::{home, overview};
pub(crate) use search::{download, search};

const SCRIPT: &str = include_str!("script.js");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 8 8'%3E%3Cpath fill='%231f6fb2' d='M0 1h8v2H0zM1 4h6v4H1z'/%3E%3C/svg%3E";
const PAGE_ROWS: usize = 100;

/// A whole page. `sources` are the directives of its content security policy that say what else it may load.
pub(crate) fn document(title: &str, sources: &str, body: Markup) -> Reply {
    static SCRIPT_HASH: LazyLock<String> =
        LazyLock::new(|| data_encoding::BASE64.encode(&Sha256::digest(SCRIPT)));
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
            body { (body) script type="module" { (PreEscaped(SCRIPT)) } }
        }
    };
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'; form-action 'self'; base-uri 'none'; {sources}",
        *SCRIPT_HASH
    );
    Reply::text("text/html; charset=utf-8", markup.into_string()).with("content-security-policy", &policy)
}

fn page_with(navigation: Markup, title: &str, content: Markup) -> Reply {
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        header { a.brand href="/" { "warcstore" } (navigation) }
        main #content { (content) }
    };
    document(title, "img-src 'self' data:", body)
}

fn navigation(collection: &Collection, visitor: &Visitor, sign_in_path: Option<String>) -> Markup {
    html! {
        nav aria-label="Collection" {
            a href={ (collection.root) "/" } { (collection.name) }
            a href={ (collection.root) "/search" } { "Search" }
            @if let Some(path) = sign_in_path { a href=(path) { "Sign in" } }
        }
        (account(visitor))
    }
}

fn account(visitor: &Visitor) -> Markup {
    html! {
        @if let Some(user) = &visitor.user { span { "Signed in as " bdi { (user) } } }
        (sign_out_button(visitor))
    }
}

pub(crate) fn sign_out_button(visitor: &Visitor) -> Markup {
    html! { @if visitor.has_session { form.sign-out method="post" action="/" { button name="sign-out" value="1" { "Sign out" } } } }
}

/// `next` is the path that the reader then returns to.
pub(crate) fn sign_in_form(next: &str, was_wrong: bool) -> Reply {
    let content = html! { form.card.stack.sign-in method="post" action="/" {
        h1 { "Sign in" }
        @if was_wrong { p.problem role="alert" { "The name or the password is wrong." } }
        label { "Name" input name="name" autocomplete="username" autocapitalize="off" spellcheck="false" autofocus; }
        label { "Password" input type="password" name="password" autocomplete="current-password" required; }
        input type="hidden" name="next" value=(next);
        button.button { "Sign in" }
    } };
    page_with(html! {}, "Sign in", content).status(StatusCode::UNAUTHORIZED).with("cache-control", "no-store")
}

fn page(view: &View, title: &str, content: Markup) -> Reply {
    page_with(navigation(&view.collection, &view.visitor, view.sign_in_path()), title, content)
}

/// What an empty collection says in place of results.
fn how_to_fill(view: &View) -> Markup {
    let path = view.collection.path.canonicalize().ok().filter(|_| view.is_private());
    let path = path.and_then(|path| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned()));
    let advice = html! { @if view.collection.is_index() { "Its index has no lines." } @else {
        "Add archives with " code { "warcstore ingest " (path.as_deref().unwrap_or("STORE")) " FOLDER" }
        @if path.is_none() { ", where STORE is the path that the server was started with" }
        ". They show here within seconds."
    } };
    empty("No captures yet", advice)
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

/// The path of a capture's details page. The id tells apart captures of one URL in the same second.
pub(crate) fn capture_path(view: &View, capture: &Capture) -> String {
    let url = form_encoded(&capture.url());
    format!("{}/capture?url={url}&at={}&id={}", view.collection.root, capture.time(), capture.id())
}

pub(crate) fn empty(heading: &str, advice: Markup) -> Markup {
    html! { div.card.empty { h2 { (heading) } p { (advice) } } }
}

/// A table of captures, each with the path that replays it and a note.
fn capture_table(view: &View, rows: &[(Capture, String, Markup)], note_heading: &str) -> Markup {
    html! {
        table.captures {
            thead { tr {
                th { "Captured (UTC)" } th { (note_heading) } th { "Status" } th { "Type" } th.number { "Stored" } th { "More" }
            } }
            tbody { @for (capture, path, note) in rows { tr {
                td.tight { a href=(path) { (readable(capture.time())) } }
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
    }
}

fn with_urls(view: &View, captures: Vec<Capture>) -> Result<Markup> {
    let linked = |capture: Capture| {
        let link = html! { a href=(view.path_of("*", &capture.url())) title="Its history" { bdi { (capture.url()) } } };
        let path_to = if capture.redirect().is_some() { exact_path } else { path_to };
        path_to(view, &capture, "").map(|path| (capture, path, link))
    };
    Ok(capture_table(view, &captures.into_iter().map(linked).collect::<Result<Vec<_>>>()?, "URL"))
}

/// Links to the pages beside `page`, which counts from 1. `pages` is their number, if that is known.
fn pager(page: usize, pages: Option<usize>, has_more: bool, path_of: impl Fn(usize) -> String) -> Markup {
    html! {
        @if page > 1 || has_more {
            nav.pager aria-label="Pages" {
                @if page > 1 { a.button.quiet rel="prev" href=(path_of(page - 1)) { "← Previous" } }
                span.muted { "Page " (grouped(page as u64)) @if let Some(pages) = pages { " of " (grouped(pages as u64)) } }
                @if has_more { a.button.quiet rel="next" href=(path_of(page + 1)) { "Next →" } }
            }
        }
    }
}

/// One page of a list of `total` rows, with links to the others above it and below it.
fn paged(page: usize, total: usize, path_of: impl Fn(usize) -> String, list: Markup) -> Markup {
    let pages = total.div_ceil(PAGE_ROWS);
    let links = pager(page, Some(pages), page < pages, path_of);
    html! { (links) (list) (links) }
}

fn page_number(request: &Request) -> HttpResult<usize> {
    Ok(request.number::<u32>("page")?.unwrap_or(1).max(1) as usize)
}

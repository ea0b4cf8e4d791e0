//! The small pages: the list of collections, and what is shown in place of a capture.

use std::sync::Arc;

use axum::http::StatusCode;
use maud::html;
use warcstore_format::{Result, Timestamp};
use warcstore_query::{Capture, Match, Query};

use super::{capture_path, empty, page, readable, with_urls};
use crate::collection::{Collection, View, exactly};
use crate::http::{HttpError, HttpResult, Reply};

const SUGGESTIONS: u64 = 10;

pub(crate) fn home(collections: &[Arc<Collection>]) -> Reply {
    if let [only] = collections {
        return Reply::redirect(&format!("{}/", only.root));
    }
    let content = html! {
        h1 { "Collections" }
        div.grid { @for collection in collections {
            a.card href={ (collection.root) "/" } { b { (collection.name) } }
        } }
    };
    page(None, "Collections", content)
}

pub(crate) fn error_page(error: &HttpError) -> Reply {
    let title = error.status.canonical_reason().unwrap_or("Error");
    let content = html! { h1 { (title) } p.card role="alert" { (error.message) } p { a href="/" { "Back to the start" } } };
    page(None, title, content).status(error.status)
}

pub(crate) fn no_body(view: &View, capture: &Capture) -> Reply {
    let advice = html! {
        "The crawler saw this URL on " (readable(capture.time())) ", but the record that holds its content is not in this collection. See "
        a href=(capture_path(view, capture)) { "its headers" } " or " a href=(view.path_of("*", &capture.url())) { "its other captures" } "."
    };
    let content =
        html! { h1 { bdi { (capture.url()) } } (empty("The content of this capture is missing", advice)) };
    page(Some(view), "Missing content", content).status(StatusCode::NOT_FOUND)
}

pub(crate) fn blocked(view: &View, capture: &Capture) -> Reply {
    let advice = html! {
        "It was captured on " (readable(capture.time())) ", but this archive restricts access to it. See "
        a href=(view.path_of("*", &capture.url())) { "its other captures" }
        @if view.may_sign_in() { ", or " a href="/?sign-in=1" { "sign in" } } "."
    };
    let content = html! { h1 { bdi { (capture.url()) } } (empty("This capture is blocked", advice)) };
    page(Some(view), "Blocked", content).status(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS)
}

/// URLs like this one: with another query string, in its folder, on its host, or in its domain.
fn nearby(view: &View, url: &str, time: Timestamp) -> Result<Vec<Capture>> {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let parent = path.trim_end_matches('/').rsplit_once('/').map(|(folder, _)| folder);
    let folder = parent.filter(|folder| !folder.ends_with('/'));
    let scope = |url: &str, matching| Query::url(url).matching(matching).latest().limit(SUGGESTIONS);
    let prefixes = std::iter::once(path).chain(folder).map(|prefix| scope(prefix, Match::Prefix));
    let queries = prefixes.chain([Match::Host, Match::Domain].map(|matching| scope(url, matching)));
    for query in queries.filter(|query| query.check().is_ok()) {
        let nearest = view.source.query(&query)?.filter_map(|latest| {
            latest.and_then(|latest| view.source.first(&exactly(&latest.url()).closest(time))).transpose()
        });
        let found: Vec<Capture> = nearest.collect::<Result<_>>()?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

pub(crate) fn not_captured(view: &View, url: &str, time: Timestamp) -> HttpResult {
    let (found, has_captures) = (nearby(view, url, time)?, view.source.first(&exactly(url))?.is_some());
    let heading = if has_captures {
        "This URL was captured only as a redirect that leads back to it, or as “not modified”"
    } else {
        "This URL was not captured"
    };
    let content = html! {
        h1 { bdi { (url) } }
        (empty(heading, html! {
            @if found.is_empty() { "Nothing else from its site is here either. " }
            a href={ (view.collection.root) "/search" } { "Search the collection" }
        }))
        @if !found.is_empty() { section.card { h2 { "Captured nearby" } (with_urls(view, found)?) } }
    };
    Ok(page(Some(view), "Not captured", content).status(StatusCode::NOT_FOUND))
}

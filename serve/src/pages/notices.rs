//! What is shown in place of a capture or a page.

use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, html};
use warcstore_crawl::FetchQuery;
use warcstore_format::post::METHOD_PARAMETER;
use warcstore_format::{Result, Timestamp};
use warcstore_query::{Capture, Match, Query};

use super::crawl::reason_in_log;
use super::{capture_path, empty, how_to_fill, navigation, page, page_with, readable, with_urls};
use crate::collection::{Collection, View, exactly};
use crate::http::{Destination, HttpError, HttpResult, Reply, Request};

const SUGGESTIONS: usize = 10;

/// A line of text for a frame of an archived page, in which a page of ours would be out of place.
fn in_frame(text: &str) -> Reply {
    let style = "margin:8px;color:#5b6875;font:13px system-ui,sans-serif;overflow-wrap:anywhere";
    let policy = "default-src 'none'; style-src 'unsafe-inline'";
    Reply::text("text/html; charset=utf-8", html! { (DOCTYPE) p style=(style) { (text) } }.into_string())
        .with("content-security-policy", policy)
}

fn notice(view: &View, title: &str, url: &str, content: Markup) -> Reply {
    match view.destination {
        Destination::Frame => in_frame(&format!("{title}: {url}")),
        _ => page(view, title, html! { h1 { bdi { (url) } } (content) }),
    }
}

pub(crate) fn error_page(error: &HttpError, request: &Request, collection: Option<&Collection>) -> Reply {
    if request.destination() == Destination::Frame {
        return in_frame(&error.message).status(error.status);
    }
    let title = error.status.canonical_reason().unwrap_or("Error");
    let content = html! { h1 { (title) } p.card role="alert" { (error.message) } p { a href="/" { "Back to the start" } } };
    let links = collection.map(|collection| navigation(collection, &request.visitor, None));
    page_with(links.unwrap_or_default(), title, content).status(error.status)
}

pub(crate) fn no_body_notice(view: &View, capture: &Capture) -> Markup {
    let advice = html! {
        "The crawler saw this URL on " (readable(capture.time())) ", but the record that holds its content is not in this collection. See "
        a href=(capture_path(view, capture)) { "its headers" } " or " a href=(view.path_of("*", &capture.url())) { "its other captures" } "."
    };
    empty("The content of this capture is missing", advice)
}

pub(crate) fn no_body(view: &View, capture: &Capture) -> Reply {
    notice(view, "Missing content", &capture.url(), no_body_notice(view, capture))
        .status(StatusCode::NOT_FOUND)
}

pub(crate) fn blocked_notice(view: &View, capture: &Capture) -> Markup {
    let advice = html! {
        "It was captured on " (readable(capture.time())) ", but this archive restricts access to it. See "
        a href=(view.path_of("*", &capture.url())) { "its other captures" }
        @if let Some(path) = view.sign_in_path() { ", or " a href=(path) { "sign in" } } "."
    };
    empty("This capture is blocked", advice)
}

pub(crate) fn blocked(view: &View, capture: &Capture) -> Reply {
    let reply = notice(view, "Blocked", &capture.url(), blocked_notice(view, capture));
    reply.status(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS)
}

/// URLs like this one: first with another query string, then the pages of its folder, host or domain, then the rest.
fn nearby(view: &View, url: &str, time: Timestamp) -> Result<Vec<Capture>> {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let parent = path.trim_end_matches('/').rsplit_once('/').map(|(folder, _)| folder);
    let folder = parent.filter(|folder| !folder.ends_with('/'));
    let scope = |url: &str, matching| Query::url(url).matching(matching);
    let prefixes = std::iter::once(path).chain(folder).map(|prefix| scope(prefix, Match::Prefix));
    let around: Vec<_> =
        prefixes.chain([Match::Host, Match::Domain].map(|matching| scope(url, matching))).collect();
    let pages =
        around.iter().map(|query| query.clone().mime("text/html,application/xhtml+xml").status("2xx"));
    let queries = [exactly(path), scope(&format!("{path}?"), Match::Prefix)]
        .into_iter()
        .chain(pages)
        .chain(around.clone());
    let mut found: Vec<Capture> = Vec::new();
    for query in queries.filter(|query| query.check().is_ok()) {
        let wanted = if found.len() < SUGGESTIONS { SUGGESTIONS as u64 } else { break };
        for latest in view.source.query(&query.latest().limit(wanted))? {
            let latest = latest?;
            if found.len() < SUGGESTIONS && found.iter().all(|known| known.urlkey() != latest.urlkey()) {
                found.extend(view.source.first(&exactly(&latest.url()).closest(time))?);
            }
        }
    }
    Ok(found)
}

pub(crate) fn not_captured(view: &View, url: &str, time: Timestamp) -> HttpResult {
    if view.is_empty()? {
        return Ok(notice(view, "Not captured", url, how_to_fill(view)).status(StatusCode::NOT_FOUND));
    }
    let found = if view.destination == Destination::Frame { Vec::new() } else { nearby(view, url, time)? };
    let heading = if view.source.first(&exactly(url))?.is_some() {
        "This URL was captured only as a redirect that leads back to it, or as “not modified”"
    } else if url.contains(METHOD_PARAMETER) {
        "The answer to this form was not captured"
    } else {
        "This URL was not captured"
    };
    let fetch = FetchQuery::new(exactly(url))?.last(&view.source)?;
    let content = html! {
        (empty(heading, html! {
            @if let Some(fetch) = &fetch { (reason_in_log(view, fetch)) " " }
            @if url.contains('?') { "A form or a search of an archived site works only if the crawler sent the very same one. " }
            @if found.is_empty() { "Nothing else from its site is here either. " }
            a href={ (view.collection.root) "/search" } { "Search the collection" }
        }))
        @if !found.is_empty() { section.card { h2 { "Captured nearby" } (with_urls(view, found)?) } }
    };
    Ok(notice(view, "Not captured", url, content).status(StatusCode::NOT_FOUND))
}

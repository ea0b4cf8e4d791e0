//! Which handler answers which path.

use std::sync::Arc;

use axum::http::{Method, Response, StatusCode};
use bytes::Bytes;

use crate::cdx::{self, Dialect};
use crate::collection::View;
use crate::reply::{Outcome, Refusal};
use crate::request::{Request, decoded};
use crate::server::App;
use crate::worker::Patience;
use crate::{files, memento, pages, replay, xml};

pub(crate) fn route(app: &App, request: &Request, patience: &Arc<Patience>) -> Outcome {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this server is read-only"));
    }
    let target = request.target().strip_prefix('/').unwrap_or_default();
    let (name, rest) = target.split_at(target.find(['/', '?']).unwrap_or(target.len()));
    let Some(collection) = app.collections.iter().find(|collection| collection.name == decoded(name)) else {
        return match name {
            "" => Ok(pages::home(&app.collections)),
            _ => Err(Refusal::not_found(format!("there is no collection named {:?}", decoded(name)))),
        };
    };
    // An archived URL keeps its own query string, so `rest` does.
    let (view, rest) = (
        View::new(collection, request.origin(), app.access.passes, patience),
        rest.strip_prefix('/').unwrap_or(rest),
    );
    let path = rest.split('?').next().unwrap_or_default();
    match path {
        "xmlquery" => Ok(xml::answer(view, request)),
        "" | "cdx" if request.get("q").is_some() => Ok(xml::answer(view, request)),
        "" => pages::overview(&view),
        "cdx" => cdx::answer(view, request, Dialect::Pywb),
        "cdx/search/cdx" => cdx::answer(view, request, Dialect::InternetArchive),
        "search" => pages::search(&view, request),
        "download" => pages::download(view, request),
        "capture" => pages::capture(&view, request),
        _ if let Some(name) = path.strip_prefix("warcs/") => files::answer(&view, request, &decoded(name)),
        _ if let Some(url) = rest.strip_prefix("timemap/link/") => memento::time_map(view, archived_url(url)),
        _ if path.starts_with("timemap/") => {
            Err(Refusal::not_found("a TimeMap is at timemap/link/URL; for other formats, use cdx?url=URL"))
        }
        _ if let Some(url) = rest.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("*/") => {
            pages::history(&view, &archived_url(url), None)
        }
        _ if let Some((page, url)) = rest.strip_prefix("history/").and_then(|rest| rest.split_once('/')) => {
            pages::history(&view, &archived_url(url), page.parse().ok())
        }
        _ if let Some((when, url)) = rest.split_once('/')
            && let Some(wanted) = replay::Wanted::parse(when)? =>
        {
            replay::answer(view, request, &wanted, &archived_url(url))
        }
        _ => memento::time_gate(&view, request, &archived_url(rest)),
    }
}

/// Whether a request is for index rows of one URL, with no regular expression to compile.
pub(crate) fn is_look_up(request: &Request) -> bool {
    let path = request.target().split_once('?').and_then(|(path, _)| path.splitn(3, '/').nth(2));
    matches!(path, Some("cdx" | "cdx/search/cdx"))
        && request.get("url").is_some_and(|url| !url.contains('*'))
        && matches!(request.get("matchType"), None | Some("exact"))
        && request.get("filter").is_none()
}

/// cdx_toolkit encodes the whole URL, colon and all.
fn archived_url(text: &str) -> String {
    let after_scheme = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    if after_scheme.starts_with("%3A") || after_scheme.starts_with("%3a") {
        decoded(text)
    } else {
        text.to_owned()
    }
}

/// A refusal as a page for a browser, and as JSON for any other client.
pub(crate) fn explain(request: &Request, refusal: Refusal) -> Response<Bytes> {
    let is_browser = request.header("accept").is_some_and(|accepted| accepted.contains("text/html"));
    if request.get("op").is_some() && request.target().split('/').nth(2) == Some("warcs") {
        files::remote_exception(&refusal).into_response()
    } else if is_browser && request.method() == Method::GET {
        pages::refusal(&refusal).into_response()
    } else {
        refusal.into_response()
    }
}

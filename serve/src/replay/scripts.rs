//! Replay with scripts, which Webrecorder's service worker does on a second origin.
//!
//! That origin has the worker, a page that starts it, and captures as they are. It has none of our pages, and never asks
//! for a password.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Response, StatusCode};
use bytes::Bytes;
use maud::{DOCTYPE, PreEscaped, html};
use warcstore_format::Timestamp;
use warcstore_query::{Capture, CaptureResponse};

use super::body::{ReplayedBody, sendable_status};
use super::content::{Content, Shown};
use super::noting_fuzziness;
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Reply, Request, form_encoded};
use crate::timeline::ReplayTarget;

/// Archived scripts may do anything but reach another server.
const POLICY: &str =
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; object-src 'none'";

/// The address of the page that starts the worker. Its orders are in the fragment, which no log sees.
pub(super) fn starter_url(view: &View, origin: &str, capture: &Capture) -> String {
    let url = warcstore_format::browser_url(&capture.url()).map_or(capture.url().into_owned(), String::from);
    let [ticket, url, policy] = [&*view.ticket(), &url, POLICY].map(form_encoded);
    format!("{origin}/#ticket={ticket}&time={}&url={url}&policy={policy}", capture.time())
}

pub(crate) fn starter() -> Reply {
    let style = "html, body, iframe { display: block; width: 100%; height: 100%; margin: 0; border: 0; background: #fff }";
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        title { "Replay with scripts" }
        style { (style) }
        body { script type="module" { (PreEscaped(include_str!("starter.js"))) } }
    };
    Reply::text("text/html; charset=utf-8", page.into_string()).with("content-security-policy", POLICY)
}

/// All connections share the one copy of the script.
pub(crate) fn worker(script: &Arc<[u8]>) -> Response<Body> {
    let reply = Reply::text("text/javascript", String::new()).with("content-security-policy", POLICY);
    reply.head.map(|()| Bytes::from_owner(Arc::clone(script)).into())
}

/// Gives the worker a capture, which it rewrites itself.
pub(crate) fn answer_worker(view: View, request: &Request) -> HttpResult {
    let wanted = ReplayTarget::parse(request.segment(1))?.filter(|wanted| wanted.modifier == "id_");
    // An archived script must not become a service worker, which would outlive the page.
    let wanted = wanted.filter(|_| request.header("service-worker").is_none());
    let wanted = wanted.ok_or_else(|| HttpError::not_found("there is no such path"))?;
    let is_page = request.header("accept").is_some_and(|accepted| accepted.contains("text/html"));
    let wanted = ReplayTarget { modifier: if is_page { "mp_" } else { "oe_" }, ..wanted };
    let url = request.url_from(2);
    let Some((capture, is_fuzzy)) = wanted.find_loosely(&view, &url)? else {
        view.note_url(&url, Some(wanted.time.min(Timestamp::now())));
        return Ok(refusal(StatusCode::NOT_FOUND, format!("This URL was not captured: {url}")));
    };
    view.note_capture(&capture);
    let response = capture.response()?;
    let reply = if capture.is_blocked() {
        return Ok(refusal(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, "This capture is blocked.".to_owned()));
    } else if let Some(target) = response.destination() {
        // A real redirect would be followed before the worker saw it.
        Reply::text("text/plain", String::new())
            .with("x-redirect-status", sendable_status(&response).as_str())
            .with("x-orig-location", target.as_str())
    } else if let Some((body, bytes)) = ReplayedBody::open(&capture, false)? {
        match Content::open(&capture, bytes, "id_")?.shown(&view, None)? {
            Shown::Unchanged(content_type, bytes) => body.unchanged(request, &content_type, bytes)?,
            Shown::Rewritten(reply) => reply,
        }
    } else {
        return Ok(refusal(StatusCode::NOT_FOUND, "The content of this capture is missing.".to_owned()));
    };
    // Old sites serve their scripts under any type.
    let reply = reply.without("x-content-type-options").with("cache-control", "no-store");
    Ok(noting_fuzziness(reply, &capture, is_fuzzy).with("memento-datetime", &capture.time().to_http_date()))
}

fn refusal(status: StatusCode, text: String) -> Reply {
    Reply::text("text/plain; charset=utf-8", text).status(status)
}

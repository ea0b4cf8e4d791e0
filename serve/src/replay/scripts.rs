//! Replay with scripts, which Webrecorder's service worker does on a second origin.
//!
//! That origin has the worker, a page that starts it, and captures as they are. It has none of our pages, and never asks
//! for a password.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Response, StatusCode};
use bytes::Bytes;
use lol_html::element;
use lol_html::html_content::ContentType;
use maud::{DOCTYPE, PreEscaped, html};
use warcstore_format::Timestamp;
use warcstore_query::{Capture, CaptureResponse};

use super::body::{ReplayedBody, sendable_status};
use super::content::{Content, HTML, PDF, Shown};
use super::noting_fuzziness;
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Reply, Request, form_encoded};
use crate::timeline::{ReplayTarget, permanent_route};
use warcstore_export::rewrite::{lenient_settings, rewrite};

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
    // A script may ask for HTML too, but only a window or a frame asks for XHTML beside it.
    let is_navigation =
        is_page && request.header("accept").is_some_and(|accepted| accepted.contains("xhtml+xml"));
    let url = request.url_from(2);
    let refusal = |status: StatusCode, text: &str| {
        let reply = if is_navigation {
            let page =
                html! { (PreEscaped(label(&wanted.time.to_string(), &url, false))) (DOCTYPE) p { (text) } };
            Reply::text(HTML, page.into_string())
        } else {
            Reply::text("text/plain; charset=utf-8", text.to_owned())
        };
        Ok(reply.status(status))
    };
    let Some((capture, is_fuzzy)) = wanted.find_loosely(&view, &url)? else {
        view.note_url(&url, Some(wanted.time.min(Timestamp::now())));
        return refusal(StatusCode::NOT_FOUND, &format!("This URL was not captured: {url}"));
    };
    view.note_capture(&capture);
    let response = capture.response()?;
    let reply = if capture.is_blocked() {
        return refusal(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, "This capture is blocked.");
    } else if let Some(target) = response.destination() {
        // A real redirect would be followed before the worker saw it.
        Reply::text("text/plain", String::new())
            .with("x-redirect-status", sendable_status(&response).as_str())
            .with("x-orig-location", target.as_str())
    } else if let Some((body, bytes)) = ReplayedBody::open(&capture, false)? {
        let content = Content::open(&capture, bytes, "id_")?;
        if is_navigation && content.is_html() {
            page_for_worker(&capture, content)?.status(body.status)
        } else if is_navigation && content.mime == Some(PDF) {
            // Browsers show no PDF in a sandbox.
            return refusal(StatusCode::OK, "Stop the scripts to see this PDF.");
        } else {
            match content.shown(&view, None)? {
                Shown::Unchanged(content_type, bytes) => body.unchanged(request, &content_type, bytes)?,
                Shown::Rewritten(reply) => reply,
            }
        }
    } else {
        return refusal(StatusCode::NOT_FOUND, "The content of this capture is missing.");
    };
    // Old sites serve their scripts under any type.
    let reply = reply.without("x-content-type-options").with("cache-control", "no-store");
    Ok(noting_fuzziness(reply, &capture, is_fuzzy).with("memento-datetime", &capture.time().to_http_date()))
}

/// A comment for the start of a page, by which `starter.js` learns what the frame shows. Unless that `is_page`, the reader is taken
/// to the same route without scripts, which can show or explain anything.
fn label(route: &str, url: &str, is_page: bool) -> String {
    format!("<!--warcstore route={route}&url={}&is_page={is_page} -->", form_encoded(url).replace('-', "%2D"))
}

/// A page in UTF-8, which is the one encoding that the worker always gets right.
fn page_for_worker(capture: &Capture, content: Content<'_>) -> HttpResult {
    let label = label(&permanent_route(capture), &capture.url(), true);
    let encoding = content.encoding()?;
    let mut page = content.into_bytes();
    Ok(Reply::new(HTML, move |output| {
        output.write_all(label.as_bytes())?;
        // The worker makes an `embed` into an `iframe`, which swallows the rest of the page unless it is closed.
        let settings = lenient_settings().append_element_content_handler(element!("embed", |embed| {
            embed.after("</embed>", ContentType::Html);
            Ok(())
        }));
        Ok(rewrite(&mut page, encoding, settings, output)?)
    }))
}

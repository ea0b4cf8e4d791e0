//! Giving an archived response to a browser.
//!
//! No archived script runs: a script can leave by navigating, which no content policy can stop.

mod addresses;
mod banner;
mod content;
mod html;

use axum::http::{HeaderName, HeaderValue, StatusCode};
use warcstore_format::Timestamp;
use warcstore_format::body::is_encoded;
use warcstore_format::text::header_text;
use warcstore_query::CaptureResponse;

use crate::collection::View;
use crate::http::{HttpError, HttpResult, Request};
use crate::pages;
use crate::protocol::memento;
use crate::timeline::{ReplayTarget, destination, path_to};

/// The content security policy for replay. It lacks `frame-ancestors`, since no value of that allows a sandboxed
/// parent.
const POLICY: &str = "sandbox allow-top-navigation-by-user-activation allow-downloads; default-src 'none'; \
    img-src 'self' data:; media-src 'self' data:; font-src 'self' data:; style-src 'self' data: 'unsafe-inline'; \
    frame-src 'self'; base-uri 'none'; form-action 'none'";

/// Clients refuse a response with very many or very long headers.
const MAX_ARCHIVED_HEADERS: usize = 60;
const MAX_ARCHIVED_HEADER_BYTES: usize = 2000;

const ENCODING_HEADERS: [&str; 3] = ["content-encoding", "transfer-encoding", "content-length"];

pub(crate) fn answer(view: View, request: &Request, wanted: &ReplayTarget, url: &str) -> HttpResult {
    let Some(capture) = wanted.find(&view, url)? else {
        view.note_url(url, Some(wanted.time.min(Timestamp::now())));
        let missing = |message: String| Err(HttpError::not_found(message));
        return match wanted.number {
            Some(number) => missing(format!("there is no capture number {number} of {url} in that second")),
            // A pass opens one URL, and so must not list others.
            None if request.visitor.has_pass => missing(format!("{url} was not captured")),
            None => pages::not_captured(&view, url, wanted.time),
        };
    };
    view.note_capture(&capture);
    if capture.is_blocked() {
        return Ok(pages::blocked(&view, &capture));
    }
    let response = capture.response()?;
    let Some(body) = capture.body_reader()? else { return Ok(pages::no_body(&view, &capture)) };
    let is_framed = matches!(request.header("sec-fetch-dest"), Some("iframe" | "frame"));
    let (is_page, target) = (wanted.modifier.is_empty(), destination(&response));
    let banner_url = (is_page && !is_framed && target.is_none()).then_some(url);
    let status = response.status().filter(|status| match status {
        // These statuses are replaced by 200, since they allow no body or would make the browser act on them.
        ..200 | 304 | 407 | 600.. => false,
        204 | 205 => banner_url.is_none(),
        _ => true,
    });
    let mut reply = content::reply(&view, &capture, body, wanted.modifier, banner_url)?
        .status(status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or(StatusCode::OK));
    if let Some(target) = target {
        let path_of = if request.visitor.has_pass { View::embedded_path } else { View::path_of };
        let route = format!("{}{}", capture.time(), wanted.modifier);
        reply = reply.with("location", &path_of(&view, route, target.as_str()));
    }
    let archived = capture.http_headers()?.unwrap_or_default();
    if let Some(range) = archived.get("content-range").filter(|_| status == Some(206)) {
        reply = reply.with("content-range", &header_text(range));
    }
    // The body is sent decoded, so the headers about its encoding would mislead clients that rebuild records from them.
    let is_outdated =
        |name: &str| is_encoded(&archived) && ENCODING_HEADERS.contains(&&*name.to_ascii_lowercase());
    let current = archived.iter().filter(|(name, _)| !is_outdated(name));
    let short = current.filter(|(name, value)| name.len() + value.len() < MAX_ARCHIVED_HEADER_BYTES);
    for (name, value) in short.take(MAX_ARCHIVED_HEADERS) {
        let value = HeaderValue::try_from(value.replace(char::is_control, " "));
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(format!("x-archive-orig-{name}")), value) {
            reply.head.headers_mut().append(name, value);
        }
    }
    // A sandboxed page has no origin, so every font is cross-origin to it and needs a CORS header to load.
    let is_font = request.header("sec-fetch-dest") == Some("font")
        || capture.mime().is_some_and(|mime| mime.contains("font"));
    Ok(if is_font { reply.with("access-control-allow-origin", "*") } else { reply }
        .with("content-security-policy", POLICY)
        .with("vary", "sec-fetch-dest")
        .with("x-dns-prefetch-control", "off")
        .with("referrer-policy", "no-referrer")
        .with("memento-datetime", &capture.time().to_http_date())
        .with("content-location", &format!("{}{}", view.origin, path_to(&view, &capture, wanted.modifier)?))
        .with("link", &memento::links(&view, &capture)?))
}

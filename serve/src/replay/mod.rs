//! Giving an archived response to a browser.
//!
//! No archived script runs: a script can leave by navigating, which no content policy can stop.

mod addresses;
mod banner;
mod choice;
mod html;

use std::io::{self, Cursor, Read};

use axum::http::{HeaderName, HeaderValue, StatusCode};

use warcstore_format::body::is_encoded;

use warcstore_format::text::header_text;
use warcstore_query::{Capture, encoding_of};

use addresses::Addresses;
use choice::destination;
pub(crate) use choice::{Wanted, choose, path_to};

use crate::collection::View;
use crate::memento;
use crate::pages;
use crate::reply::{Outcome, Reply};
use crate::request::Request;

const POLICY: &str = "sandbox allow-top-navigation-by-user-activation allow-downloads; default-src 'none'; \
    img-src 'self' data:; media-src 'self' data:; font-src 'self' data:; style-src 'self' data: 'unsafe-inline'; \
    frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors *";
/// The charset is found from this much of a page.
const SAMPLE_BYTES: u64 = 64 << 10;
/// A larger style sheet is not rewritten. The policy still keeps it from the live web.
const MAX_CSS_BYTES: u64 = 8 << 20;
/// Clients refuse a response with very many or very long headers.
const MAX_ARCHIVED_HEADERS: usize = 60;
const MAX_ARCHIVED_HEADER_BYTES: usize = 2000;

pub(crate) fn answer(view: View, request: &Request, wanted: &Wanted, url: &str) -> Outcome {
    let Some(capture) = wanted.find(&view, url)? else {
        return pages::not_captured(&view, url, wanted.time);
    };
    let response = capture.response()?;
    let Some(body) = capture.body_reader()? else { return Ok(pages::no_body(&view, &capture)) };
    let is_framed = matches!(request.header("sec-fetch-dest"), Some("iframe" | "frame"));
    let mut reply =
        with_body(&view, &capture, body, wanted.modifier, wanted.modifier.is_empty() && !is_framed)?;
    // These statuses allow no body, or would make a browser act on our behalf.
    let status = response.status().filter(|status| {
        ![0..200, 304..305, 407..408, 600..u16::MAX].iter().any(|range| range.contains(status))
    });
    reply =
        reply.status(status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or(StatusCode::OK));
    if let Some(target) = destination(&response) {
        reply = reply.with(
            "location",
            &view.path_of(format_args!("{}{}", capture.time(), wanted.modifier), target.as_str()),
        );
    }
    let archived = capture.http_headers()?.unwrap_or_default();
    if let Some(range) = archived.get("content-range").filter(|_| status == Some(206)) {
        reply = reply.with("content-range", &header_text(range));
    }
    // These describe an encoding that has been removed, and clients rebuild records from them.
    let is_outdated = |name: &str| {
        is_encoded(&archived)
            && ["content-encoding", "transfer-encoding", "content-length"]
                .contains(&&*name.to_ascii_lowercase())
    };
    for (name, value) in archived
        .iter()
        .filter(|(name, _)| !is_outdated(name))
        .filter(|(name, value)| name.len() + value.len() < MAX_ARCHIVED_HEADER_BYTES)
        .take(MAX_ARCHIVED_HEADERS)
    {
        let value = HeaderValue::try_from(value.replace(char::is_control, " "));
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(format!("x-archive-orig-{name}")), value) {
            reply.head.headers_mut().append(name, value);
        }
    }
    // A sandboxed page is of no origin, and a browser loads a font from another only if that allows it.
    let is_font = request.header("sec-fetch-dest") == Some("font")
        || capture.mime().is_some_and(|mime| mime.contains("font"));
    Ok(if is_font { reply.with("access-control-allow-origin", "*") } else { reply }
        .with("content-security-policy", POLICY)
        .with("vary", "sec-fetch-dest")
        .with("x-dns-prefetch-control", "off")
        .with("referrer-policy", "no-referrer")
        .with("memento-datetime", &capture.time().to_http_date())
        .with("content-location", &format!("{}{}", view.origin, path_to(&view, &capture, wanted.modifier)?))
        .with("link", &memento::links(&view, &capture)))
}

fn with_body(
    view: &View,
    capture: &Capture,
    mut body: impl Read + 'static,
    modifier: &str,
    has_banner: bool,
) -> Outcome {
    let (content_type, mut start) = (capture.content_type()?, Vec::new());
    let is_css = modifier != "id_" && (modifier == "cs_" || capture.mime() == Some("text/css"));
    (&mut body).take(if is_css { MAX_CSS_BYTES } else { SAMPLE_BYTES }).read_to_end(&mut start)?;
    let mime = capture
        .mime()
        .filter(|mime| mime.contains('/') && !mime.contains("unknown"))
        .or_else(|| warcstore_query::detect_mime(&start));
    let is_html = matches!(mime, Some("text/html" | "application/xhtml+xml"));
    let encoding =
        |start: &[u8]| encoding_of(start, is_html, content_type.as_deref(), capture.host().as_deref());
    if is_css && !is_html && (start.len() as u64) < MAX_CSS_BYTES {
        let css =
            Addresses::new(view, capture, encoding_rs::UTF_8).in_css(&encoding(&start).decode(&start).0);
        return Ok(Reply::text("text/css; charset=utf-8", css));
    } else if is_html && modifier != "id_" {
        let (addresses, banner) = (
            Addresses::new(view, capture, encoding(&start)),
            has_banner.then(|| banner::of(view, capture)).transpose()?,
        );
        let mut body = Cursor::new(start).chain(body);
        return Ok(Reply::new("text/html; charset=utf-8", move |output| {
            Ok(html::rewrite(&mut body, addresses, banner, output)?)
        }));
    }
    let declared = content_type
        .as_deref()
        .map(header_text)
        .filter(|text| mime.is_some_and(|mime| text.to_ascii_lowercase().starts_with(mime)));
    // A browser takes the last of several types, and a multipart one could hold a page with no policy.
    let is_plain = |text: &&str| !text.contains(',') && !text.to_ascii_lowercase().starts_with("multipart/");
    let content_type = declared
        .as_deref()
        .filter(is_plain)
        .or(mime.filter(is_plain))
        .unwrap_or("application/octet-stream")
        .to_owned();
    let mut body = Cursor::new(start).chain(body);
    Ok(Reply::new(&content_type, move |output| Ok(io::copy(&mut body, output).map(drop)?)))
}

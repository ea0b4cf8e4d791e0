//! Giving an archived response to a browser.
//!
//! No archived script runs on the server's own origin: a script can leave by navigating, which no content policy can stop.

mod banner;
mod body;
mod content;
mod frame;
mod place;
mod scripts;

pub(crate) use scripts::{answer_worker, starter, worker};

use axum::http::{HeaderName, HeaderValue, StatusCode};
use warcstore_format::Timestamp;
use warcstore_format::body::is_encoded;
use warcstore_query::{Capture, CaptureResponse};

use crate::collection::{View, escaped};
use crate::http::{Destination, HttpError, HttpResult, Reply, Request};
use crate::pages;
use crate::protocol::memento;
use crate::timeline::{ReplayTarget, WITH_SCRIPTS, path_to};
use body::{MAX_ARCHIVED_HEADER_BYTES, ReplayedBody, archived_header};
use content::{Content, Shown};

/// The content security policy for replay. It lacks `frame-ancestors`, since no value of that allows a sandboxed
/// parent.
const POLICY: &str = "sandbox allow-top-navigation-by-user-activation allow-downloads; default-src 'none'; \
    img-src 'self' data:; media-src 'self' data:; font-src 'self' data:; style-src 'self' data: 'unsafe-inline'; \
    frame-src 'self'; base-uri 'none'; form-action 'none'";

/// The same for a rewritten page in a browser. It keeps our origin, without which a browser loads no SVG sprite or mask.
/// That is safe only because the sandbox allows no script.
const PAGE_POLICY: &str = "sandbox allow-top-navigation-by-user-activation allow-downloads allow-same-origin allow-forms; \
    default-src 'self' data:; script-src 'none'; object-src 'none'; connect-src 'none'; style-src 'self' data: 'unsafe-inline'; \
    frame-src 'self'; base-uri 'none'; form-action 'self'";

/// Browsers show no PDF in a sandbox. Their viewers have an origin of their own.
const PDF_POLICY: &str = "script-src 'none'; form-action 'none'";

/// Clients refuse a response with very many or very long headers.
const MAX_ARCHIVED_HEADERS: usize = 60;

const ENCODING_HEADERS: [&str; 3] = ["content-encoding", "transfer-encoding", "content-length"];
const RANGE_HEADERS: [&str; 2] = ["content-range", "content-length"];

pub(crate) fn answer(view: View, request: &Request, wanted: &ReplayTarget, url: &str) -> HttpResult {
    let Some((capture, is_fuzzy)) = wanted.find_loosely(&view, url)? else {
        view.note_url(url, Some(wanted.time.min(Timestamp::now())));
        let missing = |message: String| Err(HttpError::not_found(message));
        return match wanted.pick {
            Some(_) => missing(format!("this collection does not hold that capture of {url}")),
            // A pass opens one URL, and so must not list others.
            None if request.visitor.has_pass => missing(format!("{url} was not captured")),
            None => pages::not_captured(&view, url, wanted.time),
        };
    };
    view.note_capture(&capture);
    let runs_scripts = wanted.modifier == WITH_SCRIPTS;
    let is_window = runs_scripts || (wanted.modifier.is_empty() && view.destination == Destination::Window);
    // A redirect is followed, unless the reader has stepped to that very capture.
    let reply = if is_window && (wanted.pick.is_some() || capture.response()?.destination().is_none()) {
        frame::page(&view, &capture, url, is_fuzzy, runs_scripts)?
    } else if capture.is_blocked() {
        return Ok(pages::blocked(&view, &capture));
    } else if let Some(reply) = bare(&view, request, &capture, wanted, url)? {
        with_archived_headers(reply, &capture)?
    } else {
        return Ok(pages::no_body(&view, &capture));
    };
    Ok(noting_fuzziness(reply, &capture, is_fuzzy)
        .with("vary", "sec-fetch-dest, upgrade-insecure-requests")
        .with("x-dns-prefetch-control", "off")
        .with("referrer-policy", "no-referrer")
        .with("memento-datetime", &capture.time().to_http_date())
        .with("content-location", &format!("{}{}", view.origin, path_to(&view, &capture, wanted.modifier)?))
        .with("link", &memento::links(&view, &capture)?))
}

fn noting_fuzziness(reply: Reply, capture: &Capture, is_fuzzy: bool) -> Reply {
    if is_fuzzy { reply.with("x-archive-fuzzy-match", &escaped(&capture.url())) } else { reply }
}

/// The capture with no frame around it. Returns `None` if its body is missing.
fn bare(
    view: &View,
    request: &Request,
    capture: &Capture,
    wanted: &ReplayTarget,
    url: &str,
) -> HttpResult<Option<Reply>> {
    let modifier = wanted.modifier;
    let target = capture.response()?.destination();
    let Some((mut body, bytes)) = ReplayedBody::open(capture, wanted.names_record(capture))? else {
        return Ok(None);
    };
    let has_banner = modifier.is_empty() && view.destination != Destination::Frame && target.is_none();
    if has_banner && matches!(body.status.as_u16(), 204 | 205) {
        body.status = StatusCode::OK;
    }
    let is_navigation = view.destination != Destination::Other && modifier != "id_";
    let (mut reply, policy) =
        match Content::open(capture, bytes, modifier)?.shown(view, has_banner.then_some(url))? {
            Shown::Rewritten(reply) => {
                (reply.status(body.status), if is_navigation { PAGE_POLICY } else { POLICY })
            }
            Shown::Unchanged(content_type, bytes) => {
                let reply = body.unchanged(request, &content_type, bytes)?;
                let is_pdf = is_navigation && content_type.starts_with(content::PDF);
                (
                    with_name(reply, capture, view.destination == Destination::Frame)?,
                    if is_pdf { PDF_POLICY } else { POLICY },
                )
            }
        };
    if let Some(target) = target {
        let path_of = if request.visitor.has_pass { View::embedded_path } else { View::path_of };
        reply =
            reply.with("location", &path_of(view, format!("{}{modifier}", capture.time()), target.as_str()));
    }
    // A page with no origin needs a CORS header to load a font.
    let is_font = request.header("sec-fetch-dest") == Some("font")
        || capture.mime().is_some_and(|mime| mime.contains("font"));
    let reply = if is_font { reply.with("access-control-allow-origin", "*") } else { reply };
    Ok(Some(reply.with("content-security-policy", policy)))
}

/// Keeps the name under which a download is saved. What a frame can show is not saved until the reader asks.
fn with_name(reply: Reply, capture: &Capture, is_inline: bool) -> HttpResult {
    let Some(archived) = archived_header(capture, "content-disposition")? else { return Ok(reply) };
    let (kind, parameters) = archived.split_once(';').unwrap_or((&archived, ""));
    // Some servers leave the kind out, and give just the name.
    let (kind, parameters) =
        if kind.contains('=') { ("inline", &*archived) } else { (kind.trim(), parameters) };
    let kind = if is_inline || kind.eq_ignore_ascii_case("inline") { "inline" } else { "attachment" };
    Ok(reply.with("content-disposition", format!("{kind};{parameters}").trim_end_matches(';')))
}

fn with_archived_headers(mut reply: Reply, capture: &Capture) -> HttpResult {
    let archived = capture.http_headers()?.unwrap_or_default();
    // The body is sent decoded, so the headers about its encoding would mislead clients that rebuild records from them.
    // So would those about one range of a file that is sent whole.
    let is_joined = capture.status() == Some(206)
        && reply.head.headers().contains_key("accept-ranges")
        && capture.is_partial()?;
    let is_outdated = |name: &str| {
        let name = name.to_ascii_lowercase();
        (is_encoded(&archived) && ENCODING_HEADERS.contains(&&*name))
            || (is_joined && RANGE_HEADERS.contains(&&*name))
    };
    let current = archived.iter().filter(|(name, _)| !is_outdated(name));
    let short = current.filter(|(name, value)| name.len() + value.len() < MAX_ARCHIVED_HEADER_BYTES);
    for (name, value) in short.take(MAX_ARCHIVED_HEADERS) {
        let value = HeaderValue::try_from(value.replace(char::is_control, " "));
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(format!("x-archive-orig-{name}")), value) {
            reply.head.headers_mut().append(name, value);
        }
    }
    Ok(reply)
}

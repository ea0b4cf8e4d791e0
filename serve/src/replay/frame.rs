//! What a browser gets for a capture: our own page, with a bar above the capture. Nothing archived can touch the bar.

use axum::http::StatusCode;
use maud::{Markup, html};
use warcstore_content::is_text;
use warcstore_format::{Result, differ_in_case, host};
use warcstore_query::{Capture, CaptureResponse, Field};

use super::content::{Content, PDF, SVG};
use super::scripts::starter_url;
use crate::collection::View;
use crate::http::{HttpError, HttpResult};
use crate::pages::{self, capture_path, empty, readable};
use crate::timeline::{WITH_SCRIPTS, exact_path, route_to, steps_from};

/// What fills the window below the bar.
struct Main {
    markup: Markup,
    status: StatusCode,
    /// The kind of capture, in a word or two.
    kind: String,
    is_page: bool,
}

impl Main {
    fn notice(kind: &str, markup: Markup) -> Main {
        Main {
            markup: html! { div.notice { (markup) } },
            status: StatusCode::OK,
            kind: kind.to_owned(),
            is_page: false,
        }
    }
}

pub(super) fn page(
    view: &View,
    capture: &Capture,
    asked_url: &str,
    is_fuzzy: bool,
    runs_scripts: bool,
) -> HttpResult {
    let script_origin = view.script_origin();
    if runs_scripts && script_origin.is_none() {
        return Err(HttpError::not_found(
            "this server runs no archived scripts; its operator can start it with --wabac",
        ));
    }
    let url = capture.url();
    let mut main = main_of(view, capture)?;
    // The service worker asks by time alone, so it cannot be shown a capture that needs a number.
    let script_origin = script_origin.filter(|_| main.is_page);
    let is_reachable = script_origin.is_some() && !route_to(view, capture, "mp_")?.contains('-');
    let running_on = script_origin.as_deref().filter(|_| runs_scripts && is_reachable);
    if let Some(origin) = running_on {
        // Without leave to open windows or to steer this one, a script can go nowhere that our policy does not allow.
        main.markup = html! {
            iframe #scripted src=(starter_url(view, origin, capture)) title="The archived page, with its scripts"
                data-root=(view.collection.root) sandbox="allow-scripts allow-same-origin allow-forms allow-modals allow-downloads" {}
        };
    }
    let modifier = if runs_scripts { WITH_SCRIPTS } else { "" };
    let step = |capture: Option<Capture>, relation: &str, text: &str| -> Result<Markup> {
        Ok(html! { @match capture {
            Some(capture) => a.step rel=(relation) href=(exact_path(view, &capture, modifier)?) title=(readable(capture.time())) { (text) },
            None => span.step aria-disabled="true" { (text) },
        } })
    };
    let ([previous, next], details) = (steps_from(view, capture)?, capture_path(view, capture));
    let is_other_url =
        is_fuzzy || differ_in_case(&url, asked_url) || capture.host() != host(asked_url.as_bytes());
    let body = html! {
        nav #warcstore-banner aria-label="Web archive" data-path=(exact_path(view, capture, modifier)?) {
            a.collection href={ (view.collection.root) "/" } title=(view.collection.name) { (view.collection.name) }
            (step(previous, "prev", "← Previous")?)
            div.what role="status" {
                b { span.long { "Captured " } (readable(capture.time())) span.long { " UTC" } }
                span { (main.kind) }
            }
            (step(next, "next", "Next →")?)
            div.more {
                @if running_on.is_some() { a.same-place href=(exact_path(view, capture, "")?) { "Stop scripts" } }
                @else if is_reachable { a.same-place href=(exact_path(view, capture, WITH_SCRIPTS)?) { "Run scripts" } }
                a href=(view.path_of("*", &url)) { "History" }
                a href=(details) { "Details" }
                a href={ (details) "#cite" } { "Cite" }
                (pages::sign_out_button(&view.visitor))
            }
            p.printed { bdi { (url) } }
            @if is_other_url { p.other title=(url) { "Captured as " bdi { (url) } } }
        }
        main.capture { (main.markup) }
    };
    let title = if main.is_page { capture.field(&Field::Title)? } else { Default::default() };
    let title = title.as_str().filter(|title| !title.is_empty()).unwrap_or(&url);
    let sources = format!(
        "img-src 'self' data:; media-src 'self'; connect-src 'self'; frame-src {}",
        running_on.unwrap_or("'self'")
    );
    Ok(pages::document(&title[..title.floor_char_boundary(300)], &sources, body).status(main.status))
}

/// Whether browsers mostly show a picture, or play a sound or a film, of this type. Old servers had many names for each.
fn is_shown_by_browsers(mime: &str) -> bool {
    const FORMATS: [&str; 19] = [
        "jpeg", "jpg", "png", "gif", "webp", "avif", "svg", "bmp", "ico", "mp4", "m4a", "m4v", "webm", "ogg",
        "opus", "mp3", "wav", "flac", "aac",
    ];
    mime == "audio/mpeg"
        || FORMATS.iter().any(|format| mime.split('/').nth(1).is_some_and(|name| name.contains(format)))
}

fn main_of(view: &View, capture: &Capture) -> HttpResult<Main> {
    if capture.is_blocked() {
        let notice = Main::notice("blocked", pages::blocked_notice(view, capture));
        return Ok(Main { status: StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, ..notice });
    }
    let response = capture.response()?;
    let status = response.status().unwrap_or(200);
    if let Some(target) = response.destination() {
        let advice = html! { "It leads to " a href=(view.path_of(capture.time(), target.as_str())) { bdi { (target) } } };
        return Ok(Main::notice(&format!("redirect {status}"), empty("This capture is a redirect", advice)));
    }
    let Some(body) = capture.body_reader()? else {
        let notice = Main::notice("content missing", pages::no_body_notice(view, capture));
        return Ok(Main { status: StatusCode::NOT_FOUND, ..notice });
    };
    let content = Content::open(capture, Box::new(body), "if_")?;
    let mime = content.mime.unwrap_or("no type");
    let facts = [
        (status >= 400).then(|| format!("error {status}")),
        capture.unusual_method()?.map(|method| format!("answer to {method}")),
        (capture.is_partial()? && capture.joined_file()?.is_none()).then(|| "only a part".to_owned()),
        Some(if content.is_html() { "page" } else { mime }.to_owned()),
    ];
    let kind = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let path = |modifier| route_to(view, capture, modifier).map(|route| view.path_of(route, &capture.url()));
    let frame = |path: &str| html! { iframe #archived src=(path) title="The archived capture" {} };
    let saving = html! { p.aside { a href=(path("id_")?) download { "Save this file" } } };
    let markup = match mime.split('/').next() {
        _ if content.is_empty() && content.refresh()?.is_none() => {
            return Ok(Main::notice(
                &kind,
                empty("This capture is empty", html! { "Its status is " (status) "." }),
            ));
        }
        Some("image") if is_shown_by_browsers(mime) => {
            // A drawing may have no size of its own, and then takes that of its box.
            html! { (saving) div.notice.drawing[mime == SVG] { img src=(path("im_")?) alt="The archived image"; } }
        }
        Some("audio" | "video") if is_shown_by_browsers(mime) => {
            html! { (saving) div.notice { video src=(path("im_")?) controls {} } }
        }
        _ if mime == PDF => {
            html! { p.aside { a href=(path("mp_")?) { "Open the PDF by itself" } } (frame(&path("if_")?)) }
        }
        _ if content.is_empty() || is_text(mime) => frame(&path("if_")?),
        _ => {
            let link = html! { a.button href=(path("mp_")?) { "Download it" } };
            return Ok(Main::notice(&kind, empty("A browser cannot show this kind of file", link)));
        }
    };
    Ok(Main { markup, status: StatusCode::OK, kind, is_page: content.is_html() })
}

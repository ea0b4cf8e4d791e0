//! How a URL's text changed from one capture to another, side by side.

use maud::html;
use warcstore_query::{Capture, edits_between};

use super::{blocked, counted, empty, page, readable};
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Request, form_encoded};
use crate::timeline::{ReplayTarget, exact_path, route_to};

const EDITS_SHOWN: usize = 500;
const LINES_SHOWN: usize = 200;
const LINE_BYTES: usize = 5000;

pub(super) fn path_between(view: &View, before: &Capture, after: &Capture) -> HttpResult<String> {
    let url = form_encoded(&after.url());
    let before = route_to(view, before, "")?;
    let after = route_to(view, after, "")?;
    Ok(format!("{}/compare?url={url}&before={before}&after={after}", view.collection.root))
}

pub(crate) fn compare(view: &View, request: &Request) -> HttpResult {
    let incomplete = || HttpError::bad("url, before and after must be given");
    let url = request.get("url").ok_or_else(incomplete)?;
    let find = |name: &str| {
        let target = ReplayTarget::parse(request.get(name).unwrap_or_default())?.ok_or_else(incomplete)?;
        target
            .find(view, url)?
            .ok_or_else(|| HttpError::not_found(format!("there is no such capture of {url}")))
    };
    let both = [find("before")?, find("after")?];
    view.note_capture(&both[1]);
    if let Some(capture) = both.iter().find(|capture| capture.is_blocked()) {
        return Ok(blocked(view, capture));
    }
    let mut body_bytes = 0;
    for capture in &both {
        body_bytes += capture.field(&warcstore_query::Field::BodyLength)?.as_u64().unwrap_or(0);
    }
    // Each body is also held as text, as lines, and as the edits.
    view.reserve(8 * body_bytes)?;
    let edits = edits_between(Some(&both[0]), Some(&both[1]))?;
    let content = html! {
        h1 { bdi { (url) } }
        div.row { p.muted { (counted(edits.len() as u64, "change")) " to the text" } a.button.quiet href=(view.path_of("*", url)) { "History" } }
        div.card { table.sides {
            thead { tr { @for capture in &both { th {
                a href=(exact_path(view, capture, "")?) { (readable(capture.time())) }
                @if let Some(status) = capture.status() { ", status " (status) }
                @if let Some(target) = capture.redirect() { ", leads to " bdi { (target) } }
            } } } }
            tbody { @for edit in edits.iter().take(EDITS_SHOWN) { tr { @for (class, lines) in [("removed", &edit.removed), ("added", &edit.added)] {
                td class=(class) {
                    @for line in lines.iter().take(LINES_SHOWN) {
                        p dir="auto" { (&line[..line.floor_char_boundary(LINE_BYTES)]) @if line.len() > LINE_BYTES { "…" } }
                    }
                    @if lines.len() > LINES_SHOWN { "…" }
                }
            } } } }
        } }
        @if exact_path(view, &both[0], "")? == exact_path(view, &both[1], "")? {
            (empty("Both times lead to the same capture", html! { "The history lists the others, if there are any." }))
        } @else if edits.is_empty() { (empty("The text is the same", html! { "Any difference is in markup, a status, a target, or content that is not text." })) }
        @if edits.len() > EDITS_SHOWN { p.muted { "These are the first " (EDITS_SHOWN) ". " code { "warcstore diff --lines" } " gives them all." } }
    };
    Ok(page(view, url, content))
}

//! One capture's facts, headers and text.

use maud::{Markup, html};
use warcstore_format::text::header_text;
use warcstore_format::{CaptureId, Period, Result};
use warcstore_query::{Capture, Field};

use super::{blocked, capture_path, page, readable, size};
use crate::collection::{View, exactly};
use crate::http::{HttpError, HttpResult, Request};
use crate::timeline::{exact_path, permanent_path, route_to};

const TEXT_SHOWN_BYTES: usize = 100_000;

pub(crate) fn capture(view: &View, request: &Request) -> HttpResult {
    let (Some(url), Some(at)) = (request.get("url"), request.get("at")) else {
        return Err(HttpError::bad("url and at must be given"));
    };
    let file = request.get("file");
    let offset = request.number("offset")?;
    let id: Option<CaptureId> = request.get("id").map(str::parse).transpose()?;
    let is_meant = |capture: &Capture| {
        id.is_none_or(|id| capture.answers_to(id))
            && file.is_none_or(|file| file == capture.filename())
            && offset.is_none_or(|offset: u64| offset == capture.offset())
    };
    // Warnings are ignored, because the headers are worth showing even if the body is damaged.
    let source = view.source.clone().on_warning(|_| {});
    let of_time = exactly(url).from(at).to(at);
    let mut found = None;
    // Without an id, the very spelling that was asked for comes before others of its key.
    for capture in source.query(&if file.is_some() { of_time.every_copy() } else { of_time })? {
        let capture = capture?;
        let is_best = id.is_some() || capture.url() == url;
        if is_meant(&capture) && (is_best || found.is_none()) {
            found = Some(capture);
            if is_best {
                break;
            }
        }
    }
    view.note_url(url, at.parse().ok().map(Period::start));
    let capture = found.ok_or_else(|| HttpError::not_found(format!("there is no such capture of {url}")))?;
    view.note_capture(&capture);
    if capture.is_blocked() {
        return Ok(blocked(view, &capture));
    }
    let http_head = capture.http_head()?;
    let record_head: String =
        capture.warc_headers()?.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    let content = html! {
        h1 { bdi { (capture.url()) } }
        div.row {
            a.button href=(exact_path(view, &capture, "")?) { "Replay" }
            a.button.quiet href=(view.path_of(route_to(view, &capture, "id_")?, &capture.url())) { "Unmodified" }
            a.button.quiet href=(view.path_of("*", &capture.url())) { "History" }
        }
        section.card { (facts(view, &capture)?) }
        (citation(view, &capture)?)
        div.grid {
            section.card {
                h2 { "HTTP headers" }
                @if let Some(head) = &http_head { pre { (header_text(head).trim_end()) } } @else { p.muted { "This record has none." } }
            }
            section.card { h2 { "Record headers" } pre { (record_head) } }
        }
        section.card { h2 { "Text" } (text(&capture)?) }
    };
    Ok(page(view, url, content))
}

fn citation(view: &View, capture: &Capture) -> Result<Markup> {
    let link = format!("{}{}", view.origin, permanent_path(view, capture));
    let title = capture.field(&Field::Title)?;
    let title = title
        .as_str()
        .filter(|title| !title.is_empty())
        .map(|title| &title[..title.floor_char_boundary(300)]);
    let title = title.map(|title| format!("“{title}”. ")).unwrap_or_default();
    let url = capture.url();
    let time = readable(capture.time());
    let name = &view.collection.name;
    let citation = format!("{title}{url}, as captured on {time} UTC. Web archive {name}, {link}");
    Ok(html! { section #cite .card.stack {
        @for (heading, id, text) in [("Permanent link", "link", &link), ("Citation", "citation", &citation)] { div {
            div.row { h2 { (heading) } button.button.quiet hidden data-copies=(id) aria-label={ "Copy the " (heading.to_lowercase()) } { "Copy" } }
            p.copied id=(id) { (text) }
        } }
    } })
}

fn facts(view: &View, capture: &Capture) -> Result<Markup> {
    Ok(html! {
        dl {
            dt { "Captured" } dd.tight { (readable(capture.time())) " UTC" }
            @for (name, field) in [("Title", Field::Title), ("Method", Field::Method), ("Status", Field::Status), ("Type", Field::Mime), ("Language", Field::Language), ("Redirects to", Field::Redirect)] {
                @let value = capture.field(&field)?;
                @if !value.is_null() { dt { (name) } dd { bdi { (warcstore_query::text_of(&value)) } } }
            }
            dt { "Body" }
            dd {
                (capture.field(&Field::BodyLength)?.as_u64().map_or("missing or damaged".to_owned(), size))
                @if let Some(original) = capture.original()? { ", as captured on " a.tight href=(capture_path(view, &original)) { (readable(original.time())) } }
            }
            dt { "Record" } dd { bdi { (capture.filename()) } ", offset " (capture.offset()) }
        }
    })
}

fn text(capture: &Capture) -> Result<Markup> {
    let prose = capture.field(&Field::Text)?;
    let value = if prose.is_null() { capture.field(&Field::Content)? } else { prose };
    Ok(html! {
        @match value.as_str().filter(|text| !text.is_empty()) {
            Some(text) => {
                pre { (&text[..text.floor_char_boundary(TEXT_SHOWN_BYTES)]) }
                @if text.len() > TEXT_SHOWN_BYTES { p.muted { "This is the first " (size(TEXT_SHOWN_BYTES as u64)) " of it." } }
            }
            None => p.muted { "This capture has no text." },
        }
    })
}

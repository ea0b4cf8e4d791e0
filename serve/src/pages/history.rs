//! A URL's captures over time, and where its content changed.

use std::collections::BTreeMap;

use maud::html;
use warcstore_format::Timestamp;
use warcstore_query::CaptureResponse;

use super::{PAGE_ROWS, capture_table, counted, not_captured, page, pager, readable};
use crate::collection::{View, exactly};
use crate::http::{HttpResult, Reply, form_encoded};
use crate::timeline::{choose, is_showable, path_to};

/// The timeline has at most this many marks, however many captures there are.
const PLACES: i64 = 200;

pub(crate) fn history(view: &View, url: &str, number: Option<u32>) -> HttpResult {
    view.note_url(url, None);
    let (first, last) = (view.source.first(&exactly(url))?, view.source.first(&exactly(url).reverse())?);
    let Some((first, last)) = first.zip(last) else {
        if url.starts_with("*.") || url.ends_with('*') {
            let search = format!("{}/search?url={}", view.collection.root, form_encoded(url));
            return Ok(Reply::redirect(&search));
        }
        return not_captured(view, url, Timestamp::MAX);
    };
    let start = first.time().unix_seconds();
    let span = last.time().unix_seconds() - start;
    let number = number.unwrap_or(1).max(1) as usize;
    let shown = (number - 1) * PAGE_ROWS..number * PAGE_ROWS;
    let (mut marks, mut rows, mut known) = (BTreeMap::new(), Vec::new(), None);
    let (mut total, mut changes) = (0, 0);
    for capture in view.source.query(&exactly(url))? {
        let capture = capture?;
        let is_content = is_showable(&capture)?;
        let digest = capture.content_digest()?.filter(|_| is_content);
        let (is_known, has_changed) = (digest.is_some(), digest.is_some() && digest != known);
        changes += u64::from(has_changed && known.is_some());
        known = digest.or(known);
        let place =
            if span == 0 { PLACES / 2 } else { (capture.time().unix_seconds() - start) * PLACES / span };
        if marks.get(&place).is_none_or(|(_, is_change)| has_changed && !is_change) {
            marks.insert(place, (capture.clone(), has_changed));
        }
        if shown.contains(&total) {
            let note = html! {
                @if total == 0 { span.tag { "first capture" } }
                @else if has_changed { span.tag { "changed" } }
                @else if is_known { span.muted { "same as before" } }
                @else { span.muted { @if is_content { "unknown" } @else { "no content of its own" } } }
            };
            rows.push((capture, note));
        }
        total += 1;
    }
    let content = html! {
        h1 { bdi { (last.url()) } }
        div.row {
            p.muted { (counted(total as u64, "capture")) ", " (counted(changes, "change")) }
            a.button href=(path_to(view, &choose(view, url, Timestamp::MAX)?.unwrap_or(last.clone()), "")?) { "Open the latest" }
        }
        section.card {
            div.row { h2 { "Timeline" } span.muted { span.key.changed {} "new content" span.key {} "unchanged" } }
            div.timeline { @for (place, (capture, has_changed)) in marks {
                @let label = format!("{}{}", readable(capture.time()), if has_changed { ", new content" } else { "" });
                a.changed[has_changed] href=(path_to(view, &capture, "")?) title=(label) aria-label=(label) style={ "left:" (place as f64 * 100.0 / PLACES as f64) "%" } {}
            } }
            div.axis { span { (readable(first.time())) } span { (readable(last.time())) } }
        }
        div.card { (capture_table(view, &rows, "Content")?) }
        (pager(number, total > shown.end, |number| view.path_of(format_args!("history/{number}"), url)))
    };
    Ok(page(Some(view), url, content))
}

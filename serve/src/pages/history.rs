//! A URL's captures over time, and where its content changed.

use std::collections::BTreeMap;

use maud::html;
use warcstore_format::{Error, Result, Timestamp};
use warcstore_query::{Capture, CaptureMemory, CaptureResponse, Purpose, Replaying, is_unchanged};

use super::compare::path_between;
use super::{PAGE_ROWS, capture_table, counted, grouped, not_captured, page, paged, readable};
use crate::collection::{View, exactly};
use crate::http::{HttpResult, Reply, form_encoded};
use crate::timeline::{exact_path, route_to};

/// The timeline has at most this many marks, however many captures there are.
const PLACES: i64 = 200;

/// How many stored bytes may be read to compare the captures that a page lists, and again for all the others.
const COMPARED_BYTES: u64 = 256 << 20;
/// What opening a record counts as, however small it is.
const RECORD_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    First,
    Changed,
    Same,
    Unknown,
    NoContent,
}

/// Compares each capture with the last one whose content is known.
#[derive(Default)]
struct Versions {
    last: Option<Capture>,
    read_bytes: [u64; 2],
    has_skipped: bool,
}

impl Versions {
    fn judge(&mut self, capture: &Capture, is_listed: bool) -> Result<Verdict> {
        match self.compare(capture, is_listed) {
            Err(Error::Damaged(_)) => Ok(Verdict::Unknown),
            verdict => verdict,
        }
    }

    fn compare(&mut self, capture: &Capture, is_listed: bool) -> Result<Verdict> {
        if !capture.is_showable()? {
            return Ok(Verdict::NoContent);
        }
        let read_bytes = &mut self.read_bytes[usize::from(is_listed)];
        let mut was_refused = false;
        let mut may_read = |bytes: u64| {
            let is_allowed = *read_bytes + bytes + RECORD_BYTES <= COMPARED_BYTES;
            *read_bytes += if is_allowed { bytes + RECORD_BYTES } else { 0 };
            was_refused |= !is_allowed;
            is_allowed
        };
        let verdict = match &self.last {
            None if capture.is_blocked() => Verdict::Unknown,
            None if capture.redirect().is_none()
                && capture.content_digest()?.is_none()
                && capture.body_reader()?.is_none() =>
            {
                Verdict::Unknown
            }
            None => Verdict::First,
            Some(last) => {
                match is_unchanged(last, capture, || may_read(last.length().max(capture.length())))? {
                    Some(true) => Verdict::Same,
                    Some(false) => Verdict::Changed,
                    None => Verdict::Unknown,
                }
            }
        };
        let is_new = matches!(verdict, Verdict::First | Verdict::Changed);
        if is_new && may_read(0) && matches!(capture.unusual_method()?, Some("HEAD" | "OPTIONS")) {
            return Ok(Verdict::NoContent);
        }
        self.has_skipped |= was_refused && verdict == Verdict::Unknown;
        // A capture that was too costly to compare may still be the same as the next.
        if verdict != Verdict::Unknown || was_refused {
            self.last = Some(capture.clone());
        }
        Ok(verdict)
    }
}

pub(crate) fn history(view: &View, url: &str, number: Option<u32>) -> HttpResult {
    view.note_url(url, None);
    let first = view.source.first(&exactly(url))?;
    let last = view.source.first(&exactly(url).reverse())?;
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
    let mut marks = BTreeMap::new();
    let mut rows = Vec::new();
    let mut versions = Versions::default();
    let mut total = 0;
    let mut changes = 0;
    let mut blocked = 0;
    for capture in view.source.query(&exactly(url))? {
        let capture = capture?;
        let earlier = versions.last.clone();
        let verdict = versions.judge(&capture, shown.contains(&total))?;
        let has_changed = matches!(verdict, Verdict::First | Verdict::Changed);
        changes += u64::from(verdict == Verdict::Changed);
        blocked += usize::from(capture.is_blocked());
        let path = shown.contains(&total).then(|| exact_path(view, &capture, "")).transpose()?;
        let capture = capture.unread();
        let place =
            if span == 0 { PLACES / 2 } else { (capture.time().unix_seconds() - start) * PLACES / span };
        if marks.get(&place).is_none_or(|(_, is_change)| has_changed && !is_change) {
            marks.insert(place, (capture.clone(), has_changed));
        }
        if let Some(path) = path {
            let route = route_to(view, &capture, "")?;
            let time = readable(capture.time());
            let picks = html! { @if !capture.is_blocked() { span.picks { @for (name, label) in [("before", "From"), ("after", "To")] {
                label.check { input type="radio" form="compare" name=(name) value=(route) required aria-label={ (label) " " (time) }; (label) }
            } } } };
            let note = html! { @match verdict {
                Verdict::First => span.tag { @if total == 0 { "first capture" } @else { "first content" } },
                Verdict::Changed => {
                    span.tag { "changed" }
                    @if let Some(earlier) = &earlier { " " a href=(path_between(view, earlier, &capture)?) { "See how" } }
                }
                Verdict::Same => span.muted { "same as before" },
                Verdict::Unknown if capture.is_blocked() => span.muted { "not compared" },
                Verdict::Unknown => span.muted { "unknown" },
                Verdict::NoContent => span.muted { "no content of its own" },
            } (picks) };
            rows.push((capture, path, note));
        }
        total += 1;
    }
    let content = html! {
        h1 { bdi { (last.url()) } }
        div.row {
            p.muted { (counted(total as u64, "capture")) ", "
                @if blocked > 0 && changes == 0 { (grouped(blocked as u64)) " of them blocked and not compared" }
                @else { @if versions.has_skipped || blocked > 0 { "at least " } (counted(changes, "change")) }
            }
            a.button href=(exact_path(view, &view.source.choose(url, Timestamp::MAX, Purpose::Page)?.unwrap_or(last.clone()), "")?) { "Open the latest" }
        }
        section.card {
            div.row { h2 { "Timeline" } span.muted { span.key.changed {} "new content" span.key {} "unchanged" } }
            div.timeline { @for (place, (capture, has_changed)) in marks {
                @let label = format!("{}{}", readable(capture.time()), if has_changed { ", new content" } else { "" });
                a.changed[has_changed] href=(exact_path(view, &capture, "")?) title=(label) aria-label=(label) style={ "left:" (place as f64 * 100.0 / PLACES as f64) "%" } {}
            } }
            div.axis { span.tight { (readable(first.time())) } span.tight { (readable(last.time())) } }
        }
        @if total - blocked > 1 { form #compare action={ (view.collection.root) "/compare" } {
            input type="hidden" name="url" value=(url);
            button.button.quiet { "Compare two captures" }
            p.muted { "Pick them below, with From and To." }
        } }
        (paged(number, total, |number| view.path_of(format_args!("history/{number}"), url), html! {
            div.card { (capture_table(view, &rows, "Content")) }
        }))
    };
    Ok(page(view, url, content))
}

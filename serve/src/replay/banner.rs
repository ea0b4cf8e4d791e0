//! The bar at the top of a replayed page. Its styles are inline, so that the page's own leave it alone.

use maud::{Markup, html};
use warcstore_format::Timestamp;
use warcstore_query::Capture;

use super::choice::{MAX_CANDIDATES, redirects_to_itself};
use crate::collection::View;
use crate::memento::exactly;
use crate::pages::{capture_path, readable};
use crate::reply::Outcome;

const BAR: &str = "all:initial;display:flex;flex-wrap:wrap;gap:4px 18px;align-items:baseline;position:relative;\
    z-index:2147483647;box-sizing:border-box;margin:0 0 8px;padding:8px 14px;border-radius:6px;background:#16324a;\
    color:#fff;font:14px/1.5 system-ui,sans-serif";
const LINK: &str = "all:revert;color:#bfe1ff;font:inherit";
const TEXT: &str = "all:revert;color:inherit;font:inherit;font-weight:600;margin-right:auto";

fn link(path: &str, text: &str, relation: Option<&str>) -> Markup {
    html! { a href=(path) rel=[relation] style=(LINK) { (text) } }
}

pub(super) fn of(view: &View, capture: &Capture) -> Outcome<String> {
    let (url, second) = (capture.url(), capture.time().unix_seconds());
    let [before, after] = [second - 1, second + 1].map(|second| Timestamp::from_unix(second, 0));
    // A step must not lead to a capture that replay would pass over.
    let step = |query: Option<warcstore_query::Query>| -> Outcome<Option<Capture>> {
        let Some(query) = query else { return Ok(None) };
        let mut captures = view.source.query(&query.limit(MAX_CANDIDATES))?;
        Ok(captures.find(|found| !found.as_ref().is_ok_and(redirects_to_itself)).transpose()?)
    };
    let (previous, next) = (
        step(before.map(|time| exactly(&url).to(time).reverse()))?,
        step(after.map(|time| exactly(&url).from(time)))?,
    );
    let bar = html! {
        div id="warcstore-banner" role="navigation" aria-label="Web archive" style=(BAR) {
            (link(&format!("{}/", view.collection.root), &view.collection.name, None))
            span style=(TEXT) { "Captured " (readable(capture.time())) " UTC" }
            @if let Some(previous) = previous { (link(&view.replay_path(&previous), "← Previous", Some("prev"))) }
            @if let Some(next) = next { (link(&view.replay_path(&next), "Next →", Some("next"))) }
            (link(&view.path_of("*", &url), "History", None))
            (link(&capture_path(view, capture), "Details", None))
        }
    };
    Ok(bar.into_string())
}

pub(super) fn onward(path: &str, url: &str) -> String {
    html! { div style=(BAR) { "This page sends its reader on to " (link(path, url, None)) } }.into_string()
}

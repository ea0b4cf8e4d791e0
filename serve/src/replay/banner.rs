//! The bar within a replayed page, for clients that get no frame around it, and the notice at a page's foot.
//!
//! Both lie outside the page's layout, and have inline styles so that the page's style sheets do not affect them.

use maud::{Markup, PreEscaped, html};
use warcstore_export::rewrite::Banner;
use warcstore_format::{Result, differ_in_case};
use warcstore_query::Capture;

use crate::collection::View;
use crate::pages::{capture_path, readable};
use crate::timeline::{path_to, route_to, steps_from};

/// Moves the page down to make room for the bar, including the elements that it positions absolutely.
const ROOM: &str = "html{--warcstore-bar:38px;margin-top:var(--warcstore-bar)!important;position:relative;\
    min-height:calc(100% - var(--warcstore-bar));scroll-padding-top:var(--warcstore-bar)}\
    @media(max-width:720px){html{--warcstore-bar:62px}}";
const BAR: &str = "all:initial;display:flex;flex-wrap:wrap;gap:2px 18px;place-content:safe center start;\
    position:fixed;left:0;right:0;\
    z-index:2147483647;box-sizing:border-box;padding:8px 14px;overflow:auto;background:#16324a;\
    color:#fff;font:14px/22px system-ui,sans-serif;direction:ltr";
const LINK: &str = "all:revert;color:#bfe1ff;font:inherit;overflow-wrap:anywhere";
const TEXT: &str = "all:revert;color:inherit;font:inherit;font-weight:600;margin-right:auto";
const FRAME: &str = "all:initial;display:block;position:fixed;left:0;top:var(--warcstore-bar);width:100%;\
    height:calc(100% - var(--warcstore-bar))";

fn link(path: &str, text: &str, relation: Option<&str>) -> Markup {
    html! { a href=(path) rel=[relation] target="_top" style=(LINK) { (text) } }
}

pub(super) fn of(view: &View, capture: &Capture, asked_url: &str) -> Result<Banner> {
    let (url, [previous, next]) = (capture.url(), steps_from(view, capture)?);
    let bar = html! {
        style { (PreEscaped(ROOM)) }
        div id="warcstore-banner" role="navigation" aria-label="Web archive" style={ (BAR) ";top:0;height:var(--warcstore-bar)" } {
            (link(&format!("{}/", view.collection.root), &view.collection.name, None))
            span style=(TEXT) {
                "Captured " (readable(capture.time())) " UTC"
                @if differ_in_case(&url, asked_url) { " as " (url) }
            }
            @if let Some(previous) = previous { (link(&path_to(view, &previous, "")?, "← Previous", Some("prev"))) }
            @if let Some(next) = next { (link(&path_to(view, &next, "")?, "Next →", Some("next"))) }
            (link(&view.path_of("*", &url), "History", None))
            (link(&capture_path(view, capture), "Details", None))
        }
    };
    let framed = view.embedded_path(route_to(view, capture, "if_")?, &url);
    let frame = html! { iframe src=(framed) title="The archived page" style=(FRAME) {} };
    Ok(Banner { bar: bar.into_string(), frame: frame.into_string() })
}

fn notice(content: Markup) -> String {
    html! { div role="status" style={ (BAR) ";bottom:0;max-height:40%" } { (content) } }.into_string()
}

/// A notice with the link that a refresh leads to, since the sandbox stops a page from redirecting itself.
pub(super) fn onward(path: &str, url: &str) -> String {
    notice(html! { "This page sends its reader on to " (link(path, url, None)) })
}

pub(super) fn emptiness(status: Option<u16>) -> String {
    let with_status = status.map(|status| format!(", with the status {status}")).unwrap_or_default();
    notice(html! { "This capture is empty" (with_status) "." })
}

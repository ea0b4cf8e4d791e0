//! The pages that a site gets besides its captures.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use warcstore_format::text::escape_html;
use warcstore_query::Capture;

pub(super) const INDEX: &str = "index.html";
pub(super) const NOT_HELD: &str = "not-held.html";

/// It stops scripts, and whatever URL has escaped the rewriter.
const POLICY: &str = "default-src 'self' file: data: 'unsafe-inline'; script-src 'none'; object-src 'none'; form-action 'none'; base-uri 'none'";
const STYLE: &str = "body{font:16px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}time{color:#666}";

/// What is left can stand in any attribute, in a `srcset` and in CSS.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b'%');

pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn start_of_page(title: &str) -> String {
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'><title>{title}</title><style>{STYLE}</style>"
    )
}

/// What goes before an archived page that has this start. The doctype is repeated, since only a page's first words can set its mode.
pub(super) fn opening_for(start: &str) -> String {
    static DOCTYPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?is)\A(?:\s|<\?[^>]*>|<!--.*?-->)*(<!doctype[^>]*>)").ok());
    let doctype = DOCTYPE
        .as_ref()
        .and_then(|pattern| pattern.captures(start)?.get(1))
        .map_or("", |found| found.as_str());
    format!(
        "{doctype}<meta charset=\"utf-8\"><meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">"
    )
}

pub(super) fn start_of_index() -> String {
    start_of_page("Archived pages") + "<h1>Archived pages</h1>\n"
}

pub(super) fn line_of_index(path: &str, capture: &Capture) -> String {
    format!(
        "<div><a href=\"{}\">{}</a> <time>{}</time></div>\n",
        escaped(path),
        escape_html(&capture.url()),
        &capture.time().to_iso()[..10]
    )
}

/// A link to it has the missing URL as its fragment.
pub(super) fn not_held() -> String {
    start_of_page("Not held")
        + "<h1>This page is not held</h1><p id=url></p><p>It is not among the captures that this copy was made from. \
           <a href=index.html>These pages are.</a></p>\
           <script>url.textContent = decodeURIComponent(location.hash.slice(1))</script>\n"
}

pub(super) fn redirect(path: &str, url: &str) -> String {
    start_of_page("Redirect")
        + &format!("<meta http-equiv=refresh content=\"0; url={path}\">{}\n", notice_of_refresh(path, url))
}

pub(super) fn notice_of_refresh(path: &str, url: &str) -> String {
    format!(
        "<p>This page sends its reader on to <a href=\"{}\">{}</a></p>",
        escape_html(path),
        escape_html(url)
    )
}

pub(super) fn around_drawing(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    start_of_page("Picture")
        + &format!("<img src=\"{}\" alt=\"The archived image\" style=\"width:100%\">\n", escaped(name))
}

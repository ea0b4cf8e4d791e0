//! Telling a body's type from its bytes.

use encoding_rs::Encoding;
use serde::de::IgnoredAny;

const SAMPLE_BYTES: usize = 1024;
const HTML_STARTS: [&str; 14] = [
    "<!doctype html",
    "<html",
    "<head",
    "<body",
    "<title",
    "<meta",
    "<script",
    "<iframe",
    "<frameset",
    "<table",
    "<div",
    "<h1",
    "<p>",
    "<a href",
];

/// Whether the declared MIME type is missing or too vague to use, so that the type must be sniffed from the body.
pub(crate) fn says_nothing(mime: Option<&str>) -> bool {
    mime.is_none_or(|mime| {
        !mime.contains('/') || mime.contains("unknown") || ["*/*", "application/octet-stream"].contains(&mime)
    })
}

fn sample(body: &[u8]) -> &[u8] {
    &body[..body.len().min(SAMPLE_BYTES)]
}

/// Whether over 4% of the first bytes are control characters. Real pages have a few, and compressed data has 10%.
pub(crate) fn is_binary(body: &[u8]) -> bool {
    // Some servers pad a page with zeros.
    let body = &body[..body.iter().rposition(|&byte| byte != 0).map_or(body.len(), |last| last + 1)];
    let controls = sample(body).iter().filter(|byte| matches!(byte, 0..=8 | 11 | 14..=26 | 28..=31)).count();
    controls * 25 > sample(body).len() && controls > 1
}

/// Sniffs a body's MIME type from its bytes. An empty body has none.
pub fn detect_mime(body: &[u8]) -> Option<&'static str> {
    let bom = Encoding::for_bom(body).map(|(encoding, _)| encoding);
    let is_not_text = |kind: &infer::Type| kind.matcher_type() != infer::MatcherType::Text;
    let by_magic = || infer::get(body).filter(is_not_text).map(|kind| kind.mime_type());
    if body.is_empty() {
        return None;
    } else if bom.is_none() && is_binary(body) {
        return Some(by_magic().unwrap_or("application/octet-stream"));
    }
    let start = bom.unwrap_or(encoding_rs::UTF_8).decode(sample(body)).0.trim_start().to_ascii_lowercase();
    let is_json = || serde_json::from_slice::<IgnoredAny>(body).is_ok();
    let is_xml = start.starts_with("<?xml");
    let is_html = || start.starts_with("<!--") || HTML_STARTS.iter().any(|tag| start.contains(tag));
    let is_not_utf8 = || str::from_utf8(sample(body)).is_err_and(|error| error.error_len().is_some());
    Some(match start.bytes().next() {
        Some(b'<') if is_xml && start.contains("<html") => "application/xhtml+xml",
        Some(b'<') if start.starts_with("<svg") || (is_xml && start.contains("<svg")) => "image/svg+xml",
        Some(b'<') if is_xml => "application/xml",
        Some(b'<') if is_html() => "text/html",
        Some(b'{' | b'[') if is_json() => "application/json",
        // In text, only magic numbers that start like this are trusted. Others, such as "BM", could start prose.
        Some(b'%' | b'{') => by_magic().unwrap_or("text/plain"),
        _ if is_not_utf8() => by_magic().unwrap_or("text/plain"),
        _ => "text/plain",
    })
}

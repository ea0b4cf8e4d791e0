//! Showing XHTML as HTML.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Gives self-closing elements an end tag. XHTML is replayed as HTML, where `<script/>` would swallow the rest.
pub fn with_end_tags(xhtml: &[u8]) -> Cow<'_, [u8]> {
    const VOID: [&str; 17] = [
        "area", "base", "basefont", "br", "col", "embed", "frame", "hr", "img", "input", "isindex", "link",
        "meta", "param", "source", "track", "wbr",
    ];
    static EMPTY_ELEMENT: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?-u)(<([\w:-]+)(?:\s(?:[^<>"']|"[^<"]*"|'[^<']*')*)?)/>"#).ok());
    let closed = |tag: &Captures<'_>| match VOID.iter().any(|void| *void.as_bytes() == tag[2]) {
        true => tag[0].to_vec(),
        false => [&tag[1], b"></", &tag[2], b">"].concat(),
    };
    EMPTY_ELEMENT.as_ref().map_or(xhtml.into(), |pattern| pattern.replace_all(xhtml, closed))
}

//! Turning an archive's bytes into text that is safe to show.

use std::borrow::Cow;

use percent_encoding::percent_encode_byte;
use warcstore_common::printable;

/// A URL as text. Bytes that are not UTF-8 are percent-encoded, which names the same resource.
pub fn url_text(url: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(url) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(url.len() + 8);
    for chunk in url.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(percent_encode_byte));
    }
    Cow::Owned(text)
}

/// A header name or value as text: UTF-8 where it is valid, else Latin-1 as HTTP once prescribed.
pub fn header_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => Cow::Owned(bytes.iter().copied().map(char::from).collect()),
    }
}

/// Escapes text for an HTML or XML element or quoted attribute. Characters that XML forbids become U+FFFD.
pub fn escape_html(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            '\t' | '\n' | '\r' => escaped.push(c),
            ..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// The start of some input, quoted for an error message.
pub fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 60;
    let more = if bytes.len() > SHOWN { "…" } else { "" };
    format!("\"{}{more}\"", printable(&header_text(&bytes[..bytes.len().min(SHOWN)])))
}

/// Reads a number written in decimal digits and nothing else.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0u64, |number, &digit| {
        number.checked_mul(10)?.checked_add(u64::from(char::from(digit).to_digit(10)?))
    })
}

/// Whether `text` starts with `prefix`, in any letter case.
pub fn starts_with_ignore_case(text: &[u8], prefix: &[u8]) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Strips an extension such as `.gz`, in any letter case, from a file name. `None` if the name lacks it.
pub fn without_extension<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
    end.eq_ignore_ascii_case(extension).then_some(stem)
}

/// Whether a file's name ends in an extension such as `.gz`, in any letter case.
pub fn has_extension(name: &str, extension: &str) -> bool {
    without_extension(name, extension).is_some()
}

/// A file's name without its `.gz`, if it has one.
pub fn without_gz(name: &str) -> &str {
    without_extension(name, ".gz").unwrap_or(name)
}

/// A file's name without its `.gz` or `.zst`, if it has one.
pub fn without_compression(name: &str) -> &str {
    without_extension(name, ".zst").unwrap_or(without_gz(name))
}

/// Removes the angle brackets that WARC 1.0's grammar put around URIs.
pub fn without_brackets(uri: &[u8]) -> &[u8] {
    uri.strip_prefix(b"<").and_then(|rest| rest.strip_suffix(b">")).unwrap_or(uri)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_invalid_url_bytes_are_encoded() {
        assert_eq!(url_text(b"/caf\xe9 \xc3\xa9"), "/caf%E9 é");
    }
}

//! URLs as a browser reads them. SURT keys follow other rules, because they must match pywb's.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::surt;
use crate::text::{starts_with_ignore_case, url_text};

/// Puts `http://` before a URL that has no scheme. In `example.com:8080/a`, the colon marks a port and not a scheme.
pub fn with_scheme(url: &[u8]) -> Cow<'_, [u8]> {
    let url = url.trim_ascii_start();
    let authority = url.split(|byte| b"/?#".contains(byte)).next().unwrap_or_default();
    let has_port = authority.iter().position(|&byte| byte == b':').is_some_and(|colon| {
        let host = &authority[..colon];
        let port = &authority[colon + 1..];
        let is_host = host.contains(&b'.') || host == b"localhost";
        is_host && !port.is_empty() && port.iter().all(u8::is_ascii_digit)
    });
    if surt::has_scheme(url) && !has_port {
        url.into()
    } else {
        [b"http://", url.strip_prefix(b"//").unwrap_or(url)].concat().into()
    }
}

/// A capture's URL as a browser would take it from its address bar.
pub fn browser_url(url: &str) -> Option<Url> {
    Url::parse(&url_text(&with_scheme(url.as_bytes()))).ok()
}

/// Whether a URL names a record that a crawler wrote about its own work, as Wget's `metadata://gnu.org/…` does. It looks
/// like a site's URL and has such a key, but it belongs to no host.
pub fn is_crawlers_own(url: &[u8]) -> bool {
    starts_with_ignore_case(url, b"metadata:")
}

/// The host that a browser would contact for a URL, in lower-case ASCII, with any `www.` kept. For a URL that a browser
/// would not fetch, such as `dns:example.com`, it is the host that SURT canonicalisation finds.
pub fn host(url: &[u8]) -> Option<String> {
    if is_crawlers_own(url) || (url.starts_with(b"/") && !url.starts_with(b"//")) {
        return None;
    }
    if let Some(name) = ordinary_host(url) {
        return Some(name.to_owned());
    }
    let parsed = browser_url(&url_text(url)).filter(Url::is_special);
    let name = parsed.as_ref().and_then(Url::host_str).map(|name| name.trim_matches(['[', ']', '.']));
    // Crawlers that met `http://http://example.com` fetched example.com.
    match name.filter(|name| !["", "http", "https"].contains(name) && !name.contains("..")) {
        Some(name) => Some(name.to_owned()),
        None => surt::host(url),
    }
}

/// The host of an HTTP URL, if a browser would take it just as it stands. Nearly all are so, and need no parser.
fn ordinary_host(url: &[u8]) -> Option<&str> {
    let rest = url.strip_prefix(b"http://").or_else(|| url.strip_prefix(b"https://"))?;
    let name = rest.split(|&byte| byte == b'/').next()?;
    let is_ordinary = |label: &[u8]| {
        let is_spelt_plainly = label.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        is_spelt_plainly && !label.is_empty() && !label.starts_with(b"xn--")
    };
    let mut labels = name.split(|&byte| byte == b'.');
    // A name that ends in a number is an IP address, which has several spellings.
    let last = labels.next_back().filter(|last| is_ordinary(last) && last[0].is_ascii_lowercase())?;
    if last.len() < name.len() && labels.all(is_ordinary) { str::from_utf8(name).ok() } else { None }
}

/// Whether the paths of two URLs differ only in letter case. SURT keys ignore case, but most servers do not.
pub fn differ_in_case(one: &str, other: &str) -> bool {
    let path = |url: &str| {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (_, path) = rest.split_once('/').unwrap_or_default();
        percent_decode_str(path.trim_end_matches('/')).collect::<Vec<u8>>()
    };
    let one = path(one);
    let other = path(other);
    one != other && one.eq_ignore_ascii_case(&other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_the_one_that_a_browser_asks() {
        for (url, expected) in [
            ("www.Example.com/a", Some("www.example.com")),
            ("example.com:8080/a", Some("example.com")),
            ("//example.com./a", Some("example.com")),
            (r"http://good.example\@evil.example/", Some("good.example")),
            (r"http:\\example.com\a", Some("example.com")),
            ("http://0x7f.1/", Some("127.0.0.1")),
            ("http://stra\u{df}e.example/", Some("xn--strae-oqa.example")),
            ("http://[::1]:80/", Some("::1")),
            ("http://http://example.com/", Some("example.com")),
            ("dns:example.com", Some("example.com")),
            ("http://example.com:port/", None),
            ("mailto:a@example.com", None),
            ("metadata://gnu.org/software/wget/warc/wget.log", None),
            ("/a/path", None),
        ] {
            assert_eq!(host(url.as_bytes()).as_deref(), expected, "{url}");
        }
    }
}

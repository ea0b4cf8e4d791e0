//! URL keys in SURT form, byte for byte as the Python `surt` package makes them.
//!
//! Its quirks are kept on purpose: pywb and cdxj-indexer use it, and their indexes must agree with ours.

mod spellings;

pub use spellings::{
    SECONDS_AROUND_PAGE, busts_cache, page_within, split_key, without_cache_busters, without_port,
};

mod escape;
mod host;
mod parts;
mod session;

use escape::{decode, encode};
use parts::Parts;

/// The key of a URL: `https://www.Example.com/A/?b=2&a=1` gives `com,example)/a?a=1&b=2`.
///
/// A URL that cannot be canonicalised, because its port is invalid, is escaped and used as its own key. Keys are ASCII
/// without spaces or control characters.
pub fn surt(url: &[u8]) -> String {
    if url.is_empty() {
        return "-".to_owned();
    }
    let verbatim = || escape::visible(url);
    if url.starts_with(b"filedesc") {
        return verbatim();
    }
    let cleaned = parts::clean(url);
    Parts::split(&cleaned).map_or_else(verbatim, |parts| key(&parts))
}

/// The host name of a URL, in lower-case ASCII, with any `www.` kept. A URL that cannot be canonicalised has no host,
/// which agrees with its key: no query for a host finds it.
pub(crate) fn host(url: &[u8]) -> Option<String> {
    let cleaned = parts::clean(url);
    let parts = Parts::split(&cleaned)?;
    let name = if parts.scheme == b"dns" && parts.host.is_empty() { parts.path } else { parts.host };
    Some(host::canonical(name)).filter(|host| !host.is_empty() && !url.starts_with(b"filedesc"))
}

/// Whether the start of a key stands for whole hosts, as `com,example)`, `com,example)/` and `com,example,` do.
pub fn covers_hosts(prefix: &str) -> bool {
    match prefix.split_once(')') {
        Some((_, path)) => path.is_empty() || path == "/",
        None => !prefix.is_empty(),
    }
}

/// Whether a URL starts with a scheme such as `https:`.
pub fn has_scheme(url: &[u8]) -> bool {
    parts::scheme_length(url).is_some()
}

fn key(parts: &Parts<'_>) -> String {
    let full_host = host::canonical(parts.host);
    let host = if parts.scheme == b"dns" { &full_host } else { host::without_www(&full_host) };
    let path = canonical_path(parts.path, !full_host.is_empty());
    let query = canonical_query(parts.query);

    let mut key = String::with_capacity(host.len() + path.len() + query.len() + 8);
    if host.is_empty() {
        key.push_str(&escape::visible(parts.scheme));
        key.push(':');
    } else {
        for (index, label) in host.rsplit('.').enumerate() {
            key.push_str(if index == 0 { "" } else { "," });
            key.push_str(label);
        }
        if let Some(port) = parts.port.filter(|&port| !is_default_port(parts.scheme, port)) {
            key.push_str(&format!(":{port}"));
        }
        key.push(')');
    }
    key.push_str(if path.is_empty() && !query.is_empty() { "/" } else { &path });
    if !query.is_empty() {
        key.push('?');
        key.push_str(&query);
    }
    key
}

fn is_default_port(scheme: &[u8], port: u16) -> bool {
    (port == 80 && scheme.eq_ignore_ascii_case(b"http"))
        || (port == 443 && scheme.eq_ignore_ascii_case(b"https"))
}

fn canonical_path(path: &[u8], has_host: bool) -> String {
    let decoded = decode(path);
    let mut path = if has_host { encode(&without_dot_segments(&decoded)) } else { encode(&decoded) };
    path.make_ascii_lowercase();
    session::remove_from_path(&mut path);
    if path.len() > 1 && path.ends_with('/') {
        path.pop();
    }
    path
}

fn without_dot_segments(path: &[u8]) -> Vec<u8> {
    let mut kept: Vec<&[u8]> = Vec::new();
    for segment in path.split(|&byte| byte == b'/').skip(1) {
        match segment {
            b"." => {}
            b".." if kept.pop().is_some() => {}
            _ => kept.push(segment),
        }
    }
    let last = kept.pop().unwrap_or_default();
    let mut joined = Vec::with_capacity(path.len() + 1);
    joined.push(b'/');
    for segment in kept.into_iter().filter(|segment| !segment.is_empty()) {
        joined.extend_from_slice(segment);
        joined.push(b'/');
    }
    joined.extend_from_slice(last);
    joined
}

fn canonical_query(query: &[u8]) -> String {
    let mut query = encode(&decode(query));
    query.make_ascii_lowercase();
    session::remove_from_query(&mut query);
    let mut items: Vec<&str> = query.split('&').collect();
    items.sort_by_key(|item| item.split_once('=').map_or((*item, None), |(name, value)| (name, Some(value))));
    items.join("&")
}

/// A URL that has this key, or that starts as the URLs with this start of a key do.
pub fn url_of_key(key: &str) -> String {
    let Some((authority, path)) = key.split_once(')') else { return key.to_owned() };
    let (name, port) = match authority.rsplit_once(':') {
        Some((name, port)) if !name.contains(':') => (name, format!(":{port}")),
        _ => (authority, String::new()),
    };
    let labels: Vec<&str> = name.rsplit(',').collect();
    format!("http://{}{port}{path}", labels.join("."))
}

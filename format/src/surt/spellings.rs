//! Keys that differ, but stand for the same page or tell of it.

/// A SURT key's part before the `?`, and its parameters.
pub fn split_key(key: &str) -> (&str, impl Iterator<Item = &str> + Clone) {
    let (path, query) = key.split_once('?').unwrap_or((key, ""));
    (path, query.split('&').filter(|parameter| !parameter.is_empty()))
}

/// Whether a parameter of a SURT key, which is in lower case, is unlikely to change the answer.
pub fn busts_cache(parameter: &str) -> bool {
    let (name, value) = parameter.split_once('=').unwrap_or(("", parameter));
    let is_number = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    // Seconds or milliseconds since 1970, or a random fraction.
    let is_clock =
        is_number && ([10, 13].contains(&value.len()) || (value.starts_with("0.") && value.len() > 12));
    match name.trim_start_matches('_') {
        "" if !name.is_empty() => is_number,
        "cb" | "uncache" | "nocache" | "rand" | "random" | "rnd" => is_number,
        "" | "t" | "ts" | "r" | "time" | "timestamp" => is_clock,
        "callback" | "jsonp" => value.starts_with("jquery") || value.starts_with("jsonp"),
        "fbclid" | "gclid" | "bust" | "buster" => true,
        name => name.starts_with("utm_") || name.replace(['_', '-'], "").starts_with("cachebust"),
    }
}

/// The key without the parameters that only track readers or get past caches, if it has any.
pub fn without_cache_busters(urlkey: &str) -> Option<String> {
    let (page, parameters) = split_key(urlkey);
    if !urlkey.contains('?') || !parameters.clone().any(busts_cache) {
        return None;
    }
    let kept: Vec<&str> = parameters.filter(|parameter| !busts_cache(parameter)).collect();
    Some(if kept.is_empty() { page.to_owned() } else { format!("{page}?{}", kept.join("&")) })
}

/// The key without its port, if it has one.
pub fn without_port(urlkey: &str) -> Option<String> {
    let (host, path) = urlkey.split_once(')')?;
    let (name, port) = host.rsplit_once(':')?;
    let is_port = !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    (is_port && !name.contains('/')).then(|| format!("{name}){path}"))
}

/// A record that only its URL ties to a page can belong to a capture that is this many seconds away.
pub const SECONDS_AROUND_PAGE: i64 = 24 * 60 * 60;

/// The URL of the page whose text or picture this is. Crawlers keep those under names such as `urn:text:http://…` and
/// `screenshot:http://…`, which are their own keys.
pub fn page_within(name: &[u8]) -> Option<&[u8]> {
    let slash = name.iter().position(|byte| matches!(byte, b')' | b'/'))?;
    let before = name[..slash].strip_suffix(b":").filter(|_| name[slash..].starts_with(b"//"))?;
    let scheme = memchr::memmem::rfind(before, b"http").filter(|&start| start > 0)?;
    Some(&name[scheme..])
}

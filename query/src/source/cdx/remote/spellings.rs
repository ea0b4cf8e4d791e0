//! Where another program may have filed the lines that we key in one way.
//!
//! Indexers keep a `www.`, a default port, a last slash or the letter case, and pywb adds a POST's body to the key.

use warcstore_format::post::METHOD_PARAMETER;
use warcstore_store::KeyRange;

/// What follows a key in the bounds of a range.
const KEY_END: char = '\0';

/// The start that all the keys of a range share. It ends in [`KEY_END`] if the range is of one URL. A query narrows its
/// range from page to page, and each of those ranges gives the same start.
pub(super) fn prefix_of(range: &KeyRange) -> String {
    let shared = range.start.iter().zip(&range.end).take_while(|(one, other)| one == other).count();
    let is_last_of_prefix = range.end.len() == shared + 1
        && range.start.get(shared).is_some_and(|&byte| byte.checked_add(1) == Some(range.end[shared]));
    let prefix = &range.start[..shared + usize::from(is_last_of_prefix)];
    let length =
        prefix.iter().position(|&byte| char::from(byte) == KEY_END).map_or(prefix.len(), |at| at + 1);
    String::from_utf8_lossy(&prefix[..length]).into_owned()
}

fn starting_with(prefix: &str) -> KeyRange {
    KeyRange::with_prefix(prefix.as_bytes())
}

/// Every key of the prefix's host, with or without a `www.` or a default port. Nothing of that host can lie elsewhere.
pub(super) fn whole_host(prefix: &str) -> Vec<KeyRange> {
    let Some((host, _)) = prefix.split_once(')') else { return vec![starting_with(prefix)] };
    let with_www = match host.rsplit_once(':') {
        Some((name, _)) => format!("{name},www"),
        None => format!("{host},www"),
    };
    [format!("{host})"), with_www, format!("{host}:443)"), format!("{host}:80)")]
        .map(|start| starting_with(&start))
        .into()
}

/// The places of the usual other spellings, for a host that is too large to read. The prefix's own keys are among them.
pub(super) fn usual_places(prefix: &str) -> Vec<KeyRange> {
    let Some((host, rest)) = prefix.split_once(')') else { return vec![starting_with(prefix)] };
    let with_www = match host.rsplit_once(':') {
        Some((name, port)) => format!("{name},www:{port}"),
        None => format!("{host},www"),
    };
    let mut places = Vec::new();
    for host in [host.to_owned(), with_www, format!("{host}:443"), format!("{host}:80")] {
        places.push(starting_with(&format!("{host}){rest}")));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        if !rest.ends_with(KEY_END) && query.is_empty() {
            continue;
        }
        let path = path.trim_end_matches(KEY_END);
        places.push(starting_with(&format!("{host}){path}/{}", &rest[path.len()..])));
        // Parameters are sorted, so the first of a POST's is the one for its method, or one that sorts before that.
        let last_of_posts = starting_with(&format!("{host}){path}?{METHOD_PARAMETER}"));
        places.push(KeyRange { start: format!("{host}){path}?").into_bytes(), end: last_of_posts.end });
    }
    places
}

/// Whether a line of our key that was filed under `written` lies in one of the usual places.
pub(super) fn is_usual(ours: &str, written: &str) -> bool {
    let written = format!("{written}{KEY_END}").into_bytes();
    usual_places(&format!("{ours}{KEY_END}"))
        .iter()
        .any(|place| place.start <= written && written < place.end)
}

/// Whether two keys first differ at an escape. Indexers disagree about those, which matters only to URLs that have some.
pub(super) fn differ_in_escapes(one: &str, other: &str) -> bool {
    let first_difference = one.bytes().zip(other.bytes()).find(|(one, other)| one != other);
    first_difference.is_some_and(|(one, other)| one == b'%' || other == b'%')
}

/// The keys that keep a URL's host and path as they were typed, and that differ from ours. `prefix` is what the query makes
/// of that URL.
pub(super) fn keys_as_typed(url: &str, prefix: &str) -> Vec<String> {
    let url = url.trim().trim_end_matches('*');
    let rest = url.split_once("://").map_or(url.trim_start_matches("dns:"), |(_, rest)| rest);
    let rest = rest.split('#').next().unwrap_or_default();
    let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host = host.to_lowercase();
    let (name, port) = host.split_at(host.find(':').unwrap_or(host.len()));
    let labels: Vec<&str> = name.trim_start_matches("*.").trim_start_matches("www.").rsplit('.').collect();
    let end = if prefix.ends_with(KEY_END) { KEY_END.to_string() } else { String::new() };
    let key_with = |path: &str| match prefix.rsplit_once(')') {
        None if end.is_empty() => {
            format!("{}{}", labels.join(","), if prefix.ends_with(',') { "," } else { ":" })
        }
        Some((_, "")) => format!("{})", labels.join(",")),
        _ => format!("{}{port})/{}{end}", labels.join(","), path.strip_prefix('/').unwrap_or(path)),
    };
    [key_with(path), key_with(&path.to_lowercase())]
        .into_iter()
        .filter(|key| !key.starts_with(prefix))
        .collect()
}

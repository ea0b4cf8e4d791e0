//! Noticing a query that most likely does not ask what its author meant, and saying what to type instead.

use warcstore_format::Result;
use warcstore_format::scan::is_archive_name;
use warcstore_format::text::url_text;
use warcstore_store::{Direction, KeyRange, key_prefix};

use super::query::Query;
use super::surt_range::SurtRange;
use crate::source::{Catalog, Rows};

/// If the source `is_server`, no rows are looked at, since it lists only what is selected.
pub(crate) fn advice_on(
    query: &Query,
    surt_range: &SurtRange,
    catalog: &Catalog,
    is_server: bool,
) -> Result<Vec<String>> {
    let catalog = catalog.aside();
    let has_rows =
        |ranges| Rows::within(&catalog, ranges, Direction::Forward).peek().map(|row| row.is_some());
    let mut advice = Vec::from_iter(query.list_keys.as_ref().and_then(|keys| keys.advice()));
    if is_server {
        return Ok(advice);
    }
    let url = url_text(query.url.as_deref().unwrap_or_default());
    let url = url.trim();
    if let Some(instead) = on_pattern(url)
        && !has_rows(surt_range.ranges())?
    {
        advice.push(instead);
    } else if let SurtRange::Key(key) = surt_range
        && let Some(host) = key.strip_suffix('/').filter(|host| host.ends_with(')'))
        && query.matching.is_none()
        && !url.ends_with('/')
        && has_rows(vec![KeyRange {
            start: KeyRange::with_prefix(&key_prefix(key)).end,
            ..KeyRange::with_prefix(host.as_bytes())
        }])?
    {
        let domain = url.split_once("://").map_or(url, |(_, rest)| rest).trim_start_matches("www.");
        advice.push(format!(
            "{url} is only the front page; use '{url}/*' for the whole host, or '*.{domain}' with its subdomains"
));
    }
    Ok(advice)
}

/// What to type in place of a URL that is really a file's name or a shell's pattern.
fn on_pattern(url: &str) -> Option<String> {
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let name = bare.rsplit('/').next().unwrap_or(bare);
    let inner = bare.strip_prefix("*.").unwrap_or(bare).trim_end_matches('*');
    // A query takes `*.pdf` for a domain pattern, but the user most likely means a file extension.
    let is_extension = bare.strip_prefix("*.").is_some_and(|rest| rest.chars().all(char::is_alphanumeric));
    if is_archive_name(name) && !name.contains('*') {
        Some(format!("{url} was taken for a URL; for the captures of a file, use --filter 'filename={name}'"))
    } else if inner.contains('*') || is_extension {
        let (start, rest) = bare.split_once('*')?;
        let (prefix, rest) =
            if start.contains('/') { (format!("'{start}*' "), rest) } else { (String::new(), bare) };
        let parts: Vec<String> = rest.trim_matches('*').split('*').map(regex::escape).collect();
        let regex = parts.join(".*").replace('\'', r"\x27") + if rest.ends_with('*') { "" } else { "$" };
        Some(format!(
            "a * works only as in '*.example.com' and 'example.com/a/*'; use {prefix}--filter 'url~{regex}'"
        ))
    } else {
        None
    }
}

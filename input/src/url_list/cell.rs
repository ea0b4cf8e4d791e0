//! Telling an address from the other text in a list.

use std::net::Ipv4Addr;

use warcstore_format::lines::without_comment;

/// A cell without a comment, and without the quotes or brackets that people put around an address.
pub(super) fn entry_in(cell: &str) -> &str {
    let entry = without_comment(cell).trim_matches(['"', '<', '>', '“', '”']).trim();
    // Text that is copied from a page or a chat may bring characters that have no width.
    let entry = entry
        .trim_matches(['\u{200b}', '\u{200c}', '\u{200d}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}']);
    entry.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(entry)
}

pub(super) fn is_address(entry: &str) -> bool {
    let (scheme, rest) = entry.split_once("://").unwrap_or(("", entry));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let fits_host =
        |c: char| c.is_alphanumeric() || !(c.is_ascii() || c.is_whitespace()) || "-._*:".contains(c);
    if !scheme.is_empty() {
        return scheme.chars().all(|c| c.is_ascii_alphabetic())
            && !authority.is_empty()
            && authority.chars().all(|c| fits_host(c) || "@[]%".contains(c))
            && !entry.contains('\t')
            && !has_second_address(rest);
    }
    let host = authority.split(':').next().unwrap_or_default().trim_end_matches(['.', '*']);
    let ends_in_word = host
        .rsplit_once('.')
        .is_some_and(|(_, last)| last.len() > 1 && last.starts_with(char::is_alphabetic));
    let is_named = ends_in_word || host == "localhost" || host.parse::<Ipv4Addr>().is_ok();
    (is_named || entry.starts_with("dns:"))
        && authority.chars().all(fits_host)
        && !entry.contains(char::is_whitespace)
}

/// Whether another URL follows a separator. Within a query string it takes white space, since a parameter may list URLs.
fn has_second_address(text: &str) -> bool {
    let starts = text.match_indices("http://").chain(text.match_indices("https://"));
    starts.map(|(at, _)| &text[..at]).any(|before| {
        before.ends_with(char::is_whitespace) || (before.ends_with([',', ';', '|']) && !before.contains('?'))
    })
}

/// Whether a cell that is no address was meant as one, and so is no title or heading.
pub(super) fn resembles_address(entry: &str) -> bool {
    let is_path = entry.split_once('/').is_some_and(|(before, after)| {
        let joins_words = before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
        joins_words || !entry.contains(char::is_whitespace)
    });
    is_path
        || entry.contains("//")
        || entry.split('.').skip(1).any(|rest| rest.starts_with(char::is_alphabetic))
}

//! Making sure that a removal has understood every entry of its list.

use warcstore_format::text::excerpt;

use crate::{Error, Query, Result, Source};

/// Fails at the first entry that cannot be read. A query may pass over one with a note, but a takedown must be whole.
pub(super) fn check_list(source: &Source, query: &Query) -> Result<()> {
    let Some(list) = query.url_list() else { return Ok(()) };
    let unread = |line: u64, text: &str, doubt: &str| {
        let advice = "correct it, with %20 for a space, or put # before it";
        let name = list.name();
        let text = excerpt(text.as_bytes());
        Error::InvalidArgument(format!(
            "{name}, line {line}: {text} {doubt}, so nothing was removed; {advice}"
        ))
    };
    if let Some((line, text)) = list.passed_over().first() {
        return Err(unread(*line, text, "is no address in the list's column"));
    }
    // A URL may hold a space or a separator. But if no capture has it, it is more likely an address and something else.
    for (line, entry) in list.entries() {
        let path = entry.split('?').next().unwrap_or_default();
        let may_be_two = path.contains([',', ';', '|']) || entry.contains(char::is_whitespace);
        let has_inner_star = entry.trim_end_matches('*').rsplit_once('*').is_some_and(|(before, after)| {
            !(after.starts_with('.') && (before.is_empty() || before.ends_with("://")))
        });
        let doubt = if may_be_two {
            "matches nothing, and may be more than one address"
        } else if has_inner_star {
            "matches nothing, since a * works only at the end, or as *. at the start"
        } else {
            continue;
        };
        if source.first(&Query::url(entry))?.is_none() {
            return Err(unread(*line, entry, doubt));
        }
    }
    Ok(())
}

//! The URLs that people often expect a pattern to select, though it does not.

use warcstore_format::Result;
use warcstore_format::text::url_text;

use super::Source;
use crate::select::{Query, SurtRange};

/// A URL pattern that is close to a query's, and selects captures that the query does not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relative {
    /// The pattern.
    pub pattern: String,
    /// How many captures it selects, not counting those of the query's pattern or of earlier relatives.
    pub captures: u64,
}

impl Source {
    /// What lies just outside a query's URL pattern: the folder's own page beside `example.com/private/*`,
    /// or the rest of the host and its subdomains beside `example.com`. The nearest come first.
    pub fn relatives(&self, query: &Query) -> Result<Vec<Relative>> {
        let mut covered = vec![query.surt_range()?];
        let mut relatives = Vec::new();
        for pattern in patterns_near(query, &covered[0]) {
            let wider = Query::url(pattern.as_str());
            let Ok(surt_range) = wider.surt_range() else { continue };
            let mut captures = 0;
            for capture in self.query(&wider)? {
                let capture = capture?;
                let is_covered = covered.iter().any(|range| range.contains(capture.urlkey()));
                captures += u64::from(!is_covered);
            }
            relatives.extend((captures > 0).then_some(Relative { pattern, captures }));
            covered.push(surt_range);
        }
        Ok(relatives)
    }
}

fn patterns_near(query: &Query, surt_range: &SurtRange) -> Vec<String> {
    let url = url_text(query.url.as_deref().unwrap_or_default());
    let stem = url.trim().trim_end_matches('*');
    let page = stem.trim_end_matches('/');
    let after_scheme = page.split_once("://").map_or(page, |(_, rest)| rest);
    let host = after_scheme.split(['/', '?']).next().unwrap_or_default();
    let domain = format!("*.{}", host.strip_prefix("www.").unwrap_or(host));
    match surt_range {
        SurtRange::Key(key) if key.ends_with(")/") => vec![format!("{host}/*"), domain],
        SurtRange::Key(key) if !key.contains('?') => vec![format!("{page}/*"), format!("{page}?*")],
        SurtRange::Prefixes(prefixes) => match &prefixes[..] {
            [prefix] if prefix.ends_with(')') || prefix.ends_with(")/") => vec![domain],
            // A SURT key has no trailing slash, so the folder's own page is not under the folder's prefix.
            [prefix] if prefix.ends_with('/') => vec![stem.to_owned(), format!("{stem}?*")],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

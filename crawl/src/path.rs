//! How the crawler got from a seed to a URL.

use std::cmp::Reverse;
use std::collections::HashSet;

use warcstore_format::surt::surt;
use warcstore_format::{Error, Result, Timestamp};
use warcstore_query::Source;
use warcstore_query::parts::{Addresses, SourceParts, SurtRange};

use super::lines::Order;
use super::{Fetch, FetchQuery, fetches_at};

impl FetchQuery {
    /// The fetches that led to the newest selected fetch of one URL, from the seed on. If the first of them has a
    /// `hop_path`, the logs lack the steps before it or an access rule hides them.
    pub fn path(&self, source: &Source) -> Result<Vec<Fetch>> {
        if !matches!(source.addresses(&self.addresses)?.keys, SurtRange::Key(_)) {
            return Err(Error::InvalidArgument(
                "a path leads to one URL, so give one without wildcards".to_owned(),
            ));
        }
        self.last(source)?.map_or(Ok(Vec::new()), |fetch| fetch.path(source))
    }
}

impl Fetch {
    /// The same for this very fetch.
    pub fn path(self, source: &Source) -> Result<Vec<Fetch>> {
        let mut path = Vec::new();
        let mut seen = HashSet::new();
        let mut next = Some(self);
        // The first pass over log files has reported their bad lines.
        let quiet = source.clone().on_warning(|_| {});
        let source = if source.log_files().is_some() { &quiet } else { source };
        while let Some(fetch) = next {
            seen.insert((fetch.url.clone(), fetch.time));
            next = referrer_of(source, &fetch, &seen)?;
            path.push(fetch);
        }
        path.reverse();
        Ok(path)
    }
}

/// Of the fetches of a `via`, the one of the same crawl: it is one step nearer to the seed, and near in time. It may
/// be the later of the two, since a page waits for its host's robots.txt.
fn referrer_of(source: &Source, fetch: &Fetch, seen: &HashSet<(String, Timestamp)>) -> Result<Option<Fetch>> {
    let Some(via) = &fetch.via else { return Ok(None) };
    let fitness = |other: &Fetch| {
        let seconds_apart = other.time.unix_seconds().abs_diff(fetch.time.unix_seconds());
        (other.url == *via, other.depth() == fetch.depth().saturating_sub(1), Reverse(seconds_apart))
    };
    let mut best = None;
    for other in
        fetches_at(source, &Addresses::of_key(surt(via.as_bytes()), i64::MIN..=i64::MAX), Order::Any)?
    {
        let other = other?;
        if !seen.contains(&(other.url.clone(), other.time)) {
            best = best.into_iter().chain([other]).max_by_key(fitness);
        }
    }
    Ok(best)
}

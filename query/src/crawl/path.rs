//! How the crawler got from a seed to a URL.

use std::cmp::Reverse;
use std::collections::HashSet;

use warcstore_format::surt::surt;
use warcstore_format::{Error, Result};

use super::lines::Order;
use super::{Fetch, FetchQuery};
use crate::open::Source;
use crate::select::{IndexConditions, SurtRange};

impl Source {
    /// The fetches that led to the newest selected fetch of one URL, from the seed on. If the first of them has a
    /// `hop_path`, the logs lack the steps before it or an access rule hides them.
    pub fn path_to(&self, query: &FetchQuery) -> Result<Vec<Fetch>> {
        if !matches!(query.addresses.surt_range()?, SurtRange::Key(_)) {
            return Err(Error::InvalidArgument(
                "a path leads to one URL, so give one without wildcards".to_owned(),
            ));
        }
        let (mut path, mut seen, mut next) = (Vec::new(), HashSet::new(), self.last_fetch(query)?);
        // The first pass over log files has reported their bad lines.
        let quiet = self.clone().on_warning(|_| {});
        let source = if self.log_files().is_some() { &quiet } else { self };
        while let Some(fetch) = next {
            seen.insert((fetch.url.clone(), fetch.time));
            next = source.referrer_of(&fetch, &seen)?;
            path.push(fetch);
        }
        path.reverse();
        Ok(path)
    }

    /// Of the fetches of a `via`, the one of the same crawl: it is one step nearer to the seed, and near in time. It may
    /// be the later of the two, since a page waits for its host's robots.txt.
    fn referrer_of(
        &self,
        fetch: &Fetch,
        seen: &HashSet<(String, warcstore_format::Timestamp)>,
    ) -> Result<Option<Fetch>> {
        let Some(via) = &fetch.via else { return Ok(None) };
        let fitness = |other: &Fetch| {
            let seconds_apart = other.time.unix_seconds().abs_diff(fetch.time.unix_seconds());
            (other.url == *via, other.depth() == fetch.depth().saturating_sub(1), Reverse(seconds_apart))
        };
        let mut best = None;
        for other in self.fetches_within(
            &SurtRange::Key(surt(via.as_bytes())),
            &IndexConditions::default(),
            Order::Any,
        )? {
            let other = Some(other?).filter(|other| !seen.contains(&(other.url.clone(), other.time)));
            best = best.into_iter().chain(other).max_by_key(fitness);
        }
        Ok(best)
    }
}

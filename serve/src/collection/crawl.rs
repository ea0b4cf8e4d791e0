//! The counts on the crawl page.

use std::time::Instant;

use warcstore_format::Result;
use warcstore_query::{FetchOutcome, FetchQuery, Source, Trap, TrapFinder};

use super::View;
use super::cached::Counts;
use super::summary::Ranking;

#[derive(Default)]
pub(crate) struct CrawlSummary {
    pub fetches: u64,
    pub outcomes: Ranking,
    pub hosts: Ranking,
    /// The hosts by their fetches that gave no content.
    pub failing_hosts: Ranking,
    pub traps: Vec<Trap>,
}

/// The outcomes of the fetches that got an answer worth keeping.
pub(crate) const SUCCESSES: [FetchOutcome; 3] =
    [FetchOutcome::Ok, FetchOutcome::Redirect, FetchOutcome::Duplicate];

impl CrawlSummary {
    fn of(source: &Source) -> Result<CrawlSummary> {
        let (mut summary, mut finder) = (CrawlSummary::default(), TrapFinder::default());
        for fetch in source.fetches(&FetchQuery::default())? {
            let fetch = fetch?;
            finder.add(&fetch);
            summary.fetches += 1;
            summary.outcomes.add(fetch.outcome().name(), 1);
            // A host's list does not have its `dns:` lines, so they are not counted under it.
            if let Some(host) = fetch.urlkey.contains(')').then(|| fetch.host()).flatten() {
                summary.hosts.add(&host, 1);
                if !SUCCESSES.contains(&fetch.outcome()) {
                    summary.failing_hosts.add(&host, 1);
                }
            }
        }
        Ok(CrawlSummary { traps: finder.finish(), ..summary })
    }
}

impl View {
    /// The counts of the fetches that the reader may see. See [`View::cached`].
    pub fn crawl_summary(&self, patience: Instant) -> (Option<Counts<CrawlSummary>>, bool) {
        self.cached(&self.collection.crawl_summaries, patience, CrawlSummary::of)
    }
}

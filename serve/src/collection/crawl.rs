//! The counts on the crawl page.

use std::time::Instant;

use warcstore_crawl::{FetchOutcome, FetchQuery, Trap, TrapFinder};
use warcstore_format::Result;
use warcstore_query::Source;
use warcstore_table::{GroupBy, push_text_key};

use super::View;
use super::cached::Counts;
use super::summary::Ranking;

#[derive(Default)]
pub(crate) struct CrawlSummary {
    pub fetches: u64,
    pub outcomes: Ranking,
    pub hosts: Ranking,
    /// The hosts by their fetches that failed.
    pub failing_hosts: Ranking,
    pub traps: Vec<Trap>,
}

/// The outcomes of the fetches that got an answer worth keeping, or that the crawler left out on purpose.
pub(crate) const NO_FAILURES: [FetchOutcome; 6] = [
    FetchOutcome::Ok,
    FetchOutcome::Redirect,
    FetchOutcome::Duplicate,
    FetchOutcome::Robots,
    FetchOutcome::OutOfScope,
    FetchOutcome::Quota,
];

impl CrawlSummary {
    fn of(source: &Source) -> Result<CrawlSummary> {
        let mut finder = TrapFinder::default();
        let mut fetches = 0;
        let [mut outcomes, mut hosts, mut failing_hosts]: [GroupBy<1>; 3] = Default::default();
        for fetch in FetchQuery::default().run(source)? {
            let fetch = fetch?;
            finder.add(&fetch);
            fetches += 1;
            count_one(&mut outcomes, fetch.outcome().name())?;
            // A host's list does not have its `dns:` lines, so they are not counted under it.
            if fetch.urlkey.contains(')')
                && let Some(host) = fetch.host()
            {
                count_one(&mut hosts, &host)?;
                if !NO_FAILURES.contains(&fetch.outcome()) {
                    count_one(&mut failing_hosts, &host)?;
                }
            }
        }
        Ok(CrawlSummary {
            fetches,
            outcomes: Ranking::of(outcomes)?,
            hosts: Ranking::of(hosts)?,
            failing_hosts: Ranking::of(failing_hosts)?,
            traps: finder.finish(),
        })
    }
}

fn count_one(groups: &mut GroupBy<1>, name: &str) -> Result<()> {
    let mut key = Vec::new();
    push_text_key(&mut key, name);
    groups.add(&key, [1])
}

impl View {
    /// The counts of the fetches that the reader may see. See [`View::cached`].
    pub fn crawl_summary(&self, patience: Instant) -> (Option<Counts<CrawlSummary>>, bool) {
        self.cached(&self.collection.crawl_summaries, patience, CrawlSummary::of)
    }
}

//! Counting once a failure that Browsertrix logs twice: first with its cause, and then as a page that it gives up.

use std::collections::VecDeque;

use warcstore_format::{LogEvent, Result, Timestamp};

use super::fetch::Fetch;

/// The second line comes within this many seconds of the first.
const SECONDS_BETWEEN: u64 = 60;
/// Between the two lines, each of a crawl's other workers may log a failure of its own.
const REMEMBERED: usize = 256;

/// Takes fetches in the log's order or in that of keys.
pub(super) fn without_repeats(
    fetches: impl Iterator<Item = Result<Fetch>>,
) -> impl Iterator<Item = Result<Fetch>> {
    let mut fetches = fetches.peekable();
    // The URLs and times of the last failures that were logged with a cause.
    let mut failures = VecDeque::<(String, Timestamp)>::new();
    std::iter::from_fn(move || {
        loop {
            let fetch = match fetches.next()? {
                Ok(fetch) => fetch,
                Err(error) => return Some(Err(error)),
            };
            if fetch.event == LogEvent::PageFailed {
                failures.push_front((fetch.url.clone(), fetch.time));
                failures.truncate(REMEMBERED);
            } else if fetch.event == LogEvent::PageGivenUp {
                let follows_cause = failures.iter().any(|(url, time)| {
                    *url == fetch.url
                        && time.unix_seconds().abs_diff(fetch.time.unix_seconds()) <= SECONDS_BETWEEN
                });
                // Sorting may swap two lines of one millisecond.
                let precedes_cause = matches!(fetches.peek(), Some(Ok(next))
                    if next.event == LogEvent::PageFailed && next.url == fetch.url && next.time == fetch.time);
                if follows_cause || precedes_cause {
                    continue;
                }
            }
            return Some(Ok(fetch));
        }
    })
}

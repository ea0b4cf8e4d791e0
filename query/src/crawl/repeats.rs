//! Counting once a failure that Browsertrix logs twice: first with its cause, and then as a page that it gives up.

use std::collections::VecDeque;

use warcstore_format::{LogEvent, Timestamp};

use super::fetch::Fetch;

/// The second line comes within this many seconds of the first.
const SECONDS_BETWEEN: u64 = 60;
/// Between the two lines, each of a crawl's other workers may log a failure of its own.
const REMEMBERED: usize = 256;

/// The URLs and times of the last failures that were logged with a cause.
#[derive(Default)]
pub(super) struct RecentFailures(VecDeque<(String, Timestamp)>);

impl RecentFailures {
    /// Takes the next fetch, in the log's order or in that of keys.
    pub fn is_repeated_by(&mut self, fetch: &Fetch) -> bool {
        match fetch.event {
            LogEvent::PageFailed => {
                self.0.push_front((fetch.url.clone(), fetch.time));
                self.0.truncate(REMEMBERED);
                false
            }
            LogEvent::PageGivenUp => self.0.iter().any(|(url, time)| {
                *url == fetch.url
                    && time.unix_seconds().abs_diff(fetch.time.unix_seconds()) <= SECONDS_BETWEEN
            }),
            _ => false,
        }
    }
}

//! Which of the selected captures have to be fetched.

use std::collections::HashMap;

use warcstore_format::digest::{Algorithm, Digest};
use warcstore_query::parts::CaptureQueue;

use super::PullReport;
use super::holdings::Holdings;
use crate::{Capture, Problem, Result};

/// The captures that the store lacks, with those that may repeat each other together.
pub(super) struct Plan<'a> {
    queue: CaptureQueue,
    holdings: &'a Holdings,
    /// How many requests they are likely to take.
    pub fetches: u64,
    pub problems: Vec<Problem>,
}

/// One capture; or captures of one URL with one digest, the earliest first, of which only one may have to be fetched.
pub(super) struct Task {
    pub captures: Vec<Capture>,
    /// The capture in the store that they all repeat.
    pub original: Option<Capture>,
}

impl Task {
    pub fn fetches(&self) -> u64 {
        u64::from(self.original.is_none())
    }
}

/// The digest by which a capture from replay may turn out to repeat another. Redirects and errors never do.
fn repeatable_digest<'a>(capture: &'a Capture, holdings: &Holdings) -> Option<&'a str> {
    let digest = capture.digest().filter(|_| holdings.is_replayed())?;
    match capture.status() {
        Some(status) => (200..300).contains(&status).then_some(digest),
        // An empty body tells nothing of the status.
        None => (digest != Digest::of(Algorithm::Sha1, b"").as_str()).then_some(digest),
    }
}

impl<'a> Plan<'a> {
    pub fn of(
        captures: impl Iterator<Item = Result<Capture>>,
        holdings: &'a Holdings,
        report: &mut PullReport,
        on_capture: &mut dyn FnMut(&Capture) -> Result<()>,
    ) -> Result<Plan<'a>> {
        let mut plan = Plan { queue: CaptureQueue::default(), holdings, fetches: 0, problems: Vec::new() };
        let mut last_key = String::new();
        // The digest of each URL and second of that key, and the digests that will have been fetched.
        let mut seconds = HashMap::new();
        let mut digests = std::collections::HashSet::new();
        for (number, capture) in (0u64..).zip(captures) {
            let capture = capture?;
            if capture.urlkey() != last_key {
                capture.urlkey().clone_into(&mut last_key);
                seconds.clear();
                digests.clear();
            }
            if capture.is_blocked() || holdings.bars(&capture) {
                report.withheld += 1;
                continue;
            }
            on_capture(&capture)?;
            if holdings.copy_of(&capture)?.is_some() {
                report.known += 1;
                continue;
            }
            let digest = capture.digest().map(str::to_owned);
            if holdings.is_replayed()
                && let Some(other) =
                    seconds.insert((capture.url().into_owned(), capture.time()), digest.clone())
            {
                let name = format!("{} at {}", capture.url(), capture.time());
                let reason =
                    "the archive lists two different captures in this second, and replay gives only one";
                plan.problems.extend((other != digest).then(|| Problem::new(name, None, reason)));
                continue;
            }
            let repeatable = repeatable_digest(&capture, holdings);
            let is_fetched = match repeatable {
                Some(digest) => {
                    digests.insert(digest.to_owned()) && holdings.original_for(&capture)?.is_none()
                }
                None => true,
            };
            if is_fetched {
                plan.fetches += 1;
                report.bytes += capture.length();
                report.duration +=
                    holdings.server.as_ref().map(|server| server.time_for_capture()).unwrap_or_default();
            }
            let group =
                format!("{}\0{}\0", capture.urlkey(), repeatable.map_or(number.to_string(), str::to_owned));
            plan.queue
                .push([group.into_bytes(), capture.time().to_string().into_bytes()].concat(), &capture)?;
        }
        Ok(plan)
    }

    pub fn tasks(self) -> Result<impl Iterator<Item = Result<Task>> + 'a> {
        fn group_of(key: &[u8]) -> &[u8] {
            &key[..key.iter().rposition(|&byte| byte == 0).unwrap_or(0)]
        }
        let holdings = self.holdings;
        let mut items = self.queue.finish()?.peekable();
        let mut next_task = move || {
            let Some((key, first)) = items.next().transpose()? else { return Ok(None) };
            let original = if repeatable_digest(&first, holdings).is_some() {
                holdings.original_for(&first)?
            } else {
                None
            };
            let mut captures = vec![first];
            while let Some(next) =
                items.next_if(|next| next.as_ref().is_ok_and(|(other, _)| group_of(other) == group_of(&key)))
            {
                captures.push(next?.1);
            }
            Ok(Some(Task { captures, original }))
        };
        Ok(std::iter::from_fn(move || next_task().transpose()))
    }
}

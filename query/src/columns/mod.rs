//! Counting from the columns of a store's runs, on all cores.
//!
//! Most rows are decided by their columns alone. For the others, such as copies, partial lines and what a removal has touched,
//! the caller is *asked*, and reads the rows of that key and second in the usual way. So there is one definition of each answer.

mod judging;
mod merging;
mod narrow;
mod question;

pub use narrow::{Grouped, Labels, Narrow, NarrowRow, Needs};
pub use question::{Facet, Question, RowText, Verdict};

use std::sync::Arc;

use warcstore_common::{OrderedJobs, Workers};
use warcstore_format::Result;
use warcstore_store::{KeyRange, Run, Store};

use crate::source::Catalog;
use judging::Judge;
use merging::{Lane, RunOfStore, merge};

/// A thread takes the keys of about this many groups at a time. At each end it may read a group of each run in vain.
const GROUPS_IN_TASK: usize = 24;
/// With more ranges of keys, their rows are quicker to read.
const MOST_RANGES: usize = 16;

/// A question, and the runs that can answer it.
pub struct Scan {
    judge: Arc<Judge>,
    /// Runs that must be read side by side, each with a range of their keys.
    tasks: Vec<(Arc<Lane>, KeyRange)>,
}

impl Scan {
    /// Returns `None` unless every store has runs that cover all its rows.
    pub(crate) fn new(stores: &[Store], question: Question, catalog: &Arc<Catalog>) -> Result<Option<Scan>> {
        if stores.is_empty() || question.ranges.len() > MOST_RANGES {
            return Ok(None);
        }
        let mut all = Vec::new();
        for (shard, store) in stores.iter().enumerate() {
            let Some(runs) = store.runs(question.series)? else { return Ok(None) };
            all.extend((0..runs.len()).map(|number| RunOfStore {
                store: store.clone(),
                shard,
                runs: Arc::clone(&runs),
                number,
            }));
        }
        let lanes = if question.needs_key_order() { vec![all] } else { lanes_by_time(all) };
        let mut tasks = Vec::new();
        for lane in lanes.into_iter().map(Arc::new) {
            for range in &question.ranges {
                tasks.extend(cut(&lane, range, &question).into_iter().map(|part| (Arc::clone(&lane), part)));
            }
        }
        Ok(Some(Scan { judge: Arc::new(Judge::new(question, catalog)), tasks }))
    }

    /// Applies `work` to each batch of the selected rows, on all cores, and gives the results in order.
    pub fn map<T: Send + 'static>(
        self,
        work: impl Fn(Narrow) -> T + Send + Sync + 'static,
    ) -> impl Iterator<Item = Result<T>> + Send {
        let work = Arc::new(work);
        let mut tasks = self.tasks.into_iter();
        let mut jobs = OrderedJobs::new(Workers::default());
        std::iter::from_fn(move || {
            while !jobs.is_full()
                && let Some((lane, range)) = tasks.next()
            {
                let judge = Arc::clone(&self.judge);
                let work = Arc::clone(&work);
                jobs.push(move || merge(&lane, &range, &judge).map(&*work));
            }
            jobs.pop()
        })
    }
}

/// Copies share their second, so only runs whose times overlap need to be read side by side.
fn lanes_by_time(mut all: Vec<RunOfStore>) -> Vec<Lane> {
    let first_second = |run: &Run| run.groups.iter().map(|group| group.first_second).min();
    all.sort_by_cached_key(|run| first_second(run.run()));
    let mut lanes: Vec<Lane> = Vec::new();
    let mut last_second = None;
    for run in all {
        let overlaps = first_second(run.run()) <= last_second;
        last_second = last_second.max(run.run().groups.iter().map(|group| group.last_second).max());
        match lanes.last_mut() {
            Some(lane) if overlaps => lane.push(run),
            _ => lanes.push(vec![run]),
        }
    }
    lanes
}

/// Cuts a range of keys into parts of about equal work.
fn cut(lane: &Lane, range: &KeyRange, question: &Question) -> Vec<KeyRange> {
    let groups = lane.iter().flat_map(|run| &run.run().groups);
    let wanted = groups.filter(|group| group.meets(range) && group.meets_time(&question.seconds));
    let mut first_keys: Vec<&[u8]> = wanted.map(|group| group.first_key.as_bytes()).collect();
    if first_keys.is_empty() {
        return Vec::new();
    }
    first_keys.sort_unstable();
    let step = GROUPS_IN_TASK.max(4 * lane.len());
    let mut bounds = vec![range.least_urlkey()];
    bounds.extend(first_keys.into_iter().skip(step).step_by(step).filter(|key| *key > range.least_urlkey()));
    bounds.push(&range.end);
    bounds.windows(2).map(|pair| KeyRange { start: pair[0].to_vec(), end: pair[1].to_vec() }).collect()
}

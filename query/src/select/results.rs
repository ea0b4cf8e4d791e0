//! A running query.

use std::sync::Arc;

use warcstore_format::{Error, Result};

use super::plan::Plan;
use super::stages::{self, Stage};
use crate::capture::Capture;
use crate::source::Statistics;
use crate::text::TextTest;

/// The captures that a query selects, in order. They are found as the iteration goes on.
///
/// After an [`Error::Damaged`], which concerns one capture, the iteration can go on. Any other error ends it.
pub struct Captures {
    plan: Arc<Plan>,
    /// Dropped at the end, which stops any reading ahead.
    stream: Option<Stage<Capture>>,
    left: u64,
    /// The test of the words that come after every step.
    last_test: Option<Arc<TextTest>>,
}

impl Captures {
    pub(crate) fn new(plan: Plan) -> Result<Captures> {
        let (left, plan) = (plan.query.limit.unwrap_or(u64::MAX), Arc::new(plan));
        let stream = (left > 0).then(|| stages::captures(&plan)).transpose()?;
        Ok(Captures { plan, stream, left, last_test: None })
    }

    pub(crate) fn passing_last(self, last_test: Option<Arc<TextTest>>) -> Captures {
        Captures { last_test, ..self }
    }

    /// The plan, for people to read: which index and ranges, which tests, and whether bodies are read.
    pub fn explain(&self) -> String {
        self.plan.explain()
    }

    /// The work done so far, by this iteration and by the captures that it gave.
    pub fn statistics(&self) -> Statistics {
        self.plan.context.catalog.counters.statistics()
    }

    fn next_within_limit(&mut self) -> Option<Result<Capture>> {
        let next = self.stream.as_mut()?.next().transpose();
        match next {
            Ok(Some(_)) => self.left -= 1,
            Ok(None) => self.plan.warn_of_unmatched(),
            Err(_) => {}
        }
        if self.left == 0 || !matches!(next, Ok(Some(_)) | Err(Error::Damaged(_))) {
            self.stream = None;
        }
        next.transpose()
    }
}

impl Iterator for Captures {
    type Item = Result<Capture>;

    fn next(&mut self) -> Option<Result<Capture>> {
        loop {
            let next = self.next_within_limit()?;
            let (Ok(capture), Some(test)) = (&next, &self.last_test) else { return Some(next) };
            match test.judge(capture) {
                Ok(Some(_)) => return Some(next),
                Ok(None) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

//! A stream of rows under named, typed columns.

use std::sync::Arc;

use serde_json::Value;
use warcstore_common::{OrderedJobs, Workers};
use warcstore_format::Result;

use crate::value::FieldType;

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    /// Its name.
    pub name: String,
    /// What its values are, apart from null.
    pub field_type: FieldType,
}

pub(crate) type Rows = Vec<Result<Vec<Value>>>;
/// Rows whose values are worked out as they are taken, by any thread.
pub(crate) type Job = Box<dyn Iterator<Item = Result<Vec<Value>>> + Send>;

/// Rows that are found as they are read. Write them with [`Table::write`], or iterate over [`Table::rows`].
pub struct Table {
    headings: Vec<Heading>,
    jobs: Box<dyn Iterator<Item = Job> + Send>,
    /// Whether a job has many rows, and so is worth another thread.
    pub(crate) has_large_jobs: bool,
}

impl Table {
    pub(crate) fn of_items<T: Send + 'static>(
        headings: Vec<Heading>,
        items: impl Iterator<Item = Result<T>> + Send + 'static,
        items_in_job: usize,
        values: impl Fn(&T) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Table {
        let values = Arc::new(values);
        let mut items = items.fuse();
        let jobs = std::iter::from_fn(move || {
            let mut taken: Vec<Result<T>> = Vec::new();
            while taken.len() < items_in_job && !taken.last().is_some_and(Result::is_err) {
                let Some(item) = items.next() else { break };
                taken.push(item);
            }
            if taken.is_empty() {
                return None;
            }
            let values = Arc::clone(&values);
            Some(Box::new(taken.into_iter().map(move |item| values(&item?))) as Job)
        });
        Table { headings, jobs: Box::new(jobs), has_large_jobs: items_in_job > 1 }
    }

    /// Its columns.
    pub fn headings(&self) -> &[Heading] {
        &self.headings
    }

    /// Its rows, each with a value for each column.
    pub fn rows(self) -> impl Iterator<Item = Result<Vec<Value>>> + Send {
        self.map_jobs(Rows::from_iter).flatten()
    }

    /// Applies `work` to the rows of each job, and gives the results in order.
    pub(crate) fn map_jobs<R: Send + 'static>(
        self,
        work: impl Fn(Job) -> R + Send + Sync + 'static,
    ) -> impl Iterator<Item = R> + Send {
        let work = Arc::new(work);
        let mut jobs = self.jobs;
        let mut running = OrderedJobs::new(Workers::default());
        // The first job is done here, so that a small table starts no thread.
        let mut is_first = true;
        std::iter::from_fn(move || {
            if !self.has_large_jobs || std::mem::take(&mut is_first) {
                return jobs.next().map(&*work);
            }
            for job in jobs.by_ref() {
                let work = Arc::clone(&work);
                running.push(move || work(job));
                if running.is_full() {
                    break;
                }
            }
            running.pop()
        })
    }
}

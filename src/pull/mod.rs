//! Copying captures from a public archive into a store.
//!
//! A pull first lists what it lacks (`plan.rs`). Each capture that it then fetches (`fetch.rs`) goes at once to a file in the store's
//! folder (`spool.rs`), which is ingested like any other. So a run that is killed has lost nothing, and takedowns hold as in an ingest.

mod embeds;
mod fetch;
mod holdings;
mod plan;
mod spool;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use warcstore_common::{OrderedJobs, Workers, check_local};
use warcstore_export::is_restricted;
use warcstore_query::RuledSource;
use warcstore_query::parts::CaptureQueue;

use crate::upkeep::{has_unfinished_pull, stores_at};
use crate::{Capture, Error, Problem, Query, Result, Source};
use holdings::Holdings;
use plan::Plan;
use spool::Spool;

/// The pace is set by the source. These threads only keep a slow answer from holding up the next request.
const FETCHERS: usize = 8;
/// After so many captures in a row for which the server could not be reached, it is taken to be down.
const MOST_FAILURES_IN_A_ROW: u32 = 16;

/// Copies the captures that a query selects into a store.
///
/// Running it again is safe, and fetches only what the store lacks.
#[must_use]
pub struct Pull<'a> {
    takes_embeds: bool,
    is_dry_run: bool,
    on_problem: Box<dyn FnMut(&Problem) + Send + 'a>,
    on_progress: Box<dyn FnMut(u64, u64) -> ControlFlow<()> + Send + 'a>,
}

/// What a pull did, or in a dry run would do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PullReport {
    /// The captures that were added.
    pub captures: u64,
    /// Those of them that repeat an earlier one, and so were not fetched.
    pub repeats: u64,
    /// Those of them that only the selected ones need: embeds, and the originals of revisits.
    pub needed: u64,
    /// Those of them whose body came with another digest than the archive lists. Replay has changed it, or cut it short.
    pub altered: u64,
    /// The captures that the store had already.
    pub known: u64,
    /// The captures that a takedown or an access rule keeps out.
    pub withheld: u64,
    /// The selected captures that the source's access rules keep from the public. The rules do not come with them.
    pub restricted: u64,
    /// The captures that could not be had.
    pub failed: u64,
    /// The embeds of which the archive has no capture.
    pub missing_embeds: u64,
    /// The size of what was fetched, as the archive lists it.
    pub bytes: u64,
    /// The least time that fetching that takes at the archive's pace.
    pub duration: Duration,
}

impl PullReport {
    /// Its counts as JSON, with the `seconds` that the pull took or would take.
    pub fn to_json(&self, seconds: f64) -> Value {
        json!({
            "captures": self.captures,
            "repeats": self.repeats,
            "needed": self.needed,
            "altered": self.altered,
            "known": self.known,
            "withheld": self.withheld,
            "failed": self.failed,
            "missing_embeds": self.missing_embeds,
            "bytes": self.bytes,
            "seconds": seconds,
        })
    }
}

impl Default for Pull<'_> {
    fn default() -> Self {
        Pull {
            takes_embeds: false,
            is_dry_run: false,
            on_problem: Box::new(|_| {}),
            on_progress: Box::new(|_, _| ControlFlow::Continue(())),
        }
    }
}

impl<'a> Pull<'a> {
    /// A pull of just the selected captures.
    pub fn new() -> Pull<'a> {
        Pull::default()
    }

    /// Also takes the images, styles and scripts that the pages need, from any host, nearest in time.
    pub fn embeds(self, takes_embeds: bool) -> Pull<'a> {
        Pull { takes_embeds, ..self }
    }

    /// Only counts. Embeds are not counted, since finding them takes the pages.
    pub fn dry_run(self, is_dry_run: bool) -> Pull<'a> {
        Pull { is_dry_run, ..self }
    }

    /// Reports each capture that cannot be had.
    pub fn on_problem(self, report: impl FnMut(&Problem) + Send + 'a) -> Pull<'a> {
        Pull { on_problem: Box::new(report), ..self }
    }

    /// Reports how many fetches are done, and how many are planned so far. Returning `Break` ends the run with [`Error::Interrupted`].
    pub fn on_progress(self, report: impl FnMut(u64, u64) -> ControlFlow<()> + Send + 'a) -> Pull<'a> {
        Pull { on_progress: Box::new(report), ..self }
    }

    /// Ingests what killed pulls have left in a store, or in a folder of stores. A [`Removal`](crate::Removal) needs that done first, so
    /// that it covers those records. It fails with [`Error::Locked`] while such a pull still runs.
    pub fn finish_killed(path: impl AsRef<Path>) -> Result<()> {
        for store in stores_at(path.as_ref())? {
            if has_unfinished_pull(&store) {
                Spool::resume(&store, String::new())?;
            }
        }
        Ok(())
    }

    /// Copies into `store`, which is created if need be. A capture that cannot be had is not an error: see [`PullReport::failed`].
    pub fn run(self, store: impl AsRef<Path>, source: &Source, query: &Query) -> Result<PullReport> {
        let store = store.as_ref();
        check_local(store, "a store")?;
        let mut captures = source.query(query)?;
        captures.need_only_lines();
        if self.is_dry_run {
            let mut report = PullReport::default();
            let holdings = Holdings::of(store, source)?;
            let plan = Plan::of(captures, &holdings, &mut report, &mut |_| Ok(()))?;
            for task in plan.tasks()? {
                let task = task?;
                report.captures += task.captures.len() as u64;
                report.repeats += task.captures.len() as u64 - task.fetches();
            }
            return Ok(report);
        }
        let spool = Arc::new(Spool::open(store, source)?);
        let mut run =
            Run { pull: self, store, source, spool, report: PullReport::default(), fetched: 0, planned: 0 };
        let outcome = run.take_all(captures);
        // What has come is kept, whatever has gone wrong.
        let saved = run.spool.ingest();
        outcome.and(saved).map(|_| run.report)
    }
}

struct Run<'a, 'b> {
    pull: Pull<'a>,
    store: &'b Path,
    source: &'b Source,
    spool: Arc<Spool>,
    report: PullReport,
    fetched: u64,
    planned: u64,
}

impl Run<'_, '_> {
    fn holdings(&self) -> Result<Holdings> {
        Holdings::of(self.store, self.source)
    }

    fn take_all(&mut self, captures: impl Iterator<Item = Result<Capture>>) -> Result<()> {
        let mut selected = CaptureQueue::default();
        let mut count = 0u64;
        let mut restricted = 0;
        let public = self.source.unobeyed_gate()?;
        self.take(captures, &mut |capture| {
            count += 1;
            restricted += u64::from(is_restricted(public.as_ref(), capture));
            selected.push(count.to_be_bytes().into(), capture)
        })?;
        self.save()?;
        self.report.restricted = restricted;
        let own = self.report.captures;
        let mut needs = self.pull.takes_embeds.then(embeds::Needs::default);
        self.take_originals(selected.finish()?.map(|item| item.map(|(_, capture)| capture)), needs.as_mut())?;
        needs.map_or(Ok(()), |needs| self.take_embeds(needs))?;
        self.report.needed = self.report.captures.saturating_sub(own);
        Ok(())
    }

    /// Takes the originals that the store lacks for some captures that it has been given, and notes what else those need.
    fn take_originals(
        &mut self,
        taken: impl Iterator<Item = Result<Capture>>,
        needs: Option<&mut embeds::Needs>,
    ) -> Result<()> {
        let holdings = self.holdings()?;
        let mut originals = CaptureQueue::default();
        let mut pages = CaptureQueue::default();
        for capture in taken {
            let capture = capture?;
            if let Some(held) = holdings.copy_of(&capture)?
                && let Some(original) = self.missing_original(&capture, &held)?
            {
                originals.push(original.id().as_bytes().into(), &original)?;
            }
            if needs.is_some() {
                pages.push(capture.id().as_bytes().into(), &capture)?;
            }
        }
        self.take(originals.finish()?.map(|item| item.map(|(_, capture)| capture)), &mut |_| Ok(()))?;
        self.save()?;
        let Some(needs) = needs else { return Ok(()) };
        let holdings = self.holdings()?;
        for item in pages.finish()? {
            holdings.copy_of(&item?.1)?.inspect(|held| needs.add_page(held));
        }
        Ok(())
    }

    /// If the store has a revisit but not its body, the capture of the source that holds that.
    fn missing_original(&mut self, listed: &Capture, held: &Capture) -> Result<Option<Capture>> {
        if held.capture_type() != crate::CaptureType::Revisit || held.original()?.is_some() {
            return Ok(None);
        }
        match listed.original() {
            Err(Error::Damaged(problem)) => self.fail(&problem),
            Ok(None) => {
                let name = format!("{} at {}", listed.url(), listed.time());
                self.fail(&Problem::new(
                    name,
                    None,
                    "it is a revisit whose original the archive does not list",
                ));
            }
            found => return found,
        }
        Ok(None)
    }

    fn fail(&mut self, problem: &Problem) {
        self.report.failed += 1;
        (self.pull.on_problem)(problem);
    }

    fn save(&mut self) -> Result<()> {
        let withheld = self.spool.ingest()?;
        self.report.withheld += withheld;
        self.report.captures = self.report.captures.saturating_sub(withheld);
        Ok(())
    }

    /// Fetches those of some captures that the store lacks. All that it may hold are shown to `on_capture`.
    fn take(
        &mut self,
        captures: impl Iterator<Item = Result<Capture>>,
        on_capture: &mut dyn FnMut(&Capture) -> Result<()>,
    ) -> Result<()> {
        let holdings = self.holdings()?;
        let mut plan = Plan::of(captures, &holdings, &mut self.report, on_capture)?;
        std::mem::take(&mut plan.problems).iter().for_each(|problem| self.fail(problem));
        self.planned += plan.fetches;
        let is_replayed = holdings.is_replayed();
        let mut tasks = plan.tasks()?.fuse();
        let mut jobs = OrderedJobs::new(Workers::new(FETCHERS));
        let mut failures_in_a_row = 0;
        loop {
            if (self.pull.on_progress)(self.fetched, self.planned).is_break() {
                return Err(Error::Interrupted);
            }
            while !jobs.is_full()
                && let Some(task) = tasks.next().transpose()?
            {
                let spool = Arc::clone(&self.spool);
                jobs.push(move || (task.fetches(), fetch::run(task, is_replayed, &spool)));
            }
            let Some((fetches, outcome)) = jobs.pop() else { return Ok(()) };
            let outcome = outcome?;
            self.fetched += fetches;
            self.report.captures += outcome.captures;
            self.report.repeats += outcome.repeats;
            self.report.altered += outcome.altered;
            self.report.bytes = self.report.bytes.saturating_sub(outcome.missed_bytes);
            outcome.problems.iter().for_each(|problem| self.fail(problem));
            failures_in_a_row = if outcome.unreached.is_some() { failures_in_a_row + 1 } else { 0 };
            if let Some(error) = outcome.unreached.filter(|_| failures_in_a_row == MOST_FAILURES_IN_A_ROW) {
                return Err(error);
            } else if self.spool.is_full() {
                self.save()?;
            }
        }
    }
}

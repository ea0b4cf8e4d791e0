//! The steps from a catalog's rows to a query's captures.
//!
//! Rows become candidates (one row, or one URL's rows for `latest`), and candidates are tested, on all
//! cores if that means reading records. Each step streams.

use std::collections::{BinaryHeap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use warcstore_common::{OrderedJobs, Sorter, Workers};
use warcstore_format::{Error, Period, Result};
use warcstore_store::Direction;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::distinct::earliest_of_each_text;
use super::plan::Plan;
use super::preference::{SAME_CRAWL_SECONDS, Spelling, preferred};
use super::surt_range::SurtRange;
use crate::capture::{Capture, CaptureMemory, CaptureProse, CaptureRecords, CaptureResponse};
use crate::field::{Field, text_of};
use crate::source::{Row, Rows};

/// With more captures than this, a URL's newest is found by seeking instead of by reading them all.
const MAX_VERSIONS_READ: usize = 128;

/// A job takes about this many stored bytes, or this many candidates.
const JOB_BYTES: u64 = 512 << 10;
const JOB_CANDIDATES: usize = 256;
const JOB_REMOTE_READS: usize = 4;

/// A job keeps up to this many bytes of bodies and values for the caller. The rest are worked out again on demand.
const JOB_KEPT_BYTES: usize = 32 << 20;
/// The memory for a sort by distance in time, or of a sample. It is small because a server runs many such queries at once.
const SORT_BYTES: usize = 4 << 20;
/// Threads that read records from a server mostly wait, so there are more of them than cores.
const REMOTE_READERS: usize = 16;

/// A stream of results.
pub type Stage<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// Something that gives at most one capture.
enum Candidate {
    Row(Row),
    /// A row that has passed the tests already.
    Admitted(Row),
    /// A row whose main text is known, and whether it has passed the tests already.
    WithText {
        row: Row,
        main_text: String,
        is_admitted: bool,
    },
    /// One URL's rows, newest first. See [`latest_of`].
    NewestOf(Vec<Row>),
    /// The same for the URL with this SURT key, whose rows are fetched only as they are needed.
    NewestAt(String),
}

impl Candidate {
    fn test(self, plan: &Plan) -> Result<Option<Capture>> {
        match self {
            Candidate::Row(row) => plan.admit(row),
            Candidate::Admitted(row) => Ok(Some(Capture::new(row, &plan.context))),
            Candidate::WithText { row, main_text, is_admitted } => {
                let capture =
                    if is_admitted { Candidate::Admitted(row) } else { Candidate::Row(row) }.test(plan)?;
                Ok(capture.inspect(|capture| capture.know(&Field::MainText, main_text.into())))
            }
            Candidate::NewestOf(rows) => latest_of(plan, rows.into_iter().map(Ok)),
            Candidate::NewestAt(key) => {
                let seconds = plan.query.conditions.seconds();
                latest_of(plan, plan.rows_of_key(&key, seconds, Direction::Backward))
            }
        }
    }

    fn stored_bytes(&self) -> u64 {
        match self {
            Candidate::Row(row) | Candidate::Admitted(row) | Candidate::WithText { row, .. } => {
                row.facts.length
            }
            Candidate::NewestOf(rows) => rows.first().map_or(0, |row| row.facts.length),
            Candidate::NewestAt(_) => JOB_BYTES,
        }
    }
}

/// Of one key's rows, which come newest first, the first that passes the tests, unless its crawl has a better one.
fn latest_of(plan: &Plan, mut rows: impl Iterator<Item = Result<Row>>) -> Result<Option<Capture>> {
    let admitted = |row: Result<Row>| row.and_then(|row| plan.admit(row)).transpose();
    let Some(newest) = rows.find_map(admitted).transpose()? else { return Ok(None) };
    let url = plan.query.spelling_of(&plan.surt_range, newest.urlkey());
    let start_of_crawl = newest.time().unix_seconds() - SAME_CRAWL_SECONDS;
    let of_crawl =
        rows.take_while(|row| row.as_ref().map_or(true, |row| row.time.unix_seconds() >= start_of_crawl));
    let captures = std::iter::once(Ok(newest)).chain(of_crawl.filter_map(admitted));
    // Only what the index knows counts as a fault, so that a listing still reads no record.
    preferred(captures, url.as_deref().map(Spelling::of).as_ref(), |capture| {
        let shows_nothing =
            capture.tolerating_damage(|| capture.is_showable().map(|is_showable| !is_showable))?;
        Ok(Some(shows_nothing))
    })
}

/// The captures that pass the plan's tests, in the query's order, after every step but the limit.
pub(crate) fn captures(plan: &Arc<Plan>) -> Result<Stage<Capture>> {
    if plan.text.is_none() {
        return captures_now(plan);
    }
    // Finding the URLs that have the words waits for the first capture, since columns may yet answer in their place.
    let plan = Arc::clone(plan);
    let start = move || -> Stage<Capture> {
        plan.narrow()
            .and_then(|_| captures_now(&plan))
            .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    };
    Ok(Box::new(std::iter::once_with(start).flatten()))
}

fn captures_now(plan: &Arc<Plan>) -> Result<Stage<Capture>> {
    let query = &plan.query;
    let direction = if query.is_reversed { Direction::Backward } else { Direction::Forward };
    let candidates = match (query.closest, &plan.surt_range) {
        (None, _) => in_key_order(plan, direction),
        (Some(_), SurtRange::Key(_)) if query.is_latest => in_key_order(plan, direction),
        (Some(target), SurtRange::Key(key)) if !query.is_reversed => outward_from(plan, key, target),
        (Some(target), _) => sorted_by_distance(plan, in_key_order(plan, direction), target)?,
    };
    let mut captures = tested(plan, candidates, query.sample.is_none() && query.distinct.is_none());
    if !query.collapses.is_empty() {
        captures = collapsed(plan, counted(plan, "collapse", captures));
    }
    if let Some(distinct) = query.distinct {
        let is_wanted = |field: &Field| matches!(field, Field::MainText | Field::WordCount | Field::Quality);
        let keeps_texts = query.sample.is_none() && query.prefetched.iter().any(is_wanted);
        // A search needs what the test of its words finds out, so that is run again.
        let is_admitted = query.question.is_none();
        let candidate = move |(row, text): (Row, Option<String>)| match text {
            Some(main_text) => Candidate::WithText { row, main_text, is_admitted },
            None if is_admitted => Candidate::Admitted(row),
            None => Candidate::Row(row),
        };
        let kept = earliest_of_each_text(counted(plan, "distinct", captures), distinct, keeps_texts)?;
        captures = tested(plan, Box::new(kept.map(move |kept| kept.map(candidate))), query.sample.is_none());
    }
    if let Some(count) = query.sample {
        captures = tested(plan, sampled(plan, counted(plan, "sample", captures), count)?, true);
    }
    Ok(captures)
}

/// Counts the captures that come into a step.
fn counted(plan: &Plan, step: &'static str, captures: Stage<Capture>) -> Stage<Capture> {
    let count = Arc::new(AtomicU64::new(0));
    plan.counts.steps.lock().push((step, Arc::clone(&count)));
    Box::new(captures.inspect(move |_| _ = count.fetch_add(1, Ordering::Relaxed)))
}

fn collapsed(plan: &Plan, captures: Stage<Capture>) -> Stage<Capture> {
    // Each field has its value in the last capture that the fields before it did not collapse.
    let mut collapses: Vec<_> =
        plan.query.collapses.iter().map(|collapse| (collapse.clone(), None)).collect();
    let mut kept = move |capture: Capture| {
        for ((field, count), last) in &mut collapses {
            let value: String =
                text_of(&capture.field(field)?).chars().take(count.unwrap_or(usize::MAX)).collect();
            if last.as_ref() == Some(&value) {
                return Ok(None);
            }
            *last = Some(value);
        }
        Ok(Some(capture))
    };
    Box::new(captures.filter_map(move |capture| capture.and_then(&mut kept).transpose()))
}

/// Each capture draws a lot, which is a hash of its id and the seed. The lowest lots win.
fn sampled(plan: &Plan, captures: Stage<Capture>, count: u64) -> Result<Stage<Candidate>> {
    let seed = plan.query.seed.unwrap_or(0);
    let lot_of = move |row: &Row| xxh3_64_with_seed(row.id().as_bytes(), seed);
    let mut lowest = BinaryHeap::new();
    let mut contenders = Sorter::with_memory(SORT_BYTES);
    for (position, capture) in (0u64..).zip(captures) {
        let row = capture?.row;
        let lot = lot_of(&row);
        let is_full = lowest.len() as u64 == count;
        if !is_full || lowest.peek().is_some_and(|&highest| lot < highest) {
            lowest.push(lot);
            is_full.then(|| lowest.pop());
            contenders.push(row.sortable(position.to_be_bytes().into())).map_err(Error::temporary)?;
        }
    }
    let highest = lowest.pop();
    let items = contenders.finish().map_err(Error::temporary)?;
    let rows = items.map(|item| Row::of_sortable(&item.map_err(Error::temporary)?));
    let winners = rows.filter(move |row| row.as_ref().map_or(true, |row| Some(lot_of(row)) <= highest));
    // A search needs what the test of its words finds out, so that is run again.
    let candidate = if plan.query.question.is_some() { Candidate::Row } else { Candidate::Admitted };
    Ok(Box::new(winners.take(count as usize).map(move |row| row.map(candidate))))
}

fn in_key_order(plan: &Arc<Plan>, direction: Direction) -> Stage<Candidate> {
    let mut rows = plan.rows(direction);
    let plan = Arc::clone(plan);
    match &plan.surt_range {
        _ if !plan.query.is_latest => Box::new(
            rows.filter(move |row| row.as_ref().map_or(true, |row| plan.may_admit(row)))
                .map(|row| row.map(Candidate::Row)),
        ),
        SurtRange::Key(key) => Box::new(std::iter::once(Ok(Candidate::NewestAt(key.clone())))),
        _ => Box::new(std::iter::from_fn(move || next_url(&plan, &mut rows, direction).transpose())),
    }
}

fn next_url(plan: &Plan, rows: &mut Rows, direction: Direction) -> Result<Option<Candidate>> {
    let Some(first) = rows.next().transpose()? else { return Ok(None) };
    let mut versions = vec![first];
    while let Some(row) = rows.next_if(|row| row.urlkey == versions[0].urlkey)? {
        if versions.len() == MAX_VERSIONS_READ {
            rows.skip_key(&row.urlkey);
            return Ok(Some(Candidate::NewestAt(row.capture.entry.urlkey)));
        }
        versions.push(row);
    }
    versions.retain(|row| plan.may_admit(row));
    if direction == Direction::Forward {
        versions.reverse();
    }
    Ok(Some(Candidate::NewestOf(versions)))
}

/// A row's distance from the target in seconds, then whether it lies after the target, so that the earlier wins a tie.
fn distance(row: &Row, target: Period) -> (u64, bool) {
    let second = row.time.unix_seconds();
    let start = target.start().unix_seconds();
    let seconds = second.abs_diff(second.clamp(start, target.end().unix_seconds()));
    (seconds, second >= start)
}

/// One URL's rows by distance from the target, merged from a cursor that reads backward and one that reads forward.
fn outward_from(plan: &Plan, key: &str, target: Period) -> Stage<Candidate> {
    let ((from, to), pivot) = (plan.query.conditions.seconds().into_inner(), target.start().unix_seconds());
    let rows = |seconds, direction| {
        plan.rows_of_key(key, seconds, direction).of_every_copy(plan.query.lists_every_copy)
    };
    let mut before = rows(from..=to.min(pivot - 1), Direction::Backward);
    let mut after = rows(from.max(pivot)..=to, Direction::Forward);
    // The rows of the nearest remaining second before the target. They are read backward, but given oldest first.
    let mut second: Vec<Row> = Vec::new();
    let mut next = move || {
        if second.is_empty() {
            while let Some(row) =
                before.next_if(|row| second.first().is_none_or(|first| row.is_in_second_of(first)))?
            {
                second.push(row);
            }
        }
        let nearest_before = second.last().map(|row| distance(row, target));
        let nearer_after =
            after.next_if(|row| nearest_before.is_none_or(|before| distance(row, target) < before))?;
        Ok(nearer_after.or_else(|| second.pop()).map(Candidate::Row))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// Many URLs' rows by distance, which takes a sort. It goes through temporary files if they are many.
fn sorted_by_distance(
    plan: &Arc<Plan>,
    candidates: Stage<Candidate>,
    target: Period,
) -> Result<Stage<Candidate>> {
    let mut sorter = Sorter::with_memory(SORT_BYTES);
    for (position, capture) in (0u64..).zip(tested(plan, candidates, false)) {
        let row = capture?.row;
        let (seconds, is_after) = distance(&row, target);
        let rank = seconds * 2 + u64::from(is_after);
        let key =
            [if plan.query.is_reversed { !rank } else { rank }, position].map(u64::to_be_bytes).concat();
        sorter.push(row.sortable(key)).map_err(Error::temporary)?;
    }
    let items = sorter.finish().map_err(Error::temporary)?;
    let rows = items.map(|item| Row::of_sortable(&item.map_err(Error::temporary)?));
    Ok(Box::new(rows.map(|row| row.map(Candidate::Admitted))))
}

fn tested(plan: &Arc<Plan>, candidates: Stage<Candidate>, prefetches: bool) -> Stage<Capture> {
    let plan = Arc::clone(plan);
    let is_remote = plan.context.catalog.records.is_remote();
    let reads_records = plan.filters_on_records() || (prefetches && plan.reads_selected_records());
    if !(reads_records || (is_remote && plan.context.catalog.completes_rows())) {
        let test = move |candidate: Result<Candidate>| candidate?.test(&plan);
        return Box::new(candidates.map(test).filter_map(Result::transpose));
    }
    static WAITERS: LazyLock<Workers> = LazyLock::new(|| Workers::new(REMOTE_READERS));
    let jobs = OrderedJobs::new(if is_remote { WAITERS.clone() } else { Workers::default() });
    let candidates = Some(candidates);
    Box::new(Parallel {
        plan,
        prefetches,
        reads_records,
        candidates,
        taken: 0,
        given: 0,
        jobs,
        ready: VecDeque::new(),
    })
}

/// Tests candidates on all cores, and gives the captures in order.
struct Parallel {
    plan: Arc<Plan>,
    prefetches: bool,
    reads_records: bool,
    candidates: Option<Stage<Candidate>>,
    /// How many candidates have gone into jobs, and how many of those have come out.
    taken: usize,
    given: usize,
    jobs: OrderedJobs<(usize, Vec<Result<Capture>>)>,
    ready: VecDeque<Result<Capture>>,
}

impl Parallel {
    /// How many more candidates may be started. With a limit, the read-ahead grows only as results are consumed.
    fn allowance(&self) -> usize {
        let ahead = self.plan.query.limit.map_or(usize::MAX, |limit| (limit as usize).max(self.given / 4));
        ahead.saturating_sub(self.taken - self.given)
    }

    fn take_batch(&mut self) -> Vec<Result<Candidate>> {
        // The first jobs are small, so that a short result is spread over the cores too.
        let most = (self.taken / 8).clamp(2, JOB_CANDIDATES).min(self.allowance());
        let most_reads = if self.plan.context.catalog.records.is_remote() { JOB_REMOTE_READS } else { most };
        let mut batch = Vec::new();
        let mut bytes = 0;
        let mut reads = 0;
        while batch.len() < most && bytes < JOB_BYTES && reads < most_reads {
            let Some(candidate) = self.candidates.as_mut().and_then(Iterator::next) else {
                self.candidates = None;
                break;
            };
            if self.reads_records || !matches!(&candidate, Ok(Candidate::Row(row)) if !row.is_partial) {
                bytes += candidate.as_ref().map_or(0, Candidate::stored_bytes);
                reads += 1;
            }
            batch.push(candidate);
        }
        self.taken += batch.len();
        batch
    }
}

impl Iterator for Parallel {
    type Item = Result<Capture>;

    fn next(&mut self) -> Option<Result<Capture>> {
        while self.ready.is_empty() {
            while !self.jobs.is_full() && self.candidates.is_some() && self.allowance() > 0 {
                let batch = self.take_batch();
                let plan = Arc::clone(&self.plan);
                let prefetches = self.prefetches;
                self.jobs.push(move || (batch.len(), test_batch(&plan, batch, prefetches)));
            }
            let (count, captures) = self.jobs.pop()?;
            self.given += count;
            self.ready = captures.into();
        }
        self.ready.pop_front()
    }
}

fn test_batch(plan: &Plan, batch: Vec<Result<Candidate>>, prefetches: bool) -> Vec<Result<Capture>> {
    // A caller who prefetches only fields needs no bodies. Any other may ask for a body that a filter has already read.
    let keeps_bodies = prefetches && (plan.query.prefetches_bodies || plan.query.prefetched.is_empty());
    let mut kept_bytes = 0;
    let mut test = |candidate: Result<Candidate>| {
        let Some(mut capture) = candidate?.test(plan)? else { return Ok(None) };
        let has_room = kept_bytes < JOB_KEPT_BYTES;
        if prefetches && has_room {
            // Errors are dropped here. A caller who asks for the value gets the error then, as without prefetching.
            plan.wanted_fields().for_each(|field| drop(capture.field(field)));
            if plan.query.prefetches_bodies {
                drop(capture.body_data());
            }
        }
        if !(has_room && keeps_bodies) {
            capture.release();
        }
        if !has_room {
            capture.forget_large_values();
        }
        kept_bytes += capture.held_bytes();
        Ok(Some(capture))
    };
    batch.into_iter().filter_map(|candidate| test(candidate).transpose()).collect()
}

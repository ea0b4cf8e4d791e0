//! From the texts that match to the URLs that may have them, so that a rare word costs no scan of the rows.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use rayon::prelude::*;
use warcstore_format::Result;
use warcstore_format::attachments::SNAPSHOT_KEY;
use warcstore_store::{Clue, Flag, Group, GroupHeader, KeyRange, Run, Series};
use warcstore_text::{Holding, Scores};

use super::holder::Holder;
use super::indexed::Indexed;
use super::rendered::page_in_key;
use super::test::TextTest;
use crate::columns::Verdict;

/// Following a text to its URL costs about as much as testing this many rows in key order, or as reading this many from columns.
const ROWS_PER_HOLDER: u64 = 24;
const COLUMN_ROWS_PER_HOLDER: u64 = 4000;
/// Seeking a URL costs about as much as testing this many rows in key order.
const ROWS_PER_URL: u64 = 4;
const FEW_HOLDERS: u64 = 2000;
const MAX_URLS: u64 = 200_000;

/// The rows that a query looks at.
pub(crate) struct Area {
    /// In order.
    pub ranges: Vec<KeyRange>,
    pub seconds: RangeInclusive<i64>,
}

impl Area {
    fn meets(&self, group: &GroupHeader) -> bool {
        let first = self.ranges.partition_point(|range| range.end.as_slice() <= group.first_key.as_bytes());
        self.ranges.get(first).is_some_and(|range| group.meets(range)) && group.meets_time(&self.seconds)
    }

    /// About how many rows that is, by the runs of the stores.
    fn rows_in(&self, shards: &[(&Indexed, &Scores)]) -> Result<u64> {
        let mut rows = 0;
        for (shard, _) in shards {
            let runs = shard.store.runs(Series::Captures)?.unwrap_or_default();
            let groups = runs.iter().flat_map(|run| &run.groups).filter(|group| self.meets(group));
            rows += groups.map(|group| u64::from(group.rows)).sum::<u64>();
        }
        Ok(rows)
    }
}

impl TextTest {
    /// Whether so few texts may score `floor` that following each to its URL is quicker than reading an area's columns.
    pub(crate) fn is_rare_in(&self, area: &Area, floor: f32) -> Result<bool> {
        let Some(shards) = self.all_shards() else { return Ok(false) };
        let few = area.rows_in(&shards)? / COLUMN_ROWS_PER_HOLDER;
        Ok(shards.iter().flat_map(|(_, scores)| scores.reaching(floor)).nth(few as usize).is_none())
    }
}

/// Which matches a search needs to see.
#[derive(Clone, Copy)]
pub struct Floor {
    /// All that score more than this.
    pub score: f32,
    /// Of those that score just that, the first so many in key order, which is how a search orders them.
    pub ties: usize,
}

impl Floor {
    /// Every match.
    pub const NONE: Floor = Floor { score: 0.0, ties: usize::MAX };
}

/// The URL keys of an area's captures that reach a [`Floor`], and perhaps others.
#[derive(Default)]
pub(crate) struct Narrowing {
    pub urls: BTreeSet<String>,
    /// Ties with a greater key may have been left out.
    pub last_tie: Option<String>,
}

/// Returns `None` if the keys are unknown, or so many that testing every row is quicker. `has_rows` says whether the area has at
/// least so many rows.
pub(crate) fn urls_to_try(
    test: &TextTest,
    floor: Floor,
    area: &Area,
    has_rows: &dyn Fn(u64) -> Result<bool>,
) -> Result<Option<Narrowing>> {
    let Some(shards) = test.all_shards() else { return Ok(None) };
    if !test.is_rare_in(area, floor.score)? && test.has_columns()? {
        // If few texts are better than the floor, only the start of the columns need be read, for the first ties.
        let mut better = None;
        if test.is_rare_in(area, floor.score.next_up())? {
            better = urls_by_holders(&shards, floor.score.next_up(), has_rows)?;
        }
        let enough = if better.is_some() { floor.ties } else { usize::MAX };
        if let Some(mut narrowing) = urls_by_columns(&shards, floor.score, enough, area)? {
            narrowing.urls.extend(better.into_iter().flatten());
            return Ok(Some(narrowing));
        }
    }
    Ok(urls_by_holders(&shards, floor.score, has_rows)?.map(|urls| Narrowing { urls, last_tie: None }))
}

/// It stops reading a run when that has given `enough` keys.
fn urls_by_columns(
    shards: &[(&Indexed, &Scores)],
    floor: f32,
    enough: usize,
    area: &Area,
) -> Result<Option<Narrowing>> {
    let groups_at_once = 2 * rayon::current_num_threads();
    let most = (area.rows_in(shards)? / ROWS_PER_URL).clamp(FEW_HOLDERS, MAX_URLS) as usize;
    let mut narrowing = Narrowing::default();
    for &(shard, scores) in shards {
        for run in shard.store.runs(Series::Captures)?.unwrap_or_default().iter() {
            let numbers: Vec<usize> =
                (0..run.groups.len()).filter(|&number| area.meets(&run.groups[number])).collect();
            let urls_in = |&number: &usize| {
                urls_in_group(shard, run, number, area, |text| scores.may_reach(text, floor))
            };
            let mut of_run = Vec::new();
            for some in numbers.chunks(groups_at_once) {
                of_run
                    .extend(some.par_iter().map(urls_in).collect::<Result<Vec<_>>>()?.into_iter().flatten());
                if of_run.len() > enough {
                    of_run.truncate(enough);
                    narrowing.last_tie = narrowing.last_tie.into_iter().chain(of_run.last().cloned()).min();
                    break;
                } else if narrowing.urls.len() + of_run.len() > most {
                    return Ok(None);
                }
            }
            narrowing.urls.extend(of_run);
        }
    }
    Ok(Some(narrowing))
}

fn urls_in_group(
    shard: &Indexed,
    run: &Run,
    number: usize,
    area: &Area,
    is_wanted: impl Fn(usize) -> bool,
) -> Result<Vec<String>> {
    let texts = shard.texts_of(&run.groups[number], is_wanted);
    let group = Group::new(&shard.store, Series::Captures, run, number);
    let mut key_numbers = Vec::new();
    for row in (0..texts.len()).filter(|&row| texts[row].verdict != Verdict::Drop) {
        if area.seconds.contains(&group.seconds()?[row]) {
            key_numbers.push(group.first_rows()?.partition_point(|&first| first <= row) - 1);
        }
    }
    key_numbers.dedup();
    let key = |number| Ok(String::from_utf8_lossy(group.keys()?.get(number)).into_owned());
    key_numbers.into_iter().map(key).collect()
}

fn urls_by_holders(
    shards: &[(&Indexed, &Scores)],
    floor: f32,
    has_rows: &dyn Fn(u64) -> Result<bool>,
) -> Result<Option<BTreeSet<String>>> {
    if !shards.iter().all(|(shard, _)| shard.store.has(Flag::IndexesRevisits)) {
        return Ok(None);
    }
    let documents: u64 = shards.iter().map(|(shard, _)| shard.index.documents()).sum();
    let mut allowance = (documents / ROWS_PER_HOLDER).clamp(FEW_HOLDERS, MAX_URLS) as usize;
    let texts = shards.iter().flat_map(|&(shard, scores)| {
        scores.reaching(floor).map(move |number| (shard, Holding::Text(number as u64)))
    });
    let holdings: Vec<_> =
        shards.iter().map(|&(shard, _)| (shard, Holding::Deferred)).chain(texts).take(allowance).collect();
    if holdings.len() == allowance || !has_rows(holdings.len() as u64 * ROWS_PER_HOLDER)? {
        return Ok(None);
    }
    let with_revisits: Vec<&Indexed> =
        shards.iter().map(|&(shard, _)| shard).filter(|shard| shard.store.has_revisits()).collect();
    let mut urls = BTreeSet::new();
    let mut clues = HashSet::new();
    for (shard, holding) in holdings {
        let Some(holders) = shard.unless_damaged(shard.index.holders_of(holding, allowance)) else {
            return Ok(None);
        };
        allowance -= holders.len();
        for holder in &holders {
            let Some(holder) = Holder::parse(holder) else { return Ok(None) };
            // Only a snapshot's record says which page it is of.
            if allowance == 0 || holder.urlkey == SNAPSHOT_KEY {
                return Ok(None);
            }
            urls.extend(page_in_key(holder.urlkey));
            urls.insert(holder.urlkey.to_owned());
            if !with_revisits.is_empty() {
                clues.extend(
                    holder.capture_in(&shard.store)?.iter().flat_map(|capture| Clue::to(&capture.entry)),
                );
            }
        }
    }
    // A revisit may be at another URL than its original, and may be referred to in its turn.
    let mut untried: Vec<Clue> = clues.iter().copied().collect();
    while let Some(clue) = untried.pop() {
        for shard in &with_revisits {
            let revisits = shard.store.captures_with(clue, allowance * ROWS_PER_HOLDER as usize)?;
            allowance = allowance.saturating_sub(revisits.len() / ROWS_PER_HOLDER as usize);
            if allowance == 0 || clues.len() as u64 > MAX_URLS {
                return Ok(None);
            }
            for revisit in revisits {
                untried.extend(Clue::to(&revisit.entry).filter(|&clue| clues.insert(clue)));
                urls.extend(page_in_key(&revisit.entry.urlkey));
                urls.insert(revisit.entry.urlkey);
            }
        }
    }
    Ok(Some(urls))
}

//! Ranking the captures that have some words.

use std::sync::Arc;

use warcstore_common::{Sorted, Sorter};
use warcstore_format::{Error, Result};
use warcstore_text::Snippet;

use super::Source;
use crate::capture::{Capture, CaptureRecords, Context};
use crate::select::{Captures, Plan, Query};
use crate::source::Row;
use crate::text::{Judgement, TextTest};

const USUAL_HITS: u64 = 20;

/// The words of a URL count only for this many of an index's best texts. Nothing below them can then overtake them,
/// so the first hits are known without a look at every match.
const TEXTS_WITH_ADDRESSES: usize = 300;
const SORT_BYTES: usize = 8 << 20;

/// A search for words, whose hits come best first. It gives one hit for each URL, and 20 unless the query has a limit.
///
/// ```no_run
/// # use warcstore_query::{Query, Search, Source};
/// let source = Source::open("my-store")?;
/// for hit in Search::new("\"apple harvest\" -cider").run(&source, &Query::url("*.example.com"))? {
///     let hit = hit?;
///     println!("{:.1} {} {}", hit.score, hit.capture.url(), hit.snippet()?);
/// }
/// # Ok::<(), warcstore_format::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Search {
    words: String,
    gives_every_capture: bool,
    skipped: u64,
}

/// A capture that a search has found.
#[non_exhaustive]
pub struct Hit {
    /// The best of its URL's matching captures, and of equally good ones the latest.
    pub capture: Capture,
    /// How well it matches. Scores can be compared only within one search.
    pub score: f32,
    /// How many of the selected captures of its URL match.
    pub captures: u64,
    test: Arc<TextTest>,
}

impl Hit {
    /// The passage of its text that shows the words. This reads its body.
    pub fn snippet(&self) -> Result<Snippet> {
        let prose = self.capture.tolerating_damage(|| self.capture.prose())?;
        Ok(self.test.question.snippet_of(prose.map_or("", |prose| prose.text)))
    }
}

/// The hits of a search, best first.
pub struct Hits {
    ranked: std::iter::Take<std::iter::Skip<Sorted>>,
    context: Arc<Context>,
    test: Arc<TextTest>,
    unreadable: u64,
}

impl Search {
    /// A search for words, written as for [`Query::text`].
    pub fn new(words: impl Into<String>) -> Search {
        Search { words: words.into(), gives_every_capture: false, skipped: 0 }
    }

    /// Makes each matching capture a hit of its own.
    pub fn every_capture(self, gives_every_capture: bool) -> Search {
        Search { gives_every_capture, ..self }
    }

    /// Leaves out this many of the best hits, to give a later page.
    pub fn skip(self, skipped: u64) -> Search {
        Search { skipped, ..self }
    }

    /// Searches the captures that a query selects.
    pub fn run(&self, source: &Source, query: &Query) -> Result<Hits> {
        let limit = query.limit.unwrap_or(USUAL_HITS);
        let (mut query, surt_range) = source.resolve(&query.clone().text(&self.words))?;
        if !query.is_in_key_order() {
            return Err(Error::InvalidArgument(
                "a search is ordered by score, so it takes neither closest nor reverse".into(),
            ));
        }
        (query.limit, query.prefetched, query.prefetches_bodies) = Default::default();
        let (context, Some(test)) = source.prepare(&query, &surt_range)? else {
            return Err(Error::Interrupted);
        };
        let (wanted, address_floor) =
            (self.skipped.saturating_add(limit), test.score_at(TEXTS_WITH_ADDRESSES));
        // Collapsing, sampling and counting a list's unmatched entries all need every match.
        let needs_only_best = query.collapses.is_empty() && query.sample.is_none() && query.list.is_none();
        let mut texts = if needs_only_best { TEXTS_WITH_ADDRESSES } else { usize::MAX };
        loop {
            let floor = test.score_at(texts);
            let plan = Plan::new(
                query.clone(),
                surt_range.clone(),
                Arc::clone(&context),
                Some((Arc::clone(&test), floor)),
            )?;
            let is_whole = floor == 0.0 || !plan.is_narrowed();
            let mut ranking =
                Ranking { sorter: Sorter::with_memory(SORT_BYTES), floor, above_floor: 0, added: 0 };
            self.rank(judged(Captures::new(plan)?)?, &test, address_floor, &mut ranking)
                .map_err(Error::temporary)?;
            if is_whole || ranking.above_floor >= wanted {
                let ranked = ranking.sorter.finish().map_err(Error::temporary)?;
                let unreadable = test.unreadable + context.catalog.counters.statistics().unparsed_bodies;
                let ranked = ranked.skip(self.skipped as usize).take(limit as usize);
                return Ok(Hits { ranked, context, test, unreadable });
            }
            texts = texts.saturating_mul(8);
        }
    }

    fn rank(
        &self,
        judged: Sorted,
        test: &TextTest,
        address_floor: f32,
        ranking: &mut Ranking,
    ) -> std::io::Result<()> {
        let mut best: Option<(f32, u64, Row)> = None;
        for item in judged {
            let (judgement, row) = parse::<Judgement>(&item?, size_of::<u64>())?;
            let score = test.score(&judgement);
            let url = warcstore_format::text::url_text(&row.facts.url);
            let score =
                if score >= address_floor { score * test.question.weight_of_address(&url) } else { score };
            let ended = best.take_if(|(.., best)| self.gives_every_capture || best.urlkey != row.urlkey);
            ended.map(|hit| ranking.push(hit)).transpose()?;
            best = Some(match best {
                Some((better, count, row)) if better > score => (better, count + 1, row),
                other => (score, other.map_or(1, |(_, count, _)| count + 1), row),
            });
        }
        best.map_or(Ok(()), |hit| ranking.push(hit))
    }
}

/// The captures in their order, each with its judgement. They wait here until all have been read and can be scored.
fn judged(captures: Captures) -> Result<Sorted> {
    let mut sorter = Sorter::with_memory(SORT_BYTES);
    for (position, capture) in (0u64..).zip(captures) {
        let (capture, mut key) = (capture?, position.to_be_bytes().to_vec());
        warcstore_store::encode(&capture.note::<Judgement>().ok_or(Error::Interrupted)?, &mut key);
        sorter.push(capture.row.sortable(key)).map_err(Error::temporary)?;
    }
    sorter.finish().map_err(Error::temporary)
}

/// The value that follows the first `skipped` bytes of an item's key, and the item's row.
fn parse<T: serde::de::DeserializeOwned>(item: &[u8], skipped: usize) -> std::io::Result<(T, Row)> {
    let value = Row::key_of_sortable(item).and_then(|key| warcstore_store::decode(key.get(skipped..)?));
    Ok((value.ok_or(std::io::ErrorKind::InvalidData)?, Row::of_sortable(item)?))
}

struct Ranking {
    sorter: Sorter,
    /// No URL that was left untried can reach this score.
    floor: f32,
    above_floor: u64,
    added: u64,
}

/// A ranked item's key starts with its score and its place in key order.
const RANK_BYTES: usize = size_of::<u32>() + size_of::<u64>();

impl Ranking {
    fn push(&mut self, (score, count, row): (f32, u64, Row)) -> std::io::Result<()> {
        // The bits of a positive number sort as the number does.
        let mut key = [&(!score.to_bits()).to_be_bytes()[..], &self.added.to_be_bytes()].concat();
        warcstore_store::encode(&(score, count), &mut key);
        (self.added, self.above_floor) = (self.added + 1, self.above_floor + u64::from(score >= self.floor));
        self.sorter.push(row.sortable(key))
    }
}

impl Hits {
    /// How many documents have no readable text: all those in the text indexes, and those that the search tried to read.
    pub fn unreadable(&self) -> u64 {
        self.unreadable
    }

    /// Whether text indexes cover the whole source. If not, pages were read.
    pub fn is_indexed(&self) -> bool {
        self.test.is_indexed
    }
}

impl Iterator for Hits {
    type Item = Result<Hit>;

    fn next(&mut self) -> Option<Result<Hit>> {
        let item = self.ranked.next()?.and_then(|item| parse(&item, RANK_BYTES)).map_err(Error::temporary);
        Some(item.and_then(|((score, captures), row)| {
            let capture = Capture::new(row, &self.context);
            self.test.lend_text(&capture).map(|()| Hit {
                capture,
                score,
                captures,
                test: Arc::clone(&self.test),
            })
        }))
    }
}

//! Ranking the captures that have some words.

use std::sync::Arc;

use warcstore_common::{Sorted, Sorter};
use warcstore_format::{Error, Result};
use warcstore_query::parts::{Judgement, Prepared, QueryParts, TextTest};
use warcstore_query::{Capture, Captures, Query, Source};
use warcstore_text::Snippet;

const USUAL_HITS: u64 = 20;

/// The words of a URL count only for this many of an index's best texts. Nothing below them can then overtake them,
/// so the first hits are known without a look at every match.
const TEXTS_WITH_ADDRESSES: usize = 300;
const SORT_BYTES: usize = 8 << 20;

/// A search for words, whose hits come best first. It gives one hit for each URL, and 20 unless the query has a limit.
///
/// ```no_run
/// # use warcstore_query::{Query, Source};
/// # use warcstore_search::Search;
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
        self.test.snippet_of(&self.capture)
    }
}

/// The hits of a search, best first.
pub struct Hits {
    ranked: std::iter::Take<std::iter::Skip<Sorted>>,
    selection: Prepared,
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
        let limit = query.given_limit().unwrap_or(USUAL_HITS);
        let selection = Prepared::for_ranking(source, &query.clone().text(&self.words))?;
        let test = Arc::clone(selection.text_test().ok_or(Error::Interrupted)?);
        let wanted = self.skipped.saturating_add(limit);
        let mut texts = if selection.needs_every_match() { usize::MAX } else { TEXTS_WITH_ADDRESSES };
        loop {
            let floor = test.score_at(texts);
            let (captures, is_whole) = selection.captures_above(floor)?;
            let mut ranking = Ranking {
                sorter: Sorter::with_memory(SORT_BYTES),
                selection: &selection,
                floor,
                above_floor: 0,
                added: 0,
            };
            self.rank(judged(captures, &selection, &test)?, &test, &mut ranking)?;
            if is_whole || ranking.above_floor >= wanted {
                let ranked = ranking.sorter.finish().map_err(Error::temporary)?;
                let unreadable = test.unreadable + selection.unparsed_bodies();
                let ranked = ranked.skip(self.skipped as usize).take(limit as usize);
                return Ok(Hits { ranked, selection, test, unreadable });
            }
            texts = texts.saturating_mul(8);
        }
    }

    fn rank(&self, judged: Sorted, test: &TextTest, ranking: &mut Ranking<'_>) -> Result<()> {
        let address_floor = test.score_at(TEXTS_WITH_ADDRESSES);
        let mut best: Option<Candidate> = None;
        for item in judged {
            let (judgement, capture) = parse::<Judgement>(ranking.selection, item, size_of::<u64>())?;
            let mut score = test.score(&judgement);
            if score >= address_floor {
                score *= test.question.weight_of_address(&capture.url());
            }
            if let Some(ended) =
                best.take_if(|best| self.gives_every_capture || best.capture.urlkey() != capture.urlkey())
            {
                ranking.push(&ended)?;
            }
            let captures = best.as_ref().map_or(1, |best| best.captures + 1);
            best = Some(match best {
                Some(better) if better.score > score => Candidate { captures, ..better },
                _ => Candidate { capture, score, captures },
            });
        }
        best.map_or(Ok(()), |last| ranking.push(&last))
    }
}

/// The best capture of a URL so far.
struct Candidate {
    capture: Capture,
    score: f32,
    /// How many of the URL's captures have matched.
    captures: u64,
}

/// The captures in their order, each with its judgement. They wait here until all have been read and can be scored.
fn judged(captures: Captures, selection: &Prepared, test: &TextTest) -> Result<Sorted> {
    let mut sorter = Sorter::with_memory(SORT_BYTES);
    for (position, capture) in (0u64..).zip(captures) {
        let capture = capture?;
        let mut key = position.to_be_bytes().to_vec();
        warcstore_store::encode(test.judgement_of(&capture).ok_or(Error::Interrupted)?, &mut key);
        sorter.push(selection.sortable(&capture, key)).map_err(Error::temporary)?;
    }
    sorter.finish().map_err(Error::temporary)
}

/// The value that follows the first `skipped` bytes of an item's key, and the item's capture.
fn parse<T: serde::de::DeserializeOwned>(
    selection: &Prepared,
    item: std::io::Result<Vec<u8>>,
    skipped: usize,
) -> Result<(T, Capture)> {
    let item = item.map_err(Error::temporary)?;
    let (key, capture) = selection.of_sortable(&item)?;
    let value = key.get(skipped..).and_then(warcstore_store::decode);
    Ok((value.ok_or_else(|| Error::temporary(std::io::ErrorKind::InvalidData.into()))?, capture))
}

struct Ranking<'a> {
    sorter: Sorter,
    selection: &'a Prepared,
    /// No URL that was left untried can reach this score.
    floor: f32,
    above_floor: u64,
    added: u64,
}

/// A ranked item's key starts with its score and its place in key order.
const RANK_BYTES: usize = size_of::<u32>() + size_of::<u64>();

impl Ranking<'_> {
    fn push(&mut self, Candidate { capture, score, captures }: &Candidate) -> Result<()> {
        // The bits of a positive number sort as the number does.
        let mut key = [&(!score.to_bits()).to_be_bytes()[..], &self.added.to_be_bytes()].concat();
        warcstore_store::encode(&(score, captures), &mut key);
        self.added += 1;
        if *score >= self.floor {
            self.above_floor += 1;
        }
        self.sorter.push(self.selection.sortable(capture, key)).map_err(Error::temporary)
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
        let item = parse(&self.selection, self.ranked.next()?, RANK_BYTES);
        Some(item.and_then(|((score, captures), capture)| {
            self.test.lend_text(&capture)?;
            Ok(Hit { capture, score, captures, test: Arc::clone(&self.test) })
        }))
    }
}

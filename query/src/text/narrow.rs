//! From the texts that match to the URLs that may have them, so that a rare word costs no scan of the rows.

use std::collections::{BTreeSet, HashSet};

use warcstore_format::Result;
use warcstore_format::attachments::SNAPSHOT_KEY;
use warcstore_store::{Clue, Flag};
use warcstore_text::Holding;

use super::holder::Holder;
use super::indexed::Indexed;
use super::rendered::page_in_key;
use super::test::TextTest;

/// Following a text to its URL costs about as much as testing this many rows in key order.
const ROWS_PER_HOLDER: u64 = 24;
const FEW_HOLDERS: u64 = 2000;
const MAX_HOLDERS: u64 = 200_000;

/// The URL keys of all captures whose text scores `floor` or more, and perhaps others. Returns `None` if they are
/// unknown, or so many that testing every row is quicker. `has_rows` says whether the query has at least so many rows.
pub(crate) fn urls_to_try(
    test: &TextTest,
    floor: f32,
    has_rows: impl FnOnce(u64) -> Result<bool>,
) -> Result<Option<BTreeSet<String>>> {
    let shards: Vec<&Indexed> = test.shards.iter().flatten().collect();
    if !test.is_indexed || !shards.iter().all(|shard| shard.store.has(Flag::IndexesRevisits)) {
        return Ok(None);
    }
    let documents: u64 = shards.iter().map(|shard| shard.index.documents()).sum();
    let mut allowance = (documents / ROWS_PER_HOLDER).clamp(FEW_HOLDERS, MAX_HOLDERS) as usize;
    let texts = shards.iter().flat_map(|&shard| {
        let scores = (0..shard.scores.of_matches.len()).map(|number| (number, shard.scores.at_most(number)));
        let wanted = scores.filter(|&(_, score)| score > 0.0 && score >= floor);
        wanted.map(move |(number, _)| (shard, Holding::Text(number as u64)))
    });
    let holdings: Vec<_> =
        shards.iter().map(|&shard| (shard, Holding::Deferred)).chain(texts).take(allowance).collect();
    if holdings.len() == allowance || !has_rows(holdings.len() as u64 * ROWS_PER_HOLDER)? {
        return Ok(None);
    }
    let with_revisits: Vec<&Indexed> =
        shards.iter().copied().filter(|shard| shard.store.has_revisits()).collect();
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
            if allowance == 0 || clues.len() as u64 > MAX_HOLDERS {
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

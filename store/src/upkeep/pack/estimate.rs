//! Estimating what a pack would save, by packing a sample in memory.

use std::ops::ControlFlow;

use warcstore_common::{OrderedJobs, Progress, Workers};
use warcstore_format::{CaptureType, Error, Result};

use super::examine::{Verdict, examine};
use super::pending::{Candidate, Pending};
use super::placing::Placer;
use crate::rows::blocks::Block;
use crate::rows::chunks::{CHUNK_BYTES, Chunk};
use crate::rows::recipes::BlockId;
use crate::{OnProgress, Store};

/// The sample is about this many runs, evenly spread over the bytes.
const SAMPLED_RUNS: u64 = 64;

/// About what RocksDB needs for the key of a block, and for the row of a body's hash.
const BLOCK_KEY_BYTES: usize = 60;
const HASH_ROW_BYTES: usize = 55;

/// About how many bytes of disk a pack would save. Nothing is written.
pub fn estimate_pack(store: &Store, on_progress: OnProgress<'_>) -> Result<u64> {
    let pending = Pending::of(store)?;
    let families = pending.bytes_by_family()?;
    let total: u64 = families.iter().map(|(_, bytes)| bytes).sum();
    let stride = total.div_ceil(SAMPLED_RUNS).max(1);
    let mut runs = families.into_iter().flat_map(|(family, _)| pending.runs(family));
    let mut jobs = OrderedJobs::new(Workers::default());
    let mut position = stride / 2;
    let mut saved_share = 0.0;
    let mut all_marks = 0;
    loop {
        while !jobs.is_full()
            && let Some(run) = runs.next().transpose()?
        {
            // A run stands for as many strides as there are marks that fall into it.
            let start = position;
            let span = run.iter().map(Candidate::span).sum::<u64>();
            position += span;
            if let marks @ 1.. = position / stride - start / stride {
                let store = store.clone();
                jobs.push(move || saving(&store, &run).map(|saved| (marks, saved / span as f64)));
            }
        }
        let Some((marks, share)) = jobs.pop().transpose()? else { break };
        (saved_share, all_marks) = (saved_share + share * marks as f64, all_marks + marks);
        if on_progress(Progress::new(total.min(all_marks * stride), total)) == ControlFlow::Break(()) {
            return Err(Error::Interrupted);
        }
    }
    Ok((total as f64 * saved_share / all_marks.max(1) as f64) as u64)
}

/// How many bytes packing a run would save.
fn saving(store: &Store, run: &[Candidate]) -> Result<f64> {
    let Some(first) = run.first() else { return Ok(0.0) };
    let mut placer = Placer::new(store, BlockId { family: first.address.piece.family, number: 0 });
    let mut saved = 0.0;
    let mut in_blocks = 0;
    let mut on_block = |_, block: Block| {
        in_blocks += BLOCK_KEY_BYTES + block.value().map_err(|error| store.error(error))?.len();
        Ok(())
    };
    for candidate in run {
        let address = &candidate.address;
        let span = candidate.span();
        let size = |value: &[u8]| Chunk::recipe(value).map_or(value.len(), |_| 0);
        let first_chunk =
            store.with_value(address.piece.family, &address.key(0), |value| Some(size(&value?)))?;
        let stored = first_chunk.unwrap_or(0) as f64 * span as f64 / span.clamp(1, CHUNK_BYTES) as f64;
        let is_duplicate = is_declared_duplicate(store, candidate)?;
        // A large record takes long to try, and seldom compresses.
        if span > CHUNK_BYTES {
            saved += if is_duplicate { stored } else { 0.0 };
        } else if let Verdict::Packs(member) = examine(store, address)? {
            let placed = placer.place(candidate, member, is_duplicate, &mut on_block)?;
            saved += stored - Chunk::value_of(&placed.recipe).len() as f64;
        }
    }
    let hash_rows = placer.close(&mut on_block)?.len();
    Ok(saved - (in_blocks + hash_rows * HASH_ROW_BYTES) as f64)
}

/// A sample cannot see the bodies outside it, so it goes by what the crawler declared. Of the captures with one
/// digest, the first in the index counts as the one that is stored.
fn is_declared_duplicate(store: &Store, candidate: &Candidate) -> Result<bool> {
    let Some(digest) = &candidate.digest else { return Ok(false) };
    let mut owners = store.by_digest(digest, None)?.into_iter();
    let first = owners.find(|owner| owner.entry.facts.capture_type != CaptureType::Revisit);
    Ok(first.is_some_and(|first| first.location != candidate.address.location))
}

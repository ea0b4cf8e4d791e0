//! Cutting records into heads and bodies, and finding each a place in a block.

use std::collections::HashMap;
use std::io::{self, Read};

use warcstore_format::{Record, Result};

use super::pending::Candidate;
use crate::rows::blocks::{Block, BodyHash, MAX_BLOCK_BYTES, body_hash};
use crate::rows::recipes::{BlockId, Check, Member, Part, Recipe};
use crate::rows::{codec, keys};
use crate::{Family, Store};

/// Reading one body decompresses its whole block, which at this size takes under a millisecond.
const BODIES_BLOCK_BYTES: usize = 1 << 20;
/// Heads are so alike that a larger block gains nothing.
const HEADS_BLOCK_BYTES: usize = 128 << 10;
/// A longer body is cut into parts of this size, each of which can be shared.
const PART_BYTES: u64 = 4 << 20;
/// A shorter body stays with its heads, since sharing it would cost more than it saves.
const MIN_BODY_BYTES: u64 = 128;
/// What follows a record's block stays in the recipe if it is no longer than this.
const MAX_ENDING_BYTES: usize = 16;
/// A body of this size that does not compress has a block to itself, so that reading it reads nothing else.
const MIN_ALONE_BYTES: usize = 4 << 10;
const PROBE_BYTES: usize = 32 << 10;

/// Gets each block when it is full.
pub(super) type OnBlock<'a> = &'a mut dyn FnMut(BlockId, Block) -> Result<()>;

/// Fills the blocks of one family. Records come in key order, so a block holds versions of a page, and its neighbours.
pub(super) struct Placer {
    store: Store,
    next_block: BlockId,
    heads: Option<(BlockId, Block)>,
    bodies: Option<(BlockId, Block)>,
    /// The URL of the last entry of `bodies`.
    last_urlkey: String,
    /// The bodies that the store cannot find yet.
    new_bodies: HashMap<BodyHash, Part>,
}

/// A record that has its place.
pub(super) struct Placed {
    pub recipe: Recipe,
    /// Whether it has a body, all of which was there already.
    pub is_duplicate: bool,
}

impl Placer {
    pub fn new(store: &Store, first_block: BlockId) -> Placer {
        Placer {
            store: store.clone(),
            next_block: first_block,
            heads: None,
            bodies: None,
            last_urlkey: String::new(),
            new_bodies: HashMap::new(),
        }
    }

    /// Places a record. An estimate that knows its body to be elsewhere `skips_body`.
    pub fn place(
        &mut self,
        candidate: &Candidate,
        member: Option<Member>,
        skips_body: bool,
        on_block: OnBlock<'_>,
    ) -> Result<Placed> {
        let store = self.store.clone();
        let failed = |error| store.reading_failed(error);
        let record = Record::read(store.record_at(candidate.address.clone())?).map_err(failed)?;
        let heads = record.head_bytes().len() as u64;
        let end = record.head.length as u64 + record.head.block_length;
        let body_start = if end - heads < MIN_BODY_BYTES { end } else { heads };
        let mut content = record.into_source().into_stream();
        let mut length = 0;
        let mut read = |count: u64| -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            length += (&mut content).take(count).read_to_end(&mut bytes)? as u64;
            Ok(bytes)
        };
        let mut parts = vec![self.place_heads(&read(body_start).map_err(failed)?, on_block)?];
        let known_bodies = self.new_bodies.len();
        for start in (body_start..end).step_by(PART_BYTES as usize) {
            let body = read(PART_BYTES.min(end - start)).map_err(failed)?;
            if !skips_body {
                parts.push(self.place_body(&body, &candidate.urlkey, on_block)?);
            }
        }
        let is_duplicate = body_start < end && self.new_bodies.len() == known_bodies;
        let mut ending = read(PART_BYTES).map_err(failed)?;
        while ending.len() > MAX_ENDING_BYTES {
            parts.push(self.place_body(&ending, &candidate.urlkey, on_block)?);
            ending = read(PART_BYTES).map_err(failed)?;
        }
        Ok(Placed { recipe: Recipe { length, parts, ending, member }, is_duplicate })
    }

    /// Closes the open blocks, and returns the bodies that have been added since this was last called.
    pub fn close(&mut self, on_block: OnBlock<'_>) -> Result<HashMap<BodyHash, Part>> {
        let open = [self.heads.take(), self.bodies.take()];
        open.into_iter().flatten().try_for_each(|(id, block)| on_block(id, block))?;
        Ok(std::mem::take(&mut self.new_bodies))
    }

    fn place_heads(&mut self, heads: &[u8], on_block: OnBlock<'_>) -> Result<Part> {
        close_if_over(&mut self.heads, heads, HEADS_BLOCK_BYTES, on_block)?;
        Ok(push(self.heads.get_or_insert_with(|| open(&mut self.next_block, false)), heads))
    }

    fn place_body(&mut self, body: &[u8], urlkey: &str, on_block: OnBlock<'_>) -> Result<Part> {
        let hash = body_hash(body);
        if let Some(&part) = self.new_bodies.get(&hash) {
            return Ok(part);
        }
        let stored =
            self.store.with_value(Family::Records, &keys::body(&hash), |row| codec::decode(&row?))?;
        if let Some(part) = stored {
            return Ok(part);
        }
        let part = if body.len() >= MIN_ALONE_BYTES && !compresses(body) {
            let mut alone = open(&mut self.next_block, true);
            let part = push(&mut alone, body);
            on_block(alone.0, alone.1)?;
            part
        } else {
            // The versions of a page differ little, so they stay together even if that makes the block large.
            let is_version = !urlkey.is_empty() && urlkey == self.last_urlkey;
            let limit = if is_version { MAX_BLOCK_BYTES } else { BODIES_BLOCK_BYTES };
            close_if_over(&mut self.bodies, body, limit, on_block)?;
            urlkey.clone_into(&mut self.last_urlkey);
            push(self.bodies.get_or_insert_with(|| open(&mut self.next_block, true)), body)
        };
        self.new_bodies.insert(hash, part);
        Ok(part)
    }
}

fn open(next: &mut BlockId, holds_bodies: bool) -> (BlockId, Block) {
    let id = *next;
    next.number += 1;
    (id, Block::new(holds_bodies))
}

fn push((id, block): &mut (BlockId, Block), entry: &[u8]) -> Part {
    Part { block: *id, slot: block.push(entry), check: Check::of(entry) }
}

fn close_if_over(
    open: &mut Option<(BlockId, Block)>,
    entry: &[u8],
    limit: usize,
    on_block: OnBlock<'_>,
) -> Result<()> {
    let full = open.take_if(|(_, block)| block.size() + entry.len() > limit);
    full.map_or(Ok(()), |(id, block)| on_block(id, block))
}

/// Tries the middle of a body, since even a picture starts with a header that compresses.
fn compresses(body: &[u8]) -> bool {
    let start = body.len().saturating_sub(PROBE_BYTES) / 2;
    let probe = &body[start..body.len().min(start + PROBE_BYTES)];
    zstd::bulk::compress(probe, 1).is_ok_and(|compressed| compressed.len() < probe.len() * 9 / 10)
}

//! Leaving in blocks only the entries that records use.

use std::collections::HashSet;

use warcstore_format::Result;

use crate::reader::packed::references::{BlockUse, Reference, References};
use crate::rows::blocks::{Block, body_hash};
use crate::rows::keys;
use crate::rows::recipes::{Check, Part};
use crate::{Family, Store, Writer};

fn used_slots(block: &BlockUse) -> HashSet<u32> {
    block.by_records().map(|(slot, ..)| slot).collect()
}

/// Deletes the blocks that no record uses, rewrites those that are used in part, and forgets the hashes of the bodies
/// that go. The references must include every block's own key and every hash.
pub(crate) fn erase_unused(references: References, writer: &mut Writer) -> Result<()> {
    let store = writer.store().clone();
    references.for_each_block(|block| {
        let id = block.id;
        let used = used_slots(&block);
        for (reference, _) in &block.references {
            if let Reference::Hash { slot, hash } = reference
                && !used.contains(slot)
            {
                writer.delete_row(Family::Records, &keys::body(hash))?;
            }
        }
        let is_unused = |(slot, length): (u32, u32)| length > 0 && !used.contains(&slot);
        if used.is_empty() {
            writer.delete_row(id.family, &keys::block(id.number))?;
        } else if (0..).zip(store.with_block_value(id, Block::lengths)?).any(is_unused) {
            writer.put_block(id, &store.block(id)?.keeping(|slot| used.contains(&slot)))?;
        }
        writer.commit_if_full()
    })
}

/// Copies the entries that records use into another store. Their hashes are worked out anew, since those rows may
/// be the corrupt ones.
pub(crate) fn copy_used(references: References, from: &Store, writer: &mut Writer) -> Result<()> {
    references.for_each_block(|block| {
        let id = block.id;
        let used = used_slots(&block);
        let kept = from.block(id)?.keeping(|slot| used.contains(&slot));
        writer.put_block(id, &kept)?;
        for (slot, body) in kept.entries().filter(|(slot, _)| kept.holds_bodies && used.contains(slot)) {
            writer.put_body_hash(&body_hash(body), Part { block: id, slot, check: Check::of(body) })?;
        }
        writer.commit_if_full()
    })
}

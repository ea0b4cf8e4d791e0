//! Erasing what a store no longer holds, and putting the rest in key order.

use std::path::Path;
use std::sync::Arc;

use warcstore_format::Result;

use crate::database::options::Purpose;
use crate::database::rewrite;
use crate::folder::leases;
use crate::reader::packed::references::{Reference, References};
use crate::rows::chunks::Chunk;
use crate::rows::recipes::{BlockId, Part};
use crate::rows::{codec, keys};
use crate::upkeep::salvage;
use crate::upkeep::sweep::erase_unused;
use crate::{Family, Flag, Lock, OnProgress, PieceKind, Series, Store, Writer};

/// Rewrites a store so that its files hold nothing but what its layout names. `erase_side_entries` does the same for
/// what others keep in its folder.
pub fn compact(
    path: &Path,
    on_migration: OnProgress<'_>,
    erase_side_entries: fn(&Store) -> Result<()>,
) -> Result<()> {
    let lock = Arc::new(Lock::take(path)?);
    salvage::clear_away(path)?;
    if lock.read()?.has(Flag::HidesLinks) {
        let mut writer = Writer::open_for(&lock, Purpose::Compact, on_migration)?;
        writer.erase_links()?;
        writer.finish()?;
    }
    leases::wait_for_older_readers(path)?;
    let mut writer = Writer::open_for(&lock, Purpose::Compact, on_migration)?;
    erase_side_entries(writer.store())?;
    Series::ALL.into_iter().try_for_each(|series| writer.abandon_runs(series))?;
    sweep(&mut writer)?;
    writer.update_runs()?;
    writer.flush()?;
    Family::ALL.into_iter().try_for_each(|family| rewrite::everything(&writer.database, family))?;
    writer.finish()?;
    // RocksDB's manifest still holds keys from the deleted tables. Opening the database again writes a new one.
    let mut writer = Writer::open_for(&lock, Purpose::Compact, on_migration)?;
    if writer.store().unerased_removals()?.is_empty() {
        return Ok(());
    }
    writer.note_erasure()?;
    writer.commit()?;
    writer.finish()
}

/// Deletes every row that belongs to no piece. Checking each row, rather than keeping a list of what was removed,
/// also finds whatever an interrupted run has left.
fn sweep(writer: &mut Writer) -> Result<()> {
    let store = writer.store().clone();
    let database = Arc::clone(&writer.database);
    let mut references = References::new(store.path());
    for family in Family::ALL.into_iter().filter(|family| family.holds_bytes() || !store.0.hidden.is_empty())
    {
        database.for_each_key(family, |key| {
            let is_garbage = if family.holds_bytes() {
                !keeps(&store, family, key, &mut references)?
            } else {
                store.is_hidden(family, key)
            };
            if is_garbage {
                writer.delete_row(family, key)?;
            }
            writer.commit_if_full()
        })?;
    }
    erase_unused(references, writer)?;
    store.0.hidden.iter().try_for_each(|&file| writer.delete_row(Family::Files, &keys::hidden(file)))?;
    writer.commit()
}

/// Whether a row of a byte family stays for now. What it says about blocks is added to `references`.
fn keeps(store: &Store, family: Family, key: &[u8], references: &mut References) -> Result<bool> {
    let corrupt = || store.error(format!("a row of {} is corrupt; run verify", family.name()));
    if let Some(number) = keys::parse_block(key) {
        return references.add(BlockId { family, number }, Reference::Itself).map(|()| true);
    } else if let Some(hash) = keys::parse_body(key) {
        let part = store.with_value(family, key, |value| codec::decode(&value?))?;
        let Part { block, slot, .. } = part.ok_or_else(corrupt)?;
        return references.add(block, Reference::Hash { slot, hash }).map(|()| true);
    }
    let (location, number) = keys::parse_chunk(key).ok_or_else(corrupt)?;
    let is_owned = !store.0.hidden.contains(&location.file)
        && store.layout(location)?.is_some_and(|layout| {
            let has_key = if number == 0 {
                layout.first_key(location) == key
            } else {
                number < layout.piece.chunk_count()
            };
            has_key && layout.piece.family == family && layout.kind != PieceKind::Removed
        });
    if is_owned && number == 0 && store.has(Flag::HasBlocks) {
        // A recipe that could not be read would cost its record the blocks, so that must stop the compaction.
        let read =
            |value: &[u8]| if Chunk::is_packed(value) { Chunk::recipe(value).map(Some) } else { Some(None) };
        let recipe = store.with_value(family, key, |value| read(&value?))?.ok_or_else(corrupt)?;
        recipe.iter().try_for_each(|recipe| references.add_record(location.file, recipe))?;
    }
    Ok(is_owned)
}

//! Making takedowns hold for what they could not reach: later stores, later texts and pictures, and what format 2 left.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_store::format_2::{OldTakedowns, takedowns_before};
use warcstore_store::{FolderTakedowns, Lock, RemovalRecord, Store as Shard, Takedown, Withheld, Writer};

use super::Removal;
use super::barred::{LateCopy, late_copies};
use crate::{Query, RemovalKind, Result};

/// Whether the URL or pattern that a removal was asked for covers a SURT key. One that was asked for none may cover any.
pub(crate) fn covers(removal: &RemovalRecord, urlkey: &str) -> bool {
    let Some(url) = &removal.url else { return true };
    let query = removal.matching.iter().fold(Query::url(url), |query, how| query.option("match", how));
    query.url_test().is_ok_and(|covers| covers(urlkey))
}

/// The takedowns that have yet to be made in a store: those of its folder that it has missed, and its own of format 2.
pub(in crate::upkeep) fn pending_takedowns(shard: &Shard, folder: &[Shard]) -> Result<Vec<RemovalRecord>> {
    let mut missed = FolderTakedowns::around(shard.path()).unknown_to(shard)?;
    missed.extend(takedowns_before(shard, folder)?);
    let mut pending: Vec<RemovalRecord> = missed.into_iter().map(|takedown| takedown.record).collect();
    if let Some(old) = OldTakedowns::of(shard, covers)? {
        pending.extend(old.unfinished()?);
    }
    Ok(pending)
}

impl Removal {
    /// Makes in a store each takedown of the folder around it that it has missed.
    pub(crate) fn catch_up(store: &Path) -> Result<()> {
        let takedowns = FolderTakedowns::around(store);
        if takedowns.is_empty()? {
            return Ok(());
        }
        let lock = Arc::new(Lock::take(store)?);
        let missed = takedowns.unknown_to(&lock.read()?)?;
        Removal::make_all(missed, &lock)
    }

    /// Makes the takedowns of format 2 in those of a folder's stores that were begun after them.
    pub(in crate::upkeep) fn catch_up_with_format_2(stores: &[PathBuf]) -> Result<()> {
        let shards = stores.iter().map(|store| Shard::open(store)).collect::<Result<Vec<_>>>()?;
        for shard in &shards {
            let missed = takedowns_before(shard, &shards)?;
            if !missed.is_empty() {
                Removal::make_all(missed, &Arc::new(Lock::take(shard.path())?))?;
            }
        }
        Ok(())
    }

    fn make_all(takedowns: Vec<Takedown>, lock: &Arc<Lock>) -> Result<()> {
        for takedown in takedowns {
            let withheld = Withheld::of(takedown.marks.iter().copied().map(Ok))?;
            let mut writer = Writer::open(lock)?;
            let removal = Removal::of_barred(&lock.read()?, &withheld, &mut |_| Ok(()))?;
            writer.bind(&takedown)?;
            removal.write_alone(writer, Some(&takedown.record))?;
        }
        Ok(())
    }

    /// Takes the belongings that a store's takedowns of format 2 have left. They are logged as part of no removal, since a
    /// mark of that format does not say which one made it.
    pub(in crate::upkeep) fn finish_old_takedowns(store: &Path) -> Result<()> {
        let lock = Arc::new(Lock::take(store)?);
        let shard = lock.read()?;
        let Some(old) = OldTakedowns::of(&shard, covers)? else { return Ok(()) };
        let unfinished = old.unfinished()?;
        if unfinished.is_empty() {
            return Ok(());
        }
        let mut marks = old.marks_for_pages()?;
        marks.extend(old.marks_for_links()?);
        let withheld = Withheld::of(shard.marks().chain(marks.iter().copied().map(Ok)))?;
        let mut writer = Writer::open(&lock)?;
        let removal = Removal::of_barred(&lock.read()?, &withheld, &mut |_| Ok(()))?;
        for record in unfinished {
            writer.bind(&Takedown { record, marks: std::mem::take(&mut marks) })?;
        }
        removal.write_alone(writer, None)
    }

    /// Takes the texts and pictures of removed captures that an ingest has let in, and counts them. Unless one is close to a lone
    /// capture, it is known to be such only when all the captures of its page have come.
    pub(crate) fn take_late_copies(lock: &Arc<Lock>) -> Result<u64> {
        let shard = lock.read()?;
        let mut marks = shard.marks().collect::<Result<Vec<_>>>()?;
        if marks.is_empty() {
            return Ok(0);
        }
        if let Some(old) = OldTakedowns::of(&shard, covers)? {
            marks.extend(old.marks_for_pages()?);
        }
        let copies = late_copies(&shard, &Withheld::of(marks.iter().copied().map(Ok))?)?;
        let count = copies.len() as u64;
        let mut by_removal: BTreeMap<_, Vec<LateCopy>> = BTreeMap::new();
        let removals: HashMap<_, _> = marks.iter().map(|mark| (mark.fingerprint, mark.removal)).collect();
        for copy in copies {
            by_removal.entry(removals.get(&copy.mark).copied().flatten()).or_default().push(copy);
        }
        let mut records = shard.takedowns().chain(shard.removals()).collect::<Result<Vec<_>>>()?;
        records.retain(|record| record.kind == RemovalKind::Captures);
        for (id, copies) in by_removal {
            let record = records.iter().rfind(|record| id.is_none_or(|id| record.id() == id));
            let writer = Writer::open(lock)?;
            Removal::of_late_copies(&lock.read()?, &copies)?.write_alone(writer, record)?;
        }
        Ok(count)
    }

    /// Commits a plan for one store.
    fn write_alone(self, mut writer: Writer, record: Option<&RemovalRecord>) -> Result<()> {
        self.plans.into_iter().try_for_each(|plan| plan.write(&mut writer, record))?;
        writer.commit()?;
        writer.finish()
    }
}

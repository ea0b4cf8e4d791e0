//! Packing a store: each distinct body once, text in shared blocks, and a recipe in place of each record.
//!
//! The work goes a family at a time, so that one family's old bytes are gone before the next needs room. Within a family
//! it goes a window at a time. A window's blocks are committed first. Each record is then rebuilt from them and
//! compared, and only then does its recipe replace it. A kill at any point leaves at worst some unused blocks.

mod estimate;
mod examine;
mod pending;
mod placing;

use std::ops::{AddAssign, ControlFlow};
use std::path::Path;
use std::sync::Arc;

use warcstore_common::{OrderedJobs, Progress, Workers};
use warcstore_format::{Error, Result};

use self::examine::{Verdict, examine, gives_back};
use self::pending::{Candidate, Pending};
use self::placing::{Placed, Placer};
use crate::database::options::Purpose;
use crate::database::rewrite;
use crate::rows::blocks::Block;
use crate::rows::keys;
use crate::rows::recipes::BlockId;
use crate::upkeep::salvage;
use crate::{Family, KeyRange, Lock, OnProgress, Store, Writer};

pub use estimate::estimate_pack;

/// A window has this many bytes of input for each thread, so that threads seldom wait for its last job.
const WINDOW_BYTES: u64 = 16 << 20;

/// What a pack did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PackCounts {
    /// The records that were packed.
    pub packed: u64,
    /// Those among them whose body was there already.
    pub duplicates: u64,
    /// The records that could not be rebuilt, and stay as they were.
    pub kept: u64,
}

impl AddAssign for PackCounts {
    fn add_assign(&mut self, other: PackCounts) {
        self.packed += other.packed;
        self.duplicates += other.duplicates;
        self.kept += other.kept;
    }
}

/// What a pack has to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PackWork {
    /// How many bytes of input it has not looked at yet.
    pub bytes: u64,
    /// The most disk that it needs beyond what the store has.
    pub spare_bytes: u64,
}

impl Store {
    /// What a pack would have to do. This reads the index, and no records.
    pub fn pack_work(&self) -> Result<PackWork> {
        let mut work = PackWork::default();
        for (family, bytes) in Pending::of(self)?.bytes_by_family()? {
            // Blocks can be a little larger than gzip, and the family's tables are written anew beside the old.
            let size = self.bytes_database(None)?.size_of(family)?;
            work = PackWork { bytes: work.bytes + bytes, spare_bytes: work.spare_bytes.max(size + size / 4) };
        }
        Ok(work)
    }
}

/// Packs the records that have come since the last pack. The progress is in bytes of input.
pub fn pack(path: &Path, on_progress: OnProgress<'_>) -> Result<PackCounts> {
    let lock = Arc::new(Lock::take(path)?);
    salvage::clear_away(path)?;
    let mut writer = Writer::open_for(&lock, Purpose::Pack, &mut |_| on_progress(Progress::default()))?;
    writer.refresh()?;
    let pending = Pending::of(writer.store())?;
    let families = pending.bytes_by_family()?;
    let mut packer = Packer {
        store: Store::of_database(Arc::clone(&writer.database), None)?,
        writer,
        counts: PackCounts::default(),
        progress: Progress::new(0, families.iter().map(|(_, bytes)| bytes).sum()),
        on_progress,
    };
    let outcome = families.into_iter().try_for_each(|(family, _)| packer.family(&pending, family));
    let Packer { mut writer, store, counts, .. } = packer;
    drop(store);
    let outcome = outcome.and_then(|()| pending.settle(&mut writer));
    // What has been committed is whole, so it is kept even if the rest has failed.
    outcome.and(writer.finish()).map(|()| counts)
}

struct Packer<'a> {
    writer: Writer,
    /// Sees each commit at once.
    store: Store,
    counts: PackCounts,
    progress: Progress,
    on_progress: OnProgress<'a>,
}

impl Packer<'_> {
    fn family(&mut self, pending: &Pending, family: Family) -> Result<()> {
        let database = Arc::clone(&self.writer.database);
        let old_files = database.data_files()?;
        let last = database.last_key(family, &KeyRange::with_prefix(keys::BLOCK_TAG))?;
        let number = last.as_deref().and_then(keys::parse_block).map_or(0, |last| last + 1);
        let mut placer = Placer::new(&self.store, BlockId { family, number });
        let mut runs = pending.runs(family).peekable();
        while runs.peek().is_some() {
            let placed = self.place_window(&mut runs, &mut placer)?;
            self.replace(placed)?;
            self.writer.flush()?;
        }
        rewrite::reclaim(&database, family, &old_files)
    }

    /// Commits the blocks of the next window, and returns its records, which still have their old bytes.
    fn place_window(
        &mut self,
        runs: &mut impl Iterator<Item = Result<Vec<Candidate>>>,
        placer: &mut Placer,
    ) -> Result<Vec<Vec<(Candidate, Placed)>>> {
        let mut examined = OrderedJobs::new(Workers::default());
        let mut blocks = Blocks::default();
        let mut room = WINDOW_BYTES * Workers::default().count().max(2) as u64;
        let mut window = Vec::new();
        loop {
            while !examined.is_full()
                && room > 0
                && let Some(run) = runs.next().transpose()?
            {
                room = room.saturating_sub(run.iter().map(Candidate::weight).sum());
                let store = self.store.clone();
                let judge = move |candidate: Candidate| Ok((examine(&store, &candidate.address)?, candidate));
                examined.push(move || run.into_iter().map(judge).collect::<Result<Vec<_>>>());
            }
            let Some(run) = examined.pop().transpose()? else { break };
            let mut placed = Vec::new();
            for (verdict, candidate) in run {
                let span = candidate.span();
                self.counts.kept += u64::from(matches!(verdict, Verdict::Stays));
                let Verdict::Packs(member) = verdict else {
                    self.advance(span)?;
                    continue;
                };
                let mut on_block = |id, block| blocks.push(id, block, &mut self.writer);
                let place = placer.place(&candidate, member, false, &mut on_block)?;
                placed.push((candidate, place));
                // Analysing is about two thirds of the work, and comparing is the rest.
                self.advance(span - span / 3)?;
            }
            window.push(placed);
        }
        let new_bodies = placer.close(&mut |id, block| blocks.push(id, block, &mut self.writer))?;
        while blocks.write_next(&mut self.writer)? {}
        new_bodies.iter().try_for_each(|(hash, part)| self.writer.put_body_hash(hash, *part))?;
        self.writer.commit().map(|()| window)
    }

    /// Puts recipes in place of the records that they give back exactly.
    fn replace(&mut self, window: Vec<Vec<(Candidate, Placed)>>) -> Result<()> {
        let mut compared = OrderedJobs::new(Workers::default());
        for run in window {
            let store = self.store.clone();
            let compare = move |(candidate, placed): (Candidate, Placed)| {
                Ok((gives_back(&store, &candidate.address, &placed.recipe)?, candidate, placed))
            };
            compared.push(move || run.into_iter().map(compare).collect::<Result<Vec<_>>>());
        }
        while let Some(run) = compared.pop().transpose()? {
            for (is_exact, candidate, placed) in run {
                if is_exact {
                    self.writer.put_recipe(&candidate.address, &placed.recipe)?;
                    self.counts += PackCounts { packed: 1, duplicates: placed.is_duplicate.into(), kept: 0 };
                } else {
                    self.counts.kept += 1;
                }
                self.advance(candidate.span() / 3)?;
            }
            self.writer.commit()?;
        }
        Ok(())
    }

    fn advance(&mut self, bytes: u64) -> Result<()> {
        self.progress.bytes_done += bytes;
        match (self.on_progress)(self.progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Interrupted),
        }
    }
}

/// The blocks that are being compressed.
struct Blocks(OrderedJobs<(BlockId, std::io::Result<Vec<u8>>)>);

impl Default for Blocks {
    fn default() -> Blocks {
        Blocks(OrderedJobs::new(Workers::default()))
    }
}

impl Blocks {
    fn push(&mut self, id: BlockId, block: Block, writer: &mut Writer) -> Result<()> {
        self.0.push(move || (id, block.value()));
        if self.0.is_full() { self.write_next(writer).map(drop) } else { Ok(()) }
    }

    /// Returns false if there is none left.
    fn write_next(&mut self, writer: &mut Writer) -> Result<bool> {
        let Some((id, value)) = self.0.pop() else { return Ok(false) };
        writer.put_block_value(id, &value.map_err(|error| writer.store().error(error))?)?;
        writer.commit_if_full().map(|()| true)
    }
}

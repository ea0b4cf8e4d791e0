//! Finding the revisits that a removal leaves without their originals.

use std::collections::{BTreeMap, HashSet};

use warcstore_query::{CaptureRecords, StoreSource};
use warcstore_store::{Clue, Flag};

use super::Removal;
use super::plan::ShardRemoval;
use crate::{Capture, Error, Query, Result, Source};

impl Removal {
    /// The revisits that stay, but will lose the capture that holds their body.
    pub fn orphaned_revisits(&self) -> Result<impl Iterator<Item = Result<Capture>> + use<>> {
        let taken: Vec<_> = self.plans.iter().map(ShardRemoval::taken).collect();
        let afterwards = self.store.source().hiding(move |shard, capture| taken[shard](capture.location));
        let before = self.store.source();
        let revisits = Query::all().filter("type=revisit");
        let orphans: Box<dyn Iterator<Item = Result<Capture>> + Send> = match self.all_clues()? {
            Some(clues) => Box::new(self.orphans_with(clues, &afterwards)?.into_iter().map(Ok)),
            None => Box::new(afterwards.query(&revisits)?.filter_map(move |revisit| {
                revisit.and_then(|revisit| as_orphan(&revisit, &before)).transpose()
            })),
        };
        Ok(orphans)
    }

    /// The clues that lead to all that goes. Returns `None` if they are unknown, or cannot be looked up.
    fn all_clues(&self) -> Result<Option<HashSet<Clue>>> {
        let mut clues = self.clues.clone();
        for (plan, shard) in self.plans.iter().zip(self.store.shards()) {
            if !shard.has(Flag::IndexesRevisits)
                || plan.whole_files.values().any(|file| file.listing().is_some())
            {
                return Ok(None);
            }
            for piece in plan.whole_files.keys().flat_map(|&file| shard.pieces(file, 0)) {
                let (location, layout) = piece?;
                clues.extend(
                    shard.capture(location, &layout)?.iter().flat_map(|capture| Clue::to(&capture.entry)),
                );
            }
        }
        Ok(Some(clues))
    }

    /// Tests just the revisits that have one of the clues, and then those that may refer to an orphan in their turn.
    fn orphans_with(&self, mut clues: HashSet<Clue>, afterwards: &Source) -> Result<Vec<Capture>> {
        let before = self.store.source();
        let mut untried = clues.iter().copied().collect::<Vec<_>>();
        let mut tested = HashSet::new();
        let mut orphans = BTreeMap::new();
        while let Some(clue) = untried.pop() {
            for (shard_id, shard) in self.store.shards().iter().enumerate() {
                for revisit in shard.captures_with(clue, usize::MAX)? {
                    if self.plans[shard_id].takes(revisit.location)
                        || !tested.insert((shard_id, revisit.location))
                    {
                        continue;
                    }
                    if let Some(orphan) = as_orphan(&afterwards.capture_of(shard_id, revisit)?, &before)? {
                        untried.extend(Clue::to(&orphan.stored().entry).filter(|&clue| clues.insert(clue)));
                        let order = (
                            orphan.urlkey().to_owned(),
                            orphan.time(),
                            orphan.filename().to_owned(),
                            orphan.offset(),
                        );
                        orphans.insert(order, orphan);
                    }
                }
            }
        }
        Ok(orphans.into_values().collect())
    }
}

/// The revisit as it is `before` the removal, if it has an original only then.
fn as_orphan(afterwards: &Capture, before: &Source) -> Result<Option<Capture>> {
    let revisit = before.capture_of(afterwards.shard(), afterwards.stored().clone())?;
    match afterwards.original().and_then(|kept| Ok(kept.is_none() && revisit.original()?.is_some())) {
        Ok(is_orphan) => Ok(is_orphan.then_some(revisit)),
        // Its record cannot be read, so it has no body even now.
        Err(Error::Damaged(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

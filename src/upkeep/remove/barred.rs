//! Planning the removal of all that some marks bar, for takedowns that were not made by a query on this store.

use warcstore_crawl::LinePlace;
use warcstore_format::{Fingerprint, LogLine, OtherRecord};
use warcstore_query::{CaptureRecords, StoreSource};
use warcstore_store::{FolderTakedowns, Store as Shard, StoredCapture, Withheld, store_paths};

use super::Removal;
use super::belongings::Indexes;
use crate::upkeep::Store;
use crate::{Capture, Error, Result, Source};

/// A text or a picture of a page, and the mark of the removed capture that it belongs to.
pub(super) struct LateCopy {
    pub capture: StoredCapture,
    pub mark: Fingerprint,
}

/// The texts and pictures in a store whose page's nearest capture has been taken down.
pub(super) fn late_copies(shard: &Shard, withheld: &Withheld) -> Result<Vec<LateCopy>> {
    let mut copies = Vec::new();
    shard.each_copy_of_a_page(&mut |capture| {
        if let Some(mark) = withheld.mark_on_page_of(&capture.entry, std::slice::from_ref(shard))? {
            copies.push(LateCopy { capture, mark });
        }
        Ok(())
    })?;
    if copies.is_empty() || FolderTakedowns::around(shard.path()).is_empty()? {
        return Ok(copies);
    }
    // A nearer capture that stays may lie in another store of the folder.
    let folder =
        std::path::absolute(shard.path()).map_err(|error| Error::io(shard.path().display(), error))?;
    let paths = store_paths(folder.parent().unwrap_or(&folder));
    let stores =
        paths.iter().map(|path| Shard::open_with(path, shard.cache())).collect::<Result<Vec<_>>>()?;
    let mut confirmed = Vec::new();
    for copy in copies {
        if withheld.mark_on_page_of(&copy.capture.entry, &stores)?.is_some() {
            confirmed.push(copy);
        }
    }
    Ok(confirmed)
}

impl Removal {
    /// Plans to remove all that some marks bar from one store, which it reads through. Each capture is shown to `on_capture`.
    pub(in crate::upkeep) fn of_barred(
        shard: &Shard,
        withheld: &Withheld,
        on_capture: &mut dyn FnMut(&Capture) -> Result<()>,
    ) -> Result<Removal> {
        let source = Source::of_stores(vec![shard.clone()]);
        let mut removal = Removal::of_nothing(Store::of(shard.path(), source.clone()));
        if withheld.barred.is_empty() {
            return Ok(removal);
        }
        let indexes = Indexes::of(&removal.store)?;
        let mut keys: Vec<String> = Vec::new();
        for stored in shard.all_captures() {
            let stored = stored?;
            let read = || source.capture_of(0, stored.clone()).and_then(|capture| capture.record()).ok();
            if !withheld.marks_on_capture(&stored.entry, &read).is_empty() {
                on_capture(&source.capture_of(0, stored.clone())?)?;
                removal.captures += 1;
                removal.plans[0].captures += 1;
                removal.add_capture(&indexes, 0, &stored)?;
                keys.push(stored.entry.urlkey);
            }
        }
        keys.dedup();
        keys.iter().try_for_each(|urlkey| removal.add_namesakes(&indexes, urlkey))?;
        for copy in late_copies(shard, withheld)? {
            if !removal.plans[0].takes(copy.capture.location) {
                removal.add_belonging_capture(&indexes, 0, &copy.capture)?;
            }
        }
        removal.add_page_lists(&keys.into_iter().collect())?;
        removal.add_barred_records(shard, withheld)?;
        removal.add_barred_lines(shard, withheld)?;
        removal.add_loose_lines(withheld)?;
        removal.add_records_around_logs(&indexes)?;
        removal.barred.extend(&withheld.barred);
        removal.add_damaged_copies(None)?;
        removal.add_wacz_wrappings()?;
        Ok(removal)
    }

    /// Plans to remove some texts and pictures from one store, with the records that belong to them.
    pub(super) fn of_late_copies(shard: &Shard, copies: &[LateCopy]) -> Result<Removal> {
        let mut removal =
            Removal::of_nothing(Store::of(shard.path(), Source::of_stores(vec![shard.clone()])));
        let indexes = Indexes::of(&removal.store)?;
        for copy in copies {
            removal.add_belonging_capture(&indexes, 0, &copy.capture)?;
        }
        removal.add_wacz_wrappings()?;
        Ok(removal)
    }

    fn add_barred_records(&mut self, shard: &Shard, withheld: &Withheld) -> Result<()> {
        for file in shard.files() {
            shard.each_other_record(&file?, &mut |location, record| {
                if !withheld.marks_on_record(&OtherRecord::of(&record.head)).is_empty() {
                    self.add_record(0, location, &record.head)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn add_barred_lines(&mut self, shard: &Shard, withheld: &Withheld) -> Result<()> {
        for file in shard.files() {
            for fetch in shard.fetches_in(file?.id) {
                let fetch = fetch?;
                let text = match shard.line(&fetch) {
                    Err(Error::Damaged(_)) => continue,
                    text => text?,
                };
                if !withheld.marks_on_line(&text).is_empty() {
                    let fingerprint =
                        LogLine::parse(&text).ok().flatten().as_ref().map(Fingerprint::of_fetch);
                    self.add_lines(vec![LinePlace {
                        shard: 0,
                        urlkey: fetch.urlkey,
                        location: fetch.location,
                        fingerprint,
                    }]);
                }
            }
        }
        Ok(())
    }
}

//! Applying to a store the takedowns that were made elsewhere: in its folder before it came, or in a store that is merged.

use std::path::Path;

use warcstore_format::{Fingerprint, LogLine, OtherRecord};
use warcstore_query::{CaptureRecords, LinePlace, StoreSource};
use warcstore_store::{FolderTakedowns, Lock, PieceKind, Store as Shard, Withheld, Writer};

use super::Removal;
use super::belongings::{Indexes, Strays};
use crate::upkeep::Store;
use crate::{Capture, Error, Result, Source};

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
        keys.iter().try_for_each(|urlkey| removal.add_namesakes(&indexes, urlkey, Strays::Stay))?;
        removal.add_page_lists(&keys.into_iter().collect())?;
        removal.add_barred_records(shard, withheld)?;
        removal.add_barred_lines(shard, withheld)?;
        removal.add_records_around_logs(&indexes)?;
        removal.barred.extend(&withheld.barred);
        removal.add_damaged_copies(None)?;
        removal.add_wacz_wrappings()?;
        Ok(removal)
    }

    fn add_barred_records(&mut self, shard: &Shard, withheld: &Withheld) -> Result<()> {
        for file in shard.files() {
            let file = file?;
            let _through = shard.reading_through(&file);
            for piece in shard.pieces(file.id, 0) {
                let (location, layout) = piece?;
                if matches!(layout.kind, PieceKind::Record(_))
                    && let Some(record) = shard.other_record(location)?
                    && !withheld.marks_on_record(&OtherRecord::of(&record.head)).is_empty()
                {
                    self.add_record(0, location, &record.head)?;
                }
            }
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

    /// Makes in a store each takedown of the folder around it that it has missed.
    pub(crate) fn catch_up(store: &Path) -> Result<()> {
        let takedowns = FolderTakedowns::around(store);
        if takedowns.is_empty()? {
            return Ok(());
        }
        let lock = std::sync::Arc::new(Lock::take(store)?);
        for takedown in takedowns.unknown_to(&lock.read()?)? {
            let withheld = Withheld::of(takedown.marks.iter().copied().map(Ok))?;
            let mut writer = Writer::open(&lock)?;
            let removal = Removal::of_barred(&lock.read()?, &withheld, &mut |_| Ok(()))?;
            writer.bind(&takedown)?;
            removal.plans.into_iter().try_for_each(|plan| plan.write(&mut writer, Some(&takedown.record)))?;
            writer.commit()?;
            writer.finish()?;
        }
        Ok(())
    }
}

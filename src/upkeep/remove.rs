//! Taking captures or whole files out of a store.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use warcstore_format::RecordId;
use warcstore_format::digest::Digest;
use warcstore_format::scan::Place;
use warcstore_store::{FileId, FileRecord, Holding, Location, Marker, Writer};

use super::file_named;
use crate::{Capture, Query, Result, Source};

/// A removal that is planned but not yet made. It holds the store's lock, so the plan stays true.
///
/// Removed captures leave queries at once. Their bytes leave the disk with [`Store::compact`](super::Store::compact).
pub struct Removal {
    writer: Writer,
    whole_files: BTreeMap<FileId, FileRecord>,
    /// Single pieces of other files.
    pieces: BTreeMap<FileId, BTreeSet<Place>>,
    captures: u64,
}

impl Removal {
    /// Plans to remove input files with all their records. They can be ingested again later.
    pub fn of_files(store: impl AsRef<Path>, names: &[String]) -> Result<Removal> {
        let mut removal = Removal::new(store.as_ref())?;
        for name in names {
            let file = file_named(removal.writer.store(), name)?;
            removal.whole_files.insert(file.id, file);
        }
        removal.captures = removal.whole_files.values().map(|file| file.counts.captures).sum();
        Ok(removal)
    }

    /// Plans to remove the captures that a query selects, with their requests, metadata and continuations.
    /// Each is shown to `on_capture`. Ingesting their files again does not bring them back.
    pub fn of_captures(
        store: impl AsRef<Path>,
        query: &Query,
        mut on_capture: impl FnMut(&Capture) -> Result<()>,
    ) -> Result<Removal> {
        let mut removal = Removal::new(store.as_ref())?;
        for capture in removal.source().query(query)? {
            let capture = capture?;
            on_capture(&capture)?;
            removal.add_capture(&capture)?;
        }
        removal.add_wacz_wrapping()?;
        Ok(removal)
    }

    fn new(store: &Path) -> Result<Removal> {
        Ok(Removal {
            writer: Writer::open(store)?,
            whole_files: BTreeMap::new(),
            pieces: BTreeMap::new(),
            captures: 0,
        })
    }

    fn source(&self) -> Source {
        Source::of_store(self.writer.store().clone())
    }

    /// A record's bytes are also in the compression that it shares with others, so that goes too.
    fn add(&mut self, location: Location) {
        self.pieces
            .entry(location.file)
            .or_default()
            .extend([location.place, Place::at(location.place.offset)]);
    }

    fn add_capture(&mut self, capture: &Capture) -> Result<()> {
        self.captures += 1;
        self.add(capture.location());
        capture.companions()?.into_iter().for_each(|(location, _)| self.add(location));
        let headers = capture.warc_headers()?;
        let Some(id) = headers.get("warc-record-id").filter(|_| headers.get("warc-segment-number").is_some())
        else {
            return Ok(());
        };
        let segments = self.writer.store().segments(RecordId::of(id))?;
        segments.into_iter().for_each(|location| self.add(location));
        Ok(())
    }

    /// A WACZ's own index and page list quote the URLs and the text of its captures.
    fn add_wacz_wrapping(&mut self) -> Result<()> {
        let store = self.writer.store();
        for (&file, places) in &mut self.pieces {
            let mut magic = [0; 2];
            if store.file_range(file, 0..2).read_exact(&mut magic).is_ok() && magic == *b"PK" {
                for piece in store.pieces(file, 0) {
                    let (location, layout) = piece?;
                    places.extend((layout.holding == Holding::Filler).then_some(location.place));
                }
            }
        }
        Ok(())
    }

    /// How many captures will go.
    pub fn captures(&self) -> u64 {
        self.captures
    }

    /// The names of the files that will go, or will no longer be whole.
    pub fn files(&self) -> Result<Vec<String>> {
        self.whole_files
            .keys()
            .chain(self.pieces.keys())
            .map(|&id| Ok(self.writer.store().file(id)?.name))
            .collect()
    }

    fn takes(&self, location: Location) -> bool {
        self.whole_files.contains_key(&location.file)
            || self.pieces.get(&location.file).is_some_and(|places| places.contains(&location.place))
    }

    /// The revisits that stay, but will lose the capture that holds their body.
    pub fn orphaned_revisits(&self) -> Result<impl Iterator<Item = Result<Capture>>> {
        let revisits = self.source().query(&Query::all().filter("type=revisit"))?;
        Ok(revisits.filter_map(|revisit| {
            revisit.and_then(|revisit| Ok(self.orphans(&revisit)?.then_some(revisit))).transpose()
        }))
    }

    fn orphans(&self, revisit: &Capture) -> Result<bool> {
        if self.takes(revisit.location())
            || !revisit.original()?.is_some_and(|original| self.takes(original.location()))
        {
            return Ok(false);
        }
        let digest = revisit.digest().and_then(|digest| Digest::parse(digest.as_bytes()));
        let twins = digest.map(|digest| self.writer.store().by_digest(&digest, None)).transpose()?;
        Ok(twins.into_iter().flatten().all(|twin| self.takes(twin.location)))
    }

    /// Makes the removal. If it is interrupted, planning and committing it again finishes it.
    pub fn commit(mut self) -> Result<()> {
        for mut file in self.whole_files.into_values() {
            file.settled = Marker::default().mark();
            self.writer.truncate(&mut file)?;
            self.writer.forget(file.id)?;
        }
        for (id, places) in self.pieces {
            let mut file = self.writer.store().file(id)?;
            // An unsettled tail is read again when the file grows, which would bring its captures back.
            if places.range(Place::at(file.settled.length)..Place::at(file.stored.length)).next().is_some() {
                file.settled = file.stored;
            }
            // One batch for the file, so that a crash cannot part a capture from the records that go with it.
            for location in places.into_iter().map(|place| Location { file: id, place }) {
                if let Some(layout) = self.writer.store().layout(location)? {
                    self.writer.remove(&mut file, location, &layout)?;
                }
            }
            self.writer.commit(&file)?;
        }
        self.writer.finish()
    }
}

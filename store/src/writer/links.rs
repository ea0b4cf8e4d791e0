//! Erasing removed URLs from the lines that crawl logs have for other URLs.
//!
//! The piece that held such a line becomes a gap, and the line stays as a piece inside that, as does a record whose shared
//! compression is removed. So the log is known not to be whole, and `restore` still writes the line.

use warcstore_format::{Framing, Place, Result};

use super::Writer;
use crate::{Family, FileRecord, Gap, Layout, Location, PieceKind, StoredPiece};

impl Writer {
    pub(crate) fn erase_links(&mut self) -> Result<()> {
        let store = self.store.clone();
        let withheld = store.withheld()?;
        for file in store.files() {
            let mut file = file?;
            // A log has no captures.
            if file.counts.captures > 0 {
                continue;
            }
            let mut last_gap = None;
            for fetch in store.fetches_in(file.id) {
                let fetch = fetch?;
                let Some(text) =
                    store.line_as_stored(&fetch).ok().and_then(|line| withheld.without_links(&line))
                else {
                    continue;
                };
                let Location { place, .. } = fetch.location;
                if last_gap.replace(place.offset) != Some(place.offset) {
                    self.remove_outer(&mut file, place.offset)?;
                }
                let location =
                    Location { file: file.id, place: Place { inner: place.inner.or(Some(0)), ..place } };
                let piece =
                    StoredPiece { family: Family::Records, framing: Framing::Plain, span: text.len() as u64 };
                let layout = Layout { piece, kind: PieceKind::Fetch(fetch.urlkey, fetch.time) };
                self.put_chunks(&file, location, &layout, &mut &text[..])?;
                if place.inner.is_none() {
                    self.put_index_rows(&mut file, location, &layout, &layout.first_key(location), None)?;
                }
                self.save(&file)?;
                self.commit_if_full()?;
            }
        }
        self.commit()
    }

    fn remove_outer(&mut self, file: &mut FileRecord, offset: u64) -> Result<()> {
        let outer = Location { file: file.id, place: Place::at(offset) };
        if let Some(layout) = self.store.layout(outer)?.filter(|layout| layout.kind != PieceKind::Removed) {
            self.note_gap(Location { file: file.ancestor, ..outer }, Gap::Container)?;
            self.remove(file, outer, &layout)?;
        }
        Ok(())
    }
}

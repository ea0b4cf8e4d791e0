//! Adding and removing the pieces of files.

use std::io::Read;

use rocksdb::WriteBatch;
use warcstore_format::scan::{Content, Piece};
use warcstore_format::{Entry, Error, ReadAt, Result};

use super::Writer;
use crate::reader::belongings::belonging_key;
use crate::reader::pieces::{PieceAddress, checked_chunk};
use crate::rows::chunks::{CHUNK_BYTES, Chunk};
use crate::rows::codec;
use crate::rows::keys::{self, Location};
use crate::rows::runs::{RunRow, Series};
use crate::{Clue, Family, FileRecord, Layout, PieceKind, Prepared, StoredCapture, StoredPiece};

/// A record that is compressed together with others has no offset of its own, so it is always copied.
fn is_outside(file: &FileRecord, location: Location) -> bool {
    file.outside.is_some() && location.place.inner.is_none()
}

impl Writer {
    /// Adds a piece to the batch and to the file's counts. If the piece does not hold its bytes, they are
    /// read from `stream`. If that fails, the batch and the counts are as they were.
    pub fn put(
        &mut self,
        file: &mut FileRecord,
        piece: Piece,
        prepared: Prepared,
        stream: &mut dyn Read,
    ) -> Result<Layout> {
        let location = Location { file: file.id, place: piece.place };
        let mut stored = StoredPiece { family: Family::Records, framing: piece.framing, span: piece.span };
        let clues = match &piece.content {
            Content::Record(record) if record.segment.is_none() && !self.is_scratch() => Some(record.clues()),
            _ => None,
        };
        let (kind, entry) = match piece.content {
            Content::Capture(entry) => {
                stored.family = Family::for_mime(entry.facts.mime.as_deref());
                (PieceKind::Capture(entry.urlkey.clone(), entry.time), Some(*entry))
            }
            Content::Record(record) => (PieceKind::Record(record.segment), None),
            Content::Fetch(fetch) => (PieceKind::Fetch(fetch.urlkey, fetch.time), None),
            Content::Filler => (PieceKind::Filler, None),
            Content::Damage(damage) => (PieceKind::Damage(damage), None),
            Content::Shared(shared) => (PieceKind::Shared(shared.damage), None),
        };
        let layout = Layout { piece: stored, kind };
        let key = layout.first_key(location);
        if let PieceKind::Fetch(urlkey, time) = &layout.kind {
            self.expect_log()?;
            let text = piece.bytes.as_deref().unwrap_or_default();
            RunRow::with_line(urlkey, *time, file.id, text, |row| self.note_for_run(Series::Fetches, row))?;
        }
        match piece.bytes {
            // A scratch store keeps only records that share their compression, which are costly to read again.
            _ if self.is_scratch() && location.place.inner.is_none() => {}
            Some(bytes)
                if piece.span <= CHUNK_BYTES && prepared.is_outside() == is_outside(file, location) =>
            {
                self.put_chunk(stored.family, &key, &bytes, &prepared)?
            }
            Some(bytes) => self.put_chunks(file, location, &layout, &mut &bytes[..])?,
            None => self.put_chunks(file, location, &layout, stream)?,
        }
        self.put_index_rows(file, location, &layout, &key, entry)?;
        clues.into_iter().flatten().try_for_each(|clue| self.put_clue(Clue::of(clue), location))?;
        Ok(layout)
    }

    pub(crate) fn put_clue(&mut self, clue: Clue, location: Location) -> Result<()> {
        self.put_row(Family::Lookup, &belonging_key(clue, location), &[])
    }

    /// The first chunk goes into the batch, with the index rows. The others are written at once, which is safe
    /// because they are found only through the first. A compaction deletes them if the batch is never committed.
    pub(super) fn put_chunks(
        &mut self,
        file: &FileRecord,
        location: Location,
        layout: &Layout,
        stream: &mut dyn Read,
    ) -> Result<()> {
        let StoredPiece { family, framing, span } = layout.piece;
        let mut read = |number: u32| -> Result<Vec<u8>> {
            let mut chunk = vec![0; CHUNK_BYTES.min(span - u64::from(number) * CHUNK_BYTES) as usize];
            stream.read_exact(&mut chunk).map_err(|error| Error::io(&file.input.origin, error))?;
            Ok(chunk)
        };
        let prepare = |chunk: &[u8]| Prepared::new(chunk, framing, is_outside(file, location));
        let first = read(0)?;
        for number in 1..layout.piece.chunk_count() {
            let chunk = read(number)?;
            let mut alone = WriteBatch::default();
            prepare(&chunk).write_value(&chunk, &mut self.value);
            alone.put_cf(self.database.family(family)?, keys::chunk(location, number), &self.value);
            self.write(alone)?;
        }
        self.put_chunk(family, &layout.first_key(location), &first, &prepare(&first))
    }

    fn put_chunk(&mut self, family: Family, key: &[u8], chunk: &[u8], prepared: &Prepared) -> Result<()> {
        prepared.write_value(chunk, &mut self.value);
        self.batch.put_cf(self.database.family(family)?, key, &self.value);
        Ok(())
    }

    /// `key` is the key of the piece's first chunk, which for a capture is its row key.
    pub(crate) fn put_index_rows(
        &mut self,
        file: &mut FileRecord,
        location: Location,
        layout: &Layout,
        key: &[u8],
        entry: Option<Entry>,
    ) -> Result<()> {
        if let Some(entry) = entry {
            let capture = StoredCapture { entry, location, piece: layout.piece, line: None };
            let value = capture.value();
            self.put_row(Family::Captures, key, &value)?;
            if !self.is_scratch() {
                self.note_for_run(Series::Captures, RunRow::of_capture(&capture))?;
                capture.clue_keys(key).iter().try_for_each(|key| self.put_row(Family::Lookup, key, &[]))?;
            }
            capture.lookup_keys(key).try_for_each(|key| self.put_row(Family::Lookup, &key, &[]))?;
        }
        let mut value = Vec::with_capacity(128);
        codec::encode(layout, &mut value);
        if let Some(count) = file.counts.of(layout) {
            *count += 1;
        }
        if let Some(key) = layout.lookup_key(location) {
            self.put_row(Family::Lookup, &key, &[])?;
        }
        self.put_row(Family::Layout, &location.key(), &value)
    }

    /// The same for a piece whose bytes have been copied from another store, and have not been parsed.
    pub(crate) fn put_copied_rows(
        &mut self,
        file: &mut FileRecord,
        location: Location,
        layout: &Layout,
        entry: Option<Entry>,
    ) -> Result<()> {
        if matches!(layout.kind, PieceKind::Fetch(..)) {
            self.expect_log()?;
            self.abandon_runs(Series::Fetches)?;
        }
        self.put_index_rows(file, location, layout, &layout.first_key(location), entry)
    }

    /// Notes in the layout that a stretch of a file was removed or withheld.
    pub fn put_removed(
        &mut self,
        file: &mut FileRecord,
        location: Location,
        piece: StoredPiece,
    ) -> Result<()> {
        self.put_index_rows(file, location, &Layout { piece, kind: PieceKind::Removed }, &[], None)
    }

    /// Takes a committed piece out of the indexes and the file's counts. Its bytes stay until a compaction.
    pub fn remove(&mut self, file: &mut FileRecord, location: Location, layout: &Layout) -> Result<()> {
        if let Some(capture) = self.store.capture(location, layout)? {
            self.delete_index_rows(&capture)?;
        }
        self.retire(file, location, layout, None)?;
        self.put_removed(file, location, layout.piece)
    }

    /// Takes a capture that was loaded from an index line out of the indexes and its file's counts.
    pub fn remove_listed(&mut self, file: &mut FileRecord, capture: &StoredCapture) -> Result<()> {
        self.outdates_readers = true;
        file.counts.captures = file.counts.captures.saturating_sub(1);
        file.counts.removed += 1;
        self.delete_index_rows(capture)
    }

    fn delete_index_rows(&mut self, capture: &StoredCapture) -> Result<()> {
        let key = capture.key();
        self.delete_row(Family::Captures, &key)?;
        let gone = RunRow::unsettling(
            &capture.entry.urlkey,
            capture.entry.time.unix_seconds(),
            capture.location.file,
        );
        self.note_for_run(Series::Captures, gone)?;
        let mut in_lookup = capture.lookup_keys(&key).chain(capture.clue_keys(&key));
        in_lookup.try_for_each(|key| self.delete_row(Family::Lookup, &key))
    }

    /// Copies in the bytes of a piece that were left in their file. They come from `copy`, if it has them.
    /// No row of the index changes, so this may be repeated or left half done.
    pub fn take_in(&mut self, location: Location, layout: &Layout, copy: &dyn ReadAt) -> Result<()> {
        let address = PieceAddress::of(location, layout);
        let chunks = if layout.kind == PieceKind::Removed { 0 } else { layout.piece.chunk_count() };
        for number in 0..chunks {
            let chunk @ Chunk::Outside(fixity) = self.store.stored_chunk(&address, number)? else { continue };
            let bytes = match checked_chunk(copy, address.range(number).start, fixity) {
                Ok(Some(bytes)) => bytes.into(),
                _ => self.store.bytes_of(&address, number, chunk)?,
            };
            let prepared = Prepared::new(&bytes, layout.piece.framing, false);
            self.put_chunk(layout.piece.family, &address.key(number), &bytes, &prepared)?;
            self.commit_if_full()?;
        }
        Ok(())
    }

    /// Takes a replaced piece out of the file's counts, and deletes its `lookup` row unless `successor` has the
    /// same one. A capture's own index rows are not touched.
    pub fn retire(
        &mut self,
        file: &mut FileRecord,
        location: Location,
        layout: &Layout,
        successor: Option<&Layout>,
    ) -> Result<()> {
        self.outdates_readers = true;
        if let PieceKind::Fetch(urlkey, time) = &layout.kind {
            self.note_for_run(Series::Fetches, RunRow::unsettling(urlkey, time.unix_seconds(), file.id))?;
        }
        if let Some(count) = file.counts.of(layout) {
            *count = count.saturating_sub(1);
        }
        let kept = successor.and_then(|successor| successor.lookup_key(location));
        let stale = layout.lookup_key(location).filter(|key| kept.as_ref() != Some(key));
        stale.into_iter().try_for_each(|key| self.delete_row(Family::Lookup, &key))
    }
}

//! Reading a range of a stored file within the server's memory.

use std::io::{self, Read};
use std::ops::Range;

use warcstore_store::{FileId, Flag, Store};

use crate::collection::View;

/// A piece that is longer than this holds the last byte of some step, and so is noticed before it is read.
const STEP_BYTES: u64 = 128 << 10;

/// A store reads a piece, or a chunk of a long one, at once. This asks for that memory first.
pub(super) struct StoredRange {
    view: View,
    store: Store,
    file: FileId,
    bytes: Box<dyn Read>,
    /// The bytes that are left, and how far memory has been asked for.
    left: Range<u64>,
    reserved_to: u64,
}

impl StoredRange {
    pub fn open(view: &View, store: &Store, file: FileId, range: Range<u64>) -> io::Result<StoredRange> {
        let bytes = Box::new(store.file_range(file, range.clone()));
        let reserved_to = range.start;
        let opened =
            StoredRange { view: view.clone(), store: store.clone(), file, bytes, left: range, reserved_to };
        opened.reserve_for(opened.left.start..opened.left.start + 1)?;
        Ok(opened)
    }

    fn reserve_for(&self, step: Range<u64>) -> io::Result<()> {
        // A packed piece may be far larger than its place in the file, so then each piece of the step counts.
        let start = if self.store.has(Flag::HasBlocks) { step.start } else { step.end - 1 };
        for piece in self.store.pieces_within(self.file, start..step.end)? {
            let (location, layout) = piece?;
            self.view.reserve(self.store.memory_to_read(location, &layout)?)?;
        }
        Ok(())
    }
}

impl Read for StoredRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left.is_empty() {
            return Ok(0);
        }
        if self.left.start >= self.reserved_to {
            self.reserved_to = self.left.end.min(self.left.start + STEP_BYTES);
            self.reserve_for(self.left.start..self.reserved_to)?;
        }
        let count = (&mut self.bytes).take(self.reserved_to - self.left.start).read(buffer)?;
        self.left.start += count as u64;
        Ok(count)
    }
}

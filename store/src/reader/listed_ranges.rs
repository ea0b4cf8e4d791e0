//! Ranges of the files that a store knows only from index lines.
//!
//! Such a file has no layout, and may hold removed records that no loaded line has named. So once anything has been
//! removed from the store, each record is parsed and compared with the removals before its bytes are given out.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use warcstore_format::scan::{Archive, Content, Piece, is_zip};
use warcstore_format::{Place, RangeReader, ReadAt, Result};

use crate::reader::outside::TOO_SHORT;
use crate::{FileId, FileRecord, Location, Store, Withheld};

/// Each read of a remote file is a request.
const READ_BYTES: usize = 512 << 10;

/// A file outside any layout, to be read by ranges.
pub struct ListedBytes {
    source: Arc<dyn ReadAt>,
    guard: Option<Guard>,
}

struct Guard {
    archive: Archive,
    withheld: Arc<Withheld>,
    ancestor: FileId,
    /// The filler of a WACZ is its index and its list of pages, which quote its captures.
    is_package: bool,
}

impl Guard {
    /// The end of the piece at `offset`, if it may be given out. The middle of a record is read as damage, and may not.
    fn end_of_allowed(&self, offset: u64) -> io::Result<Option<u64>> {
        let piece = self.archive.piece_at(offset)?;
        let is_gap = self.withheld.gaps.contains_key(&Location { file: self.ancestor, place: piece.place });
        let is_known = piece.content.is_record() || (piece.content == Content::Filler && !self.is_package);
        Ok((is_known && !is_gap && !self.withheld.bars(&piece)).then(|| piece.end()))
    }
}

impl ListedBytes {
    /// A file from which nothing has been removed.
    pub fn whole(source: Arc<dyn ReadAt>) -> ListedBytes {
        ListedBytes { source, guard: None }
    }

    /// The file's size.
    pub fn size(&self) -> u64 {
        self.source.size()
    }

    /// The piece that starts at an offset, unless the file is no archive.
    pub fn piece_at(&self, offset: u64, name: &str) -> io::Result<Option<Piece>> {
        Archive::open(Arc::clone(&self.source), name)?.map(|archive| archive.piece_at(offset)).transpose()
    }

    /// Whether a range is sure to be free of removed records.
    pub fn allows(&self, mut range: Range<u64>) -> io::Result<bool> {
        while let Some(guard) = self.guard.as_ref().filter(|_| !range.is_empty()) {
            let Some(end) = guard.end_of_allowed(range.start)? else { return Ok(false) };
            range.start = end;
        }
        Ok(true)
    }

    /// The bytes of a range. Reading fails where [`ListedBytes::allows`] would refuse.
    pub fn into_range(self, range: Range<u64>) -> impl Read + Send {
        let allowed_end = if self.guard.is_some() { range.start } else { range.end };
        BufReader::with_capacity(READ_BYTES, GuardedReader { bytes: self, range, allowed_end })
    }
}

struct GuardedReader {
    bytes: ListedBytes,
    range: Range<u64>,
    allowed_end: u64,
}

impl Read for GuardedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.range;
        if let Some(guard) = self.bytes.guard.as_ref().filter(|_| start >= self.allowed_end && start < end) {
            self.allowed_end =
                guard.end_of_allowed(start)?.ok_or_else(|| io::Error::other("a later record was removed"))?;
        }
        let count = RangeReader::new(Arc::clone(&self.bytes.source), start..end.min(self.allowed_end))
            .read(buffer)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

impl Store {
    /// A listed file's bytes. The caller must check that they are the ones that were indexed.
    pub fn listed_bytes(&self, file: &FileRecord) -> Result<ListedBytes> {
        let withheld = self.shared_withheld()?;
        self.read_outside(Location { file: file.id, place: Place::at(0) }, |source| {
            if source.size() < file.input.size {
                return Err(io::Error::other(TOO_SHORT));
            } else if withheld.barred.is_empty() && file.counts.removed == 0 {
                return Ok(ListedBytes::whole(Arc::clone(source)));
            }
            let archive = Archive::open(Arc::clone(source), &file.input.name)?;
            let archive = archive.ok_or_else(|| io::Error::other("the file is not an archive"))?;
            let guard = Guard {
                archive,
                withheld: Arc::clone(withheld),
                ancestor: file.ancestor,
                is_package: is_zip(&**source)?,
            };
            Ok(ListedBytes { source: Arc::clone(source), guard: Some(guard) })
        })
    }
}

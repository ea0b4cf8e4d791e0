//! Recognising an archive by its content, and reading the piece at any offset of it.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use warcstore_common::Place;

use super::plain::{self, Rules};
use super::region::{Region, RegionKind, is_archive_name, is_zip};
use super::{Content, Piece, log, members, wacz};
use crate::framing::{Dictionary, Framing};
use crate::limits::IN_MEMORY_BYTES;
use crate::window::{FileWindow, RangeReader, ReadAt, Window};

/// A WARC, ARC or WACZ file, or a crawl log, that is ready to be read.
pub struct Archive {
    source: Arc<dyn ReadAt>,
    /// These cover the file without gaps. Only a WACZ has more than one.
    regions: Vec<Region>,
}

impl Archive {
    /// Recognises a file by its content, and gives nothing if it is not an archive.
    ///
    /// The name counts only when the first bytes are unreadable: a file that is named like an archive is
    /// then taken as a damaged one.
    pub fn open(source: Arc<dyn ReadAt>, name: &str) -> io::Result<Option<Archive>> {
        let whole = 0..source.size();
        let mut regions = Vec::new();
        if is_zip(&*source)? {
            match wacz::archive_regions(&source, 0)? {
                Ok(found) if !found.is_empty() => regions = found,
                _ if !is_archive_name(name) => return Ok(None),
                // The ZIP directory lists no archive or is unreadable, but a scan can still find gzip members.
                _ => regions.push(Region::warc(whole, Framing::Gzip)),
            }
        } else {
            let dictionary = Dictionary::read(&mut RangeReader::new(Arc::clone(&source), whole.clone()))?;
            let Some(region) = Region::recognise(&*source, whole, name, dictionary)? else { return Ok(None) };
            regions.push(region);
        }
        Ok(Some(Archive::with_regions(source, regions)))
    }

    /// Recognises a crawl log, plain or compressed, by its content.
    pub fn open_log(source: Arc<dyn ReadAt>) -> io::Result<Option<Archive>> {
        Ok(log::recognise(&*source)?.map(|region| Archive::with_regions(source, vec![region])))
    }

    /// Opens the archive in a deflated ZIP entry. `source` holds the entry's inflated bytes.
    pub(super) fn of_zip_entry(source: Arc<dyn ReadAt>, entry: &Region) -> io::Result<Archive> {
        let whole = 0..source.size();
        let regions = match entry.kind {
            RegionKind::Deflated { depth, .. } if is_zip(&*source)? => wacz::nested_regions(&source, depth)?,
            _ => Region::recognise(&*source, whole, entry.entry_name(), None)?.into_iter().collect(),
        };
        Ok(Archive::with_regions(source, regions))
    }

    fn with_regions(source: Arc<dyn ReadAt>, found: Vec<Region>) -> Archive {
        let mut regions: Vec<Region> = Vec::new();
        let mut covered = 0;
        for region in found {
            regions.push(Region::opaque(covered..region.range.start, RegionKind::Wrapping));
            covered = region.range.end;
            regions.push(region);
        }
        regions.push(Region::opaque(covered..source.size(), RegionKind::Wrapping));
        Archive { source, regions }
    }

    /// The file's bytes.
    pub fn source(&self) -> &Arc<dyn ReadAt> {
        &self.source
    }

    /// The file's size.
    pub fn size(&self) -> u64 {
        self.source.size()
    }

    /// The piece that starts at `offset`, which must be inside the file.
    pub fn piece_at(&self, offset: u64) -> io::Result<Piece> {
        Scanner::new(self).piece_at(offset)
    }

    /// The pieces from `offset` to the end of the file. A piece must start at `offset`.
    pub fn pieces_from(&self, mut offset: u64) -> impl Iterator<Item = io::Result<Piece>> {
        let mut scanner = Scanner::new(self);
        std::iter::from_fn(move || {
            let piece = (offset < self.size()).then(|| scanner.piece_at(offset))?;
            offset = piece.as_ref().map_or(u64::MAX, Piece::end);
            Some(piece)
        })
    }

    /// Whether the file has bytes, and all of them are zero.
    pub fn is_all_zeros(&self) -> io::Result<bool> {
        let first_other = |end| FileWindow::new(&*self.source, end).skip_while(0, |byte| byte == 0);
        Ok(first_other(1)? == 1 && first_other(self.size())? == self.size())
    }

    /// The pieces that start within `distance` before the one at `offset`, nearest first and without their bytes.
    pub fn pieces_before(&self, offset: u64, distance: u64) -> io::Result<Vec<Piece>> {
        let mut from = offset.saturating_sub(distance).max(self.region_at(offset).range.start);
        // Pieces can only be read forwards, so guess an earlier start. It is right if its pieces end at `offset`.
        while from < offset
            && let Some(guess) = Scanner::new(self).guess_start(from..offset)?
        {
            let mut pieces = Vec::new();
            let mut end = guess;
            let mut following = self.pieces_from(guess);
            while end < offset
                && let Some(piece) = following.next().transpose()?
            {
                end = piece.end();
                pieces.push(Piece { bytes: None, ..piece });
            }
            if end == offset {
                pieces.reverse();
                return Ok(pieces);
            }
            from = guess + 1;
        }
        Ok(Vec::new())
    }

    pub(super) fn region_at(&self, offset: u64) -> &Region {
        let index = self.regions.partition_point(|region| region.range.end <= offset);
        &self.regions[index.min(self.regions.len() - 1)]
    }
}

/// One thread's reader of an [`Archive`].
pub(super) struct Scanner<'a> {
    archive: &'a Archive,
    window: FileWindow<'a>,
    /// The decompressed record of the piece last read, if that was one small compressed record. Otherwise empty.
    pub plain: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub fn new(archive: &'a Archive) -> Scanner<'a> {
        Scanner { archive, window: FileWindow::new(&*archive.source, 0), plain: Vec::new() }
    }

    fn enter(&mut self, offset: u64) -> &'a Region {
        let region = self.archive.region_at(offset);
        if self.window.known_end() != Some(region.range.end) {
            self.window = FileWindow::new(&*self.archive.source, region.range.end);
        }
        region
    }

    pub fn piece_at(&mut self, start: u64) -> io::Result<Piece> {
        let region = self.enter(start);
        let source = &self.archive.source;
        let framing = region.codec.framing;
        let region_end = region.range.end;
        self.plain.clear();
        let (content, end) = match &region.kind {
            RegionKind::Wrapping => (Content::Filler, region_end),
            RegionKind::Unreadable(reason) => (Content::damage(reason, false), region_end),
            RegionKind::Deflated { crc, .. } => (wacz::check_deflated(source, region, *crc)?, region_end),
            RegionKind::Log(kind) if framing == Framing::Plain => {
                log::line_at(&mut self.window, start, *kind)?
            }
            RegionKind::Log(_) => log::shared_at(&**source, region, start)?,
            RegionKind::Records if framing == Framing::Plain => {
                let rules = Rules { dialect: region.dialect, check_digests: true };
                let item = plain::item_at(&mut self.window, start, rules)?;
                item.map_or((Content::Filler, region_end), |item| (item.content, item.trailer.end))
            }
            RegionKind::Records => {
                members::piece_at(&**source, region, &mut self.window, start, &mut self.plain)?
            }
        };
        let span = end.saturating_sub(start);
        let mut bytes = None;
        if span <= IN_MEMORY_BYTES as u64 {
            bytes = self.window.at(start, span as usize)?.get(..span as usize).map(<[u8]>::to_vec);
        }
        Ok(Piece { place: Place::at(start), span, framing, content, bytes })
    }

    /// The first offset in `range` where a record seems to start. It may be a record embedded in a payload.
    pub fn guess_start(&mut self, mut range: Range<u64>) -> io::Result<Option<u64>> {
        let region = self.enter(range.start);
        if range.start == region.range.start {
            return Ok(Some(range.start));
        }
        if matches!(region.kind, RegionKind::Log(_)) && region.codec.framing == Framing::Plain {
            return log::next_start(&mut self.window, range);
        } else if !matches!(region.kind, RegionKind::Records) {
            return Ok(None);
        }
        if region.codec.framing == Framing::Plain {
            return Ok(plain::find_head(&mut self.window, range, region.dialect)?.ok());
        }
        while let Ok(candidate) = self.window.find(range.clone(), region.codec.framing.magic())? {
            if members::seems_to_start_record(region, &mut self.window, candidate)? {
                return Ok(Some(candidate));
            }
            range.start = candidate + 1;
        }
        Ok(None)
    }
}

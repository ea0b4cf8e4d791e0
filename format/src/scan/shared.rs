//! Unpacking a shared piece (several records compressed together) into a piece for each record.

use std::io::{self, Read};
use std::sync::Arc;

use warcstore_common::Place;

use super::archive::{Archive, Scanner};
use super::decoded::Decoded;
use super::plain::{self, Rules};
use super::region::{Region, RegionKind};
use super::{Content, Piece, log};
use crate::framing::Framing;
use crate::limits::IN_MEMORY_BYTES;
use crate::window::{LocalFile, RangeReader, Window, WindowReader};

/// Takes a piece, its uncompressed record if that is at hand, and a stream of its bytes.
/// Returns false to stop.
pub(super) type Receiver<'a> = dyn FnMut(Piece, Option<&[u8]>, &mut dyn Read) -> bool + 'a;

/// Gives the pieces inside `outer` to `receive`. Returns false if that stopped it.
pub(super) fn unpack(archive: &Archive, outer: &Piece, receive: &mut Receiver<'_>) -> io::Result<bool> {
    let Content::Shared(shared) = &outer.content else { return Ok(true) };
    let region = archive.region_at(outer.place.offset);
    if region.is_deflated() {
        return unpack_zip_entry(archive, region, receive);
    }
    let view = || Decoded::new(&**archive.source(), outer.place.offset..outer.end(), &region.codec);
    // Large records are copied through a second decoder, because going back would restart decompression.
    let mut scanning = view();
    let mut copying = view();
    if let RegionKind::Log(kind) = region.kind {
        let mut start = 0;
        while let Some(line) =
            log::inner_line(&mut scanning, shared, Place { inner: Some(start), ..outer.place }, kind)?
        {
            let range = start..start + line.span;
            start = range.end;
            if !receive(line, None, &mut WindowReader { window: &mut copying, range }) {
                return Ok(false);
            }
        }
        return Ok(true);
    }
    let is_merely_cut = shared.damage.as_ref().is_some_and(|damage| damage.is_cut_off);
    let check_digests = shared.damage.is_some() || region.codec.framing == Framing::Zstd;
    let rules = Rules { dialect: region.dialect, check_digests };
    let mut start = 0;
    while let Some(item) = plain::item_at(&mut scanning, start, rules)? {
        let end = item.end();
        let span = item.end() - start;
        let is_trusted = item.trailer.start <= shared.verified || item.is_verified || is_merely_cut;
        // Stop at damage that the outer piece reports already. Records after corrupt data cannot be trusted either.
        let is_outer_damage = matches!(item.content, Content::Damage(_))
            && shared.damage.is_some()
            && (scanning.at(end, 1)?.is_empty() || (end > shared.verified && !is_merely_cut));
        if is_outer_damage || !(is_trusted || item.content == Content::Filler) {
            break;
        }
        let is_small = span <= IN_MEMORY_BYTES as u64;
        let plain = if is_small { scanning.at(start, span as usize)?.get(..span as usize) } else { None };
        let place = Place { offset: outer.place.offset, inner: Some(start) };
        let bytes = plain.map(<[u8]>::to_vec);
        let piece = Piece { place, span, framing: Framing::Plain, content: item.content, bytes };
        if !receive(piece, plain, &mut WindowReader { window: &mut copying, range: start..end }) {
            return Ok(false);
        }
        start = end;
    }
    Ok(true)
}

/// A deflated entry is a whole archive, possibly compressed itself, so it is read from a temporary file.
fn unpack_zip_entry(archive: &Archive, region: &Region, receive: &mut Receiver<'_>) -> io::Result<bool> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut super::wacz::inflate(archive.source(), region), &mut file)?;
    let source = Arc::new(LocalFile::new(file)?);
    let entry = Archive::of_zip_entry(source, region)?;
    let mut scanner = Scanner::new(&entry);
    let mut offset = 0;
    let mut inner = 0;
    let mut renumber = |piece: Piece, plain: Option<&[u8]>, bytes: &mut dyn Read| {
        let place = Place { offset: region.range.start, inner: Some(inner) };
        inner += piece.span;
        receive(Piece { place, ..piece }, plain, bytes)
    };
    while offset < entry.size() {
        let mut piece = scanner.piece_at(offset)?;
        offset = piece.end();
        if !unpack(&entry, &piece, &mut renumber)? {
            return Ok(false);
        }
        if let Content::Shared(shared) = piece.content {
            let Some(damage) = shared.damage else { continue };
            piece.content = Content::Damage(damage);
        }
        let mut bytes = RangeReader::new(Arc::clone(entry.source()), piece.place.offset..offset);
        if !renumber(piece, None, &mut bytes) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Archive {
    /// The first bytes of the record within which a shared piece breaks off. No piece is given for that record, which
    /// starts where the last inner piece ends.
    pub fn broken_tail(&self, outer: &Piece, start: u64) -> io::Result<Option<Piece>> {
        const HEAD_BYTES: usize = 16 << 10;
        let region = self.region_at(outer.place.offset);
        let Some(damage) = outer.content.problem().filter(|_| !region.is_deflated()) else { return Ok(None) };
        let mut decoded = Decoded::new(&**self.source(), outer.place.offset..outer.end(), &region.codec);
        let bytes = decoded.at(start, HEAD_BYTES)?.to_vec();
        Ok(Some(Piece {
            place: Place { inner: Some(start), ..outer.place },
            span: bytes.len() as u64,
            framing: Framing::Plain,
            content: Content::Damage(damage.clone()),
            bytes: Some(bytes),
        }))
    }

    /// Whether every piece passes `test`, those inside shared pieces included. It stops at the first that fails.
    pub fn all_pieces(&self, test: &mut dyn FnMut(&Piece) -> bool) -> io::Result<bool> {
        for piece in self.pieces_from(0) {
            let piece = piece?;
            if !(unpack(self, &piece, &mut |inner, _, _| test(&inner))? && test(&piece)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

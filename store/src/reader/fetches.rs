//! Finding and reading the lines of crawl logs.

use warcstore_format::lines::MAX_LINE_BYTES;
use warcstore_format::{Bytes, Error, Framing, Result, Timestamp};

use crate::rows::keys::{self, KeyRange, Location};
use crate::{Direction, Family, FileId, Flag, Layout, PieceKind, Store, StoredPiece};

/// Where a line of a crawl log is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredFetch {
    /// The SURT key of its URL.
    pub urlkey: String,
    /// The time of its fetch.
    pub time: Timestamp,
    /// Its place.
    pub location: Location,
    span: u64,
}

impl Store {
    /// The lines within a range of row keys, in order of SURT key and time.
    pub fn fetches(&self, range: &KeyRange) -> impl Iterator<Item = Result<StoredFetch>> + use<> {
        self.rows(Family::Lookup, range.under(keys::FETCH_TAG), |key, _| {
            let (urlkey, time, span, location) = keys::parse_fetch(key)?;
            Some(StoredFetch { urlkey, time, location, span })
        })
    }

    /// The lines of one log, in the order in which they are stored.
    pub fn fetches_in(&self, log: FileId) -> impl Iterator<Item = Result<StoredFetch>> + use<> {
        let of_piece = |(location, Layout { piece, kind })| match kind {
            PieceKind::Fetch(urlkey, time) => Some(StoredFetch { urlkey, time, location, span: piece.span }),
            _ => None,
        };
        self.pieces(log, 0).filter_map(move |piece| piece.map(of_piece).transpose())
    }

    /// Whether it has any line of a crawl log.
    pub fn has_fetches(&self) -> Result<bool> {
        let range = KeyRange::with_prefix(keys::FETCH_TAG);
        Ok(!self.scan(Family::Lookup, &range, Direction::Forward, 1, |_, _| Some(()))?.is_empty())
    }

    /// A line as the crawler wrote it, but without any removed URL that led to it.
    pub fn line(&self, fetch: &StoredFetch) -> Result<Bytes> {
        let line = self.line_as_stored(fetch)?;
        if !self.has(Flag::HidesLinks) {
            return Ok(line);
        }
        Ok(self.shared_withheld()?.without_links(&line).map_or(line, Bytes::from))
    }

    /// The text of a piece that may be a line of a log and is no fetch, unless it is too long for one or cannot be read.
    pub fn loose_line(&self, location: Location, layout: &Layout) -> Result<Option<Bytes>> {
        let is_loose = matches!(layout.kind, PieceKind::Filler | PieceKind::Damage(_));
        if !is_loose || layout.piece.framing != Framing::Plain || layout.piece.span > MAX_LINE_BYTES as u64 {
            return Ok(None);
        }
        match self.raw(location, layout) {
            Ok(raw) => Ok(Some(raw.sample(usize::MAX).map_err(|error| self.reading_failed(error))?.0)),
            Err(Error::Damaged(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn line_as_stored(&self, fetch: &StoredFetch) -> Result<Bytes> {
        let piece = StoredPiece { family: Family::Records, framing: Framing::Plain, span: fetch.span };
        let raw = self.raw(fetch.location, &Layout { piece, kind: PieceKind::Record(None) })?;
        raw.sample(usize::MAX).map(|(line, _)| line).map_err(|error| self.reading_failed(error))
    }
}

//! Which bytes of an input file a reader may have.

use std::ops::Range;

use axum::http::StatusCode;
use warcstore_format::{Entry, Result};
use warcstore_query::{Capture, Match, Query, RuledSource};
use warcstore_store::{FileRecord, ListedBytes, PieceKind, Store};

use crate::collection::View;
use crate::http::{HttpError, HttpResult};

/// An input file.
pub(super) struct ServedFile<'a> {
    pub name: &'a str,
    pub stored: Option<(&'a Store, &'a FileRecord)>,
    /// A file that is known only from index lines has no pieces, and is read directly.
    pub direct: Option<ListedBytes>,
}

impl ServedFile<'_> {
    /// What is sent of a range. A client that gives no end wants only the record at the start, and so may get just that.
    pub fn permitted(&self, view: &View, range: Range<u64>, is_open: bool) -> HttpResult<Range<u64>> {
        let needed = if is_open { range.start..range.end.min(range.start + 1) } else { range.clone() };
        if !self.is_free_of_removals(needed.clone())? {
            return Err(HttpError::new(
                StatusCode::GONE,
                format!("some of these bytes of {} were removed", self.name),
            ));
        }
        let (has_rules, mut download) = (view.source.gate().is_some(), view.check_download());
        if !has_rules && download.is_ok() {
            return Ok(range);
        }
        let mut end = needed.start;
        while end < needed.end {
            let found = self.allowed_capture_at(view, end)?;
            if end > needed.start || (found.is_none() && !has_rules) {
                std::mem::replace(&mut download, Ok(()))?;
            }
            let message =
                "access rules apply here, so a range must lie within the records of allowed captures";
            let (capture, its_end) =
                found.ok_or_else(|| HttpError::new(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, message))?;
            if end == needed.start {
                view.note_capture(&capture);
            }
            end = its_end;
        }
        Ok(range.start..range.end.min(end))
    }

    fn is_free_of_removals(&self, range: Range<u64>) -> HttpResult<bool> {
        match (&self.direct, self.stored) {
            (Some(bytes), _) => Ok(bytes.allows(range)?),
            (None, Some((store, file))) if file.counts.removed > 0 && !range.is_empty() => {
                let mut kinds =
                    store.pieces_within(file.id, range)?.map(|piece| piece.map(|(_, layout)| layout.kind));
                Ok(kinds
                    .find(|kind| !kind.as_ref().is_ok_and(|kind| *kind != PieceKind::Removed))
                    .transpose()?
                    .is_none())
            }
            _ => Ok(true),
        }
    }

    /// The capture whose record has this byte, with the end of that record, if the reader may have it.
    fn allowed_capture_at(&self, view: &View, offset: u64) -> HttpResult<Option<(Capture, u64)>> {
        let Some((entry, record)) = self.record_at(offset)?.filter(|(_, record)| record.contains(&offset))
        else {
            return Ok(None);
        };
        // Only the source can tell a capture from a record that lies within the body of another.
        let query = Query::url(&entry.facts.url[..]).matching(Match::Exact);
        for capture in view.source.query(&query.from(entry.time.to_string()).to(entry.time.to_string()))? {
            let capture = capture?;
            if capture.is_addressable()
                && capture.offset() == record.start
                && *view.filename(&capture)? == *self.name
            {
                if capture.is_blocked() {
                    view.note_capture(&capture);
                }
                return Ok((!capture.is_blocked()).then_some((capture, record.end)));
            }
        }
        view.note_url(&warcstore_format::text::url_text(&entry.facts.url), Some(entry.time));
        Ok(None)
    }

    /// Without a layout, a record is found only from its first byte.
    fn record_at(&self, offset: u64) -> Result<Option<(Entry, Range<u64>)>, HttpError> {
        Ok(match (&self.direct, self.stored) {
            (Some(bytes), _) => {
                let piece = bytes.piece_at(offset, self.name)?;
                piece.and_then(|piece| Some((piece.capture()?.clone(), piece.place.offset..piece.end())))
            }
            (None, Some((store, file))) => {
                match store.pieces_within(file.id, offset..offset + 1)?.next().transpose()? {
                    Some((location, layout)) if location.place.inner.is_none() => {
                        let (start, capture) = (location.place.offset, store.capture(location, &layout)?);
                        capture.map(|capture| (capture.entry, start..start + capture.piece.span))
                    }
                    _ => None,
                }
            }
            (None, None) => None,
        })
    }
}

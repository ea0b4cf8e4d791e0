//! Committing the pieces of each file, in order, together with how far the file has been read.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use warcstore_format::scan::{Content, Piece, Visitor};
use warcstore_format::{Error, Problem, Result};
use warcstore_store::{FileRecord, Holding, Location, Marker, Packed, Stamp, Writer};

use crate::registry::Registry;
use crate::{IngestReport, Input, Progress};

/// Notes beyond this many are dropped, which keeps memory flat. They only ever save work.
const MAX_NOTES: usize = 1 << 20;

pub(crate) type OnProblem<'a> = Box<dyn FnMut(&Problem) + Send + 'a>;
pub(crate) type OnProgress<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a>;

/// A file that is being read.
pub(crate) struct Loading {
    pub input: Arc<Input>,
    pub record: FileRecord,
    pub stamp: Option<Stamp>,
    /// Covers the bytes that are stored.
    pub marker: Marker,
    pub has_failed: bool,
}

pub(crate) struct Loader<'a, Note> {
    pub writer: Writer,
    pub registry: Registry,
    pub report: IngestReport,
    pub progress: Progress,
    pub notes: HashMap<Location, Note>,
    pub is_strict: bool,
    pub on_problem: OnProblem<'a>,
    pub on_progress: OnProgress<'a>,
}

impl<Note> Loader<'_, Note> {
    pub fn problem(&mut self, problem: Problem) -> Result<()> {
        if self.is_strict {
            return Err(Error::Damaged(problem));
        }
        (self.on_problem)(&problem);
        self.report.add_problem(problem);
        Ok(())
    }

    pub fn advance(&mut self, bytes: u64) -> Result<()> {
        self.progress.bytes_done += bytes;
        match (self.on_progress)(self.progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Interrupted),
        }
    }

    fn store_piece(
        &mut self,
        file: &mut Loading,
        piece: Piece,
        packed: Packed,
        bytes: &mut dyn Read,
    ) -> Result<()> {
        let (place, span) = (piece.place, piece.span);
        let damage = match &piece.content {
            Content::Damage(damage) => Some(damage),
            Content::Shared(shared) => shared.damage.as_ref(),
            _ => None,
        };
        if let Some(damage) = damage {
            self.problem(Problem::new(&file.input.origin, Some(place), &damage.reason))?;
        }
        // If the file grows, what was damage at its end may turn out to be the start of a record.
        let may_change =
            damage.is_some_and(|damage| damage.is_cut_off || place.offset + span == file.record.size);
        let is_outer = place.inner.is_none();
        let layout = match &piece.bytes {
            Some(held) if is_outer => {
                file.marker.add(held);
                self.writer.put(&mut file.record, piece, packed, bytes)?
            }
            None if is_outer => {
                let mut marked = Marked { bytes, marker: &mut file.marker };
                let layout = self.writer.put(&mut file.record, piece, packed, &mut marked)?;
                io::copy(&mut marked, &mut io::sink())
                    .map_err(|error| Error::io(&file.input.origin, error))?;
                layout
            }
            _ => self.writer.put(&mut file.record, piece, packed, bytes)?,
        };
        self.report.captures += u64::from(matches!(layout.holding, Holding::Capture(..)));
        self.report.other_records += u64::from(matches!(layout.holding, Holding::Record(_)));
        if is_outer {
            let is_settled = file.record.settled == file.record.stored && !may_change;
            file.record.stored = file.marker.mark();
            if is_settled {
                file.record.settled = file.record.stored;
            }
            self.report.bytes += span;
        }
        if self.writer.is_batch_full() {
            self.writer.commit(&file.record)?;
        }
        self.advance(if is_outer { span } else { 0 })
    }
}

impl<Note: Send + 'static> Visitor for Loader<'_, Note> {
    type File = Loading;
    type Prepared = (Packed, Option<Note>);
    type Error = Error;

    fn piece(
        &mut self,
        file: &mut Loading,
        piece: Piece,
        (packed, note): Self::Prepared,
        bytes: &mut dyn Read,
    ) -> Result<()> {
        if file.has_failed {
            return Ok(());
        }
        if let Some(note) = note.filter(|_| self.notes.len() < MAX_NOTES) {
            self.notes.insert(Location { file: file.record.id, place: piece.place }, note);
        }
        match self.store_piece(file, piece, packed, bytes) {
            Err(error @ (Error::Io { .. } | Error::Remote { .. })) => {
                file.has_failed = true;
                self.problem(file.input.unreadable(&if let Error::Io { source, .. } = error {
                    source
                } else {
                    error.into()
                }))
            }
            Err(stop @ (Error::Damaged(_) | Error::Interrupted)) => {
                self.writer.commit(&file.record).and(Err(stop))
            }
            result => result,
        }
    }

    fn end(&mut self, mut file: Loading, outcome: io::Result<()>) -> Result<()> {
        file.record.stamp = file.stamp.filter(|_| file.record.stored.length == file.record.size);
        self.writer.commit(&file.record)?;
        self.registry.insert(file.record);
        self.report.files += 1;
        outcome.or_else(|error| self.problem(file.input.unreadable(&error)))
    }
}

/// Adds what is read to a marker.
struct Marked<'a> {
    bytes: &'a mut dyn Read,
    marker: &'a mut Marker,
}

impl Read for Marked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.marker.add(&buffer[..count]);
        Ok(count)
    }
}

//! Committing the pieces of each file, in order, together with how far the file has been read.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use warcstore_common::Progress;
use warcstore_format::scan::{Content, Piece, Visitor};
use warcstore_format::{Error, Place, Problem, Result, Timestamp};
use warcstore_input::Input;
use warcstore_store::{
    Family, FileRecord, Flag, Gap, Label, Layout, Location, PieceKind, PrefixHasher, Prepared, RemovalKind,
    RemovalRecord, StoredPiece, Withheld, Writer,
};

use crate::IngestReport;
use crate::identity::Registry;
use crate::readmit::Readmission;
use crate::resume::Tail;

/// Summaries beyond this many are dropped to bound memory. No result changes, since a summary only saves work.
const MAX_SUMMARIES: usize = 1 << 20;

pub(crate) type OnProblem<'a> = Box<dyn FnMut(&Problem) + Send + 'a>;
pub(crate) type OnProgress<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a>;

/// A file that is being read.
pub(crate) struct Loading {
    pub input: Arc<Input>,
    pub record: FileRecord,
    /// The hash of the bytes that have been read so far.
    pub hasher: PrefixHasher,
    pub tail: Tail,
    /// A draft is hidden from readers, and gets its row in `files` only when it is revealed.
    pub is_draft: bool,
    /// Set for a WACZ with a removed capture. Its index and page list quote that capture, so they are withheld too.
    pub withholds_wrapping: bool,
    pub has_failed: bool,
}

pub(crate) struct Loader<'a, Summary> {
    pub writer: Writer,
    pub registry: Registry,
    pub withheld: Withheld,
    pub readmission: Option<Readmission>,
    /// They are for every input.
    pub labels: Vec<Label>,
    /// The draft that has just been read.
    pub draft: Option<FileRecord>,
    pub report: IngestReport,
    pub progress: Progress,
    pub summaries: HashMap<Location, Summary>,
    pub is_strict: bool,
    pub on_problem: OnProblem<'a>,
    pub on_progress: OnProgress<'a>,
}

impl<Summary> Loader<'_, Summary> {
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

    fn commit(&mut self, file: &Loading) -> Result<()> {
        if !file.is_draft {
            self.writer.save(&file.record)?;
        }
        self.writer.commit()
    }

    /// Whether a piece of a file is something that was removed from the store.
    pub fn withholds(&self, input: &Input, file: &FileRecord, piece: &Piece) -> bool {
        let gap = self.withheld.gaps.get(&Location { file: file.ancestor, place: piece.place });
        // A file that is read again for a readmission gets itself as its ancestor, and so only the gaps of this run.
        gap.is_some_and(|gap| gap.covers(&piece.content))
            || match &self.readmission {
                Some(readmission) => readmission.keeps_out(input, piece.place),
                None => self.withheld.bars(piece),
            }
    }

    /// Gives a file the run's labels, and notes each value that this changes.
    pub fn label(&mut self, file: &mut FileRecord) {
        let before = file.labels.clone();
        self.labels.iter().for_each(|label| label.apply_to(&mut file.labels));
        for (key, old) in before.iter().filter(|(key, old)| file.labels.get(*key) != Some(old)) {
            let new = file.labels.get(key).map_or("", String::as_str);
            self.report
                .changed_labels
                .push(format!("{} had {key}={old}, and now has {key}={new}", file.input.name));
        }
    }

    fn note_gap(&mut self, file: &FileRecord, place: Place, gap: Gap) -> Result<()> {
        self.withheld.gaps.insert(Location { file: file.ancestor, place }, gap);
        self.writer.note_gap(Location { file: file.ancestor, place }, gap)
    }

    /// Stores a line of a log with other text. What held the line becomes a gap, and the line a piece inside that.
    fn put_edited_line(&mut self, file: &mut FileRecord, piece: Piece, text: Vec<u8>) -> Result<Layout> {
        self.note_gap(file, Place::at(piece.place.offset), Gap::Container)?;
        if piece.place.inner.is_none() {
            let stored = StoredPiece { family: Family::Records, framing: piece.framing, span: piece.span };
            self.writer.put_removed(file, Location { file: file.id, place: piece.place }, stored)?;
        }
        let place = Place { inner: piece.place.inner.or(Some(0)), ..piece.place };
        let prepared = Prepared::new(&text, piece.framing, false);
        self.writer.put(file, Piece { place, bytes: Some(text), ..piece }, prepared, &mut io::empty())
    }

    /// Leaves a gap instead of storing a piece. If the piece is inside a shared piece, that becomes a gap too.
    fn withhold(&mut self, file: &mut FileRecord, piece: &Piece) -> Result<()> {
        let own = (piece.place, piece.content.fingerprint().map_or(Gap::Container, Gap::Record));
        let outer = piece.place.inner.map(|_| (Place::at(piece.place.offset), Gap::Container));
        for (place, gap) in outer.into_iter().chain([own]) {
            self.note_gap(file, place, gap)?;
        }
        self.report.withheld_captures += u64::from(piece.capture().is_some());
        let stored = StoredPiece { family: Family::Records, framing: piece.framing, span: piece.span };
        self.writer.put_removed(file, Location { file: file.id, place: piece.place }, stored)
    }

    /// Reports that the store lacks rows from indexes, if it still does after this run.
    pub fn report_lost_rows(&mut self) -> Result<()> {
        if self.writer.store().has(Flag::HasLostRows) {
            self.writer.refresh()?;
        }
        self.writer.store().lost_rows()?.map_or(Ok(()), |problem| self.problem(problem))
    }

    /// Makes the run's work durable. If it has readmitted captures, it first adds that to the log of removals.
    pub fn finish(mut self) -> Result<IngestReport> {
        let readmission = self.readmission.take().unwrap_or_default();
        self.report.readmitted_captures = readmission.captures.values().sum();
        self.report.lifted_removal =
            readmission.lifted.as_ref().map(|removal| format!("{} ({removal})", removal.id()));
        if !readmission.captures.is_empty() {
            self.writer.log(&RemovalRecord {
                time: Timestamp::now_exactly(),
                url: None,
                matching: None,
                kind: RemovalKind::Readmission,
                captures: self.report.readmitted_captures,
                files: readmission.captures.into_keys().collect(),
                reason: readmission.lifted.map(|removal| format!("lifts {}", removal.id())),
            })?;
            self.writer.commit()?;
        }
        self.writer.finish().map(|()| self.report)
    }

    /// Stores or withholds a piece, and adds its bytes to the file's hasher. Returns its layout if it was stored.
    fn put(
        &mut self,
        file: &mut Loading,
        piece: Piece,
        prepared: Prepared,
        bytes: &mut dyn Read,
    ) -> Result<Option<Layout>> {
        let is_wrapping = matches!(piece.content, Content::Filler | Content::Damage(_));
        let is_withheld =
            (file.withholds_wrapping && is_wrapping) || self.withholds(&file.input, &file.record, &piece);
        let stream: &mut dyn Read = match (&piece.bytes, piece.place.inner) {
            (_, Some(_)) => bytes,
            (Some(held), None) => {
                file.hasher.add(held);
                &mut io::empty()
            }
            (None, None) => &mut io_tee::TeeReader::new(bytes, &mut file.hasher),
        };
        // Bytes that are not stored must still pass through the hasher.
        if piece.place.inner.is_none() && (is_withheld || self.writer.is_scratch()) {
            io::copy(stream, &mut io::sink()).map_err(|error| Error::io(&file.input.origin, error))?;
        }
        let line = piece.bytes.as_deref().filter(|_| matches!(piece.content, Content::Fetch(_)));
        if is_withheld {
            self.withhold(&mut file.record, &piece).map(|()| None)
        } else if let Some(text) = line.and_then(|line| self.withheld.without_links(line)) {
            self.put_edited_line(&mut file.record, piece, text).map(Some)
        } else {
            self.writer.put(&mut file.record, piece, prepared, stream).map(Some)
        }
    }

    fn store_piece(
        &mut self,
        file: &mut Loading,
        piece: Piece,
        prepared: Prepared,
        bytes: &mut dyn Read,
    ) -> Result<()> {
        let place = piece.place;
        let span = piece.span;
        let damage = piece.content.problem();
        if let Some(damage) = damage {
            self.problem(Problem::new(&file.input.origin, Some(place), &damage.reason))?;
        }
        if place.inner.is_some() && file.tail.last_stored.is_some_and(|last| place <= last) {
            return self.advance(0);
        }
        // If the file grows, what was damage at its end may turn out to be the start of a record.
        let may_change = damage
            .is_some_and(|damage| damage.is_cut_off || piece.end() == file.record.input.size)
            || piece.is_open_line();
        let layout = self.put(file, piece, prepared, bytes)?;
        match layout.as_ref().map(|layout| &layout.kind) {
            Some(PieceKind::Capture(..)) => self.report.captures += 1,
            Some(PieceKind::Record(_) | PieceKind::Fetch(..)) => self.report.other_records += 1,
            _ => {}
        }
        if place.inner.is_none() {
            let record = &mut file.record;
            if let Some(cut_off) = file.tail.cut_off.take() {
                self.writer.retire(record, Location { file: record.id, place }, &cut_off, layout.as_ref())?;
            }
            record.stored = file.hasher.prefix();
            if record.settled.length == place.offset && !may_change {
                record.settled = record.stored;
            }
            self.report.bytes += span;
        }
        if self.writer.is_batch_full() {
            self.commit(file)?;
        }
        self.advance(if place.inner.is_none() { span } else { 0 })
    }
}

impl<Summary: Send + 'static> Visitor for Loader<'_, Summary> {
    type File = Loading;
    type Prepared = (Prepared, Option<Summary>);
    type Error = Error;

    fn piece(
        &mut self,
        file: &mut Loading,
        piece: Piece,
        (prepared, summary): Self::Prepared,
        bytes: &mut dyn Read,
    ) -> Result<()> {
        if file.has_failed {
            return Ok(());
        }
        if let Some(summary) = summary.filter(|_| self.summaries.len() < MAX_SUMMARIES) {
            self.summaries.insert(Location { file: file.record.id, place: piece.place }, summary);
        }
        let outcome = match self.store_piece(file, piece, prepared, bytes) {
            Err(error @ (Error::Io { .. } | Error::Remote { .. })) => {
                file.has_failed = true;
                let error = if let Error::Io { source, .. } = error { source } else { error.into() };
                self.problem(file.input.unreadable(&error))
            }
            outcome => outcome,
        };
        match outcome {
            Err(stop @ (Error::Damaged(_) | Error::Interrupted)) => self.commit(file).and(Err(stop)),
            outcome => outcome,
        }
    }

    fn end(&mut self, file: Loading, outcome: io::Result<()>) -> Result<()> {
        self.commit(&file)?;
        if file.is_draft {
            self.draft = Some(file.record);
        } else {
            self.registry.insert(file.record);
        }
        self.report.files += 1;
        outcome.or_else(|error| self.problem(file.input.unreadable(&error)))
    }
}

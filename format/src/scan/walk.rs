//! Reading archives on many threads, and visiting their pieces in file order on one.
//!
//! A file is cut into stretches. Each thread guesses where the first record of its stretch starts and
//! reads on from there. Its pieces are used only once the pieces before them end on one of their starts,
//! so a wrong guess costs time but never changes the result.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use warcstore_common::{OrderedJobs, Workers};

use super::archive::{Archive, Scanner};
use super::{Piece, shared};
use crate::framing::Framing;
use crate::window::RangeReader;

/// Long enough that guessing a start costs little, and short enough to keep many in memory.
const STRETCH_BYTES: u64 = 4 << 20;

/// The work on a piece that can run on any thread. It also gets the uncompressed record, if that is in memory.
pub type Prepare<T> = Arc<dyn Fn(&Piece, Option<&[u8]>) -> T + Send + Sync>;

/// Receives the pieces of each file in order.
pub trait Visitor {
    /// What the visitor keeps for a file while it is read.
    type File;
    /// What [`Prepare`] makes of a piece.
    type Prepared: Send + 'static;
    /// Why the visitor stops the walk.
    type Error;

    /// Takes the next piece. If the piece does not hold its bytes, `bytes` streams them.
    fn piece(
        &mut self,
        file: &mut Self::File,
        piece: Piece,
        prepared: Self::Prepared,
        bytes: &mut dyn Read,
    ) -> Result<(), Self::Error>;

    /// Called when a file has been read to its end, or when reading it has failed.
    fn end(&mut self, file: Self::File, outcome: io::Result<()>) -> Result<(), Self::Error>;
}

struct OpenFile<F> {
    archive: Arc<Archive>,
    state: F,
    /// Where the next piece to visit starts. Threads skip the stretches that end before it.
    position: Arc<AtomicU64>,
    failure: Option<io::Error>,
}

/// A run over any number of archives.
pub struct Walk<V: Visitor> {
    /// The receiver of the pieces.
    pub visitor: V,
    prepare: Prepare<V::Prepared>,
    stretch_bytes: u64,
    jobs: OrderedJobs<Vec<(Piece, V::Prepared)>>,
    /// Where the stretch of each job ends.
    stretch_ends: VecDeque<u64>,
    files: VecDeque<OpenFile<V::File>>,
}

impl<V: Visitor> Walk<V> {
    /// Starts a walk with no files.
    pub fn new(visitor: V, workers: Workers, prepare: Prepare<V::Prepared>) -> Walk<V> {
        let jobs = OrderedJobs::new(workers);
        let stretch_ends = VecDeque::new();
        let files = VecDeque::new();
        Walk { visitor, prepare, stretch_bytes: STRETCH_BYTES, jobs, stretch_ends, files }
    }

    /// Sets how much of a file one thread takes at a time. The pieces do not depend on it.
    pub fn with_stretch_bytes(self, bytes: u64) -> Walk<V> {
        Walk { stretch_bytes: bytes.max(1), ..self }
    }

    /// Reads `archive` from the piece at `start`. Its last pieces may be visited only in a later call.
    pub fn add(&mut self, archive: Archive, mut start: u64, state: V::File) -> Result<(), V::Error> {
        let archive = Arc::new(archive);
        let position = Arc::new(AtomicU64::new(start));
        let first = start;
        let size = archive.size();
        let file =
            OpenFile { archive: Arc::clone(&archive), state, position: Arc::clone(&position), failure: None };
        self.files.push_back(file);
        loop {
            while self.jobs.is_full() {
                self.visit_next_stretch()?;
            }
            let stretch = start..size.min(start + self.stretch_bytes);
            start = stretch.end;
            self.stretch_ends.push_back(stretch.end);
            let archive = Arc::clone(&archive);
            let position = Arc::clone(&position);
            let prepare = Arc::clone(&self.prepare);
            self.jobs.push(move || {
                let known = position.load(Ordering::Relaxed).max(first);
                read_stretch(&archive, stretch, known, &prepare)
            });
            if start >= size {
                return Ok(());
            }
        }
    }

    /// What the visitor keeps for each file that has not ended yet.
    pub fn open_files(&self) -> impl Iterator<Item = &V::File> {
        self.files.iter().map(|file| &file.state)
    }

    /// Visits all the pieces that are left of the files added so far.
    pub fn finish(&mut self) -> Result<(), V::Error> {
        while !self.stretch_ends.is_empty() {
            self.visit_next_stretch()?;
        }
        Ok(())
    }

    fn visit_next_stretch(&mut self) -> Result<(), V::Error> {
        let (Some(pieces), Some(end), Some(file)) =
            (self.jobs.pop(), self.stretch_ends.pop_front(), self.files.front_mut())
        else {
            return Ok(());
        };
        let archive = Arc::clone(&file.archive);
        let mut scanner = Scanner::new(&archive);
        let mut guessed = pieces.into_iter().peekable();
        while let position = file.position.load(Ordering::Relaxed)
            && position < end
        {
            while guessed.next_if(|(piece, _)| piece.place.offset < position).is_some() {}
            let next = match guessed.next_if(|(piece, _)| piece.place.offset == position) {
                Some(next) => Ok(next),
                None => read_piece(&mut scanner, position, &self.prepare),
            };
            let outcome = match next {
                Ok(next) => visit(&mut self.visitor, file, next, &self.prepare)?,
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                file.failure = Some(error);
                file.position.store(u64::MAX, Ordering::Relaxed);
            }
        }
        if end >= archive.size()
            && let Some(file) = self.files.pop_front()
        {
            self.visitor.end(file.state, file.failure.map_or(Ok(()), Err))?;
        }
        Ok(())
    }
}

/// Visits a piece, after any records inside it. The outer error is the visitor's, and the inner one a read error.
fn visit<V: Visitor>(
    visitor: &mut V,
    file: &mut OpenFile<V::File>,
    (piece, prepared): (Piece, V::Prepared),
    prepare: &Prepare<V::Prepared>,
) -> Result<io::Result<()>, V::Error> {
    file.position.store(piece.end(), Ordering::Relaxed);
    let mut visited = Ok(());
    let unpacked = shared::unpack(&file.archive, &piece, &mut |inner, plain, bytes| {
        let prepared = prepare(&inner, plain);
        visited = visitor.piece(&mut file.state, inner, prepared, bytes);
        visited.is_ok()
    });
    visited?;
    if let Err(error) = unpacked {
        return Ok(Err(error));
    }
    let mut bytes = RangeReader::new(Arc::clone(file.archive.source()), piece.place.offset..piece.end());
    visitor.piece(&mut file.state, piece, prepared, &mut bytes).map(Ok)
}

/// Reads the pieces that seem to start in `stretch`. `known` is the start of a real piece, perhaps far earlier. A read
/// error just ends the list: it comes up again, in order, if that piece is really needed.
fn read_stretch<T>(
    archive: &Archive,
    stretch: Range<u64>,
    known: u64,
    prepare: &Prepare<T>,
) -> Vec<(Piece, T)> {
    let mut scanner = Scanner::new(archive);
    let mut guess = || scanner.guess_start(stretch.clone()).ok().flatten().unwrap_or(stretch.end);
    let mut offset = if known >= stretch.start { known } else { guess() };
    let mut pieces = Vec::new();
    while offset < stretch.end
        && let Ok(next) = read_piece(&mut scanner, offset, prepare)
    {
        offset = next.0.end();
        pieces.push(next);
    }
    pieces
}

fn read_piece<T>(scanner: &mut Scanner<'_>, offset: u64, prepare: &Prepare<T>) -> io::Result<(Piece, T)> {
    let piece = scanner.piece_at(offset)?;
    let plain = match piece.framing {
        Framing::Plain => piece.bytes.as_deref(),
        _ => Some(&scanner.plain[..]).filter(|plain| !plain.is_empty()),
    };
    let prepared = prepare(&piece, plain);
    Ok((piece, prepared))
}

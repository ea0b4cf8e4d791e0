//! Telling by its bytes whether an input lies within a stored file, continues one, or is new.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use warcstore_format::ReadAt;
use warcstore_format::scan::{Archive, Content, Piece};
use warcstore_input::finished_name;
use warcstore_store::{
    FileId, FileRecord, Gap, Location, PieceKind, PrefixHash, PrefixHasher, Store, Withheld,
};

use super::Registry;

const LONGEST_OPENING: u64 = 64 << 10;

/// An input that is to be recognised.
pub(crate) struct Candidate<'a> {
    pub name: &'a str,
    pub source: &'a Arc<dyn ReadAt>,
    /// The hashes of its first 0, 64, 128, 256… bytes.
    pub openings: Vec<PrefixHash>,
}

impl<'a> Candidate<'a> {
    pub fn new(name: &'a str, source: &'a Arc<dyn ReadAt>) -> io::Result<Candidate<'a>> {
        let mut start = vec![0; source.size().min(LONGEST_OPENING) as usize];
        source.read_exact_at(&mut start, 0)?;
        let mut hasher = PrefixHasher::default();
        let lengths = std::iter::successors(Some(0), |length| Some(64.max(length * 2)));
        let openings =
            lengths.take_while(|&length| length <= start.size()).map(|length| hasher.advance(&start, length));
        Ok(Candidate { name, source, openings: openings.collect::<io::Result<_>>()? })
    }

    pub fn hash_of_start(&self, length: u64) -> io::Result<PrefixHash> {
        PrefixHasher::default().advance(&**self.source, length)
    }
}

/// How an input relates to the files in the store.
pub(crate) enum Relation {
    New,
    /// It is the start of a stored file, or all of it. The hash is that of the whole input.
    Within(FileId, PrefixHash),
    /// It starts with all that is stored of a file, and goes on.
    Longer(FileId),
}

impl Registry {
    /// `is_start_of` compares the input with a longer stored file.
    pub fn relate(
        &self,
        input: &Candidate<'_>,
        mut is_start_of: impl FnMut(&FileRecord) -> io::Result<bool>,
    ) -> io::Result<Relation> {
        let size = input.source.size();
        let mut unstarted = self.unstarted_forms(input.name, &input.openings);
        if size == 0 {
            // An empty input is the start of every file, so its name has to decide.
            let namesake =
                unstarted.next().or(self.named(input.name)).or(self.named(&finished_name(input.name)));
            let nothing = PrefixHasher::default().prefix();
            return Ok(namesake.map_or(Relation::New, |file| Relation::Within(file.id, nothing)));
        }
        let start = self.starts_of(input)?.pop();
        if let Some(file) = start.filter(|file| file.stored.length == size) {
            return Ok(Relation::Within(file.id, file.stored));
        }
        for file in input.openings.last().into_iter().flat_map(|longest| self.with_opening(longest)) {
            if file.stored.length > size && is_start_of(file)? {
                return Ok(Relation::Within(file.id, input.hash_of_start(size)?));
            }
        }
        Ok(start.or_else(|| unstarted.next()).map_or(Relation::New, |file| Relation::Longer(file.id)))
    }

    /// The files whose stored bytes the input starts with, shortest first.
    pub fn starts_of(&self, input: &Candidate<'_>) -> io::Result<Vec<&FileRecord>> {
        let mut hasher = PrefixHasher::default();
        let mut starts = Vec::new();
        for (length, hashes) in self.possible_starts(&input.openings, input.source.size()) {
            let prefix = hasher.advance(&**input.source, length)?;
            starts.extend(hashes.get(&prefix.hash).and_then(|&id| self.get(id)));
        }
        Ok(starts)
    }
}

/// Whether an archive is the start of a stored file. Where bytes were removed, its records are compared
/// with what the store remembers of them.
pub(crate) fn is_start_of(
    archive: &Archive,
    file: &FileRecord,
    store: &Store,
    withheld: &Withheld,
) -> io::Result<bool> {
    let mut gaps: Vec<Range<u64>> = Vec::new();
    for piece in store.pieces(file.id, 0) {
        let (location, layout) = piece?;
        let range = location.place.offset..archive.size().min(location.place.offset + layout.piece.span);
        if range.is_empty() {
            break;
        } else if location.place.inner.is_some() {
            continue;
        } else if layout.kind == PieceKind::Removed {
            gaps.push(range);
        } else if !store.is_piece_of(location, &layout, &**archive.source())? {
            return Ok(false);
        }
    }
    let is_in_gap = |offset: u64| {
        gaps.get(gaps.partition_point(|gap| gap.end <= offset)).is_some_and(|gap| gap.start <= offset)
    };
    let fits_gap = |damage: &Piece| {
        !withheld.differs_from_gap(damage, Location { file: file.ancestor, place: damage.place })
    };
    let mut agrees = Ok(true);
    // The pieces inside a shared piece come before it.
    let mut inner_end = 0;
    if !gaps.is_empty() {
        archive.all_pieces(&mut |piece| {
            if piece.content.is_record() && is_in_gap(piece.place.offset) {
                agrees = was_stored(piece, file, store, withheld);
            } else if let Content::Damage(_) = piece.content {
                agrees = Ok(fits_gap(piece));
            } else if matches!(piece.content, Content::Shared(_)) && is_in_gap(piece.place.offset) {
                agrees = archive.broken_tail(piece, inner_end).and_then(|tail| match tail {
                    Some(tail) => Ok(fits_gap(&tail) && starts_what_is_stored(&tail, file, store)?),
                    None => Ok(true),
                });
            }
            inner_end = piece.place.inner.map_or(0, |start| start + piece.span);
            matches!(agrees, Ok(true))
        })?;
    }
    agrees
}

/// Whether the bytes of a record that breaks off agree with the record at their place, if the store still has one there.
fn starts_what_is_stored(tail: &Piece, file: &FileRecord, store: &Store) -> io::Result<bool> {
    let location = Location { file: file.id, place: tail.place };
    match (store.layout(location)?, &tail.bytes) {
        (Some(layout), Some(bytes)) if layout.kind != PieceKind::Removed => {
            let length = tail.span.min(layout.piece.span);
            has_same_bytes(store.raw(location, &layout)?.into_stream(), bytes, 0..length)
        }
        _ => Ok(true),
    }
}

/// Whether a record is, or was, at its place in a stored file. The last record of a shorter copy may lack
/// some of the line ends after it.
fn was_stored(record: &Piece, file: &FileRecord, store: &Store, withheld: &Withheld) -> io::Result<bool> {
    let location = Location { file: file.id, place: record.place };
    let Some(layout) = store.layout(location)?.filter(|layout| layout.piece.span >= record.span) else {
        return Ok(false);
    };
    Ok(match (withheld.gaps.get(&Location { file: file.ancestor, ..location }), &record.bytes) {
        (Some(gap @ Gap::Record(_)), _) => gap.covers(&record.content),
        (_, Some(bytes)) if layout.kind != PieceKind::Removed => {
            has_same_bytes(store.raw(location, &layout)?.into_stream(), bytes, 0..record.span)?
        }
        _ => layout.piece.span == record.span,
    })
}

/// Whether `stored` starts with a range of `source`.
pub(crate) fn has_same_bytes(
    mut stored: impl Read,
    source: &dyn ReadAt,
    range: Range<u64>,
) -> io::Result<bool> {
    const STEP: u64 = 256 << 10;
    for offset in range.clone().step_by(STEP as usize) {
        let length = STEP.min(range.end - offset) as usize;
        let mut ours = vec![0; length];
        let mut theirs = vec![0; length];
        stored.read_exact(&mut ours)?;
        source.read_exact_at(&mut theirs, offset)?;
        if ours != theirs {
            return Ok(false);
        }
    }
    Ok(true)
}

//! Deciding whether a record is one that was removed.

use std::collections::{HashMap, HashSet};

use warcstore_format::scan::{Content, Piece};
use warcstore_format::{Fingerprint, LogLine, intended_capture};

use crate::rows::{Gap, Location};

/// What an ingest must keep out.
#[derive(Default)]
pub struct Withheld {
    /// Each place that was removed from a file. The key has the file's `lineage` in place of its number.
    pub gaps: HashMap<Location, Gap>,
    /// The records that no file may bring back.
    pub barred: HashSet<Fingerprint>,
}

impl Withheld {
    /// Whether this is a barred record, a damaged copy of one, or a record or a log's line that belongs to a barred capture.
    pub fn bars(&self, piece: &Piece) -> bool {
        let related = || match (&piece.content, &piece.bytes) {
            (Content::Capture(entry), _) => Some(Fingerprint::of_bare_line(entry)),
            (Content::Record(record), _) => record.owner,
            (Content::Damage(_), Some(bytes)) => {
                intended_capture(bytes, piece.framing).as_ref().map(Fingerprint::of_head)
            }
            _ => None,
        };
        let is_barred = |own: Fingerprint| self.barred.contains(&own);
        let tells_of_barred = || {
            let text = piece.bytes.as_deref().filter(|_| matches!(piece.content, Content::Fetch(_)));
            let line = text.and_then(|text| LogLine::parse(text).ok().flatten());
            line.is_some_and(|line| Fingerprint::of_captures_by(&line).any(is_barred))
        };
        !self.barred.is_empty()
            && ([piece.content.fingerprint(), related()].into_iter().flatten().any(is_barred)
                || tells_of_barred())
    }

    /// Whether damaged bytes show by their head that they are not the record that was removed from a gap.
    pub fn differs_from_gap(&self, damage: &Piece, gap: Location) -> bool {
        let Some(Gap::Record(removed)) = self.gaps.get(&gap) else { return false };
        let head = damage.bytes.as_ref().and_then(|bytes| intended_capture(bytes, damage.framing));
        // The head of a removed record is remembered only if that record is barred.
        self.barred.contains(removed)
            && head.is_some_and(|head| !self.barred.contains(&removed.with_head(&head)))
    }
}

//! Finding the records that a pack has not looked at yet.

use std::collections::HashMap;
use std::ops::Range;

use warcstore_format::Result;
use warcstore_format::digest::Digest;

use crate::reader::pieces::PieceAddress;
use crate::rows::{codec, keys};
use crate::{Family, FileId, Layout, Location, PieceKind, Store, StoredCapture, Writer};

/// A run has about this many bytes of input, and is one job.
const RUN_BYTES: u64 = 1 << 20;
/// A run goes on to the last capture of its last URL, but no further than this.
const MAX_RUN_BYTES: u64 = 16 << 20;
/// A small record costs about as much time and memory as one of this size.
const MIN_RECORD_BYTES: u64 = 1024;

/// A record that may be packed.
pub(super) struct Candidate {
    pub address: PieceAddress,
    /// Empty unless it is a capture.
    pub urlkey: String,
    pub digest: Option<Digest>,
}

impl Candidate {
    pub fn span(&self) -> u64 {
        self.address.piece.span
    }

    pub fn weight(&self) -> u64 {
        self.span().max(MIN_RECORD_BYTES)
    }
}

/// The stretch of each file that has come since the last complete pack.
pub(super) struct Pending {
    store: Store,
    stretches: HashMap<FileId, Range<u64>>,
}

impl Pending {
    pub fn of(store: &Store) -> Result<Pending> {
        let mut stretches = HashMap::new();
        for file in store.files() {
            let file = file?;
            let done = store.get(Family::Files, &keys::packed(file.id), |value| codec::decode(value))?;
            // What lies past the settled bytes is replaced when the file grows.
            let stretch = done.unwrap_or(0)..file.settled.length;
            stretches.extend((file.outside.is_none() && !stretch.is_empty()).then_some((file.id, stretch)));
        }
        Ok(Pending { store: store.clone(), stretches })
    }

    /// Notes that the next pack need not look at these records.
    pub fn settle(&self, writer: &mut Writer) -> Result<()> {
        for (&file, stretch) in &self.stretches {
            writer.put_row(Family::Files, &keys::packed(file), &codec::encoded(&stretch.end))?;
        }
        writer.commit()
    }

    /// The families that have candidates, and how many bytes of input those are.
    pub fn bytes_by_family(&self) -> Result<Vec<(Family, u64)>> {
        let mut bytes = Family::ALL.map(|family| (family, 0));
        for candidate in self.captures().chain(self.other_records()) {
            let piece = candidate?.address.piece;
            bytes[piece.family as usize].1 += piece.span;
        }
        Ok(bytes.into_iter().filter(|&(_, bytes)| bytes > 0).collect())
    }

    /// A family's candidates in key order, in runs that keep the captures of one URL together.
    pub fn runs(&self, family: Family) -> impl Iterator<Item = Result<Vec<Candidate>>> {
        let all: Box<dyn Iterator<Item = _>> = if family == Family::Records {
            Box::new(self.other_records())
        } else {
            Box::new(self.captures())
        };
        let is_wanted = move |candidate: &Candidate| candidate.address.piece.family == family;
        let mut candidates = all.filter(move |found| found.as_ref().map_or(true, is_wanted)).peekable();
        std::iter::from_fn(move || {
            let mut run = Vec::<Candidate>::new();
            let mut bytes = 0;
            while let Some(next) = candidates.next_if(|next| {
                let last = run.last().map(|last| &last.urlkey).filter(|urlkey| !urlkey.is_empty());
                let has_same_url = next.as_ref().is_ok_and(|next| last == Some(&next.urlkey));
                bytes < if has_same_url { MAX_RUN_BYTES } else { RUN_BYTES }
            }) {
                match next {
                    Ok(next) => {
                        bytes += next.weight();
                        run.push(next);
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            (!run.is_empty()).then_some(Ok(run))
        })
    }

    fn covers(&self, location: Location) -> bool {
        self.stretches.get(&location.file).is_some_and(|stretch| stretch.contains(&location.place.offset))
    }

    fn captures(&self) -> impl Iterator<Item = Result<Candidate>> {
        let all = (!self.stretches.is_empty()).then(|| self.store.all_captures()).into_iter().flatten();
        let candidate = |capture: StoredCapture| Candidate {
            address: PieceAddress::of_capture(&capture),
            urlkey: capture.entry.urlkey,
            digest: capture.entry.facts.digest,
        };
        all.filter(|found| found.as_ref().map_or(true, |row| row.line.is_none() && self.covers(row.location)))
            .map(move |found| found.map(candidate))
    }

    fn other_records(&self) -> impl Iterator<Item = Result<Candidate>> {
        let mut starts: Vec<_> =
            self.stretches.iter().map(|(&file, stretch)| (file, stretch.start)).collect();
        starts.sort_unstable();
        let candidate = |(location, layout): (Location, Layout)| {
            let is_wanted = matches!(layout.kind, PieceKind::Record(_)) && self.covers(location);
            let address = is_wanted.then(|| PieceAddress::of(location, &layout))?;
            Some(Candidate { address, urlkey: String::new(), digest: None })
        };
        let pieces = starts.into_iter().flat_map(|(file, start)| self.store.pieces(file, start));
        pieces.filter_map(move |piece| piece.map(candidate).transpose())
    }
}

//! What format 1 wrote differently: the rows of captures and files, and the record of a removal.

use serde::Deserialize;
use warcstore_format::digest::Digest;
use warcstore_format::{CaptureType, Entry, Facts, RecordId, Reference, Result};

use crate::Store;
use crate::rows::{
    CaptureRow, CopyRecord, Counts, FileId, FileRecord, InputRecord, Location, PieceKind, PrefixHash, Stamp,
    StoredCapture, StoredPiece, codec, disk, keys,
};

#[derive(Deserialize)]
struct OldCapture<'a> {
    #[serde(with = "serde_bytes")]
    url: &'a [u8],
    #[serde(with = "disk")]
    capture_type: CaptureType,
    status: Option<u16>,
    mime: Option<&'a str>,
    digest: Option<&'a str>,
    redirect: Option<&'a str>,
    length: u64,
    id: Option<[u8; 16]>,
    #[serde(with = "disk")]
    reference: Option<Reference>,
    is_segmented: bool,
    piece: StoredPiece,
}

pub(super) fn capture_row(value: &[u8]) -> Option<CaptureRow<'_>> {
    let OldCapture { capture_type, status, mime, .. } = codec::decode(value)?;
    Some(CaptureRow { capture_type, status, mime, is_partial: false })
}

pub(super) fn capture(key: &[u8], value: &[u8]) -> Option<StoredCapture> {
    let (urlkey, time, location) = keys::parse_row(key)?;
    let row: OldCapture<'_> = codec::decode(value)?;
    let facts = Facts {
        url: row.url.to_vec(),
        capture_type: row.capture_type,
        status: row.status,
        mime: row.mime.map(str::to_owned),
        digest: row.digest.map(Digest::from_spelling),
        redirect: row.redirect.map(str::to_owned),
        length: row.length,
        id: row.id.map(RecordId),
        reference: row.reference.map(Box::new),
        is_segmented: row.is_segmented,
    };
    let entry = Entry { urlkey: urlkey.to_owned(), time, facts };
    Some(StoredCapture { entry, location, piece: row.piece, line: None })
}

#[derive(Deserialize)]
struct OldFile {
    id: FileId,
    name: String,
    origin: String,
    size: u64,
    stamp: Option<Stamp>,
    stored: PrefixHash,
    settled: PrefixHash,
    openings: Vec<PrefixHash>,
    shorter_copies: Vec<(String, u64)>,
    counts: Counts,
}

pub(super) fn file(value: &[u8]) -> Option<FileRecord> {
    let OldFile { id, name, origin, size, stamp, stored, settled, openings, shorter_copies, counts } =
        codec::decode(value)?;
    let copy = |(name, size)| CopyRecord {
        input: InputRecord { name, size, ..InputRecord::default() },
        length: size,
        hash: None,
    };
    let input = InputRecord { name, origin, size, stamp, ..InputRecord::default() };
    let copies = shorter_copies.into_iter().map(copy).collect();
    Some(FileRecord { copies, stored, settled, openings, counts, ..FileRecord::new(id, input) })
}

impl Store {
    /// The locations of all removed pieces. Format 1 had no gap rows, and recorded removals only in the layout.
    pub(crate) fn format_1_gaps(&self) -> Result<Vec<Location>> {
        let mut gaps = Vec::new();
        for file in self.files() {
            let file = file?;
            for piece in self.pieces(file.id, 0).take_while(|_| file.counts.removed > 0) {
                let (location, layout) = piece?;
                gaps.extend((layout.kind == PieceKind::Removed).then_some(location));
            }
        }
        Ok(gaps)
    }
}

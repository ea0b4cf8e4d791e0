//! Checking one piece of a file: its index rows, its bytes, and the digests that its record declares.

use std::{fmt, io};

use warcstore_format::digest::{Digest, Hasher};
use warcstore_format::text::url_text;
use warcstore_format::{CaptureType, Data, Entry, Record, Stream, body};
use warcstore_query::StoreSource;
use warcstore_store::{Family, Flag, Layout, Location, PieceKind, Store, StoredCapture};

use super::Finding;
use crate::{Error, Problem, Result, Source};

/// What one job learnt of one piece.
pub(super) struct Checked {
    pub location: Location,
    pub layout: Layout,
    pub raw: Option<Data>,
    pub rows: Vec<(Family, u64)>,
    pub findings: Vec<Finding>,
}

pub(super) fn check_piece(
    source: &Source,
    shard_id: usize,
    name: &str,
    location: Location,
    layout: Layout,
) -> Checked {
    let store = &source.stores()[shard_id];
    let problem = |reason: &dyn fmt::Display| Problem::new(name, Some(location.place), reason);
    let mut checked =
        Checked { location, layout: layout.clone(), raw: None, rows: Vec::new(), findings: Vec::new() };
    checked.findings.extend(layout.damage().map(|damage| Finding::DamagedInput(problem(&damage.reason))));
    let mut subject = None;
    let mut check = || -> Result<()> {
        let capture = store.capture(location, &layout)?;
        subject = capture.as_ref().map(|capture| (capture.entry.facts.url.clone(), capture.entry.time));
        checked.rows = store.check_rows(location, &layout, capture.as_ref())?;
        if layout.kind == PieceKind::Removed {
            return Ok(());
        }
        checked.raw = Some(store.raw(location, &layout)?).filter(|_| location.place.inner.is_none());
        if let PieceKind::Capture(..) | PieceKind::Record(_) = layout.kind {
            let open = || Record::read(store.record(location, &layout)?);
            let mismatch = check_record(&open, capture.as_ref().map(|capture| &capture.entry));
            let mismatch = mismatch.map_err(|error| Error::io("the stored record", error))?;
            checked.findings.extend(mismatch.map(|field| {
                Finding::DamagedInput(problem(&format!("the record does not match its {field}")))
            }));
        }
        if let Some(capture) = capture {
            checked.findings.extend(as_orphan(source, shard_id, name, capture)?);
        }
        Ok(())
    };
    if let Err(error) = check() {
        checked.raw = None;
        checked.findings.push(match (finding_of(store, name, location, error), subject) {
            (Finding::Corrupt(fault), Some((url, time))) => {
                let url = url_text(&url);
                let cause = fault.reason();
                Finding::Corrupt(problem(&format!("the capture of {url} at {time}: {cause}")))
            }
            (finding, _) => finding,
        });
    }
    checked
}

/// What a failure to read a piece means. Only reading a file that was left in place fails with damage.
pub(super) fn finding_of(store: &Store, name: &str, location: Location, error: Error) -> Finding {
    match error {
        Error::Damaged(problem) if store.has(Flag::HasOutsideFiles) => Finding::Unavailable(problem),
        error => Finding::Corrupt(Problem::new(name, Some(location.place), error)),
    }
}

/// The finding for a revisit that has no original.
pub(super) fn as_orphan(
    source: &Source,
    shard_id: usize,
    name: &str,
    capture: StoredCapture,
) -> Result<Option<Finding>> {
    if capture.entry.facts.capture_type != CaptureType::Revisit {
        return Ok(None);
    }
    let place = capture.location.place;
    let revisit = source.capture_of(shard_id, capture)?;
    let subject = format!("the revisit of {} at {}", revisit.url(), revisit.time());
    match revisit.original() {
        Ok(original) => {
            Ok(original.is_none().then(|| Finding::Orphan(Problem::new(name, Some(place), subject))))
        }
        // The file that was needed is reported when its own turn comes.
        Err(Error::Damaged(_)) if source.stores().iter().any(|store| store.has(Flag::HasOutsideFiles)) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Names the digest header that the record does not match, if any. It is an error if the record contradicts its index
/// entry.
fn check_record(
    open: &dyn Fn() -> io::Result<Record>,
    entry: Option<&Entry>,
) -> io::Result<Option<&'static str>> {
    let record = open()?;
    let reopen = || record.try_clone().map_or_else(open, Ok);
    let head = &record.head;
    let read = Entry::from_heads(head, record.http.as_ref()).ok().flatten();
    let identity = |entry: &Entry| (entry.time, entry.facts.url.clone(), entry.facts.status, entry.facts.id);
    if read.as_ref().map(identity) != entry.map(identity) {
        return Err(io::Error::other("it is not the record that the index describes"));
    }
    // By the WARC standard, the payload digest covers the payload without HTTP chunking. Crawlers also digest it as
    // sent or fully decoded, and some put the block digest in the payload's header, or the other way round.
    let is_of_block = |declared: Option<&Digest>| has_digest(reopen()?.into_block().into_stream(), declared);
    let is_of_payload = |declared: Option<&Digest>| -> io::Result<bool> {
        let ignore: body::OnCutShort = std::sync::Arc::new(|| {});
        Ok(has_digest(reopen()?.into_payload().into_stream(), declared)?
            || has_digest(body::dechunk(reopen()?.into_payload()), declared).unwrap_or(false)
            || reopen()?
                .into_body(&ignore)
                .and_then(|body| has_digest(body.into_stream(), declared))
                .unwrap_or(false))
    };
    let declared = head.block_digest();
    if !is_of_block(declared.as_ref())? && !is_of_payload(declared.as_ref())? {
        return Ok(Some("WARC-Block-Digest"));
    }
    // A truncated or segmented payload cannot match its digest, and a revisit carries its original's digest.
    let has_payload = (head.is("response") || head.is("resource"))
        && ["warc-truncated", "warc-segment-number"].iter().all(|field| head.headers.get(field).is_none());
    let declared = head.digest("warc-payload-digest").filter(|_| has_payload);
    let is_sound = declared.is_none() || is_of_payload(declared.as_ref())? || is_of_block(declared.as_ref())?;
    Ok((!is_sound).then_some("WARC-Payload-Digest"))
}

/// Reads the stream to its end, even with no digest to check, since that checks its compression.
fn has_digest(mut stream: Stream, declared: Option<&Digest>) -> io::Result<bool> {
    let Some(mut hasher) = declared.and_then(Digest::algorithm).map(Hasher::new) else {
        return io::copy(&mut stream, &mut io::sink()).map(|_| true);
    };
    io::copy(&mut stream, &mut hasher)?;
    Ok(Some(&hasher.finish()) == declared)
}

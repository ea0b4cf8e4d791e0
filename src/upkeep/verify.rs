//! Checking every stored byte, and the indexes against each other.

use std::fmt;
use std::io;
use std::ops::ControlFlow;

use warcstore_format::body::{self, Data};
use warcstore_format::digest::{Digest, Hasher};
use warcstore_format::ordered::{OrderedJobs, Workers};
use warcstore_format::{CaptureType, Entry, Record};
use warcstore_store::{Counts, Family, FileRecord, Holding, Layout, Location, Marker};

use super::Store;
use crate::{Capture, Error, Problem, Progress, Result};

/// A job takes about this many bytes of pieces.
const JOB_BYTES: u64 = 2 << 20;

/// Something that a check of a store found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// The store no longer holds what was put into it.
    Corrupt(Problem),
    /// The input was damaged when it was ingested, or does not match its own digests.
    DamagedInput(Problem),
    /// A revisit's original is not in the store.
    Orphan(Problem),
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Finding::Corrupt(problem) => write!(f, "corrupt: {problem}"),
            Finding::DamagedInput(problem) => write!(f, "damaged input: {problem}"),
            Finding::Orphan(problem) => write!(f, "no original: {problem}"),
        }
    }
}

/// The totals of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verification {
    /// Input files checked.
    pub files: u64,
    /// Records checked.
    pub records: u64,
    /// Findings of [`Finding::Corrupt`].
    pub corrupt: u64,
    /// Findings of [`Finding::DamagedInput`].
    pub damaged_input: u64,
    /// Findings of [`Finding::Orphan`].
    pub orphans: u64,
}

/// What one job learnt of one piece.
struct Checked {
    location: Location,
    layout: Layout,
    raw: Option<Data>,
    rows: Vec<(Family, u64)>,
    findings: Vec<Finding>,
}

struct Check<'a> {
    store: &'a warcstore_store::Store,
    totals: Verification,
    expected_rows: [u64; Family::ALL.len()],
    progress: Progress,
    on_finding: &'a mut dyn FnMut(&Finding),
    on_progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
}

impl Store {
    /// Checks every record against its checksums and digests, every file against the hash of its input,
    /// and the indexes against each other. It goes on after each finding. If `on_progress` returns `Break`,
    /// it ends with [`Error::Interrupted`].
    pub fn verify(
        &self,
        mut on_finding: impl FnMut(&Finding),
        mut on_progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Verification> {
        let files: Vec<FileRecord> = self.0.files().collect::<Result<_>>()?;
        let mut check = Check {
            store: &self.0,
            totals: Verification::default(),
            expected_rows: Default::default(),
            progress: Progress::new(0, files.iter().map(|file| file.stored.length).sum()),
            on_finding: &mut on_finding,
            on_progress: &mut on_progress,
        };
        for file in &files {
            match check.file(file) {
                Ok(()) => {}
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => check.report(Finding::Corrupt(Problem::new(&file.name, None, error))),
            }
        }
        // A piece that could not be read has left its rows uncounted.
        let can_count = check.totals.corrupt == 0;
        for family in [Family::Captures, Family::Days, Family::Lookup, Family::Layout] {
            let expected = check.expected_rows[family as usize];
            let reason = match self.0.count_rows(family) {
                Ok(found) if found == expected || !can_count => continue,
                Ok(found) => format!("it has {found} rows, but the files account for {expected}"),
                Err(error) => error.to_string(),
            };
            check.report(Finding::Corrupt(Problem::new(
                format!("the {} index", family.name()),
                None,
                reason,
            )));
        }
        Ok(check.totals)
    }
}

impl Check<'_> {
    fn report(&mut self, finding: Finding) {
        *match finding {
            Finding::Corrupt(_) => &mut self.totals.corrupt,
            Finding::DamagedInput(_) => &mut self.totals.damaged_input,
            Finding::Orphan(_) => &mut self.totals.orphans,
        } += 1;
        (self.on_finding)(&finding);
    }

    fn file(&mut self, file: &FileRecord) -> Result<()> {
        let (mut marker, mut counts, mut covered) = (Marker::default(), Counts::default(), 0);
        let mut jobs = OrderedJobs::new(Workers::default());
        let mut pieces = self.store.pieces(file.id, 0).peekable();
        let corrupt_before = self.totals.corrupt;
        self.totals.files += 1;
        loop {
            while !jobs.is_full() && pieces.peek().is_some() {
                let (mut batch, mut bytes) = (Vec::new(), 0);
                while let Some(piece) = pieces.next_if(|_| bytes < JOB_BYTES).transpose()? {
                    bytes += piece.1.piece.span.max(1024);
                    batch.push(piece);
                }
                let (store, name) = (self.store.clone(), file.name.clone());
                jobs.push(move || {
                    batch
                        .into_iter()
                        .map(|(location, layout)| check_piece(&store, &name, location, layout))
                        .collect::<Vec<_>>()
                });
            }
            let Some(batch) = jobs.pop() else { break };
            for Checked { location, layout, raw, rows, findings } in batch {
                findings.into_iter().for_each(|finding| self.report(finding));
                rows.into_iter().for_each(|(family, count)| self.expected_rows[family as usize] += count);
                counts.of(&layout).into_iter().for_each(|count| *count += 1);
                if location.place.inner.is_none() {
                    covered += layout.piece.span;
                    self.progress.bytes_done += layout.piece.span;
                }
                if let Some(Err(error)) = raw.map(|raw| io::copy(&mut raw.into_stream(), &mut marker)) {
                    self.report(Finding::Corrupt(Problem::new(&file.name, Some(location.place), error)));
                }
            }
            if (self.on_progress)(self.progress).is_break() {
                return Err(Error::Interrupted);
            }
        }
        self.totals.records += counts.captures + counts.other_records;
        let is_comparable = counts.removed == 0 && self.totals.corrupt == corrupt_before;
        if counts != file.counts
            || covered != file.stored.length
            || (is_comparable && marker.mark() != file.stored)
        {
            self.report(Finding::Corrupt(Problem::new(
                &file.name,
                None,
                "the stored pieces do not add up to the input",
            )));
        }
        Ok(())
    }
}

fn check_piece(store: &warcstore_store::Store, name: &str, location: Location, layout: Layout) -> Checked {
    let problem = |reason: &dyn fmt::Display| Problem::new(name, Some(location.place), reason);
    let mut checked =
        Checked { location, layout: layout.clone(), raw: None, rows: Vec::new(), findings: Vec::new() };
    checked.findings.extend(layout.damage().map(|damage| Finding::DamagedInput(problem(&damage.reason))));
    let mut check = || -> Result<()> {
        let capture = store.capture(location, &layout)?;
        checked.rows = store.check_rows(location, &layout, capture.as_ref())?.into();
        if layout.holding == Holding::Removed {
            return Ok(());
        }
        checked.raw = Some(store.raw(location, &layout)?).filter(|_| location.place.inner.is_none());
        if let Holding::Capture(..) | Holding::Record(_) = layout.holding {
            let open = || Record::read(store.record(location, &layout)?);
            let mismatch = check_record(&open, capture.as_ref().map(|capture| &capture.entry));
            let mismatch = mismatch.map_err(|error| Error::io("the stored record", error))?;
            checked.findings.extend(mismatch.map(|field| {
                Finding::DamagedInput(problem(&format!("the record does not match its {field}")))
            }));
        }
        if let Some(revisit) =
            capture.filter(|capture| capture.entry.facts.capture_type == CaptureType::Revisit)
        {
            let revisit = Capture::of_stored(store, revisit)?;
            if revisit.original()?.is_none() {
                checked.findings.push(Finding::Orphan(problem(&format!(
                    "the revisit of {} at {}",
                    revisit.url(),
                    revisit.time()
                ))));
            }
        }
        Ok(())
    };
    if let Err(error) = check() {
        checked.findings.push(Finding::Corrupt(problem(&error)));
    }
    checked
}

/// The digest field that the record fails, if any. Fails itself if the record contradicts its index entry.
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
    let block = reopen()?.into_block().into_stream();
    if !has_digest(block, head.block_digest().as_ref())? {
        return Ok(Some("WARC-Block-Digest"));
    }
    // Only a whole payload can match. A revisit's digest is its original's.
    let has_payload = (head.is("response") || head.is("resource"))
        && ["warc-truncated", "warc-segment-number"].iter().all(|field| head.headers.get(field).is_none());
    let Some(declared) = head.digest("warc-payload-digest").filter(|_| has_payload) else { return Ok(None) };
    // The standard means the payload without its chunking. Crawlers also digest it as sent, or decoded.
    let matches = |payload: body::Stream| has_digest(payload, Some(&declared));
    let ignore: body::OnCutShort = std::sync::Arc::new(|| {});
    let is_sound = matches(reopen()?.into_payload().into_stream())?
        || matches(body::dechunk(reopen()?.into_payload())).unwrap_or(false)
        || reopen()?.into_body(&ignore).and_then(|body| matches(body.into_stream())).unwrap_or(false);
    Ok((!is_sound).then_some("WARC-Payload-Digest"))
}

/// Reads the stream to its end, even with no digest to check, since that checks its compression.
fn has_digest(mut stream: body::Stream, declared: Option<&Digest>) -> io::Result<bool> {
    let Some(mut hasher) = declared.and_then(Digest::algorithm).map(Hasher::new) else {
        return io::copy(&mut stream, &mut io::sink()).map(|_| true);
    };
    io::copy(&mut stream, &mut hasher)?;
    Ok(Some(&hasher.finish()) == declared)
}

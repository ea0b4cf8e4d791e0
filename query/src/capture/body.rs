//! Reading a row's record and body, with its segments joined.

use std::io::{self, Read};
use std::sync::Arc;

use warcstore_format::body::OnCutShort;
use warcstore_format::{Data, Error, Record, RecordId, Result, Segment, Stream};

use crate::source::{Catalog, Listeners, Row};

/// Bodies up to this size are decoded once and kept. Larger ones are streamed each time.
pub(crate) const KEPT_BODY_BYTES: usize = 32 << 20;

/// The decoded body in a row's own record, or nothing if one of its segments is missing.
pub(crate) fn body_of(catalog: &Arc<Catalog>, row: &Row, mut record: Record) -> Result<Option<Data>> {
    if record.head.number("warc-segment-number") == Some(1) {
        let Some(joined) = join_segments(catalog, row, record)? else {
            let reason = "a continuation of this record is missing, so it has no body";
            catalog.listeners.incomplete(row.problem(reason));
            return Ok(None);
        };
        record = joined;
    }
    let on_cut_short: OnCutShort = match &record.http {
        Some(http) if warcstore_format::body::is_encoded(&http.headers) => {
            let listeners = catalog.listeners.clone();
            let problem = row.problem("only the start of the body was captured");
            Arc::new(move || listeners.incomplete(problem.clone()))
        }
        _ => Arc::new(|| {}),
    };
    Ok(Some(match record.into_body(&on_cut_short).map_err(|error| row.failure(error))? {
        Data::Streamed(stream) => {
            Data::Streamed(Box::new(Interruptible { stream, listeners: catalog.listeners.clone() }))
        }
        whole => whole,
    }))
}

/// A body that can take long to read, and so stops when its query is interrupted.
struct Interruptible {
    stream: Stream,
    listeners: Listeners,
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.listeners.check()?;
        self.stream.read(buffer)
    }
}

/// Reads a body into memory, unless it has more than [`KEPT_BODY_BYTES`].
pub(super) fn loaded(mut body: Data, listeners: &Listeners) -> io::Result<Data> {
    /// Its text, what is parsed from that and a field's value are each about as large as the body.
    const COPIES: usize = 4;
    if listeners.budget.is_none() {
        return body.load(KEPT_BODY_BYTES);
    }
    // The size of an encoded body shows only as it is read, so memory is asked for step by step.
    for most in [128 << 10, 1 << 20, 8 << 20, KEPT_BODY_BYTES] {
        if let Data::Whole(bytes) = &body {
            listeners.reserve((COPIES * bytes.len()) as u64)?;
            break;
        }
        listeners.reserve((COPIES * most) as u64)?;
        body = body.load(most)?;
    }
    Ok(body)
}

/// Checks first that every segment is there, so that a reader never gets part of a body as if it were all.
fn join_segments(catalog: &Arc<Catalog>, row: &Row, first: Record) -> Result<Option<Record>> {
    let Some(origin) = first.head.uri("warc-record-id").map(RecordId::of) else { return Ok(None) };
    let mut last = 1;
    let mut length = first.head.block_length;
    let mut total = first.head.number("warc-segment-total-length");
    while total.is_none() {
        last += 1;
        let Some(next) = catalog.continuation(row, Segment { origin, number: last })? else {
            return Ok(None);
        };
        length += next.head.block_length;
        total = next.head.number("warc-segment-total-length");
    }
    if total != Some(length) {
        let reason =
            format!("the segments of this record hold {length} bytes, not the length that the last declares");
        return Err(Error::Damaged(row.problem(reason)));
    }
    let numbers = 2..last + 1;
    let current = Box::new(io::empty());
    let rest = Continuations { catalog: Arc::clone(catalog), row: row.clone(), origin, numbers, current };
    first.joined(Box::new(rest), length).map(Some).map_err(|error| row.failure(error))
}

/// The blocks of a capture's continuation records, opened one at a time.
struct Continuations {
    catalog: Arc<Catalog>,
    row: Row,
    origin: RecordId,
    numbers: std::ops::Range<u64>,
    current: Stream,
}

impl Read for Continuations {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some(number) = self.numbers.next() else { return Ok(0) };
            let record = self.catalog.continuation(&self.row, Segment { origin: self.origin, number })?;
            self.current = record.ok_or(io::ErrorKind::UnexpectedEof)?.into_block().into_stream();
        }
    }
}

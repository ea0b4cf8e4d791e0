//! Reading a row's record and body, with its segments joined.

use std::io::{self, Read};
use std::sync::Arc;

use warcstore_format::body::{Data, OnCutShort, Stream};
use warcstore_format::{Record, RecordId, Result, Segment};

use crate::catalog::Row;
use crate::context::Context;

/// Bodies up to this size are decoded once and kept. Larger ones are streamed each time.
pub(crate) const KEPT_BODY_BYTES: usize = 32 << 20;

pub(crate) fn record_of(context: &Context, row: &Row) -> Result<Record> {
    context.hooks.check()?;
    Record::read(context.catalog.record(row, context)?).map_err(|error| row.failure(error))
}

/// The decoded body in a row's own record, or nothing if one of its segments is missing.
pub(crate) fn body_of(context: &Arc<Context>, row: &Row, mut record: Record) -> Result<Option<Data>> {
    if record.head.number("warc-segment-number") == Some(1) {
        let Some(joined) = join_segments(context, row, record)? else {
            context
                .hooks
                .warnings
                .incomplete(row.problem("a continuation of this record is missing, so it has no body"));
            return Ok(None);
        };
        record = joined;
    }
    let on_cut_short: OnCutShort = match &record.http {
        Some(http) if warcstore_format::body::is_encoded(&http.headers) => {
            let (warnings, problem) =
                (context.hooks.warnings.clone(), row.problem("only the start of the body was captured"));
            Arc::new(move || warnings.incomplete(problem.clone()))
        }
        _ => Arc::new(|| {}),
    };
    record.into_body(&on_cut_short).map(Some).map_err(|error| row.failure(error))
}

pub(crate) fn continuation(context: &Context, row: &Row, segment: Segment) -> Result<Option<Record>> {
    let data = context.catalog.segment(segment, context)?;
    data.map(|data| Record::read(data).map_err(|error| row.failure(error))).transpose()
}

/// Checks first that every segment is there, so that a reader never gets part of a body as if it were all.
fn join_segments(context: &Arc<Context>, row: &Row, first: Record) -> Result<Option<Record>> {
    let Some(origin) = first.head.uri("warc-record-id").map(RecordId::of) else { return Ok(None) };
    let (mut last, mut length) = (1, first.head.block_length);
    let mut total = first.head.number("warc-segment-total-length");
    while total.is_none() {
        last += 1;
        let Some(next) = continuation(context, row, Segment { origin, number: last })? else {
            return Ok(None);
        };
        length += next.head.block_length;
        total = next.head.number("warc-segment-total-length");
    }
    if total != Some(length) {
        let reason =
            format!("the segments of this record hold {length} bytes, not the length that the last declares");
        return Err(warcstore_format::Error::Damaged(row.problem(reason)));
    }
    let rest = Continuations {
        context: Arc::clone(context),
        row: row.clone(),
        origin,
        numbers: 2..last + 1,
        current: Box::new(io::empty()),
    };
    first.joined(Box::new(rest), length).map(Some).map_err(|error| row.failure(error))
}

/// The blocks of a capture's continuation records, opened one at a time.
struct Continuations {
    context: Arc<Context>,
    row: Row,
    origin: RecordId,
    numbers: std::ops::Range<u64>,
    current: Stream,
}

impl Read for Continuations {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            let Some(number) = (count == 0 && !buffer.is_empty()).then(|| self.numbers.next()).flatten()
            else {
                return Ok(count);
            };
            let record = continuation(&self.context, &self.row, Segment { origin: self.origin, number })?
                .ok_or(io::ErrorKind::UnexpectedEof)?;
            self.current = record.into_block().into_stream();
        }
    }
}

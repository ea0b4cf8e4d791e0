//! Finding the records that belong to a capture: its request, and metadata about it.
//!
//! Crawlers write these next to the capture, so its neighbours are searched and no index is needed.

use warcstore_format::{Record, RecordHead, Result};
use warcstore_store::Direction;

use crate::catalog::{Neighbour, Row};
use crate::context::Context;

/// How many pieces on each side of a capture are looked at.
const REACH: usize = 8;

/// The records that belong to the capture whose head is `head`, nearest first and read as they are needed.
pub(crate) fn companions<'a>(
    context: &'a Context,
    row: &'a Row,
    head: &'a RecordHead,
) -> Result<impl Iterator<Item = Result<(Neighbour, Record)>> + 'a> {
    let mut neighbours = Vec::new();
    for direction in [Direction::Forward, Direction::Backward] {
        neighbours.extend(context.catalog.neighbours(row, direction, REACH)?);
    }
    neighbours.sort_by_key(|neighbour| neighbour.distance);
    Ok(neighbours.into_iter().filter_map(move |neighbour| {
        let record = record_of(context, row, &neighbour);
        record
            .map(|record| belongs(&record.head, head, neighbour.distance).then_some((neighbour, record)))
            .transpose()
    }))
}

pub(crate) fn record_of(context: &Context, row: &Row, neighbour: &Neighbour) -> Result<Record> {
    Record::read(context.catalog.neighbour_record(row, neighbour, context)?)
        .map_err(|error| row.failure(error))
}

fn belongs(other: &RecordHead, capture: &RecordHead, distance: usize) -> bool {
    let points_at =
        |from: &RecordHead, to: &RecordHead| links(from).any(|link| Some(link) == to.uri("warc-record-id"));
    let is_unlinked_request =
        other.is("request") && links(other).next().is_none() && capture.uri("warc-concurrent-to").is_none();
    let has_same_url = other.uri("warc-target-uri") == capture.uri("warc-target-uri");
    // Wget's metadata and some requests point at the warcinfo record, which belongs to no capture.
    !other.is("warcinfo")
        && (points_at(other, capture)
            || points_at(capture, other)
            || (is_unlinked_request && has_same_url && distance == 0))
}

fn links(head: &RecordHead) -> impl Iterator<Item = &[u8]> {
    head.headers
        .get_all("warc-concurrent-to")
        .chain(head.headers.get_all("warc-refers-to"))
        .map(warcstore_format::text::without_brackets)
}

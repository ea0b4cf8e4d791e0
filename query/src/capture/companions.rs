//! Finding the records that belong to a capture: its request, and metadata about it.
//!
//! Crawlers write these next to the capture, so its neighbours are searched and no index is needed.

use warcstore_format::text::without_brackets;
use warcstore_format::{Period, Record, RecordHead, Result};
use warcstore_store::Direction;

use crate::source::{Catalog, Neighbour, Row};

/// How many pieces on each side of a capture are looked at.
pub(crate) const REACH: usize = 8;

/// Wpull writes a request when it is sent and the response when it is complete, with other downloads between
/// them. So a request that a capture names is looked for further back, in these steps.
const DISTANT_REACHES: [usize; 3] = [32, 256, 2048];

type Companion = (Neighbour, Record);

/// The records that belong to the capture whose head is `head`, nearest first and read as they are needed.
/// With `with_warcinfo`, a warcinfo record that lies just before the capture is included.
pub(crate) fn companions<'a>(
    catalog: &'a Catalog,
    row: &'a Row,
    head: &'a RecordHead,
    with_warcinfo: bool,
) -> Result<impl Iterator<Item = Result<Companion>> + 'a> {
    let mut near = near_companions(catalog, row, head, with_warcinfo)?;
    let mut awaits_request =
        catalog.records.has_neighbours() && !head.is("resource") && head.uri("warc-concurrent-to").is_some();
    let found = std::iter::from_fn(move || match near.next() {
        None if std::mem::take(&mut awaits_request) => distant_request(catalog, row, head).transpose(),
        found => found.inspect(|found| {
            awaits_request &= found.as_ref().is_ok_and(|(_, record)| !record.head.is("request"))
        }),
    });
    Ok(found
        .filter(|found| !found.as_ref().is_ok_and(|(_, record)| catalog.restricts_companion(row, record))))
}

/// The request that a capture answers.
pub(crate) fn request_of(catalog: &Catalog, row: &Row, head: &RecordHead) -> Result<Option<Record>> {
    let mut records = companions(catalog, row, head, false)?.map(|found| found.map(|(_, record)| record));
    records.find(|found| found.as_ref().map_or(true, |record| record.head.is("request"))).transpose()
}

fn distant_request(catalog: &Catalog, row: &Row, head: &RecordHead) -> Result<Option<Companion>> {
    let mut searched = 0;
    for reach in DISTANT_REACHES {
        let mut has_requests = false;
        let earlier = catalog.neighbours(row, Direction::Backward, reach)?;
        for neighbour in earlier.into_iter().filter(|neighbour| neighbour.distance >= searched) {
            let record = catalog.neighbour_record(row, &neighbour)?;
            has_requests |= record.head.is("request");
            if record.head.is("request") && is_linked(&record.head, head) {
                return Ok(Some((neighbour, record)));
            }
        }
        // A file that was stripped of its requests would otherwise be searched in full for each capture.
        if !has_requests {
            break;
        }
        searched = reach;
    }
    let reason = "the request that this capture names is not among the records before it, so it has none";
    catalog.listeners.incomplete(row.problem(reason));
    Ok(None)
}

fn near_companions<'a>(
    catalog: &'a Catalog,
    row: &'a Row,
    head: &'a RecordHead,
    with_warcinfo: bool,
) -> Result<impl Iterator<Item = Result<Companion>> + 'a> {
    let mut neighbours = Vec::new();
    for direction in [Direction::Forward, Direction::Backward] {
        neighbours.extend(catalog.neighbours(row, direction, REACH)?);
    }
    neighbours.sort_by_key(|neighbour| neighbour.distance);
    let read = move |neighbour| catalog.neighbour_record(row, &neighbour).map(|record| (neighbour, record));
    let mut records = neighbours.into_iter().map(read).peekable();
    let is_adjacent = |found: &Result<Companion>| matches!(found, Ok((Neighbour { distance: 0, .. }, _)));
    let mut adjacent = std::iter::from_fn(|| records.next_if(is_adjacent)).collect::<Result<Vec<_>>>()?;
    // If the capture lies between two requests that name no capture, its own is the one nearer in time, or else the
    // one earlier in the file.
    let unlinked = adjacent.iter().filter(|(_, record)| is_unlinked_request(&record.head, head));
    let rank = |(neighbour, record): &&Companion| {
        let time = record.head.headers.get("warc-date").and_then(|date| Period::parse(date).ok());
        let seconds_apart = time.map(|time| time.start().unix_seconds().abs_diff(row.time.unix_seconds()));
        (seconds_apart.unwrap_or(u64::MAX), neighbour.location.place)
    };
    let chosen = unlinked.min_by_key(rank).map(|(neighbour, _)| neighbour.location);
    let is_wanted = move |(neighbour, record): &Companion| {
        let is_earlier = neighbour.location.place < row.place();
        is_linked(&record.head, head) || (with_warcinfo && is_earlier && record.head.is("warcinfo"))
    };
    adjacent.retain(|found| chosen == Some(found.0.location) || is_wanted(found));
    let further = records.filter(move |found| found.as_ref().map_or(true, is_wanted));
    Ok(adjacent.into_iter().map(Ok).chain(further))
}

fn is_linked(other: &RecordHead, capture: &RecordHead) -> bool {
    let points_at =
        |from: &RecordHead, to: &RecordHead| links(from).any(|link| Some(link) == to.uri("warc-record-id"));
    // Wget's metadata and some requests point at the warcinfo record, which belongs to no capture.
    !other.is("warcinfo") && (points_at(other, capture) || points_at(capture, other))
}

fn is_unlinked_request(other: &RecordHead, capture: &RecordHead) -> bool {
    let is_unlinked = links(other).next().is_none() && capture.uri("warc-concurrent-to").is_none();
    other.is("request") && is_unlinked && other.uri("warc-target-uri") == capture.uri("warc-target-uri")
}

fn links(head: &RecordHead) -> impl Iterator<Item = &[u8]> {
    let concurrent = head.headers.get_all("warc-concurrent-to");
    concurrent.chain(head.headers.get_all("warc-refers-to")).map(without_brackets)
}

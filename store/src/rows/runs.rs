//! The disk format of runs. A *run* holds the narrow facts of many rows as columns, in order of SURT key and second. It is cut
//! into *groups*, and a group has a compressed *chunk* for each column.
//!
//! ```text
//! 's'  series:1                                 (the series' runs cover all its rows)
//! 'r'  series:1  run:4                          (a run's header)
//! 'c'  series:1  run:4  column:1  group:4       (a chunk)
//! ```
//! bincode makes the order of fields and variants disk format.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use warcstore_format::digest::Digest;
use warcstore_format::{CaptureType, LogEvent, LogLine, Timestamp};
use xxhash_rust::xxh3::xxh3_128;

use super::keys::{FileId, KeyRange};
use super::{StoredCapture, codec};

/// What a run holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Rows of `captures`.
    Captures = 0,
    /// Lines of crawl logs.
    Fetches = 1,
}

impl Series {
    pub(crate) const ALL: [Series; 2] = [Series::Captures, Series::Fetches];

    pub(crate) fn completeness_key(self) -> Vec<u8> {
        vec![b's', self as u8]
    }

    pub(crate) fn headers(self) -> KeyRange {
        KeyRange::with_prefix(&[b'r', self as u8])
    }

    pub(crate) fn header_key(self, run: u32) -> Vec<u8> {
        [&[b'r', self as u8][..], &run.to_be_bytes()].concat()
    }

    pub(crate) fn chunks(self) -> KeyRange {
        KeyRange::with_prefix(&[b'c', self as u8])
    }

    pub(crate) fn chunks_of(self, run: u32) -> KeyRange {
        KeyRange::with_prefix(&[&[b'c', self as u8][..], &run.to_be_bytes()].concat())
    }

    pub(crate) fn chunk_key(self, run: u32, column: Column, group: u32) -> Vec<u8> {
        [&self.chunks_of(run).start[..], &[column as u8], &group.to_be_bytes()].concat()
    }
}

/// The chunks of a group.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    /// The group's distinct [`Kind`]s, and then each row's number among those.
    Kinds = 0,
    /// The same for the starts of URLs, such as `https://www.example.com`.
    Origins = 1,
    Files = 2,
    Lengths = 3,
    Seconds = 4,
    /// How many rows each SURT key has.
    RowsOfKeys = 5,
    /// Each key as its difference from the one before.
    Keys = 6,
    Digests = 7,
}

/// What a row stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Event {
    #[default]
    Response,
    Resource,
    Revisit,
    /// A line about one fetch.
    Fetch,
    /// The same, where the crawler noted that it had the content already.
    RepeatedFetch,
}

/// The facts in which the rows of a group hardly differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind<'a> {
    /// What it stands for.
    pub event: Event,
    /// The HTTP status, or a crawler's own code.
    pub status: Option<i32>,
    /// The MIME type that it declares.
    pub mime: Option<&'a str>,
    /// Whether it comes from an index line that may lack facts.
    pub is_partial: bool,
    /// Whether its URL is anything but HTTP to a plain host name. It then has no origin.
    pub has_odd_url: bool,
    /// Whether only the store's rows can say what its key has in its second. So it is for a row that shares those with another,
    /// and for the row that a removal adds.
    pub is_unsettled: bool,
}

/// Stands for a digest. With 80 bits, two of a billion digests are the same by chance in one store of two million.
pub type DigestHash = [u8; 10];

/// The hash that stands for a digest in a run.
pub fn digest_hash(digest: &Digest) -> DigestHash {
    let mut hash = [0; 10];
    hash.copy_from_slice(&xxh3_128(digest.as_str().as_bytes()).to_be_bytes()[..10]);
    hash
}

/// One row of a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct RunRow<'a> {
    pub urlkey: &'a str,
    pub second: i64,
    pub facts: RunFacts<'a>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct RunFacts<'a> {
    #[serde(borrow)]
    pub kind: Kind<'a>,
    pub origin: &'a str,
    pub file: FileId,
    pub length: u64,
    /// All zeros if there is none.
    pub digest: DigestHash,
}

/// A URL up to its path, if it is HTTP to a plain host name. The host can then be told from that start alone.
pub(crate) fn plain_origin(url: &[u8]) -> Option<&str> {
    let rest = url.strip_prefix(b"http://").or_else(|| url.strip_prefix(b"https://"))?;
    let length = rest.iter().position(|byte| matches!(byte, b'/' | b'?')).unwrap_or(rest.len());
    let host = &rest[..length];
    let is_plain = host.contains(&b'.')
        && host.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(byte));
    if is_plain { str::from_utf8(&url[..url.len() - rest.len() + length]).ok() } else { None }
}

impl<'a> RunRow<'a> {
    pub fn of_capture(capture: &'a StoredCapture) -> RunRow<'a> {
        let entry = &capture.entry;
        let origin = plain_origin(&entry.facts.url);
        let kind = Kind {
            event: match entry.facts.capture_type {
                CaptureType::Revisit => Event::Revisit,
                CaptureType::Resource => Event::Resource,
                _ => Event::Response,
            },
            status: entry.facts.status.map(i32::from),
            mime: entry.facts.mime.as_deref(),
            is_partial: capture.line.is_some_and(|line| line.is_partial),
            has_odd_url: origin.is_none(),
            is_unsettled: false,
        };
        let facts = RunFacts {
            kind,
            origin: origin.unwrap_or_default(),
            file: capture.location.file,
            length: entry.facts.length,
            digest: entry.facts.digest.as_ref().map(digest_hash).unwrap_or_default(),
        };
        RunRow { urlkey: &entry.urlkey, second: entry.time.unix_seconds(), facts }
    }

    /// Shows the row of a crawl log's line. Only a line that says all about one fetch can be counted without reading it.
    pub fn with_line<T>(
        urlkey: &str,
        time: Timestamp,
        file: FileId,
        text: &[u8],
        visit: impl FnOnce(RunRow<'_>) -> T,
    ) -> T {
        let second = time.unix_seconds();
        let Ok(Some(line @ LogLine { event: LogEvent::Fetch, .. })) = LogLine::parse(text) else {
            return visit(RunRow::unsettling(urlkey, second, file));
        };
        let origin = plain_origin(&line.url);
        let mime = line.lower_case_mime();
        let kind = Kind {
            event: if line.is_repeat() { Event::RepeatedFetch } else { Event::Fetch },
            status: line.status,
            mime: mime.as_deref(),
            has_odd_url: origin.is_none(),
            ..Kind::default()
        };
        let origin = origin.unwrap_or_default();
        let facts = RunFacts { kind, origin, file, length: line.size.unwrap_or(0), ..RunFacts::default() };
        visit(RunRow { urlkey, second, facts })
    }

    /// A row that says no more than that something has happened to a key's rows in one second.
    pub fn unsettling(urlkey: &'a str, second: i64, file: FileId) -> RunRow<'a> {
        let kind = Kind { is_unsettled: true, has_odd_url: true, ..Kind::default() };
        RunRow { urlkey, second, facts: RunFacts { kind, file, ..RunFacts::default() } }
    }

    /// Adds the row to `item`, as bytes that sort as rows do.
    pub fn write_sortable(&self, item: &mut Vec<u8>) {
        item.extend_from_slice(self.urlkey.as_bytes());
        item.push(0);
        item.extend_from_slice(&(self.second ^ i64::MIN).to_be_bytes());
        codec::encode(&self.facts, item);
    }

    pub fn of_sortable(item: &'a [u8]) -> Option<RunRow<'a>> {
        let (urlkey, rest) = item.split_at(memchr::memchr(0, item)?);
        let (second, facts) = rest[1..].split_first_chunk()?;
        Some(RunRow {
            urlkey: str::from_utf8(urlkey).ok()?,
            second: i64::from_be_bytes(*second) ^ i64::MIN,
            facts: codec::decode(facts)?,
        })
    }
}

/// What is known of a group without reading its chunks. All the rows that a run has for one key are in one group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupHeader {
    /// Its least SURT key.
    pub first_key: String,
    /// Its greatest.
    pub last_key: String,
    /// Its earliest Unix second.
    pub first_second: i64,
    /// Its latest.
    pub last_second: i64,
    /// How many rows it has.
    pub rows: u32,
    /// A hash of its chunks, by which a text index knows it. The numbers of runs are used again.
    pub hash: u64,
}

impl GroupHeader {
    /// Whether it may have any row of a range of row keys.
    pub fn meets(&self, range: &KeyRange) -> bool {
        self.first_key.as_bytes() < &range.end[..] && self.last_key.as_bytes() >= range.least_urlkey()
    }

    /// Whether it may have any row of a span of Unix seconds.
    pub fn meets_time(&self, seconds: &RangeInclusive<i64>) -> bool {
        self.first_second <= *seconds.end() && self.last_second >= *seconds.start()
    }
}

/// What is known of a run without reading its chunks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Its number within its series.
    pub number: u32,
    /// Its groups, in order.
    pub groups: Vec<GroupHeader>,
}

impl Run {
    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.rows)).sum()
    }
}

/// Adds whole numbers to a chunk: their count, the least, and then one plane for each byte of their distances from that.
/// The high planes are much alike, which zstd could not make use of if the bytes of each number stood together.
pub(crate) fn write_numbers(numbers: impl Iterator<Item = u64>, chunk: &mut Vec<u8>) {
    let numbers: Vec<u64> = numbers.collect();
    let least = numbers.iter().copied().min().unwrap_or(0);
    let greatest = numbers.iter().copied().max().unwrap_or(0);
    let planes = (u64::BITS - (greatest - least).leading_zeros()).div_ceil(8);
    chunk.extend_from_slice(&(numbers.len() as u32).to_le_bytes());
    chunk.extend_from_slice(&least.to_le_bytes());
    chunk.push(planes as u8);
    for plane in 0..planes {
        chunk.extend(numbers.iter().map(|number| ((number - least) >> (8 * plane)) as u8));
    }
}

/// Reads what [`write_numbers`] wrote, and gives the rest of the chunk too.
pub(crate) fn read_numbers(chunk: &[u8]) -> Option<(Vec<u64>, &[u8])> {
    let (count, rest) = chunk.split_first_chunk()?;
    let (least, rest) = rest.split_first_chunk()?;
    let (&planes, mut rest) = rest.split_first()?;
    let mut numbers = vec![u64::from_le_bytes(*least); u32::from_le_bytes(*count) as usize];
    for plane in 0..u32::from(planes.min(8)) {
        let (bytes, after) = rest.split_at_checked(numbers.len())?;
        for (number, &byte) in numbers.iter_mut().zip(bytes) {
            *number = number.wrapping_add(u64::from(byte) << (8 * plane));
        }
        rest = after;
    }
    Some((numbers, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_bytes() {
        let mut chunk = Vec::new();
        write_numbers([7, 0x107, 9].into_iter(), &mut chunk);
        assert_eq!(chunk, b"\x03\0\0\0\x07\0\0\0\0\0\0\0\x02\0\0\x02\0\x01\0");
        for numbers in [vec![], vec![5; 3], vec![0, u64::MAX, 1 << 40]] {
            chunk.clear();
            write_numbers(numbers.iter().copied(), &mut chunk);
            assert_eq!(read_numbers(&chunk), Some((numbers, &[][..])));
        }
    }
}

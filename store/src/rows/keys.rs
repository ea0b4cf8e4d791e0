//! The layout of every key. Numbers are big-endian, with the sign flipped, so bytes sort as numbers do.
//!
//! ```text
//! location   file:4  offset:8  inner+1:8 (0 if there is none)
//! time       seconds:8  nanoseconds:4
//! row key    urlkey  0x00  time  location
//!            A row from an index line has 0x80000000 and its load's number:4 in place of `inner+1`.
//!
//! files      'f'  file:4                                    (a file)
//!            'n'                                            (the next file's number)
//!            'h'  file:4                                    (a hidden file or load)
//!            'r'  number:8                                  (a removal)
//!            'g'  location, with the file's ancestor         (a gap)
//!            'b'  fingerprint:16  removal:6                 (a mark; format 2 did not name its removal)
//!            't'  removal:6                                 (a takedown that binds the store)
//!            'c'                                            (how many removals there were at the last compaction)
//!            'x'  flag:1                                    (a flag)
//!            'p'  file:4                                    (how far a file has been packed)
//! captures   row key
//! runs       see `runs.rs`
//! lookup     'd'  hash of digest:16  hash of urlkey:8  time  location
//!            'D'  hash of digest:6  hash of urlkey:2  row key       (the same for a row from an index line)
//!            'v'  hash of a clue:8  location                (a revisit, or a page's text or picture)
//!            'V'  hash of a clue:8  row key                 (the same for a row from an index line)
//!            'o'  hash of a clue:8  location                (a record that belongs to a capture)
//!            'i'  record id:16  location
//!            's'  id of the first segment:16  number:8  location
//!            'p'  location                                  (a problem)
//!            'l'  urlkey  0x00  time  length:4  location    (a line of a crawl log)
//! layout     location
//! bytes      row key, or location in `records`              (a piece's first chunk)
//!            0xff  location  chunk:4                        (each further chunk)
//!            0xfe  number:8                                 (a block of packed heads or bodies)
//!            0xfd  SHA-256:32, in `records`                 (where a packed body is)
//! ```
//! A `urlkey` is a SURT key. It is visible ASCII, so 0x00 ends it and 0xff sorts after it. It is never shortened: a
//! hash in place of a long key's tail would break key order and prefix queries.

use std::ops::RangeInclusive;

use warcstore_format::digest::Digest;
use warcstore_format::{Fingerprint, Place, RecordId, Segment, Timestamp};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::flags::Flag;

const LOCATION_BYTES: usize = 20;
const TIME_BYTES: usize = 12;
const LOAD_MARK: [u8; 4] = [0x80, 0, 0, 0];
/// In `lookup`, a row key follows this many bytes.
pub(crate) const ROW_KEY_START: usize = 9;

/// The number of an input file within its store.
pub type FileId = u32;

/// The way that a range is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    Forward,
    Backward,
}

/// A place in one of the store's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The file.
    pub file: FileId,
    /// The place in it.
    pub place: Place,
}

impl Location {
    pub(crate) fn key(self) -> [u8; LOCATION_BYTES] {
        let mut key = [0; LOCATION_BYTES];
        key[..4].copy_from_slice(&self.file.to_be_bytes());
        key[4..12].copy_from_slice(&self.place.offset.to_be_bytes());
        key[12..].copy_from_slice(&self.place.inner.map_or(0, |inner| inner + 1).to_be_bytes());
        key
    }

    /// Reads the location that ends a key.
    pub(crate) fn ending(key: &[u8]) -> Option<Location> {
        let (file, rest) = key.last_chunk::<LOCATION_BYTES>()?.split_first_chunk()?;
        let offset = u64::from_be_bytes(*rest.first_chunk()?);
        let inner = u64::from_be_bytes(*rest.last_chunk()?).checked_sub(1).filter(|_| load_of(key).is_none());
        Some(Location { file: FileId::from_be_bytes(*file), place: Place { offset, inner } })
    }
}

/// The load that wrote a row from an index line, by a key that ends in that row's key.
pub(crate) fn load_of(key: &[u8]) -> Option<FileId> {
    let (start, number) = key.split_last_chunk()?;
    start.ends_with(&LOAD_MARK).then(|| FileId::from_be_bytes(*number))
}

/// Marks a row key as that of a row from an index line.
pub(crate) fn set_load(row_key: &mut Vec<u8>, load: FileId) {
    row_key.truncate(row_key.len() - 8);
    row_key.extend_from_slice([LOAD_MARK, load.to_be_bytes()].as_flattened());
}

/// Changes the file that a row key names.
pub(crate) fn set_file(row_key: &mut [u8], file: FileId) {
    let start = row_key.len() - LOCATION_BYTES;
    row_key[start..start + 4].copy_from_slice(&file.to_be_bytes());
}

/// The length of the row key that `bytes` start with.
pub(crate) fn row_key_length(bytes: &[u8]) -> usize {
    (memchr::memchr(0, bytes).unwrap_or(0) + 1 + TIME_BYTES + LOCATION_BYTES).min(bytes.len())
}

/// The keys from `start` up to but excluding `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    /// The first key.
    pub start: Vec<u8>,
    /// The key after the last.
    pub end: Vec<u8>,
}

impl KeyRange {
    /// The keys that start with `prefix`.
    pub fn with_prefix(prefix: &[u8]) -> KeyRange {
        let end = match prefix.iter().rposition(|&byte| byte < 0xff) {
            Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
            None => [prefix, &[0xff; LOCATION_BYTES + 8]].concat(),
        };
        KeyRange { start: prefix.to_vec(), end }
    }

    /// Whether the range has no keys.
    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    /// For a range of row keys, the least SURT key that it may have rows of.
    pub fn least_urlkey(&self) -> &[u8] {
        &self.start[..memchr::memchr(0, &self.start).unwrap_or(self.start.len())]
    }

    /// Leaves out `key` and all before it.
    pub fn start_after(&mut self, key: &[u8]) {
        self.start = [key, &[0]].concat();
    }

    pub(crate) fn under(&self, prefix: &[u8]) -> KeyRange {
        KeyRange { start: [prefix, &self.start].concat(), end: [prefix, &self.end].concat() }
    }
}

/// What the row keys of one URL start with.
pub fn key_prefix(urlkey: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(urlkey.len() + 1 + TIME_BYTES + LOCATION_BYTES);
    key.extend_from_slice(urlkey.as_bytes());
    key.push(0);
    key
}

/// What the row keys of one URL at one time start with.
pub fn time_prefix(urlkey: &str, time: Timestamp) -> Vec<u8> {
    let mut key = key_prefix(urlkey);
    push_time(&mut key, time);
    key
}

/// What the row keys of one URL within the second of `time` start with.
pub(crate) fn second_prefix(urlkey: &str, time: Timestamp) -> Vec<u8> {
    let mut key = time_prefix(urlkey, time);
    key.truncate(key.len() - 4);
    key
}

/// The row key of a capture.
pub fn position_key(urlkey: &str, time: Timestamp, location: Location) -> Vec<u8> {
    let mut key = time_prefix(urlkey, time);
    key.extend_from_slice(&location.key());
    key
}

fn push_time(key: &mut Vec<u8>, time: Timestamp) {
    key.extend_from_slice(&(time.unix_seconds() ^ i64::MIN).to_be_bytes());
    key.extend_from_slice(&time.subsec_nanos().to_be_bytes());
}

/// The Unix second of a row key.
pub(crate) fn second_of(key: &[u8]) -> Option<i64> {
    let time = key.get(key.len().checked_sub(TIME_BYTES + LOCATION_BYTES)?..)?;
    Some(i64::from_be_bytes(*time.first_chunk()?) ^ i64::MIN)
}

/// The range of row keys that holds one URL's captures within a span of Unix seconds.
pub fn range_of(urlkey: &str, seconds: RangeInclusive<i64>) -> KeyRange {
    let whole = KeyRange::with_prefix(&key_prefix(urlkey));
    let bound = |second: i64| match Timestamp::from_unix(second, 0) {
        Some(time) => time_prefix(urlkey, time),
        None if second < 0 => whole.start.clone(),
        None => whole.end.clone(),
    };
    KeyRange { start: bound(*seconds.start()), end: bound(seconds.end() + 1) }
}

pub(crate) fn parse_row(key: &[u8]) -> Option<(&str, Timestamp, Location)> {
    let (urlkey, rest) = key.split_at_checked(key.len().checked_sub(TIME_BYTES + LOCATION_BYTES)?)?;
    let (seconds, rest) = rest.split_first_chunk()?;
    let nanoseconds = u32::from_be_bytes(*rest.first_chunk()?);
    let time = Timestamp::from_unix(i64::from_be_bytes(*seconds) ^ i64::MIN, nanoseconds)?;
    Some((str::from_utf8(urlkey.strip_suffix(&[0])?).ok()?, time, Location::ending(key)?))
}

pub(crate) const FILE_TAG: &[u8] = b"f";
pub(crate) const NEXT_FILE: &[u8] = b"n";
pub(crate) const HIDDEN_TAG: &[u8] = b"h";
pub(crate) const REMOVAL_TAG: &[u8] = b"r";
pub(crate) const GAP_TAG: &[u8] = b"g";
pub(crate) const BARRED_TAG: &[u8] = b"b";
pub(crate) const TAKEDOWN_TAG: &[u8] = b"t";
pub(crate) const ERASED_REMOVALS: &[u8] = b"c";
pub(crate) const BELONGING_TAG: &[u8] = b"o";
pub(crate) const FLAG_TAG: &[u8] = b"x";
pub(crate) const LISTED_DIGEST_TAG: &[u8] = b"D";
pub(crate) const REVISIT_TAG: &[u8] = b"v";
pub(crate) const LISTED_REVISIT_TAG: &[u8] = b"V";

pub(crate) fn file(id: FileId) -> Vec<u8> {
    [FILE_TAG, &id.to_be_bytes()].concat()
}

pub(crate) fn hidden(id: FileId) -> Vec<u8> {
    [HIDDEN_TAG, &id.to_be_bytes()].concat()
}

pub(crate) const PACKED_TAG: &[u8] = b"p";

pub(crate) fn packed(id: FileId) -> Vec<u8> {
    [PACKED_TAG, &id.to_be_bytes()].concat()
}

pub(crate) fn removal(number: u64) -> Vec<u8> {
    [REMOVAL_TAG, &number.to_be_bytes()].concat()
}

/// What the keys of a fingerprint's marks start with.
pub(crate) fn barred(fingerprint: Fingerprint) -> Vec<u8> {
    [BARRED_TAG, &fingerprint.0].concat()
}

pub(crate) fn flag(flag: Flag) -> Vec<u8> {
    [FLAG_TAG, &[flag as u8]].concat()
}

/// The hash of a SURT key by which `lookup` sorts the URLs that share a digest.
pub fn digest_rank(urlkey: &str) -> u64 {
    xxh3_64(urlkey.as_bytes())
}

/// What the keys of a digest start with, for one URL or for all.
pub(crate) fn digest_prefix(digest: &Digest, urlkey: Option<&str>) -> Vec<u8> {
    let mut key = Vec::with_capacity(64);
    key.push(b'd');
    key.extend_from_slice(&xxh3_128(digest.as_str().as_bytes()).to_be_bytes());
    key.extend(urlkey.into_iter().flat_map(|urlkey| digest_rank(urlkey).to_be_bytes()));
    key
}

pub(crate) fn digest(digest: &Digest, urlkey: &str, time: Timestamp, location: Location) -> Vec<u8> {
    let mut key = digest_prefix(digest, Some(urlkey));
    push_time(&mut key, time);
    key.extend_from_slice(&location.key());
    key
}

/// Like [`digest_prefix`] for rows from index lines. The hashes are short, since the row itself is checked.
pub(crate) fn listed_digest_prefix(digest: &Digest, urlkey: Option<&str>) -> Vec<u8> {
    let mut key =
        Vec::with_capacity(ROW_KEY_START + urlkey.map_or(0, str::len) + 1 + TIME_BYTES + LOCATION_BYTES);
    key.extend_from_slice(LISTED_DIGEST_TAG);
    key.extend_from_slice(&xxh3_64(digest.as_str().as_bytes()).to_be_bytes()[..6]);
    if let Some(urlkey) = urlkey {
        key.extend_from_slice(&digest_rank(urlkey).to_be_bytes()[..2]);
    }
    key
}

pub(crate) fn id_prefix(id: RecordId) -> Vec<u8> {
    [b"i", &id.0[..]].concat()
}

pub(crate) fn segments_prefix(origin: RecordId) -> Vec<u8> {
    [b"s", &origin.0[..]].concat()
}

pub(crate) fn segment_prefix(segment: Segment) -> Vec<u8> {
    [&segments_prefix(segment.origin)[..], &segment.number.to_be_bytes()].concat()
}

pub(crate) const FETCH_TAG: &[u8] = b"l";

/// The line's length is in the key, so that reading the line needs no look at `layout`.
pub(crate) fn fetch(urlkey: &str, time: Timestamp, span: u64, location: Location) -> Vec<u8> {
    [FETCH_TAG, &time_prefix(urlkey, time), &(span as u32).to_be_bytes(), &location.key()].concat()
}

pub(crate) fn parse_fetch(key: &[u8]) -> Option<(String, Timestamp, u64, Location)> {
    let (rest, location) = key.strip_prefix(FETCH_TAG)?.split_last_chunk::<LOCATION_BYTES>()?;
    let (start, span) = rest.split_last_chunk()?;
    let row_key = [start, location].concat();
    let (urlkey, time, location) = parse_row(&row_key)?;
    Some((urlkey.to_owned(), time, u32::from_be_bytes(*span).into(), location))
}

pub(crate) const PROBLEM_TAG: &[u8] = b"p";
const CHUNK_TAG: &[u8] = b"\xff";

/// A key that ends in a location.
pub(crate) fn located(prefix: &[u8], location: Location) -> Vec<u8> {
    [prefix, &location.key()].concat()
}

pub(crate) fn chunk(location: Location, number: u32) -> Vec<u8> {
    [CHUNK_TAG, &location.key(), &number.to_be_bytes()].concat()
}

/// The location and the number of the chunk that a key of a byte family names.
pub(crate) fn parse_chunk(key: &[u8]) -> Option<(Location, u32)> {
    match key.strip_prefix(CHUNK_TAG).and_then(<[u8]>::split_last_chunk) {
        Some((location, number)) => Some((Location::ending(location)?, u32::from_be_bytes(*number))),
        None => Some((Location::ending(key)?, 0)),
    }
}

pub(crate) const BLOCK_TAG: &[u8] = b"\xfe";
pub(crate) const BODY_TAG: &[u8] = b"\xfd";

pub(crate) fn block(number: u64) -> Vec<u8> {
    [BLOCK_TAG, &number.to_be_bytes()].concat()
}

pub(crate) fn parse_block(key: &[u8]) -> Option<u64> {
    key.strip_prefix(BLOCK_TAG)?.try_into().ok().map(u64::from_be_bytes)
}

pub(crate) fn body(hash: &[u8; 32]) -> Vec<u8> {
    [BODY_TAG, hash].concat()
}

pub(crate) fn parse_body(key: &[u8]) -> Option<[u8; 32]> {
    key.strip_prefix(BODY_TAG)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_key_keeps_its_bytes() {
        let time = Timestamp::from_unix(-2, 3).unwrap();
        let place = Place { offset: 5, inner: Some(6) };
        let location = Location { file: 4, place };
        let key = position_key("a)/", time, location);
        assert_eq!(
            key,
            b"a)/\0\x7f\xff\xff\xff\xff\xff\xff\xfe\0\0\0\x03\0\0\0\x04\0\0\0\0\0\0\0\x05\0\0\0\0\0\0\0\x07"
        );
        assert_eq!(parse_row(&key), Some(("a)/", time, location)));
    }
}

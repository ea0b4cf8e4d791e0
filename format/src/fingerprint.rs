//! Hashes that recognise the same record in another file, so that a removed record is not ingested again.
//!
//! Stores keep these hashes, so changing what goes into them changes the disk format.

use xxhash_rust::xxh3::Xxh3Default;

use crate::crawl_log::{LogEvent, LogLine};
use crate::entry::{Entry, RecordId, Segment};
use crate::framing::{Codec, Framing};
use crate::head::RecordHead;

/// A hash of the fields that identify a record. It is the same under any compression, and holds no content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    fn of(parts: &[&[u8]]) -> Fingerprint {
        let mut hasher = Xxh3Default::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Fingerprint(hasher.digest128().to_be_bytes())
    }

    /// A capture's own fingerprint. The id is left out, since a conversion from ARC to WARC makes one up.
    pub fn of_capture(Entry { time, facts, .. }: &Entry) -> Fingerprint {
        let digest = facts.digest.as_ref().map_or("", |digest| digest.as_str());
        Fingerprint::of(&[&facts.url, &time.unix_seconds().to_be_bytes(), digest.as_bytes()])
    }

    /// The fingerprint of a line of a crawl log. It leaves out the last columns, which a growing log may still lack.
    pub fn of_fetch(line: &LogLine<'_>) -> Fingerprint {
        let (seconds, nanos) = (line.time.unix_seconds(), line.time.subsec_nanos());
        Fingerprint::of(&[&line.url, &seconds.to_be_bytes(), &nanos.to_be_bytes(), b"fetch"])
    }

    /// The fingerprints by which the line of a crawl log may refer to the capture that its fetch made.
    pub fn of_captures_by(line: &LogLine<'_>) -> impl Iterator<Item = Fingerprint> {
        let seconds = line.seconds_of_capture();
        let last = *seconds.end();
        // Only the ends of a long fetch are tried, since a line may claim any duration.
        let tried = if line.event == LogEvent::Fetch { 60 } else { usize::MAX };
        seconds.take(tried).chain([last]).map(|second| Fingerprint::for_logs(&line.url, second))
    }

    fn for_logs(url: &[u8], second: i64) -> Fingerprint {
        Fingerprint::of(&[url, &second.to_be_bytes(), b"", b"for logs"])
    }

    /// The fingerprint that matches a damaged copy of a capture, of which only the record's head can be read.
    pub fn of_head(Entry { time, facts, .. }: &Entry) -> Fingerprint {
        let id = facts.id.map(|id| id.0).unwrap_or_default();
        Fingerprint::of(&[&facts.url, &time.unix_seconds().to_be_bytes(), &id, b"head"])
    }

    /// A fingerprint that says that the capture with this one had the head of `entry`.
    pub fn with_head(self, entry: &Entry) -> Fingerprint {
        Fingerprint::of(&[&self.0, &Fingerprint::of_head(entry).0])
    }

    /// The fingerprint by which a removed capture is known in an index line that has no digest to compare.
    pub fn for_bare_lines(Entry { time, facts, .. }: &Entry) -> Fingerprint {
        Fingerprint::of(&[&facts.url, &time.unix_seconds().to_be_bytes(), b"", b"for lines"])
    }

    /// The reverse: the fingerprint by which a capture is known if it was removed as such a line, with its record out of reach.
    pub fn of_bare_line(Entry { time, facts, .. }: &Entry) -> Fingerprint {
        Fingerprint::of(&[&facts.url, &time.unix_seconds().to_be_bytes(), b"", b"of a line"])
    }

    /// Every fingerprint of a capture: its own, those of its head and its lines, and the one by which other records refer to it.
    pub fn all_of(entry: &Entry) -> impl Iterator<Item = Fingerprint> + use<> {
        let owner = entry.facts.id.map(|id| Fingerprint::of_owner(id, &entry.facts.url));
        let own = Fingerprint::of_capture(entry);
        let in_logs = Fingerprint::for_logs(&entry.facts.url, entry.time.unix_seconds());
        [own, Fingerprint::of_head(entry), own.with_head(entry), Fingerprint::for_bare_lines(entry), in_logs]
            .into_iter()
            .chain(owner)
    }

    /// The fingerprint by which request, metadata and continuation records refer to a capture. The URL is part of it,
    /// because some crawlers give many captures the same record id.
    fn of_owner(id: RecordId, url: &[u8]) -> Fingerprint {
        Fingerprint::of(&[&id.0, url])
    }
}

/// The capture that damaged bytes were meant to be, if the head at their start can still be read.
pub fn intended_capture(bytes: &[u8], framing: Framing) -> Option<Entry> {
    let mut start = vec![0; 16 << 10];
    let start = match framing {
        Framing::Plain => bytes,
        _ => {
            let step = Codec { framing, dictionary: None }.member_decoder().ok()?.step(bytes, &mut start);
            &start[..step.written]
        }
    };
    Entry::from_heads(&RecordHead::parse(start).ok()?, None).ok()?
}

/// What is known of a record that is not a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OtherRecord {
    /// For a continuation record, which segment of which capture it holds.
    pub segment: Option<Segment>,
    /// Its own fingerprint.
    pub fingerprint: Fingerprint,
    /// The capture that it names in WARC-Segment-Origin-ID or WARC-Concurrent-To.
    pub owner: Option<Fingerprint>,
}

impl OtherRecord {
    /// Describes the record with this head.
    pub fn of(head: &RecordHead) -> OtherRecord {
        let [kind, id, url, date] = ["warc-type", "warc-record-id", "warc-target-uri", "warc-date"]
            .map(|field| head.uri(field).unwrap_or_default());
        let segment = Segment::of(head);
        let owner =
            segment.map(|segment| segment.origin).or(head.uri("warc-concurrent-to").map(RecordId::of));
        OtherRecord {
            segment,
            fingerprint: Fingerprint::of(&[kind, id, url, date, &head.block_length.to_be_bytes(), b"other"]),
            owner: owner.map(|owner| Fingerprint::of_owner(owner, url)),
        }
    }
}

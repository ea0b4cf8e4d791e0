//! A capture's index entry, and how it is derived from the record's WARC and HTTP headers.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::digest::Digest;
use crate::head::RecordHead;
use crate::http::HttpHead;
use crate::surt::surt;
use crate::text::{excerpt, url_text, without_brackets};
use crate::time::{Period, Timestamp};

/// The kinds of record that count as captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CaptureType {
    /// A server's whole answer. ARC records are of this type.
    Response,
    /// Content without protocol headers.
    Resource,
    /// A note that the content was the same as in another capture.
    Revisit,
}

impl CaptureType {
    /// The WARC-Type.
    pub fn as_str(self) -> &'static str {
        match self {
            CaptureType::Response => "response",
            CaptureType::Resource => "resource",
            CaptureType::Revisit => "revisit",
        }
    }

    pub(crate) fn of(head: &RecordHead) -> Option<CaptureType> {
        [Self::Response, Self::Resource, Self::Revisit].into_iter().find(|kind| head.is(kind.as_str()))
    }
}

/// A WARC-Record-ID, hashed to a fixed size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(pub [u8; 16]);

/// How the WARC-Record-ID of a rebuilt record starts, and how its [`RecordId`] then does.
pub(crate) const REBUILT_ID_START: &str = "urn:warcstore:rebuilt:";
const REBUILT_MARK: &[u8; 8] = b"rebuilt\0";

impl RecordId {
    /// Whether it is that of a record which was rebuilt from an archive's replay, and so is not the crawler's.
    pub fn is_rebuilt(self) -> bool {
        self.0.starts_with(REBUILT_MARK)
    }

    /// Hashes a record id, which may be written with or without angle brackets.
    pub fn of(uri: &[u8]) -> RecordId {
        let uri = without_brackets(uri);
        let mut hash = xxh3_128(uri).to_be_bytes();
        if uri.starts_with(REBUILT_ID_START.as_bytes()) {
            hash[..REBUILT_MARK.len()].copy_from_slice(REBUILT_MARK);
        }
        RecordId(hash)
    }
}

/// How a revisit names its original, apart from its digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// WARC-Refers-To.
    pub id: Option<RecordId>,
    /// The SURT key of WARC-Refers-To-Target-URI.
    pub urlkey: Option<String>,
    /// WARC-Refers-To-Date.
    pub time: Option<Timestamp>,
    /// The server said "not modified", so the revisit's digest may be that of its own empty payload.
    pub not_modified: bool,
}

/// The indexed facts of one capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The URL as the record spells it.
    pub url: Vec<u8>,
    /// The record's type.
    pub capture_type: CaptureType,
    /// The HTTP status.
    pub status: Option<u16>,
    /// The MIME type that the record itself declares.
    pub mime: Option<String>,
    /// The payload's digest, as declared or else as computed.
    pub digest: Option<Digest>,
    /// Where a 3xx response points, as written.
    pub redirect: Option<String>,
    /// The record's length, as a CDX index gives it.
    pub length: u64,
    /// The record's own id.
    pub id: Option<RecordId>,
    /// For a revisit, how it names its original capture.
    pub reference: Option<Box<Reference>>,
    /// Whether the block continues in `continuation` records.
    pub is_segmented: bool,
}

/// A capture as it is sorted and filtered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The URL in SURT form.
    pub urlkey: String,
    /// When the capture was made.
    pub time: Timestamp,
    /// The other indexed fields.
    pub facts: Facts,
}

impl Entry {
    /// Builds a capture's entry, with a length of 0. Other records give `None`, and a bad header gives the reason.
    pub fn from_heads(head: &RecordHead, http: Option<&HttpHead>) -> Result<Option<Entry>, String> {
        let Some(capture_type) = CaptureType::of(head) else { return Ok(None) };
        let url = head.uri("warc-target-uri").ok_or("the record has no WARC-Target-URI")?;
        let date = head.headers.get("warc-date").ok_or("the record has no WARC-Date")?;
        let period = Period::parse(date).map_err(|_| format!("the date {} is impossible", excerpt(date)))?;
        let is_revisit = capture_type == CaptureType::Revisit;
        let status = http.and_then(|http| http.status);
        let is_resource = capture_type == CaptureType::Resource;
        let mime = match http {
            Some(http) => http.mime(),
            None if is_revisit => None,
            None => head.mime().filter(|mime| is_resource || mime != "application/http"),
        };
        let is_redirect = matches!(status, Some(300..=399));
        let location = http.and_then(|http| http.headers.get("location")).filter(|url| !url.is_empty());
        let facts = Facts {
            url: url.to_vec(),
            capture_type,
            status,
            mime,
            digest: head.digest("warc-payload-digest"),
            redirect: location.filter(|_| is_redirect).map(|url| url_text(url).into_owned()),
            length: 0,
            id: head.uri("warc-record-id").map(RecordId::of),
            reference: is_revisit.then(|| Box::new(reference(head))),
            is_segmented: head.number("warc-segment-number") == Some(1),
        };
        Ok(Some(Entry { urlkey: surt(url), time: period.start(), facts }))
    }
}

fn reference(head: &RecordHead) -> Reference {
    let as_http_date = |date| Timestamp::from_http_date(str::from_utf8(date).ok()?);
    let time_of = |date| Period::parse(date).map(Period::start).ok().or_else(|| as_http_date(date));
    Reference {
        id: head.uri("warc-refers-to").map(RecordId::of),
        urlkey: head.uri("warc-refers-to-target-uri").map(surt),
        time: head.headers.get("warc-refers-to-date").and_then(time_of),
        not_modified: head.uri("warc-profile").is_some_and(|uri| uri.ends_with(b"server-not-modified")),
    }
}

/// Which part of which capture a continuation record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The id of the capture's first record.
    pub origin: RecordId,
    /// The WARC-Segment-Number. Continuation records start at 2.
    pub number: u64,
}

impl Segment {
    pub(crate) fn of(head: &RecordHead) -> Option<Segment> {
        let origin = head.uri("warc-segment-origin-id").filter(|_| head.is("continuation"))?;
        Some(Segment { origin: RecordId::of(origin), number: head.number("warc-segment-number")? })
    }
}

//! Rebuilding a capture's record from what a Wayback Machine replays.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use url::Url;
use warcstore_format::digest::{Algorithm, Digest, Hasher};
use warcstore_format::limits::IN_MEMORY_BYTES;
use warcstore_format::new_record::NewRecord;
use warcstore_format::text::{header_text, url_text};
use warcstore_format::{
    CaptureType, Data, Entry, Error, Headers, Problem, RangeReader, ReadAt, Result, Timestamp, body,
    browser_url,
};

use super::{CdxServer, IsInterrupted};
use crate::answer::{Answer, Kept, Wanted};

const ORIGINAL: &str = "x-archive-orig-";
/// These said how the body travelled then, which need not be how it is held now. They keep their prefix if they are no longer true.
const OF_TRANSPORT: [&str; 3] = ["content-length", "transfer-encoding", "content-encoding"];

/// A capture as an archive has replayed it.
pub struct Rebuilt {
    /// Where it was asked for.
    source: String,
    http_head: Vec<u8>,
    payload: Payload,
}

struct Payload {
    bytes: Arc<dyn ReadAt>,
    encoding: Option<Vec<u8>>,
    digest: Digest,
}

impl Payload {
    fn new(bytes: Arc<dyn ReadAt>, encoding: Option<&[u8]>, algorithm: Algorithm) -> io::Result<Payload> {
        let mut hasher = Hasher::new(algorithm);
        io::copy(&mut RangeReader::new(Arc::clone(&bytes), 0..u64::MAX), &mut hasher)?;
        Ok(Payload { bytes, encoding: encoding.map(<[u8]>::to_vec), digest: hasher.finish() })
    }

    /// An archive may compress a body on its way. Only the listed digest can tell that from the site's own compression.
    fn of(answer: &Answer, listed: Option<&Digest>) -> io::Result<Payload> {
        let algorithm = listed.and_then(Digest::algorithm).unwrap_or(Algorithm::Sha1);
        let received = Payload::new(Arc::clone(&answer.body), answer.header("content-encoding"), algorithm)?;
        let Some(encoding) =
            received.encoding.as_deref().filter(|_| listed.is_some_and(|listed| *listed != received.digest))
        else {
            return Ok(received);
        };
        let decode = || {
            let encoding = header_text(encoding);
            let headers = Headers::from_iter([("content-encoding", &*encoding)]);
            let ignore: body::OnCutShort = Arc::new(|| {});
            let decoded = body::decode(
                Data::Streamed(Box::new(answer.reader())),
                answer.body.size(),
                &headers,
                &ignore,
            )?;
            let mut kept = Kept::new();
            io::copy(&mut decoded.into_stream(), kept.writer())?;
            Payload::new(kept.finish()?, None, algorithm)
        };
        Ok(decode().ok().filter(|decoded| Some(&decoded.digest) == listed).unwrap_or(received))
    }
}

impl CdxServer {
    /// The very capture that a line lists. If the archive gives anything else, that is an [`Error::Damaged`].
    pub fn replay(&self, listed: &Entry, is_interrupted: IsInterrupted<'_>) -> Result<Rebuilt> {
        let original = url_text(&listed.facts.url);
        let refusal = |reason: String| {
            Error::Damaged(Problem::new(format!("{original} at {}", listed.time), None, reason))
        };
        let url = self
            .replay_url(&original, listed.time)
            .ok_or_else(|| refusal("it has no address in the archive".to_owned()))?;
        let answer = self.ask(url.clone(), Wanted::Replay, is_interrupted)?;
        let Some(time) = answer.header("memento-datetime") else {
            return Err(refusal(match answer.status {
                300..=399 => {
                    "the archive lists it, but offers a capture of another time in its place".to_owned()
                }
                status => format!("the archive lists it, but does not give it (it answered {status})"),
            }));
        };
        if Timestamp::from_http_date(&header_text(time)).map(Timestamp::unix_seconds)
            != Some(listed.time.unix_seconds())
        {
            return Err(refusal("the archive gave a capture of another time".to_owned()));
        }
        let payload = Payload::of(&answer, listed.facts.digest.as_ref()).map_err(Error::temporary)?;
        let is_proven = listed.facts.digest.as_ref() == Some(&payload.digest);
        let is_redirect = (300..400).contains(&answer.status);
        // Other URLs with the same key may have been captured in the same second.
        let has_same_url =
            true_url(&answer).is_none_or(|found| browser_url(&found) == browser_url(&original));
        let has_same_status = listed.facts.status.is_none_or(|status| status == answer.status);
        let is_the_one = if has_same_url {
            has_same_status || is_proven
        } else {
            has_same_status && is_proven && !is_redirect
        };
        if !is_the_one {
            return Err(refusal("the archive gave another capture of the same second".to_owned()));
        }
        let mut source = url;
        let _ = (source.set_username(""), source.set_password(None));
        Ok(Rebuilt { source: source.into(), http_head: http_head(&answer, &payload), payload })
    }

    fn replay_url(&self, original: &str, time: Timestamp) -> Option<Url> {
        let root = &self.replay.as_ref()?[..url::Position::AfterPath];
        // A browser's form of the URL has no `..` that could lead out of the replay's path.
        let mut original = browser_url(original).filter(Url::has_host)?;
        original.set_fragment(None);
        Url::parse(&format!("{root}/{time}id_/{original}")).ok()
    }
}

/// The URL that the archive says a capture is of.
fn true_url(answer: &Answer) -> Option<String> {
    let links = header_text(answer.header("link")?);
    let (before, _) = links.split_once(">; rel=\"original\"")?;
    before.rsplit_once('<').map(|(_, url)| url.to_owned())
}

/// A redirect's target without the archive's own `/web/TIMEid_/` before it.
fn unrewritten(location: &[u8]) -> &[u8] {
    let is_end = |at: &usize| {
        location[*at..].starts_with(b"id_/") && location[..*at].last().is_some_and(u8::is_ascii_digit)
    };
    (0..location.len()).find(is_end).map_or(location, |at| &location[at + "id_/".len()..])
}

fn http_head(answer: &Answer, payload: &Payload) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {} {}\r\n", answer.status, reason_for(answer.status)).into_bytes();
    let mut add = |name: &str, value: &[u8]| head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
    let length = payload.bytes.size().to_string();
    let has_original = |name: &str| answer.header(&format!("{ORIGINAL}{name}")).is_some();
    for (name, value) in &answer.headers {
        match name.strip_prefix(ORIGINAL) {
            Some("content-length") if value == length.as_bytes() => {}
            Some("content-encoding") if Some(value) == payload.encoding.as_ref() => {}
            Some(original) if OF_TRANSPORT.contains(&original) => add(name, value),
            Some(original) => add(original, value),
            None if name == "content-type" && !has_original(name) => add(name, value),
            None if name == "location" && !has_original(name) => add(name, unrewritten(value)),
            None => {}
        }
    }
    if let Some(encoding) = &payload.encoding {
        add("content-encoding", encoding);
    }
    add("content-length", length.as_bytes());
    head.extend(b"\r\n");
    head
}

/// Replay does not keep the site's own words, and some readers want a word there.
fn reason_for(status: u16) -> &'static str {
    match status {
        200..=299 => "OK",
        300..=399 => "Redirect",
        _ => "Error",
    }
}

impl Rebuilt {
    /// The WARC record for a line of the listing. That of a revisit has the headers alone.
    pub fn record(&self, listed: &Entry) -> io::Result<Data> {
        let is_revisit = listed.facts.capture_type == CaptureType::Revisit;
        let record_type = if is_revisit { "revisit" } else { "response" };
        let mut head =
            NewRecord::rebuilt(record_type, &listed.facts.url, listed.time, &self.source, "from replay");
        let mut length = self.payload.bytes.size();
        let other_digest = listed.facts.digest.as_ref().filter(|listed| **listed != self.payload.digest);
        if is_revisit {
            length = 0;
            head = head.identical_payload(other_digest.unwrap_or(&self.payload.digest).as_str());
        } else {
            head = head.with("WARC-Payload-Digest", self.payload.digest.as_str());
            head = head.with_some("WARCSTORE-Listed-Digest", other_digest.map(Digest::as_str));
        }
        let heads = [head.into_head(self.http_head.len() as u64 + length), self.http_head.clone()].concat();
        let payload = RangeReader::new(Arc::clone(&self.payload.bytes), 0..length);
        Data::Streamed(Box::new(Cursor::new(heads).chain(payload).chain(&b"\r\n\r\n"[..])))
            .load(IN_MEMORY_BYTES)
    }
}

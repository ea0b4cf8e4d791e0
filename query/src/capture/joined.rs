//! A file that a browser fetched in ranges, as it does a video, put together again from those 206 responses.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warcstore_format::body::{self, OnCutShort};
use warcstore_format::digest::{Algorithm, Hasher};
use warcstore_format::text::header_text;
use warcstore_format::{Data, Error, Headers, Result, Stream};
use warcstore_store::Direction;

use super::{Capture, CaptureMemory, CaptureRecords, CaptureResponse, ContentRange};
use crate::source::{Row, Rows};

/// The ranges of one file are looked for within this many seconds of each other, and this many captures on either side.
const SECONDS_APART: i64 = 24 * 60 * 60;
const CAPTURES_APART: usize = 10_000;

/// What tells one version of a file from another.
#[derive(PartialEq)]
struct Version {
    size: u64,
    etag: Option<Vec<u8>>,
    last_modified: Option<Vec<u8>>,
    /// The header that declares its compression, if it has any. Its ranges then count compressed bytes.
    compression: Option<String>,
}

/// A capture, and the bytes of the file that it holds.
struct Part {
    capture: Capture,
    bytes: Range<u64>,
    is_compressed: bool,
}

impl Part {
    /// Returns `None` unless the capture holds a range of a file.
    fn of(capture: &Capture) -> Result<Option<(Part, Version)>> {
        if capture.status() != Some(206) || capture.is_blocked() {
            return Ok(None);
        }
        let headers = capture.http_headers()?.unwrap_or_default();
        let Some(range) = ContentRange::of(capture)? else { return Ok(None) };
        let compression = headers.get("content-encoding").map(|name| header_text(name).to_ascii_lowercase());
        let compression = compression.filter(|name| body::is_encoded(&declaring("content-encoding", name)));
        let is_compressed = compression.is_some();
        // A player often leaves a response before its end, so the body may be shorter than its header says.
        let length = if is_compressed {
            let copied = io::copy(&mut still_compressed(capture)?, &mut io::sink());
            copied.map_err(|error| capture.body_failure(error))?
        } else if let Some(length) = capture.evident_length()? {
            length
        } else {
            let length = capture.measure(|body| body.len().into(), |(length, _)| (*length).into())?;
            length.as_u64().unwrap_or(0)
        };
        let version = Version {
            size: range.size,
            etag: headers.get("etag").map(<[u8]>::to_vec),
            last_modified: headers.get("last-modified").map(<[u8]>::to_vec),
            compression,
        };
        let bytes = range.bytes.start..range.bytes.end.min(range.bytes.start.saturating_add(length));
        Ok(Some((Part { capture: capture.unread(), bytes, is_compressed }, version)))
    }

    fn unread(&self) -> Part {
        Part { capture: self.capture.unread(), bytes: self.bytes.clone(), is_compressed: self.is_compressed }
    }

    fn agrees_with(&self, next: &Part) -> io::Result<bool> {
        let shared = self.bytes.start.max(next.bytes.start)..self.bytes.end;
        if shared.is_empty() {
            return Ok(true);
        }
        let digest_in = |part: &Part| {
            let mut hasher = Hasher::new(Algorithm::Sha1);
            io::copy(&mut part.read(shared.clone())?, &mut hasher).map(|_| hasher.finish())
        };
        Ok(digest_in(self)? == digest_in(next)?)
    }

    /// Some of the file's bytes, which it must hold.
    fn read(&self, bytes: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        let mut body: Stream = if self.is_compressed {
            still_compressed(&self.capture)?
        } else {
            self.capture.body_stream()?.ok_or(io::ErrorKind::UnexpectedEof)?
        };
        io::copy(&mut (&mut body).take(bytes.start - self.bytes.start), &mut io::sink())?;
        Ok(Box::new(body.take(bytes.end - bytes.start)))
    }
}

fn declaring(header: &str, encoding: &str) -> Headers {
    [(header, encoding)].into_iter().collect()
}

/// A capture's payload without its chunking. One range of a compressed file cannot be decompressed by itself.
fn still_compressed(capture: &Capture) -> Result<Stream> {
    let headers = capture.http_headers()?.unwrap_or_default();
    let chunking =
        declaring("transfer-encoding", &header_text(headers.get("transfer-encoding").unwrap_or_default()));
    let on_cut_short: OnCutShort = Arc::new(|| {});
    let record = capture.record()?;
    let length = record.head.block_length;
    let payload = body::decode(record.into_payload(), length, &chunking, &on_cut_short);
    Ok(payload.map_err(|error| capture.body_failure(error))?.into_stream())
}

/// The whole of a file that was captured in ranges. It reads as the file's bytes.
pub struct JoinedFile {
    size: u64,
    bytes: Stream,
}

impl JoinedFile {
    /// The file's size.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// It decompresses the file once to learn its size. Returns `None` if the ranges turn out not to make a whole.
    fn decompressed(ranges: Ranges, compression: &str) -> io::Result<Option<JoinedFile>> {
        let headers = declaring("content-encoding", compression);
        let is_cut_short = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_cut_short);
        let on_cut_short: OnCutShort = Arc::new(move || flag.store(true, Ordering::Relaxed));
        let open = || {
            let again = Ranges::of(ranges.parts.iter().map(Part::unread).collect(), ranges.size);
            body::decode(Data::Streamed(Box::new(again)), ranges.size, &headers, &on_cut_short)
                .map(Data::into_stream)
        };
        match open().and_then(|mut bytes| io::copy(&mut bytes, &mut io::sink())) {
            Ok(_) if is_cut_short.load(Ordering::Relaxed) => Ok(None),
            Ok(size) => Ok(Some(JoinedFile { size, bytes: open()? })),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Read for JoinedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

/// Parts that cover a file, which read as its bytes.
struct Ranges {
    size: u64,
    /// What is left to read. Each part holds the byte after those that the parts before it give.
    parts: VecDeque<Part>,
    position: u64,
    current: Option<Stream>,
}

impl Ranges {
    fn of(parts: VecDeque<Part>, size: u64) -> Ranges {
        Ranges { size, parts, position: 0, current: None }
    }

    /// Returns `None` if the parts leave a gap. Where they overlap, the earlier in the list is taken.
    fn covered_by(mut found: Vec<Part>, size: u64) -> Option<Ranges> {
        let mut parts = VecDeque::new();
        let mut end = 0;
        while end < size {
            let part = found.remove(found.iter().position(|part| part.bytes.contains(&end))?);
            end = part.bytes.end;
            parts.push_back(part);
        }
        Some(Ranges::of(parts, size))
    }

    /// Opens the part that holds the next byte.
    fn open_part(&mut self) -> io::Result<Box<dyn Read + Send>> {
        while self.parts.pop_front_if(|part| part.bytes.end <= self.position).is_some() {}
        let part = self.parts.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
        part.read(self.position..part.bytes.end)
    }
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.position < self.size && !buffer.is_empty() {
            if let Some(current) = &mut self.current
                && let count @ 1.. = current.read(buffer)?
            {
                self.position += count as u64;
                return Ok(count);
            }
            self.current = None;
            if self.parts.front().is_some_and(|next| next.bytes.start > self.position) {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.current = Some(self.open_part()?);
        }
        Ok(0)
    }
}

impl Capture {
    /// If it holds only a range of a file, and other ranges of that version from within a day hold the rest, the whole file.
    pub fn joined_file(&self) -> Result<Option<JoinedFile>> {
        let Some((own, version)) = Part::of(self)? else { return Ok(None) };
        if own.bytes == (0..version.size) {
            return Ok(None);
        }
        let mut found = vec![own];
        for row in self.other_ranges()? {
            match Part::of(&Capture::new(row, &self.context)) {
                Ok(Some((part, its_version))) if its_version == version => found.push(part),
                Ok(_) | Err(Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let Some(mut ranges) = Ranges::covered_by(found, version.size) else { return Ok(None) };
        // With nothing but the size to tell two versions apart, the bytes that two ranges share must agree.
        if version.etag.is_none() && version.last_modified.is_none() {
            for pair in ranges.parts.make_contiguous().windows(2) {
                if !pair[0].agrees_with(&pair[1]).map_err(|error| self.body_failure(error))? {
                    return Ok(None);
                }
            }
        }
        match &version.compression {
            None => Ok(Some(JoinedFile { size: version.size, bytes: Box::new(ranges) })),
            Some(name) => JoinedFile::decompressed(ranges, name).map_err(|error| self.body_failure(error)),
        }
    }

    /// The other 206 responses of this very URL, the nearest in time first.
    fn other_ranges(&self) -> Result<Vec<Row>> {
        let second = self.time().unix_seconds();
        let before = Rows::of_key(
            self.catalog(),
            self.urlkey(),
            second - SECONDS_APART..=second - 1,
            Direction::Backward,
        );
        let after =
            Rows::of_key(self.catalog(), self.urlkey(), second..=second + SECONDS_APART, Direction::Forward);
        let mut rows = Vec::new();
        for row in before.take(CAPTURES_APART).chain(after.take(CAPTURES_APART)) {
            let row = row?;
            let row = if row.is_partial { self.catalog().complete(row)? } else { Some(row) };
            rows.extend(row.filter(|row| {
                row.facts.status == Some(206)
                    && row.facts.url == self.row.facts.url
                    && row.identity() != self.row.identity()
            }));
        }
        rows.sort_by_key(|row| row.time.unix_seconds().abs_diff(second));
        Ok(rows)
    }
}

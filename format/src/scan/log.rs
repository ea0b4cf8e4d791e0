//! Cutting a crawl log into a piece for each line.

use std::io;
use std::ops::Range;

use warcstore_common::Place;

use super::decoded::Decoded;
use super::region::{LogKind, Region, RegionKind};
use super::{Content, LoggedFetch, Piece, Shared};
use crate::crawl_log::{LogLine, starts_stack_trace};
use crate::fingerprint::Fingerprint;
use crate::framing::{Codec, Framing};
use crate::lines::{MAX_LINE_BYTES, content_of, is_ended, line_end};
use crate::surt::surt;
use crate::window::{FileWindow, ReadAt, Window};

/// A file is a log if one of its first lines is sound.
const TELLING_LINES: usize = 10;
const TELLING_BYTES: usize = 64 << 10;

/// The whole file as a region, if it is a crawl log.
pub(super) fn recognise(source: &dyn ReadAt) -> io::Result<Option<Region>> {
    let whole = 0..source.size();
    let mut raw = FileWindow::new(source, source.size());
    let codec = Codec { framing: Framing::of(raw.at(0, 8)?), dictionary: None };
    let mut decoded = Decoded::new(source, whole.clone(), &codec);
    let window: &mut dyn Window = if codec.framing == Framing::Plain { &mut raw } else { &mut decoded };
    let start = window.at(0, TELLING_BYTES)?;
    let kind = kind_of(&start[..start.len().min(TELLING_BYTES)]);
    Ok(kind.map(|kind| Region { kind, ..Region::warc(whole, codec.framing) }))
}

fn kind_of(start: &[u8]) -> Option<RegionKind> {
    let (text, encoding, _) = encoding_rs::UTF_8.decode(start);
    let mut lines =
        text.split(['\n', '\r']).filter_map(|line| content_of(line.as_bytes())).take(TELLING_LINES + 1);
    lines.by_ref().take(TELLING_LINES).find(|line| LogLine::parse(line).is_ok())?;
    Some(if encoding != encoding_rs::UTF_8 {
        RegionKind::Unreadable(
            "this crawl log is in UTF-16; save it as UTF-8, as its crawler wrote it".to_owned(),
        )
    } else if lines.next().is_some_and(starts_stack_trace) {
        RegionKind::Log(LogKind::Errors)
    } else {
        RegionKind::Log(LogKind::Crawl)
    })
}

/// What the line at `start` holds, and where it ends.
pub(super) fn line_at(window: &mut dyn Window, start: u64, kind: LogKind) -> io::Result<(Content, u64)> {
    let end = line_end(window, start, u64::MAX)?;
    if end - start > MAX_LINE_BYTES as u64 {
        return Ok((Content::damage("this line of the crawl log is longer than 1 MiB", false), end));
    }
    let length = (end - start) as usize;
    let line = window.at(start, length)?.get(..length).unwrap_or_default();
    let content = match LogLine::parse(line) {
        _ if kind == LogKind::Errors && is_ended(line) => Content::Filler,
        _ if kind == LogKind::Errors => {
            Content::damage("the last line of the log of errors is cut off", true)
        }
        Ok(Some(line)) => Content::Fetch(LoggedFetch {
            urlkey: surt(&line.url),
            time: line.time,
            fingerprint: Fingerprint::of_fetch(&line),
        }),
        Ok(None) => Content::Filler,
        Err(_) if !is_ended(line) => Content::damage("the last line of the crawl log is cut off", true),
        Err(reason) => Content::damage(reason, false),
    };
    Ok((content, end))
}

/// The first line that starts within a range, which is not at the start of the file.
pub(super) fn next_start(window: &mut dyn Window, range: Range<u64>) -> io::Result<Option<u64>> {
    Ok(Some(line_end(window, range.start - 1, range.end)?).filter(|&start| start < range.end))
}

/// The compressed lines from `start` on, up to the first member that ends with a line.
pub(super) fn shared_at(source: &dyn ReadAt, region: &Region, start: u64) -> io::Result<(Content, u64)> {
    let mut decoded = Decoded::new(source, start..region.range.end, &region.codec);
    let mut end = 0;
    loop {
        end = line_end(&mut decoded, end, u64::MAX)?;
        if decoded.at(end, 1)?.is_empty() {
            let verified = decoded.verified;
            let damage = decoded.fault.map(|fault| fault.damage);
            return Ok((Content::Shared(Shared { damage, verified }), region.range.end));
        } else if let Some(boundary) = decoded.boundary_in(end..=end) {
            return Ok((Content::Shared(Shared { damage: None, verified: end }), boundary.raw));
        }
    }
}

/// The piece at an offset of a shared piece's decompressed bytes, unless they end there or cannot be trusted.
pub(super) fn inner_line(
    decoded: &mut Decoded<'_>,
    shared: &Shared,
    place: Place,
    kind: LogKind,
) -> io::Result<Option<Piece>> {
    let start = place.inner.unwrap_or(0);
    let (content, end) = line_at(decoded, start, kind)?;
    let span = end - start;
    let is_held = span <= MAX_LINE_BYTES as u64;
    let bytes = if is_held {
        decoded.at(start, span as usize)?.get(..span as usize).map(<[u8]>::to_vec)
    } else {
        None
    };
    let is_whole = bytes.as_ref().is_none_or(|bytes| is_ended(bytes));
    let is_trusted =
        shared.damage.as_ref().is_none_or(|damage| is_whole && (damage.is_cut_off || end <= shared.verified));
    Ok((span > 0 && is_trusted).then_some(Piece { place, span, framing: Framing::Plain, content, bytes }))
}

//! Cutting a crawl log into a piece for each line.

use std::io;
use std::ops::Range;

use warcstore_common::Place;

use super::decoded::Decoded;
use super::region::{Region, RegionKind};
use super::{Content, LoggedFetch, Piece, Shared};
use crate::crawl_log::LogLine;
use crate::fingerprint::Fingerprint;
use crate::framing::{Codec, Framing};
use crate::limits::MAX_HEAD_BYTES;
use crate::surt::surt;
use crate::window::{FileWindow, ReadAt, Window};

/// A file is a log if one of its first lines is sound.
const TELLING_LINES: usize = 10;

/// Where the line at `start` ends, after its line feed. The search gives up at `limit`.
fn line_end(window: &mut dyn Window, start: u64, limit: u64) -> io::Result<u64> {
    Ok(window.find(start..limit, b"\n")?.map_or_else(|end| end, |feed| feed + 1))
}

/// The whole file as a region, if it is a crawl log.
pub(super) fn recognise(source: &dyn ReadAt) -> io::Result<Option<Region>> {
    let (whole, mut raw) = (0..source.size(), FileWindow::new(source, source.size()));
    let codec = Codec { framing: Framing::of(raw.at(0, 8)?), dictionary: None };
    let mut decoded = Decoded::new(source, whole.clone(), &codec);
    let window: &mut dyn Window = if codec.framing == Framing::Plain { &mut raw } else { &mut decoded };
    let mut lines = window.at(0, 64 << 10)?.split(|&byte| byte == b'\n').take(TELLING_LINES);
    let is_log = lines.any(|line| LogLine::parse(line).is_ok());
    Ok(is_log.then(|| Region { kind: RegionKind::Log, ..Region::warc(whole, codec.framing) }))
}

/// What the line at `start` holds, and where it ends.
pub(super) fn line_at(window: &mut dyn Window, start: u64) -> io::Result<(Content, u64)> {
    let end = line_end(window, start, u64::MAX)?;
    if end - start > MAX_HEAD_BYTES as u64 {
        return Ok((Content::damage("this line of the crawl log is longer than 1 MiB", false), end));
    }
    let length = (end - start) as usize;
    let line = window.at(start, length)?.get(..length).unwrap_or_default();
    let content = match LogLine::parse(line) {
        Ok(line) => {
            let (urlkey, fingerprint) = (surt(line.url), Fingerprint::of_fetch(&line));
            Content::Fetch(LoggedFetch { urlkey, time: line.time, fingerprint })
        }
        Err(_) if line.trim_ascii().is_empty() => Content::Filler,
        Err(_) if !line.ends_with(b"\n") => {
            Content::damage("the last line of the crawl log is cut off", true)
        }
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
    let (mut decoded, mut end) = (Decoded::new(source, start..region.range.end, &region.codec), 0);
    loop {
        end = line_end(&mut decoded, end, u64::MAX)?;
        if decoded.at(end, 1)?.is_empty() {
            let (verified, damage) = (decoded.verified, decoded.fault.map(|fault| fault.damage));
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
) -> io::Result<Option<Piece>> {
    let start = place.inner.unwrap_or(0);
    let (content, end) = line_at(decoded, start)?;
    let span = end - start;
    let is_held = span <= MAX_HEAD_BYTES as u64;
    let bytes = if is_held {
        decoded.at(start, span as usize)?.get(..span as usize).map(<[u8]>::to_vec)
    } else {
        None
    };
    let is_whole = bytes.as_ref().is_none_or(|bytes| bytes.ends_with(b"\n"));
    let is_trusted =
        shared.damage.as_ref().is_none_or(|damage| is_whole && (damage.is_cut_off || end <= shared.verified));
    Ok((span > 0 && is_trusted).then_some(Piece { place, span, framing: Framing::Plain, content, bytes }))
}

//! Finding the next record in uncompressed bytes, and deciding whether it is sound.

mod resync;

pub(super) use resync::find_head;

use std::io;
use std::ops::Range;

use super::Content;
use crate::digest::{Algorithm, Digest, Hasher};
use crate::entry::{CaptureType, Entry};
use crate::fingerprint::OtherRecord;
use crate::head::{Dialect, RecordHead, starts_warc_record};
use crate::headers::HeadError;
use crate::http::HttpHead;
use crate::limits::IN_MEMORY_BYTES;
use crate::window::Window;
use resync::Suspect;

/// Nearly every head fits in this, and a longer one is tried again with more.
const FIRST_HEAD_BYTES: usize = 2048;

/// How to read one run of records.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// The kind of record to look for after damage.
    pub dialect: Dialect,
    /// Whether to check every WARC-Block-Digest, as is needed where no compression checksum covers the bytes.
    pub check_digests: bool,
}

/// A record, padding or damage that was found in uncompressed bytes.
pub(super) struct Item {
    pub content: Content,
    /// From the end of the block to the end of the line ends after it.
    pub trailer: Range<u64>,
    /// It starts with a well-formed head.
    pub has_head: bool,
    /// Its block was found to match its digest.
    pub is_verified: bool,
}

impl Item {
    pub fn end(&self) -> u64 {
        self.trailer.end
    }

    fn headless(content: Content, trailer: Range<u64>) -> Item {
        Item { content, trailer, has_head: false, is_verified: false }
    }
}

pub(super) fn is_padding(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n' | 0)
}

/// The item at `start`, or nothing at the end of the bytes.
pub(super) fn item_at(window: &mut dyn Window, start: u64, rules: Rules) -> io::Result<Option<Item>> {
    let padding_end = window.skip_while(start, is_padding)?;
    if padding_end > start {
        return Ok(Some(Item::headless(Content::Filler, start + 1..padding_end)));
    }
    if window.at(start, 1)?.is_empty() {
        return Ok(None);
    }
    let reason = match head_at(window, start)? {
        Ok(head) => return record_item(window, start, &head, rules).map(Some),
        Err(HeadError::Incomplete) => "the record is cut off in its header".to_owned(),
        Err(HeadError::Invalid(reason)) => reason,
    };
    let end = resync::next_record(window, start, None, rules.dialect)?;
    let is_cut_off = window.at(end, 1)?.is_empty();
    Ok(Some(Item::headless(Content::damage(reason, is_cut_off), end..end)))
}

pub(super) fn head_at(window: &mut dyn Window, start: u64) -> io::Result<Result<RecordHead, HeadError>> {
    let mut want = FIRST_HEAD_BYTES;
    loop {
        let bytes = window.at(start, want)?;
        match RecordHead::parse(bytes) {
            Err(HeadError::Incomplete) if bytes.len() >= want => want = bytes.len() * 4,
            parsed => return Ok(parsed),
        }
    }
}

pub(super) fn http_at(
    window: &mut dyn Window,
    head: &RecordHead,
    block_start: u64,
) -> io::Result<Result<Option<HttpHead>, HeadError>> {
    let mut want = FIRST_HEAD_BYTES;
    loop {
        let bytes = window.at(block_start, want)?;
        let is_whole = bytes.len() as u64 >= head.block_length || bytes.len() < want;
        match head.parse_http(&bytes[..head.block_length.min(bytes.len() as u64) as usize], is_whole) {
            Err(HeadError::Incomplete) if !is_whole => want = bytes.len() * 4,
            parsed => return Ok(parsed),
        }
    }
}

/// What comes after a block, which is the only evidence that its declared length is right.
pub(super) struct Ending {
    /// Past the trailer and any padding.
    pub next: u64,
    /// How many trailers the line ends after the block amount to. A trailer has two line feeds in WARC, one in ARC.
    pub trailers: u64,
    /// The trailer is exactly the prescribed one.
    pub is_standard: bool,
    /// A record follows, or the bytes end.
    pub is_followed: bool,
}

/// Looks past the end of a block. Gives nothing if the bytes end before the block does.
pub(super) fn ending_at(
    window: &mut dyn Window,
    block_end: u64,
    dialect: Dialect,
) -> io::Result<Option<Ending>> {
    let Some((&last, after)) = window.at(block_end - 1, 17)?.split_first() else { return Ok(None) };
    let line_ends = &after[..after.iter().take(16).take_while(|byte| b"\r\n".contains(byte)).count()];
    let line_feeds = line_ends.iter().filter(|&&byte| byte == b'\n').count() as u64;
    let (is_standard, trailers) = match dialect {
        Dialect::Warc => (line_ends == b"\r\n\r\n", line_feeds / 2),
        Dialect::Arc => (line_ends == b"\n", line_feeds),
    };
    // Zeros straight after a block are what a crash leaves of a record, so they do not pass as padding.
    let next = if line_ends.is_empty() { block_end } else { window.skip_while(block_end, is_padding)? };
    let following = window.at(next, 16)?;
    // An ARC line still parses if too long a block took its first letters, so check that it really starts here.
    let starts_line = next > block_end || last == b'\n' || following.starts_with(b"http");
    let is_followed = following.is_empty()
        || starts_warc_record(following)
        || (starts_line && head_at(window, next)?.is_ok());
    Ok(Some(Ending { next, trailers, is_standard, is_followed }))
}

fn record_item(window: &mut dyn Window, start: u64, head: &RecordHead, rules: Rules) -> io::Result<Item> {
    let block = start + head.length as u64..start + head.length as u64 + head.block_length;
    if block.end - start <= IN_MEMORY_BYTES as u64 {
        // One read for the whole record, instead of one for each look at it.
        window.at(start, (block.end - start) as usize + 32)?;
    }
    let (mut entry, payload_start) = describe(window, head, block.start)?;
    let suspect = Suspect { payload_start, declared_end: block.end };
    let damaged = |window: &mut dyn Window, reason: &str, is_cut_off: bool| -> io::Result<Item> {
        let mut end = resync::next_record(window, start, Some(suspect), rules.dialect)?;
        // If the records found next run into other text, they may be part of this one's payload. Its digest can tell.
        if let Some(declared) = head.block_digest()
            && let Some(later) = resync::after_broken_run(window, end)?
            && has_digest(window, block.start..later - b"\r\n\r\n".len() as u64, &declared)?
        {
            end = later;
        }
        Ok(Item { has_head: true, ..Item::headless(Content::damage(reason, is_cut_off), end..end) })
    };
    let too_long = format_args!("the record is cut off, or its length of {} is too long", head.block_length);
    if window.known_end().is_some_and(|end| end < block.end) {
        return damaged(window, &too_long.to_string(), true);
    }

    let declared = head.block_digest();
    let lacks_digest = matches!(&entry, Ok(Some(entry)) if needs_computed_digest(entry));
    let mut block_hasher =
        declared.as_ref().and_then(Digest::algorithm).filter(|_| rules.check_digests).map(Hasher::new);
    let mut payload_hasher = lacks_digest.then(|| Hasher::new(Algorithm::Sha1));
    hash(window, block.start..payload_start, [&mut block_hasher, &mut None])?;
    hash(window, payload_start..block.end, [&mut block_hasher, &mut payload_hasher])?;

    let Some(ending) = ending_at(window, block.end, head.dialect)? else {
        return damaged(window, &too_long.to_string(), true);
    };
    if block_hasher.is_none() && !(ending.is_standard && ending.is_followed) {
        // A length that is off by a few bytes looks like an odd trailer. Only the digest can tell.
        block_hasher = declared.as_ref().and_then(Digest::algorithm).map(Hasher::new);
        hash(window, block.clone(), [&mut block_hasher, &mut None])?;
    }
    let mut matches_digest = block_hasher.map(|hasher| Some(hasher.finish()) == declared);
    if let Some(declared) = declared.filter(|_| matches_digest == Some(false) && ending.is_followed)
        && let Ok(Some(http)) = http_at(window, head, block.start)?
    {
        // Some writers, such as Webrecorder 4.4, give the payload's digest as the block's.
        matches_digest = Some(has_digest(window, block.start + http.length as u64..block.end, &declared)?);
    }
    if !ending.is_followed && !matches_digest.unwrap_or(ending.is_standard && head.dialect == Dialect::Warc) {
        let reason = format!("the record does not end after its declared length of {}", head.block_length);
        if !(head.dialect == Dialect::Arc && ending.is_standard && is_garbled_line(window, ending.next)?) {
            return damaged(window, &reason, false);
        }
    }
    if matches_digest == Some(false) {
        entry = Err("the record does not match its WARC-Block-Digest".to_owned());
    }
    let content = match entry {
        Ok(Some(mut entry)) => {
            entry.facts.length = block.end - start;
            entry.facts.digest = entry.facts.digest.or(payload_hasher.map(Hasher::finish));
            Content::Capture(Box::new(entry))
        }
        Ok(None) => Content::Record(OtherRecord::of(head)),
        // Too long a length can take in whole records and still end on a boundary, so look for them in the block.
        Err(reason) if matches_digest == Some(false) => {
            let inside = resync::next_record(window, start, Some(suspect), rules.dialect)?;
            let end = inside.min(ending.next);
            let content = Content::damage(reason, false);
            let trailer = end.min(block.end)..end;
            return Ok(Item { content, trailer, has_head: true, is_verified: false });
        }
        Err(reason) => Content::damage(reason, false),
    };
    let is_verified = matches_digest.is_some();
    Ok(Item { content, trailer: block.end..ending.next, has_head: true, is_verified })
}

fn has_digest(window: &mut dyn Window, range: Range<u64>, digest: &Digest) -> io::Result<bool> {
    let mut hasher = digest.algorithm().map(Hasher::new);
    hash(window, range, [&mut hasher, &mut None])?;
    Ok(hasher.map(Hasher::finish).as_ref() == Some(digest))
}

/// Whether the line at `start` looks like a damaged ARC head, in which case the record before it is sound. ARC's
/// trailer, one line feed, is too common in payloads to confirm a record's length on its own.
fn is_garbled_line(window: &mut dyn Window, start: u64) -> io::Result<bool> {
    let bytes = window.at(start, FIRST_HEAD_BYTES)?;
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_date = |word: &[u8]| word.len() == 14 && word.iter().all(u8::is_ascii_digit);
    let is_cut_url = line.len() == bytes.len() && (line.starts_with(b"http") || b"http".starts_with(line));
    Ok(is_cut_url || line.split(|&byte| byte == b' ').any(is_date))
}

/// Returns the record's entry as [`Entry::from_heads`] does, and the offset where its payload starts.
fn describe(
    window: &mut dyn Window,
    head: &RecordHead,
    block_start: u64,
) -> io::Result<(Result<Option<Entry>, String>, u64)> {
    if CaptureType::of(head).is_none() {
        return Ok((Ok(None), block_start));
    }
    Ok(match http_at(window, head, block_start)? {
        Ok(None) => (Entry::from_heads(head, None), block_start),
        Ok(Some(http)) => (Entry::from_heads(head, Some(&http)), block_start + http.length as u64),
        Err(HeadError::Invalid(reason)) => (Err(format!("in the HTTP response, {reason}")), block_start),
        Err(HeadError::Incomplete) => (Err("the HTTP header is cut off".to_owned()), block_start),
    })
}

fn needs_computed_digest(entry: &Entry) -> bool {
    let facts = &entry.facts;
    facts.digest.is_none() && facts.capture_type != CaptureType::Revisit && !facts.is_segmented
}

/// Feeds a range to the hashers that are present, in one pass because going back can be costly.
fn hash(
    window: &mut dyn Window,
    mut range: Range<u64>,
    mut hashers: [&mut Option<Hasher>; 2],
) -> io::Result<()> {
    while !range.is_empty() && hashers.iter().any(|hasher| hasher.is_some()) {
        let bytes = window.at(range.start, 1)?;
        let bytes = &bytes[..(range.end - range.start).min(bytes.len() as u64) as usize];
        if bytes.is_empty() {
            break;
        }
        hashers.iter_mut().filter_map(|hasher| hasher.as_mut()).for_each(|hasher| hasher.update(bytes));
        range.start += bytes.len() as u64;
    }
    Ok(())
}

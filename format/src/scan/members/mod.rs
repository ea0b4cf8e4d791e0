//! Finding the next piece in a compressed file.
//!
//! A piece runs from one place where a member and a record both start to the next such place. That is
//! one member as a rule, but a record may have several members, and a member several records.

mod resync;

pub(super) use resync::seems_to_start_record;

use std::io;

use super::decoded::Decoded;
use super::plain::{self, Rules};
use super::region::Region;
use super::{Content, Shared};
use crate::framing::{Framing, InflateError, skippable_length};
use crate::limits::IN_MEMORY_BYTES;
use crate::window::{FileWindow, ReadAt, Window};

/// Most members are shorter than this, and are decoded at the first try.
const USUAL_MEMBER_BYTES: usize = 16 << 10;

/// The content and end of the piece at `start`. If it is one small record, `plain` is left holding it.
pub(super) fn piece_at(
    source: &dyn ReadAt,
    region: &Region,
    window: &mut FileWindow<'_>,
    start: u64,
    plain: &mut Vec<u8>,
) -> io::Result<(Content, u64)> {
    let framing = region.codec.framing;
    let padding_end = window.skip_while(start, plain::is_padding)?;
    let first_bytes = window.at(start, 8)?;
    let skipped = skippable_length(first_bytes).filter(|_| framing == Framing::Zstd).unwrap_or(0);
    let filler_end = padding_end.max(start + skipped);
    let rules = Rules { dialect: region.dialect, check_digests: !framing.has_checksum(first_bytes) };
    plain.clear();
    if filler_end > start && filler_end <= region.range.end {
        return Ok((Content::Filler, filler_end));
    }
    let (mut content, end) = match whole_member(region, window, start, plain, rules)? {
        Some(found) => found,
        None => {
            plain.clear();
            run_of_members(source, region, window, start, rules)?
        }
    };
    if let Content::Capture(entry) = &mut content {
        entry.facts.length = end - start;
    }
    Ok((content, end))
}

/// The fast path for the usual case: one small, sound member that holds one record or nothing.
fn whole_member(
    region: &Region,
    window: &mut FileWindow<'_>,
    start: u64,
    plain: &mut Vec<u8>,
    rules: Rules,
) -> io::Result<Option<(Content, u64)>> {
    let codec = &region.codec;
    let magic = region.codec.framing.magic();
    let mut want = USUAL_MEMBER_BYTES;
    let length = loop {
        let input = window.at(start, want)?;
        let input = &input[..input.len().min(IN_MEMORY_BYTES)];
        let may_go_on = input.len() >= want && input.len() < IN_MEMORY_BYTES;
        let could_use_more = may_go_on && input.starts_with(magic);
        // With no next member in sight, inflating would most likely run out of input and have to start again.
        let is_cut = could_use_more && memchr::memmem::find(&input[1..], magic).is_none();
        let decoded = if is_cut {
            Err(InflateError::Unreadable)
        } else {
            codec.decode_member(input, plain, IN_MEMORY_BYTES)
        };
        match decoded {
            Ok(length) => break length as u64,
            Err(InflateError::Unreadable) if could_use_more => want = (input.len() * 2).min(IN_MEMORY_BYTES),
            Err(_) => return Ok(None),
        }
    };
    Ok(match plain::item_at(&mut &plain[..], 0, rules)? {
        None => Some((Content::Filler, start + length)),
        Some(item) if item.end() < plain.len() as u64 || matches!(item.content, Content::Damage(_)) => None,
        Some(item) => Some((item.content, start + length)),
    })
}

/// The slow path for every other case. It streams, so neither the members nor the records need to fit in memory.
fn run_of_members(
    source: &dyn ReadAt,
    region: &Region,
    window: &mut FileWindow<'_>,
    start: u64,
    rules: Rules,
) -> io::Result<(Content, u64)> {
    let mut decoded = Decoded::new(source, start..region.range.end, &region.codec);
    let mut position = 0;
    let mut heads = 0;
    let mut first_record_end = None;
    while let Some(mut item) = plain::item_at(&mut decoded, position, rules)? {
        // Too long a Content-Length can take in whole members, whose checksums still pass. Only the digest can tell.
        let spans_members =
            decoded.boundary_in(position + 1..=item.trailer.start.saturating_sub(1)).is_some();
        if position == 0 && spans_members && item.content.is_record() && !item.is_verified {
            item = plain::item_at(&mut decoded, position, Rules { check_digests: true, ..rules })?
                .unwrap_or(item);
        }
        if let Some(boundary) = decoded.boundary_in(item.trailer.start..=item.end()) {
            // A record that is incomplete because its member is bad is reported below, once, as that member's fault.
            let is_unfinished = !item.content.is_record() && decoded.at(item.end(), 1)?.is_empty();
            if is_unfinished && matches!(item.content, Content::Damage(_)) && decoded.fault.is_some() {
                break;
            }
            if position == 0 {
                return Ok((item.content, boundary.raw));
            }
            // If the last record is cut off, more members could complete it, and this piece must then be read again.
            let damage = item.content.problem().filter(|damage| damage.is_cut_off).cloned();
            return Ok((Content::Shared(Shared { damage, verified: boundary.decoded }), boundary.raw));
        }
        heads += usize::from(item.has_head);
        first_record_end = first_record_end.or(item.content.is_record().then_some(item.end()));
        position = item.end();
    }
    let Some(fault) = decoded.fault else { return Ok((Content::Filler, region.range.end)) };
    let end = resync::next_member(source, region, window, &fault)?;
    let mut damage = fault.damage;
    if fault.member_start > start {
        damage.reason = format!("{} at offset {}", damage.reason, fault.member_start);
    }
    // If the bad member holds a single record, the corruption is in that record, however sound the record looks.
    let has_survivors = heads > 1 || first_record_end.is_some_and(|end| end <= decoded.verified);
    let content = if has_survivors {
        Content::Shared(Shared { damage: Some(damage), verified: decoded.verified })
    } else {
        Content::Damage(damage)
    };
    Ok((content, end))
}

//! Finding where sound members resume after a corrupt or cut-off one.
//!
//! Compressors store incompressible data verbatim, so a `.warc.gz` inside a payload shows its own gzip members in the
//! file. These embedded members are told from real ones by the bytes before and after them.

use std::io;

use crate::framing::Framing;
use crate::head::{Dialect, starts_warc_record};
use crate::scan::decoded::{Decoded, Fault};
use crate::scan::plain::{head_at, http_at};
use crate::scan::region::Region;
use crate::window::{FileWindow, ReadAt, Window};

/// A block header interrupts verbatim data at least every 64 KiB in deflate and 128 KiB in zstd, so members that decode
/// for longer than this are not embedded.
const CONVINCING_RUN: u64 = 256 << 10;

/// Trying a false candidate can take as long as reading this many bytes. Once false candidates have cost more than
/// reading the damage itself, only those that pass [`seems_to_start_record`] are tried.
const BYTES_PER_FALSE_START: u64 = 16 << 10;
const FREE_FALSE_STARTS: u64 = 32;

/// A quick check of whether the member at `start` begins with a record. An embedded member passes it too.
pub(crate) fn seems_to_start_record(
    region: &Region,
    window: &mut FileWindow<'_>,
    start: u64,
) -> io::Result<bool> {
    const HEADER_BYTES: usize = 10;
    let framing = region.codec.framing;
    let magic = region.codec.framing.magic();
    // zstd produces no output until it has a whole block.
    let wanted = if framing == Framing::Zstd { 256 << 10 } else { 2 << 10 };
    let input = window.at(start, wanted)?;
    let repeats_magic = |header: &[u8]| header.windows(magic.len()).any(|part| part == magic);
    if input.get(1..HEADER_BYTES).is_none_or(repeats_magic) {
        return Ok(false);
    }
    let mut output = [0; 512];
    let step = region.codec.member_decoder()?.step(&input[..input.len().min(wanted)], &mut output);
    let output = &output[..step.written];
    Ok(starts_warc_record(output) || (region.dialect == Dialect::Arc && crate::surt::has_scheme(output)))
}

/// Where the first real member after `fault` begins, or where the region ends.
pub(super) fn next_member(
    source: &dyn ReadAt,
    region: &Region,
    window: &mut FileWindow<'_>,
    fault: &Fault,
) -> io::Result<u64> {
    let region_end = region.range.end;
    let embedding_end = embedding_end(source, region, fault.member_start)?;
    let mut from = fault.member_start + 1;
    let mut broken_end = 0;
    let mut followed = 0;
    while let Ok(candidate) = window.find(from..region_end, region.codec.framing.magic())? {
        let is_over_budget =
            followed > FREE_FALSE_STARTS + (candidate - fault.member_start) / BYTES_PER_FALSE_START;
        if is_over_budget && !seems_to_start_record(region, window, candidate)? {
            from = candidate + 1;
            continue;
        }
        followed += 1;
        let mut run = Decoded::new(source, candidate..region_end, &region.codec);
        let starts_record = head_at(&mut run, 0)?.is_ok();
        if run.reaches(candidate + CONVINCING_RUN)? {
            return Ok(candidate);
        }
        let follows_head = candidate >= 4 && window.at(candidate - 4, 4)?.starts_with(b"\r\n\r\n");
        let is_embedded = follows_head || candidate < embedding_end;
        match &run.fault {
            // An embedded run can reach the end of the file only if the member around it was cut off.
            // A run that starts in the middle of an embedded member is what followed the cut.
            None if is_embedded && fault.damage.is_cut_off && candidate >= broken_end => break,
            None => return Ok(candidate),
            Some(_) if starts_record && !is_embedded => return Ok(candidate),
            Some(next) => (from, broken_end) = (next.member_start.max(candidate) + 1, run.raw_position),
        }
    }
    Ok(region_end)
}

/// If the damaged member's payload is itself compressed, the furthest offset that the member can reach. Otherwise 0.
fn embedding_end(source: &dyn ReadAt, region: &Region, member_start: u64) -> io::Result<u64> {
    let mut decoded = Decoded::new(source, member_start..region.range.end, &region.codec);
    let Ok(head) = head_at(&mut decoded, 0)? else { return Ok(0) };
    let http_length =
        http_at(&mut decoded, &head, head.length as u64)?.ok().flatten().map_or(0, |http| http.length);
    let payload = decoded.at((head.length + http_length) as u64, 8)?;
    let is_container = Framing::of(payload) != Framing::Plain || payload.starts_with(b"PK\x03\x04");
    let length = head.length as u64 + head.block_length;
    Ok(if is_container { member_start + length + length / 1000 + 64 } else { 0 })
}

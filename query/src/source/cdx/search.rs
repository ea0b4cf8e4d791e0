//! Binary search in blocks of sorted lines.

use std::io;
use std::ops::Deref;

use warcstore_format::cdx::{self, IndexLine};
use warcstore_store::{Direction, KeyRange, time_prefix};

/// Receives each line of a range, and returns whether it wants another.
pub(super) type Visitor<'a> = &'a mut dyn FnMut(IndexLine) -> bool;

pub(super) fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    ends.map(move |end| cdx::trim(&text[std::mem::replace(&mut start, end + 1)..end]))
        .filter(|line| !cdx::is_preamble(line))
}

pub(super) fn is_before(line: &[u8], bound: &[u8]) -> bool {
    cdx::key_and_time(line).is_some_and(|(key, time)| *time_prefix(key, time) < *bound)
}

/// The first block such that no line in it, or in any later block, sorts before `bound`.
pub(super) fn first_block_from<Text: Deref<Target = [u8]>>(
    read: impl Fn(u64) -> io::Result<Text>,
    bound: &[u8],
    count: u64,
) -> io::Result<u64> {
    let starts_before = |block| Ok(lines_of(&read(block)?).next().map(|line| is_before(line, bound)));
    let mut low = 0;
    let mut high = count;
    while low < high {
        let middle = low + (high - low) / 2;
        match (middle..high).map(starts_before).filter_map(io::Result::transpose).next().transpose()? {
            Some(true) => low = middle + 1,
            _ => high = middle,
        }
    }
    Ok(low)
}

/// Passes on a block's lines that are within a range. Returns whether the next block is wanted too.
pub(super) fn visit_block(
    text: &[u8],
    range: &KeyRange,
    direction: Direction,
    visit: &mut dyn FnMut(&[u8]) -> io::Result<bool>,
) -> io::Result<bool> {
    let lines = lines_of(text).collect::<Vec<_>>();
    let is_forward = direction == Direction::Forward;
    let before = |bound: &[u8]| lines.partition_point(|line| is_before(line, bound));
    let start = before(&range.start);
    let end = before(&range.end);
    let mut within = lines[start..end.max(start)].iter();
    while let Some(line) = if is_forward { within.next() } else { within.next_back() } {
        if !visit(line)? {
            return Ok(false);
        }
    }
    Ok(if is_forward { end == lines.len() } else { start == 0 })
}

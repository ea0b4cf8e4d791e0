//! The decompressed content of consecutive members, as a window that slides over it.

use std::collections::VecDeque;
use std::io;
use std::ops::{Range, RangeInclusive};

use super::Damage;
use crate::framing::{Codec, Framing, MemberDecoder, skippable_length};
use crate::limits::{IN_MEMORY_BYTES, MAX_HEAD_BYTES};
use crate::window::{FileWindow, ReadAt, Window};

/// How many decompressed bytes are kept behind the reader. Going back further restarts decompression.
const KEPT_BYTES: u64 = (IN_MEMORY_BYTES + 2 * MAX_HEAD_BYTES) as u64;
const STEP_BYTES: usize = 64 << 10;

/// A member that could not be decompressed. The content ends there.
pub(super) struct Fault {
    pub member_start: u64,
    pub damage: Damage,
}

/// The end of a sound member, as an offset in the decompressed bytes and as one in the file.
#[derive(Clone, Copy)]
pub(super) struct Boundary {
    pub decoded: u64,
    pub raw: u64,
}

pub(super) struct Decoded<'a> {
    source: &'a dyn ReadAt,
    range: Range<u64>,
    codec: &'a Codec,
    raw: FileWindow<'a>,
    /// How far the file has been read.
    pub raw_position: u64,
    member: Option<(u64, MemberDecoder)>,
    buffer: Vec<u8>,
    buffer_start: u64,
    boundaries: VecDeque<Boundary>,
    /// How many decompressed bytes came from members that ended soundly.
    pub verified: u64,
    pub fault: Option<Fault>,
    has_ended: bool,
}

impl<'a> Decoded<'a> {
    pub fn new(source: &'a dyn ReadAt, range: Range<u64>, codec: &'a Codec) -> Decoded<'a> {
        Decoded {
            source,
            codec,
            raw: FileWindow::new(source, range.end),
            raw_position: range.start,
            range,
            member: None,
            buffer: Vec::new(),
            buffer_start: 0,
            boundaries: VecDeque::new(),
            verified: 0,
            fault: None,
            has_ended: false,
        }
    }

    /// The last end of a member within these decompressed offsets. Only those near recent reads are remembered.
    pub fn boundary_in(&self, offsets: RangeInclusive<u64>) -> Option<Boundary> {
        let after = self.boundaries.partition_point(|boundary| boundary.decoded <= *offsets.end());
        self.boundaries.get(after.checked_sub(1)?).copied().filter(|found| offsets.contains(&found.decoded))
    }

    /// Decompresses until the file has been read up to `raw_offset`. False if the content ends first.
    pub fn reaches(&mut self, raw_offset: u64) -> io::Result<bool> {
        while !self.has_ended && self.raw_position < raw_offset {
            self.forget_before(self.decoded_end());
            self.step()?;
        }
        Ok(self.fault.is_none() && self.raw_position >= raw_offset)
    }

    fn decoded_end(&self) -> u64 {
        self.buffer_start + self.buffer.len() as u64
    }

    fn forget_before(&mut self, offset: u64) {
        let behind = offset.min(self.decoded_end()) - self.buffer_start;
        if behind > 3 * KEPT_BYTES {
            self.buffer.drain(..(behind - KEPT_BYTES) as usize);
            self.buffer_start += behind - KEPT_BYTES;
            let old = self.boundaries.partition_point(|boundary| boundary.decoded < self.buffer_start);
            self.boundaries.drain(..old);
        }
    }

    fn fail(&mut self, member_start: u64, reason: String, is_cut_off: bool) {
        self.fault = Some(Fault { member_start, damage: Damage { reason, is_cut_off } });
        self.has_ended = true;
    }

    fn step(&mut self) -> io::Result<()> {
        let Some((member_start, mut decoder)) = self.member.take() else { return self.start_member() };
        let input = self.raw.at(self.raw_position, 1)?;
        let filled = self.buffer.len();
        self.buffer.resize(filled + STEP_BYTES, 0);
        let step = decoder.step(input, &mut self.buffer[filled..]);
        self.buffer.truncate(filled + step.written);
        self.raw_position += step.consumed as u64;
        let name = self.codec.framing.member_name();
        match step.is_complete {
            Ok(true) => {
                self.verified = self.decoded_end();
                if self.boundaries.back().is_none_or(|last| last.decoded < self.verified) {
                    self.boundaries.push_back(Boundary { decoded: self.verified, raw: self.raw_position });
                }
            }
            Ok(false) if step.consumed + step.written > 0 => self.member = Some((member_start, decoder)),
            Ok(false) => self.fail(member_start, format!("the {name} is cut off"), true),
            Err(reason) => self.fail(member_start, format!("the {name} is corrupt ({reason})"), false),
        }
        Ok(())
    }

    fn start_member(&mut self) -> io::Result<()> {
        let start = self.raw.skip_while(self.raw_position, |byte| byte == 0)?;
        self.raw_position = start;
        let framing = self.codec.framing;
        let bytes = self.raw.at(start, 8)?;
        let skipped = skippable_length(bytes).filter(|_| framing == Framing::Zstd);
        if bytes.is_empty() {
            self.has_ended = true;
        } else if let Some(length) = skipped {
            self.raw_position += length;
            if self.raw_position > self.range.end {
                self.fail(start, "the skippable zstd frame is cut off".to_owned(), true);
            }
        } else if bytes.starts_with(framing.magic()) || framing.magic().starts_with(bytes) {
            self.member = Some((start, self.codec.member_decoder()?));
        } else {
            self.fail(start, format!("these bytes are not a {}", framing.member_name()), false);
        }
        Ok(())
    }
}

impl Window for Decoded<'_> {
    fn at(&mut self, offset: u64, want: usize) -> io::Result<&[u8]> {
        if offset < self.buffer_start {
            *self = Decoded::new(self.source, self.range.clone(), self.codec);
        }
        while !self.has_ended && self.decoded_end() < offset.saturating_add(want as u64) {
            self.forget_before(offset);
            self.step()?;
        }
        Ok(self.buffer.get((offset - self.buffer_start) as usize..).unwrap_or_default())
    }

    fn known_end(&self) -> Option<u64> {
        self.has_ended.then(|| self.decoded_end())
    }
}

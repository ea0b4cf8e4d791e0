//! Taking a gzip member apart, and making the very same bytes again from its content.
//!
//! A compressor's choices can mostly be predicted from the content, so only the wrong predictions are stored. That
//! makes the predictor part of the disk format, and Cargo.toml pins it. It asserts on streams that it cannot follow.

use std::io::{self, Cursor, Read};
use std::vec;

use flate2::bufread::GzDecoder;
use preflate_rs::{PreflateConfig, PreflateStreamProcessor, RecreateStreamProcessor};
use warcstore_common::contained;

use crate::rows::recipes::{Check, Member, Stretch};

/// A stretch is at most this long when compressed, and [`MAX_STRETCH_BYTES`] when not.
const MAX_COMPRESSED_BYTES: usize = 4 << 20;
const MAX_STRETCH_BYTES: usize = 32 << 20;

/// The predictor counts its position in 31 bits.
const MAX_CONTENT_BYTES: usize = (2 << 30) - 2 * MAX_STRETCH_BYTES;

/// A recipe is read whole with each use of its record.
const MAX_CORRECTIONS_BYTES: u64 = 32 << 20;

/// Even a perfect prediction needs its settings and its code lengths stored.
const FREE_CORRECTIONS_BYTES: u64 = 64;

/// How to make the gzip member in `raw` again. Returns `None` if that is unknown, or takes more than half of `span`.
pub(crate) fn analyse(raw: &mut dyn Read, span: u64) -> io::Result<Option<Member>> {
    let mut unread = Vec::new();
    let mut top_up = |unread: &mut Vec<u8>| {
        (&mut *raw).take((MAX_COMPRESSED_BYTES - unread.len()) as u64).read_to_end(unread)
    };
    top_up(&mut unread)?;
    let decoder = GzDecoder::new(&unread[..]);
    let Some(header_length) = decoder.header().map(|_| unread.len() - decoder.get_ref().len()) else {
        return Ok(None);
    };
    let header: Vec<u8> = unread.drain(..header_length).collect();
    let mut predictor = PreflateStreamProcessor::new(&PreflateConfig {
        max_chain_length: 4096,
        plain_text_limit: MAX_STRETCH_BYTES,
        verify_compression: false,
    });
    let mut stretches = Vec::new();
    let mut content_bytes = 0;
    let mut allowance = (span / 2 + FREE_CORRECTIONS_BYTES).min(MAX_CORRECTIONS_BYTES);
    while !predictor.is_done() {
        let Some(Ok(found)) = contained(|| predictor.decompress(&unread)) else { return Ok(None) };
        let length = predictor.plain_text().text().len();
        let cost = found.corrections.len() as u64;
        content_bytes += length;
        let Some(compressed) = unread.get(..found.compressed_size) else { return Ok(None) };
        if compressed.is_empty() || cost > allowance || content_bytes > MAX_CONTENT_BYTES {
            return Ok(None);
        }
        allowance -= cost;
        let check = Check::of(compressed);
        stretches.push(Stretch { length: length as u32, corrections: found.corrections, check });
        predictor.shrink_to_dictionary();
        unread.drain(..found.compressed_size);
        top_up(&mut unread)?;
    }
    Ok(unread.try_into().ok().map(|trailer| Member::Preflate076 { header, stretches, trailer }))
}

struct Predictor(RecreateStreamProcessor);

// SAFETY: it lacks `Send` only because it boxes a private trait that has no such bound. In the pinned version, every
// type behind that trait holds nothing but numbers and boxed arrays of them.
#[allow(unsafe_code)]
unsafe impl Send for Predictor {}

/// A gzip member, made a stretch at a time from its content.
pub(crate) struct Rebuilt<R> {
    content: R,
    predictor: Predictor,
    stretches: vec::IntoIter<Stretch>,
    trailer: Option<[u8; 8]>,
    unread: Cursor<Vec<u8>>,
}

impl<R: Read> Rebuilt<R> {
    pub fn new(member: Member, content: R) -> Rebuilt<R> {
        let Member::Preflate076 { header, stretches, trailer } = member;
        Rebuilt {
            content,
            predictor: Predictor(RecreateStreamProcessor::new()),
            stretches: stretches.into_iter(),
            trailer: Some(trailer),
            unread: Cursor::new(header),
        }
    }

    /// Fails with `InvalidData` if the bytes are not the ones that were analysed.
    fn compress(&mut self, stretch: &Stretch) -> io::Result<Vec<u8>> {
        let mut content = Vec::with_capacity(MAX_STRETCH_BYTES.min(stretch.length as usize));
        (&mut self.content).take(stretch.length.into()).read_to_end(&mut content)?;
        match contained(|| self.predictor.0.recompress(&mut &content[..], &stretch.corrections)) {
            Some(Ok((compressed, _))) if Check::of(&compressed) == stretch.check => Ok(compressed),
            _ => Err(io::Error::new(io::ErrorKind::InvalidData, "its gzip member could not be rebuilt")),
        }
    }
}

impl<R: Read> Read for Rebuilt<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread = Cursor::new(if let Some(stretch) = self.stretches.next() {
                self.compress(&stretch)?
            } else if let Some(trailer) = self.trailer.take() {
                trailer.to_vec()
            } else {
                return Ok(0);
            });
        }
        self.unread.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::rows::codec;

    fn rebuilt(member: Member, content: &[u8]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Rebuilt::new(member, content).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// A member from the compressor of that name, its content, and what a store keeps to rebuild it.
    fn golden(name: &str) -> (Vec<u8>, Vec<u8>, Member) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/reader/packed/golden").join(name);
        let raw = fs::read(path.with_extension("gz")).unwrap();
        let mut content = Vec::new();
        GzDecoder::new(&raw[..]).read_to_end(&mut content).unwrap();
        (raw, content, codec::decode(&fs::read(path.with_extension("member")).unwrap()).unwrap())
    }

    /// If this fails, stores that exist have become unreadable. Never make the files anew.
    #[test]
    fn members_that_were_stored_are_rebuilt() {
        for name in "zlib-1 zlib-6 zlib-9 zlib-flushed stored two-stretches gnu-gzip libdeflate".split(' ') {
            let (raw, content, member) = golden(name);
            assert!(analyse(&mut &raw[..], raw.len() as u64).unwrap().as_ref() == Some(&member), "{name}");
            let Member::Preflate076 { stretches, .. } = &member;
            assert_eq!(stretches.len(), if name == "two-stretches" { 2 } else { 1 });
            assert!(rebuilt(member, &content).unwrap() == raw, "{name}");
        }
    }

    #[test]
    fn wrong_content_or_corrections_give_an_error() {
        let (raw, content, member) = golden("zlib-6");
        assert!(rebuilt(member.clone(), &content[1..]).is_err());
        for position in 0..40 {
            let mut damaged = member.clone();
            let Member::Preflate076 { stretches, .. } = &mut damaged;
            let corrections = &mut stretches[0].corrections;
            let position = position % corrections.len();
            corrections[position] ^= 0x10;
            assert!(rebuilt(damaged, &content).ok().is_none_or(|bytes| bytes == raw));
        }
    }

    #[test]
    fn anything_but_one_whole_member_is_refused() {
        let (raw, ..) = golden("zlib-6");
        for bytes in [&raw[..raw.len() - 1], &raw[..200], &raw[..5], &raw[1..], &raw.repeat(2)] {
            assert_eq!(analyse(&mut &bytes[..], bytes.len() as u64).unwrap(), None);
        }
    }
}

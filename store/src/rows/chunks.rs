//! The values of the byte families. A piece is cut into chunks, and each chunk is one value:
//!
//! ```text
//! 0  the input's own bytes       if they were compressed already, or do not compress
//! 1  those bytes as zstd
//! 2  length:4  XXH3:8            if the bytes stay in their file
//! 3  a recipe                    if the piece is packed, in which case this is its only chunk
//! ```

use std::cell::RefCell;

use warcstore_format::Framing;
use xxhash_rust::xxh3::xxh3_64;
use zstd::bulk::Compressor;

use crate::StoredPiece;
use crate::rows::codec;
use crate::rows::recipes::Recipe;

/// How many bytes of the input one chunk holds. Changing it changes the disk format.
pub(crate) const CHUNK_BYTES: u64 = 8 << 20;

pub(crate) const AS_IT_WAS: u8 = 0;
const ZSTD: u8 = 1;
const OUTSIDE: u8 = 2;
const PACKED: u8 = 3;

impl StoredPiece {
    pub(crate) fn chunk_count(self) -> u32 {
        self.span.div_ceil(CHUNK_BYTES) as u32
    }
}

/// How a chunk is to be stored. Working that out is separate from writing, so that any thread can do it.
pub struct Prepared(Form);

enum Form {
    AsItWas,
    Zstd(Vec<u8>),
    Outside(Fixity),
}

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(3).ok());
}

impl Prepared {
    /// A chunk that the store keeps is compressed, unless the input had compressed it.
    pub fn new(chunk: &[u8], framing: Framing, is_outside: bool) -> Prepared {
        if is_outside {
            return Prepared(Form::Outside(Fixity::of(chunk)));
        } else if framing != Framing::Plain {
            return Prepared(Form::AsItWas);
        }
        let compressed = COMPRESSOR.with_borrow_mut(|compressor| compressor.as_mut()?.compress(chunk).ok());
        Prepared(
            compressed.filter(|compressed| compressed.len() < chunk.len()).map_or(Form::AsItWas, Form::Zstd),
        )
    }

    pub(crate) fn is_outside(&self) -> bool {
        matches!(self.0, Form::Outside(_))
    }

    pub(crate) fn write_value(&self, chunk: &[u8], value: &mut Vec<u8>) {
        let parts: [&[u8]; 3] = match &self.0 {
            Form::AsItWas => [&[AS_IT_WAS], chunk, &[]],
            Form::Zstd(compressed) => [&[ZSTD], compressed, &[]],
            Form::Outside(fixity) => [&[OUTSIDE], &fixity.length.to_be_bytes(), &fixity.hash.to_be_bytes()],
        };
        value.clear();
        parts.iter().for_each(|part| value.extend_from_slice(part));
    }
}

/// What the bytes of a chunk that stays in its file must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fixity {
    pub length: u32,
    hash: u64,
}

impl Fixity {
    pub fn of(chunk: &[u8]) -> Fixity {
        Fixity { length: chunk.len() as u32, hash: xxh3_64(chunk) }
    }
}

/// A chunk as it is read back.
pub(crate) enum Chunk {
    Here(Vec<u8>),
    Outside(Fixity),
    /// It stands for the whole piece.
    Packed(Recipe),
}

impl Chunk {
    /// Returns `None` if the value is corrupt.
    pub fn parse(value: &[u8]) -> Option<Chunk> {
        Some(match value.split_first()? {
            (&AS_IT_WAS, bytes) => Chunk::Here(bytes.to_vec()),
            (&ZSTD, compressed) => {
                let size = zstd::zstd_safe::get_frame_content_size(compressed).ok()??;
                Chunk::Here(zstd::bulk::decompress(compressed, size.min(CHUNK_BYTES) as usize).ok()?)
            }
            (&OUTSIDE, rest) => {
                let (length, hash) = rest.split_first_chunk()?;
                let length = u32::from_be_bytes(*length);
                let hash = u64::from_be_bytes(hash.try_into().ok()?);
                Chunk::Outside(Fixity { length, hash })
            }
            _ => Chunk::Packed(Chunk::recipe(value)?),
        })
    }

    pub fn is_packed(value: &[u8]) -> bool {
        value.first() == Some(&PACKED)
    }

    /// The recipe in a value, if it holds one.
    pub fn recipe(value: &[u8]) -> Option<Recipe> {
        codec::decode(value.strip_prefix(&[PACKED])?)
    }

    pub fn value_of(recipe: &Recipe) -> Vec<u8> {
        let mut value = vec![PACKED];
        codec::encode(recipe, &mut value);
        value
    }

    /// Whether it has at least this many bytes.
    pub fn covers(&self, length: u64) -> bool {
        match self {
            Chunk::Here(bytes) => bytes.len() as u64 >= length,
            Chunk::Outside(fixity) => u64::from(fixity.length) >= length,
            Chunk::Packed(_) => true,
        }
    }
}

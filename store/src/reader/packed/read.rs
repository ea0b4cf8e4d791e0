//! Putting a packed record together from its blocks.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::vec;

use warcstore_format::limits::IN_MEMORY_BYTES;
use warcstore_format::{Data, Error, Result, Stream};

use super::member::Rebuilt;
use crate::rows::blocks::Block;
use crate::rows::keys;
use crate::rows::recipes::{BlockId, Check, Part, Recipe};
use crate::{Location, Store};

impl Store {
    /// A packed record without the compression of its file.
    pub(crate) fn unpacked(&self, location: Location, recipe: Recipe) -> Result<Data> {
        let Recipe { length, parts, ending, .. } = recipe;
        if length > IN_MEMORY_BYTES as u64 {
            let parts = parts.into_iter();
            let reader = PartsReader { store: self.clone(), location, parts, unread: Cursor::default() };
            return Ok(Data::Streamed(Box::new(reader.chain(Cursor::new(ending)))));
        }
        let mut record = Vec::with_capacity(length as usize);
        parts.into_iter().try_for_each(|part| self.append_part(location, part, &mut record))?;
        record.extend_from_slice(&ending);
        Ok(Data::Whole(record.into()))
    }

    /// A packed record's bytes as they were in its file.
    pub(crate) fn rebuilt(&self, location: Location, mut recipe: Recipe) -> Result<Stream> {
        let member = recipe.member.take();
        let record = self.unpacked(location, recipe)?.into_stream();
        let Some(member) = member else { return Ok(record) };
        Ok(Box::new(MemberReader { store: self.clone(), location, member: Rebuilt::new(member, record) }))
    }

    fn append_part(&self, location: Location, part: Part, record: &mut Vec<u8>) -> Result<()> {
        let cache = &self.cache().packed;
        let key = (self.0.serial, part.block);
        let mut append = |block: Arc<Block>| {
            let entry = block.entry(part.slot).filter(|entry| Check::of(entry) == part.check);
            entry.map(|entry| record.extend_from_slice(entry)).is_some()
        };
        // The number of a deleted block can be used again, so a cached block that does not fit is read once more.
        for _ in 0..2 {
            if append(cache.get_or_insert_with(&key, || self.block(part.block).map(Arc::new))?) {
                return Ok(());
            }
            cache.remove(&key);
        }
        Err(self.lacks(location))
    }

    pub(crate) fn block(&self, id: BlockId) -> Result<Block> {
        self.with_block_value(id, Block::parse)
    }

    /// `read` returns `None` for a value that is corrupt.
    pub(crate) fn with_block_value<T>(&self, id: BlockId, read: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
        self.with_value(id.family, &keys::block(id.number), |value| read(&value?))?.ok_or_else(|| {
            self.note_corruption();
            self.error(format!("block {} of {} is missing or corrupt", id.number, id.family.name()))
        })
    }
}

/// The parts of a record that is too large to hold in memory.
struct PartsReader {
    store: Store,
    location: Location,
    parts: vec::IntoIter<Part>,
    unread: Cursor<Vec<u8>>,
}

impl Read for PartsReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64
            && let Some(&part) = self.parts.as_slice().first()
        {
            let mut bytes = Vec::new();
            self.store.append_part(self.location, part, &mut bytes)?;
            self.unread = Cursor::new(bytes);
            self.parts.next();
        }
        self.unread.read(buffer)
    }
}

/// Reports a member that comes out wrong as a fault of the store, and not of the input.
struct MemberReader {
    store: Store,
    location: Location,
    member: Rebuilt<Stream>,
}

impl Read for MemberReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.member.read(buffer).map_err(|error| match error.downcast::<Error>() {
            Ok(error) => error.into(),
            Err(_) => self.store.lacks(self.location).into(),
        })
    }
}

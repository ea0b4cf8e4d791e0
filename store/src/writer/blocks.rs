//! Writing blocks, and the recipes that use them.

use warcstore_format::Result;

use super::Writer;
use crate::reader::pieces::PieceAddress;
use crate::rows::blocks::{Block, BodyHash};
use crate::rows::chunks::Chunk;
use crate::rows::recipes::{BlockId, Part, Recipe};
use crate::rows::{codec, keys};
use crate::{Family, Flag};

impl Writer {
    pub(crate) fn put_block(&mut self, id: BlockId, block: &Block) -> Result<()> {
        self.put_block_value(id, &block.value().map_err(|error| self.store.error(error))?)
    }

    pub(crate) fn put_block_value(&mut self, id: BlockId, value: &[u8]) -> Result<()> {
        self.set(Flag::HasBlocks)?;
        self.put_row(id.family, &keys::block(id.number), value)
    }

    /// Lets later records share a body. Its block must be in this batch or an earlier one.
    pub(crate) fn put_body_hash(&mut self, hash: &BodyHash, part: Part) -> Result<()> {
        self.put_row(Family::Records, &keys::body(hash), &codec::encoded(&part))
    }

    /// Drops a piece's bytes in favour of a recipe that is known to give them back.
    pub(crate) fn put_recipe(&mut self, address: &PieceAddress, recipe: &Recipe) -> Result<()> {
        let family = address.piece.family;
        self.put_row(family, &address.key(0), &Chunk::value_of(recipe))?;
        (1..address.piece.chunk_count()).try_for_each(|number| self.delete_row(family, &address.key(number)))
    }
}

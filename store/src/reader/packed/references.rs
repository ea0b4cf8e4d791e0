//! Finding out who uses each block. Nothing counts references, so they are collected anew, and sorted on disk.

use std::path::Path;

use serde::{Deserialize, Serialize};
use warcstore_common::Sorter;
use warcstore_format::{Error, Result};

use crate::rows::blocks::BodyHash;
use crate::rows::codec;
use crate::rows::recipes::{BlockId, Part, Recipe};
use crate::{Family, FileId};

/// The family and the number of a block take this many bytes at the start of each sorted item.
const BLOCK_ID_BYTES: usize = 9;

/// Something that names a block.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reference {
    /// The block's own key.
    Itself,
    /// A record of a file.
    Record { slot: u32, file: FileId },
    /// The row by which a body is found.
    Hash { slot: u32, hash: BodyHash },
}

/// All that names one block. Equal references stand once, with their number.
pub(crate) struct BlockUse {
    pub id: BlockId,
    pub references: Vec<(Reference, u64)>,
}

impl BlockUse {
    /// The slot, the file and the number of each use by records.
    pub fn by_records(&self) -> impl Iterator<Item = (u32, FileId, u64)> {
        self.references.iter().filter_map(|&(reference, count)| match reference {
            Reference::Record { slot, file } => Some((slot, file, count)),
            _ => None,
        })
    }
}

pub(crate) struct References(Sorter);

impl References {
    /// Its temporary files go into `folder`.
    pub fn new(folder: &Path) -> References {
        References(Sorter::default().in_folder(folder))
    }

    pub fn add(&mut self, block: BlockId, reference: Reference) -> Result<()> {
        let mut item = [&[block.family as u8][..], &block.number.to_be_bytes()].concat();
        codec::encode(&reference, &mut item);
        self.0.push(item).map_err(Error::temporary)
    }

    pub fn add_record(&mut self, file: FileId, recipe: &Recipe) -> Result<()> {
        let mut add = |&Part { block, slot, .. }: &Part| self.add(block, Reference::Record { slot, file });
        recipe.parts.iter().try_for_each(&mut add)
    }

    /// Gives each block that is named to `visit`, in key order.
    pub fn for_each_block(self, mut visit: impl FnMut(BlockUse) -> Result<()>) -> Result<()> {
        let mut current: Option<BlockUse> = None;
        for item in self.0.finish().map_err(Error::temporary)? {
            let corrupt = || Error::temporary(std::io::ErrorKind::InvalidData.into());
            let (id, reference) = parse(&item.map_err(Error::temporary)?).ok_or_else(corrupt)?;
            current.take_if(|current| current.id != id).map(&mut visit).transpose()?;
            let references = &mut current.get_or_insert(BlockUse { id, references: Vec::new() }).references;
            match references.last_mut() {
                Some((last, count)) if *last == reference => *count += 1,
                _ => references.push((reference, 1)),
            }
        }
        current.map_or(Ok(()), visit)
    }
}

fn parse(item: &[u8]) -> Option<(BlockId, Reference)> {
    let (&[family, ref number @ ..], reference) = item.split_first_chunk::<BLOCK_ID_BYTES>()?;
    let id = BlockId { family: *Family::ALL.get(usize::from(family))?, number: u64::from_be_bytes(*number) };
    Some((id, codec::decode(reference)?))
}

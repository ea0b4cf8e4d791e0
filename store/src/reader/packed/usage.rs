//! How much disk a store takes, and each file's share of that.

use std::collections::HashMap;

use warcstore_format::Result;

use super::references::References;
use crate::reader::pieces::PieceAddress;
use crate::rows::blocks::Block;
use crate::rows::chunks::Chunk;
use crate::{FileId, FileRecord, PieceKind, Store, folder};

impl Store {
    /// The size of all the files in the store's folder.
    pub fn disk_bytes(&self) -> u64 {
        folder::size(self.path())
    }

    /// Each file's share of [`Store::disk_bytes`]. A body is split evenly among the records that have it, and the
    /// indexes and all else among all records. This reads the whole store.
    pub fn disk_shares(&self) -> Result<HashMap<FileId, u64>> {
        let files: Vec<FileRecord> = self.files().collect::<Result<_>>()?;
        let mut shares = HashMap::new();
        let mut references = References::new(&std::env::temp_dir());
        for file in &files {
            shares.insert(file.id, self.own_bytes(file.id, &mut references)? as f64);
        }
        references.for_each_block(|block| {
            let sizes = |value: &[u8]| Some((value.len() as f64, Block::lengths(value)?));
            let (size, lengths) = self.with_block_value(block.id, sizes)?;
            let mut users = HashMap::<u32, u64>::new();
            block.by_records().for_each(|(slot, _, count)| *users.entry(slot).or_default() += count);
            let length = |slot: &u32| lengths.get(*slot as usize).map_or(0.0, |&length| f64::from(length));
            let used: f64 = users.keys().map(length).sum();
            for (slot, file, count) in block.by_records() {
                let of_block = length(&slot) / used.max(1.0) * count as f64 / users[&slot] as f64;
                *shares.entry(file).or_default() += size * of_block;
            }
            Ok(())
        })?;
        let rest = (self.disk_bytes() as f64 - shares.values().sum::<f64>()).max(0.0);
        let records = |file: &FileRecord| (file.counts.captures + file.counts.other_records + 1) as f64;
        let all_records: f64 = files.iter().map(records).sum();
        let share = |file: &FileRecord| shares[&file.id] + rest * records(file) / all_records;
        Ok(files.iter().map(|file| (file.id, share(file).round() as u64)).collect())
    }

    /// The size of a file's own values. The blocks that they name are added to `references`.
    fn own_bytes(&self, file: FileId, references: &mut References) -> Result<u64> {
        let mut bytes = 0;
        for piece in self.pieces(file, 0) {
            let (location, layout) = piece?;
            let address = PieceAddress::of(location, &layout);
            for number in (0..layout.piece.chunk_count()).filter(|_| layout.kind != PieceKind::Removed) {
                let read = |value: &[u8]| (value.len() as u64, Chunk::recipe(value));
                let found =
                    self.with_value(layout.piece.family, &address.key(number), |value| Some(read(&value?)))?;
                let (size, recipe) = found.unwrap_or_default();
                bytes += size;
                if let Some(recipe) = recipe {
                    references.add_record(file, &recipe)?;
                    break;
                }
            }
        }
        Ok(bytes)
    }
}

//! Numbers for the keys of millions of nodes.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128;

/// It holds 96 bits of each key's hash and not the key, so a node takes 17 bytes. Among a billion keys, the chance that
/// two share those bits is below one in a hundred billion.
#[derive(Default)]
pub(super) struct Ids(HashMap<[u8; 12], u32>);

fn hash_of(key: &str) -> [u8; 12] {
    let [hash @ .., _, _, _, _] = xxh3_128(key.as_bytes()).to_le_bytes();
    hash
}

impl Ids {
    /// A key's number, counted from 0, and whether the key is new.
    pub fn add(&mut self, key: &str) -> (u32, bool) {
        let next = self.0.len() as u32;
        let id = *self.0.entry(hash_of(key)).or_insert(next);
        (id, id == next)
    }

    pub fn get(&self, key: &str) -> Option<u32> {
        self.0.get(&hash_of(key)).copied()
    }
}

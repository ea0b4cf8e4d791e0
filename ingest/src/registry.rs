//! Knowing a file by its content: as one that the store has, as a longer or shorter form of one, or as new.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Read};

use warcstore_format::{ReadAt, Result};
use warcstore_store::{Counts, FileId, FileRecord, Mark, Marker, Stamp, Store};

use crate::names::{Names, finished_name, is_unfinished};

const LONGEST_OPENING: u64 = 64 << 10;

/// How many files with the same opening are read back to see whether a new one is the start of them.
const MAX_COMPARED: usize = 4;

/// The marks of a file's first 0, 64, 128, 256… bytes.
pub(crate) fn openings(source: &dyn ReadAt) -> io::Result<Vec<Mark>> {
    let mut start = vec![0; source.size().min(LONGEST_OPENING) as usize];
    source.read_exact_at(&mut start, 0)?;
    let mut marker = Marker::default();
    let lengths = std::iter::successors(Some(0), |length| Some(64.max(length * 2)));
    lengths
        .take_while(|&length| length <= start.size())
        .map(|length| marker.advance(&start, length))
        .collect()
}

/// How an input relates to the files in the store.
pub(crate) enum Relation {
    New,
    Same(FileId),
    /// It is the start of a stored file.
    Shorter(FileId),
    /// It goes on where a stored file ends. The marker covers that file's settled bytes.
    Longer(FileId, Marker),
}

/// The store's files, with indexes that keep the cost of recognising one from growing with their number.
#[derive(Default)]
pub(crate) struct Registry {
    files: BTreeMap<FileId, FileRecord>,
    next_id: FileId,
    names: Names,
    by_stamp: HashMap<Stamp, FileId>,
    by_opening: HashMap<Mark, BTreeSet<FileId>>,
    /// Files by their longest opening, then by the length and hash of what is stored.
    by_content: HashMap<Mark, BTreeMap<u64, HashMap<u128, FileId>>>,
}

impl Registry {
    pub fn load(store: &Store) -> Result<Registry> {
        let mut registry = Registry::default();
        for file in store.files() {
            let file = file?;
            for name in file.shorter_copies.iter().map(|(name, _)| name).chain([&file.name]) {
                registry.names.take(name);
            }
            registry.next_id = file.id + 1;
            registry.insert(file);
        }
        Ok(registry)
    }

    pub fn insert(&mut self, file: FileRecord) {
        self.by_stamp.extend(file.stamp.map(|stamp| (stamp, file.id)));
        for &opening in &file.openings {
            self.by_opening.entry(opening).or_default().insert(file.id);
        }
        if let Some(&longest) = file.openings.last() {
            self.by_content
                .entry(longest)
                .or_default()
                .entry(file.stored.length)
                .or_default()
                .insert(content_hash(&file), file.id);
        }
        self.files.insert(file.id, file);
    }

    /// Takes a file out while it is being changed.
    pub fn remove(&mut self, id: FileId) -> Option<FileRecord> {
        let file = self.files.remove(&id)?;
        file.stamp.inspect(|stamp| _ = self.by_stamp.remove(stamp));
        let lengths = file.openings.last().and_then(|longest| self.by_content.get_mut(longest));
        if let Some(hashes) = lengths.and_then(|lengths| lengths.get_mut(&file.stored.length)) {
            hashes.remove(&content_hash(&file));
        }
        Some(file)
    }

    pub fn by_stamp(&self, stamp: Option<Stamp>) -> Option<FileId> {
        self.by_stamp.get(&stamp?).copied()
    }

    pub fn new_file(&mut self, name: &str) -> FileRecord {
        let nothing = Marker::default().mark();
        self.next_id += 1;
        FileRecord {
            id: self.next_id - 1,
            name: self.names.take(name),
            origin: String::new(),
            size: 0,
            stamp: None,
            stored: nothing,
            settled: nothing,
            openings: Vec::new(),
            shorter_copies: Vec::new(),
            counts: Counts::default(),
        }
    }

    /// `read_stored` gives the first bytes of a stored file.
    pub fn relate(
        &self,
        source: &dyn ReadAt,
        name: &str,
        openings: &[Mark],
        read_stored: &dyn Fn(FileId, u64) -> io::Result<Box<dyn Read>>,
    ) -> io::Result<Relation> {
        if let Some(file) = self.longest_start_of(source, name, openings)? {
            if file.stored.length == source.size() {
                return Ok(Relation::Same(file.id));
            }
            let mut marker = Marker::default();
            marker.advance(source, file.settled.length)?;
            return Ok(Relation::Longer(file.id, marker));
        }
        let sharing =
            openings.last().filter(|_| source.size() > 0).and_then(|longest| self.by_opening.get(longest));
        let longer =
            sharing.into_iter().flatten().rev().take(MAX_COMPARED).filter_map(|id| self.files.get(id));
        for file in longer.filter(|file| file.stored.length > source.size()) {
            if read_stored(file.id, source.size()).is_ok_and(|stored| has_same_bytes(stored, source)) {
                return Ok(Relation::Shorter(file.id));
            }
        }
        Ok(Relation::New)
    }

    /// The longest stored file whose bytes `source` starts with.
    fn longest_start_of(
        &self,
        source: &dyn ReadAt,
        name: &str,
        openings: &[Mark],
    ) -> io::Result<Option<&FileRecord>> {
        let groups = openings.iter().filter_map(|opening| self.by_content.get(opening));
        let mut candidates: Vec<_> = groups.flat_map(|lengths| lengths.range(..=source.size())).collect();
        candidates.sort_by_key(|(length, _)| **length);
        let (mut marker, mut longest) = (Marker::default(), None);
        for (&length, hashes) in candidates {
            let hash = if length == 0 { name_hash(name) } else { marker.advance(source, length)?.hash };
            longest = hashes.get(&hash).and_then(|id| self.files.get(id)).or(longest);
        }
        Ok(longest)
    }

    /// Gives a file the name under which it has grown or been finished.
    pub fn rename(&mut self, file: &mut FileRecord, name: &str, has_grown: bool) {
        if finished_name(&file.name) == finished_name(name) {
            if is_unfinished(&file.name) && !is_unfinished(name) {
                self.names.release(&file.name);
                file.name = self.names.take(name);
            }
        } else if has_grown {
            let earlier = std::mem::replace(&mut file.name, self.names.take(name));
            // What an interrupted run left is no input of its own.
            if file.stored.length == file.size {
                file.shorter_copies.push((earlier, file.size));
            } else {
                self.names.release(&earlier);
            }
        }
    }

    /// Notes an input that is just the start of `file`, so that `restore` can write it too.
    pub fn add_shorter_copy(&mut self, file: &mut FileRecord, name: &str, size: u64) {
        let is_named = |known: &str| finished_name(known) == finished_name(name);
        if !is_named(&file.name)
            && !file.shorter_copies.iter().any(|(known, length)| is_named(known) && *length == size)
        {
            file.shorter_copies.push((self.names.take(name), size));
        }
    }
}

/// Every file starts with no bytes, so a file that has none stored is known by its name.
fn content_hash(file: &FileRecord) -> u128 {
    if file.stored.length == 0 { name_hash(&file.name) } else { file.stored.hash }
}

fn name_hash(name: &str) -> u128 {
    xxhash_rust::xxh3::xxh3_128(finished_name(name).as_bytes())
}

fn has_same_bytes(mut stored: impl Read, source: &dyn ReadAt) -> bool {
    const STEP: u64 = 256 << 10;
    (0..source.size()).step_by(STEP as usize).all(|offset| {
        let length = STEP.min(source.size() - offset) as usize;
        let (mut ours, mut theirs) = (vec![0; length], vec![0; length]);
        stored.read_exact(&mut ours).and_then(|()| source.read_exact_at(&mut theirs, offset)).is_ok()
            && ours == theirs
    })
}

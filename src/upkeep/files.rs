//! Listing a store's input files and its removals, and finding an input by its name.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use warcstore_input::Address;
use warcstore_store::{CopyRecord, FileId, FileRecord, Location, PieceKind, RemovalRecord};

use super::{Shard, Store};
use crate::{Error, Problem, RemovalId, RemovalKind, Result, Timestamp};

/// How much of an input file a store has. If several of these hold, it is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileState {
    /// Its ingest was interrupted, or its rows were lost to corruption.
    Unfinished,
    /// It has lost records to a removal.
    PartlyRemoved,
    /// It is known only from index lines. Its size is then where the last of their records ends.
    Listed,
    /// The store has all of it, or has left all of it in place.
    Whole,
}

impl FileState {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            FileState::Unfinished => "unfinished",
            FileState::PartlyRemoved => "partly removed",
            FileState::Listed => "listed",
            FileState::Whole => "whole",
        }
    }
}

/// One of a store's input files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredFile {
    /// Its `filename` in queries.
    pub name: String,
    /// Where it was read from.
    pub origin: String,
    /// Its size.
    pub size: u64,
    /// How much of it has been ingested: less than `size` after an interrupted run.
    pub ingested_bytes: u64,
    /// Its captures.
    pub captures: u64,
    /// Its other records.
    pub other_records: u64,
    /// Its damaged stretches and failed checksums.
    pub problems: u64,
    /// The records and other stretches that were removed from it.
    pub removed: u64,
    /// When it was ingested, and again each time that it had grown. The oldest stores have no such times.
    pub ingested: Vec<Timestamp>,
    /// The checksums that came with it.
    pub checksums: Vec<Checksum>,
    /// The longer file that begins with this file's bytes. The records are counted for that file, and not for this one.
    pub copy_of: Option<String>,
    /// The other names under which the same bytes were given.
    pub copies: Vec<String>,
    /// The store that holds it.
    pub store: PathBuf,
    /// The path or URL at which its bytes were left, unless the store holds them.
    pub location: Option<String>,
    /// How much of it the store has.
    pub state: FileState,
    /// Its labels, by their keys.
    pub labels: BTreeMap<String, String>,
    pub(super) faults: Vec<String>,
    pub(super) shard_id: usize,
    pub(super) id: FileId,
}

/// A checksum that came with an input file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checksum {
    /// The hash function, such as `sha256`.
    pub algorithm: String,
    /// The hash that was listed, in lower-case hex.
    pub listed: String,
    /// The hash that the bytes had.
    pub found: String,
    /// The archive inside a WACZ that it covers, unless it covers the whole file.
    pub entry: Option<String>,
}

/// One removal, as a store remembers it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedRemoval {
    /// Its id, which is the same in every store that it was made in.
    pub id: RemovalId,
    /// When it was made.
    pub time: Timestamp,
    /// The URL or URL pattern that was asked for. The other conditions are not kept, since they may quote content.
    pub url: Option<String>,
    /// How the URL was matched, if that was set.
    pub matching: Option<String>,
    /// What was done.
    pub kind: RemovalKind,
    /// The files that went, or that lost captures.
    pub files: Vec<String>,
    /// How many captures went.
    pub captures: u64,
    /// The reason that was given.
    pub reason: Option<String>,
    /// The store that it was made in.
    pub store: PathBuf,
}

/// An input, and the stored file that holds its bytes. One stored file can hold several inputs: its own, and copies
/// that equal it or its start.
#[derive(Clone)]
pub(super) struct StoredInput {
    pub shard_id: usize,
    pub file: FileRecord,
    pub copy: CopyRecord,
}

impl StoredInput {
    /// The file's own input, and then its copies.
    pub fn all_in(shard_id: usize, file: &FileRecord) -> impl Iterator<Item = StoredInput> {
        let inputs = std::iter::once(file.as_copy()).chain(file.copies.iter().cloned());
        inputs.map(move |copy| StoredInput { shard_id, file: file.clone(), copy })
    }

    pub fn is_copy(&self) -> bool {
        self.copy.input.name != self.file.input.name
    }

    /// An identical copy is only another name for its file, and is not listed or restored by itself.
    pub fn is_alias(&self) -> bool {
        self.is_copy() && self.copy.length == self.file.input.size && self.copy.length == self.copy.input.size
    }

    /// How many pieces of this input were removed.
    pub fn gaps(&self, shard: &Shard) -> Result<u64> {
        if !self.is_copy() || self.file.counts.removed == 0 {
            return Ok(self.file.counts.removed);
        }
        let is_within = |piece: &Result<(Location, _)>| {
            piece.as_ref().map_or(true, |(location, _)| location.place.offset < self.copy.length)
        };
        let mut pieces = shard.pieces(self.file.id, 0).take_while(is_within);
        pieces.try_fold(0, |count, piece| {
            piece.map(|(_, layout)| count + u64::from(layout.kind == PieceKind::Removed))
        })
    }
}

impl Store {
    /// The input files, in the order in which they were added. One that is the start of another follows it.
    pub fn files(&self) -> impl Iterator<Item = Result<StoredFile>> + use<> {
        let store = self.clone();
        let listed = self.inputs().filter(|held| !held.as_ref().is_ok_and(StoredInput::is_alias));
        listed.map(move |held| store.describe(held?))
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = Result<StoredInput>> + use<> {
        let shards = self.shards().to_vec().into_iter().enumerate();
        let files = shards.flat_map(|(shard_id, shard)| shard.files().map(move |file| (shard_id, file)));
        files.flat_map(|(shard_id, file)| match file {
            Ok(file) => StoredInput::all_in(shard_id, &file).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn describe(&self, held: StoredInput) -> Result<StoredFile> {
        let shard = &self.shards()[held.shard_id];
        let removed = held.gaps(shard)?;
        let is_copy = held.is_copy();
        let aliases =
            StoredInput::all_in(held.shard_id, &held.file).filter(|other| other.is_alias() && !is_copy);
        let copies = aliases.map(|alias| alias.copy.input.name).collect();
        let StoredInput { shard_id, file, copy: CopyRecord { input, length, .. } } = held;
        let counts = if is_copy { Default::default() } else { file.counts };
        let faults: Vec<String> = input.faults().collect();
        let location = file.address().map(Address::to_string);
        let is_listed = file.listing().is_some();
        let ingested_bytes = if is_listed && file.is_finished() { input.size } else { length };
        let state = if ingested_bytes < input.size {
            FileState::Unfinished
        } else if removed > 0 {
            FileState::PartlyRemoved
        } else if is_listed {
            FileState::Listed
        } else {
            FileState::Whole
        };
        let checksum = |stored| {
            let warcstore_store::Checksum { algorithm, listed, found, entry, .. } = stored;
            Checksum { algorithm, listed, found, entry }
        };
        Ok(StoredFile {
            name: input.name,
            origin: input.origin,
            size: input.size,
            ingested_bytes,
            location,
            state,
            captures: counts.captures,
            other_records: counts.other_records,
            problems: counts.problems + faults.len() as u64,
            removed,
            ingested: input.ingested,
            checksums: input.checksums.into_iter().map(checksum).collect(),
            copy_of: is_copy.then_some(file.input.name),
            copies,
            store: shard.path().to_owned(),
            labels: file.labels,
            faults,
            shard_id,
            id: file.id,
        })
    }

    /// A file's share of its store's size on disk. A body is split evenly among the records that have it, and the
    /// indexes among all records. The first call reads the whole store.
    pub fn disk_bytes(&self, file: &StoredFile) -> Result<u64> {
        let Some(shard) = self.shards().get(file.shard_id).filter(|_| file.copy_of.is_none()) else {
            return Ok(0);
        };
        let mut known = self.disk_shares.lock();
        let shares = match known.entry(file.shard_id) {
            Entry::Occupied(shares) => shares.into_mut(),
            Entry::Vacant(place) => place.insert(shard.disk_shares()?),
        };
        Ok(shares.get(&file.id).copied().unwrap_or(0))
    }

    /// The failed checksums and the damage that were found in a file when it was ingested.
    pub fn problems(&self, file: &StoredFile) -> impl Iterator<Item = Result<Problem>> + use<> {
        let shard = self.shards().get(file.shard_id);
        let name = shard.map_or_else(|| file.name.clone(), |_| self.label(file.shard_id, &file.name));
        let faults: Vec<_> = file.faults.iter().map(|fault| Ok(Problem::new(&name, None, fault))).collect();
        let damage = shard.filter(|_| file.copy_of.is_none()).map(|shard| shard.problems(file.id));
        faults.into_iter().chain(damage.into_iter().flatten().map(move |problem| {
            let (location, layout) = problem?;
            Ok(Problem::new(&name, Some(location.place), layout.damage().map_or("", |damage| &damage.reason)))
        }))
    }

    /// The removals, oldest first.
    pub fn removals(&self) -> Result<Vec<LoggedRemoval>> {
        let mut removals = Vec::new();
        for shard in self.shards() {
            for removal in shard.removals() {
                let removal = removal?;
                let id = removal.id();
                let RemovalRecord { time, url, matching, kind, files, captures, reason } = removal;
                let store = shard.path().to_owned();
                removals.push(LoggedRemoval {
                    id,
                    time,
                    url,
                    matching,
                    kind,
                    files,
                    captures,
                    reason,
                    store,
                });
            }
        }
        removals.sort_by_key(|removal| removal.time);
        Ok(removals)
    }

    /// Finds the input with this name, or else with this origin or location. In a folder of stores it may be found in several
    /// shards, but only if its bytes are the same in each. `STORE/NAME` picks one.
    pub(super) fn inputs_named(&self, name: &str) -> Result<Vec<StoredInput>> {
        let label = |held: &StoredInput| self.label(held.shard_id, &held.copy.input.name);
        let is_named = |held: &StoredInput| held.copy.input.name == name || label(held) == name;
        let may_be_meant = |held: &StoredInput| {
            is_named(held)
                || held.copy.input.origin == name
                || (!held.is_copy() && held.file.address().is_some_and(|address| address.to_string() == name))
        };
        let mut found: Vec<StoredInput> =
            self.inputs().filter(|held| held.as_ref().map_or(true, may_be_meant)).collect::<Result<_>>()?;
        if found.iter().any(is_named) {
            found.retain(is_named);
        }
        let bytes = |held: &StoredInput| {
            (held.copy.length, held.copy.hash, held.file.listing().and(held.file.address().cloned()))
        };
        match found.first() {
            None => {
                Err(Error::wrong_kind(name, "the name of a file in the store; `warcstore files` lists them"))
            }
            Some(first) if found.iter().all(|other| bytes(other) == bytes(first)) => Ok(found),
            Some(_) => {
                let names = found.iter().map(label).collect::<Vec<_>>().join(" or ");
                Err(Error::wrong_kind(format!("{name}, which may mean {names},"), "the name of one file"))
            }
        }
    }
}

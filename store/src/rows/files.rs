//! The rows that describe input files. They are written with bincode, so the order of fields is disk format.

use serde::{Deserialize, Serialize};
use warcstore_format::{Entry, Timestamp};
use warcstore_input::Address;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::prefix_hash::PrefixHash;
use super::{Counts, FileId, Labels, PrefixHasher, ROW_TAG, codec, disk};

/// What the file system says of a file. While this stays the same, the file is not read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// The size.
    pub size: u64,
    /// A hash of the file's identity and of the times of its last changes.
    pub version: u128,
}

/// A checksum that came with an input, and what was found when it was checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    /// The hash function, such as `sha256`.
    pub algorithm: String,
    /// The hash that the list gives, in lower-case hex.
    pub listed: String,
    /// The hash that the bytes had.
    pub found: String,
    /// Where the list was.
    pub list: String,
    /// The archive inside a WACZ that it covers, unless it covers the whole input.
    pub entry: Option<String>,
}

impl Checksum {
    /// What is wrong, if the bytes did not have the listed hash.
    pub fn fault(&self) -> Option<String> {
        let Checksum { algorithm, listed, found, list, entry } = self;
        let subject = entry.as_deref().unwrap_or("it");
        (listed != found).then(|| format!("{subject} has the {algorithm} {found}, but {list} gives {listed}"))
    }
}

/// One file that was given to an ingest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputRecord {
    /// Its name, which no other input in the store has.
    pub name: String,
    /// Where it was read from.
    pub origin: String,
    /// Its size when it was read.
    pub size: u64,
    /// Its stamp when it was read.
    pub stamp: Option<Stamp>,
    /// When it was ingested, and again each time that it had grown. Format 1 kept no times.
    #[serde(with = "disk")]
    pub ingested: Vec<Timestamp>,
    /// The checksums that came with it.
    pub checksums: Vec<Checksum>,
    /// The other ways in which a WACZ contradicts its own list of contents.
    pub package_faults: Vec<String>,
}

impl InputRecord {
    /// Each way in which the input failed the lists that came with it.
    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.checksums.iter().filter_map(Checksum::fault).chain(self.package_faults.iter().cloned())
    }
}

/// An input whose bytes are the start of a stored file, or all of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyRecord {
    /// The input.
    pub input: InputRecord,
    /// How many of its bytes are stored: all, unless its ingest was interrupted.
    pub length: u64,
    /// Their hash. Format 1 did not keep it.
    pub hash: Option<u128>,
}

/// A stored file. Each batch of its pieces carries this row too, so the two always agree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    /// The file's number, which no other file of the store has ever had.
    pub id: FileId,
    /// The file's first number, which its gaps are keyed by. A file that is read again from its start gets a new `id`.
    pub ancestor: FileId,
    /// The input whose name the file's captures bear.
    pub input: InputRecord,
    /// The other inputs whose bytes are the start of this file, or all of it.
    pub copies: Vec<CopyRecord>,
    /// The length and hash of the bytes that are stored.
    pub stored: PrefixHash,
    /// The stored bytes without a cut-off piece at the end, which may change if the file grows. Reading resumes here.
    pub settled: PrefixHash,
    /// The hashes of its first 0, 64, 128, 256… bytes, by which other copies of it are found.
    pub openings: Vec<PrefixHash>,
    /// How many pieces of each kind it has.
    pub counts: Counts,
    /// Set while the store leaves the file's bytes where they are.
    pub outside: Option<Outside>,
    /// What the operator has marked it with.
    pub labels: Labels,
    /// The offset up to which its records have been searched for crawl logs.
    pub searched_for_logs: u64,
}

/// Where a file is whose bytes the store does not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outside {
    /// Its path or URL.
    #[serde(with = "disk")]
    pub address: Address,
    /// Set if the file is *listed*: it is known only from index lines, and has no pieces in `layout`.
    pub listing: Option<Listing>,
}

/// What the index lines of a listed file say about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// A capture far into the file, by which an ingest knows the file itself.
    pub witness: Witness,
    /// How many of its rows were lost to corruption, and have not been loaded again.
    pub lost: u64,
}

/// The place, and a hash of the URL and time, of one line. Of two witnesses, the greater is the better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Witness {
    /// A partial line may be that of a record which is no capture.
    is_complete: bool,
    /// The record's offset.
    pub offset: u64,
    hash: u64,
}

impl Witness {
    /// The witness of a line.
    pub fn of(entry: &Entry, offset: u64, is_partial: bool) -> Witness {
        let hash = xxh3_64_with_seed(entry.urlkey.as_bytes(), entry.time.unix_seconds().cast_unsigned());
        Witness { is_complete: !is_partial, offset, hash }
    }

    /// Whether its line may be that of a record which is no capture.
    pub fn may_be_other_record(self) -> bool {
        !self.is_complete
    }

    /// Whether the capture at its offset is the one that the line listed.
    pub fn is_of(self, entry: &Entry) -> bool {
        Witness::of(entry, self.offset, !self.is_complete) == self
    }
}

impl FileRecord {
    /// A file with nothing stored yet.
    pub fn new(id: FileId, input: InputRecord) -> FileRecord {
        let nothing = PrefixHasher::default().prefix();
        FileRecord {
            id,
            ancestor: id,
            input,
            copies: Vec::new(),
            stored: nothing,
            settled: nothing,
            openings: Vec::new(),
            counts: Counts::default(),
            outside: None,
            labels: Labels::new(),
            searched_for_logs: 0,
        }
    }

    /// The same file with nothing stored, to be read again.
    pub fn emptied(self) -> FileRecord {
        let FileRecord { id, ancestor, input, copies, openings, outside, labels, searched_for_logs, .. } =
            self;
        FileRecord {
            ancestor,
            copies,
            openings,
            outside,
            labels,
            searched_for_logs,
            ..FileRecord::new(id, input)
        }
    }

    /// Where its bytes are, unless the store holds them.
    pub fn address(&self) -> Option<&Address> {
        self.outside.as_ref().map(|outside| &outside.address)
    }

    /// What its index lines say, if it is known only from them. Its input's size is then where the last one ends.
    pub fn listing(&self) -> Option<Listing> {
        self.outside.as_ref()?.listing
    }

    /// Whether all of its input is stored, or for a listed file, all the rows that were loaded.
    pub fn is_finished(&self) -> bool {
        self.listing().map_or(self.stored.length == self.input.size, |listing| listing.lost == 0)
    }

    /// Its own input, in the form of a copy.
    pub fn as_copy(&self) -> CopyRecord {
        CopyRecord { input: self.input.clone(), length: self.stored.length, hash: Some(self.stored.hash) }
    }

    /// Its own input, and then those of its copies.
    pub fn inputs(&self) -> impl Iterator<Item = &InputRecord> {
        std::iter::once(&self.input).chain(self.copies.iter().map(|copy| &copy.input))
    }

    pub(crate) fn value(&self) -> Vec<u8> {
        let mut value = vec![ROW_TAG];
        codec::encode(self, &mut value);
        value
    }
}

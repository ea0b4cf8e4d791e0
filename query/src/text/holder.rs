//! How a text index names a store's captures and files.

use serde::{Deserialize, Serialize};
use warcstore_format::{Result, Timestamp};
use warcstore_store::{FileId, FileRecord, Store, StoredCapture};
use warcstore_text::{TextIndex, has_index};

/// Identifies a capture for as long as its store has it. A row key will not do: for a row from an index line, that
/// changes when the store is mended.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Holder<'a> {
    pub urlkey: &'a str,
    second: i64,
    file: FileId,
    offset: u64,
    inner: Option<u64>,
}

impl<'a> Holder<'a> {
    pub fn of(StoredCapture { entry, location, .. }: &'a StoredCapture) -> Holder<'a> {
        let (second, place) = (entry.time.unix_seconds(), location.place);
        Holder {
            urlkey: &entry.urlkey,
            second,
            file: location.file,
            offset: place.offset,
            inner: place.inner,
        }
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Holder<'a>> {
        warcstore_store::decode(bytes)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        warcstore_store::encode(self, &mut bytes);
        bytes
    }

    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_unix(self.second, 0)
    }

    /// The capture, unless it has been removed.
    pub fn capture_in(&self, store: &Store) -> Result<Option<StoredCapture>> {
        let Some(time) = self.time() else { return Ok(None) };
        Ok(store.captures_at(self.urlkey, time)?.into_iter().find(|capture| Holder::of(capture) == *self))
    }
}

/// Two numbers, of which one changes whenever a file gains captures. They also tell another store's index from this one's.
pub(super) fn extent(file: &FileRecord) -> (u64, u64) {
    let lines = file.listing().map(|listing| file.counts.captures + file.counts.removed + listing.lost);
    (file.stored.hash as u64, lines.unwrap_or(0))
}

/// The files of a store that have captures which its text index has not seen.
pub(super) fn lagging_files(store: &Store, index: &TextIndex) -> Result<Vec<FileRecord>> {
    let lags =
        |file: &FileRecord| file.counts.captures > 0 && index.coverage().get(&file.id) != Some(&extent(file));
    store.files().filter(|file| file.as_ref().map_or(true, lags)).collect()
}

/// How many captures a store's text index may lack, if it has an index.
pub fn text_index_lag(store: &Store) -> Result<Option<u64>> {
    if !has_index(store.path()) {
        return Ok(None);
    }
    let files = match TextIndex::open(store.path()) {
        Ok(Some(index)) => lagging_files(store, &index)?,
        // An index that is corrupt, or of another version, is not used at all.
        Ok(None) | Err(_) => store.files().collect::<Result<_>>()?,
    };
    Ok(Some(files.iter().map(|file| file.counts.captures).sum()))
}

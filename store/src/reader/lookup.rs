//! Finding records through the `lookup` family: by digest, by record id, by segment, and by what revisits refer to.

use warcstore_format::digest::Digest;
use warcstore_format::{RecordId, Result, Segment};

use crate::rows::keys::{self, KeyRange, Location};
use crate::{Clue, Direction, Family, Flag, Layout, Store, StoredCapture, key_prefix};

/// At most this many captures with one digest or record id are returned for the caller to choose from.
const MAX_TWINS: usize = 32;

impl Store {
    /// The first few captures whose payload has this digest, each URL's earliest first. A SURT key picks one URL.
    pub fn by_digest(&self, digest: &Digest, urlkey: Option<&str>) -> Result<Vec<StoredCapture>> {
        let mut found = self.captures_under(&keys::digest_prefix(digest, urlkey), MAX_TWINS)?;
        let listed = [keys::listed_digest_prefix(digest, urlkey), urlkey.map(key_prefix).unwrap_or_default()];
        found.extend(self.listed_under(&listed.concat(), MAX_TWINS)?);
        found.retain(|capture| capture.entry.facts.digest.as_ref() == Some(digest));
        Ok(found)
    }

    /// The captures with this record id. Only a faulty crawler makes more than one.
    pub fn by_id(&self, id: RecordId) -> Result<Vec<StoredCapture>> {
        self.captures_under(&keys::id_prefix(id), MAX_TWINS)
    }

    fn captures_under(&self, prefix: &[u8], limit: usize) -> Result<Vec<StoredCapture>> {
        let missing = || self.error("its lookup index names a capture that it lacks");
        let capture_at = |location| match self.layout(location)? {
            Some(layout) => self.capture(location, &layout)?.ok_or_else(missing),
            None => Err(missing()),
        };
        self.locations_under(prefix, limit)?.into_iter().map(capture_at).collect()
    }

    pub(crate) fn locations_under(&self, prefix: &[u8], limit: usize) -> Result<Vec<Location>> {
        let range = KeyRange::with_prefix(prefix);
        self.scan(Family::Lookup, &range, Direction::Forward, limit, |key, _| Location::ending(key))
    }

    /// The continuation record that holds one segment of a segmented WARC record.
    pub fn segment(&self, segment: Segment) -> Result<Option<(Location, Layout)>> {
        let Some(location) = self.locations_under(&keys::segment_prefix(segment), 1)?.pop() else {
            return Ok(None);
        };
        Ok(self.layout(location)?.map(|layout| (location, layout)))
    }

    /// The locations of all the continuation records of a segmented capture.
    pub fn segments(&self, origin: RecordId) -> Result<Vec<Location>> {
        self.locations_under(&keys::segments_prefix(origin), usize::MAX)
    }

    /// The rows from index lines that the keys under a prefix point to.
    fn listed_under(&self, prefix: &[u8], limit: usize) -> Result<Vec<StoredCapture>> {
        if !self.has(Flag::HasListedRows) {
            return Ok(Vec::new());
        }
        let capture = |key: &[u8], _: &[u8]| self.capture_with_key(key.get(keys::ROW_KEY_START..)?).ok()?;
        self.scan(Family::Lookup, &KeyRange::with_prefix(prefix), Direction::Forward, limit, capture)
    }

    /// The revisits and the copies of pages that have a clue, up to `limit` of each kind of row. They are all of them only
    /// if the store has [`Flag::IndexesRevisits`] and [`Flag::IndexesBelongings`].
    pub fn captures_with(&self, clue: Clue, limit: usize) -> Result<Vec<StoredCapture>> {
        let mut found = self.captures_under(&[keys::REVISIT_TAG, &clue.0].concat(), limit)?;
        found.extend(self.listed_under(&[keys::LISTED_REVISIT_TAG, &clue.0].concat(), limit)?);
        Ok(found)
    }

    /// Whether [`Store::captures_with`] may find any.
    pub fn has_revisits(&self) -> bool {
        [keys::REVISIT_TAG, keys::LISTED_REVISIT_TAG].into_iter().any(|tag| {
            let first = self.scan(
                Family::Lookup,
                &KeyRange::with_prefix(tag),
                Direction::Forward,
                1,
                |_, _| Some(()),
            );
            !first.is_ok_and(|first| first.is_empty())
        })
    }

    /// The SURT keys of up to `count` rows from index lines. They come in the order of a hash, and so are a fair sample.
    pub fn sample_of_listed(&self, count: usize) -> Result<Vec<String>> {
        let urlkey =
            |key: &[u8], _: &[u8]| Some(keys::parse_row(key.get(keys::ROW_KEY_START..)?)?.0.to_owned());
        self.scan(
            Family::Lookup,
            &KeyRange::with_prefix(keys::LISTED_DIGEST_TAG),
            Direction::Forward,
            count,
            urlkey,
        )
    }
}

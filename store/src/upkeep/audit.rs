//! Checking the index families against each other.

use warcstore_format::Result;

use crate::database::Database;
use crate::rows::codec;
use crate::rows::keys::{self, KeyRange, Location};
use crate::rows::recipes::Part;
use crate::{Direction, Family, Flag, Layout, Store, StoredCapture};

impl Store {
    /// Checks that a piece has every index row that it should, and returns their number in each family. Comparing
    /// the totals with [`Store::count_rows`] shows whether there are stray rows.
    pub fn check_rows(
        &self,
        location: Location,
        layout: &Layout,
        capture: Option<&StoredCapture>,
    ) -> Result<Vec<(Family, u64)>> {
        if capture.is_none() && matches!(layout.kind, crate::PieceKind::Capture(..)) {
            return Err(self.error("its index lacks this capture"));
        }
        let own_key = layout.lookup_key(location);
        own_key.iter().try_for_each(|key| self.check_lookup_key(key))?;
        if capture.is_some_and(|capture| capture.piece != layout.piece) {
            return Err(self.error("its indexes disagree about this capture"));
        }
        let mut rows = vec![(Family::Layout, 1), (Family::Lookup, u64::from(own_key.is_some()))];
        rows.extend(
            capture.map(|capture| self.check_capture_rows(capture)).transpose()?.into_iter().flatten(),
        );
        Ok(rows)
    }

    /// Like [`Store::check_rows`], for just the rows that every capture has.
    pub fn check_capture_rows(&self, capture: &StoredCapture) -> Result<[(Family, u64); 2]> {
        let key = capture.key();
        let clue_keys = capture.clue_keys(&key).into_iter().filter(|_| self.has(Flag::IndexesBelongings));
        let mut lookup_keys = capture.lookup_keys(&key).chain(clue_keys);
        let in_lookup =
            lookup_keys.try_fold(0, |count, key| self.check_lookup_key(&key).map(|()| count + 1))?;
        Ok([(Family::Captures, 1), (Family::Lookup, in_lookup)])
    }

    fn check_lookup_key(&self, key: &[u8]) -> Result<()> {
        self.get(Family::Lookup, key, |_| Some(()))?
            .ok_or_else(|| self.error("its lookup index lacks this record"))
    }

    /// Reads the rows by which packed bodies are found, which checks their checksums. Blocks are checked
    /// by reading the records.
    pub fn check_body_hashes(&self) -> Result<()> {
        if !self.has(Flag::HasBlocks) {
            return Ok(());
        }
        let mut range = KeyRange::with_prefix(keys::BODY_TAG);
        let parse = |key: &[u8], value: &[u8]| codec::decode(value).map(|_: Part| key.to_vec());
        loop {
            let page = |database: &Database| {
                database.scan(Family::Records, &range, Direction::Forward, 4096, |_, _| true, parse)
            };
            match self.with_bytes_database(page)?.pop() {
                Some(last) => range.start_after(&last),
                None => return Ok(()),
            }
        }
    }

    /// Reads a whole index family, which checks its checksums, and counts its rows.
    pub fn count_rows(&self, family: Family) -> Result<u64> {
        // Until a migration is over, only some captures have the rows of their clues. Those of other records cannot be
        // told from the layout, and stay behind when their records are removed.
        let mut uncounted = Vec::new();
        if family == Family::Lookup {
            uncounted.push(keys::BELONGING_TAG[0]);
            if !self.has(Flag::IndexesBelongings) {
                uncounted.extend([keys::REVISIT_TAG[0], keys::LISTED_REVISIT_TAG[0]]);
            }
        }
        let tags = self.rows(family, KeyRange::with_prefix(&[]), |key, _| key.first().copied());
        tags.into_iter().try_fold(0, |count, tag| tag.map(|tag| count + u64::from(!uncounted.contains(&tag))))
    }
}

//! Reading what a store remembers of its removals.

use std::sync::Arc;

use warcstore_format::{Fingerprint, Result};

use crate::rows::keys::{self, KeyRange};
use crate::rows::{Mark, RemovalId, RemovalKind, RemovalRecord, codec};
use crate::{Direction, Family, Location, Store, Withheld};

impl Store {
    /// The removals, oldest first.
    pub fn removals(&self) -> impl Iterator<Item = Result<RemovalRecord>> + use<> {
        self.rows(Family::Files, KeyRange::with_prefix(keys::REMOVAL_TAG), |_, value| codec::decode(value))
    }

    /// The places and records that removals keep out of later ingests.
    pub fn withheld(&self) -> Result<Withheld> {
        let gaps = self.rows(Family::Files, KeyRange::with_prefix(keys::GAP_TAG), |key, value| {
            Some((Location::ending(key)?, codec::decode(value)?))
        });
        let mut withheld = Withheld::of(self.marks())?;
        withheld.gaps = gaps.collect::<Result<_>>()?;
        Ok(withheld)
    }

    pub(crate) fn shared_withheld(&self) -> Result<&Arc<Withheld>> {
        self.0.withheld.get_or_try_init(|| self.withheld().map(Arc::new))
    }

    /// The marks of all its takedowns.
    pub fn marks(&self) -> impl Iterator<Item = Result<Mark>> + use<> {
        self.rows(Family::Files, KeyRange::with_prefix(keys::BARRED_TAG), Mark::parse)
    }

    /// Whether any takedown has marked a fingerprint.
    pub fn is_barred(&self, fingerprint: Fingerprint) -> Result<bool> {
        let range = KeyRange::with_prefix(&keys::barred(fingerprint));
        Ok(!self.scan(Family::Files, &range, Direction::Forward, 1, |_, _| Some(()))?.is_empty())
    }

    /// The takedowns that it has been bound by, also those that took nothing from it.
    pub fn takedowns(&self) -> impl Iterator<Item = Result<RemovalRecord>> + use<> {
        self.rows(Family::Files, KeyRange::with_prefix(keys::TAKEDOWN_TAG), |_, value| codec::decode(value))
    }

    /// Whether it has been bound by a takedown. A readmission does not change that.
    pub fn knows(&self, takedown: RemovalId) -> Result<bool> {
        Ok(self.get(Family::Files, &[keys::TAKEDOWN_TAG, &takedown.key()].concat(), |_| Some(()))?.is_some())
    }

    /// The removals whose bytes no compaction has erased yet.
    pub fn unerased_removals(&self) -> Result<Vec<RemovalRecord>> {
        let erased: Option<u64> =
            self.get(Family::Files, keys::ERASED_REMOVALS, |value| codec::decode(value))?;
        let mut later = self.removals().skip(erased.unwrap_or(0) as usize).collect::<Result<Vec<_>>>()?;
        later.retain(|removal| removal.kind != RemovalKind::Readmission);
        Ok(later)
    }
}

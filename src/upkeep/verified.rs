//! The note that `verify` leaves, for `status`.

use std::path::Path;
use std::time::{Duration, SystemTime};

use warcstore_store::SideFile;

use crate::{Error, Result, Timestamp};

/// It is hidden, so that a backup does not take it along.
const NAME: &str = ".VERIFIED";

/// What the last check of a store, or of a folder of stores, found.
pub(super) struct Verified {
    pub time: Timestamp,
    /// How many signs of corruption, and files that were left in place and are gone or have changed.
    pub faults: u64,
    /// How many records of captures the files had, and how many captures those were.
    pub counts: Option<(u64, u64)>,
}

impl Verified {
    /// A note that is corrupt counts as none.
    pub fn of(home: &Path) -> Option<Verified> {
        let (second, faults, counts) = SideFile::new(home, NAME).read().ok()??;
        Some(Verified { time: Timestamp::from_unix(second, 0)?, faults, counts })
    }

    /// When a home was last found sound, by the clock of its file system. A note that was copied later tells nothing.
    pub fn found_sound(home: &Path) -> Option<SystemTime> {
        let verified = Verified::of(home).filter(|verified| verified.faults == 0)?;
        let written = std::fs::metadata(home.join(NAME)).ok()?.modified().ok()?;
        let second_after = Duration::from_secs(u64::try_from(verified.time.unix_seconds()).ok()? + 1);
        Some(written.min(SystemTime::UNIX_EPOCH + second_after))
    }

    /// A store that cannot be written to can still be checked, so a failure is ignored.
    pub fn leave_in(&self, home: &Path) {
        drop(SideFile::new(home, NAME).write(&(self.time.unix_seconds(), self.faults, self.counts)));
    }

    pub fn forget(home: &Path) -> Result<()> {
        match std::fs::remove_file(home.join(NAME)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::io(home.display(), error))
            }
            _ => Ok(()),
        }
    }
}

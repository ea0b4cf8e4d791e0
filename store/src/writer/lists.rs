//! Writing the lists of files and of removals.

use warcstore_format::Result;

use super::Writer;
use crate::rows::{codec, keys};
use crate::{Family, FileId, FileRecord, Flag, Gap, Location, Mark, RemovalRecord, Store, Takedown};

/// The number for the next new file. Format 1 did not store it, so there it follows the last file's number.
pub(super) fn next_file(store: &Store) -> Result<FileId> {
    match store.get(Family::Files, keys::NEXT_FILE, |value| codec::decode(value))? {
        Some(next) => Ok(next),
        None => store.files().try_fold(0, |_, file| file.map(|file| file.id + 1)),
    }
}

impl Writer {
    /// A number that no file of the store has ever had.
    pub fn new_file_id(&mut self) -> Result<FileId> {
        self.next_file += 1;
        self.save_next_file().map(|()| self.next_file - 1)
    }

    pub(crate) fn save_next_file(&mut self) -> Result<()> {
        self.put_row(Family::Files, keys::NEXT_FILE, &codec::encoded(&self.next_file))
    }

    /// Writes a file's row. It must be in every batch that changes the pieces of a file that is not hidden.
    pub fn save(&mut self, file: &FileRecord) -> Result<()> {
        let needed = [
            (Flag::HasOutsideFiles, file.outside.is_some()),
            (Flag::HasRemoteFiles, file.address().is_some_and(|address| address.local().is_none())),
            (Flag::HasListedRows, file.listing().is_some()),
            (Flag::HasLostRows, file.listing().is_some_and(|listing| listing.lost > 0)),
        ];
        needed.into_iter().filter(|(_, is_needed)| *is_needed).try_for_each(|(flag, _)| self.set(flag))?;
        self.put_row(Family::Files, &keys::file(file.id), &file.value())
    }

    pub(crate) fn set(&mut self, flag: Flag) -> Result<()> {
        if self.store.has(flag) { Ok(()) } else { self.put_row(Family::Files, &keys::flag(flag), &[]) }
    }

    /// Hides a new file from readers until [`Writer::reveal`].
    pub fn start_draft(&mut self, id: FileId) -> Result<()> {
        self.put_row(Family::Files, &keys::hidden(id), &[])
    }

    /// Shows a draft to readers.
    pub fn reveal(&mut self, draft: &FileRecord) -> Result<()> {
        self.delete_row(Family::Files, &keys::hidden(draft.id))?;
        self.save(draft)
    }

    /// Takes a file out of the store. Readers pass over its rows, and the next compaction deletes them.
    pub fn discard(&mut self, id: FileId) -> Result<()> {
        self.outdates_readers = true;
        self.delete_row(Family::Files, &keys::file(id))?;
        self.delete_row(Family::Files, &keys::packed(id))?;
        self.put_row(Family::Files, &keys::hidden(id), &[])
    }

    /// Notes that a place must stay empty when its file is read again. `location.file` is the file's `ancestor`.
    pub fn note_gap(&mut self, location: Location, gap: Gap) -> Result<()> {
        self.put_row(Family::Files, &keys::located(keys::GAP_TAG, location), &codec::encoded(&gap))
    }

    /// Keeps what a takedown has marked out of every later ingest.
    pub fn bind(&mut self, takedown: &Takedown) -> Result<()> {
        self.note_takedown(&takedown.record)?;
        takedown.marks.iter().try_for_each(|mark| self.bar(mark))
    }

    pub(super) fn note_takedown(&mut self, record: &RemovalRecord) -> Result<()> {
        self.put_row(
            Family::Files,
            &[keys::TAKEDOWN_TAG, &record.id().key()].concat(),
            &codec::encoded(record),
        )
    }

    pub(super) fn bar(&mut self, mark: &Mark) -> Result<()> {
        if mark.hides_links.is_some() {
            self.set(Flag::HidesLinks)?;
        }
        self.put_row(Family::Files, &mark.key(), &mark.value())
    }

    /// Takes a mark away.
    pub fn unbar(&mut self, mark: &Mark) -> Result<()> {
        self.delete_row(Family::Files, &mark.key())
    }

    /// Adds an entry to the log of removals.
    pub fn log(&mut self, removal: &RemovalRecord) -> Result<()> {
        let number = self.logged_removals()?;
        self.logged = Some(number + 1);
        self.put_row(Family::Files, &keys::removal(number), &codec::encoded(removal))
    }

    /// Notes that no removal in the log awaits a compaction.
    pub(crate) fn note_erasure(&mut self) -> Result<()> {
        let count = self.logged_removals()?;
        self.put_row(Family::Files, keys::ERASED_REMOVALS, &codec::encoded(&count))
    }

    fn logged_removals(&self) -> Result<u64> {
        match self.logged {
            Some(count) => Ok(count),
            None => self.store.removals().try_fold(0, |count, entry| entry.map(|_| count + 1)),
        }
    }
}

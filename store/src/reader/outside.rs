//! Opening the files that a store has left where they are.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use warcstore_format::{Error, Problem, ReadAt, Result};
use warcstore_input::Address;

use crate::reader::kept_files::Opening;
use crate::{FileId, FileRecord, Location, Store};

/// A server that has failed is left alone for this long, so that a query does not wait for it at every row.
const FAILURE_KEPT: Duration = Duration::from_secs(5);

/// While this lives, a remote file is fetched in large blocks and not a record at a time.
pub struct ReadingThrough(Store, FileId);

impl Drop for ReadingThrough {
    fn drop(&mut self) {
        self.0.0.outside.0.remove(&self.1);
    }
}

impl Store {
    /// Reads from a file that is outside the store. Any failure is an [`Error::Damaged`] that names the file.
    pub fn read_outside<T>(
        &self,
        at: Location,
        read: impl Fn(&Arc<dyn ReadAt>) -> io::Result<T>,
    ) -> Result<T> {
        let kept = &self.0.outside.0;
        let mut failure = None;
        match kept.get(&at.file) {
            // After a failure the file is opened again, since it may have grown or been put back.
            Some(Opening::Open(source)) => {
                if let Ok(found) = read(&source) {
                    return Ok(found);
                }
            }
            Some(Opening::Failed(reason, time)) if time.elapsed() < FAILURE_KEPT => failure = Some(reason),
            _ => {}
        }
        let file = self.file(at.file)?;
        let address = file
            .address()
            .ok_or_else(|| self.error(format!("it lacks the address of {}", file.input.name)))?;
        let reason = match failure.map_or_else(|| self.open_and_keep(at.file, address), Err) {
            Ok(source) => match read(&source) {
                Ok(found) => return Ok(found),
                Err(error) => explained(error, address),
            },
            Err(reason) => reason,
        };
        Err(Error::Damaged(Problem::new(file.input.name, Some(at.place), reason)))
    }

    fn open_and_keep(&self, file: FileId, address: &Address) -> Result<Arc<dyn ReadAt>, String> {
        let opened = open(address);
        match &opened {
            Ok(source) => self.0.outside.0.insert(file, Opening::Open(Arc::clone(source))),
            Err(_) if address.local().is_some() => drop(self.0.outside.0.remove(&file)),
            Err(reason) => self.0.outside.0.insert(file, Opening::Failed(reason.clone(), Instant::now())),
        }
        opened
    }

    /// Prepares for reading all of a file in order.
    pub fn reading_through(&self, file: &FileRecord) -> Option<ReadingThrough> {
        let input = file.address().filter(|address| address.local().is_none())?.input().ok()?;
        self.0.outside.0.insert(file.id, Opening::Open(input.open().ok()?.source));
        Some(ReadingThrough(self.clone(), file.id))
    }
}

pub(crate) const TOO_SHORT: &str = "the file is shorter than the store's rows say";

impl FileRecord {
    /// What is wrong, if the file is outside the store and is missing or too short. None of its bytes is read.
    pub fn fault_of_place(&self) -> Option<String> {
        let address = self.address()?;
        let needed = if self.listing().is_some() { self.input.size } else { self.stored.length };
        match open(address) {
            Ok(source) => (source.size() < needed).then(|| explained(io::Error::other(TOO_SHORT), address)),
            Err(reason) => Some(reason),
        }
    }
}

fn open(address: &Address) -> Result<Arc<dyn ReadAt>, String> {
    // Opening a pipe that has taken the file's place would wait for ever.
    if address.local().is_some_and(|path| path.exists() && !path.is_file()) {
        return Err(explained(io::Error::other("it is not a file"), address));
    }
    let opened = address.input().map_err(io::Error::from).and_then(|input| input.open_for_ranges());
    opened.map(|opened| opened.source).map_err(|error| explained(error, address))
}

fn explained(error: io::Error, address: &Address) -> String {
    let gone =
        || format!("the file is not at {address}; if it has moved, tell the store with `warcstore relocate`");
    match Error::io(address, error) {
        Error::NotFound(_) => gone(),
        Error::Io { source, .. } if source.kind() == io::ErrorKind::NotFound => gone(),
        error => error.to_string(),
    }
}

//! A collection's access rules, which are read again when their files change.

use std::path::PathBuf;
use std::sync::Arc;

use warcstore_format::Result;
use warcstore_query::{RuledSource, Source};
use warcstore_rules::{Policy, Stamps};

/// The rules, or why they cannot be read. Nothing is served in that case.
pub(super) type Reading = Result<Arc<Policy>, String>;

pub(super) struct ServedRules {
    files: Vec<PathBuf>,
    /// The state of the books and of the `.aclj` files when they were last read.
    read: (Stamps, Stamps),
    /// The state of the `.aclj` files at the last look.
    seen: Stamps,
}

impl ServedRules {
    pub fn open(source: &Source, files: &[PathBuf]) -> Result<(ServedRules, Arc<Policy>)> {
        let books = source.rule_books();
        let seen = Stamps::of(files.iter().cloned());
        let rules =
            ServedRules { files: files.to_vec(), read: (Stamps::of_books(&books), seen.clone()), seen };
        Ok((rules, Arc::new(Policy::read(&books, files)?)))
    }

    /// Reads the rules again if they have changed, or could not be read before.
    pub fn reread(&mut self, source: &Source, has_failed: bool) -> Option<Reading> {
        let books = source.rule_books();
        let now = (Stamps::of_books(&books), Stamps::of(self.files.iter().cloned()));
        // A file that is still being written may lack rules, so it is read only once it has stayed the same for a turn.
        let is_settled = std::mem::replace(&mut self.seen, now.1.clone()) == now.1;
        if now.0 == self.read.0 && (!is_settled || (now.1 == self.read.1 && !has_failed)) {
            return None;
        }
        self.read = now;
        Some(Policy::read(&books, &self.files).map(Arc::new).map_err(|error| error.to_string()))
    }
}

//! The file in which a store, or a folder of stores, keeps every change to its rules.
//!
//! It has a line of JSON for each change, and then a checksum, so that no damage can quietly lift a rule. It is replaced
//! whole, under a lock of its own, and so neither waits for the store's writer nor is ever seen half written.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warcstore_common::StagedFile;
use warcstore_format::{Error, Result, Timestamp};
use xxhash_rust::xxh3::xxh3_64;

use crate::age::Age;
use crate::rule::Rule;

pub(crate) const FILE_NAME: &str = "ACCESS-RULES";
/// This appears beside the first book, so that the loss of the book is not taken for having no rules.
const WITNESS_NAME: &str = "ACCESS-RULES-REQUIRED";
const LOCK_NAME: &str = ".ACCESS-RULES.lock";

/// A change to the rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Change {
    /// A rule was added, in place of any that had the same URLs, user and capture times.
    Add(Rule),
    /// A rule was deleted.
    Delete(Rule),
    /// The embargo was set, or lifted.
    Embargo(Option<Age>),
}

/// A change, as it was recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoggedChange {
    /// When it was made.
    pub time: Timestamp,
    /// The account that made it, by the environment's `SUDO_USER` or `USER`.
    pub account: Option<String>,
    /// What was done.
    pub change: Change,
}

/// The changes to the rules of one store or folder, oldest first.
#[derive(Default)]
pub struct Book(pub Vec<LoggedChange>);

fn last_line(lines: &[u8]) -> String {
    format!("{{\"xxh3\":\"{:016x}\"}}\n", xxh3_64(lines))
}

/// A file that cannot even be looked for must fail the reading, and not be passed over.
fn may_have(folder: &Path, name: &str) -> bool {
    !matches!(folder.join(name).try_exists(), Ok(false))
}

impl Book {
    /// Reads the book of a store or a folder. It is empty if there is none.
    pub fn of(folder: &Path) -> Result<Book> {
        let has_witness = may_have(folder, WITNESS_NAME);
        let bytes = match fs::read(folder.join(FILE_NAME)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !has_witness => {
                return Ok(Book::default());
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let advice = format!("copy it back from a backup, or delete {WITNESS_NAME} to have no rules");
                return Err(Error::storage(folder, format!("its {FILE_NAME} file is missing; {advice}")));
            }
            bytes => bytes.map_err(|error| Error::io(folder.join(FILE_NAME).display(), error))?,
        };
        let (lines, end) = bytes.split_at(bytes.len().saturating_sub(last_line(b"").len()));
        if end != last_line(lines).as_bytes() {
            let message = format!(
                "its {FILE_NAME} file is corrupt or has been edited; copy that file back from a backup"
            );
            return Err(Error::storage(folder, message));
        }
        let changes = serde_json::Deserializer::from_slice(lines).into_iter().collect::<Result<_, _>>();
        changes
            .map(Book)
            .map_err(|error| Error::storage(folder, format!("its rules need a newer warcstore ({error})")))
    }

    /// Records the changes that `decide` makes of the book as it stands. They are on disk when this returns.
    pub fn change(folder: &Path, decide: impl FnOnce(&Book) -> Result<Vec<Change>>) -> Result<()> {
        let lock = File::create(folder.join(LOCK_NAME)).and_then(|lock| lock.lock().map(|()| lock));
        let _lock = lock.map_err(|error| Error::io(folder.display(), error))?;
        let mut book = Book::of(folder)?;
        let (time, account) =
            (Timestamp::now(), std::env::var("SUDO_USER").or_else(|_| std::env::var("USER")).ok());
        let changes = decide(&book)?;
        if changes.is_empty() {
            return Ok(());
        }
        book.0.extend(changes.into_iter().map(|change| LoggedChange {
            time,
            account: account.clone(),
            change,
        }));
        book.write(folder)
    }

    fn write(&self, folder: &Path) -> Result<()> {
        let (staged, mut lines) = (StagedFile::create(&folder.join(FILE_NAME), true)?, Vec::new());
        let failed = |error| Error::io(folder.join(FILE_NAME).display(), error);
        for change in &self.0 {
            serde_json::to_writer(&mut lines, change).map_err(|error| failed(error.into()))?;
            lines.push(b'\n');
        }
        lines.extend(last_line(&lines).bytes());
        staged.file().write_all(&lines).map_err(failed)?;
        staged.publish()?;
        if !may_have(folder, WITNESS_NAME) {
            fs::write(folder.join(WITNESS_NAME), format!("Nothing here is served without {FILE_NAME}.\n"))
                .map_err(failed)?;
        }
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)
    }

    /// The rules that stand, oldest first.
    pub fn rules(&self) -> Vec<&Rule> {
        let mut standing = HashMap::new();
        for (number, logged) in self.0.iter().enumerate() {
            match &logged.change {
                Change::Add(rule) => standing.insert(rule.scope(), (number, rule)),
                Change::Delete(rule) => standing.remove(&rule.scope()),
                Change::Embargo(_) => None,
            };
        }
        let mut rules: Vec<_> = standing.into_values().collect();
        rules.sort_unstable_by_key(|(number, _)| *number);
        rules.into_iter().map(|(_, rule)| rule).collect()
    }

    /// The rules that a new one replaces. One that outlasts it stays, and holds again when the new one has expired.
    pub fn replaced_by(&self, new: &Rule) -> Vec<Rule> {
        let is_alike = |rule: &&Rule| rule.keys == new.keys && rule.conditions() == new.conditions();
        let is_outlasted = |rule: &&Rule| rule.last_second() <= new.last_second();
        self.rules().into_iter().filter(is_alike).filter(is_outlasted).cloned().collect()
    }

    /// The embargo that stands.
    pub fn embargo(&self) -> Option<Age> {
        self.0
            .iter()
            .rev()
            .find_map(|logged| if let Change::Embargo(age) = logged.change { Some(age) } else { None })?
    }
}

/// The folders whose books bind these stores: their own, and those of all the folders above them.
pub fn books_over<'a>(stores: impl IntoIterator<Item = &'a Path>) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    for store in stores {
        // A store may be linked into a folder from elsewhere.
        let named = std::path::absolute(store).ok().filter(|path| path.file_name().is_some());
        let real = store.canonicalize().unwrap_or_else(|_| store.to_owned());
        let around = named.and_then(|path| path.parent()?.canonicalize().ok());
        folders
            .extend(around.iter().chain([&real]).flat_map(|folder| folder.ancestors()).map(Path::to_owned));
    }
    folders.retain(|folder| may_have(folder, FILE_NAME) || may_have(folder, WITNESS_NAME));
    folders
}

/// Gives the copy of a store or a folder one book with all that these folders' books hold.
pub fn copy_books(folders: &BTreeSet<PathBuf>, copy: &Path) -> Result<()> {
    let books = folders.iter().map(|folder| Book::of(folder)).collect::<Result<Vec<_>>>()?;
    let mut joined = Book(books.iter().flat_map(|book| &book.0).cloned().collect());
    if let [_, _, ..] = &books[..] {
        // One book's deletions must not lift another's rules, so what stands is stated again, the strictest last.
        let mut rules: Vec<&Rule> = books.iter().flat_map(Book::rules).collect();
        rules.sort_by_key(|rule| rule.access);
        let time = Timestamp::now();
        let embargo = books.iter().filter_map(Book::embargo).min_by_key(|age| age.before(time));
        let changes = rules.into_iter().cloned().map(Change::Add).chain([Change::Embargo(embargo)]);
        joined.0.extend(changes.map(|change| LoggedChange { time, account: None, change }));
    }
    if books.is_empty() { Ok(()) } else { joined.write(copy) }
}

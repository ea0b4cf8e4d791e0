//! The file that freezes a set of captures.
//!
//! Its first line of JSON describes it. Each further line names a capture by key, time, file and offset.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use warcstore_common::StagedFile;
use warcstore_format::digest::{Algorithm, Hasher};
use warcstore_format::{Error, Problem, Result, Timestamp};
use warcstore_input::plain_name;
use xxhash_rust::xxh3::xxh3_128;

use super::surt_range::{KEY_END, SurtRange};
use crate::capture::Capture;
use crate::source::Row;

/// A larger subset is found by its hosts, which take less memory than its keys.
const MAX_SOUGHT_CAPTURES: u64 = 200_000;

/// A named set of captures, which never changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Subset {
    /// Its name.
    pub name: String,
    /// When it was saved, in ISO 8601.
    pub created: String,
    /// The selection that made it.
    pub selection: String,
    /// How many captures it has.
    pub captures: u64,
    /// The SHA-256 of its list of captures, in hex, by which a paper can identify it.
    pub sha256: String,
}

/// A capture's line in a subset, which is the same on every source, and after a file has lost its `.open`.
fn line_of(row: &Row) -> Vec<u8> {
    let member = (&row.urlkey, row.time.to_string(), plain_name(&row.filename), row.place().shown());
    serde_json::to_vec(&member).unwrap_or_default()
}

pub(super) fn identity_of(row: &Row) -> u128 {
    xxh3_128(&line_of(row))
}

impl Subset {
    pub(crate) fn write(
        path: &Path,
        name: &str,
        selection: &str,
        captures: impl Iterator<Item = Result<Capture>>,
    ) -> Result<Subset> {
        let (staged, failed) = (StagedFile::create(path, false)?, |error| Error::io(path.display(), error));
        // The description goes first, but is known only at the end.
        let mut lines = BufWriter::new(tempfile::tempfile().map_err(Error::temporary)?);
        let (mut hasher, mut count) = (Hasher::new(Algorithm::Sha256), 0);
        for capture in captures {
            let line = [line_of(&capture?.row), b"\n".into()].concat();
            hasher.write_all(&line).and_then(|()| lines.write_all(&line)).map_err(Error::temporary)?;
            count += 1;
        }
        if count == 0 {
            return Err(Error::InvalidArgument(
                "the selection has no captures, so no subset was saved".to_owned(),
            ));
        }
        let (name, created, selection) = (name.to_owned(), Timestamp::now().to_iso(), selection.to_owned());
        let subset = Subset { name, created, selection, captures: count, sha256: hasher.finish_hex() };
        let copy = || {
            let mut lines = lines.into_inner()?;
            writeln!(staged.file(), "{}", serde_json::to_string(&subset)?)?;
            lines.rewind().and_then(|()| io::copy(&mut lines, &mut staged.file()))
        };
        copy().map_err(failed).and_then(|_| staged.publish()).map(|()| subset)
    }

    /// The description in a subset's file.
    pub fn of_file(path: impl AsRef<Path>) -> Result<Subset> {
        Subset::read(path.as_ref()).map(|(subset, _)| subset)
    }

    fn read(path: &Path) -> Result<(Subset, impl BufRead + use<>)> {
        let mut file = BufReader::new(File::open(path).map_err(|error| Error::io(path.display(), error))?);
        let subset =
            serde_json::Deserializer::from_reader(&mut file).into_iter().next().and_then(|first| first.ok());
        let subset = subset.ok_or_else(|| Error::wrong_kind(path, "a subset"))?;
        file.skip_until(b'\n').map_err(|error| Error::io(path.display(), error))?;
        Ok((subset, file))
    }
}

/// A subset's captures.
pub(crate) struct Members {
    pub name: String,
    pub range: SurtRange,
    /// In order.
    identities: Vec<u128>,
}

impl Members {
    pub fn read(path: &Path) -> Result<Members> {
        let (subset, lines) = Subset::read(path)?;
        let corrupt = || {
            Error::Damaged(Problem::new(
                path.display().to_string(),
                None,
                "this subset is corrupt or has been edited; copy it from a backup, or delete it",
            ))
        };
        let (mut hasher, mut prefixes, mut identities) =
            (Hasher::new(Algorithm::Sha256), Vec::new(), Vec::new());
        for line in lines.split(b'\n') {
            let line = line.map_err(|error| Error::io(path.display(), error))?;
            let line = line.trim_ascii_end();
            let (key, ..): (String, &str, String, u64) =
                serde_json::from_slice(line).map_err(|_| corrupt())?;
            let _ = hasher.write_all(line).and_then(|()| hasher.write_all(b"\n"));
            identities.push(xxh3_128(line));
            let host =
                key.split_inclusive([')', ':']).next().filter(|_| subset.captures > MAX_SOUGHT_CAPTURES);
            let prefix = host.map_or_else(|| [&key, KEY_END].concat(), str::to_owned);
            prefixes.extend((prefixes.last() != Some(&prefix)).then_some(prefix));
        }
        if hasher.finish_hex() != subset.sha256 {
            return Err(corrupt());
        }
        identities.sort_unstable();
        Ok(Members { name: subset.name, range: SurtRange::of_prefixes(prefixes), identities })
    }

    pub fn count(&self) -> usize {
        self.identities.len()
    }

    pub fn has(&self, row: &Row) -> bool {
        self.identities.binary_search(&identity_of(row)).is_ok()
    }
}

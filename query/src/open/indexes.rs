//! What a server needs of a source whose rows come from index lines.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_format::{Error, Problem, ReadAt, Result};
use warcstore_input::shown;
use warcstore_store::Flag;

use super::Source;
use super::recognise::SourceKind;

/// Methods for the server, which may be given an index in place of a store.
pub trait IndexSource {
    /// Opens an index, and gives its bad lines once, so that no query fails on them. With no `archives`, they are beside it.
    fn open_for_serving(index: &Path, archives: &[PathBuf]) -> Result<(Source, Vec<Problem>)>;
    /// The bytes of an archive that the source's index lists. No access rule applies to them.
    fn archive_named(&self, name: &str) -> Result<Option<Arc<dyn ReadAt>>>;
    /// The same source with each row just as its line has it, for counts that should not read archives.
    fn as_listed(&self) -> Source;
    /// Whether it is an index on a server, which is too large to be read whole.
    fn is_searched_remotely(&self) -> bool;
    /// Whether a look-up of one URL is sure to wait for nothing but the local disk.
    fn looks_up_quickly(&self) -> bool;
}

impl IndexSource for Source {
    fn open_for_serving(index: &Path, archives: &[PathBuf]) -> Result<(Source, Vec<Problem>)> {
        let kind = SourceKind::of_index_beside(index, archives).map_err(|error| match error {
            Error::WrongKind { .. } => {
                Error::wrong_kind(shown(index), "a warcstore store or a CDX, CDXJ or ZipNum index")
            }
            other => other,
        })?;
        let problems = if let SourceKind::Index(index) = &kind { index.problems.clone() } else { Vec::new() };
        Ok((Source { knows_bad_lines: true, ..Source::new(kind) }, problems))
    }

    fn archive_named(&self, name: &str) -> Result<Option<Arc<dyn ReadAt>>> {
        match &self.kind {
            SourceKind::Index(index) => index.archive_named(name),
            _ => Ok(None),
        }
    }

    fn as_listed(&self) -> Source {
        Source { completes: false, ..self.clone() }
    }

    fn is_searched_remotely(&self) -> bool {
        matches!(&self.kind, SourceKind::Index(index) if index.is_searched_remotely())
    }

    fn looks_up_quickly(&self) -> bool {
        match &self.kind {
            SourceKind::Stores(stores) => !stores.shards.iter().any(|store| store.has(Flag::HasRemoteFiles)),
            // Even a local index may first have to be copied, or its archives scanned.
            _ => false,
        }
    }
}

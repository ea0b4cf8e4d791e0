//! A frozen set of captures.

mod file;

pub use file::Subset;

use std::path::Path;
use std::sync::Arc;

use warcstore_format::surt::surt;
use warcstore_format::{CaptureId, Result};
use warcstore_store::Direction;

use super::surt_range::{KEY_END, SurtRange};
use crate::source::{Catalog, Row, Rows};
use file::{Description, Draft, Member, Name};

/// A larger subset is found by its hosts, which take less memory than its keys.
const MAX_SOUGHT_CAPTURES: u64 = 200_000;

/// A subset's captures.
pub(crate) struct Members {
    description: Description,
    pub range: SurtRange,
    /// In order. Captures that share an id each have an entry.
    names: Vec<Name>,
}

impl Members {
    /// `is_taken_down` says whether a capture cannot be in the source. One that may be, and whose key has been erased from
    /// the file, has to be looked for everywhere.
    pub fn read(path: &Path, is_taken_down: impl Fn(CaptureId) -> Result<bool>) -> Result<Members> {
        let mut prefixes = Vec::new();
        let mut names = Vec::new();
        let mut lacks_keys = false;
        let description = file::read(path, &mut |description, Member { name, key }| {
            names.push(name);
            match (key, name) {
                (Some(key), _) => {
                    let is_large = description.subset.captures > MAX_SOUGHT_CAPTURES;
                    let host = if is_large { key.split_inclusive([')', ':']).next() } else { None };
                    let prefix = host.map_or_else(|| [&key, KEY_END].concat(), str::to_owned);
                    if prefixes.last() != Some(&prefix) {
                        prefixes.push(prefix);
                    }
                }
                (None, Name::Id(id)) => lacks_keys = lacks_keys || !is_taken_down(id)?,
                (None, Name::Place(_)) => {}
            }
            Ok(())
        })?;
        names.sort_unstable();
        let range = if lacks_keys { SurtRange::Everything } else { SurtRange::of_prefixes(prefixes) };
        Ok(Members { description, range, names })
    }

    pub fn name(&self) -> &str {
        &self.description.subset.name
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// The names that the subset may have for a capture.
    fn names_for<'a>(&self, row: &'a Row) -> impl Iterator<Item = Name> + 'a {
        let has_places = matches!(self.names.last(), Some(Name::Place(_)));
        let placed = has_places.then(|| row.with_copies()).into_iter().flatten();
        let places =
            placed.map(|copy| warcstore_store::format_2::subset_hash_of(&copy.capture, &copy.filename));
        row.with_copies().map(|copy| Name::Id(copy.id())).chain(places.map(Name::Place))
    }

    pub fn has(&self, row: &Row) -> bool {
        self.names_for(row).any(|name| self.names.binary_search(&name).is_ok())
    }

    /// Those of its captures that a catalog has.
    pub fn rows_in<'a>(&'a self, catalog: &'a Arc<Catalog>) -> impl Iterator<Item = Result<Row>> + 'a {
        let rows = Rows::within(catalog, self.range.ranges(), Direction::Forward);
        let completed = |row: Row| if row.is_partial { catalog.complete(row) } else { Ok(Some(row)) };
        let rows = rows.filter_map(move |row| row.and_then(completed).transpose());
        rows.filter(|row| row.as_ref().map_or(true, |row| self.has(row)))
    }

    /// For each of its names, the id of the capture that a catalog has under it.
    fn found_in(&self, catalog: &Arc<Catalog>) -> Result<Vec<Option<CaptureId>>> {
        let mut found = vec![None; self.names.len()];
        for row in self.rows_in(catalog) {
            let row = row?;
            let mut own: Vec<Name> = self.names_for(&row).collect();
            own.sort_unstable();
            own.dedup();
            for name in own {
                let places = self.names.partition_point(|other| *other < name)
                    ..self.names.partition_point(|other| *other <= name);
                // A subset of format 2 has an entry for each copy.
                let free = found[places].iter_mut().filter(|id| id.is_none());
                free.take(row.with_copies().count()).for_each(|id| *id = Some(row.id()));
            }
        }
        Ok(found)
    }

    /// How many of its captures a catalog lacks.
    pub fn lost_in(&self, catalog: &Arc<Catalog>) -> Result<usize> {
        Ok(self.found_in(catalog)?.iter().filter(|id| id.is_none()).count())
    }

    /// Writes its file anew, so that it names each capture by id. With `erases`, it no longer has the key of any that the
    /// catalog lacks. Its captures and the hash by which it is cited stay the same.
    ///
    /// With `copy`, that path is written and the file stays as it is.
    pub fn renew(
        &self,
        path: &Path,
        copy: Option<&Path>,
        catalog: &Arc<Catalog>,
        erases: bool,
    ) -> Result<()> {
        let found = self.found_in(catalog)?;
        let mut description = self.description.clone();
        let mut has_changed = description.is_of_format_2() || copy.is_some();
        let typed =
            self.description.subset.selection.split_whitespace().map(|word| word.trim_matches(['\'', '"']));
        let typed: Vec<(&str, String)> =
            typed.map(|word| (word, surt(word.trim_end_matches('*').as_bytes()))).collect();
        let mut draft = Draft::new()?;
        file::read(path, &mut |_, mut member| {
            let id = found.get(self.names.partition_point(|other| *other < member.name)).copied().flatten();
            if let (Name::Place(_), Some(id)) = (member.name, id) {
                member.name = Name::Id(id);
                has_changed = true;
            }
            if let Some(key) = member.key.take_if(|_| erases && id.is_none()) {
                for (url, _) in typed.iter().filter(|(_, typed_key)| *typed_key == key) {
                    description.subset.selection = description.subset.selection.replace(url, "(removed)");
                }
                has_changed = true;
            }
            draft.add(&member)
        })?;
        if has_changed { draft.replace(copy.unwrap_or(path), description) } else { Ok(()) }
    }
}

/// Whether a subset's file names its captures by their places, which a later ingest can change.
pub(crate) fn is_of_format_2(path: &Path) -> bool {
    Description::of_file(path).is_ok_and(|description| description.is_of_format_2())
}

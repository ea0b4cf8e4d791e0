//! The archives that index lines name, and which of the lines a store has already.

use std::collections::{BTreeMap, HashMap, HashSet};

use warcstore_format::{Place, Problem, Result, Timestamp};
use warcstore_input::{Address, ArchiveFolders, plain_name};
use warcstore_store::{
    FileId, FileRecord, InputRecord, Listing, Location, Outside, PieceKind, Store, StoredCapture, Witness,
};

use crate::identity::plain_names;
use crate::loader::Loader;

/// An archive that this load's lines name.
struct Target {
    /// The listed file that its new rows go to. One that is new to the store is saved only if it gets any.
    file: FileRecord,
    is_new: bool,
    added: u64,
    /// The first place for which two lines give different digests.
    conflict: Option<Place>,
    /// The stored files that were found to have some of its lines.
    owners: HashSet<FileId>,
    /// The stored files that may be this archive, since they have its name.
    namesakes: HashSet<FileId>,
    /// Those that are taken to be this archive, since they have its address or the very name that the index gives.
    twins: Vec<FileRecord>,
}

pub(super) struct ListedFiles<'a> {
    folders: &'a ArchiveFolders,
    /// The store's files, under the plain name of each of their inputs.
    stored: HashMap<String, Vec<FileRecord>>,
    /// The places that were removed from files, by their ancestor.
    gaps: HashSet<Location>,
    by_name: HashMap<String, FileId>,
    by_address: HashMap<Address, FileId>,
    targets: BTreeMap<FileId, Target>,
    known: u64,
    withheld: u64,
}

impl<'a> ListedFiles<'a> {
    pub fn new(folders: &'a ArchiveFolders, loader: &Loader<'_, ()>) -> Result<ListedFiles<'a>> {
        let mut stored: HashMap<String, Vec<FileRecord>> = HashMap::new();
        for file in loader.writer.store().files() {
            let file = file?;
            plain_names(&file)
                .into_iter()
                .for_each(|name| stored.entry(name).or_default().push(file.clone()));
        }
        let gaps = loader.withheld.gaps.keys().copied().collect();
        let (by_name, by_address, targets) = Default::default();
        Ok(ListedFiles { folders, stored, gaps, by_name, by_address, targets, known: 0, withheld: 0 })
    }

    /// The number of the file for the lines that give this name.
    pub fn named(&mut self, name: &str, loader: &mut Loader<'_, ()>) -> Result<FileId> {
        if let Some(&id) = self.by_name.get(name) {
            return Ok(id);
        }
        let address = self.folders.address_of(name)?;
        if self.folders.is_ambiguous(name) {
            let reason = format!(
                "several archives have this name, and all its lines are taken to mean {address}; load each index with its own folder"
            );
            loader.problem(Problem::new(name, None, reason))?;
        }
        let id = match self.by_address.get(&address) {
            Some(&id) => id,
            None => self.add_target(name, address, loader)?,
        };
        self.by_name.insert(name.to_owned(), id);
        Ok(id)
    }

    fn add_target(&mut self, name: &str, address: Address, loader: &mut Loader<'_, ()>) -> Result<FileId> {
        let namesakes = self.stored.get(&plain_name(name)).map_or(&[][..], Vec::as_slice);
        let is_there = |file: &&FileRecord| file.address() == Some(&address);
        let listed = namesakes.iter().filter(is_there).find(|file| file.listing().is_some());
        let file = match listed {
            Some(file) => file.clone(),
            None => {
                let input = InputRecord {
                    name: name.to_owned(),
                    origin: address.to_string(),
                    ..InputRecord::default()
                };
                let outside = Some(Outside { address: address.clone(), listing: Some(Listing::default()) });
                FileRecord { outside, ..FileRecord::new(loader.writer.new_file_id()?, input) }
            }
        };
        let is_twin = |file: &&FileRecord| is_there(file) || file.inputs().any(|input| input.name == name);
        let id = file.id;
        let twins = namesakes.iter().filter(is_twin).cloned().collect();
        let namesakes = namesakes.iter().map(|file| file.id).collect();
        self.targets.insert(
            id,
            Target {
                file,
                is_new: listed.is_none(),
                added: 0,
                conflict: None,
                owners: HashSet::new(),
                namesakes,
                twins,
            },
        );
        self.by_address.insert(address, id);
        Ok(id)
    }

    /// Whether a row is to be added. If so, it is counted for its file.
    pub fn admit(
        &mut self,
        capture: &StoredCapture,
        twin: Option<&StoredCapture>,
        store: &Store,
    ) -> Result<bool> {
        let Some(target) = self.targets.get_mut(&capture.location.file) else { return Ok(false) };
        let place = capture.location.place;
        if let Some(twin) = twin {
            target.conflict = target.conflict.or(digests_differ(capture, twin).then_some(place));
            return Ok(false);
        } else if let Some(owner) = target.owner_of(capture, store)? {
            target.owners.insert(owner);
            self.known += 1;
            return Ok(false);
        } else if target.twins.iter().any(|twin| self.gaps.contains(&Location { file: twin.ancestor, place }))
        {
            self.withheld += 1;
            return Ok(false);
        }
        let FileRecord { input, outside, .. } = &mut target.file;
        if let Some(Outside { listing: Some(listing), .. }) = outside {
            let is_partial = capture.line.is_some_and(|line| line.is_partial);
            listing.witness = listing.witness.max(Witness::of(&capture.entry, place.offset, is_partial));
            listing.lost = listing.lost.saturating_sub(1);
        }
        input.size = input.size.max(place.offset + capture.entry.facts.length);
        target.added += 1;
        Ok(true)
    }

    /// Commits the files that have gained rows, which also makes those rows show.
    pub fn save(mut self, loader: &mut Loader<'_, ()>) -> Result<()> {
        let reason = "two lines give different digests for this record, and one was left out; if two archives have this name, load the index of each with its own folder";
        let conflict =
            |target: &Target| Some(Problem::new(&target.file.input.name, Some(target.conflict?), reason));
        let conflicts: Vec<Problem> = self.targets.values().filter_map(conflict).collect();
        if !loader.labels.is_empty() {
            self.label(loader)?;
        }
        let Loader { writer, registry, report, .. } = loader;
        for target in self.targets.values() {
            // The lines are those of a listed file that is not where the store had it, so it has moved here.
            for &id in target.owners.iter().filter(|id| !self.targets.contains_key(id)) {
                let mut file = writer.store().file(id)?;

                if file.listing().is_some()
                    && is_absent(&file)
                    && !is_absent(&target.file)
                    && let Some((outside, address)) = file.outside.as_mut().zip(target.file.address())
                {
                    outside.address = address.clone();
                    writer.save(&file)?;
                }
            }
        }
        for Target { mut file, is_new, added, .. } in
            self.targets.into_values().filter(|target| target.added > 0)
        {
            if is_new {
                file.input.name = registry.names.take(&file.input.name);
            }
            file.input.ingested =
                file.input.ingested.first().copied().into_iter().chain([Timestamp::now()]).collect();
            file.counts.captures += added;
            report.captures += added;
            report.absent_files += u64::from(is_absent(&file));
            writer.save(&file)?;
        }
        report.known_lines += self.known;
        report.withheld_captures += self.withheld;
        writer.commit()?;
        conflicts.into_iter().try_for_each(|problem| loader.problem(problem))
    }

    /// Gives the run's labels to the files that the lines name.
    fn label(&mut self, loader: &mut Loader<'_, ()>) -> Result<()> {
        for target in self.targets.values_mut() {
            loader.label(&mut target.file);
            if !target.is_new {
                loader.writer.save(&target.file)?;
            }
        }
        let owners = self.targets.values().flat_map(|target| &target.owners);
        for &id in owners.filter(|id| !self.targets.contains_key(id)) {
            let mut file = loader.writer.store().file(id)?;
            loader.label(&mut file);
            loader.writer.save(&file)?;
        }
        Ok(())
    }
}

impl Target {
    /// The stored file that has a line's record: one of that name, with it at that offset, with that URL and time.
    fn owner_of(&self, line: &StoredCapture, store: &Store) -> Result<Option<FileId>> {
        if self.namesakes.is_empty() {
            return Ok(None);
        }
        let place = line.location.place;

        let is_same = |stored: &StoredCapture| {
            let file = stored.location.file;
            // Indexers do not all digest the same bytes, so for the very same file the digest does not count.
            let is_same_file =
                self.twins.iter().any(|twin| twin.id == file && twin.address() == self.file.address());
            stored.location.place == place
                && self.namesakes.contains(&file)
                && (is_same_file || !digests_differ(stored, line))
        };
        if let Some(stored) =
            store.captures_at(&line.entry.urlkey, line.entry.time)?.into_iter().find(is_same)
        {
            return Ok(Some(stored.location.file));
        }
        // Some indexers list metadata records too.
        for twin in self.twins.iter().filter(|_| line.line.is_some_and(|line| line.is_partial)) {
            let layout = store.layout(Location { file: twin.id, place })?;
            if layout.is_some_and(|layout| matches!(layout.kind, PieceKind::Record(_))) {
                return Ok(Some(twin.id));
            }
        }
        Ok(None)
    }
}

fn is_absent(file: &FileRecord) -> bool {
    file.address().and_then(Address::local).is_some_and(|path| !path.exists())
}

fn digests_differ(one: &StoredCapture, other: &StoredCapture) -> bool {
    let digests = one.entry.facts.digest.as_ref().zip(other.entry.facts.digest.as_ref());
    digests.is_some_and(|(one, other)| one != other && one.algorithm() == other.algorithm())
}

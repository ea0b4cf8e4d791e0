//! Listing an input in the file that holds it, under a name of its own and in place of its earlier states.

use std::io;

use warcstore_format::Result;
use warcstore_format::scan::Archive;
use warcstore_input::{is_same_name, is_unfinished};
use warcstore_store::{CopyRecord, FileId, FileRecord, InputRecord, Labels, PrefixHash, Writer};

use super::{Candidate, Registry};

/// Earlier states of an input that are listed under some other stored file than the one that now holds the input.
#[derive(Default)]
pub(crate) struct Displaced {
    /// Copies, by file and name. The input once was the start of that file, but has since grown differently.
    copies: Vec<(FileId, String)>,
    /// Files of which nothing is stored, or only index lines.
    files: Vec<FileId>,
    /// The ancestor of such a file that has lost captures to a removal, which must stay out of the input too.
    pub ancestor: Option<FileId>,
}

impl Displaced {
    pub fn is_empty(&self) -> bool {
        self.copies.is_empty() && self.files.is_empty()
    }
}

impl Registry {
    pub fn displaced_by(
        &self,
        input: &Candidate<'_>,
        archive: &Archive,
        own_file: Option<FileId>,
    ) -> io::Result<Displaced> {
        let is_other = |file: &&FileRecord| Some(file.id) != own_file;
        let unstarted = self.unstarted_forms(input.name, &input.openings).filter(is_other);
        let mut displaced =
            Displaced { files: unstarted.map(|file| file.id).collect(), ..Displaced::default() };
        for file in self.listed_as(input.name) {
            let witness = file.listing().unwrap_or_default().witness;
            let is_long_enough = witness.offset < archive.size() && file.input.size <= archive.size();
            if is_long_enough
                && archive.piece_at(witness.offset)?.capture().is_some_and(|entry| witness.is_of(entry))
            {
                displaced.files.push(file.id);
                displaced.ancestor =
                    displaced.ancestor.or((file.counts.removed > 0).then_some(file.ancestor));
            }
        }
        for file in self.with_copy_named(input.name).filter(is_other) {
            for copy in file.copies.iter().filter(|copy| is_same_name(&copy.input.name, input.name)) {
                let fits = copy.length <= input.source.size();
                if fits && copy.hash == Some(input.hash_of_start(copy.length)?.hash) {
                    displaced.copies.push((file.id, copy.input.name.clone()));
                }
            }
        }
        Ok(displaced)
    }

    /// The labels that an input inherits from the files whose place it takes.
    pub fn labels_of(&self, displaced: &Displaced) -> Labels {
        displaced.files.iter().filter_map(|&id| self.get(id)).flat_map(|file| file.labels.clone()).collect()
    }

    /// Takes the earlier states out of the registry and, with the writer's next commit, out of the store.
    pub fn evict(&mut self, displaced: Displaced, writer: &mut Writer) -> Result<Vec<InputRecord>> {
        let mut earlier = Vec::new();
        for (id, name) in displaced.copies {
            let Some(mut file) = self.remove(id) else { continue };
            earlier.extend(file.copies.extract_if(.., |copy| copy.input.name == name).map(|copy| copy.input));
            writer.save(&file)?;
            self.insert(file);
        }
        for file in displaced.files.into_iter().filter_map(|id| self.remove(id)) {
            writer.discard(file.id)?;
            earlier.extend(file.inputs().cloned());
        }
        Ok(earlier)
    }

    /// Gives an input the name and the history of its earlier states, or else a name of its own.
    pub fn name(&mut self, mut input: InputRecord, earlier: Vec<InputRecord>) -> InputRecord {
        let mut wanted = input.name.clone();
        for state in earlier {
            self.names.release(&state.name);
            let has_been_finished = is_unfinished(&state.name) && !is_unfinished(&input.name);
            if is_same_name(&state.name, &input.name) && !has_been_finished {
                wanted = state.name;
            }
            // Keep the checksums, since an interrupted ingest may be run again without its checksum list.
            if input.checksums.is_empty() && input.stamp.is_some() && state.stamp == input.stamp {
                input.checksums = state.checksums;
            }
            input.ingested.extend(state.ingested);
        }
        input.ingested.sort();
        InputRecord { name: self.names.take(&wanted), ..input }
    }

    /// Makes an input that continues `file` its main input. The former main input is kept as a copy, unless it is
    /// an earlier state of the new one or an interrupted reading of the same bytes.
    pub fn continue_with(
        &mut self,
        file: &mut FileRecord,
        input: InputRecord,
        mut earlier: Vec<InputRecord>,
    ) {
        file.copies.push(file.as_copy());
        let is_earlier = |copy: &mut CopyRecord| {
            (is_same_name(&copy.input.name, &input.name) && !outranks(&copy.input, &input))
                || (copy.length < copy.input.size && copy.input.size == input.size)
        };
        earlier.extend(file.copies.extract_if(.., is_earlier).map(|copy| copy.input));
        file.input = self.name(input, earlier);
    }

    /// Lists an input whose bytes are the start of `file`, or all of it. Returns its record as it is now listed.
    pub fn add_within(
        &mut self,
        file: &mut FileRecord,
        input: InputRecord,
        prefix: PrefixHash,
        mut earlier: Vec<InputRecord>,
    ) -> InputRecord {
        let others = file.copies.iter_mut().map(|copy| (&mut copy.input, copy.length));
        let namesake = std::iter::once((&mut file.input, file.stored.length))
            .chain(others)
            .filter(|(known, length)| *length >= prefix.length && is_same_name(&known.name, &input.name))
            .min_by_key(|(_, length)| *length);
        match namesake {
            Some((known, length)) if length == prefix.length && known.size == prefix.length => {
                earlier.iter().for_each(|state| self.names.release(&state.name));
                self.update(known, input);
                known.clone()
            }
            // An input whose ingest stopped partway is replaced by a new one that has just the bytes that were stored.
            Some((known, length)) if length == prefix.length && length > 0 => {
                earlier.push(known.clone());
                *known = self.name(input, earlier);
                known.clone()
            }
            Some((known, _)) if !outranks(&input, known) => {
                earlier.iter().for_each(|state| self.names.release(&state.name));
                input
            }
            failed => {
                failed.into_iter().for_each(|(known, _)| self.number(known));
                let is_earlier = |copy: &mut CopyRecord| {
                    copy.length < prefix.length && is_same_name(&copy.input.name, &input.name)
                };
                earlier.extend(file.copies.extract_if(.., is_earlier).map(|copy| copy.input));
                let input = self.name(input, earlier);
                let PrefixHash { length, hash } = prefix;
                file.copies.push(CopyRecord { input: input.clone(), length, hash: Some(hash) });
                input
            }
        }
    }

    /// Notes what is new about an input that has come again with the same bytes.
    fn update(&mut self, known: &mut InputRecord, again: InputRecord) {
        if is_unfinished(&known.name) && !is_unfinished(&again.name) {
            self.names.release(&known.name);
            (known.name, known.origin) = (self.names.take(&again.name), again.origin);
        }
        known.stamp = again.stamp.or(known.stamp);
        known.package_faults = again.package_faults;
        known.checksums.retain(|old| {
            !again.checksums.iter().any(|new| (&new.algorithm, &new.entry) == (&old.algorithm, &old.entry))
        });
        known.checksums.extend(again.checksums);
    }

    /// Finds a failed delivery that has the name of a new input. A file has failed if it has no sound record,
    /// failed its checksums, is damaged while the new input has checksums to vouch for it, or was not read to its
    /// end and has since been replaced.
    pub fn failed_namesake(&self, input: &InputRecord) -> Option<FileId> {
        let file = self.named(&input.name).filter(|file| file.stored.length > 0)?;
        let has_no_record = file.counts.captures + file.counts.other_records + file.counts.removed == 0;
        let was_replaced = !file.is_finished() && file.input.origin == input.origin;
        let is_damaged = file.counts.problems > 0 && !input.checksums.is_empty();
        (has_no_record || was_replaced || is_damaged || file.input.faults().next().is_some())
            .then_some(file.id)
    }

    /// Gives a failed delivery a numbered name, so that a sound one can have the plain one.
    pub fn set_aside(&mut self, id: FileId, writer: &mut Writer) -> Result<()> {
        let Some(mut file) = self.remove(id) else { return Ok(()) };
        self.number(&mut file.input);
        writer.save(&file)?;
        self.insert(file);
        Ok(())
    }

    fn number(&mut self, input: &mut InputRecord) {
        let numbered = self.names.take(&input.name);
        self.names.release(&std::mem::replace(&mut input.name, numbered));
    }
}

/// Whether `input` passed its checksums and `other` failed its own. Then `input` is not an earlier state of `other`.
fn outranks(input: &InputRecord, other: &InputRecord) -> bool {
    !input.checksums.is_empty() && input.faults().next().is_none() && other.faults().next().is_some()
}

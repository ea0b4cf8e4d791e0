//! Checking a file's inputs against the checksums that came with them, and against lists that the user gives.

use std::io::{self, Read};
use std::sync::Arc;

use warcstore_format::{RangeReader, ReadAt};
use warcstore_ingest::fixity;
use warcstore_store::{Checksum, FileRecord, InputRecord};

use super::{Check, Finding};
use crate::upkeep::files::StoredInput;
use crate::{Error, Problem, Result};

/// Stands in for the bytes of an input that the store cannot give whole.
struct NotWhole;

impl Read for NotWhole {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("the store does not hold all of it"))
    }
}

impl Check<'_> {
    /// `is_sound` says whether the file's bytes have passed the store's own checks.
    pub(super) fn checksums(&mut self, shard_id: usize, file: &FileRecord, is_sound: bool) -> Result<()> {
        let shard = &self.store.shards()[shard_id];
        let mut listed_sizes = Vec::new();
        let mut unlisted = Vec::new();
        for held in StoredInput::all_in(shard_id, file) {
            let name = self.store.label(shard_id, &held.copy.input.name);
            let is_whole = is_sound && held.copy.length == held.copy.input.size && held.gaps(shard)? == 0;
            let mut input = held.copy.input;
            if is_whole {
                let bytes: Arc<dyn ReadAt> = Arc::new(shard.file_bytes(file.id, input.size));
                for algorithm in check_again(&mut input, &bytes).map_err(|error| Error::io(&name, error))? {
                    self.report_corrupt(&name, format!("its {algorithm} has changed"));
                }
            }
            let mut faults: Vec<String> = input.faults().collect();
            let (known, mut bytes): (&[Checksum], Box<dyn Read>) = match is_whole {
                true => (&input.checksums, Box::new(shard.file_range(file.id, 0..input.size))),
                false => (&[], Box::new(NotWhole)),
            };
            // A manifest may list the file by its original path, or by its name in the store.
            let mut check = |path: &str| {
                let segments: Vec<String> = path.split('/').map(str::to_owned).collect();
                self.manifests.check(&segments, known, &mut bytes)
            };
            let verdict = match check(&input.origin) {
                Ok(verdict) if verdict.unlisted.is_some() => check(&input.name),
                verdict => verdict,
            };
            match verdict {
                Ok(fixity::Verdict { unlisted: Some(reason), .. }) => {
                    unlisted.push((input.size, Problem::new(&name, None, reason)))
                }
                Ok(verdict) => {
                    let is_new =
                        |checksum: &&Checksum| !known.iter().any(|old| old.listed == checksum.listed);
                    faults.extend(verdict.checksums.iter().filter(is_new).filter_map(Checksum::fault));
                    listed_sizes.push(input.size);
                }
                Err(error) => faults.push(format!("it cannot be checked against the list: {error}")),
            }
            for fault in faults {
                self.report(Finding::DamagedInput(Problem::new(&name, None, fault)));
            }
        }
        // Inputs of one stored file are identical if their sizes are equal, and then only one need be in a manifest.
        for (_, problem) in unlisted.into_iter().filter(|(size, _)| !listed_sizes.contains(size)) {
            self.report(Finding::DamagedInput(problem));
        }
        Ok(())
    }
}

/// Works an input's checksums out again, and gives the algorithms whose result has changed since its ingest.
fn check_again(input: &mut InputRecord, bytes: &Arc<dyn ReadAt>) -> io::Result<Vec<String>> {
    input.checksums.retain(|checksum| checksum.entry.is_none());
    let algorithms = input.checksums.iter().map(|checksum| &*checksum.algorithm);
    let found = fixity::hashes(&mut RangeReader::new(Arc::clone(bytes), 0..input.size), algorithms)?;
    let changed =
        input.checksums.iter().filter(|checksum| found.get(&*checksum.algorithm) != Some(&checksum.found));
    let changed = changed.map(|checksum| checksum.algorithm.clone()).collect();
    let (of_entries, faults) = fixity::check_package(bytes)?;
    input.checksums.extend(of_entries);
    input.package_faults = faults;
    Ok(changed)
}

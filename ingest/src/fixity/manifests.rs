//! Matching archives to the lines of checksum lists, and saying which are wrong, unlisted or missing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;
use warcstore_format::scan::is_archive_name;
use warcstore_format::{Error, Problem, Result};
use warcstore_input::{Input, Inputs};
use warcstore_store::Checksum;

use super::hashing::algorithm_named;
use super::list::Line;
use super::{bags, hashes};

/// The parts of a path, with `.` and `..` resolved and each name in Unicode form NFC.
type Parts = Vec<String>;

fn parts<'a>(segments: impl IntoIterator<Item = &'a str>) -> Parts {
    let mut parts = Parts::new();
    for segment in segments {
        match segment {
            "" | "." | "/" => {}
            ".." => drop(parts.pop()),
            name => parts.push(name.nfc().collect()),
        }
    }
    parts
}

fn parts_of(segments: &[String]) -> Parts {
    parts(segments.iter().map(String::as_str))
}

fn is_on_disk(path: &Parts) -> bool {
    Path::new("/").join(path.join("/")).is_file()
}

/// `given` has the paths of the inputs.
fn read_list(list: &Input, given: &HashSet<Parts>) -> Result<Vec<Line>> {
    let mut folder = list.segments();
    folder.pop();
    bags::read_list(list, |path| {
        let resolved = parts(folder.iter().map(String::as_str).chain(path.split('/')));
        given.contains(&resolved) || is_on_disk(&resolved)
    })
}

struct ManifestEntry {
    line: Line,
    list: usize,
    /// The path as the list gives it.
    written: Parts,
    /// The absolute path, taking a relative one to start in the list's folder.
    resolved: Parts,
    /// Whether an input lies at the resolved path. Then the line cannot mean any other input.
    is_at_hand: bool,
    /// Set if it is not to be reported as missing: an input was checked against it, or the user asked for other files.
    is_accounted_for: bool,
}

struct List {
    origin: String,
    /// A bag's paths are exact. Another list may have been made in any folder, on any machine.
    is_of_bag: bool,
}

/// Some checksum lists, which remember the lines that archives have been checked against.
#[derive(Default)]
pub struct Manifests {
    lists: Vec<List>,
    /// The lines, by the name of their file.
    entries: BTreeMap<String, Vec<ManifestEntry>>,
    /// The payload folder of each bag.
    payloads: HashSet<Parts>,
}

/// What the lists say of one archive.
pub struct Verdict {
    /// Each checksum that is listed for it, with what was found.
    pub checksums: Vec<Checksum>,
    /// What is wrong, if it should be listed and is not.
    pub unlisted: Option<String>,
}

impl Manifests {
    /// Reads lists that a user named. Fails on one that holds no checksum.
    pub fn read(paths: &[PathBuf]) -> Result<Manifests> {
        let mut manifests = Manifests::default();
        for path in paths {
            let list = Input::named(path)?;
            let lines = read_list(&list, &HashSet::new())?;
            if lines.is_empty() {
                let expected = "a list of checksums, such as md5sum or sha256sum writes";
                return Err(Error::wrong_kind(&list.origin, expected));
            }
            manifests.add(&list, lines, false);
        }
        Ok(manifests)
    }

    /// The lists that a user named, and those of the bags among the inputs. A bag's manifest that cannot be
    /// read is added to the inputs' problems.
    pub(crate) fn of_delivery(
        paths: &[PathBuf],
        arguments: &[PathBuf],
        inputs: &mut Inputs,
    ) -> Result<Manifests> {
        let mut manifests = Manifests::read(paths)?;
        inputs.files.iter().for_each(|input| manifests.add_listed(input));
        let bags = bags::find(arguments, inputs);
        if bags.is_empty() && manifests.entries.is_empty() {
            return Ok(manifests);
        }
        let given: HashSet<Parts> = inputs.files.iter().map(|input| parts_of(&input.segments())).collect();
        for (root, lists) in bags {
            let read_before = manifests.lists.len();
            for list in &lists {
                match read_list(list, &given) {
                    Ok(lines) => manifests.add(list, lines, true),
                    Err(Error::Damaged(problem)) => inputs.problems.push(problem),
                    Err(error) => return Err(error),
                }
            }
            // If none of its manifests could be read, that has been said, and no archive is to be called unlisted.
            if lists.is_empty() || manifests.lists.len() > read_before {
                manifests.payloads.insert([parts_of(&root), vec![bags::PAYLOAD.to_owned()]].concat());
            }
        }
        manifests.locate(arguments, &given);
        Ok(manifests)
    }

    /// Takes the checksums that came with an input's address.
    fn add_listed(&mut self, input: &Input) {
        let line = |(name, hash): &(String, String)| {
            let path = format!("/{}", input.segments().join("/"));
            Some(Line { path, algorithm: algorithm_named(name)?, hash: hash.to_ascii_lowercase() })
        };
        let lines: Vec<Line> = input.checksums.iter().filter_map(line).collect();
        if !lines.is_empty() {
            self.add(input, lines, true);
            self.lists
                .last_mut()
                .into_iter()
                .for_each(|list| "its WASAPI listing".clone_into(&mut list.origin));
        }
    }

    fn add(&mut self, input: &Input, lines: Vec<Line>, is_of_bag: bool) {
        let list = self.lists.len();
        let mut folder = input.segments();
        folder.pop();
        for line in lines {
            let start = folder.iter().map(String::as_str).filter(|_| !line.path.starts_with('/'));
            let written = parts(line.path.split('/'));
            let resolved = parts(start.chain(line.path.split('/')));
            let name = written.last().cloned().unwrap_or_default();
            let entry =
                ManifestEntry { line, list, written, resolved, is_at_hand: false, is_accounted_for: false };
            self.entries.entry(name).or_default().push(entry);
        }
        self.lists.push(List { origin: input.origin.clone(), is_of_bag });
    }

    /// Finds the listed files among the inputs. A user may ingest only part of the folder that a list describes, so
    /// a file that is on disk but was not asked for does not count as missing.
    fn locate(&mut self, arguments: &[PathBuf], given: &HashSet<Parts>) {
        let mut describes_inputs = vec![false; self.lists.len()];
        for entry in self.entries.values_mut().flatten() {
            entry.is_at_hand = given.contains(&entry.resolved);
            describes_inputs[entry.list] |= entry.is_at_hand;
        }
        let named = arguments.iter().flat_map(|path| Input::named(path));
        let asked: Vec<Parts> = named.map(|input| parts_of(&input.segments())).collect();
        for entry in self.entries.values_mut().flatten().filter(|entry| describes_inputs[entry.list]) {
            let is_asked_for = || asked.iter().any(|folder| entry.resolved.starts_with(folder));
            entry.is_accounted_for = entry.is_at_hand || (is_on_disk(&entry.resolved) && !is_asked_for());
        }
    }

    /// Checks the archive at a path. Its bytes are read only for hashes that are not among those `known`.
    pub fn check(
        &mut self,
        path: &[String],
        known: &[Checksum],
        bytes: &mut dyn Read,
    ) -> io::Result<Verdict> {
        let path = parts_of(path);
        let entries = path.last().and_then(|name| self.entries.get_mut(name)).into_iter().flatten();
        let may_be_meant = |entry: &&mut ManifestEntry| {
            entry.resolved == path || !(entry.is_at_hand || self.lists[entry.list].is_of_bag)
        };
        let mut entries: Vec<&mut ManifestEntry> = entries.filter(may_be_meant).collect();

        let whole = known.iter().filter(|checksum| checksum.entry.is_none());
        let mut found: HashMap<&str, String> =
            whole.map(|checksum| (&*checksum.algorithm, checksum.found.clone())).collect();
        let algorithms = entries.iter().map(|entry| entry.line.algorithm);
        let lacking = algorithms.filter(|algorithm| !found.contains_key(algorithm));
        match hashes(bytes, lacking) {
            Ok(computed) => found.extend(computed),
            Err(error) => {
                entries.iter_mut().for_each(|entry| entry.is_accounted_for = true);
                return Err(error);
            }
        }

        // Of the lines with this name, each list's best match counts: by path first, and then by hash.
        let group_of = |entry: &ManifestEntry| (entry.list, entry.line.algorithm);
        entries.sort_by_cached_key(|entry| {
            let from_end = entry.written.iter().rev().zip(path.iter().rev());
            let common = from_end.take_while(|(one, other)| one == other).count();
            let has_same_hash = found[entry.line.algorithm] == entry.line.hash;
            let fit = (entry.resolved == path, common, common == entry.written.len(), has_same_hash);
            (group_of(entry), std::cmp::Reverse(fit))
        });
        let mut checksums = Vec::new();
        let mut is_in_bag = false;
        for group in entries.chunk_by_mut(|one, other| group_of(one) == group_of(other)) {
            let best = group[0].written.clone();
            let list = &self.lists[group[0].list];
            is_in_bag |= list.is_of_bag;
            for entry in group.iter_mut().filter(|entry| entry.written == best) {
                entry.is_accounted_for = true;
                checksums.push(Checksum {
                    algorithm: entry.line.algorithm.to_owned(),
                    listed: entry.line.hash.clone(),
                    found: found[entry.line.algorithm].clone(),
                    list: list.origin.clone(),
                    entry: None,
                });
            }
        }
        checksums.dedup();
        let named: Vec<&str> =
            self.lists.iter().take_while(|list| !list.is_of_bag).map(|list| &*list.origin).collect();
        let is_in_payload = (1..path.len()).any(|length| self.payloads.contains(&path[..length]));
        let unlisted = if is_in_payload && !is_in_bag {
            Some("it is not listed in the manifest of its bag".to_owned())
        } else {
            (checksums.is_empty() && !named.is_empty())
                .then(|| format!("it is not listed in {}", named.join(" or ")))
        };
        Ok(Verdict { checksums, unlisted })
    }

    /// The archives that are listed, but that nothing has been checked against.
    pub fn missing(&self) -> Vec<Problem> {
        let archives =
            self.entries.iter().filter(|(name, _)| is_archive_name(name)).flat_map(|(_, entries)| entries);
        let mut seen = HashSet::new();
        let missing = archives.filter(|entry| !entry.is_accounted_for && seen.insert(&entry.resolved));
        let problem = |entry: &ManifestEntry| {
            let reason = format!("it is listed in {}, but is missing", self.lists[entry.list].origin);
            Problem::new(&entry.line.path, None, reason)
        };
        missing.map(problem).collect()
    }
}

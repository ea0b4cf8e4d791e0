//! Working out which removal a readmission lifts, and which records of the inputs stay out all the same.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::sync::Arc;

use warcstore_format::scan::{Archive, Content, Piece};
use warcstore_format::surt::{page_within, surt};
use warcstore_format::{Entry, Error, Fingerprint, Place, Result};
use warcstore_input::{Input, Inputs, is_same_name};
use warcstore_store::{Location, Mark, RemovalId, RemovalKind, RemovalRecord, Store, Withheld};

use crate::identity::{Candidate, Registry};

/// Whether the URL or pattern that a removal was asked for covers a SURT key.
pub type Covers = fn(&RemovalRecord, &str) -> bool;

/// What a user has asked to readmit.
#[derive(Clone, Copy)]
pub struct Readmit {
    /// The removal to lift. Without it, the inputs must have lost records to just one.
    pub removal: Option<RemovalId>,
    /// It serves for the removals whose marks do not name them.
    pub covers: Covers,
}

/// A piece of an input that a removal keeps out.
struct Absent {
    input: Arc<Input>,
    place: Place,
    capture: Option<Entry>,
    owner: Option<Fingerprint>,
    marks: Vec<Mark>,
    /// The removals that keep it out. Format 2 kept no names, and then they are known only for a capture.
    causes: BTreeSet<RemovalId>,
}

#[derive(Default)]
pub(crate) struct Readmission {
    pub lifted: Option<RemovalRecord>,
    /// The marks to take away.
    pub marks: HashSet<Mark>,
    /// How many captures each input brings back.
    pub captures: BTreeMap<String, u64>,
    /// The pieces that stay out, each by its input's number.
    kept_out: HashSet<(u64, Place)>,
}

struct Search<'a> {
    covers: Covers,
    withheld: Withheld,
    marks: HashMap<Fingerprint, Vec<Mark>>,
    /// Oldest first.
    removals: &'a [RemovalRecord],
    registry: Registry,
}

impl Readmission {
    pub fn plan(asked: Readmit, inputs: &Inputs, store: &Store) -> Result<Readmission> {
        let mut removals = store.takedowns().chain(store.removals()).collect::<Result<Vec<_>>>()?;
        removals.retain(|removal| removal.kind == RemovalKind::Captures);
        removals.sort_by_key(|removal| removal.time);
        let mut search = Search {
            covers: asked.covers,
            withheld: store.withheld()?,
            marks: HashMap::new(),
            removals: &removals,
            registry: Registry::of(store.files())?,
        };
        for mark in store.marks() {
            let mark = mark?;
            search.marks.entry(mark.fingerprint).or_default().push(mark);
        }
        let mut absent = Vec::new();
        for input in &inputs.files {
            search.look_through(input, &mut absent).or_else(|error| match error.downcast::<Error>() {
                Ok(ours @ Error::Storage { .. }) => Err(ours),
                // The ingest reports an input that cannot be read.
                _ => Ok(()),
            })?;
        }
        let causes: BTreeSet<RemovalId> = absent.iter().flat_map(|piece| piece.causes.clone()).collect();
        let chosen = choose(asked.removal, &causes, &removals)?;
        Ok(search.lifting(chosen, causes.len() > 1, absent))
    }

    pub fn keeps_out(&self, input: &Input, place: Place) -> bool {
        self.kept_out.contains(&(input.number, place))
    }
}

fn choose(
    asked: Option<RemovalId>,
    causes: &BTreeSet<RemovalId>,
    removals: &[RemovalRecord],
) -> Result<Option<RemovalId>> {
    let record_of = |id: RemovalId| removals.iter().find(|removal| removal.id() == id);
    match asked {
        Some(id) if record_of(id).is_none() && !causes.contains(&id) => Err(Error::InvalidArgument(format!(
            "no removal of captures has the id {id}; `files --removals` lists them"
        ))),
        Some(id) => Ok(Some(id)),
        None if causes.len() <= 1 => Ok(causes.first().copied()),
        None => {
            let described = |&id: &RemovalId| match record_of(id) {
                Some(removal) => format!("{id} ({removal})"),
                None => format!("{id} (the removals that are in no log)"),
            };
            let list: Vec<String> = causes.iter().map(described).collect();
            Err(Error::InvalidArgument(format!(
                "this would lift {} removals, so nothing was ingested; name one with --removal: {}",
                causes.len(),
                list.join("; ")
            )))
        }
    }
}

impl Search<'_> {
    fn look_through(&self, input: &Arc<Input>, absent: &mut Vec<Absent>) -> io::Result<()> {
        let opened = input.open()?;
        let archive = match input.recognise(&opened) {
            Ok(Some(archive)) => Some(archive),
            _ => Archive::open_log(Arc::clone(&opened.source))?,
        };
        let Some(archive) = archive else { return Ok(()) };
        let candidate = Candidate::new(&input.name, &opened.source)?;
        let stored = self.registry.starts_of(&candidate)?.pop().map(|file| file.ancestor);
        let ancestor = stored.or(self.registry.displaced_by(&candidate, &archive, None)?.ancestor);
        archive.all_pieces(&mut |piece| {
            let gap =
                ancestor.and_then(|file| self.withheld.gaps.get(&Location { file, place: piece.place }));
            let is_in_gap = piece.content.is_record() && gap.is_some_and(|gap| gap.covers(&piece.content));
            let marks = self.marks_of(self.withheld.marks_on(piece));
            if is_in_gap || !marks.is_empty() {
                absent.push(self.absent(input, piece, marks));
            }
            true
        })?;
        Ok(())
    }

    fn marks_of(&self, fingerprints: impl IntoIterator<Item = Fingerprint>) -> Vec<Mark> {
        fingerprints
            .into_iter()
            .filter_map(|fingerprint| self.marks.get(&fingerprint))
            .flatten()
            .copied()
            .collect()
    }

    fn absent(&self, input: &Arc<Input>, piece: &Piece, mut marks: Vec<Mark>) -> Absent {
        // A piece that was itself removed is kept out by that removal, and not also by one of a capture nearby.
        let is_own = |mark: &Mark| Some(mark.fingerprint) == piece.content.fingerprint();
        if marks.iter().any(is_own) {
            marks.retain(is_own);
        }
        let mut causes: BTreeSet<RemovalId> = marks.iter().filter_map(|mark| mark.removal).collect();
        if let Some(entry) =
            piece.capture().filter(|_| causes.is_empty() || marks.iter().any(|mark| mark.removal.is_none()))
        {
            causes.insert(self.likely_cause(input, entry));
        }
        let owner = if let Content::Record(record) = &piece.content { record.owner } else { None };
        Absent {
            input: Arc::clone(input),
            place: piece.place,
            capture: piece.capture().cloned(),
            owner,
            marks,
            causes,
        }
    }

    /// The last removal that covers a capture's URL and took from its file, or else from any file.
    fn likely_cause(&self, input: &Input, capture: &Entry) -> RemovalId {
        let page = page_within(&capture.facts.url).map(surt);
        let covers = |removal: &&RemovalRecord| {
            page.iter().chain([&capture.urlkey]).any(|key| (self.covers)(removal, key))
        };
        let covering = self.removals.iter().filter(covers);
        let likeliest = covering.max_by_key(|removal| {
            (removal.files.iter().any(|name| is_same_name(name, &input.name)), removal.url.is_some())
        });
        likeliest.map(RemovalRecord::id).unwrap_or_default()
    }

    fn lifting(&self, chosen: Option<RemovalId>, leaves_others: bool, absent: Vec<Absent>) -> Readmission {
        let is_lifted = |piece: &Absent| piece.causes.iter().all(|&cause| Some(cause) == chosen);
        let captures =
            absent.iter().filter(|piece| is_lifted(piece)).filter_map(|piece| piece.capture.as_ref());
        let returning: HashSet<Fingerprint> = captures.flat_map(Fingerprint::all_of).collect();
        let lifts_any = absent.iter().any(|piece| chosen.is_some_and(|id| piece.causes.contains(&id)));
        let mut readmission = Readmission::default();
        for piece in &absent {
            let comes_back = if piece.causes.is_empty() {
                (lifts_any && !leaves_others)
                    || chosen.is_none()
                    || piece.owner.is_some_and(|owner| returning.contains(&owner))
            } else {
                is_lifted(piece)
            };
            let mut marks = piece.marks.clone();
            if let Some(entry) = &piece.capture {
                let others = [Fingerprint::of_bare_line(entry), Fingerprint::of_link_to(&entry.urlkey)];
                marks.extend(self.marks_of(Fingerprint::all_of(entry).chain(others)));
                if comes_back {
                    *readmission.captures.entry(piece.input.name.clone()).or_default() += 1;
                }
            }
            let is_of_chosen = |mark: &Mark| match mark.removal {
                Some(id) => Some(id) == chosen && piece.causes.contains(&id),
                None => comes_back,
            };
            readmission.marks.extend(marks.into_iter().filter(is_of_chosen));
            if !comes_back {
                readmission.kept_out.insert((piece.input.number, piece.place));
            }
        }
        readmission.lifted =
            self.removals.iter().find(|removal| lifts_any && Some(removal.id()) == chosen).cloned();
        readmission
    }
}

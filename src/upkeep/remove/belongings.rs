//! Finding what goes with a capture: the records that say what it said, wherever they lie.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use warcstore_format::attachments::SECONDS_FROM_PAGE;
use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::surt::{SECONDS_AROUND_PAGE, page_within, surt};
use warcstore_format::text::{header_text, url_text, without_brackets};
use warcstore_format::{Data, Entry, Fingerprint, OtherRecord, RecordHead, RecordId, intended_head};
use warcstore_query::parts::SurtRange;
use warcstore_query::{CaptureRecords, StoreSource};
use warcstore_store::{Belongings, Clue, Flag, Gap, Location, PieceKind, StoredCapture, Withheld, range_of};

use super::Removal;
use crate::upkeep::Store;
use crate::{Capture, Error, Problem, Query, Result, Timestamp};

/// A record that goes with a removed capture, such as its request, its text or a damaged copy of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Belonging {
    /// Its `WARC-Type`, or `damaged`.
    pub kind: String,
    /// Its URL.
    pub url: String,
    /// The file that holds it.
    pub file: String,
    /// Where it starts there.
    pub offset: u64,
}

/// The index of belongings of each store.
pub(super) struct Indexes(Vec<Belongings>);

impl Indexes {
    pub fn of(store: &Store) -> Result<Indexes> {
        store.shards().iter().map(Belongings::of).collect::<Result<_>>().map(Indexes)
    }
}

/// The Unix seconds of some captures, each with whether all the captures of that second go.
#[derive(Default)]
struct Timeline(BTreeMap<i64, bool>);

impl Timeline {
    fn add(&mut self, time: Timestamp, is_taken: bool) {
        *self.0.entry(time.unix_seconds()).or_insert(true) &= is_taken;
    }

    /// Whether the nearest capture goes, if there is one within a day. Of two, the earlier counts.
    fn takes_nearest(&self, time: Timestamp) -> Option<bool> {
        let second = time.unix_seconds();
        let before = self.0.range(second - SECONDS_AROUND_PAGE..=second).next_back();
        let after = self.0.range(second..=second + SECONDS_AROUND_PAGE).next();
        let nearest = before.into_iter().chain(after).min_by_key(|(other, _)| other.abs_diff(second));
        nearest.map(|(_, &is_taken)| is_taken)
    }
}

impl Removal {
    /// Plans to remove one copy of a capture with the records that it names or that name it. Gives all their fingerprints.
    pub(super) fn add_capture(
        &mut self,
        indexes: &Indexes,
        shard_id: usize,
        stored: &StoredCapture,
    ) -> Result<Vec<Fingerprint>> {
        let facts = &stored.entry.facts;
        self.plans[shard_id].add(stored.location, Gap::Record(Fingerprint::of_capture(&stored.entry)));
        if stored.line.is_some() {
            self.plans[shard_id].add_listed(stored.clone());
        }
        self.clues.extend(Clue::to(&stored.entry));
        let mut marks: Vec<_> = Fingerprint::all_of(&stored.entry).collect();
        let mut ids: Vec<RecordId> = facts.id.into_iter().collect();
        let capture = self.store.source.capture_of(shard_id, stored.clone())?;
        match self.add_neighbours(&capture, &mut ids) {
            Ok(found) => marks.extend(found),
            // A takedown cannot wait for a file that was left in place to come back.
            Err(Error::Damaged(problem)) if self.store.shards()[shard_id].has(Flag::HasOutsideFiles) => {
                let is_bare = stored.line.is_some() && facts.digest.as_ref().and_then(Digest::sha1).is_none();
                marks.extend(is_bare.then(|| Fingerprint::of_bare_line(&stored.entry)));
                let reason = format!(
                    "the request and metadata records of removed captures stay, since {}",
                    problem.reason()
                );
                if self.damage_left.iter().all(|known| known.file() != problem.file()) {
                    self.damage_left.push(Problem::new(problem.file(), None, reason));
                }
            }
            Err(error) => return Err(error),
        }
        for id in ids {
            marks.extend(self.add_records_naming(indexes, id, &stored.entry)?);
        }
        if let Some(id) = facts.id.filter(|_| facts.is_segmented) {
            marks.extend(self.add_continuations(id)?);
        }
        Ok(marks)
    }

    /// Adds what only the capture's own record and those beside it can tell. `ids` gains the record ids that it has or names.
    fn add_neighbours(&mut self, capture: &Capture, ids: &mut Vec<RecordId>) -> Result<Vec<Fingerprint>> {
        let mut marks = Vec::new();
        for (location, record) in capture.companions()? {
            marks.extend(self.add_record(capture.shard(), location, &record.head)?);
        }
        let record = capture.record()?;
        ids.extend(
            record.head.headers.get_all("warc-concurrent-to").map(|id| RecordId::of(without_brackets(id))),
        );
        // An index line has no record id, and may give another digest than the record does.
        let entry = &capture.stored().entry;
        if let Ok(Some(own)) = Entry::from_heads(&record.head, None)
            && capture.stored().line.is_some()
        {
            ids.extend(own.facts.id);
            marks.extend(Fingerprint::all_of(&own));
        }
        // A later delivery or an index most likely has the SHA-1.
        if entry.facts.digest.as_ref().and_then(Digest::sha1).is_none() && entry.facts.reference.is_none() {
            let digest = record.payload_digest(Algorithm::Sha1).ok();
            marks.extend(digest.map(|digest| Fingerprint::with_digest(entry, Some(&digest))));
        }
        Ok(marks)
    }

    fn add_records_naming(
        &mut self,
        indexes: &Indexes,
        id: RecordId,
        capture: &Entry,
    ) -> Result<Vec<Fingerprint>> {
        let owner = Fingerprint::of_owner(id, &capture.facts.url);
        let mut marks = Vec::new();
        for (shard_id, index) in indexes.0.iter().enumerate() {
            for location in index.records_with(owner)? {
                if self.plans[shard_id].takes(location) {
                    continue;
                }
                let shard = &self.store.shards()[shard_id];
                // Some crawlers give many captures one record id. What names it is then known only by lying beside one.
                let is_other = |other: &StoredCapture| {
                    other.entry.facts.url == capture.facts.url
                        && other.entry.time.unix_seconds() != capture.time.unix_seconds()
                };
                if shard.by_id(id)?.iter().any(is_other) {
                    break;
                }
                let record = shard.other_record(location)?;
                if let Some(record) =
                    record.filter(|record| OtherRecord::of(&record.head).owner == Some(owner))
                {
                    marks.extend(self.add_record(shard_id, location, &record.head)?);
                }
            }
        }
        Ok(marks)
    }

    fn add_continuations(&mut self, id: RecordId) -> Result<Vec<Fingerprint>> {
        let mut marks = Vec::new();
        for (shard_id, shard) in self.store.shards().to_vec().iter().enumerate() {
            for location in shard.segments(id)? {
                match shard.other_record(location)? {
                    Some(record) => marks.extend(self.add_record(shard_id, location, &record.head)?),
                    None => self.plans[shard_id].add(location, Gap::Unknown),
                }
            }
        }
        Ok(marks)
    }

    /// Plans to remove a record that is not a capture. Gives its fingerprint, and the one by which others refer to it.
    pub(super) fn add_record(
        &mut self,
        shard_id: usize,
        location: Location,
        head: &RecordHead,
    ) -> Result<Vec<Fingerprint>> {
        let fingerprint = OtherRecord::of(head).fingerprint;
        let kind = header_text(head.headers.get("warc-type").unwrap_or_default()).to_ascii_lowercase();
        self.list(shard_id, location, &kind, head.uri("warc-target-uri").unwrap_or_default())?;
        self.plans[shard_id].add(location, Gap::Record(fingerprint));
        let names = head.uri("warc-record-id").zip(head.uri("warc-target-uri"));
        let as_owner = names.map(|(id, url)| Fingerprint::of_owner(RecordId::of(id), url));
        Ok([fingerprint].into_iter().chain(as_owner).collect())
    }

    fn list(&mut self, shard_id: usize, location: Location, kind: &str, url: &[u8]) -> Result<()> {
        if !self.plans[shard_id].takes(location) {
            let name = self.store.shards()[shard_id].file_name(location.file)?;
            self.belongings.push(Belonging {
                kind: kind.to_owned(),
                url: url_text(url).into_owned(),
                file: self.store.label(shard_id, &name),
                offset: location.place.shown(),
            });
        }
        Ok(())
    }

    pub(super) fn add_belonging_capture(
        &mut self,
        indexes: &Indexes,
        shard_id: usize,
        capture: &StoredCapture,
    ) -> Result<()> {
        let facts = &capture.entry.facts;
        self.list(shard_id, capture.location, facts.capture_type.as_str(), &facts.url)?;
        let marks = self.add_capture(indexes, shard_id, capture)?;
        self.barred.extend(marks);
        Ok(())
    }

    /// Adds all the texts and pictures of the pages whose row keys start in some ways, also those that are near no capture.
    pub(super) fn add_copies_under(&mut self, indexes: &Indexes, prefixes: Vec<String>) -> Result<()> {
        let clues: BTreeSet<Clue> = prefixes.iter().map(|prefix| Clue::to_copies_under(prefix)).collect();
        let keys = SurtRange::of_prefixes(prefixes);
        for (shard_id, index) in indexes.0.iter().enumerate() {
            for &clue in &clues {
                for copy in index.copies_with(clue)? {
                    let is_selected =
                        page_within(&copy.entry.facts.url).is_some_and(|url| keys.contains(&surt(url)));
                    if is_selected && !self.plans[shard_id].takes(copy.location) {
                        self.add_belonging_capture(indexes, shard_id, &copy)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the texts and pictures of removed captures that are not named after those: they are named after a URL which
    /// redirected there, or only their record names the page. `seconds` are the Unix seconds of the removed captures.
    pub(super) fn add_copies_around(&mut self, indexes: &Indexes, seconds: &BTreeSet<i64>) -> Result<()> {
        let clues: BTreeSet<Clue> =
            seconds.iter().flat_map(|&second| Clue::to_copies_around(second)).collect();
        for (shard_id, index) in indexes.0.iter().enumerate() {
            for &clue in &clues {
                for copy in index.copies_with(clue)? {
                    let second = copy.entry.time.unix_seconds();
                    let mut near = seconds.range(second - SECONDS_FROM_PAGE..=second + SECONDS_FROM_PAGE);
                    if near.next().is_some()
                        && !self.plans[shard_id].takes(copy.location)
                        && self.shows_removed_page(shard_id, &copy)?
                    {
                        self.add_belonging_capture(indexes, shard_id, &copy)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether a text or a picture shows a removed capture of another URL than the one in its own name.
    fn shows_removed_page(&self, shard_id: usize, copy: &StoredCapture) -> Result<bool> {
        let pages = match self.store.source.capture_of(shard_id, copy.clone())?.pages_shown() {
            Err(Error::Damaged(_)) => return Ok(false),
            pages => pages?,
        };
        let second = copy.entry.time.unix_seconds();
        let named = page_within(&copy.entry.facts.url).map(surt);
        for urlkey in pages.iter().map(|page| surt(page)).filter(|urlkey| Some(urlkey) != named.as_ref()) {
            let mut timeline = Timeline::default();
            let around = range_of(&urlkey, second - SECONDS_FROM_PAGE..=second + SECONDS_FROM_PAGE);
            for (capture, is_taken) in self.captures_within(&around, usize::MAX)? {
                timeline.add(capture.entry.time, is_taken);
            }
            if timeline.takes_nearest(copy.entry.time) == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the records that only their URL ties to the removed captures of a key: a crawler's text and pictures of the
    /// page, and conversions and descriptions that name no capture of the store.
    pub(super) fn add_namesakes(&mut self, indexes: &Indexes, urlkey: &str) -> Result<()> {
        let mut copies = Vec::new();
        let mut records = Vec::new();
        for (shard_id, index) in indexes.0.iter().enumerate() {
            copies.extend(
                index.copies_with(Clue::to_copies_of(urlkey))?.into_iter().map(|copy| (shard_id, copy)),
            );
            records.extend(
                index.records_with(Fingerprint::of_page(urlkey))?.into_iter().map(|at| (shard_id, at)),
            );
        }
        records.retain(|&(shard_id, location)| !self.plans[shard_id].takes(location));
        if copies.is_empty() && records.is_empty() {
            return Ok(());
        }
        let mut of_key = Timeline::default();
        let mut by_url: HashMap<Vec<u8>, Timeline> = HashMap::new();
        let mut by_id: HashMap<RecordId, bool> = HashMap::new();
        for (StoredCapture { entry, .. }, is_taken) in self.captures_with_key(urlkey, usize::MAX)? {
            of_key.add(entry.time, is_taken);
            by_id.extend(entry.facts.id.map(|id| (id, is_taken)));
            by_url.entry(entry.facts.url).or_default().add(entry.time, is_taken);
        }
        let goes = |url: &[u8], time: Timestamp| {
            let of_url =
                by_url.get(page_within(url).unwrap_or(url)).and_then(|timeline| timeline.takes_nearest(time));
            of_url.or_else(|| of_key.takes_nearest(time)).unwrap_or(false)
        };
        for (shard_id, copy) in copies {
            if !self.plans[shard_id].takes(copy.location) && goes(&copy.entry.facts.url, copy.entry.time) {
                self.add_belonging_capture(indexes, shard_id, &copy)?;
            }
        }
        for (shard_id, location) in records {
            let Some(record) = self.store.shards()[shard_id].other_record(location)? else { continue };
            let Some(described) = OtherRecord::of(&record.head).page else { continue };
            let by_name = described.refers_to.and_then(|id| by_id.get(&id).copied());
            if by_name.unwrap_or_else(|| {
                goes(record.head.uri("warc-target-uri").unwrap_or_default(), described.time)
            }) {
                let marks = self.add_record(shard_id, location, &record.head)?;
                self.barred.extend(marks);
            }
        }
        Ok(())
    }

    /// Adds the conversions and descriptions of the revisits that lose their body. They were made from that body.
    pub(super) fn add_descriptions_of_orphans(&mut self, indexes: &Indexes) -> Result<()> {
        let mut orphans: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
        for orphan in self.orphaned_revisits()? {
            let entry = orphan?.stored().entry.clone();
            orphans.entry(entry.urlkey.clone()).or_default().push(entry);
        }
        for (urlkey, revisits) in orphans {
            let ids: HashSet<RecordId> = revisits.iter().filter_map(|revisit| revisit.facts.id).collect();
            let seconds: HashSet<i64> = revisits.iter().map(|revisit| revisit.time.unix_seconds()).collect();
            for (shard_id, index) in indexes.0.iter().enumerate() {
                for location in index.records_with(Fingerprint::of_page(&urlkey))? {
                    if self.plans[shard_id].takes(location) {
                        continue;
                    }
                    let Some(record) = self.store.shards()[shard_id].other_record(location)? else {
                        continue;
                    };
                    let Some(described) = OtherRecord::of(&record.head).page else { continue };
                    let is_of_orphan = match described.refers_to {
                        Some(id) => ids.contains(&id),
                        None => seconds.contains(&described.time.unix_seconds()),
                    };
                    if is_of_orphan {
                        let marks = self.add_record(shard_id, location, &record.head)?;
                        self.barred.extend(marks);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds each record that a log was copied out of, if that log loses lines. The other lines stay in the copy.
    pub(super) fn add_records_around_logs(&mut self, indexes: &Indexes) -> Result<()> {
        for (shard_id, shard) in self.store.shards().to_vec().iter().enumerate() {
            let losing: Vec<_> =
                self.plans[shard_id].pieces.keys().map(|&id| shard.file(id)).collect::<Result<_>>()?;
            for origin in losing.iter().flat_map(|log| log.inputs()).map(|input| &input.origin) {
                let Some((archive, place)) = warcstore_ingest::record_in_origin(origin) else { continue };
                for file in shard.files() {
                    let file = file?;
                    if !file.inputs().any(|input| input.origin == archive) {
                        continue;
                    }
                    for piece in shard.pieces(file.id, 0) {
                        let (location, layout) = piece?;
                        if location.place.to_string() != place {
                            continue;
                        } else if let Some(capture) = shard.capture(location, &layout)? {
                            self.add_belonging_capture(indexes, shard_id, &capture)?;
                        } else if let Some(record) = shard.other_record(location)? {
                            let marks = self.add_record(shard_id, location, &record.head)?;
                            self.barred.extend(marks);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the damaged copies of all that is barred. They are in no index, but may hold most of the content.
    pub(super) fn add_damaged_copies(&mut self, query: Option<&Query>) -> Result<()> {
        const HEAD_BYTES: usize = 64 << 10;
        let mut withheld = Withheld::default();
        withheld.barred.clone_from(&self.barred);
        let covers = query.filter(|query| query.url_pattern().is_some()).map(Query::url_test).transpose()?;
        for (shard_id, shard) in self.store.shards().to_vec().iter().enumerate() {
            for file in shard.files() {
                let file = file?;
                for problem in shard.problems(file.id).take(file.counts.problems as usize) {
                    let (location, layout) = problem?;
                    let sample = |raw: Data| {
                        raw.sample(HEAD_BYTES).map_err(|error| Error::io(&file.input.name, error))
                    };
                    let start = match shard.raw(location, &layout).and_then(sample) {
                        Err(Error::Damaged(_)) if file.outside.is_some() => continue,
                        outcome => outcome?.0,
                    };
                    let is_one_record = matches!(layout.kind, PieceKind::Damage(_));
                    let Some(head) = intended_head(&start, layout.piece.framing).filter(|_| is_one_record)
                    else {
                        continue;
                    };
                    let url = head.uri("warc-target-uri").unwrap_or_default();
                    if !withheld.marks_on_damaged(&head).is_empty() {
                        self.list(shard_id, location, "damaged", url)?;
                        self.plans[shard_id].add(location, Gap::Container);
                    } else if covers.as_ref().is_some_and(|covers| covers(&surt(url))) {
                        let reason = format!(
                            "a damaged record of {} stays; only `remove --file` takes it",
                            url_text(url)
                        );
                        let name = self.store.label(shard_id, &file.input.name);
                        self.damage_left.push(Problem::new(name, Some(location.place), reason));
                    }
                }
            }
        }
        Ok(())
    }
}

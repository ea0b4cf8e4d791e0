//! What format 2 wrote differently: its subsets, its takedowns, and Heritrix's logs of errors.

use std::collections::{BTreeSet, HashSet};

use warcstore_format::surt::{SECONDS_AROUND_PAGE, page_within, surt};
use warcstore_format::{Error, Fingerprint, LogLine, Result, Timestamp, starts_stack_trace};
use warcstore_input::plain_name;
use xxhash_rust::xxh3::xxh3_128;

use crate::rows::{
    FileId, HiddenLinks, KeyRange, Mark, PieceKind, RemovalKind, RemovalRecord, StoredCapture, Takedown,
    key_prefix,
};
use crate::{Store, Withheld};

/// The hash of the line that a subset has for a record. It named a capture by its key, time, file and offset.
pub fn subset_hash_of(capture: &StoredCapture, filename: &str) -> u128 {
    let entry = &capture.entry;
    let line = (&entry.urlkey, entry.time.to_string(), plain_name(filename), capture.location.place.shown());
    xxh3_128(&serde_json::to_vec(&line).unwrap_or_default())
}

/// The key in a subset's line, and the line's hash.
pub fn parse_subset_line(line: &[u8]) -> Option<(String, u128)> {
    let (key, ..): (String, &str, String, u64) = serde_json::from_slice(line).ok()?;
    Some((key, xxh3_128(line)))
}

impl Store {
    /// The logs of errors that were loaded as crawl logs. Their lines are no fetches, since a crawl log has them all.
    pub fn error_logs(&self) -> Result<BTreeSet<FileId>> {
        self.0.error_logs.get_or_try_init(|| find_error_logs(self)).cloned()
    }
}

fn find_error_logs(store: &Store) -> Result<BTreeSet<FileId>> {
    /// A stack trace follows the first line, and before those there may be a comment or the log's compression.
    const TELLING_PIECES: usize = 12;
    let mut logs = BTreeSet::new();
    for file in store.files() {
        let file = file?;
        if file.counts.captures > 0 || file.counts.problems == 0 {
            continue;
        }
        let pieces = store.pieces(file.id, 0).take(TELLING_PIECES).collect::<Result<Vec<_>>>()?;
        let first_bad_line = pieces.iter().find(|(_, layout)| matches!(layout.kind, PieceKind::Damage(_)));
        let Some((location, layout)) = first_bad_line else { continue };
        let before = pieces.iter().take_while(|(earlier, _)| earlier != location);
        let fetches = before.filter(|(_, layout)| matches!(layout.kind, PieceKind::Fetch(..))).count();
        if fetches <= 1 && store.loose_line(*location, layout)?.is_some_and(|line| starts_stack_trace(&line))
        {
            logs.insert(file.id);
        }
    }
    Ok(logs)
}

/// The takedowns of format 2 in a folder's stores that have yet to bind one of them. That format did not note whether a takedown was
/// meant for a folder, but it bound all the stores that the folder had then. So it is taken to bind those that were begun later.
pub fn takedowns_before(store: &Store, folder: &[Store]) -> Result<Vec<Takedown>> {
    let mut takedowns = Vec::new();
    for other in folder {
        let mut removals = other.removals().collect::<Result<Vec<_>>>()?.into_iter();
        // A mark of that format does not name its removal, so the first one stands for all.
        let Some(record) = removals.find(|record| record.kind == RemovalKind::Captures) else { continue };
        if other.path() == store.path() || store.knows(record.id())? || !was_begun_after(store, record.time)?
        {
            continue;
        }
        let mut marks = Vec::new();
        for mark in other.marks() {
            let mark = mark?;
            if mark.removal.is_none() {
                marks.push(mark);
            }
        }
        if !marks.is_empty() {
            takedowns.push(Takedown { record, marks });
        }
    }
    Ok(takedowns)
}

fn was_begun_after(store: &Store, time: Timestamp) -> Result<bool> {
    let Some(first_file) = store.files().next().transpose()? else { return Ok(false) };
    Ok(first_file.input.ingested.first().is_some_and(|&begun| begun >= time))
}

/// A store's takedowns of format 2. They took no belongings from other files, and left their URLs in the lines that those led
/// to. What they left is found by their marks, each of which stands for a removed capture's URL and second.
pub struct OldTakedowns<'a> {
    store: &'a Store,
    /// Oldest first.
    records: Vec<RemovalRecord>,
    marks: Withheld,
    /// Whether the URL or pattern that a removal was asked for covers a SURT key.
    covers: fn(&RemovalRecord, &str) -> bool,
}

impl<'a> OldTakedowns<'a> {
    /// Returns `None` if the store has none.
    pub fn of(
        store: &'a Store,
        covers: fn(&RemovalRecord, &str) -> bool,
    ) -> Result<Option<OldTakedowns<'a>>> {
        let unnamed = store.marks().filter(|mark| !mark.as_ref().is_ok_and(|mark| mark.removal.is_some()));
        let marks = Withheld::of(unnamed)?;
        let mut records = store.removals().collect::<Result<Vec<_>>>()?;
        records.retain(|record| record.kind == RemovalKind::Captures);
        Ok((!marks.barred.is_empty()).then_some(OldTakedowns { store, records, marks, covers }))
    }

    /// Those whose leftovers have not been taken yet.
    pub fn unfinished(&self) -> Result<Vec<RemovalRecord>> {
        let mut unfinished = Vec::new();
        for record in &self.records {
            if !self.store.knows(record.id())? {
                unfinished.push(record.clone());
            }
        }
        Ok(unfinished)
    }

    /// The marks that today's takedowns leave for a page's texts and pictures, as far as the store has any of those.
    pub fn marks_for_pages(&self) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        self.store.each_copy_of_a_page(&mut |StoredCapture { entry: copy, .. }| {
            let Some(url) = page_within(&copy.facts.url) else { return Ok(()) };
            let urlkey = surt(url);
            if !self.records.iter().any(|record| (self.covers)(record, &urlkey)) {
                return Ok(());
            }
            // A removed capture that is further away than one that stays does not matter.
            let mut reach = SECONDS_AROUND_PAGE;
            for capture in self.store.captures_of(&urlkey) {
                reach = reach.min((capture?.entry.time.unix_seconds() - copy.time.unix_seconds()).abs() - 1);
            }
            if let Some(second) = self.removed_near(url, copy.time, reach) {
                let unnamed = |fingerprint| Mark { fingerprint, removal: None, hides_links: None };
                marks.extend(Fingerprint::of_page_at(&urlkey, second).map(unnamed));
            }
            Ok(())
        })?;
        Ok(marks)
    }

    /// The same for the URLs that crawl logs name as the way to others, and that have neither a capture nor a line left.
    pub fn marks_for_links(&self) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        let mut tried = HashSet::new();
        for fetch in self.store.fetches(&KeyRange::with_prefix(&[])) {
            let text = match self.store.line(&fetch?) {
                Err(Error::Damaged(_)) => continue,
                text => text?,
            };
            let Ok(Some(line)) = LogLine::parse(&text) else { continue };
            for url in [line.via, line.seed].into_iter().flatten() {
                let urlkey = surt(url);
                let Some(record) = self.records.iter().rfind(|record| (self.covers)(record, &urlkey)) else {
                    continue;
                };
                let fingerprint = Fingerprint::of_link_to(&urlkey);
                if !tried.insert(fingerprint) || self.has_any_of(&urlkey)? {
                    continue;
                }
                if record.url.is_some() || self.removed_near(url, line.time, SECONDS_AROUND_PAGE).is_some() {
                    let hides_links = Some(HiddenLinks { until: record.time, prefix_length: None });
                    marks.push(Mark { fingerprint, removal: None, hides_links });
                }
            }
        }
        Ok(marks)
    }

    fn has_any_of(&self, urlkey: &str) -> Result<bool> {
        let has_capture = self.store.captures_of(urlkey).next().transpose()?.is_some();
        let first_line =
            self.store.fetches(&KeyRange::with_prefix(&key_prefix(urlkey))).next().transpose()?;
        Ok(has_capture || first_line.is_some())
    }

    /// The Unix second of the nearest removed capture of a URL, within `reach` seconds. A mark is a hash, so each is tried.
    fn removed_near(&self, url: &[u8], time: Timestamp, reach: i64) -> Option<i64> {
        let mut seconds =
            (0..=reach).flat_map(|distance| [-distance, distance]).map(|offset| time.unix_seconds() + offset);
        seconds.find(|&second| {
            Timestamp::from_unix(second, 0)
                .is_some_and(|time| self.marks.barred.contains(&Fingerprint::of_moment(url, time)))
        })
    }
}

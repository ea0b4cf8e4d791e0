//! Planning the removal of the captures that a query selects.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use warcstore_crawl::{LinePlace, StoredLines};
use warcstore_format::{Fingerprint, SECONDS_AROUND_LONE_CAPTURE};
use warcstore_query::CaptureRecords;
use warcstore_query::parts::{KEY_END, QueryParts, SourceParts};
use warcstore_store::{Direction, Gap, KeyRange, StoredCapture, Withheld, key_prefix, time_prefix};

use super::Removal;
use super::belongings::Indexes;
use crate::{Capture, Query, Result, Timestamp};

/// A capture that goes.
struct Selected {
    time: Timestamp,
    own: Fingerprint,
    /// The fingerprints of all its copies and their belongings.
    marks: Vec<Fingerprint>,
    rows: usize,
}

impl Removal {
    pub(super) fn take_down(
        &mut self,
        query: &Query,
        on_capture: &mut dyn FnMut(&Capture) -> Result<()>,
    ) -> Result<()> {
        let source = self.store.source();
        let indexes = Indexes::of(&self.store)?;
        let has_log = crate::has_crawl_log(&source)?;
        let mut by_key: BTreeMap<String, Vec<Selected>> = BTreeMap::new();
        // The starts of the row keys of which the query takes everything.
        let addresses = source.addresses(query)?;
        let is_whole = query.is_only_addresses() && addresses.is_of_all_times();
        let whole_prefixes = if is_whole { addresses.keys.into_prefixes() } else { Vec::new() };
        if has_log {
            let lines = source.lines_selected_by(query)?;
            by_key.extend(lines.iter().map(|line| (line.urlkey.clone(), Vec::new())));
            self.add_lines(lines);
            // Lines may also name URLs that have neither a line nor a capture.
            for prefix in &whole_prefixes {
                match prefix.strip_suffix(KEY_END) {
                    Some(urlkey) => drop(by_key.entry(urlkey.to_owned()).or_default()),
                    None => self.hidden_prefixes.push(prefix.clone()),
                }
            }
        }
        for capture in source.query(query)? {
            let capture = capture?;
            if self.plans[capture.shard()].takes(capture.stored().location) {
                continue;
            }
            on_capture(&capture)?;
            self.captures += 1;
            self.plans[capture.shard()].captures += 1;
            let mut marks = self.add_capture(&indexes, capture.shard(), capture.stored())?;
            for copy in capture.copies() {
                marks.extend(self.add_capture(&indexes, copy.shard(), copy.stored())?);
            }
            let own = Fingerprint::of_capture(&capture.stored().entry);
            let selected = Selected { time: capture.time(), own, marks, rows: capture.copy_count() };
            by_key.entry(capture.urlkey().to_owned()).or_default().push(selected);
        }
        self.add_page_lists(&by_key.keys().cloned().collect())?;
        let all_seconds = by_key.values().flatten().map(|capture| capture.time.unix_seconds()).collect();
        for (urlkey, selected) in by_key {
            let rows = selected.iter().map(|capture| capture.rows).sum::<usize>();
            let seconds = self.bar(&urlkey, selected)?;
            if has_log {
                self.add_lines(source.lines_of(&urlkey, &seconds)?);
            }
            self.add_namesakes(&indexes, &urlkey)?;
            if self.captures_with_key(&urlkey, rows + 1)?.iter().all(|(_, is_taken)| *is_taken) {
                self.hidden_links.insert(Fingerprint::of_link_to(&urlkey));
            }
        }
        self.add_copies_under(&indexes, whole_prefixes)?;
        self.add_copies_around(&indexes, &all_seconds)?;
        self.add_descriptions_of_orphans(&indexes)?;
        if !self.hidden_links.is_empty() || !self.hidden_prefixes.is_empty() {
            self.add_loose_lines(&Withheld::of(self.takedown().marks.into_iter().map(Ok))?)?;
        }
        self.add_records_around_logs(&indexes)?;
        self.add_damaged_copies(Some(query))?;
        self.add_wacz_wrappings()
    }

    /// Bars one key's captures from later ingests, and gives their Unix seconds. A mark ignores the record id, so a capture
    /// is not barred if one that differs in nothing else stays.
    fn bar(&mut self, urlkey: &str, selected: Vec<Selected>) -> Result<BTreeSet<i64>> {
        let mut staying: HashMap<i64, HashSet<Fingerprint>> = HashMap::new();
        let mut seconds = BTreeSet::new();
        for Selected { time, own, marks, .. } in selected {
            let second = time.unix_seconds();
            if !staying.contains_key(&second) {
                staying.extend([(second, self.staying_at(urlkey, time)?)]);
            }
            if !staying[&second].contains(&own) {
                self.barred.extend(marks);
                seconds.insert(second);
            }
        }
        for second in self.staying_around(urlkey, &seconds)? {
            for &removed in
                seconds.range(second - SECONDS_AROUND_LONE_CAPTURE..=second + SECONDS_AROUND_LONE_CAPTURE)
            {
                self.barred.remove(&Fingerprint::of_lone_capture(urlkey, removed));
            }
        }
        Ok(seconds)
    }

    /// The Unix seconds of a key's captures that stay, from a little before some seconds to a little after them.
    fn staying_around(&self, urlkey: &str, seconds: &BTreeSet<i64>) -> Result<BTreeSet<i64>> {
        let mut staying = BTreeSet::new();
        let Some((first, last)) = seconds.first().zip(seconds.last()) else { return Ok(staying) };
        let start = Timestamp::from_unix(first - SECONDS_AROUND_LONE_CAPTURE, 0).unwrap_or(Timestamp::MIN);
        let end = Timestamp::from_unix(last + SECONDS_AROUND_LONE_CAPTURE, 0).unwrap_or(Timestamp::MAX);
        let range = KeyRange { start: time_prefix(urlkey, start), end: time_prefix(urlkey, end) };
        for (capture, is_taken) in self.captures_within(&range, usize::MAX)? {
            if !is_taken {
                staying.insert(capture.entry.time.unix_seconds());
            }
        }
        Ok(staying)
    }

    fn staying_at(&self, urlkey: &str, time: Timestamp) -> Result<HashSet<Fingerprint>> {
        let mut staying = HashSet::new();
        for (plan, shard) in self.plans.iter().zip(self.store.shards()) {
            let kept =
                shard.captures_at(urlkey, time)?.into_iter().filter(|capture| !plan.takes(capture.location));
            staying.extend(kept.map(|capture| Fingerprint::of_capture(&capture.entry)));
        }
        Ok(staying)
    }

    /// Up to `limit` rows with a key from each store, each with whether it goes.
    pub(super) fn captures_with_key(&self, urlkey: &str, limit: usize) -> Result<Vec<(StoredCapture, bool)>> {
        self.captures_within(&KeyRange::with_prefix(&key_prefix(urlkey)), limit)
    }

    pub(super) fn captures_within(
        &self,
        range: &KeyRange,
        limit: usize,
    ) -> Result<Vec<(StoredCapture, bool)>> {
        let mut found = Vec::new();
        for (plan, shard) in self.plans.iter().zip(self.store.shards()) {
            for capture in shard.captures(range, None, Direction::Forward, limit, None)? {
                let is_taken = plan.takes(capture.location);
                found.push((capture, is_taken));
            }
        }
        Ok(found)
    }

    pub(super) fn add_lines(&mut self, lines: Vec<LinePlace>) {
        for LinePlace { shard, location, fingerprint, .. } in lines {
            if !self.plans[shard].takes(location) {
                self.plans[shard].add(location, fingerprint.map_or(Gap::Unknown, Gap::Record));
                self.barred.extend(fingerprint);
                self.log_lines += 1;
            }
        }
    }

    pub(super) fn add_wacz_wrappings(&mut self) -> Result<()> {
        self.plans
            .iter_mut()
            .zip(self.store.shards())
            .try_for_each(|(plan, shard)| plan.add_wacz_wrapping(shard))
    }
}

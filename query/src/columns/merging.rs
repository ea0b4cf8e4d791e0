//! Reading a range of keys from several runs side by side, so that the rows of one key meet.

use std::ops::Range;
use std::sync::Arc;

use warcstore_format::Result;
use warcstore_store::{DigestHash, Event, Group, GroupHeader, KeyRange, Run, Store};

use super::judging::{Judge, Judged, Memory, Place};
use super::narrow::{Narrow, NarrowRow, Needs};
use super::question::Verdict;

pub(super) struct RunOfStore {
    pub store: Store,
    /// The number of the store.
    pub shard: usize,
    pub runs: Arc<[Run]>,
    pub number: usize,
}

impl RunOfStore {
    pub fn run(&self) -> &Run {
        &self.runs[self.number]
    }
}

/// Runs that may have rows of the same key and second.
pub(super) type Lane = Vec<RunOfStore>;

/// How far one run has been read.
struct Cursor<'a> {
    run: &'a RunOfStore,
    run_in_lane: usize,
    /// The numbers of the groups that are left, the present one last.
    groups: Vec<usize>,
    present: Option<Judged>,
}

impl<'a> Cursor<'a> {
    fn header(&self) -> Option<&'a GroupHeader> {
        Some(&self.run.run().groups[*self.groups.last()?])
    }

    fn open(&mut self, judge: &Judge, memories: &mut [Memory], batch: &mut Narrow) -> Result<()> {
        let (None, Some(header), Some(&number)) = (&self.present, self.header(), self.groups.last()) else {
            return Ok(());
        };
        judge.catalog.listeners.check()?;
        judge.catalog.counters.count_rows(header.rows as usize);
        let store = &self.run.store;
        let group = Group::new(store, judge.question.series, self.run.run(), number);
        let place = Place { store, shard: self.run.shard, run_in_lane: self.run_in_lane, header };
        self.present = Some(judge.judge(group, place, memories, batch)?);
        Ok(())
    }
}

/// The selected rows that a lane has in a range of SURT keys.
///
/// Each step goes up to the end of whichever group ends first. Where only one run has rows, its keys need not be read.
pub(super) fn merge(lane: &Lane, range: &KeyRange, judge: &Judge) -> Result<Narrow> {
    let question = &judge.question;
    let mut batch = Narrow::new(question.labels.len(), question.needs);
    batch.texts = question.lists_texts.then(Vec::new);
    let mut memories = judge.new_memories();
    let mut cursors: Vec<Cursor<'_>> = Vec::new();
    for (run_in_lane, run) in lane.iter().enumerate() {
        let headers = &run.run().groups;
        let first = headers.partition_point(|header| header.last_key.as_bytes() < &range.start[..]);
        let end = headers.partition_point(|header| header.first_key.as_bytes() < &range.end[..]);
        let groups =
            (first..end).rev().filter(|&number| headers[number].meets_time(&question.seconds)).collect();
        cursors.push(Cursor { run, run_in_lane, groups, present: None });
    }
    let mut start = range.start.clone();
    while start < range.end
        && let Some(first_end) =
            cursors.iter().filter_map(Cursor::header).map(|header| &header.last_key).min()
    {
        let end = [first_end.as_bytes(), &[0]].concat().min(range.end.clone());
        for cursor in &mut cursors {
            if cursor.header().is_some_and(|header| header.first_key.as_bytes() < &end[..]) {
                cursor.open(judge, &mut memories, &mut batch)?;
            }
        }
        let mut slices = Vec::new();
        for (judged, header) in
            cursors.iter().filter_map(|cursor| cursor.present.as_ref().zip(cursor.header()))
        {
            slices.extend(Slice::of(judged, header, &start[..]..&end[..], question.needs)?);
        }
        match &slices[..] {
            [slice] if !slice.judged.has_doubts => slice.take_all(&mut batch)?,
            _ => take_by_key(&slices, judge, &mut batch)?,
        }
        for cursor in &mut cursors {
            if cursor.header().is_some_and(|header| header.last_key.as_bytes() < &end[..]) {
                cursor.groups.pop();
                cursor.present = None;
            }
        }
        start = end;
    }
    Ok(batch)
}

/// The rows that one group has in one step, with the columns that are needed of them.
struct Slice<'a> {
    judged: &'a Judged,
    /// The numbers of their keys, unless they are all of the group.
    keys: Option<Range<usize>>,
    kinds: &'a [u64],
    are_revisits: Vec<bool>,
    lengths: &'a [u64],
    seconds: &'a [i64],
    digests: &'a [DigestHash],
}

impl<'a> Slice<'a> {
    /// Returns `None` if the group has no key within the bounds.
    fn of(
        judged: &'a Judged,
        header: &GroupHeader,
        bounds: Range<&[u8]>,
        needs: Needs,
    ) -> Result<Option<Slice<'a>>> {
        let group = &judged.group;
        let mut keys = None;
        if header.first_key.as_bytes() < bounds.start || header.last_key.as_bytes() >= bounds.end {
            let all = group.keys()?;
            keys = Some(all.count_before(bounds.start)..all.count_before(bounds.end));
        }
        if keys.as_ref().is_some_and(Range::is_empty) {
            return Ok(None);
        }
        let mut slice = Slice {
            judged,
            keys,
            kinds: &[],
            are_revisits: Vec::new(),
            lengths: &[],
            seconds: &[],
            digests: &[],
        };
        if needs >= Needs::Lengths {
            slice.lengths = group.lengths()?;
        }
        if needs >= Needs::Urls {
            slice.seconds = group.seconds()?;
        }
        if needs >= Needs::Digests {
            let kinds = group.kinds()?;
            slice.kinds = kinds.codes;
            slice.are_revisits = kinds.values.iter().map(|kind| kind.event == Event::Revisit).collect();
            slice.digests = group.digests()?;
        }
        Ok(Some(slice))
    }

    fn key_numbers(&self) -> Result<Range<usize>> {
        match &self.keys {
            Some(keys) => Ok(keys.clone()),
            None => Ok(0..self.judged.group.first_rows()?.len() - 1),
        }
    }

    fn take_all(&self, batch: &mut Narrow) -> Result<()> {
        let group = &self.judged.group;
        if batch.needs < Needs::Urls {
            let rows = self.keys.clone().map_or(Ok(0..group.rows()), |keys| group.rows_of(keys))?;
            self.take(rows, batch);
            return Ok(());
        }
        let first_rows = group.first_rows()?;
        for number in self.key_numbers()? {
            let rows = first_rows[number]..first_rows[number + 1];
            if self.judged.verdicts[rows.clone()].contains(&Verdict::Take) {
                batch.start_url();
                self.take(rows, batch);
            }
        }
        Ok(())
    }

    /// Adds those of some rows that are selected.
    fn take(&self, rows: Range<usize>, batch: &mut Narrow) {
        let verdicts = &self.judged.verdicts;
        if let Some(texts) = &mut batch.texts {
            let taken = rows.clone().filter(|&row| verdicts[row] == Verdict::Take);
            texts.extend(taken.map(|row| (self.judged.shard as u32, self.judged.texts[row].number)));
        }
        if batch.needs <= Needs::Labels {
            for (labels, codes) in batch.labels.iter_mut().zip(&self.judged.codes) {
                labels
                    .codes
                    .extend(rows.clone().filter(|&row| verdicts[row] == Verdict::Take).map(|row| codes[row]));
            }
            batch.count += verdicts[rows].iter().filter(|&&verdict| verdict == Verdict::Take).count() as u64;
            return;
        }
        for row in rows.filter(|&row| verdicts[row] == Verdict::Take) {
            for (labels, codes) in batch.labels.iter_mut().zip(&self.judged.codes) {
                labels.codes.push(codes[row]);
            }
            batch.push(NarrowRow {
                starts_url: false,
                is_revisit: self.kinds.get(row).is_some_and(|&kind| self.are_revisits[kind as usize]),
                has_host_key: true,
                second: self.seconds.get(row).copied().unwrap_or(0),
                length: self.lengths[row],
                digest: self.digests.get(row).copied().filter(|digest| *digest != DigestHash::default()),
            });
        }
    }
}

/// The rows that one slice has of one key.
struct OfKey<'a> {
    urlkey: &'a [u8],
    slice: &'a Slice<'a>,
    rows: Range<usize>,
}

/// One row of a key.
struct Sighting<'a> {
    second: i64,
    slice: &'a Slice<'a>,
    row: usize,
}

fn take_by_key<'a>(slices: &'a [Slice<'a>], judge: &Judge, batch: &mut Narrow) -> Result<()> {
    let mut all = Vec::new();
    for slice in slices {
        let keys = slice.judged.group.keys()?;
        let first_rows = slice.judged.group.first_rows()?;
        let of_key = |number| OfKey {
            urlkey: keys.get(number),
            slice,
            rows: first_rows[number]..first_rows[number + 1],
        };
        all.extend(slice.key_numbers()?.map(of_key));
    }
    // This sort merges stretches that are in order already.
    all.sort_by_key(|of_key| of_key.urlkey);
    let mut sightings = Vec::new();
    for parts in all.chunk_by(|one, other| one.urlkey == other.urlkey) {
        batch.start_url();
        if let [OfKey { slice, rows, .. }] = parts
            && !(slice.judged.has_doubts && slice.judged.verdicts[rows.clone()].contains(&Verdict::Ask))
        {
            slice.take(rows.clone(), batch);
            continue;
        }
        sightings.clear();
        for OfKey { slice, rows, .. } in parts {
            let seconds = slice.judged.group.seconds()?;
            let present = rows.clone().filter(|&row| slice.judged.verdicts[row] != Verdict::Absent);
            sightings.extend(present.map(|row| Sighting { second: seconds[row], slice, row }));
        }
        sightings.sort_unstable_by_key(|sighting| sighting.second);
        take_or_ask(parts[0].urlkey, &sightings, judge, batch)?;
    }
    Ok(())
}

/// Adds the rows of one key, in order of time. Each stretch of seconds that are in doubt is asked about at once.
fn take_or_ask(urlkey: &[u8], sightings: &[Sighting<'_>], judge: &Judge, batch: &mut Narrow) -> Result<()> {
    let ask =
        |seconds, batch: &mut Narrow| (judge.question.ask)(&String::from_utf8_lossy(urlkey), seconds, batch);
    let is_in_doubt = |of_second: &[Sighting<'_>]| {
        of_second.len() > 1 || of_second[0].slice.judged.verdicts[of_second[0].row] == Verdict::Ask
    };
    let mut seconds = sightings.chunk_by(|one, other| one.second == other.second).peekable();
    if judge.question.asks_whole_keys && seconds.clone().any(is_in_doubt) {
        return ask(judge.question.seconds.clone(), batch);
    }
    while let Some(first) = seconds.next() {
        let Sighting { second, slice, row } = first[0];
        if !is_in_doubt(first) {
            slice.take(row..row + 1, batch);
            continue;
        }
        let mut last_second = second;
        while let Some(next) = seconds.next_if(|next| is_in_doubt(next)) {
            last_second = next[0].second;
        }
        ask(second..=last_second, batch)?;
    }
    Ok(())
}

//! Keeping one capture of each main text, or of each group of texts that are nearly the same.
//!
//! Each text gets some hashes, and texts that share one are in one group. The hashes and the rows are sorted on disk. Memory holds
//! only 20 bytes for each capture.

use std::str::FromStr;

use serde_json::Value;
use warcstore_common::{OrderedJobs, Sorter, Workers, choice_named};
use warcstore_format::{Error, Result};
use warcstore_text::band_hashes;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::capture::Capture;
use crate::field::Field;
use crate::source::Row;

const CAPTURES_IN_JOB: usize = 16;
const POSITION_BYTES: usize = size_of::<u32>();

/// Which main texts count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Distinct {
    /// Those that are the same letter for letter.
    Exact,
    /// Also those that share most of their runs of five words.
    Near,
}

impl FromStr for Distinct {
    type Err = Error;

    fn from_str(name: &str) -> Result<Distinct> {
        choice_named("way to tell texts apart", name, &[("exact", Distinct::Exact), ("near", Distinct::Near)])
    }
}

/// A capture that has a main text.
struct Hashed {
    row: Row,
    text: String,
    hashes: Vec<Vec<u8>>,
}

fn hashed(capture: Capture, distinct: Distinct) -> Result<Option<Hashed>> {
    let Value::String(text) = capture.field(&Field::MainText)? else { return Ok(None) };
    if text.trim().is_empty() {
        return Ok(None);
    }
    let bands = if distinct == Distinct::Near { band_hashes(&text) } else { Vec::new() };
    let mut hashes: Vec<Vec<u8>> = bands.iter().map(|band| band.to_be_bytes().into()).collect();
    if hashes.is_empty() {
        hashes.push(xxh3_128(text.as_bytes()).to_be_bytes().into());
    }
    Ok(Some(Hashed { row: capture.row, text, hashes }))
}

/// Groups of captures, by their positions. Each group is led by its earliest capture.
#[derive(Default)]
struct Groups {
    parents: Vec<u32>,
    /// Each capture's Unix second, and a hash of its id, which settles ties in the same way on every source.
    ranks: Vec<(i64, u64)>,
}

impl Groups {
    fn add(&mut self, row: &Row) -> Result<u32> {
        let too_many =
            |_| Error::InvalidArgument("distinct takes at most four thousand million captures".to_owned());
        let position = u32::try_from(self.parents.len()).map_err(too_many)?;
        self.parents.push(position);
        self.ranks.push((row.time.unix_seconds(), xxh3_64(row.id().as_bytes())));
        Ok(position)
    }

    fn leader_of(&mut self, position: u32) -> u32 {
        let mut at = position as usize;
        while self.parents[at] as usize != at {
            self.parents[at] = self.parents[self.parents[at] as usize];
            at = self.parents[at] as usize;
        }
        at as u32
    }

    fn join(&mut self, one: u32, other: u32) {
        let mut leaders = [self.leader_of(one), self.leader_of(other)];
        leaders.sort_by_key(|&leader| (self.ranks[leader as usize], leader));
        self.parents[leaders[1] as usize] = leaders[0];
    }
}

/// The rows of the captures that lead their groups, in their order. With `keeps_texts`, each comes with its main text.
pub(super) fn earliest_of_each_text(
    captures: Box<dyn Iterator<Item = Result<Capture>> + Send>,
    distinct: Distinct,
    keeps_texts: bool,
) -> Result<impl Iterator<Item = Result<(Row, Option<String>)>> + Send + use<>> {
    let mut groups = Groups::default();
    let mut rows = Sorter::default();
    let mut hashes = Sorter::default();
    let mut captures = captures.fuse().peekable();
    let mut jobs = OrderedJobs::new(Workers::default());
    loop {
        while !jobs.is_full() && captures.peek().is_some() {
            let batch: Vec<Capture> = captures.by_ref().take(CAPTURES_IN_JOB).collect::<Result<_>>()?;
            jobs.push(move || {
                batch.into_iter().map(|capture| hashed(capture, distinct)).collect::<Result<Vec<_>>>()
            });
        }
        let Some(batch) = jobs.pop() else { break };
        for found in batch?.into_iter().flatten() {
            let position = groups.add(&found.row)?.to_be_bytes();
            let text = if keeps_texts { found.text.as_bytes() } else { b"" };
            rows.push(found.row.sortable([&position[..], text].concat())).map_err(Error::temporary)?;
            for hash in found.hashes {
                hashes.push([&hash[..], &position].concat()).map_err(Error::temporary)?;
            }
        }
    }
    let mut last: Option<(Vec<u8>, u32)> = None;
    for item in hashes.finish().map_err(Error::temporary)? {
        let item = item.map_err(Error::temporary)?;
        let Some((hash, position)) = item.split_last_chunk() else { continue };
        let position = u32::from_be_bytes(*position);
        match &last {
            Some((last_hash, first)) if last_hash == hash => groups.join(*first, position),
            _ => last = Some((hash.to_vec(), position)),
        }
    }
    let parents = groups.parents;
    let items = (0..).zip(rows.finish().map_err(Error::temporary)?);
    let leaders =
        items.filter(move |(position, item)| item.is_err() || parents[*position as usize] == *position);
    Ok(Box::new(leaders.map(move |(_, item): (u32, _)| {
        let item = item.map_err(Error::temporary)?;
        let text =
            Row::key_of_sortable(&item).and_then(|key| key.get(POSITION_BYTES..)).filter(|_| keeps_texts);
        Ok((Row::of_sortable(&item)?, text.map(|text| String::from_utf8_lossy(text).into_owned())))
    })))
}

//! How far a corpus has come, so that a run that was killed can go on.

use std::path::Path;

use serde_json::{Value, json};
use warcstore_common::{DRAFT_PREFIX, output_failed};
use warcstore_format::{Error, Result};
use warcstore_input::output::{delete_file, files_below, read_small_file, write_uncompressed};
use warcstore_query::Capture;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(super) const README: &str = "README.md";
const NOTE: &str = ".progress.json";
const OTHER_SELECTION: &str = "an unfinished corpus of this selection and source; --force starts it anew";

pub(super) fn shard_name(number: u64) -> String {
    format!("data/train-{number:05}.parquet")
}

#[derive(Default)]
pub(super) struct Progress {
    /// A hash of all that decides the corpus's content, as far as that can be told before it is made.
    identity: u64,
    pub shards: u64,
    pub captures: u64,
    pub last_key: String,
    /// A hash of the ids of those captures.
    ids: u64,
}

impl Progress {
    /// That of the corpus in a folder. With `overwrites`, a finished one or one of another identity is deleted.
    pub fn at(folder: &Path, identity: &str, overwrites: bool) -> Result<Progress> {
        let start = Progress { identity: xxh3_64(identity.as_bytes()), ..Progress::default() };
        let (drafts, files): (Vec<String>, Vec<String>) = files_below(folder)?
            .into_iter()
            .map(|(name, _)| name)
            .partition(|name| name.contains(DRAFT_PREFIX));
        let has = |wanted: &str| files.iter().any(|name| name == wanted);
        let is_shard = |name: &str| name.starts_with("data/train-") && name.ends_with(".parquet");
        let is_finished = has(README) && !has(NOTE);
        if !files.is_empty() && !has(NOTE) && !overwrites {
            return Err(Error::AlreadyExists(folder.to_owned()));
        }
        let is_ours = has(NOTE)
            || (is_finished && read_small_file(&folder.join(README))?.contains(super::readme::SIGNATURE));
        let has_others = files.iter().any(|name| !is_shard(name) && ![README, NOTE].contains(&&**name));
        if has_others || (!files.is_empty() && !is_ours) {
            return Err(Error::wrong_kind(folder, "just an earlier corpus, so it is not replaced"));
        }
        drafts.iter().try_for_each(|name| delete_file(&folder.join(name)))?;
        if has(NOTE) && !overwrites {
            let noted = Progress::parse(&read_small_file(&folder.join(NOTE))?);
            let fits = |noted: &Progress| {
                noted.identity == start.identity && (0..noted.shards).all(|number| has(&shard_name(number)))
            };
            return noted.filter(fits).ok_or_else(|| Error::wrong_kind(folder, OTHER_SELECTION));
        }
        start.save(folder)?;
        // The README sorts first, so the folder stops looking complete before it loses a shard.
        files.iter().filter(|name| *name != NOTE).try_for_each(|name| delete_file(&folder.join(name)))?;
        Ok(start)
    }

    fn parse(text: &str) -> Option<Progress> {
        let note: Value = serde_json::from_str(text).ok()?;
        Some(Progress {
            identity: note["identity"].as_u64()?,
            shards: note["shards"].as_u64()?,
            captures: note["captures"].as_u64()?,
            last_key: note["last_key"].as_str()?.to_owned(),
            ids: note["ids"].as_u64()?,
        })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let Progress { identity, shards, captures, last_key, ids } = self;
        let note = json!({"identity": identity, "shards": shards, "captures": captures, "last_key": last_key, "ids": ids});
        write_uncompressed(&folder.join(NOTE), true, |file| writeln!(file, "{note}").map_err(output_failed))
    }

    pub fn forget(folder: &Path) -> Result<()> {
        delete_file(&folder.join(NOTE))
    }

    pub fn add(&mut self, capture: &Capture) {
        self.captures += 1;
        self.ids = xxh3_64_with_seed(capture.id().as_bytes(), self.ids);
        capture.urlkey().clone_into(&mut self.last_key);
    }

    /// Takes the captures that the whole shards have, and fails if they are not the same ones.
    pub fn pass_over_done(&self, captures: &mut impl Iterator<Item = Result<Capture>>) -> Result<()> {
        let mut found = Progress::default();
        captures
            .take(self.captures as usize)
            .try_for_each(|capture| capture.map(|capture| found.add(&capture)))?;
        if found.ids == self.ids { Ok(()) } else { Err(Error::wrong_kind("the output", OTHER_SELECTION)) }
    }
}

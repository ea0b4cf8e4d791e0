//! Saying at a glance whether all is well with a store.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use warcstore_query::{IndexSource, RuledSource};
use warcstore_rules::Book;
use warcstore_search::text_index_lag;
use warcstore_store::FORMAT_VERSION;

use super::remove::pending_takedowns;
use super::verified::Verified;
use super::{FileState, Store, has_unfinished_pull};
use crate::{Age, Query, Result, Timestamp};

/// Up to this many rows can be read in a moment, to count each capture once even if all of them have copies.
const MOST_COUNTED_ROWS: u64 = 300_000;

/// The state of a store, or of a folder of stores. It comes from their lists, and no record is read for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// How many stores there are.
    pub stores: u64,
    /// How many captures they have.
    pub captures: u64,
    /// Whether `captures` may count a capture once for each copy. So it is in a large store that has changed since its last check.
    pub may_count_copies: bool,
    /// How many input files they have.
    pub files: u64,
    /// Their size on disk.
    pub disk_bytes: u64,
    /// The oldest format among them.
    pub format: u32,
    /// When bytes were last ingested.
    pub last_ingest: Option<Timestamp>,
    /// When [`Verify`](crate::Verify) last ran to its end.
    pub last_verify: Option<Timestamp>,
    /// How many signs of corruption and unavailable files it found.
    pub faults_at_last_verify: u64,
    /// Whether a command has met corruption, or something else has changed or copied a store's files since their last check.
    pub shows_corruption: bool,
    /// The files whose ingest was interrupted.
    pub unfinished_files: u64,
    /// The files that failed the checksums which came with them.
    pub failed_files: u64,
    /// Whether a pull has fetched records that are not yet in a store.
    pub has_unfinished_pull: bool,
    /// The removals whose bytes are still on disk.
    pub unerased_removals: u64,
    /// How many captures the text indexes may lack, if any store has one.
    pub text_index_lag: Option<u64>,
    /// How many access rules bind the stores.
    pub rules: u64,
    /// The longest embargo.
    pub embargo: Option<Age>,
}

impl Status {
    /// All of it as JSON, with the commands that it `needs`.
    pub fn to_json(&self) -> Value {
        json!({
            "stores": self.stores,
            "captures": self.captures,
            "may_count_copies": self.may_count_copies,
            "files": self.files,
            "disk_bytes": self.disk_bytes,
            "format": self.format,
            "last_ingest": self.last_ingest.map(Timestamp::to_iso),
            "last_verify": self.last_verify.map(Timestamp::to_iso),
            "faults_at_last_verify": self.faults_at_last_verify,
            "shows_corruption": self.shows_corruption,
            "unfinished_files": self.unfinished_files,
            "failed_files": self.failed_files,
            "unerased_removals": self.unerased_removals,
            "text_index_lag": self.text_index_lag,
            "rules": self.rules,
            "embargo": self.embargo.map(|age| age.to_string()),
            "needs": self.needs(),
        })
    }

    /// The names of the commands that should be run, the most urgent first.
    pub fn needs(&self) -> Vec<&'static str> {
        let commands = [
            ("verify", self.shows_corruption || self.faults_at_last_verify > 0),
            ("ingest", self.unfinished_files > 0),
            ("pull", self.has_unfinished_pull),
            ("compact", self.unerased_removals > 0),
            ("index-text", self.text_index_lag.is_some_and(|lag| lag > 0)),
            ("files", self.failed_files > 0),
        ];
        commands.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name).collect()
    }
}

impl Store {
    /// Its state at a glance.
    pub fn status(&self) -> Result<Status> {
        let verified = Verified::of(&self.path);
        let mut status = Status {
            stores: self.shards().len() as u64,
            disk_bytes: self.disk_use()?.disk_bytes,
            format: FORMAT_VERSION,
            last_verify: verified.as_ref().map(|verified| verified.time),
            faults_at_last_verify: verified.as_ref().map_or(0, |verified| verified.faults),
            ..Status::default()
        };
        let mut files_with_captures = 0;
        for file in self.files() {
            let file = file?;
            status.files += 1;
            status.captures += file.captures;
            status.unfinished_files +=
                u64::from(file.state == FileState::Unfinished && file.copy_of.is_none());
            status.failed_files += u64::from(!file.faults.is_empty());
            status.last_ingest = status.last_ingest.max(file.ingested.last().copied());
            files_with_captures += u64::from(file.captures > 0);
        }
        let mut unerased = BTreeSet::new();
        for shard in self.shards() {
            status.has_unfinished_pull |= has_unfinished_pull(shard.path());
            status.format = status.format.min(shard.format()?);
            status.shows_corruption |= shard.shows_corruption(Verified::found_sound(shard.path()));
            if let Some(lag) = text_index_lag(shard)? {
                *status.text_index_lag.get_or_insert(0) += lag;
            }
            unerased.extend(shard.unerased_removals()?.iter().map(|removal| removal.id()));
            unerased.extend(pending_takedowns(shard, self.shards())?.iter().map(|takedown| takedown.id()));
        }
        status.unerased_removals = unerased.len() as u64;
        for folder in self.source.rule_books() {
            let book = Book::of(&folder)?;
            status.rules += book.rules().len() as u64;
            status.embargo = status
                .embargo
                .into_iter()
                .chain(book.embargo())
                .min_by_key(|age| age.before(Timestamp::now()));
        }
        match verified.and_then(|verified| verified.counts) {
            _ if files_with_captures <= 1 => {}
            _ if status.captures <= MOST_COUNTED_ROWS => status.captures = self.count_captures()?,
            Some((records, captures)) if records == status.captures => status.captures = captures,
            _ => status.may_count_copies = true,
        }
        Ok(status)
    }

    /// Notes the outcome of a check in the store, or in the folder and each of its stores.
    pub(super) fn note_verified(&self, faults: u64) {
        let mut verified = Verified { time: Timestamp::now(), faults, counts: None };
        for shard in self.shards().iter().filter(|shard| shard.path() != self.path && faults == 0) {
            verified.leave_in(shard.path());
        }
        let records = self.files().flatten().map(|file| file.captures).sum();
        if records > MOST_COUNTED_ROWS {
            verified.counts = self.count_captures().ok().map(|captures| (records, captures));
        }
        verified.leave_in(&self.path);
    }

    fn count_captures(&self) -> Result<u64> {
        self.source.as_listed().on_warning(|_| {}).count(&Query::all())
    }
}

//! A store's text index, with its answer to one question. If it turns out to be damaged, pages are read in its place.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use warcstore_format::{Error, Problem, Result};
use warcstore_rules::Gate;
use warcstore_store::{FileId, Store};
use warcstore_text::{Corpus, Holding, Question, Scores, TextIndex};

use super::holder::{Holder, lagging_files};
use super::rendered;
use crate::source::{Listeners, Warning};

pub(super) struct Indexed {
    pub store: Store,
    pub index: TextIndex,
    pub scores: Scores,
    /// The files of which it may lack captures.
    pub lagging: HashSet<FileId>,
    listeners: Listeners,
    has_failed: AtomicBool,
}

impl Indexed {
    /// What the index gave, or `None` with a warning if it has failed.
    pub fn unless_damaged<T>(&self, outcome: Result<T>) -> Option<T> {
        if let Err(error) = &outcome
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            self.listeners.warn(&Warning::Unindexed(damage_of(&self.store, error)));
        }
        outcome.ok()
    }
}

fn damage_of(store: &Store, error: &Error) -> Problem {
    Problem::new(store.path().to_string_lossy(), None, format!("pages are read, because {error}"))
}

/// What the text indexes of a source's stores say.
pub(super) struct Answers {
    /// For each store.
    pub shards: Vec<Option<Indexed>>,
    pub corpus: Corpus,
    /// The first reason why some pages must be read.
    pub lack: Option<Problem>,
    /// How many documents they could not read.
    pub unreadable: u64,
}

impl Answers {
    pub fn new(
        question: &Question,
        stores: &[Store],
        gate: Option<&Gate>,
        listeners: &Listeners,
    ) -> Result<Answers> {
        let mut answers =
            Answers { shards: Vec::new(), corpus: Corpus::new(question), lack: None, unreadable: 0 };
        if stores.is_empty() {
            let advice = "it has no text index, so every page is read; ingest it and run `warcstore index-text` to make this quick";
            answers.lack = Some(Problem::new("the source", None, advice));
        }
        let mut indexes = Vec::new();
        let mut keeps_phrases = false;
        for store in stores {
            let opened = answers.open(store, question, gate);
            indexes.push(answers.unless_damaged(store, opened)?.flatten());
            keeps_phrases = keeps_phrases || rendered::are_in(store)?;
        }
        for (store, opened) in stores.iter().zip(indexes) {
            let answer = |(index, lagging): (TextIndex, HashSet<FileId>)| {
                let scores =
                    index.scores(question, &answers.corpus, keeps_phrases, &|| listeners.check().is_err())?;
                let listeners = listeners.clone();
                Ok(Indexed {
                    store: store.clone(),
                    index,
                    scores,
                    lagging,
                    listeners,
                    has_failed: false.into(),
                })
            };
            let answered = opened.map(answer).transpose();
            let shard = answers.unless_damaged(store, answered)?.flatten();
            answers.shards.push(shard);
        }
        Ok(answers)
    }

    fn unless_damaged<T>(&mut self, store: &Store, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error @ Error::Storage { .. }) => {
                self.lack = Some(damage_of(store, &error));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Adds a store's index to the corpus, and gives it with the files that it lacks.
    fn open(
        &mut self,
        store: &Store,
        question: &Question,
        gate: Option<&Gate>,
    ) -> Result<Option<(TextIndex, HashSet<FileId>)>> {
        let mut note = |fault: &str| {
            let reason = format!("{fault}; `warcstore index-text` makes this quick");
            self.lack.get_or_insert_with(|| Problem::new(store.path().to_string_lossy(), None, reason));
        };
        if warcstore_text::is_outdated(store.path()) {
            note("its text index is from an earlier release, so every page is read");
            return Ok(None);
        }
        let Some(index) = TextIndex::open(store.path())? else {
            note("it has no text index, so every page is read");
            return Ok(None);
        };
        let lagging: HashSet<FileId> = lagging_files(store, &index)?.iter().map(|file| file.id).collect();
        match lagging.len() {
            0 => {}
            1 => note("its text index lacks 1 file, whose pages are read"),
            files => note(&format!("its text index lacks {files} files, whose pages are read")),
        }
        index.add_to(&mut self.corpus, question)?;
        self.unreadable += count_unreadable(&index, gate)?;
        Ok(Some((index, lagging)))
    }
}

/// A count must not tell of documents that the rules restrict.
fn count_unreadable(index: &TextIndex, gate: Option<&Gate>) -> Result<u64> {
    const MAX_JUDGED: usize = 100_000;
    let Some(gate) = gate else { return index.count_of(Holding::Unreadable) };
    let holders = index.holders_of(Holding::Unreadable, MAX_JUDGED)?;
    // The index has only the key. The URL would matter for a crawler's own record, which is never a document.
    let is_allowed =
        |holder: &Holder| holder.time().is_some_and(|time| gate.allows(b"", holder.urlkey, time));
    Ok(holders.iter().filter_map(|holder| Holder::parse(holder)).filter(is_allowed).count() as u64)
}

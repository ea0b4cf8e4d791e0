//! Deciding whether a capture has the words of a search, and how well.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use warcstore_content::OfficeText;
use warcstore_format::{Problem, Result};
use warcstore_rules::Gate;
use warcstore_store::Store;
use warcstore_text::{Corpus, Evidence, Holding, Language, Question, TextIndex};

use super::holder::{Holder, lagging_files};
use crate::capture::{Capture, CaptureProse, CaptureRecords, may_have_prose};
use crate::field::Field;
use crate::source::{Listeners, Warning};

/// How well a capture matches.
#[derive(Clone, Serialize, Deserialize)]
pub enum Judgement {
    /// A text index has scored it.
    Scored(f32),
    /// It was read, and can be scored when the reading has ended.
    Read(Evidence),
}

/// A store with a text index, and that index's answer.
pub(super) struct Indexed {
    pub store: Store,
    pub index: TextIndex,
    /// By the number of each text, and 0 for one that does not match.
    pub scores: Vec<f32>,
}

/// The words of a query, and what the text indexes say of them.
pub struct TextTest {
    /// The words.
    pub question: Question,
    /// For each store of the source.
    pub(super) shards: Vec<Option<Indexed>>,
    /// Whether the indexes have seen every capture.
    pub is_indexed: bool,
    /// How many documents the indexes could not read.
    pub unreadable: u64,
    of_indexes: Corpus,
    /// The texts that have been read. They stand in for the collection if nothing is indexed.
    of_reading: Mutex<Corpus>,
}

impl TextTest {
    /// Asks the indexes of the stores, and says through `listeners` what they lack.
    pub(crate) fn new(
        question: Question,
        stores: &[Store],
        gate: Option<&Gate>,
        listeners: &Listeners,
    ) -> Result<Arc<TextTest>> {
        let mut corpus = Corpus::new(&question);
        let mut indexes = Vec::new();
        let mut lacks = None;
        let mut unreadable = 0;
        for store in stores {
            let (index, lack) = open(store)?;
            lacks = lacks.or(lack.map(|lack| Problem::new(store.path().to_string_lossy(), None, lack)));
            if let Some(index) = &index {
                index.add_to(&mut corpus, &question)?;
                unreadable += count_unreadable(index, gate)?;
            }
            indexes.push(index);
        }
        if stores.is_empty() {
            let advice = "it has no text index, so every page is read; ingest it and run `warcstore index-text` to make this quick";
            lacks = Some(Problem::new("the source", None, advice));
        }
        let is_indexed = lacks.is_none();
        lacks.into_iter().for_each(|lack| listeners.warn(&Warning::Unindexed(lack)));
        if unreadable > 0 {
            let documents = if unreadable == 1 { "document has" } else { "documents have" };
            let reason = format!("{unreadable} {documents} no readable text, and cannot be found");
            listeners.incomplete(Problem::new("the text index", None, reason));
        }
        let answer = |(store, index): (&Store, Option<TextIndex>)| {
            let answered = |index: TextIndex| {
                Ok(Indexed { store: store.clone(), scores: index.scores(&question, &corpus)?, index })
            };
            index.map(answered).transpose()
        };
        let shards = stores.iter().zip(indexes).map(answer).collect::<Result<_>>()?;
        let of_reading = Mutex::new(Corpus::new(&question));
        Ok(Arc::new(TextTest { question, shards, is_indexed, unreadable, of_indexes: corpus, of_reading }))
    }

    /// Returns `None` if the capture does not match. A revisit is judged by its original.
    pub fn judge(&self, capture: &Capture) -> Result<Option<Judgement>> {
        let original = capture.tolerating_damage(|| capture.owner_of_body())?;
        let holder = original.as_ref().unwrap_or(capture);
        if !may_have_prose(holder.mime()) {
            return Ok(None);
        } else if holder.row.is_revisit() {
            capture.note_missing_original();
            return Ok(None);
        }
        match self.holding(holder)? {
            Some((shard, Holding::Text(number), language)) => {
                let score = shard.scores.get(number as usize).copied().filter(|&score| score > 0.0);
                if score.is_some() && capture.mime() == holder.mime() {
                    capture.know(&Field::Language, language.code().into());
                }
                Ok(score.map(Judgement::Scored))
            }
            Some((_, Holding::Nothing | Holding::Unreadable, _)) => Ok(None),
            Some((_, Holding::Deferred, _)) | None => {
                let Some(prose) =
                    holder.tolerating_damage(|| holder.prose())?.filter(|prose| !prose.is_blank())
                else {
                    return Ok(None);
                };
                let evidence = self.question.evidence_in(prose.title.unwrap_or_default(), prose.text);
                self.of_reading.lock().add(&evidence);
                Ok(self.question.is_matched_by(&evidence).then_some(Judgement::Read(evidence)))
            }
        }
    }

    fn holding(&self, capture: &Capture) -> Result<Option<(&Indexed, Holding, Language)>> {
        let Some(Some(shard)) = self.shards.get(capture.row.shard) else { return Ok(None) };
        let found = shard.index.holding(&Holder::of(&capture.row.capture).bytes())?;
        Ok(found.map(|(holding, language)| (shard, holding, language)))
    }

    /// How it has judged a capture that it let through.
    pub fn judgement_of<'a>(&self, capture: &'a Capture) -> Option<&'a Judgement> {
        capture.note()
    }

    /// Call this only when every capture has been judged.
    pub fn score(&self, judgement: &Judgement) -> f32 {
        match judgement {
            Judgement::Scored(score) => *score,
            Judgement::Read(evidence) if self.of_indexes.is_empty() => {
                self.of_reading.lock().score(&self.question, evidence)
            }
            Judgement::Read(evidence) => self.of_indexes.score(&self.question, evidence),
        }
    }

    /// The score of the text at this rank in the indexes, counted from 0. It is 0 if fewer match.
    pub fn score_at(&self, rank: usize) -> f32 {
        let scores = self.shards.iter().flatten().flat_map(|shard| &shard.scores);
        let mut matching: Vec<f32> = scores.copied().filter(|&score| score > 0.0).collect();
        if rank < matching.len() {
            *matching.select_nth_unstable_by(rank, |one, other| other.total_cmp(one)).1
        } else {
            0.0
        }
    }

    /// Gives a document the text that the index has kept, which saves parsing it again.
    pub fn lend_text(&self, capture: &Capture) -> Result<()> {
        let original = capture.tolerating_damage(|| capture.owner_of_body())?;
        if let Some((shard, Holding::Text(number), language)) =
            self.holding(original.as_ref().unwrap_or(capture))?
            && let Some((title, text)) = shard.index.kept_text(number)?
        {
            capture.know_document(OfficeText { title, text });
            capture.know(&Field::Language, language.code().into());
        }
        Ok(())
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

/// A store's text index if it can be used, and what the user should do if it does not cover the store.
fn open(store: &Store) -> Result<(Option<TextIndex>, Option<String>)> {
    let lack = |fault: &str| Some(format!("{fault}; `warcstore index-text` makes this quick"));
    Ok(match TextIndex::open(store.path()) {
        Err(error) => (None, Some(format!("every page is read, because {error}"))),
        Ok(None) => (None, lack("it has no text index, so every page is read")),
        Ok(Some(index)) => match lagging_files(store, &index)?.len() {
            0 => (Some(index), None),
            1 => (Some(index), lack("its text index lacks 1 file, whose pages are read")),
            files => {
                (Some(index), lack(&format!("its text index lacks {files} files, whose pages are read")))
            }
        },
    })
}

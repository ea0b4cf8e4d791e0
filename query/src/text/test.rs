//! Deciding whether a capture has the words of a search, and how well.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use warcstore_content::OfficeText;
use warcstore_format::{Problem, Result};
use warcstore_rules::Gate;
use warcstore_store::Store;
use warcstore_text::{Corpus, Evidence, Holding, Language, Question, Scores, Snippet};

use super::holder::Holder;
use super::indexed::{Answers, Indexed};
use super::rendered::Rendered;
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

/// One of the texts of a capture.
enum Text<'a> {
    Indexed {
        shard: &'a Indexed,
        number: usize,
        language: Language,
    },
    /// It has to be read.
    Unknown,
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
    rendered: Rendered,
}

impl TextTest {
    /// Asks the indexes of the stores, and says through `listeners` what they lack.
    pub(crate) fn new(
        question: Question,
        stores: &[Store],
        gate: Option<&Gate>,
        listeners: &Listeners,
    ) -> Result<Arc<TextTest>> {
        let Answers { shards, corpus, lack, unreadable } = Answers::new(&question, stores, gate, listeners)?;
        let is_indexed = lack.is_none();
        if let Some(lack) = lack {
            listeners.warn(&Warning::Unindexed(lack));
        }
        if unreadable > 0 {
            let documents = if unreadable == 1 { "document has" } else { "documents have" };
            let reason = format!("{unreadable} {documents} no readable text, and cannot be found");
            listeners.incomplete(Problem::new("the text index", None, reason));
        }
        let of_reading = Mutex::new(Corpus::new(&question));
        let rendered = Rendered::new();
        Ok(Arc::new(TextTest {
            question,
            shards,
            is_indexed,
            unreadable,
            of_indexes: corpus,
            of_reading,
            rendered,
        }))
    }

    /// Returns `None` if the capture does not match. It is judged together with the texts that a crawler kept of it, and those
    /// do not match by themselves.
    pub(crate) fn judge(&self, capture: &Capture) -> Result<Option<Judgement>> {
        if self.rendered.belongs_to_page(capture)? {
            return Ok(None);
        }
        let rendered = self.rendered.of(capture)?;
        let mut texts = Vec::new();
        for part in std::iter::once(capture).chain(&rendered) {
            // A revisit is judged by its original.
            let owner =
                part.tolerating_damage(|| part.owner_of_body())?.map_or(Cow::Borrowed(part), Cow::Owned);
            if !owner.row.is_revisit() {
                texts.extend(self.text_of(&owner).map(|text| (owner, text)));
            } else if may_have_prose(owner.mime()) {
                part.note_missing_original();
            }
        }
        if let [(owner, Text::Indexed { shard, number, language })] = &texts[..] {
            let score = shard.scores.of_matches[*number];
            if score > 0.0 && rendered.is_empty() && capture.mime() == owner.mime() {
                capture.know(&Field::Language, language.code().into());
            }
            return Ok((score > 0.0).then_some(Judgement::Scored(score)));
        }
        let indexed = texts.iter().map(|(_, text)| match text {
            Text::Indexed { shard, number, .. } => Some((&shard.scores, *number)),
            Text::Unknown => None,
        });
        match indexed.collect::<Option<Vec<_>>>() {
            Some(indexed) => Ok(Scores::of_together(&self.question, &indexed).map(Judgement::Scored)),
            None => self.judge_by_reading(texts.iter().map(|(owner, _)| &**owner)),
        }
    }

    fn judge_by_reading<'a>(&self, owners: impl Iterator<Item = &'a Capture>) -> Result<Option<Judgement>> {
        let mut all = Vec::new();
        for owner in owners {
            if let Some(prose) = owner.tolerating_damage(|| owner.prose())?.filter(|prose| !prose.is_blank())
            {
                all.push(self.question.evidence_in(prose.title.unwrap_or_default(), prose.text));
            }
        }
        let Some(evidence) = all.into_iter().reduce(Evidence::joined) else { return Ok(None) };
        self.of_reading.lock().add(&evidence);
        Ok(self.question.is_matched_by(&evidence).then_some(Judgement::Read(evidence)))
    }

    /// Returns `None` if an index knows that a capture has no text.
    fn text_of(&self, capture: &Capture) -> Option<Text<'_>> {
        let Some(Some(shard)) = self.shards.get(capture.row.shard) else { return Some(Text::Unknown) };
        let stored = &capture.row.capture;
        match shard.unless_damaged(shard.index.holding(&Holder::of(stored).bytes())) {
            Some(Some((Holding::Text(number), language))) => {
                Some(Text::Indexed { shard, number: number as usize, language })
            }
            Some(Some((Holding::Nothing | Holding::Unreadable, _))) => None,
            // An index does not list the pictures and the like that it has found to be no documents.
            Some(None)
                if !may_have_prose(capture.mime()) && !shard.lagging.contains(&stored.location.file) =>
            {
                None
            }
            _ => Some(Text::Unknown),
        }
    }

    /// The passage that shows the words: of a capture's own text if that has any, and else of one that a crawler kept of it.
    pub fn snippet_of(&self, capture: &Capture) -> Result<Snippet> {
        let own = capture.tolerating_damage(|| capture.prose())?.map_or("", |prose| prose.text);
        let rendered = self.rendered.of(capture)?;
        if !rendered.is_empty() && !self.question.is_shown_in(own) {
            for text in rendered {
                let prose = text.tolerating_damage(|| text.prose())?;
                if let Some(prose) = prose.filter(|prose| self.question.is_shown_in(prose.text)) {
                    return Ok(self.question.snippet_of(prose.text));
                }
            }
        }
        Ok(self.question.snippet_of(own))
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
        let scores = self.shards.iter().flatten().flat_map(|shard| &shard.scores.of_matches);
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
        if let Some(Text::Indexed { shard, number, language }) =
            self.text_of(original.as_ref().unwrap_or(capture))
            && let Some(Some((title, text))) = shard.unless_damaged(shard.index.kept_text(number as u64))
        {
            capture.know_document(OfficeText { title, text });
            capture.know(&Field::Language, language.code().into());
        }
        Ok(())
    }
}

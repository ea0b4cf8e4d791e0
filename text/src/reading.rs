//! Answering a question by reading a text, with no index.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::question::{Part, Question};
use crate::words::Words;

/// Where one part of a text has the words of a question.
pub(crate) struct Sightings {
    /// The positions of each word of the question.
    pub positions: Vec<Vec<u32>>,
    /// How many words the part has.
    pub length: u32,
}

/// What a text has of a question. It is enough to score the text once the whole collection has been seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// How often each phrase occurs.
    pub(crate) counts: Vec<u32>,
    /// Which words occur at all.
    pub(crate) has_words: Vec<bool>,
    /// The number of words in each part.
    pub(crate) lengths: [u32; 2],
}

impl Evidence {
    /// That of two texts of one page. They say much the same, so the greater count stands, and not the sum.
    #[must_use]
    pub fn joined(mut self, other: Evidence) -> Evidence {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, other)| *count = other.max(*count));
        self.has_words.iter_mut().zip(other.has_words).for_each(|(has, other)| *has |= other);
        self.lengths.iter_mut().zip(other.lengths).for_each(|(length, other)| *length = other.max(*length));
        self
    }
}

impl Question {
    /// Reads a text.
    pub fn evidence_in(&self, title: &str, body: &str) -> Evidence {
        let parts = [title, body].map(|text| self.sightings(text, |_, _| {}));
        let count = |phrase: &crate::question::Phrase| {
            phrase.occurrences(|word| &parts[phrase.part as usize].positions[word]).len() as u32
        };
        let has = |word: usize| parts.iter().any(|part| !part.positions[word].is_empty());
        Evidence {
            counts: self.phrases.iter().map(count).collect(),
            has_words: (0..self.words.len()).map(has).collect(),
            lengths: Part::BOTH.map(|part| parts[part as usize].length),
        }
    }

    /// Whether a text has any of the words that are wanted in a body.
    pub fn is_shown_in(&self, body: &str) -> bool {
        let counts = self.evidence_in("", body).counts;
        self.phrases.iter().zip(counts).any(|(phrase, count)| phrase.is_wanted && count > 0)
    }

    /// Whether the text that gave this evidence matches.
    pub fn is_matched_by(&self, evidence: &Evidence) -> bool {
        self.condition.holds(&|phrase| evidence.counts[phrase] > 0)
    }

    /// `on_sighting` is told the position and the bytes of each word that the question has.
    pub(crate) fn sightings(&self, text: &str, mut on_sighting: impl FnMut(u32, Range<usize>)) -> Sightings {
        let (prefixes, whole): (Vec<_>, Vec<_>) =
            self.words.iter().zip(0..).partition(|(word, _)| word.is_prefix);
        let whole: HashMap<&str, usize> =
            whole.into_iter().map(|(word, number)| (&*word.text, number)).collect();
        // Most words are ruled out by their first byte, which is quicker than hashing them.
        let mut may_start = [false; 256];
        self.words
            .iter()
            .filter_map(|word| word.text.bytes().next())
            .for_each(|byte| may_start[usize::from(byte)] = true);
        let mut seen = Sightings { positions: vec![Vec::new(); self.words.len()], length: 0 };
        let mut words = Words::of(if self.words.is_empty() { "" } else { text });
        let mut word = String::new();
        while let Some(bytes) = words.next_into(&mut word) {
            if word.bytes().next().is_none_or(|byte| may_start[usize::from(byte)]) {
                let started = prefixes.iter().filter(|(prefix, _)| word.starts_with(&prefix.text));
                for number in started.map(|(_, number)| number).chain(whole.get(&*word)) {
                    seen.positions[*number].push(seen.length);
                    on_sighting(seen.length, bytes.clone());
                }
            }
            seen.length += 1;
        }
        seen
    }
}

//! Answering a question by reading a text, with no index.

use std::ops::Range;

use foldhash::HashMap;
use frostem::Algorithm;
use serde::{Deserialize, Serialize};
use warcstore_content::guess_language;

use crate::forms::{Stemming, may_have_forms, with_stem};
use crate::question::{Part, Phrase, Question, Reach};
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
    /// The stemmers that it needs for a page with this body.
    pub fn stemming_of(&self, body: &str) -> Stemming {
        let has_forms = self.words.iter().any(|word| matches!(word.reach, Reach::Forms(_)));
        if has_forms { Stemming::of(guess_language(body)) } else { Stemming::default() }
    }

    /// Reads a text.
    pub fn evidence_in(&self, title: &str, body: &str, stemming: &Stemming) -> Evidence {
        let parts = [title, body].map(|text| self.sightings(text, stemming, |_, _| {}));
        let count = |phrase: &Phrase| phrase.count(|word| &parts[phrase.part as usize].positions[word]);
        let has = |word: usize| parts.iter().any(|part| !part.positions[word].is_empty());
        Evidence {
            counts: self.phrases.iter().map(count).collect(),
            has_words: (0..self.words.len()).map(has).collect(),
            lengths: Part::BOTH.map(|part| parts[part as usize].length),
        }
    }

    /// Whether a text has any of the words that are wanted in a body.
    pub fn is_shown_in(&self, body: &str) -> bool {
        let counts = self.evidence_in("", body, &self.stemming_of(body)).counts;
        self.phrases.iter().zip(counts).any(|(phrase, count)| phrase.is_wanted && count > 0)
    }

    /// Whether the text that gave this evidence matches.
    pub fn is_matched_by(&self, evidence: &Evidence) -> bool {
        self.holds(&|phrase| evidence.counts[phrase] > 0)
    }

    /// `on_sighting` is told the position and the bytes of each word that the question has.
    pub(crate) fn sightings(
        &self,
        text: &str,
        stemming: &Stemming,
        mut on_sighting: impl FnMut(u32, Range<usize>),
    ) -> Sightings {
        let sought = Sought::of(self, stemming);
        let mut seen = Sightings { positions: vec![Vec::new(); self.words.len()], length: 0 };
        let mut words = Words::of(if self.words.is_empty() { "" } else { text });
        let mut word = String::new();
        let mut numbers = Vec::new();
        while let Some(bytes) = words.next_into(&mut word) {
            sought.find(&text[bytes.clone()], &word, &mut numbers);
            for number in numbers.drain(..) {
                if seen.positions[number].last() != Some(&seen.length) {
                    seen.positions[number].push(seen.length);
                    on_sighting(seen.length, bytes.clone());
                }
            }
            seen.length += 1;
        }
        seen
    }
}

/// The numbers of a question's words, by the words of a text that they stand for.
struct Sought<'a> {
    whole: HashMap<String, Vec<usize>>,
    prefixes: Vec<(&'a str, usize)>,
    /// Whether any of those starts with a byte. This rules out most words more quickly than hashing them.
    may_start: [bool; 256],
    stems: Vec<(Algorithm, HashMap<String, Vec<usize>>)>,
}

impl<'a> Sought<'a> {
    fn of(question: &'a Question, stemming: &Stemming) -> Sought<'a> {
        let mut whole: HashMap<String, Vec<usize>> = HashMap::default();
        let mut prefixes = Vec::new();
        let mut stems: Vec<(Algorithm, HashMap<String, Vec<usize>>)> =
            stemming.0.iter().map(|&algorithm| (algorithm, HashMap::default())).collect();
        for (number, word) in question.words.iter().enumerate() {
            if word.reach == Reach::Prefix {
                prefixes.push((word.text.as_str(), number));
                continue;
            }
            whole.entry(word.text.clone()).or_default().push(number);
            let Reach::Forms(spelt) = &word.reach else { continue };
            for (algorithm, by_stem) in &mut stems {
                let stem = with_stem(spelt, *algorithm, str::to_owned);
                whole.entry(stem.clone()).or_default().push(number);
                by_stem.entry(stem).or_default().push(number);
            }
        }
        let mut may_start = [false; 256];
        let starts = whole.keys().map(String::as_str).chain(prefixes.iter().map(|&(prefix, _)| prefix));
        for byte in starts.filter_map(|start| start.bytes().next()) {
            may_start[usize::from(byte)] = true;
        }
        Sought { whole, prefixes, may_start, stems }
    }

    /// Adds those that stand for a word of a text, given as it is spelt and in its searchable form.
    fn find(&self, spelt: &str, word: &str, numbers: &mut Vec<usize>) {
        if word.bytes().next().is_none_or(|byte| self.may_start[usize::from(byte)]) {
            numbers.extend(self.whole.get(word).into_iter().flatten());
            let started = self.prefixes.iter().filter(|(prefix, _)| word.starts_with(prefix));
            numbers.extend(started.map(|(_, number)| number));
        }
        if !self.stems.is_empty() && may_have_forms(spelt) {
            for (algorithm, by_stem) in &self.stems {
                with_stem(spelt, *algorithm, |stem| numbers.extend(by_stem.get(stem).into_iter().flatten()));
            }
        }
    }
}

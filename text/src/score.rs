//! Ranking by BM25.

use crate::forms::Stemming;
use crate::question::{Phrase, Question, Reach};
use crate::reading::Evidence;

/// BM25's usual settings: how soon repeating a word stops counting, and how much a long text is marked down.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// A URL that has all the words raises its score by this share.
const ADDRESS_WEIGHT: f32 = 0.5;
/// A prefix stands for words of any rarity, and counts as a word that a third of all texts have.
const PREFIX_RARITY: f32 = 1.0;
/// Every match has at least this score, so that 0 can stand for no match.
pub(crate) const LEAST_SCORE: f32 = 1e-6;

/// What ranking needs to know of all the texts that are searched.
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(crate) texts: u64,
    /// The number of words in all titles, and in all bodies.
    pub(crate) lengths: [u64; 2],
    /// How many texts have each word of the question.
    pub(crate) texts_with: Vec<u64>,
}

impl Corpus {
    /// No texts yet.
    pub fn new(question: &Question) -> Corpus {
        Corpus { texts: 0, lengths: [0; 2], texts_with: vec![0; question.words.len()] }
    }

    /// Whether it has no texts.
    pub fn is_empty(&self) -> bool {
        self.texts == 0
    }

    /// Counts a text that has been read.
    pub fn add(&mut self, evidence: &Evidence) {
        self.texts += 1;
        self.lengths.iter_mut().zip(evidence.lengths).for_each(|(sum, length)| *sum += u64::from(length));
        self.texts_with.iter_mut().zip(&evidence.has_words).for_each(|(sum, &has)| *sum += u64::from(has));
    }

    /// The score of a text that has been read.
    pub fn score(&self, question: &Question, evidence: &Evidence) -> f32 {
        let score = |(phrase, &count): (&Phrase, &u32)| {
            self.scorer(question, phrase)(count, evidence.lengths[phrase.part as usize])
        };
        LEAST_SCORE + question.phrases.iter().zip(&evidence.counts).map(score).sum::<f32>()
    }

    /// What a phrase adds to a score, by its count and the length of its part.
    pub(crate) fn scorer(&self, question: &Question, phrase: &Phrase) -> impl Fn(u32, u32) -> f32 + use<> {
        let rarity = |word: usize| {
            let with = self.texts_with[word] as f32;
            let all = self.texts.max(self.texts_with[word]) as f32;
            if question.words[word].reach == Reach::Prefix {
                PREFIX_RARITY
            } else {
                ((all - with + 0.5) / (with + 0.5)).ln_1p()
            }
        };
        let weight = phrase.weight * phrase.words().map(rarity).sum::<f32>();
        let usual_length = (self.lengths[phrase.part as usize] as f32 / self.texts.max(1) as f32).max(1.0);
        let damping_by_word = K1 * B / usual_length;
        move |count, length| {
            let count = count as f32;
            let damping = K1 * (1.0 - B) + damping_by_word * length as f32;
            weight * count * (K1 + 1.0) / (count + damping)
        }
    }
}

impl Question {
    /// The factor by which a URL raises a score, for the share of the wanted words that it has.
    pub fn weight_of_address(&self, url: &str) -> f32 {
        let mut wanted: Vec<usize> =
            self.phrases.iter().filter(|phrase| phrase.is_wanted).flat_map(Phrase::words).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let positions = self.sightings(url, &Stemming::default(), |_, _| {}).positions;
        let found = wanted.iter().filter(|&&word| !positions[word].is_empty()).count();
        1.0 + ADDRESS_WEIGHT * found as f32 / wanted.len().max(1) as f32
    }
}

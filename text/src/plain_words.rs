//! What a search for any word makes of its plain words.
//!
//! The weights are those of Metzler and Croft's sequential dependence model (2005): most of a score comes from each word by itself,
//! and some from neighbouring words of the question that follow each other or stand close together in the text.

use crate::forms::may_have_forms;
use crate::question::{Part, Phrase, Question, Reach, Word};
use crate::words::{Words, fold, stands_alone};

const WORD_WEIGHT: f32 = 0.85;
const FOLLOWING_WEIGHT: f32 = 0.10;
const CLOSE_WEIGHT: f32 = 0.05;
/// Two words are close if they fit into this many.
const CLOSE_WORDS: u32 = 8;
/// The very form that was typed only settles what is otherwise even.
const EXACT_WEIGHT: f32 = 0.05;
/// Words such as "what" are rare in many collections, but say nothing of the subject.
const STOP_WORD_WEIGHT: f32 = 0.02;

/// A plain word as it was typed.
pub(crate) enum Plain {
    Text(String),
    /// The searchable start of a word with a `*`.
    Prefix(String),
}

impl Question {
    /// Adds the phrases for the plain words of a search, in the order in which they were typed.
    pub(crate) fn add_plain(&mut self, typed: &[Plain]) {
        let mut spellings = Vec::new();
        for plain in typed {
            match plain {
                Plain::Text(text) => spellings.extend(terms_of(text)),
                Plain::Prefix(text) => {
                    let word = self.number_of(Word { text: text.clone(), reach: Reach::Prefix });
                    self.add_plain_phrase(vec![word], WORD_WEIGHT, true);
                }
            }
        }
        let stop_words = stop_words_among(&spellings);
        let mut last_word = None;
        for spelt in spellings {
            let exact = self.run_of(spelt);
            if stop_words.contains(&&*spelt.to_lowercase()) {
                self.add_plain_phrase(exact, STOP_WORD_WEIGHT, false);
                continue;
            }
            let mut run = exact.clone();
            if may_have_forms(spelt) {
                let mut text = String::new();
                fold(spelt, &mut text);
                run = vec![self.number_of(Word { text, reach: Reach::Forms(spelt.to_owned()) })];
                self.add_bonus(vec![exact], 0, EXACT_WEIGHT);
            }
            self.add_plain_phrase(run.clone(), WORD_WEIGHT, true);
            let word = if let [word] = run[..] { Some(word) } else { None };
            if let Some((first, second)) = last_word.zip(word)
                && first != second
            {
                // A phrase is as rare as its words together, and a pair should count as one word.
                self.add_bonus(vec![vec![first, second]], 0, FOLLOWING_WEIGHT / 2.0);
                self.add_bonus(vec![vec![first], vec![second]], CLOSE_WORDS - 2, CLOSE_WEIGHT / 2.0);
            }
            last_word = word;
        }
    }

    fn add_plain_phrase(&mut self, run: Vec<usize>, weight: f32, is_wanted: bool) {
        for part in Part::BOTH {
            self.plain.push(self.phrases.len());
            self.phrases.push(Phrase { part, runs: vec![run.clone()], slack: 0, weight, is_wanted });
        }
    }

    fn add_bonus(&mut self, runs: Vec<Vec<usize>>, slack: u32, weight: f32) {
        for part in Part::BOTH {
            self.bonuses.push(self.phrases.len());
            self.phrases.push(Phrase { part, runs: runs.clone(), slack, weight, is_wanted: false });
        }
    }
}

/// The words of a text. In a script without spaces, each pair of neighbouring characters is taken for one.
fn terms_of(text: &str) -> Vec<&str> {
    let words: Vec<_> = Words::of(text).collect();
    let is_alone = |word: &std::ops::Range<usize>| text[word.clone()].starts_with(stands_alone);
    let mut terms = Vec::new();
    for stretch in words.chunk_by(|one, next| is_alone(one) && is_alone(next) && one.end == next.start) {
        match stretch {
            [word] => terms.push(&text[word.clone()]),
            _ => terms.extend(stretch.windows(2).map(|pair| &text[pair[0].start..pair[1].end])),
        }
    }
    terms
}

/// The stop words of the language that a question seems to be in. One language's stop word is another's subject, as "war" is, so it
/// takes two of them to make a question other than English. If nothing but stop words was typed, they all count.
fn stop_words_among(spellings: &[&str]) -> &'static [&'static str] {
    let words: Vec<String> = spellings.iter().map(|spelt| spelt.to_lowercase()).collect();
    let count_in = |list: &[&str]| words.iter().filter(|word| list.contains(&word.as_str())).count();
    let mut best = stop_words::lookup("en").unwrap_or_default();
    let mut most = count_in(best).max(1);
    // Only the short lists of function words are used. The longer ones hold such words as "research".
    const LANGUAGES: [&str; 20] = [
        "ar", "da", "de", "el", "es", "fi", "fr", "he", "hu", "id", "it", "kk", "ne", "nl", "no", "pt", "ro",
        "ru", "sv", "tr",
    ];
    for list in LANGUAGES.into_iter().filter_map(stop_words::lookup) {
        if count_in(list) > most {
            most = count_in(list);
            best = list;
        }
    }
    if count_in(best) == words.len() { &[] } else { best }
}

//! The forms of a word, which are those words that a language's stemmer cuts to the same stem.
//!
//! A stemmer needs a word's accents, so words are stemmed as they are spelt, and the stems are folded afterwards.

use std::cell::RefCell;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use warcstore_content::{LanguageGuess, short_language_code};

use crate::words::{MAX_WORD_BYTES, fold, stands_alone};

/// A thread remembers the stems of this many words for each language.
const KEPT_STEMS: usize = 100_000;

thread_local! {
    /// Stemming a word takes several times as long as looking it up.
    static STEMS: RefCell<HashMap<Algorithm, HashMap<String, String>>> = RefCell::default();
}

/// The stemmers that apply to one text.
#[derive(Clone, Default)]
pub struct Stemming(pub(crate) Vec<Algorithm>);

impl Stemming {
    /// That of its language. A text that is too short to be sure of also gets English, which most of the web is in.
    pub fn of(guess: Option<LanguageGuess>) -> Stemming {
        let of_language = |code| Algorithm::from_name(short_language_code(code)?).ok();
        let mut algorithms = Vec::from_iter(guess.and_then(|guess| of_language(guess.code)));
        if guess.and_then(LanguageGuess::if_sure).is_none() && !algorithms.contains(&Algorithm::English) {
            algorithms.push(Algorithm::English);
        }
        Stemming(algorithms)
    }
}

/// Numbers, codes and the characters of scripts without spaces have no other forms.
pub(crate) fn may_have_forms(spelt: &str) -> bool {
    spelt.len() <= MAX_WORD_BYTES
        && !spelt.contains(|letter: char| letter.is_numeric() || stands_alone(letter))
}

/// The folded stem of a word.
pub(crate) fn stem_of(spelt: &str, algorithm: Algorithm) -> String {
    let word = spelt.nfkc().collect::<String>().to_lowercase();
    let mut stem = String::new();
    fold(&Stemmer::new(algorithm).stem(&word), &mut stem);
    stem
}

/// Shows the same, from memory if it can.
pub(crate) fn with_stem<T>(spelt: &str, algorithm: Algorithm, work: impl FnOnce(&str) -> T) -> T {
    STEMS.with_borrow_mut(|all| {
        let stems = all.entry(algorithm).or_default();
        if let Some(stem) = stems.get(spelt) {
            return work(stem);
        }
        if stems.len() == KEPT_STEMS {
            stems.clear();
        }
        work(stems.entry(spelt.to_owned()).or_insert(stem_of(spelt, algorithm)))
    })
}

//! The words of a text as they are counted and shown to a reader.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use frostem::{Algorithm, Stemmer};
use parking_lot::Mutex;
use unicode_normalization::UnicodeNormalization;

use crate::words::{Words, stands_alone};

/// Anything longer is a hash or an identifier, and no word.
const MAX_TERM_BYTES: usize = 40;

/// Counts terms. It keeps the stop words of each language that it has met.
#[derive(Default)]
pub struct Vocabulary {
    stop_words: Mutex<HashMap<String, Arc<HashSet<&'static str>>>>,
}

impl Vocabulary {
    /// How often each term occurs in a text whose language has this two-letter code. A term is a word in lower case
    /// that is no stop word and no number, or in a script without spaces, a pair of characters.
    pub fn count(&self, text: &str, language: &str, stems: bool) -> HashMap<String, u64> {
        let stop_words = self.stop_words_of(language);
        let stemmer = Algorithm::from_name(language).ok().filter(|_| stems).map(Stemmer::new);
        let mut counts = HashMap::new();
        let mut last_alone = None::<std::ops::Range<usize>>;
        for word in Words::of(text) {
            let is_alone = text[word.clone()].starts_with(stands_alone);
            let before = std::mem::replace(&mut last_alone, is_alone.then(|| word.clone()));
            let spelt = match before.filter(|before| before.end == word.start) {
                Some(before) if is_alone => &text[before.start..word.end],
                _ => &text[word],
            };
            if spelt.len() > MAX_TERM_BYTES
                || spelt.chars().nth(1).is_none()
                || !spelt.contains(char::is_alphabetic)
            {
                continue;
            }
            let term = if spelt.is_ascii() {
                spelt.to_ascii_lowercase()
            } else {
                spelt.nfkc().collect::<String>().to_lowercase()
            };
            if !stop_words.contains(&*term) {
                let stem = stemmer.as_ref().map(|stemmer| stemmer.stem(&term).into_owned());
                *counts.entry(stem.unwrap_or(term)).or_default() += 1;
            }
        }
        counts
    }

    fn stop_words_of(&self, language: &str) -> Arc<HashSet<&'static str>> {
        let list = || Arc::new(stop_words::lookup(language).unwrap_or_default().iter().copied().collect());
        Arc::clone(self.stop_words.lock().entry(language.to_owned()).or_insert_with(list))
    }
}

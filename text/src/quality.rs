//! The rules by which the Gopher corpus told prose from lists, boilerplate and spam (Rae and others, 2021).

use foldhash::{HashMap, HashSet};
use warcstore_content::{guess_language, short_language_code};
use xxhash_rust::xxh3::xxh3_64;

use crate::words::{Words, stands_alone};

const ENGLISH_STOP_WORDS: [&str; 8] = ["the", "be", "to", "of", "and", "that", "have", "with"];
/// Languages whose words are by nature much longer or shorter than English ones, or are not parted by spaces.
const WITH_OTHER_WORD_LENGTHS: [&str; 19] = [
    "am", "de", "et", "fi", "hu", "ja", "ka", "km", "kn", "ko", "ml", "my", "sn", "ta", "te", "th", "vi",
    "zh", "zu",
];
/// The most of a text's characters that its commonest run of 2, 3 or 4 words may have.
const TOP_RUN_LIMITS: [(usize, f64, &str); 3] =
    [(2, 0.20, "top_2_gram"), (3, 0.18, "top_3_gram"), (4, 0.16, "top_4_gram")];
/// The same for all repeated runs of 5 to 10 words.
const REPEATED_RUN_LIMITS: [(usize, f64, &str); 6] = [
    (5, 0.15, "repeated_5_grams"),
    (6, 0.14, "repeated_6_grams"),
    (7, 0.13, "repeated_7_grams"),
    (8, 0.12, "repeated_8_grams"),
    (9, 0.11, "repeated_9_grams"),
    (10, 0.10, "repeated_10_grams"),
];

/// All that [`quality_of`] can say.
#[rustfmt::skip]
pub const QUALITIES: [&str; 24] = [
    "ok", "too_few_words", "too_many_words", "short_words", "long_words", "hashes", "ellipses", "bullet_lines", "ellipsis_lines",
    "few_letters", "few_stop_words", "repeated_paragraphs", "repeated_paragraph_text", "repeated_lines", "repeated_line_text",
    "top_2_gram", "top_3_gram", "top_4_gram", "repeated_5_grams", "repeated_6_grams", "repeated_7_grams", "repeated_8_grams",
    "repeated_9_grams", "repeated_10_grams",
];

/// About how many letters a word has, if this letter is of a script without spaces.
fn usual_word_length(letter: char) -> Option<usize> {
    match letter {
        // Korean has spaces.
        '\u{1100}'..='\u{11ff}' | '\u{ac00}'..='\u{d7af}' => None,
        _ if !stands_alone(letter) || !letter.is_alphabetic() => None,
        // Thai, Lao, Burmese and Khmer.
        ..='\u{17ff}' => Some(3),
        _ => Some(2),
    }
}

fn is_word(token: &str) -> bool {
    token.contains(char::is_alphanumeric)
}

/// The words of a text, and the punctuation before and after each. In scripts without spaces, a few letters count as a word.
fn tokens_of(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for spaced in text.split_whitespace() {
        let is_unspaced = !spaced.is_ascii() && spaced.contains(|letter| usual_word_length(letter).is_some());
        let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
        let mut room = 0;
        for range in Words::of(spaced) {
            let length = spaced[range.clone()].chars().next().and_then(usual_word_length);
            match ranges.last_mut() {
                Some(last) if !is_unspaced => last.end = range.end,
                Some(last) if room > 0 && length.is_some() && last.end == range.start => {
                    last.end = range.end;
                    room -= 1;
                }
                _ => {
                    ranges.push(range);
                    room = length.map_or(0, |length| length - 1);
                }
            }
        }
        let mut end = 0;
        for range in ranges {
            tokens.extend([&spaced[end..range.start], &spaced[range.clone()]]);
            end = range.end;
        }
        tokens.push(&spaced[end..]);
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}

/// How many words a text has. For scripts without spaces this is an estimate.
pub fn word_count(text: &str) -> u64 {
    tokens_of(text).into_iter().filter(|token| is_word(token)).count() as u64
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// `ok`, or the name of the first rule that a text fails.
pub fn quality_of(text: &str) -> &'static str {
    let tokens = tokens_of(text);
    fault_in_quality(text, &tokens).or_else(|| fault_in_repetition(text, &tokens)).unwrap_or("ok")
}

fn fault_in_quality(text: &str, tokens: &[&str]) -> Option<&'static str> {
    let words: Vec<&str> = tokens.iter().copied().filter(|token| is_word(token)).collect();
    if words.len() < 50 {
        return Some("too_few_words");
    } else if words.len() > 100_000 {
        return Some("too_many_words");
    }
    // Telling the language takes longer than all the rules, so it is done only if a rule for English fails.
    let language = std::cell::LazyCell::new(|| {
        guess_language(text).and_then(|guess| short_language_code(guess.if_sure()?)).unwrap_or("en")
    });
    let mean_length = share(words.iter().map(|word| word.chars().count()).sum(), words.len());
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let share_of_lines = |test: fn(&&&str) -> bool| share(lines.iter().filter(test).count(), lines.len());
    if !(3.0..=10.0).contains(&mean_length)
        && !WITH_OTHER_WORD_LENGTHS.contains(&*language)
        && !words.iter().any(|word| word.starts_with(stands_alone))
    {
        Some(if mean_length < 3.0 { "short_words" } else { "long_words" })
    } else if share(text.matches('#').count(), tokens.len()) > 0.1 {
        Some("hashes")
    } else if share(text.matches("...").count() + text.matches('…').count(), tokens.len()) > 0.1 {
        Some("ellipses")
    } else if share_of_lines(|line| line.starts_with(['•', '-'])) > 0.9 {
        Some("bullet_lines")
    } else if share_of_lines(|line| line.ends_with("...") || line.ends_with('…')) > 0.3 {
        Some("ellipsis_lines")
    } else if share(tokens.iter().filter(|token| token.contains(char::is_alphabetic)).count(), tokens.len())
        < 0.8
    {
        Some("few_letters")
    } else if !has_two_of(&ENGLISH_STOP_WORDS, text, &words) && !has_stop_words_of(*language, text, &words) {
        Some("few_stop_words")
    } else {
        None
    }
}

fn has_two_of(stop_words: &[&str], text: &str, words: &[&str]) -> bool {
    let words: HashSet<&str> = words.iter().copied().collect();
    let occurs = |stop_word: &&&str| {
        if stop_word.starts_with(stands_alone) {
            text.contains(**stop_word)
        } else {
            words.contains(**stop_word)
        }
    };
    stop_words.iter().filter(occurs).nth(1).is_some()
}

/// A language that has no list passes.
fn has_stop_words_of(language: &str, text: &str, words: &[&str]) -> bool {
    language != "en" && stop_words::lookup(language).is_none_or(|list| has_two_of(list, text, words))
}

fn fault_in_repetition(text: &str, tokens: &[&str]) -> Option<&'static str> {
    let characters = text.chars().count();
    for (separator, by_number, by_characters) in [
        ("\n\n", "repeated_paragraphs", "repeated_paragraph_text"),
        ("\n", "repeated_lines", "repeated_line_text"),
    ] {
        let parts: Vec<&str> = text.split(separator).map(str::trim).filter(|part| !part.is_empty()).collect();
        let mut seen = HashSet::default();
        let repeats: Vec<&str> = parts.iter().copied().filter(|part| !seen.insert(*part)).collect();
        if share(repeats.len(), parts.len()) > 0.3 {
            return Some(by_number);
        } else if share(repeats.iter().map(|part| part.chars().count()).sum(), characters) > 0.2 {
            return Some(by_characters);
        }
    }
    let runs = Runs {
        hashes: tokens.iter().map(|token| xxh3_64(token.as_bytes())).collect(),
        lengths: tokens.iter().map(|token| token.chars().count()).collect(),
    };
    let top =
        TOP_RUN_LIMITS.iter().find(|(count, limit, _)| share(runs.in_commonest(*count), characters) > *limit);
    let fault = top.or_else(|| {
        REPEATED_RUN_LIMITS
            .iter()
            .find(|(count, limit, _)| share(runs.in_repeated(*count), characters) > *limit)
    });
    fault.map(|(.., name)| *name)
}

/// A text's tokens, for counting the characters in runs of them.
struct Runs {
    hashes: Vec<u64>,
    lengths: Vec<usize>,
}

impl Runs {
    fn length_at(&self, start: usize, count: usize) -> usize {
        self.lengths[start..start + count].iter().sum()
    }

    /// The characters, with spaces, in all occurrences of the commonest run. Of equally common ones, the first counts.
    fn in_commonest(&self, count: usize) -> usize {
        let mut occurrences = HashMap::<&[u64], (usize, usize)>::default();
        for (start, run) in self.hashes.windows(count).enumerate() {
            occurrences.entry(run).or_insert((0, start)).0 += 1;
        }
        let commonest =
            occurrences.into_values().max_by_key(|&(times, start)| (times, std::cmp::Reverse(start)));
        commonest.map_or(0, |(times, start)| times * (self.length_at(start, count) + count - 1))
    }

    /// The characters, without spaces, in the runs that have occurred before.
    fn in_repeated(&self, count: usize) -> usize {
        let mut seen = HashSet::with_capacity_and_hasher(self.hashes.len(), Default::default());
        let mut characters = 0;
        let mut start = 0;
        while let Some(run) = self.hashes.get(start..start + count) {
            if seen.insert(run) {
                start += 1;
            } else {
                characters += self.length_at(start, count);
                start += count;
            }
        }
        characters
    }
}

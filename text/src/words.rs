//! Cutting text into words, and spelling each in the one way by which it is found.
//!
//! An index holds words in this form, so a change here needs a new version of the index.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer word is known by its start.
const MAX_WORD_BYTES: usize = 64;

/// Where the words of a text are.
pub(crate) struct Words<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Words<'a> {
    pub fn of(text: &'a str) -> Words<'a> {
        Words { text, position: 0 }
    }

    /// Like `next`, and also puts the word's searchable form into `word`.
    pub fn next_into(&mut self, word: &mut String) -> Option<Range<usize>> {
        let range = self.next()?;
        fold(&self.text[range.clone()], word);
        Some(range)
    }

    /// Moves past the characters that pass a test. Most text is ASCII, which needs no decoding.
    fn skip(&mut self, ascii: impl Fn(u8) -> bool, other: impl Fn(char) -> bool) {
        while let Some(&byte) = self.text.as_bytes().get(self.position) {
            if byte.is_ascii() && ascii(byte) {
                self.position += 1;
            } else if let Some(next) = self.text[self.position..].chars().next()
                && !byte.is_ascii()
                && other(next)
            {
                self.position += next.len_utf8();
            } else {
                return;
            }
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        self.skip(|byte| !byte.is_ascii_alphanumeric(), |next| !next.is_alphanumeric() || is_attached(next));
        let start = self.position;
        let first = self.text[self.position..].chars().next()?;
        if stands_alone(first) {
            self.position += first.len_utf8();
            self.skip(|_| false, is_attached);
        } else {
            let continues = |next: char| (next.is_alphanumeric() && !stands_alone(next)) || is_attached(next);
            self.skip(|byte| byte.is_ascii_alphanumeric(), continues);
        }
        Some(start..self.position)
    }
}

/// Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, Korean, Japanese and Chinese. Each of their
/// characters counts as a word, so that any run of them is found as a phrase.
pub(crate) fn stands_alone(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1100}'..='\u{115f}' | '\u{1780}'..='\u{17ff}'
        | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ffdc}'
        | '\u{20000}'..='\u{3ffff}')
}

/// What belongs to the letter before it: a mark, the rest of a Korean syllable, a joiner or a soft hyphen.
fn is_attached(next: char) -> bool {
    is_combining_mark(next)
        || is_invisible(next)
        || matches!(next, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
}

fn is_invisible(next: char) -> bool {
    matches!(next, '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

/// The accents of European scripts, and the optional vowels of Hebrew and Arabic. Other marks change a word.
fn is_accent(mark: char) -> bool {
    matches!(mark, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}')
}

fn fold(spelt: &str, word: &mut String) {
    word.clear();
    if spelt.is_ascii() {
        word.push_str(&spelt[..spelt.len().min(MAX_WORD_BYTES)]);
        return word.make_ascii_lowercase();
    }
    let letters = spelt.nfkd().flat_map(char::to_lowercase);
    for letter in letters.filter(|&letter| !is_accent(letter) && !is_invisible(letter)).take(MAX_WORD_BYTES) {
        // Unicode does not take these apart.
        match letter {
            'ß' => word.push_str("ss"),
            'æ' => word.push_str("ae"),
            'œ' => word.push_str("oe"),
            'ø' => word.push('o'),
            'ł' => word.push('l'),
            'đ' | 'ð' => word.push('d'),
            'ħ' => word.push('h'),
            'ı' => word.push('i'),
            'ς' => word.push('σ'),
            _ => word.push(letter),
        }
    }
    word.truncate(word.floor_char_boundary(MAX_WORD_BYTES));
}

/// The searchable forms of a text's words.
pub(crate) fn folded(text: &str) -> impl Iterator<Item = String> {
    let mut words = Words::of(text);
    std::iter::from_fn(move || {
        let mut word = String::new();
        words.next_into(&mut word).map(|_| word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_word_are_folded_together() {
        let words = |text| folded(text).collect::<Vec<_>>();
        assert_eq!(
            words("L'ÉTÉ, Straße_2 ŁÓDŹ ﬁn ＡＢ İş ΟΔΟΣ"),
            words("l ete strasse 2 lodz fin ab is οδος")
        );
        assert_eq!(words("cafe\u{301} co\u{ad}op"), ["cafe", "coop"]);
        assert_eq!(words("ｶﾞ한"), words("ガ\u{1112}\u{1161}\u{11ab}"));
        assert_eq!(words("東京のPC").len(), 4);
        assert_ne!(words("が"), words("か"));
        assert_eq!(words("हिन्दी").len(), 1);
    }
}

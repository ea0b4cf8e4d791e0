//! Cutting text into words, and spelling each in the one way by which it is found.
//!
//! An index holds words in this form, so a change here needs a new version of the index.

use std::ops::Range;

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, Script};
use icu_properties::{CodePointMapData, CodePointSetData};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer word is known by its start.
pub(crate) const MAX_WORD_BYTES: usize = 64;

const NON_JOINER: char = '\u{200c}';
const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// A vowel of Thai and of Lao. It can also be written as a ring, before or after any tone mark, and then sara aa.
const SARA_AM: [char; 2] = ['\u{e33}', '\u{eb3}'];
const SARA_AM_RINGS: [char; 2] = ['\u{e4d}', '\u{ecd}'];
const SARA_AA: [char; 2] = ['\u{e32}', '\u{eb2}'];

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
        self.skip(|byte| !byte.is_ascii_alphanumeric(), |next| !is_letter(next) || is_attached(next));
        let start = self.position;
        let first = self.text[self.position..].chars().next()?;
        if stands_alone(first) {
            self.position += first.len_utf8();
            self.skip(|_| false, is_attached);
            // The second half of the vowel sara am, where it is written as two characters.
            let (word, rest) = self.text[start..].split_at(self.position - start);
            if word.contains(SARA_AM_RINGS) && rest.starts_with(SARA_AA) {
                self.position += SARA_AA[0].len_utf8();
            }
        } else {
            // Persian parts words with the non-joiner, where many type a space. In Indian scripts it stands within them.
            let parts = |next: char| next == NON_JOINER && script_of(first) == Script::Arabic;
            let continues =
                |next: char| (is_letter(next) && !stands_alone(next)) || (is_attached(next) && !parts(next));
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
        && !is_digit(letter)
}

fn script_of(letter: char) -> Script {
    CodePointMapData::<Script>::new().get(letter)
}

/// Whether it is a part of words. Unicode counts some apostrophes as letters, but readers do not tell those from the others.
fn is_letter(next: char) -> bool {
    next.is_alphanumeric() && !matches!(next, '\u{2b9}'..='\u{2bf}' | '\u{2c8}' | '\u{a78b}' | '\u{a78c}')
}

fn is_digit(letter: char) -> bool {
    CodePointMapData::<GeneralCategory>::new().get(letter) == GeneralCategory::DecimalNumber
}

/// Unicode has the digits of each script in a row, from 0 to 9.
fn western_digit(digit: char) -> char {
    let before = ('0'..digit).rev().take_while(|&other| is_digit(other)).count();
    char::from(b'0' + (before % 10) as u8)
}

/// What belongs to the letter before it: a mark, the rest of a Korean syllable, a joiner or a soft hyphen.
fn is_attached(next: char) -> bool {
    is_combining_mark(next)
        || is_invisible(next)
        || matches!(next, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
        || SARA_AM.contains(&next)
}

fn is_invisible(next: char) -> bool {
    next != ZERO_WIDTH_SPACE && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(next)
}

/// The accents of European scripts, and the optional vowels of Hebrew and Arabic. Other marks change a word.
fn is_accent(mark: char) -> bool {
    let is_of_hebrew_or_arabic =
        matches!(mark, '\u{591}'..='\u{6ff}' | '\u{870}'..='\u{8ff}') && is_combining_mark(mark);
    // The tatweel only stretches a word.
    is_of_hebrew_or_arabic || matches!(mark, '\u{300}'..='\u{36f}' | '\u{640}')
}

/// Puts the searchable form of a word into `word`.
pub(crate) fn fold(spelt: &str, word: &mut String) {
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
            // Keyboards for Arabic and for Persian give other characters for letters that look the same.
            'ي' | 'ى' => word.push('ی'),
            'ك' => word.push('ک'),
            'ة' | 'ە' | 'ہ' | 'ۃ' => word.push('ه'),
            'ٱ' => word.push('ا'),
            // An Arabic mark that stands alone is taken apart into a space and the mark.
            ' ' => {}
            _ if SARA_AM_RINGS.contains(&letter) && spelt.ends_with([SARA_AA, SARA_AM].as_flattened()) => {}
            _ if is_digit(letter) => word.push(western_digit(letter)),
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

    #[test]
    fn what_readers_take_for_the_same_is_the_same() {
        let words = |text: &str| folded(text).collect::<Vec<_>>();
        for spellings in [
            &["1975", "١٩٧٥", "۱۹۷۵", "१९७५", "๑๙๗๕", "၁၉၇၅", "𝟏𝟗𝟕𝟓"][..],
            &["пам'ять", "пам’ять", "памʼять"],
            &["o'zbek", "oʻzbek"],
            &["کتابی", "كتابي", "كِتَـابى", "\u{fedb}\u{fe98}\u{fe8e}\u{fe91}\u{fef2}", "كت\u{200f}ابي"],
            &["المدرسه", "ٱلمدرسة", "ألمدرسةۖ"],
            &["می روم", "می\u{200c}روم"],
            &["क्ष", "क्\u{200c}ष"],
            &["น\u{e49}\u{e33}ตา", "น\u{e49}\u{e4d}\u{e32}ตา", "น\u{e4d}\u{e49}\u{e32}ตา"],
        ] {
            spellings.iter().for_each(|spelling| assert_eq!(words(spelling), words(spellings[0])));
        }
        assert_ne!(words("ทำ"), words("ทา"));
    }
}

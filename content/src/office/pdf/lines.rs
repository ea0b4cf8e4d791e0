//! From the glyphs of a page to its words and lines. Distances are shares of the font's size.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::drawing::Glyph;

/// A wider gap than this parts two words.
const WORD_GAP: f64 = 0.12;
/// Letters that are all this far apart, or less, are taken for widely spaced words.
const WIDEST_SPACING: f64 = 0.4;
/// A glyph that starts this far above or below the last one starts a line.
const LINE_STEP: f64 = 0.6;
/// A glyph that is drawn again within this distance makes bold type or a shadow.
const OVERPRINT: f64 = 0.1;
/// How many glyphs of one letter and about one `x` are compared with each other.
const MAX_COMPARED: usize = 64;

const SOFT_HYPHEN: char = '\u{ad}';
const HYPHENS: [char; 10] = ['-', SOFT_HYPHEN, '‐', '‑', '−', '¬', '֊', '⸗', '﹣', '－'];

/// Adds a page's lines, in the order in which they are drawn.
pub(super) fn push_page(mut glyphs: Vec<Glyph>, text: &mut String) {
    drop_overprints(&mut glyphs);
    let mut glyphs = with_accents_joined(glyphs);
    let mut last_line_end = None;
    for line in glyphs.chunk_by_mut(are_on_one_line) {
        let line = text_of_line(line);
        let line = line.trim();
        if line.is_empty() {
            continue;
        }
        if let Some(end) = last_line_end.and_then(|end| end_of_broken_word(&text[..end], line)) {
            text.truncate(end);
        }
        text.push_str(line);
        last_line_end = Some(text.len());
        text.push('\n');
    }
}

/// If a text ends in a word that goes on in the next line, where its hyphen is.
fn end_of_broken_word(text: &str, next_line: &str) -> Option<usize> {
    let start = text.strip_suffix(HYPHENS)?;
    let last = start.chars().next_back()?;
    let first = next_line.chars().next()?;
    // A capital after a small letter starts the second part of a name, as in Baden-Baden.
    let is_name = last.is_lowercase() && first.is_uppercase() && !text.ends_with(SOFT_HYPHEN);
    ((last.is_alphabetic() || is_combining_mark(last)) && first.is_alphabetic() && !is_name)
        .then_some(start.len())
}

fn are_on_one_line(one: &Glyph, other: &Glyph) -> bool {
    let across = (other.start - one.start).cross(one.direction).abs();
    one.direction.dot(other.direction) > 0.9 && across <= LINE_STEP * one.size.max(other.size)
}

/// How far after the end of one glyph another starts.
fn gap_between(one: &Glyph, other: &Glyph) -> f64 {
    ((other.start - one.start).dot(one.direction) - one.width) / one.size.max(other.size)
}

fn drop_overprints(glyphs: &mut Vec<Glyph>) {
    let first_letter = |glyph: &Glyph| glyph.text.chars().next();
    let mut order: Vec<_> = glyphs
        .iter()
        .enumerate()
        .map(|(number, glyph)| (first_letter(glyph), glyph.start.x, number))
        .collect();
    order.sort_unstable_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
    let mut is_dropped = vec![false; glyphs.len()];
    for (place, &(letter, x, number)) in order.iter().enumerate() {
        let glyph = &glyphs[number];
        let reach = (OVERPRINT * glyph.size).min(glyph.width / 2.0);
        let near = order[place + 1..]
            .iter()
            .take(MAX_COMPARED)
            .take_while(|other| other.0 == letter && other.1 - x < reach);
        for &(.., other) in near {
            if glyphs[other].start.distance(glyph.start) < reach && glyphs[other].text == glyph.text {
                is_dropped[number.max(other)] = true;
            }
        }
    }
    let mut is_dropped = is_dropped.into_iter();
    glyphs.retain(|_| is_dropped.next() == Some(false));
}

/// The combining form of a glyph that is just an accent.
fn accent_of(glyph: &Glyph) -> Option<char> {
    let mut letters = glyph.text.chars();
    let letter = letters.next().filter(|letter| !letter.is_ascii_alphanumeric())?;
    match letter {
        _ if letters.next().is_some() => None,
        '`' => Some('\u{300}'),
        'ˆ' => Some('\u{302}'),
        'ˇ' => Some('\u{30c}'),
        '¨' | '¯' | '´' | '¸' | '˘'..='˝' => [letter].into_iter().nfkd().last(),
        // The vowel signs of India and Thailand are drawn in the order in which they are typed.
        '\u{300}'..='\u{7ff}' if is_combining_mark(letter) => Some(letter),
        _ => None,
    }
}

/// TeX draws an accent before its letter, and other programs after it. Either way it lies over that letter.
fn with_accents_joined(glyphs: Vec<Glyph>) -> Vec<Glyph> {
    let mut joined: Vec<Glyph> = Vec::with_capacity(glyphs.len());
    let mut glyphs = glyphs.into_iter().peekable();
    while let Some(glyph) = glyphs.next() {
        let Some(accent) = accent_of(&glyph) else {
            joined.push(glyph);
            continue;
        };
        let is_combining = glyph.text.starts_with(accent);
        let lies_under = |letter: &&mut Glyph| {
            let middle = (glyph.start - letter.start).dot(letter.direction) + glyph.width / 2.0;
            let slack = if is_combining { WORD_GAP * letter.size } else { 0.0 };
            (-slack..=letter.width + slack).contains(&middle)
                && glyph.start.distance(letter.start) < 1.5 * letter.size
                && letter.text.starts_with(char::is_alphabetic)
        };
        match joined.last_mut().filter(lies_under).or_else(|| glyphs.peek_mut().filter(lies_under)) {
            Some(letter) => {
                letter.text =
                    letter.text.replace('ı', "i").chars().chain([accent]).nfc().collect::<String>().into()
            }
            None => joined.push(glyph),
        }
    }
    joined
}

fn is_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|letter| matches!(bidi_class(letter), BidiClass::R | BidiClass::AL))
}

/// The gap that parts words in a line. It is wider if the letters themselves are spaced, as in a heading.
fn word_gap_of(line: &[Glyph]) -> f64 {
    let is_letter = |glyph: &Glyph| glyph.text.starts_with(char::is_alphabetic);
    let pairs = line.windows(2).filter(|pair| pair.iter().all(is_letter));
    let mut gaps: Vec<f64> = pairs.map(|pair| gap_between(&pair[0], &pair[1])).collect();
    if gaps.len() < 4 {
        return WORD_GAP;
    }
    let quarter = gaps.len() / 4;
    let usual = *gaps.select_nth_unstable_by(quarter, f64::total_cmp).1;
    if (WORD_GAP / 2.0..WIDEST_SPACING).contains(&usual) { usual + WORD_GAP } else { WORD_GAP }
}

/// Some programs follow a ligature with a space that takes no room, so that it has as many codes as letters.
fn is_part_of_ligature(line: &[Glyph], number: usize) -> bool {
    let Some([ligature, space, next]) = line.get(number.wrapping_sub(1)..number + 2) else { return false };
    &*space.text == " "
        && ligature.text.len() > 1
        && ligature.text.is_ascii()
        && gap_between(ligature, next) < WORD_GAP / 2.0
}

fn text_of_line(line: &mut [Glyph]) -> String {
    let is_mixed = line.iter().any(|glyph| is_right_to_left(&glyph.text));
    if is_mixed {
        // Programs draw such a line from either end, or word by word.
        let direction = line[0].direction;
        let middle = |glyph: &Glyph| glyph.start.to_vec2().dot(direction) + glyph.width / 2.0;
        line.sort_by(|one, other| middle(one).total_cmp(&middle(other)));
    }
    let word_gap = word_gap_of(line);
    let mut pieces: Vec<&str> = Vec::with_capacity(line.len() + 16);
    for (number, glyph) in line.iter().enumerate() {
        if let Some(last) = number.checked_sub(1).map(|number| &line[number]) {
            let gap = gap_between(last, glyph);
            let jumps_back = gap + last.width / last.size.max(glyph.size) < -LINE_STEP;
            if gap > word_gap || jumps_back {
                pieces.push(" ");
            }
        }
        // A glyph of unknown meaning is most often a space or an apostrophe, and never joins two words.
        if glyph.text.is_empty() && glyph.width > 0.0 {
            pieces.push(" ");
        }
        if is_part_of_ligature(line, number) {
            continue;
        }
        // Fonts have their ordinary hyphen under this name too. One at the end of a line is dropped later.
        let is_shown_hyphen = glyph.text.starts_with(SOFT_HYPHEN) && glyph.width > 0.0;
        pieces.push(if is_shown_hyphen { "-" } else { &glyph.text });
    }
    if is_mixed { in_reading_order(&pieces) } else { pieces.concat() }
}

/// Undoes the bidirectional algorithm, by applying it to what it gave. The letters within one glyph are in order already.
fn in_reading_order(pieces: &[&str]) -> String {
    let first_letters: String =
        pieces.iter().map(|piece| piece.chars().find(|&letter| letter != ' ').unwrap_or(' ')).collect();
    let right_to_left = pieces.iter().filter(|piece| is_right_to_left(piece)).count();
    let letters = first_letters.chars().filter(|letter| letter.is_alphabetic()).count();
    let level = if 2 * right_to_left >= letters { Level::rtl() } else { Level::ltr() };
    let levels =
        ParagraphBidiInfo::new(&first_letters, Some(level)).reordered_levels_per_char(0..first_letters.len());
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|number| pieces[number]).collect()
}

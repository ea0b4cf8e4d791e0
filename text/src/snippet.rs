//! Choosing the passage that shows why a text matches.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::forms::Stemming;
use crate::question::{Part, Question};

const SNIPPET_BYTES: usize = 220;
/// A snippet starts about this far before its first marked word.
const LEAD_BYTES: usize = 60;
/// An end of a snippet moves by at most this much to fall between words.
const NUDGE_BYTES: usize = 20;
/// The best passage is looked for among this many marked words.
const MAX_MARKS: usize = 2000;

/// A short passage of a text, on one line. It displays as its plain text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snippet {
    text: String,
    marks: Vec<Range<usize>>,
}

impl Snippet {
    /// Its stretches in order, each with whether it is a word that was searched for.
    pub fn stretches(&self) -> impl Iterator<Item = (&str, bool)> {
        let ends = self.marks.iter().flat_map(|mark| [(mark.start, false), (mark.end, true)]);
        let cut = |start: &mut usize, (end, is_marked)| {
            Some((&self.text[std::mem::replace(start, end)..end], is_marked))
        };
        ends.chain([(self.text.len(), false)]).scan(0, cut).filter(|(text, _)| !text.is_empty())
    }

    fn push(&mut self, text: &str) {
        for letter in text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter }) {
            let is_needless = letter == ' ' && (self.text.is_empty() || self.text.ends_with(' '));
            self.text.extend((!is_needless).then_some(letter));
        }
    }
}

impl fmt::Display for Snippet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Question {
    /// The passage of a body that has the most of what is wanted, or else its start.
    pub fn snippet_of(&self, body: &str, stemming: &Stemming) -> Snippet {
        let marks = self.marks_in(body, stemming);
        let within = |first: usize| {
            let end = marks[first].0.start + SNIPPET_BYTES - LEAD_BYTES;
            marks[first..].iter().take_while(move |(bytes, _)| bytes.start < end)
        };
        let variety = |&first: &usize| within(first).map(|(_, phrase)| phrase).collect::<HashSet<_>>().len();
        let best = (0..marks.len()).rev().max_by_key(variety).map_or(0, |first| marks[first].0.start);
        let start = between_words(body, best.saturating_sub(LEAD_BYTES)).min(best);
        let end = between_words(body, start + SNIPPET_BYTES);

        let mut snippet = Snippet::default();
        let mut done = start;
        snippet.push(if start > 0 { "…" } else { "" });
        for (bytes, _) in marks.iter().filter(|(bytes, _)| start <= bytes.start && bytes.end <= end) {
            snippet.push(&body[done..bytes.start]);
            let adjoining = snippet.marks.pop_if(|last| last.end == snippet.text.len());
            let mark = adjoining.map_or(snippet.text.len(), |last| last.start);
            snippet.push(&body[bytes.clone()]);
            snippet.marks.push(mark..snippet.text.len());
            done = bytes.end;
        }
        snippet.push(body[done..end].trim_end());
        snippet.push(if body[end..].trim_start().is_empty() { "" } else { "…" });
        snippet
    }

    /// The bytes of the words that belong to an occurrence of a wanted phrase, in order, each with that phrase's number.
    fn marks_in(&self, body: &str, stemming: &Stemming) -> Vec<(Range<usize>, usize)> {
        let mut places = BTreeMap::new();
        let mut marks = BTreeMap::new();
        let positions =
            self.sightings(body, stemming, |position, bytes| _ = places.insert(position, bytes)).positions;
        let phrases = self.phrases.iter().zip(0..);
        for (phrase, number) in phrases.filter(|(phrase, _)| phrase.is_wanted && phrase.part == Part::Body) {
            let is_its_own =
                |position: &u32| phrase.words().any(|word| positions[word].binary_search(position).is_ok());
            let occurrences = phrase.occurrences(|word| &positions[word]).into_iter();
            let own = occurrences
                .flat_map(|window| places.range(window))
                .filter(|(position, _)| is_its_own(position));
            marks.extend(own.take(MAX_MARKS).map(|(position, bytes)| (*position, (bytes.clone(), number))));
        }
        marks.into_values().collect()
    }
}

/// The place just after the next space from `position` on, if there is one nearby.
fn between_words(text: &str, position: usize) -> usize {
    let position = text.ceil_char_boundary(position);
    let space = text.as_bytes()[position..].iter().take(NUDGE_BYTES).position(u8::is_ascii_whitespace);
    space.filter(|_| position > 0).map_or(position, |space| position + space + 1)
}

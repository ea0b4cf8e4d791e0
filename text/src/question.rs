//! What a search asks for.

use std::ops::Range;

/// The two parts of a text that are searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Title,
    Body,
}

impl Part {
    pub const BOTH: [Part; 2] = [Part::Title, Part::Body];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub text: String,
    /// It then stands for every word that starts with it, and is the only word of its phrase.
    pub is_prefix: bool,
}

/// Words that must stand together in one part. A single word is a phrase too.
#[derive(Clone, Debug)]
pub(crate) struct Phrase {
    pub part: Part,
    /// Runs of words that must follow each other, by their numbers in the question. The runs may come in any order.
    pub runs: Vec<Vec<usize>>,
    /// How many other words may stand among the runs.
    pub slack: u32,
    /// It is not under a negation, and so adds to the score and is marked in a snippet.
    pub is_wanted: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// The phrase with this number occurs.
    Has(usize),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

/// A search that has been parsed.
#[derive(Clone, Debug)]
pub struct Question {
    pub(crate) words: Vec<Word>,
    pub(crate) phrases: Vec<Phrase>,
    pub(crate) condition: Condition,
}

impl Question {
    /// The question that every text matches.
    pub fn anything() -> Question {
        Question { words: Vec::new(), phrases: Vec::new(), condition: Condition::All(Vec::new()) }
    }
}

impl Condition {
    pub fn holds(&self, has: &impl Fn(usize) -> bool) -> bool {
        match self {
            Condition::Has(phrase) => has(*phrase),
            Condition::All(all) => all.iter().all(|one| one.holds(has)),
            Condition::Any(any) => any.iter().any(|one| one.holds(has)),
            Condition::Not(inner) => !inner.holds(has),
        }
    }
}

impl Phrase {
    pub fn words(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().flatten().copied()
    }

    /// Where the phrase occurs, given the rising positions of each word. An index and a reading both use this, which
    /// is why they agree.
    pub fn occurrences<'a>(&self, positions: impl Fn(usize) -> &'a [u32]) -> Vec<Range<u32>> {
        let starts_of = |run: &Vec<usize>| -> Vec<u32> {
            let follows = |start: &u32| {
                (0..)
                    .zip(run)
                    .skip(1)
                    .all(|(step, &word)| positions(word).binary_search(&(start + step)).is_ok())
            };
            positions(run[0]).iter().copied().filter(follows).collect()
        };
        let starts: Vec<Vec<u32>> = self.runs.iter().map(starts_of).collect();
        let mut unseen: Vec<&[u32]> = starts.iter().map(Vec::as_slice).collect();
        let room = self.words().count() as u32 + self.slack;
        let mut found = Vec::new();
        // The narrowest window that starts with some run has the next occurrence of each other run.
        while unseen.iter().all(|starts| !starts.is_empty())
            && let Some(first) = (0..unseen.len()).min_by_key(|&run| unseen[run][0])
        {
            let ends = unseen.iter().zip(&self.runs).map(|(starts, run)| starts[0] + run.len() as u32);
            let window = unseen[first][0]..ends.max().unwrap_or(0);
            found.extend((window.end - window.start <= room).then_some(window));
            unseen[first] = &unseen[first][1..];
        }
        found
    }
}

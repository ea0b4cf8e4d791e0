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

/// Which words of a text a word of a question stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Itself,
    /// Every word that starts with it. It is then the only word of its phrase.
    Prefix,
    /// Itself, its stem, and every word with that stem. This is how it was typed.
    Forms(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub text: String,
    pub reach: Reach,
}

/// Words that must stand together in one part. A single word is a phrase too.
#[derive(Clone, Debug)]
pub(crate) struct Phrase {
    pub part: Part,
    /// Runs of words that must follow each other, by their numbers in the question. The runs may come in any order.
    pub runs: Vec<Vec<usize>>,
    /// How many other words may stand among the runs.
    pub slack: u32,
    /// How much it counts towards a score. Under a negation, that is nothing.
    pub weight: f32,
    /// Whether a snippet marks it.
    pub is_wanted: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// The phrase with this number occurs.
    Has(usize),
    /// Any of [`Question::plain`] occurs.
    HasPlain,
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
    /// In a search for any word, the numbers of the phrases that are its plain words.
    pub(crate) plain: Vec<usize>,
    /// The numbers of the phrases that no condition names, and that only add to a score.
    pub(crate) bonuses: Vec<usize>,
    /// Whether the captions of a page's pictures take the place of its body.
    pub(crate) is_about_captions: bool,
}

/// The title of a page says less about one of its pictures than the picture's own caption does.
const TITLE_WEIGHT_FOR_PICTURES: f32 = 0.2;

impl Question {
    /// The question that every text matches.
    pub fn anything() -> Question {
        Question {
            words: Vec::new(),
            phrases: Vec::new(),
            condition: Condition::All(Vec::new()),
            plain: Vec::new(),
            bonuses: Vec::new(),
            is_about_captions: false,
        }
    }

    /// Whether it asks for any of some plain words.
    pub fn has_plain_words(&self) -> bool {
        !self.plain.is_empty()
    }

    /// The same for one picture, whose caption is its body and whose page gives its title.
    #[must_use]
    pub fn for_a_picture(mut self) -> Question {
        for phrase in self.phrases.iter_mut().filter(|phrase| phrase.part == Part::Title) {
            phrase.weight *= TITLE_WEIGHT_FOR_PICTURES;
        }
        self
    }

    /// A question that a page matches whenever any of its pictures matches this one.
    #[must_use]
    pub fn for_pages_with_pictures(&self) -> Question {
        Question { condition: self.condition.without_negations(), is_about_captions: true, ..self.clone() }
    }

    /// Whether it is one of [`Question::for_pages_with_pictures`].
    pub fn is_about_captions(&self) -> bool {
        self.is_about_captions
    }

    /// Whether a text matches, given which phrases it has.
    pub(crate) fn holds(&self, has: &impl Fn(usize) -> bool) -> bool {
        self.condition.holds(has, self.plain.iter().any(|&phrase| has(phrase)))
    }
}

impl Condition {
    fn holds(&self, has: &impl Fn(usize) -> bool, has_plain: bool) -> bool {
        match self {
            Condition::Has(phrase) => has(*phrase),
            Condition::HasPlain => has_plain,
            Condition::All(all) => all.iter().all(|one| one.holds(has, has_plain)),
            Condition::Any(any) => any.iter().any(|one| one.holds(has, has_plain)),
            Condition::Not(inner) => !inner.holds(has, has_plain),
        }
    }

    fn without_negations(&self) -> Condition {
        match self {
            Condition::All(all) => Condition::All(all.iter().map(Condition::without_negations).collect()),
            Condition::Any(any) => Condition::Any(any.iter().map(Condition::without_negations).collect()),
            Condition::Not(_) => Condition::All(Vec::new()),
            other => other.clone(),
        }
    }
}

impl Phrase {
    pub fn words(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().flatten().copied()
    }

    /// How often the phrase occurs, given the rising positions of each word. An index and a reading both use this, which
    /// is why they agree.
    pub fn count<'a>(&self, positions: impl Fn(usize) -> &'a [u32]) -> u32 {
        match &self.runs[..] {
            [run] => starts_of(run, &positions).count() as u32,
            _ => self.occurrences(positions).len() as u32,
        }
    }

    /// Where it occurs.
    pub fn occurrences<'a>(&self, positions: impl Fn(usize) -> &'a [u32]) -> Vec<Range<u32>> {
        let starts: Vec<Vec<u32>> =
            self.runs.iter().map(|run| starts_of(run, &positions).collect()).collect();
        let mut unseen: Vec<&[u32]> = starts.iter().map(Vec::as_slice).collect();
        let room = self.words().count() as u32 + self.slack;
        let mut found = Vec::new();
        // The narrowest window that starts with some run has the next occurrence of each other run.
        while unseen.iter().all(|starts| !starts.is_empty())
            && let Some(first) = (0..unseen.len()).min_by_key(|&run| unseen[run][0])
        {
            let ends = unseen.iter().zip(&self.runs).map(|(starts, run)| starts[0] + run.len() as u32);
            let window = unseen[first][0]..ends.max().unwrap_or(0);
            if window.end - window.start <= room {
                found.push(window);
            }
            unseen[first] = &unseen[first][1..];
        }
        found
    }
}

/// The positions at which all the words of a run follow each other.
fn starts_of<'a>(run: &[usize], positions: &impl Fn(usize) -> &'a [u32]) -> impl Iterator<Item = u32> {
    // The second word rules out nearly every start, so it is followed in step with the first.
    let mut second = run.get(1).map(|&word| positions(word));
    positions(run[0]).iter().copied().filter(move |&start| {
        let Some(second) = &mut second else { return true };
        while let [position, rest @ ..] = second
            && *position <= start
        {
            *second = rest;
        }
        let mut further = (start + 2..).zip(&run[2..]);
        second.first() == Some(&(start + 1))
            && further.all(|(position, &word)| positions(word).binary_search(&position).is_ok())
    })
}

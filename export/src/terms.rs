//! The words that mark each group of captures, by TF-IDF.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use serde_json::Value;
use warcstore_content::short_language_code;
use warcstore_format::Result;
use warcstore_query::{Capture, Field, FieldType, Query, Source, text_of};
use warcstore_table::{Counted, GroupBy, Groups, push_key, push_text_key};
use warcstore_text::Vocabulary;

/// Finds the words that are frequent in one group of captures and rare in the others.
#[derive(Clone)]
#[must_use]
pub struct Terms {
    by: String,
    top: usize,
    stems: bool,
}

/// A word that marks a group.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Term {
    /// The group's value, which is empty for captures that have none.
    pub group: String,
    /// The word in lower case, or its stem.
    pub term: String,
    /// How often it occurs in the group.
    pub count: u64,
    /// (1 + ln count) × ln((groups + 1) ÷ groups that have it).
    pub score: f64,
}

/// A group's best terms so far, with the worst on top. A score is kept as its bits, which sort as it does.
type Best = BinaryHeap<(Reverse<u64>, String, u64)>;

impl Terms {
    /// Groups by `year`, `month`, or the name of any field, such as `url` or `host`. It gives 10 words for each group.
    pub fn by(name: &str) -> Terms {
        Terms { by: name.to_owned(), top: 10, stems: false }
    }

    /// Gives up to this many words for each group.
    pub fn top(self, top: usize) -> Terms {
        Terms { top, ..self }
    }

    /// Counts the forms of a word as one, by the rules of each page's language.
    pub fn stem(self, stems: bool) -> Terms {
        Terms { stems, ..self }
    }

    /// The words of the captures that a query selects, by group and then best first.
    pub fn run(&self, source: &Source, query: &Query) -> Result<Vec<Term>> {
        let group = query.field_to_group_by(&self.by)?;
        let vocabulary = Arc::new(Vocabulary::default());
        let stems = self.stems;
        let counted = Field::of_capture("terms", FieldType::Text, move |capture| {
            counts_of(capture, &Field::Text, &vocabulary, stems)
        });
        let mut groups = HashMap::<String, u32>::new();
        let mut pairs = GroupBy::default();
        let mut key = Vec::new();
        for capture in source.query(&query.clone().prefetch([group.clone(), counted.clone()]))? {
            let capture = capture?;
            let Value::String(counts) = capture.field(&counted)? else { continue };
            let next = groups.len() as u32;
            let number = *groups.entry(text_of(&capture.field(&group)?).into_owned()).or_insert(next);
            for (count, term) in counts.lines().filter_map(|line| line.split_once(' ')) {
                key.clear();
                push_text_key(&mut key, term);
                push_key(&mut key, &number.into());
                pairs.add(&key, [count.parse().unwrap_or(0)])?;
            }
        }
        let mut best = self.best_of(pairs.finish()?, groups.len())?;
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort();
        let terms_of = |(group, number): (String, u32)| {
            let terms = std::mem::take(&mut best[number as usize]).into_sorted_vec().into_iter();
            terms.map(move |(Reverse(score), term, count)| Term {
                group: group.clone(),
                term,
                count,
                score: f64::from_bits(score),
            })
        };
        Ok(groups.into_iter().flat_map(terms_of).collect())
    }

    /// `pairs` has the count of each term in each group that has it.
    fn best_of(&self, pairs: Groups<1>, groups: usize) -> Result<Vec<Best>> {
        let mut best = vec![Best::new(); groups];
        let mut pairs = pairs.map(|pair| pair.map(Use::of)).peekable();
        while let Some(first) = pairs.next().transpose()? {
            let mut uses = vec![first];
            while let Some(next) =
                pairs.next_if(|next| next.as_ref().is_ok_and(|next| next.term == uses[0].term))
            {
                uses.push(next?);
            }
            let rarity = ((groups + 1) as f64 / uses.len() as f64).ln();
            for Use { term, group, count } in uses {
                let best = &mut best[group];
                let score = Reverse(((1.0 + (count as f64).ln()) * rarity).to_bits());
                if best.len() < self.top || best.peek().is_some_and(|(worst, ..)| score < *worst) {
                    best.push((score, term, count));
                }
                if best.len() > self.top {
                    best.pop();
                }
            }
        }
        Ok(best)
    }
}

/// How often one group has one term.
struct Use {
    term: String,
    group: usize,
    count: u64,
}

impl Use {
    fn of(pair: Counted<1>) -> Use {
        let values = pair.values();
        Use {
            term: text_of(&values[0]).into_owned(),
            group: values[1].as_u64().unwrap_or(0) as usize,
            count: pair.counts[0],
        }
    }
}

/// A line for each term of a capture's title and `text`, with its count first. It is a field's value, so that it is worked out on all cores.
pub(crate) fn counts_of(
    capture: &Capture,
    text: &Field,
    vocabulary: &Vocabulary,
    stems: bool,
) -> Result<Value> {
    let Value::String(text) = capture.field(text)? else { return Ok(Value::Null) };
    let title = capture.field(&Field::Title)?;
    let language = capture.field(&Field::Language)?;
    // A text too short to tell is most likely English.
    let language = language.as_str().and_then(short_language_code).unwrap_or("en");
    let counts = vocabulary.count(&format!("{}\n{text}", text_of(&title)), language, stems);
    Ok(counts.into_iter().map(|(term, count)| format!("{count} {term}\n")).collect::<String>().into())
}

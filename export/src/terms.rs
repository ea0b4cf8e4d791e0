//! The words that mark each group of captures, by TF-IDF.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use serde_json::Value;
use warcstore_common::Sorter;
use warcstore_content::short_language_code;
use warcstore_format::{Error, Result};
use warcstore_query::{Capture, Field, FieldType, Query, Source, text_of};
use warcstore_text::Vocabulary;

use crate::Dimension;

/// Past this many pairs of a term and a group, the counts so far go to the sorter.
const COUNTS_IN_MEMORY: usize = 1_000_000;
/// A sorted item ends in a 0, the number of its group, and its count.
const TAIL_BYTES: usize = 1 + size_of::<u32>() + size_of::<u64>();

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
        let group = match self.by.parse::<Dimension>() {
            Ok(dimension) => {
                Field::of_capture("group", FieldType::Text, move |capture| Ok(dimension.of(capture).into()))
            }
            Err(_) => query.field_named(&self.by)?,
        };
        let (vocabulary, stems) = (Arc::new(Vocabulary::default()), self.stems);
        let counted = Field::of_capture("terms", FieldType::Text, move |capture| {
            counts_of(capture, &vocabulary, stems)
        });
        let (mut groups, mut held, mut sorter) =
            (HashMap::<String, u32>::new(), HashMap::new(), Sorter::default());
        for capture in source.query(&query.clone().prefetch([group.clone(), counted.clone()]))? {
            let capture = capture?;
            let Value::String(counts) = capture.field(&counted)? else { continue };
            let next = groups.len() as u32;
            let number = *groups.entry(text_of(&capture.field(&group)?).into_owned()).or_insert(next);
            for (count, term) in counts.lines().filter_map(|line| line.split_once(' ')) {
                *held.entry((term.to_owned(), number)).or_default() += count.parse().unwrap_or(0);
            }
            if held.len() > COUNTS_IN_MEMORY {
                spill(&mut held, &mut sorter).map_err(Error::temporary)?;
            }
        }
        let mut best = spill(&mut held, &mut sorter)
            .and_then(|()| self.best_of(sorter, groups.len()))
            .map_err(Error::temporary)?;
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

    fn best_of(&self, sorter: Sorter, groups: usize) -> std::io::Result<Vec<Best>> {
        let (mut best, mut items) = (vec![Best::new(); groups], sorter.finish()?.peekable());
        while let Some(first) = items.next().transpose()? {
            let (term, mut counts) = (split(&first).0, vec![split(&first).1]);
            while let Some(item) = items.next_if(|item| item.as_ref().is_ok_and(|item| split(item).0 == term))
            {
                counts.push(split(&item?).1);
            }
            let in_groups: Vec<_> = counts.chunk_by(|one, other| one.0 == other.0).collect();
            let rarity = ((groups + 1) as f64 / in_groups.len() as f64).ln();
            for in_group in in_groups {
                let (best, count) =
                    (&mut best[in_group[0].0], in_group.iter().map(|(_, count)| count).sum::<u64>());
                let score = Reverse(((1.0 + (count as f64).ln()) * rarity).to_bits());
                if best.len() < self.top || best.peek().is_some_and(|(worst, ..)| score < *worst) {
                    best.push((score, String::from_utf8_lossy(term).into_owned(), count));
                }
                if best.len() > self.top {
                    best.pop();
                }
            }
        }
        Ok(best)
    }
}

/// A line for each term of a capture, with its count first. It is a field's value, so that it is worked out on all cores.
fn counts_of(capture: &Capture, vocabulary: &Vocabulary, stems: bool) -> Result<Value> {
    let Value::String(text) = capture.field(&Field::Text)? else { return Ok(Value::Null) };
    let (title, language) = (capture.field(&Field::Title)?, capture.field(&Field::Language)?);
    // A text too short to tell is most likely English.
    let language = language.as_str().and_then(short_language_code).unwrap_or("en");
    let counts = vocabulary.count(&format!("{}\n{text}", text_of(&title)), language, stems);
    Ok(counts.into_iter().map(|(term, count)| format!("{count} {term}\n")).collect::<String>().into())
}

fn spill(held: &mut HashMap<(String, u32), u64>, sorter: &mut Sorter) -> std::io::Result<()> {
    held.drain().try_for_each(|((term, group), count)| {
        sorter.push([term.as_bytes(), &[0], &group.to_be_bytes(), &count.to_be_bytes()].concat())
    })
}

/// The term of an item that [`spill`] made, and its group and count.
fn split(item: &[u8]) -> (&[u8], (usize, u64)) {
    let (term, tail) = item.split_at(item.len() - TAIL_BYTES);
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let (group, count) = tail.split_at(TAIL_BYTES - size_of::<u64>());
    (term, (number(group) as usize, number(count)))
}

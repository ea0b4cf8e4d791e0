//! Reading a search as a user types it.
//!
//! ```text
//! any    all { OR all }
//! all    one { [AND] one }
//! one    -one | NOT one | title:one | text:one | ( any ) | "phrase" | "phrase"~N | word | word*
//! ```

use warcstore_common::{Error, Result};

use crate::plain_words::Plain;
use crate::question::{Condition, Part, Phrase, Question, Reach, Word};
use crate::words::{folded, stands_alone};

const MAX_QUESTION_BYTES: usize = 8192;
const MAX_DEPTH: usize = 32;
const MAX_SLACK: u32 = 10_000;
const TITLE_WEIGHT: f32 = 2.0;

/// Word processors and phones turn straight quotes into these.
const QUOTES: [char; 6] = ['"', '“', '”', '„', '«', '»'];

/// Users of other search engines type these, and would otherwise search for them as words.
const FOREIGN_FIELDS: [&str; 9] =
    ["url", "site", "domain", "host", "mime", "filetype", "language", "content", "crawl_year"];

/// What the operators around a word make of it.
#[derive(Clone, Copy)]
struct Scope {
    only: Option<Part>,
    /// Whether it is under an even number of negations.
    is_wanted: bool,
    /// Whether it is under any.
    is_negated: bool,
    depth: usize,
}

/// A search as it was typed.
#[derive(Clone, Debug)]
pub struct Typed {
    /// Its text.
    pub words: String,
    /// Whether any of its plain words will do, in any of its forms. Those are the words outside quotes that have no `-` and no field.
    pub takes_any: bool,
}

impl Typed {
    /// A question in one's own words may have a mark that pairs with none, as in `12" records` or `1) why`. That is just punctuation.
    fn without_stray_marks(&self) -> Typed {
        if !self.takes_any {
            return self.clone();
        }
        let mut words = self.words.clone();
        if words.matches(QUOTES).count() % 2 == 1
            && let Some(last) = words.rfind(QUOTES)
        {
            words.remove(last);
        }
        if !words.contains('(') {
            words = words.replace(')', " ");
        }
        Typed { words, takes_any: true }
    }
}

struct Parser<'a> {
    typed: &'a str,
    rest: &'a str,
    takes_any: bool,
    plain: Vec<Plain>,
    question: Question,
}

impl Question {
    /// The question that asks for all of these searches at once.
    pub fn parse(searches: &[Typed]) -> Result<Question> {
        let searches: Vec<Typed> = searches.iter().map(Typed::without_stray_marks).collect();
        let question = Question::anything();
        let mut parser = Parser { typed: "", rest: "", takes_any: false, plain: Vec::new(), question };
        let mut all = Vec::new();
        for Typed { words, takes_any } in &searches {
            if words.len() > MAX_QUESTION_BYTES {
                return Err(Error::InvalidArgument(format!(
                    "a search may have at most {MAX_QUESTION_BYTES} bytes"
                )));
            }
            parser.typed = words;
            parser.rest = words;
            parser.takes_any = *takes_any;
            all.push(parser.any(Scope { only: None, is_wanted: true, is_negated: false, depth: 0 })?);
            if !parser.rest.is_empty() {
                return Err(parser.mistake(parser.rest, "this ) has no ( before it"));
            }
        }
        parser.question.add_plain(&parser.plain);
        Ok(Question { condition: Condition::All(all), ..parser.question })
    }

    /// The numbers of the words of a text, each of which stands for just itself.
    pub(crate) fn run_of(&mut self, text: &str) -> Vec<usize> {
        folded(text).map(|text| self.number_of(Word { text, reach: Reach::Itself })).collect()
    }

    pub(crate) fn number_of(&mut self, word: Word) -> usize {
        self.words.iter().position(|known| *known == word).unwrap_or_else(|| {
            self.words.push(word);
            self.words.len() - 1
        })
    }
}

impl<'a> Parser<'a> {
    /// `at` is the rest of the search from the place of the mistake.
    fn mistake(&self, at: &str, reason: &str) -> Error {
        let before = &self.typed[..self.typed.len() - at.len()];
        Error::InvalidArgument(format!("the search has a mistake where marked in `{before}▶{at}`: {reason}"))
    }

    fn next_word(&self) -> &'a str {
        let ends = |next: char| next.is_whitespace() || "()".contains(next) || QUOTES.contains(&next);
        self.rest.split(ends).next().unwrap_or_default()
    }

    fn takes_operator(&mut self, operator: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.next_word() == operator && self.takes(operator)
    }

    fn takes(&mut self, start: &str) -> bool {
        let is_next = self.rest.get(..start.len()).is_some_and(|next| next.eq_ignore_ascii_case(start));
        self.rest = &self.rest[if is_next { start.len() } else { 0 }..];
        is_next
    }

    fn is_at_end_of_group(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.is_empty() || self.rest.starts_with(')') || self.next_word() == "OR"
    }

    fn any(&mut self, scope: Scope) -> Result<Condition> {
        let mut any = vec![self.all(scope)?];
        while self.takes_operator("OR") {
            any.push(self.all(scope)?);
        }
        Ok(Condition::Any(any))
    }

    fn all(&mut self, scope: Scope) -> Result<Condition> {
        let start = self.rest.trim_start();
        let mut all = Vec::new();
        while !self.is_at_end_of_group() {
            if !all.is_empty() && self.takes_operator("AND") {
                all.push(self.required(scope)?);
            } else {
                all.extend(self.one(scope)?);
            }
        }
        if all.is_empty() {
            Err(self.mistake(start, "a word is needed here"))
        } else {
            Ok(Condition::All(all))
        }
    }

    fn required(&mut self, scope: Scope) -> Result<Condition> {
        let start = self.rest.trim_start();
        let one = if self.is_at_end_of_group() { None } else { self.one(scope)? };
        one.ok_or_else(|| self.mistake(start, "a word is needed here"))
    }

    /// Returns `None` for punctuation that stands alone.
    fn one(&mut self, scope: Scope) -> Result<Option<Condition>> {
        let start = self.rest;
        let inner = Scope { depth: scope.depth + 1, ..scope };
        let is_negation = |rest: &str| {
            rest.strip_prefix('-')
                .is_some_and(|rest| rest.starts_with(|next: char| !next.is_whitespace() && next != '-'))
        };
        Ok(Some(if scope.depth > MAX_DEPTH {
            return Err(self.mistake(start, "it is nested too deeply"));
        } else if (is_negation(start) && self.takes("-")) || self.takes_operator("NOT") {
            Condition::Not(Box::new(self.required(Scope {
                is_wanted: !scope.is_wanted,
                is_negated: true,
                ..inner
            })?))
        } else if self.takes("title:") {
            self.required(Scope { only: Some(Part::Title), ..inner })?
        } else if self.takes("text:") {
            self.required(Scope { only: Some(Part::Body), ..inner })?
        } else if self.takes("(") {
            let group = self.any(inner)?;
            self.takes(")").then_some(group).ok_or_else(|| self.mistake(start, "this ( is never closed"))?
        } else if let Some(quoted) = start.strip_prefix(QUOTES) {
            self.quoted(quoted, scope)?
        } else {
            return self.bare(scope);
        }))
    }

    fn quoted(&mut self, quoted: &'a str, scope: Scope) -> Result<Condition> {
        let start = self.rest;
        let (inside, after) =
            quoted.split_once(QUOTES).ok_or_else(|| self.mistake(start, "this quote is never closed"))?;
        if let Some(star) = inside.find('*') {
            return Err(self.mistake(&quoted[star..], "a * does not work within quotes"));
        }
        self.rest = after;
        let mut runs = vec![self.question.run_of(inside)];
        let mut slack = 0;
        if self.takes("~") {
            let number = self.next_word();
            let wrong = || {
                self.mistake(after, &format!("a ~ needs a number up to {MAX_SLACK}, as in \"near words\"~5"))
            };
            slack = number.parse().ok().filter(|&slack| slack <= MAX_SLACK).ok_or_else(wrong)?;
            self.rest = &self.rest[number.len()..];
            runs = inside.split_whitespace().map(|word| self.question.run_of(word)).collect();
            runs.sort();
            runs.dedup();
        }
        runs.retain(|run| !run.is_empty());
        if runs.is_empty() {
            return Err(self.mistake(start, "these quotes hold no word"));
        }
        Ok(self.phrase(&runs, slack, scope))
    }

    fn bare(&mut self, scope: Scope) -> Result<Option<Condition>> {
        let start = self.rest;
        let typed = self.next_word();
        let (stem, is_prefix) = typed.strip_suffix('*').map_or((typed, false), |stem| (stem, true));
        let is_foreign = |(field, _): (&str, &str)| FOREIGN_FIELDS.contains(&&*field.to_ascii_lowercase());
        if typed == "AND" {
            return Err(self.mistake(start, "a word is needed before AND"));
        } else if typed.split_once(':').is_some_and(is_foreign) {
            return Err(self.mistake(
                start,
                "the fields are title: and text:; narrow by anything else with a URL or a filter",
            ));
        } else if let Some(star) = stem.find('*') {
            return Err(self.mistake(&start[star..], "a * works only at the end of a word"));
        } else if let Some(tilde) =
            stem.find('~').filter(|&tilde| stem[tilde + 1..].bytes().all(|next| next.is_ascii_digit()))
        {
            return Err(self.mistake(&start[tilde..], "a ~ works only after quotes, as in \"near words\"~5"));
        }
        self.rest = &start[typed.len()..];
        let is_plain = self.takes_any && scope.only.is_none() && !scope.is_negated;
        // In a script without spaces every run is found as the start of a word already.
        let run = if is_prefix && !stem.ends_with(stands_alone) {
            let Ok([text]) = <[String; 1]>::try_from(folded(stem).collect::<Vec<_>>()) else {
                return Err(
                    self.mistake(&start[stem.len()..], "a * needs the start of a single word before it")
                );
            };
            if is_plain {
                self.plain.push(Plain::Prefix(text));
                return Ok(Some(Condition::HasPlain));
            }
            vec![self.question.number_of(Word { text, reach: Reach::Prefix })]
        } else if folded(stem).next().is_none() {
            return Ok(None);
        } else if is_plain {
            self.plain.push(Plain::Text(stem.to_owned()));
            return Ok(Some(Condition::HasPlain));
        } else {
            self.question.run_of(stem)
        };
        Ok(Some(self.phrase(&[run], 0, scope)))
    }

    fn phrase(&mut self, runs: &[Vec<usize>], slack: u32, scope: Scope) -> Condition {
        let mut either = Vec::new();
        for part in Part::BOTH.into_iter().filter(|&part| scope.only.is_none_or(|only| only == part)) {
            let weight = match part {
                _ if !scope.is_wanted => 0.0,
                Part::Title => TITLE_WEIGHT,
                Part::Body => 1.0,
            };
            let phrases = &mut self.question.phrases;
            either.push(Condition::Has(phrases.len()));
            phrases.push(Phrase { part, runs: runs.to_vec(), slack, weight, is_wanted: scope.is_wanted });
        }
        Condition::Any(either)
    }
}

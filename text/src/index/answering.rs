//! Finding and scoring the texts of an index that match a question.

use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, InvertedIndexReader, TERMINATED, Term};
use warcstore_common::{Error, Result};

use super::folder::guarded;
use super::reader::{Segment, TextIndex};
use super::schema::Fields;
use crate::question::{Condition, Phrase, Question};
use crate::score::{Corpus, LEAST_SCORE};

impl TextIndex {
    /// Adds this index's texts to a corpus. Scores that come from one corpus can be compared, whatever their index.
    pub fn add_to(&self, corpus: &mut Corpus, question: &Question) -> Result<()> {
        guarded(&self.store, || {
            for segment in &self.segments {
                corpus.texts += u64::from(segment.numbers.values.num_vals());
                let mut texts_with = vec![0; question.words.len()];
                for (length, field) in corpus.lengths.iter_mut().zip(self.fields.parts) {
                    let inverted = segment.reader.inverted_index(field)?;
                    *length += inverted.total_num_tokens();
                    for (most, word) in texts_with.iter_mut().zip(&question.words) {
                        *most = inverted.doc_freq(&Term::from_field_text(field, &word.text))?.max(*most);
                    }
                }
                corpus
                    .texts_with
                    .iter_mut()
                    .zip(texts_with)
                    .for_each(|(sum, texts)| *sum += u64::from(texts));
            }
            Ok(())
        })
    }

    /// Scores all its texts. `keeps_phrases` also notes which texts have each phrase, for [`Scores::of_together`].
    /// `should_stop` is asked often, and ends it with [`Error::Interrupted`].
    pub fn scores(
        &self,
        question: &Question,
        corpus: &Corpus,
        keeps_phrases: bool,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Scores> {
        let scores = guarded(&self.store, || {
            let count = self.next_number() as usize;
            let mut scores =
                Scores { of_matches: vec![0.0; count], of_parts: Vec::new(), texts_with: Vec::new() };
            if keeps_phrases {
                scores.of_parts = vec![0.0; count];
                scores.texts_with = vec![vec![0; count.div_ceil(8)]; question.phrases.len()];
            }
            for segment in &self.segments {
                let of_documents = vec![0.0; segment.reader.max_doc() as usize];
                let texts_with = &mut scores.texts_with;
                let mut answer = Answer {
                    segment,
                    fields: &self.fields,
                    question,
                    corpus,
                    scores: of_documents,
                    texts_with,
                    should_stop,
                };
                let matches = answer.matches(&question.condition)?;
                for (document, (is_match, score)) in (0..).zip(matches.into_iter().zip(answer.scores)) {
                    if !(is_match || keeps_phrases) || segment.reader.is_deleted(document) {
                        continue;
                    }
                    let Some(number) = segment.numbers.first(document) else { continue };
                    if is_match {
                        scores.of_matches[number as usize] = LEAST_SCORE + score;
                    }
                    if keeps_phrases {
                        scores.of_parts[number as usize] = score;
                    }
                }
            }
            Ok(scores)
        });
        if should_stop() { Err(Error::Interrupted) } else { scores }
    }
}

/// What an index says of each of its texts, by their numbers.
pub struct Scores {
    /// The score, which is 0 for a text that does not match.
    pub of_matches: Vec<f32>,
    /// If phrases were kept, the score for those that it has, whether it matches or not.
    of_parts: Vec<f32>,
    /// If phrases were kept, a bit for each phrase and text.
    texts_with: Vec<Vec<u8>>,
}

impl Scores {
    /// The most that a text can score, alone or together with others that score less.
    pub fn at_most(&self, number: usize) -> f32 {
        let has_phrase = || self.texts_with.iter().any(|texts| has_bit(texts, number));
        if has_phrase() { LEAST_SCORE + self.of_parts[number] } else { self.of_matches[number] }
    }

    /// The best score among some texts, if they match when they are taken as one. Each may be of another index.
    pub fn of_together(question: &Question, texts: &[(&Scores, usize)]) -> Option<f32> {
        let has =
            |phrase: usize| texts.iter().any(|(scores, number)| has_bit(&scores.texts_with[phrase], *number));
        let best = texts.iter().map(|(scores, number)| scores.of_parts[*number]).reduce(f32::max)?;
        question.condition.holds(&has).then_some(LEAST_SCORE + best)
    }
}

fn has_bit(bits: &[u8], number: usize) -> bool {
    bits[number / 8] & (1 << (number % 8)) != 0
}

/// The work on one segment.
struct Answer<'a> {
    segment: &'a Segment,
    fields: &'a Fields,
    question: &'a Question,
    corpus: &'a Corpus,
    scores: Vec<f32>,
    texts_with: &'a mut [Vec<u8>],
    should_stop: &'a dyn Fn() -> bool,
}

impl Answer<'_> {
    /// Whether each document meets a condition. Its phrases are added to the scores on the way.
    fn matches(&mut self, condition: &Condition) -> tantivy::Result<Vec<bool>> {
        let (parts, needs_all) = match condition {
            Condition::Has(phrase) => return self.has(*phrase),
            Condition::Not(inner) => return Ok(self.matches(inner)?.into_iter().map(|has| !has).collect()),
            Condition::All(parts) => (parts, true),
            Condition::Any(parts) => (parts, false),
        };
        let mut combined = vec![needs_all; self.scores.len()];
        for part in parts {
            for (so_far, has) in combined.iter_mut().zip(self.matches(part)?) {
                *so_far = if needs_all { *so_far & has } else { *so_far | has };
            }
        }
        Ok(combined)
    }

    fn has(&mut self, phrase_number: usize) -> tantivy::Result<Vec<bool>> {
        if (self.should_stop)() {
            return Err(std::io::Error::from(std::io::ErrorKind::Interrupted).into());
        }
        let phrase = &self.question.phrases[phrase_number];
        let reader = &self.segment.reader;
        let field = self.fields.parts[phrase.part as usize];
        let inverted = reader.inverted_index(field)?;
        let mut counts = vec![0; self.scores.len()];
        let mut numbers: Vec<usize> = phrase.words().collect();
        if let [only] = numbers[..] {
            let word = &self.question.words[only];
            count_words(&inverted, &word.text, word.is_prefix, &mut counts, self.should_stop)?;
        } else {
            numbers.sort_unstable();
            numbers.dedup();
            let open = |&number: &usize| {
                let term = Term::from_field_text(field, &self.question.words[number].text);
                inverted.read_postings(&term, IndexRecordOption::WithFreqsAndPositions)
            };
            if let Some(postings) = numbers.iter().map(open).collect::<std::io::Result<_>>()? {
                count_phrase(phrase, &numbers, postings, &mut counts, self.should_stop);
            }
        }
        let score = self.corpus.scorer(self.question, phrase);
        let lengths = reader.get_fieldnorms_reader(field)?;
        for (document, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            self.scores[document] += score(count, lengths.fieldnorm(document as DocId));
            if let Some(texts) = self.texts_with.get_mut(phrase_number)
                && let Some(number) = self.segment.numbers.first(document as DocId)
            {
                texts[number as usize / 8] |= 1 << (number % 8);
            }
        }
        Ok(counts.into_iter().map(|count| count > 0).collect())
    }
}

fn count_words(
    inverted: &InvertedIndexReader,
    word: &str,
    is_prefix: bool,
    counts: &mut [u32],
    should_stop: &dyn Fn() -> bool,
) -> std::io::Result<()> {
    // No byte of UTF-8 is 0xff, and no word has a 0.
    let end = [word.as_bytes(), &[if is_prefix { 0xff } else { 0 }]].concat();
    let mut terms = inverted.terms().range().ge(word).lt(end).into_stream()?;
    while terms.advance() && !should_stop() {
        let mut postings =
            inverted.read_postings_from_terminfo(terms.value(), IndexRecordOption::WithFreqs)?;
        while postings.doc() != TERMINATED {
            counts[postings.doc() as usize] += postings.term_freq();
            postings.advance();
        }
    }
    Ok(())
}

/// `postings` are those of the words with the rising `numbers`.
fn count_phrase(
    phrase: &Phrase,
    numbers: &[usize],
    mut postings: Vec<SegmentPostings>,
    counts: &mut [u32],
    should_stop: &dyn Fn() -> bool,
) {
    let mut positions = vec![Vec::new(); numbers.len()];
    let mut document = 0;
    while document != TERMINATED && !should_stop() {
        let seek = |target: DocId, word: &mut SegmentPostings| {
            if word.doc() < target { word.seek(target) } else { word.doc() }
        };
        let furthest = postings.iter_mut().fold(document, seek);
        if furthest != document {
            document = furthest;
            continue;
        }
        postings.iter_mut().zip(&mut positions).for_each(|(word, positions)| word.positions(positions));
        let of_word = |word: usize| &positions[numbers.partition_point(|&number| number < word)][..];
        counts[document as usize] = phrase.occurrences(of_word).len() as u32;
        document += 1;
    }
}

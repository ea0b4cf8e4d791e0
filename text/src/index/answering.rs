//! Finding and scoring the texts of an index that match a question.

use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, InvertedIndexReader, TERMINATED, Term};
use warcstore_common::Result;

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

    /// The score of each text by its number, which is 0 for one that does not match.
    pub fn scores(&self, question: &Question, corpus: &Corpus) -> Result<Vec<f32>> {
        guarded(&self.store, || {
            let mut by_number = Vec::new();
            by_number.try_reserve_exact(self.next_number() as usize).map_err(std::io::Error::other)?;
            by_number.resize(self.next_number() as usize, 0.0);
            for segment in &self.segments {
                let scores = vec![0.0; segment.reader.max_doc() as usize];
                let mut answer = Answer { segment, fields: &self.fields, question, corpus, scores };
                let matches = answer.matches(&question.condition)?;
                for document in (0..segment.reader.max_doc()).filter(|&document| matches[document as usize]) {
                    if let Some(number) =
                        segment.numbers.first(document).filter(|_| !segment.reader.is_deleted(document))
                    {
                        by_number[number as usize] = LEAST_SCORE + answer.scores[document as usize];
                    }
                }
            }
            Ok(by_number)
        })
    }
}

/// The work on one segment.
struct Answer<'a> {
    segment: &'a Segment,
    fields: &'a Fields,
    question: &'a Question,
    corpus: &'a Corpus,
    scores: Vec<f32>,
}

impl Answer<'_> {
    /// Whether each document meets a condition. Its phrases are added to the scores on the way.
    fn matches(&mut self, condition: &Condition) -> tantivy::Result<Vec<bool>> {
        let (parts, needs_all) = match condition {
            Condition::Has(phrase) => return self.has(&self.question.phrases[*phrase]),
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

    fn has(&mut self, phrase: &Phrase) -> tantivy::Result<Vec<bool>> {
        let reader = &self.segment.reader;
        let field = self.fields.parts[phrase.part as usize];
        let inverted = reader.inverted_index(field)?;
        let mut counts = vec![0; self.scores.len()];
        let mut numbers: Vec<usize> = phrase.words().collect();
        if let [only] = numbers[..] {
            let word = &self.question.words[only];
            count_words(&inverted, &word.text, word.is_prefix, &mut counts)?;
        } else {
            numbers.sort_unstable();
            numbers.dedup();
            let open = |&number: &usize| {
                let term = Term::from_field_text(field, &self.question.words[number].text);
                inverted.read_postings(&term, IndexRecordOption::WithFreqsAndPositions)
            };
            if let Some(postings) = numbers.iter().map(open).collect::<std::io::Result<_>>()? {
                count_phrase(phrase, &numbers, postings, &mut counts);
            }
        }
        let score = self.corpus.scorer(self.question, phrase);
        let lengths = reader.get_fieldnorms_reader(field)?;
        for (document, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            self.scores[document] += score(count, lengths.fieldnorm(document as DocId));
        }
        Ok(counts.into_iter().map(|count| count > 0).collect())
    }
}

fn count_words(
    inverted: &InvertedIndexReader,
    word: &str,
    is_prefix: bool,
    counts: &mut [u32],
) -> std::io::Result<()> {
    // No byte of UTF-8 is 0xff, and no word has a 0.
    let end = [word.as_bytes(), &[if is_prefix { 0xff } else { 0 }]].concat();
    let mut terms = inverted.terms().range().ge(word).lt(end).into_stream()?;
    while terms.advance() {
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
fn count_phrase(phrase: &Phrase, numbers: &[usize], mut postings: Vec<SegmentPostings>, counts: &mut [u32]) {
    let mut positions = vec![Vec::new(); numbers.len()];
    let mut document = 0;
    while document != TERMINATED {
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

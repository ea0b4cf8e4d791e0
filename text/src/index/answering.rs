//! Finding and scoring the texts of an index that match a question.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use tantivy::columnar::ColumnValues;
use tantivy::schema::Field;
use tantivy::{DocId, TERMINATED, Term};
use warcstore_common::{Error, Result};

use super::folder::guarded;
use super::postings::{Cursor, Form};
use super::reader::{Segment, TextIndex};
use super::schema::{Fields, Kind, LENGTHS};
use super::scores::{Scores, TextSet};
use super::sparse::SparseScores;
use crate::question::{Condition, Part, Phrase, Question, Reach};
use crate::score::Corpus;

/// A search for a phrase asks whether to stop after this many documents.
const DOCUMENTS_BETWEEN_CHECKS: usize = 1024;
/// With fewer documents in all, starting threads takes longer than the work.
const DOCUMENTS_FOR_THREADS: u64 = 100_000;
const VALUES_AT_ONCE: usize = 1024;

type ShouldStop<'a> = &'a (dyn Fn() -> bool + Sync);

impl Fields {
    fn of_part(&self, part: Part, question: &Question) -> Field {
        if part == Part::Body && question.is_about_captions {
            self.captions
        } else {
            self.parts[part as usize]
        }
    }
}

impl TextIndex {
    /// Applies `work` to each segment, on all cores if that is worth it.
    fn map_segments<T: Send>(&self, work: impl Fn(&Segment) -> tantivy::Result<T> + Sync) -> Result<Vec<T>> {
        let work = |segment| guarded(&self.store, || work(segment));
        if self.documents() < DOCUMENTS_FOR_THREADS {
            self.segments.iter().map(work).collect()
        } else {
            self.segments.par_iter().map(work).collect()
        }
    }

    /// Adds this index's texts to a corpus. Scores that come from one corpus can be compared, whatever their index.
    ///
    /// Given the texts that are `visible`, it adds just those, so that no score depends on what the others say.
    pub fn add_to(&self, corpus: &mut Corpus, question: &Question, visible: Option<&TextSet>) -> Result<()> {
        let mut texts_with = vec![[0; 2]; question.words.len()];
        for census in self.map_segments(|segment| Census::of(segment, &self.fields, question, visible))? {
            corpus.texts += census.texts;
            for part in 0..Part::BOTH.len() {
                corpus.lengths[part] += census.lengths[part];
                for (sums, counts) in texts_with.iter_mut().zip(&census.texts_with) {
                    sums[part] += counts[part];
                }
            }
        }
        // Counting the texts that have a word in either part would take reading both. Nearly all have it in the commoner part.
        for (sum, [in_titles, in_bodies]) in corpus.texts_with.iter_mut().zip(texts_with) {
            *sum += in_titles.max(in_bodies);
        }
        Ok(())
    }

    /// Finds the texts that match, and given a corpus, scores them. `keeps_phrases` also notes which texts have each phrase, for
    /// [`Scores::of_together`]. `should_stop` is asked often, and ends it with [`Error::Interrupted`].
    pub fn scores(
        &self,
        question: &Question,
        corpus: Option<&Corpus>,
        keeps_phrases: bool,
        should_stop: ShouldStop<'_>,
    ) -> Result<Scores> {
        let count = self.next_number() as usize;
        let kept_phrases = if keeps_phrases { question.phrases.len() } else { 0 };
        let answers = self.map_segments(|segment| {
            let answer = Answer {
                segment,
                fields: &self.fields,
                question,
                forms: segment.forms_of(&question.words, &self.fields)?,
                corpus,
                scores: SparseScores::new(segment.reader.max_doc() as usize),
                documents_with: vec![FixedBitSet::new(); kept_phrases],
                with_plain: None,
                should_stop,
            };
            answer.finish(count)
        });
        if should_stop() {
            return Err(Error::Interrupted);
        }
        let mut all = Scores {
            matching: TextSet::with_capacity(count),
            promising: TextSet::with_capacity(count),
            of_texts: SparseScores::new(count),
            texts_with: vec![TextSet::with_capacity(count); kept_phrases],
        };
        for found in answers? {
            all.matching.union_with(&found.matching);
            for (texts, found) in all.texts_with.iter_mut().zip(found.texts_with) {
                texts.extend(found.into_iter().map(|number| number as usize));
            }
            for (number, score) in found.scores {
                all.of_texts.add(number as usize, score);
            }
        }
        for texts in all.texts_with.iter().chain([&all.matching]) {
            all.promising.union_with(texts);
        }
        Ok(all)
    }
}

/// Shows each of some documents with its value in a column. To read many values at once is far quicker than one by one.
fn each_value(column: &dyn ColumnValues, documents: &FixedBitSet, mut visit: impl FnMut(usize, u64)) {
    let mut documents = documents.ones().map(|document| document as DocId);
    let mut values = [0; VALUES_AT_ONCE];
    loop {
        let some: Vec<DocId> = documents.by_ref().take(VALUES_AT_ONCE).collect();
        if some.is_empty() {
            return;
        }
        column.get_vals(&some, &mut values[..some.len()]);
        for (&document, &value) in some.iter().zip(&values) {
            visit(document as usize, value);
        }
    }
}

/// What one segment adds to a corpus.
struct Census {
    texts: u64,
    lengths: [u64; 2],
    /// For each word, how many texts have it in each part.
    texts_with: Vec<[u64; 2]>,
}

impl Census {
    fn of(
        segment: &Segment,
        fields: &Fields,
        question: &Question,
        visible: Option<&TextSet>,
    ) -> tantivy::Result<Census> {
        let reader = &segment.reader;
        let prose = fields.term_of(Kind::Prose);
        let mut census = Census { texts: 0, lengths: [0; 2], texts_with: vec![[0; 2]; question.words.len()] };
        let mut counted = None;
        if let Some(visible) = visible {
            let mut documents = segment.no_documents();
            each_value(&*segment.numbers, &segment.documents_with(&prose)?, |document, number| {
                documents.set(document, visible.contains(number as usize));
            });
            census.texts = documents.count_ones(..) as u64;
            for (sum, name) in census.lengths.iter_mut().zip(LENGTHS) {
                let lengths = reader.fast_fields().u64(name)?.values;
                each_value(&*lengths, &documents, |_, length| *sum += length);
            }
            counted = Some(documents);
        } else {
            census.texts = reader.inverted_index(fields.kind)?.doc_freq(&prose)?.into();
            for (sum, field) in census.lengths.iter_mut().zip(fields.parts) {
                *sum = reader.inverted_index(field)?.total_num_tokens();
            }
        }

        let forms = segment.forms_of(&question.words, fields)?;
        for ((word, forms), counts) in question.words.iter().zip(&forms).zip(&mut census.texts_with) {
            for (count, part) in counts.iter_mut().zip(Part::BOTH) {
                let field = fields.of_part(part, question);
                if word.reach == Reach::Itself && counted.is_none() {
                    *count = reader
                        .inverted_index(field)?
                        .doc_freq(&Term::from_field_text(field, &word.text))?
                        .into();
                } else if word.reach != Reach::Prefix {
                    let mut having = segment.no_documents();
                    segment.each_occurrence(field, word, forms, &|| false, |document, _| {
                        having.insert(document as usize)
                    })?;
                    *count = having.intersection_count(counted.as_ref().unwrap_or(&having)) as u64;
                }
            }
        }
        Ok(census)
    }
}

/// What one segment says, by the numbers of its texts.
struct Found {
    matching: TextSet,
    scores: Vec<(u32, f32)>,
    texts_with: Vec<Vec<u32>>,
}

/// The work on one segment.
struct Answer<'a> {
    segment: &'a Segment,
    fields: &'a Fields,
    question: &'a Question,
    /// Those of each word of the question.
    forms: Vec<Vec<Form>>,
    corpus: Option<&'a Corpus>,
    /// That of each document, if there is a corpus.
    scores: SparseScores,
    /// Those with each phrase, if phrases are kept.
    documents_with: Vec<FixedBitSet>,
    with_plain: Option<FixedBitSet>,
    should_stop: ShouldStop<'a>,
}

impl Answer<'_> {
    /// `count` is above the number of every text.
    fn finish(mut self, count: usize) -> tantivy::Result<Found> {
        let question = self.question;
        let segment = self.segment;
        let mut matching = self.matches(&question.condition)?;
        // What has none of the phrases may be no text at all.
        if question.is_about_captions || question.holds(&|_| false) {
            let kind = if question.is_about_captions { Kind::Illustrated } else { Kind::Prose };
            matching.intersect_with(&segment.documents_with(&self.fields.term_of(kind))?);
        }
        if self.corpus.is_some() {
            for &phrase in &question.bonuses {
                self.has(phrase)?;
            }
        }

        let number_of = |document: usize| segment.numbers.get_val(document as DocId) as u32;
        let mut found =
            Found { matching: TextSet::with_capacity(count), scores: Vec::new(), texts_with: Vec::new() };
        let mut scored = matching.clone();
        for documents in &self.documents_with {
            scored.union_with(documents);
            found.texts_with.push(documents.ones().map(number_of).collect());
        }
        if self.corpus.is_some() {
            found.scores.reserve(scored.count_ones(..));
        }
        each_value(&*segment.numbers, &scored, |document, number| {
            if segment.reader.is_deleted(document as DocId) {
                return;
            }
            if matching.contains(document) {
                found.matching.insert(number as usize);
            }
            if self.corpus.is_some() {
                found.scores.push((number as u32, self.scores.get(document)));
            }
        });
        Ok(found)
    }

    /// The documents that meet a condition. Its phrases are added to the scores on the way.
    fn matches(&mut self, condition: &Condition) -> tantivy::Result<FixedBitSet> {
        let mut documents = self.segment.no_documents();
        match condition {
            Condition::Has(phrase) => documents = self.has(*phrase)?,
            Condition::HasPlain => match &self.with_plain {
                Some(known) => documents.clone_from(known),
                None => {
                    for &phrase in &self.question.plain {
                        documents.union_with(&self.has(phrase)?);
                    }
                    self.with_plain = Some(documents.clone());
                }
            },
            Condition::Not(inner) => {
                documents = self.matches(inner)?;
                documents.toggle_range(..);
            }
            Condition::All(all) => {
                documents.insert_range(..);
                for one in all {
                    documents.intersect_with(&self.matches(one)?);
                }
            }
            Condition::Any(any) => {
                for one in any {
                    documents.union_with(&self.matches(one)?);
                }
            }
        }
        Ok(documents)
    }

    fn has(&mut self, phrase_number: usize) -> tantivy::Result<FixedBitSet> {
        if (self.should_stop)() {
            return Err(std::io::Error::from(std::io::ErrorKind::Interrupted).into());
        }
        let segment = self.segment;
        let phrase = &self.question.phrases[phrase_number];
        let field = self.fields.of_part(phrase.part, self.question);
        let mut documents = segment.no_documents();
        let scoring = match self.corpus {
            Some(corpus) => {
                Some((corpus.scorer(self.question, phrase), segment.reader.get_fieldnorms_reader(field)?))
            }
            None => None,
        };
        let scores = &mut self.scores;
        let mut add = |document: DocId, count: u32| {
            documents.insert(document as usize);
            if let Some((score, lengths)) = &scoring {
                scores.add(document as usize, score(count, lengths.fieldnorm(document)));
            }
        };
        let mut numbers: Vec<usize> = phrase.words().collect();
        if let [only] = numbers[..] {
            let word = &self.question.words[only];
            let forms = &self.forms[only];
            if word.reach == Reach::Itself {
                segment.each_occurrence(field, word, forms, self.should_stop, add)?;
            } else {
                // All the forms of a word count together.
                let mut counts = vec![0; segment.reader.max_doc() as usize];
                let mut having = segment.no_documents();
                segment.each_occurrence(field, word, forms, self.should_stop, |document, count| {
                    counts[document as usize] += count;
                    having.insert(document as usize);
                })?;
                having.ones().for_each(|document| add(document as DocId, counts[document]));
            }
        } else {
            numbers.sort_unstable();
            numbers.dedup();
            let cursors = numbers.iter().map(|&number| segment.cursor(field, &self.forms[number]));
            count_phrase(phrase, &numbers, cursors.collect::<tantivy::Result<_>>()?, self.should_stop, add);
        }
        if let Some(kept) = self.documents_with.get_mut(phrase_number) {
            kept.clone_from(&documents);
        }
        Ok(documents)
    }
}

/// Shows each document that has a phrase, and how often. `cursors` are those of the words with the rising `numbers`.
fn count_phrase(
    phrase: &Phrase,
    numbers: &[usize],
    mut cursors: Vec<Cursor<'_>>,
    should_stop: ShouldStop<'_>,
    mut visit: impl FnMut(DocId, u32),
) {
    let mut document = 0;
    for step in 0.. {
        let furthest = cursors.iter_mut().fold(document, |target, cursor| cursor.seek(target));
        if furthest == TERMINATED || (step % DOCUMENTS_BETWEEN_CHECKS == 0 && should_stop()) {
            return;
        }
        if furthest != document {
            document = furthest;
            continue;
        }
        cursors.iter_mut().for_each(|cursor| cursor.read_positions(document));
        let count = phrase.count(|word| &cursors[numbers.partition_point(|&number| number < word)].positions);
        if count > 0 {
            visit(document, count);
        }
        document += 1;
    }
}

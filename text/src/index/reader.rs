//! Looking up captures and texts in an index.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use tantivy::columnar::ColumnValues;
use tantivy::directory::OwnedBytes;
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{DocId, DocSet, SegmentReader, TERMINATED, TantivyDocument, Term};
use warcstore_common::Result;

use super::folder::{self, Coverage, guarded};
use super::schema::{FIRST_TEXT, Fields, Holding, LANGUAGE, Language, NUMBER, Name, schema};

/// A writer may delete a segment between the reading of the list and the opening of its files.
const OPEN_ATTEMPTS: usize = 8;

/// A store's text index as it was when it was opened.
pub struct TextIndex {
    pub(super) store: PathBuf,
    pub(super) fields: Fields,
    pub(super) segments: Vec<Segment>,
    coverage: Coverage,
    /// What [`TextIndex::holders_of`] has seen. A search asks about just those next, and so need not read the names of all holders.
    listed: RwLock<HashMap<Vec<u8>, (Holding, Language)>>,
}

pub(super) struct Segment {
    pub reader: SegmentReader,
    pub stored: StoreReader,
    pub numbers: Arc<dyn ColumnValues>,
    languages: Arc<dyn ColumnValues>,
}

impl Segment {
    fn open(segment: &tantivy::Segment) -> tantivy::Result<Segment> {
        let reader = SegmentReader::open(segment)?;
        let numbers = reader.fast_fields().u64(NUMBER)?.values;
        let languages = reader.fast_fields().u64(LANGUAGE)?.values;
        Ok(Segment { stored: reader.get_store_reader(4)?, reader, numbers, languages })
    }

    /// The holding of a holder, or that which stands for a text.
    fn holding(&self, document: DocId) -> (Holding, Language) {
        (Holding::of_code(self.numbers.get_val(document)), Language(self.languages.get_val(document) as u32))
    }

    /// The documents that have a term, and have not been deleted.
    pub fn having(&self, term: &Term) -> tantivy::Result<impl Iterator<Item = DocId> + use<'_>> {
        let mut postings =
            self.reader.inverted_index(term.field())?.read_postings(term, IndexRecordOption::Basic)?;
        let next = move || {
            let postings = postings.as_mut().filter(|postings| postings.doc() != TERMINATED)?;
            let document = postings.doc();
            postings.advance();
            Some(document)
        };
        Ok(std::iter::from_fn(next).filter(|&document| !self.reader.is_deleted(document)))
    }

    pub fn holder(&self, document: DocId, fields: &Fields) -> tantivy::Result<Vec<u8>> {
        let stored: TantivyDocument = self.stored.get(document)?;
        Ok(stored.get_first(fields.holder).and_then(|value| value.as_bytes()).unwrap_or_default().to_vec())
    }
}

impl TextIndex {
    /// Returns `None` if the store has no text index. Nothing is written, so the store may be read-only.
    pub fn open(store: &Path) -> Result<Option<TextIndex>> {
        let open = || {
            let index = folder::open(store)?;
            let metas = index.load_metas()?;
            let segments = metas.segments.iter().map(|meta| Segment::open(&index.segment(meta.clone())));
            let segments = segments.collect::<tantivy::Result<_>>()?;
            let coverage = folder::coverage(&metas)?;
            Ok(TextIndex {
                store: store.to_owned(),
                fields: schema().1,
                segments,
                coverage,
                listed: RwLock::default(),
            })
        };
        if !folder::has_index(store) {
            return Ok(None);
        }
        let early = (1..OPEN_ATTEMPTS).find_map(|_| guarded(store, open).ok());
        early.map_or_else(|| guarded(store, open), Ok).map(Some)
    }

    /// How far each file is indexed.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// How many texts and holders it has.
    pub fn documents(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.reader.num_docs())).sum()
    }

    /// A number above that of every text.
    pub fn next_number(&self) -> u64 {
        self.segments.iter().map(|segment| segment.numbers.max_value() + 1).fold(FIRST_TEXT, u64::max)
    }

    /// What is known of a capture, unless it has not been indexed.
    pub fn holding(&self, holder: &[u8]) -> Result<Option<(Holding, Language)>> {
        if let Some(&known) = self.listed.read().get(holder) {
            return Ok(Some(known));
        }
        self.look_up(&Term::from_field_bytes(self.fields.holder_name, &Name::of(&[holder]).0))
    }

    pub(super) fn text_of_body(&self, body: Name) -> Result<Option<(Holding, Language)>> {
        self.look_up(&Term::from_field_bytes(self.fields.body_name, &body.0))
    }

    fn look_up(&self, term: &Term) -> Result<Option<(Holding, Language)>> {
        guarded(&self.store, || {
            Ok(self.first_having(term)?.map(|(segment, document)| segment.holding(document)))
        })
    }

    /// The bytes that have been kept under a name, which must be this many.
    pub fn chunk(&self, name: u64, length: usize) -> Result<Option<OwnedBytes>> {
        guarded(&self.store, || {
            let found = self.first_having(&Term::from_field_u64(self.fields.chunk_name, name))?;
            let Some((segment, document)) = found else { return Ok(None) };
            // They are all that the document stores, and so they end it. tantivy would copy them out one by one.
            let stored = segment.stored.get_document_bytes(document)?;
            Ok(stored.len().checked_sub(length).map(|start| stored.slice(start..stored.len())))
        })
    }

    /// The names of all such chunks, and perhaps of some that have been deleted.
    pub fn chunk_names(&self) -> Result<Vec<u64>> {
        guarded(&self.store, || {
            let mut names = Vec::new();
            for segment in &self.segments {
                let inverted = segment.reader.inverted_index(self.fields.chunk_name)?;
                let mut terms = inverted.terms().stream()?;
                while terms.advance() {
                    names.extend(terms.key().try_into().ok().map(u64::from_be_bytes));
                }
            }
            Ok(names)
        })
    }

    fn first_having(&self, term: &Term) -> tantivy::Result<Option<(&Segment, DocId)>> {
        for segment in &self.segments {
            if let Some(document) = segment.having(term)?.next() {
                return Ok(Some((segment, document)));
            }
        }
        Ok(None)
    }

    /// Up to `limit` of the captures that have a holding.
    pub fn holders_of(&self, holding: Holding, limit: usize) -> Result<Vec<Vec<u8>>> {
        let term = Term::from_field_u64(self.fields.holds, holding.code());
        let mut holders = Vec::new();
        guarded(&self.store, || {
            for segment in &self.segments {
                for document in segment.having(&term)?.take(limit - holders.len()) {
                    let holder = segment.holder(document, &self.fields)?;
                    self.listed.write().insert(holder.clone(), segment.holding(document));
                    holders.push(holder);
                }
            }
            Ok(holders)
        })
    }

    /// How many captures have a holding.
    pub fn count_of(&self, holding: Holding) -> Result<u64> {
        let term = Term::from_field_u64(self.fields.holds, holding.code());
        guarded(&self.store, || {
            self.segments.iter().map(|segment| Ok(segment.having(&term)?.count() as u64)).sum()
        })
    }

    /// The title and the body of a text, if they were kept.
    pub fn kept_text(&self, number: u64) -> Result<Option<(Option<String>, String)>> {
        guarded(&self.store, || {
            let Some((segment, document)) =
                self.first_having(&Term::from_field_u64(self.fields.kept_number, number))?
            else {
                return Ok(None);
            };
            let stored: TantivyDocument = segment.stored.get(document)?;
            let part = |field| stored.get_first(field).and_then(|value| value.as_str()).map(str::to_owned);
            let [title, body] = self.fields.kept_parts.map(part);
            Ok(body.map(|body| (title, body)))
        })
    }

    /// Every word in the index's files, even those of texts that are deleted but not yet erased.
    pub fn words(&self) -> Result<Vec<String>> {
        guarded(&self.store, || {
            let mut words = Vec::new();
            let [title, body] = self.fields.parts;
            let fields = [title, body, self.fields.captions, self.fields.forms];
            for (segment, field) in
                self.segments.iter().flat_map(|segment| fields.map(|field| (segment, field)))
            {
                let inverted = segment.reader.inverted_index(field)?;
                let mut terms = inverted.terms().stream()?;
                while terms.advance() {
                    words.push(String::from_utf8_lossy(terms.key()).into_owned());
                }
            }
            Ok(words)
        })
    }
}

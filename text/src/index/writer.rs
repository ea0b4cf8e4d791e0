//! Adding to an index, and erasing from it. The caller holds the store's lock.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tantivy::indexer::NoMergePolicy;
use tantivy::{IndexWriter, TantivyDocument, Term};
use warcstore_common::{Error, Result};

use super::folder::{self, Coverage, failure, guarded};
use super::keeping::{check_index, delete_unused_files};
use super::reader::TextIndex;
use super::schema::{Holding, Language, Name};

/// The memory in which each of tantivy's threads builds a segment.
const THREAD_BYTES: usize = 96 << 20;
const MAX_THREADS: usize = 6;

/// What was found in a body.
pub enum Extracted<'a> {
    /// No text, as [`Holding::Nothing`] or [`Holding::Unreadable`].
    None(Holding),
    /// A text.
    Text {
        /// Its title.
        title: Option<&'a str>,
        /// Its body.
        body: &'a str,
        /// Its ISO 639-3 code.
        language: Option<&'a str>,
        /// Whether it is so slow to get that the index should keep it for snippets.
        is_kept: bool,
    },
}

/// What one thread has found in a body, or `None` if it has failed.
type BodyCell = OnceLock<Option<(Holding, Language)>>;

/// Adds to an index from many threads. Nothing lasts until it is committed.
pub struct TextWriter {
    writer: IndexWriter,
    committed: TextIndex,
    next_number: AtomicU64,
    /// The bodies that have come since the last commit.
    new_bodies: Mutex<HashMap<Name, Arc<BodyCell>>>,
    new_bytes: AtomicU64,
}

impl TextWriter {
    /// Opens a store's index, which must be sound.
    pub fn open(store: &Path, threads: usize) -> Result<TextWriter> {
        let committed = open_existing(store)?;
        let threads = threads.clamp(1, MAX_THREADS);
        delete_unused_files(store)?;
        let writer =
            guarded(store, || folder::open(store)?.writer_with_num_threads(threads, threads * THREAD_BYTES))?;
        let (new_bodies, new_bytes) = Default::default();
        Ok(TextWriter {
            writer,
            next_number: committed.next_number().into(),
            committed,
            new_bodies,
            new_bytes,
        })
    }

    /// Makes an empty index, unless the store has one that passes its checksums. Says whether it replaced a bad one.
    pub fn create_unless_sound(store: &Path) -> Result<bool> {
        let is_bad = folder::is_outdated(store) || check_index(store).is_err();
        if is_bad || !folder::has_index(store) {
            folder::create(store).map_err(|error| written(store, error))?;
        }
        Ok(is_bad)
    }

    /// The index as of the last commit.
    pub fn committed(&self) -> &TextIndex {
        &self.committed
    }

    /// How much text has been added since the last commit. That much may be waiting in memory.
    pub fn new_bytes(&self) -> u64 {
        self.new_bytes.load(Ordering::Relaxed)
    }

    /// Adds a capture with its body, which is extracted only if it is new. `body` names all that its text depends on.
    pub fn add<'a>(
        &self,
        holder: &[u8],
        body: Name,
        extract: impl FnOnce() -> Result<Extracted<'a>>,
    ) -> Result<()> {
        let cell = Arc::clone(self.new_bodies.lock().entry(body).or_default());
        let mut outcome = Ok(());
        let known = cell.get_or_init(|| {
            let find =
                || self.committed.text_of_body(body)?.map_or_else(|| self.add_text(body, extract()?), Ok);
            find().map_err(|error| outcome = Err(error)).ok()
        });
        outcome?;
        let (holding, language) = known.unwrap_or((Holding::Deferred, Language::default()));
        self.put_holder(holder, holding, language)
    }

    /// Adds a capture whose body is not at hand.
    pub fn add_without_text(&self, holder: &[u8], holding: Holding) -> Result<()> {
        self.put_holder(holder, holding, Language::default())
    }

    /// Takes out a capture, so that it can be added again.
    pub fn forget(&self, holder: &[u8]) {
        self.writer
            .delete_term(Term::from_field_bytes(self.committed.fields.holder_name, &Name::of(&[holder]).0));
    }

    fn put_holder(&self, holder: &[u8], holding: Holding, language: Language) -> Result<()> {
        let fields = &self.committed.fields;
        let mut document = TantivyDocument::new();
        document.add_bytes(fields.holder, holder);
        document.add_bytes(fields.holder_name, &Name::of(&[holder]).0);
        document.add_u64(fields.holds, holding.code());
        document.add_u64(fields.language, language.0);
        self.put(document)
    }

    fn add_text(&self, name: Name, extracted: Extracted<'_>) -> Result<(Holding, Language)> {
        let (title, body, language, is_kept) = match extracted {
            Extracted::None(holding) => return Ok((holding, Language::default())),
            Extracted::Text { title, body, language, is_kept } => {
                (title, body, Language::of(language), is_kept)
            }
        };
        let fields = &self.committed.fields;
        let mut document = TantivyDocument::new();
        for pair in [Some(fields.parts), is_kept.then_some(fields.kept_parts)].into_iter().flatten() {
            title.inspect(|title| document.add_text(pair[0], title));
            document.add_text(pair[1], body);
        }
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        document.add_u64(fields.number, number);
        document.add_u64(fields.language, language.0);
        document.add_bytes(fields.body_name, &name.0);
        self.new_bytes.fetch_add(body.len() as u64, Ordering::Relaxed);
        self.put(document).map(|()| (Holding::Text(number), language))
    }

    fn put(&self, document: TantivyDocument) -> Result<()> {
        self.writer.add_document(document).map(drop).map_err(|error| written(&self.committed.store, error))
    }

    /// Puts all that has been added on disk, with a note of the files that are now indexed in full.
    pub fn commit(&mut self, coverage: &Coverage) -> Result<()> {
        let commit = self.writer.prepare_commit().and_then(|mut commit| {
            commit.set_payload(&folder::payload(coverage));
            commit.commit()
        });
        commit.map_err(|error| written(&self.committed.store, error))?;
        (self.new_bodies, self.new_bytes) = Default::default();
        self.committed = open_existing(&self.committed.store)?;
        Ok(())
    }

    /// Waits for the merging of segments, which keeps searches quick.
    pub fn finish(self) -> Result<()> {
        self.writer.wait_merging_threads().map_err(|error| written(&self.committed.store, error))
    }

    /// Rewrites the index without the captures that are not kept, and without the texts that only they had.
    pub fn erase(
        mut self,
        coverage: &Coverage,
        mut is_kept: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<()> {
        self.writer.set_merge_policy(Box::new(NoMergePolicy));
        let index = &self.committed;
        let store = self.committed.store.clone();
        let mut is_held = vec![false; index.next_number() as usize];
        for segment in &index.segments {
            for document in segment.reader.doc_ids_alive() {
                let Some(code) = segment.holds.first(document) else { continue };
                let holder = guarded(&store, || segment.holder(document, &index.fields))?;
                match is_held.get_mut(code as usize) {
                    Some(is_held) if is_kept(&holder)? => *is_held = true,
                    _ => self.forget(&holder),
                }
            }
        }
        let numbers = index.segments.iter().flat_map(|segment| segment.numbers.values.iter());
        for number in numbers.filter(|&number| !is_held[number as usize]) {
            self.writer.delete_term(Term::from_field_u64(index.fields.number, number));
        }
        self.commit(coverage)?;
        let readers = self.committed.segments.iter().map(|segment| &segment.reader);
        let marked: Vec<_> =
            readers.filter(|reader| reader.has_deletes()).map(|reader| reader.segment_id()).collect();
        let merged = if marked.is_empty() { Ok(None) } else { self.writer.merge(&marked).wait() };
        merged.and_then(|_| self.writer.wait_merging_threads()).map_err(|error| written(&store, error))?;
        drop(self.committed);
        delete_unused_files(&store)
    }
}

fn open_existing(store: &Path) -> Result<TextIndex> {
    TextIndex::open(store)?.ok_or_else(|| failure(store, "it has been deleted"))
}

fn written(store: &Path, error: tantivy::TantivyError) -> Error {
    Error::storage(store, format!("its text index could not be written: {error}"))
}

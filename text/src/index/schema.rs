//! What an index holds. It has two kinds of document: a *text* for each distinct body, and a *holder* for each capture
//! that may have one. A holder names its text by number, so a page that never changes is indexed once.

use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::words::Words;

pub(super) const TOKENIZER: &str = "warcstore";
pub(super) const NUMBER: &str = "number";
pub(super) const HOLDS: &str = "holds";
pub(super) const LANGUAGE: &str = "language";

/// The numbers below this stand for the other kinds of [`Holding`].
pub(super) const FIRST_TEXT: u64 = 3;

/// What the index knows of a capture's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// It is not a page or a document, or has nothing in it.
    Nothing,
    /// It should have text, but none could be read.
    Unreadable,
    /// Its body could not be had, or may yet change, so each search must read it.
    Deferred,
    /// It has the text with this number.
    Text(u64),
}

impl Holding {
    pub(super) fn code(self) -> u64 {
        match self {
            Holding::Nothing => 0,
            Holding::Unreadable => 1,
            Holding::Deferred => 2,
            Holding::Text(number) => number,
        }
    }

    pub(super) fn of_code(code: u64) -> Holding {
        let others = [Holding::Nothing, Holding::Unreadable, Holding::Deferred];
        others.get(code as usize).copied().unwrap_or(Holding::Text(code))
    }
}

/// An ISO 639-3 code as a number, or 0 for none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Language(pub(super) u64);

impl Language {
    pub(super) fn of(code: Option<&str>) -> Language {
        Language(code.unwrap_or_default().bytes().fold(0, |number, byte| number << 8 | u64::from(byte)))
    }

    /// The code, if there is one.
    pub fn code(self) -> Option<String> {
        (self.0 > 0)
            .then(|| self.0.to_be_bytes().into_iter().filter(|&byte| byte > 0).map(char::from).collect())
    }
}

/// The hash by which a body or a holder is looked up. BLAKE3 is quick even where the processor has no SHA instructions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(pub(super) [u8; 16]);

impl Name {
    /// The name of these byte strings together.
    pub fn of(parts: &[&[u8]]) -> Name {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        let mut name = [0; 16];
        hasher.finalize_xof().fill(&mut name);
        Name(name)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// The title and the body of a text.
    pub parts: [Field; 2],
    /// The same again for a text that is slow to get from its body.
    pub kept_parts: [Field; 2],
    pub number: Field,
    pub body_name: Field,
    /// Both kinds of document have this.
    pub language: Field,
    pub holder: Field,
    pub holder_name: Field,
    pub holds: Field,
}

pub(super) fn schema() -> (Schema, Fields) {
    let indexing = TextFieldIndexing::default().set_tokenizer(TOKENIZER);
    let words = TextOptions::default()
        .set_indexing_options(indexing.set_index_option(IndexRecordOption::WithFreqsAndPositions));
    let mut builder = Schema::builder();
    let fields = Fields {
        parts: ["title", "body"].map(|name| builder.add_text_field(name, words.clone())),
        kept_parts: ["kept_title", "kept_body"].map(|name| builder.add_text_field(name, STORED)),
        number: builder.add_u64_field(NUMBER, INDEXED | FAST),
        body_name: builder.add_bytes_field("body_name", INDEXED),
        language: builder.add_u64_field(LANGUAGE, FAST),
        holder: builder.add_bytes_field("holder", STORED),
        holder_name: builder.add_bytes_field("holder_name", INDEXED),
        holds: builder.add_u64_field(HOLDS, INDEXED | FAST),
    };
    (builder.build(), fields)
}

/// Gives tantivy the same words that a reading finds.
#[derive(Clone)]
pub(super) struct WordTokenizer;

pub(super) struct WordStream<'a>(Words<'a>, Token);

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        WordStream(Words::of(text), Token::default())
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        self.1.position = self.1.position.wrapping_add(1);
        self.0.next_into(&mut self.1.text).is_some()
    }

    fn token(&self) -> &Token {
        &self.1
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.1
    }
}

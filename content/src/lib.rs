//! Extracting a body's MIME type, charset, text, links and language. The same input always gives the same result.
//!
//! Where a result has a `&'static str` as its error, that is the reason why the body gives no value.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod budget;
mod charset;
mod document;
mod html;
mod json;
mod language;
mod links;
mod long_numbers;
mod main_text;
pub mod markup;
mod office;
mod parsers;
mod selector;
mod sniff;

pub use budget::memory_of;
pub use charset::encoding_of;
pub use document::{Document, is_text, may_be_html};
pub use html::{ParsedHtml, Tag};
pub use json::JsonSelector;
pub use language::{
    LanguageGuess, common_crawl_code, guess_language, language_code_for, language_of, short_language_code,
};
pub use links::{Picture, links_of, name_of_picture, pictures_of};
pub use office::{OfficeText, START_BYTES, is_office, may_be_office, starts_as_document};
pub use parsers::{PARSERS, read_document};
pub use selector::CssSelector;
pub use sniff::detect_mime;

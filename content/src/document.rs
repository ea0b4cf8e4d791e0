//! A body as text, and what is parsed from that. Each step is taken at most once for a capture.

use std::io;
use std::sync::OnceLock;

use encoding_rs::Encoding;
use parking_lot::Mutex;
use scraper::Html;
use serde_json::Value;

use crate::budget::{Budget, MAX_NODES};
use crate::charset::encoding_of;
use crate::html::ParsedHtml;
use crate::long_numbers::with_long_numbers_quoted;
use crate::parsers::Parser;
use crate::selector::CssSelector;
use crate::sniff::{detect_mime, says_nothing};
use crate::{selector, sniff};

const NO_MAIN_TEXT: &str = "the page is too large or too deeply nested to find its main text";

/// How a text is parsed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Html,
    Css,
    Json,
    Plain,
    /// Scripts, XML and the like: text, but not prose.
    Other,
}

impl Syntax {
    /// The syntax of a MIME type, or `None` if it is not a text type.
    pub fn of(mime: &str) -> Option<Syntax> {
        let is_code = ["/xml", "+xml", "script"].iter().any(|end| mime.ends_with(end));
        Some(match mime {
            "text/html" | "application/xhtml+xml" => Syntax::Html,
            "text/css" => Syntax::Css,
            "text/plain" => Syntax::Plain,
            _ if mime.ends_with("json") => Syntax::Json,
            _ if mime.starts_with("text/") || (is_code && !mime.ends_with("postscript")) => Syntax::Other,
            _ => return None,
        })
    }
}

/// Whether a MIME type is a text type.
pub fn is_text(mime: &str) -> bool {
    Syntax::of(mime).is_some()
}

/// Whether a body of this declared type is worth reading in case it is a page.
pub fn may_be_html(mime: Option<&str>) -> bool {
    says_nothing(mime) || mime.and_then(Syntax::of) == Some(Syntax::Html)
}

/// A body that is text, with what has been parsed from it so far.
pub struct Document {
    /// The whole body, decoded.
    pub text: String,
    /// The encoding that it was in.
    pub encoding: &'static Encoding,
    pub(crate) syntax: Syntax,
    page: OnceLock<ParsedHtml>,
    tree: OnceLock<Result<Mutex<Html>, &'static str>>,
    json: OnceLock<Option<Value>>,
}

impl Document {
    /// Decodes a body to text. A body that is not text gives `None`, or an error if its type says that it is text.
    pub fn decode(
        body: &[u8],
        mime: Option<&str>,
        content_type: Option<&[u8]>,
        host: Option<&str>,
    ) -> Result<Option<Document>, &'static str> {
        let declared = mime.and_then(Syntax::of);
        let Some(syntax) = declared.or_else(|| Syntax::of(detect_mime(body).filter(|_| says_nothing(mime))?))
        else {
            return Ok(None);
        };
        let encoding = encoding_of(body, syntax == Syntax::Html, content_type, host);
        if encoding.is_ascii_compatible() && sniff::is_binary(body) {
            return Err("the body is declared as text, but is binary");
        }
        let text = encoding.decode_with_bom_removal(body).0.into_owned();
        let page = OnceLock::new();
        let tree = OnceLock::new();
        let json = OnceLock::new();
        Ok(Some(Document { text, encoding, syntax, page, tree, json }))
    }

    /// Its title, text and tags, if it is HTML.
    pub fn page(&self) -> Option<&ParsedHtml> {
        (self.syntax == Syntax::Html)
            .then(|| self.page.get_or_init(|| ParsedHtml::parse(self.text.as_bytes())))
    }

    /// The visible text of an HTML page, or all of a plain-text body.
    pub fn prose(&self) -> Option<&str> {
        if self.syntax == Syntax::Plain { Some(&self.text) } else { self.page().map(|page| &*page.text) }
    }

    /// Like [`Document::prose`], without a page's menus, headers and footers. The outer error is the system's.
    pub fn main_text(&self) -> io::Result<Result<Option<String>, &'static str>> {
        if self.syntax != Syntax::Html {
            return Ok(Ok(self.prose().map(str::to_owned)));
        }
        let text: Option<String> = Parser::MainText.read(self.text.as_bytes())?.flatten();
        Ok(text.map(Some).ok_or(NO_MAIN_TEXT))
    }

    /// The same as Markdown, in which the links of the page at `url` are absolute.
    pub fn markdown(&self, url: &str) -> io::Result<Result<Option<String>, &'static str>> {
        if self.syntax != Syntax::Html {
            return self.main_text();
        }
        let url = warcstore_format::browser_url(url).map(String::from).unwrap_or_default();
        let text: Option<String> =
            Parser::Markdown.read(format!("{url}\n{}", self.text).as_bytes())?.flatten();
        Ok(text.map(Some).ok_or(NO_MAIN_TEXT))
    }

    fn tree(&self) -> Result<&Mutex<Html>, &'static str> {
        self.tree
            .get_or_init(|| selector::tree_of(&self.text).map(Mutex::new))
            .as_ref()
            .map_err(|reason| *reason)
    }

    /// Up to `most` matches of a selector, if it is HTML.
    pub fn select(&self, selector: &CssSelector, most: usize) -> Result<Option<Vec<Value>>, &'static str> {
        if self.syntax != Syntax::Html {
            return Ok(None);
        }
        selector.matches(&self.tree()?.lock(), most, Budget::for_page(&self.text)).map(Some)
    }

    /// The body parsed as JSON. Any text is tried, because servers send JSON under many MIME types.
    pub(crate) fn json(&self) -> Result<Option<&Value>, &'static str> {
        // Every value but the first follows `,`, `[` or `{`, so counting those bytes gives an upper bound.
        let may_have_too_many = || self.text.bytes().filter(|byte| b",[{".contains(byte)).count() > MAX_NODES;
        let is_container = || self.text.trim_start().starts_with(['[', '{']);
        if self.text.len() > MAX_NODES && is_container() && may_have_too_many() {
            return Err("the body has too many values to parse as JSON");
        }
        match self.json.get_or_init(|| serde_json::from_str(&with_long_numbers_quoted(&self.text)).ok()) {
            None if self.syntax == Syntax::Json => Err("the body is declared as JSON, but is not"),
            json => Ok(json.as_ref()),
        }
    }
}

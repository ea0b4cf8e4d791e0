//! One pass over HTML that gathers its title, its text, and the tags that hold URLs or metadata.
//!
//! It uses the HTML standard's tokenizer but builds no tree, which makes it several times as fast as a full parser.

use std::convert::Infallible;
use std::ops::Range;

use html5gum::{Emitter, State, Tokenizer};

use crate::budget::{MAX_ATTRIBUTES_OF_TAG, MAX_TAG_PARTS, TOO_MANY_TAGS};

/// An anchor's text is cut to this length, because an unclosed anchor can stretch over a whole page.
const MAX_ANCHOR_TEXT_BYTES: usize = 1000;

/// The title, text, tags and styles of an HTML page.
#[derive(Default)]
pub struct ParsedHtml {
    /// The text of its first `title`.
    pub title: Option<String>,
    /// Its visible text, with a line for each block.
    pub text: String,
    /// The tags that can hold a URL or metadata, in order.
    pub tags: Vec<Tag>,
    /// The CSS of its `style` elements, and of each `style` attribute that could hold a URL.
    pub styles: Vec<String>,
    /// It has more tags or attributes than are kept, so `tags` has only the first.
    pub(crate) lacks_tags: bool,
}

/// A start tag.
#[derive(Default)]
pub struct Tag {
    /// Its name, in lower case.
    pub name: String,
    /// Its attributes' names and values.
    pub attributes: Vec<(String, String)>,
    /// For an anchor, its text, or else the `alt` of its image.
    pub text: String,
}

impl Tag {
    /// An attribute's value.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| &**value)
    }

    /// Whether an attribute has a value, in any letter case.
    pub fn has(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|found| found.trim().eq_ignore_ascii_case(value))
    }
}

impl ParsedHtml {
    pub(crate) fn parse(html: &[u8]) -> ParsedHtml {
        let mut reader = Gatherer::default();
        Tokenizer::new_with_emitter(html, &mut reader).for_each(drop);
        ParsedHtml { text: string_of(reader.text.trim_ascii_end()), ..reader.page }
    }

    /// The page itself, unless it has more tags than were kept.
    pub fn if_complete(&self) -> Result<Option<&ParsedHtml>, &'static str> {
        if self.lacks_tags { Err(TOO_MANY_TAGS) } else { Ok(Some(self)) }
    }

    /// The tags of one kind.
    pub fn tags_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Tag> {
        self.tags.iter().filter(move |tag| tag.name == name)
    }

    /// The content of the first `meta` tag with this name.
    pub fn meta(&self, name: &str) -> Result<Option<String>, &'static str> {
        let mut named = self.tags_named("meta").filter(|meta| meta.has("name", name));
        let content = named.find_map(|meta| meta.get("content"));
        if content.is_none() && self.lacks_tags { Err(TOO_MANY_TAGS) } else { Ok(content.map(as_shown)) }
    }
}

/// An attribute's value with its white space collapsed, as in a page's text.
pub(crate) fn as_shown(text: &str) -> String {
    let mut shown = Vec::new();
    push_collapsed(&mut shown, text.as_bytes());
    string_of(shown.trim_ascii_end())
}

/// The same for each line of a text, without the empty ones.
pub(crate) fn lines_as_shown(text: &str) -> String {
    text.lines().map(as_shown).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn string_of(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

/// Adds text with each run of white space as one space, and none at the start of a line.
fn push_collapsed(text: &mut Vec<u8>, more: &[u8]) {
    let mut is_after_space = text.last().is_none_or(u8::is_ascii_whitespace);
    text.reserve(more.len());
    for &byte in more {
        let is_space = byte <= b' ';
        if !(is_space && is_after_space) {
            text.push(byte.max(b' '));
        }
        is_after_space = is_space || ((0x80..0xc0).contains(&byte) && respell_last(text));
    }
}

/// If `text` ends in a no-break or thin space, makes that a plain space, and if in an invisible word-break mark, drops
/// it, because nobody types these in a search. Returns whether such a change left a space at the end.
fn respell_last(text: &mut Vec<u8>) -> bool {
    let (length, is_space) = match text[..] {
        [.., 0xc2, 0xa0] => (2, true),
        [.., 0xe2, 0x80, 0x80..=0x8a | 0xaf] | [.., 0xe2, 0x81, 0x9f] => (3, true),
        [.., 0xc2, 0xad] => (2, false),
        [.., 0xe2, 0x80, 0x8b] | [.., 0xe2, 0x81, 0xa0] | [.., 0xef, 0xbb, 0xbf] => (3, false),
        _ => return false,
    };
    text.truncate(text.len() - length);
    let was_after_space = text.last().is_none_or(u8::is_ascii_whitespace);
    text.extend((is_space && !was_after_space).then_some(b' '));
    is_space || was_after_space
}

#[rustfmt::skip]
fn is_block(name: &[u8]) -> bool {
    matches!(name,
        b"p" | b"div" | b"br" | b"li" | b"tr" | b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6" | b"ul"
        | b"ol" | b"dl" | b"dt" | b"dd" | b"pre" | b"table" | b"caption" | b"hr" | b"blockquote"
        | b"address" | b"article" | b"aside" | b"center" | b"details" | b"summary" | b"fieldset" | b"legend"
        | b"figure" | b"figcaption" | b"footer" | b"form" | b"header" | b"main" | b"nav" | b"option"
        | b"section" | b"textarea" | b"xmp")
}

#[rustfmt::skip]
fn is_kept(name: &[u8]) -> bool {
    matches!(name,
        b"a" | b"img" | b"link" | b"meta" | b"script" | b"base" | b"area" | b"form" | b"frame" | b"iframe"
        | b"source" | b"video" | b"audio" | b"track" | b"embed" | b"input" | b"bgsound" | b"object"
        | b"param" | b"image" | b"use")
}

/// Where the characters between tags go.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sink {
    #[default]
    Text,
    Title,
    Styles,
    Nowhere,
}

#[derive(Default)]
struct Gatherer {
    page: ParsedHtml,
    text: Vec<u8>,
    title: Vec<u8>,
    style: Vec<u8>,
    sink: Sink,
    /// How many `template` elements are open, whose text is not shown, and how many `svg`, which have their own titles.
    hidden_depth: usize,
    svg_depth: usize,
    /// The open anchor's index in `page.tags`, and where its text starts in `text`.
    anchor: Option<(usize, usize)>,
    /// The count of tags and attributes that is checked against [`MAX_TAG_PARTS`].
    tag_parts: usize,
    name: Vec<u8>,
    last_start_tag: Vec<u8>,
    is_end_tag: bool,
    is_self_closing: bool,
    /// The names and values of the current tag's attributes, end to end, and where each name is.
    attribute_bytes: Vec<u8>,
    attribute_names: Vec<Range<usize>>,
}

impl Gatherer {
    fn attributes(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let ends =
            self.attribute_names.iter().skip(1).map(|next| next.start).chain([self.attribute_bytes.len()]);
        let bytes = &self.attribute_bytes;
        self.attribute_names.iter().zip(ends).map(|(name, end)| (&bytes[name.clone()], &bytes[name.end..end]))
    }

    fn start_tag(&mut self) -> Option<State> {
        let mut styles = std::mem::take(&mut self.page.styles);
        let mut has_url = false;
        for (name, value) in self.attributes() {
            has_url |= matches!(name, b"background" | b"cite" | b"formaction");
            if name == b"style" && value.contains(&b'(') {
                styles.push(string_of(value));
            }
        }
        self.page.styles = styles;
        if self.name == b"a" {
            self.end_anchor();
        }
        let is_inert = self.name == b"base" && self.hidden_depth > 0;
        if (is_kept(&self.name) || has_url) && !is_inert && !self.attribute_names.is_empty() {
            self.keep_tag();
        }
        let (sink, state) = match &self.name[..] {
            b"title" | b"style" | b"script" if self.svg_depth > 0 && self.is_self_closing => return None,
            b"title" if self.svg_depth == 0 && self.page.title.is_none() => (Sink::Title, State::RcData),
            b"title" => (Sink::Nowhere, State::RcData),
            b"textarea" => (Sink::Text, State::RcData),
            b"style" => (Sink::Styles, State::RawText),
            // XHTML closes scripts like this, and then nothing else ends them.
            b"script" | b"iframe" if self.is_self_closing => return None,
            b"script" => (Sink::Nowhere, State::ScriptData),
            b"iframe" | b"noembed" => (Sink::Nowhere, State::RawText),
            b"xmp" => (Sink::Text, State::RawText),
            b"plaintext" => (Sink::Text, State::PlainText),
            name => {
                self.hidden_depth += usize::from(name == b"template");
                self.svg_depth += usize::from(name == b"svg" && !self.is_self_closing);
                return None;
            }
        };
        self.sink = sink;
        self.last_start_tag.clone_from(&self.name);
        Some(state)
    }

    fn keep_tag(&mut self) {
        self.tag_parts += 1 + self.attribute_names.len();
        self.page.lacks_tags |=
            self.tag_parts > MAX_TAG_PARTS || self.attribute_names.len() > MAX_ATTRIBUTES_OF_TAG;
        if self.page.lacks_tags {
            return;
        } else if self.name == b"a" {
            self.anchor = Some((self.page.tags.len(), self.text.len()));
        }
        let attributes = self.attributes().map(|(name, value)| (string_of(name), string_of(value))).collect();
        let tag = Tag { name: string_of(&self.name), attributes, text: String::new() };
        if let (Some((anchor, _)), Some(alt)) = (self.anchor.filter(|_| tag.name == "img"), tag.get("alt")) {
            self.page.tags[anchor].text = as_shown(alt);
        }
        self.page.tags.push(tag);
    }

    fn end_tag(&mut self) {
        self.end_raw_text();
        match &self.name[..] {
            b"a" => self.end_anchor(),
            b"template" => self.hidden_depth = self.hidden_depth.saturating_sub(1),
            b"svg" => self.svg_depth = self.svg_depth.saturating_sub(1),
            _ => {}
        }
    }

    fn end_raw_text(&mut self) {
        match std::mem::take(&mut self.sink) {
            Sink::Title => self.page.title = Some(string_of(self.title.trim_ascii_end())),
            Sink::Styles => self.page.styles.push(string_of(&std::mem::take(&mut self.style))),
            _ => {}
        }
    }

    fn end_anchor(&mut self) {
        let Some((anchor, start)) = self.anchor.take() else { return };
        let text = self.text.get(start..).unwrap_or_default().trim_ascii();
        if !text.is_empty() {
            let text = string_of(text);
            self.page.tags[anchor].text =
                text[..text.floor_char_boundary(MAX_ANCHOR_TEXT_BYTES)].replace('\n', " ");
        }
    }

    fn start_any_tag(&mut self, is_end_tag: bool) {
        (self.is_end_tag, self.is_self_closing) = (is_end_tag, false);
        self.name.clear();
        self.attribute_bytes.clear();
        self.attribute_names.clear();
    }
}

impl Emitter for &mut Gatherer {
    type Token = Infallible;

    fn emit_string(&mut self, characters: &[u8]) {
        match self.sink {
            Sink::Text if self.hidden_depth == 0 => push_collapsed(&mut self.text, characters),
            Sink::Title => push_collapsed(&mut self.title, characters),
            Sink::Styles => self.style.extend_from_slice(characters),
            _ => {}
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        if is_block(&self.name) {
            match self.text.last_mut() {
                Some(last) if last.is_ascii_whitespace() => *last = b'\n',
                Some(_) => self.text.push(b'\n'),
                None => {}
            }
        } else if matches!(&self.name[..], b"td" | b"th" | b"button") {
            push_collapsed(&mut self.text, b" ");
        }
        if !self.is_end_tag {
            return self.start_tag();
        }
        self.end_tag();
        None
    }

    fn emit_eof(&mut self) {
        self.end_raw_text();
        self.end_anchor();
    }

    fn init_start_tag(&mut self) {
        self.start_any_tag(false);
    }

    fn init_end_tag(&mut self) {
        self.start_any_tag(true);
    }

    fn push_tag_name(&mut self, characters: &[u8]) {
        self.name.extend_from_slice(characters);
    }

    fn set_self_closing(&mut self) {
        self.is_self_closing = true;
    }

    fn init_attribute(&mut self) {
        self.attribute_names.push(self.attribute_bytes.len()..self.attribute_bytes.len());
    }

    fn push_attribute_name(&mut self, characters: &[u8]) {
        self.attribute_bytes.extend_from_slice(characters);
        if let Some(name) = self.attribute_names.last_mut() {
            name.end = self.attribute_bytes.len();
        }
    }

    fn push_attribute_value(&mut self, characters: &[u8]) {
        self.attribute_bytes.extend_from_slice(characters);
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.is_end_tag && self.name == self.last_start_tag
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    // Comments, doctypes and parse errors add nothing to a page.
    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_error(&mut self, _: html5gum::Error) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}

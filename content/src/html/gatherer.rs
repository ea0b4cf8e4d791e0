//! Taking what the tokenizer finds.

use std::convert::Infallible;
use std::ops::Range;

use html5gum::{Emitter, State, Tokenizer};

use super::elements::{Attributes, Elements};
use super::spacing::{Gap, as_shown, push_collapsed, push_gap, push_lines, string_of};
use super::{ParsedHtml, Tag};
use crate::budget::{MAX_ATTRIBUTES_OF_TAG, MAX_TAG_PARTS};

/// An anchor's text is cut to this length, because an unclosed anchor can stretch over a whole page.
const MAX_ANCHOR_TEXT_BYTES: usize = 1000;
/// A larger style sheet is not read for the gaps between words.
const MAX_SHEET_BYTES: usize = 1 << 20;

#[rustfmt::skip]
fn is_kept(name: &[u8]) -> bool {
    matches!(name,
        b"a" | b"img" | b"link" | b"meta" | b"script" | b"base" | b"area" | b"form" | b"frame" | b"iframe"
        | b"source" | b"video" | b"audio" | b"track" | b"embed" | b"input" | b"bgsound" | b"object"
        | b"param" | b"image" | b"use")
}

/// The names and values of a tag's attributes, given their bytes end to end and where each name is.
fn attributes_of<'a>(
    bytes: &'a [u8],
    names: &'a [Range<usize>],
) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let ends = names.iter().skip(1).map(|next| next.start).chain([bytes.len()]);
    names.iter().zip(ends).map(|(name, end)| (&bytes[name.clone()], &bytes[name.end..end]))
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

/// What one pass has found, and what it says about the need for another.
#[derive(Default)]
pub(super) struct Findings {
    pub page: ParsedHtml,
    /// The CSS of its `style` elements.
    pub sheets: Vec<String>,
    /// How much text is shown even where scripts run.
    pub shown_bytes: usize,
    pub hidden_bytes: usize,
    pub has_tag_within_word: bool,
}

/// The last link or label, and where its text has ended, if it has.
#[derive(Default)]
struct LastControl {
    target: Vec<u8>,
    is_open: bool,
    end: Option<usize>,
}

#[derive(Default)]
pub(super) struct Gatherer {
    found: Findings,
    elements: Elements,
    last_control: LastControl,
    is_after_tag: bool,
    text: Vec<u8>,
    title: Vec<u8>,
    style: Vec<u8>,
    sink: Sink,
    /// How many `template` elements are open, and how many `svg`, which have their own titles.
    template_depth: usize,
    svg_depth: usize,
    /// The open anchor's index in `page.tags`, and its text, whether that is hidden or not.
    anchor: Option<usize>,
    anchor_text: Vec<u8>,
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
    pub fn read(html: &[u8], elements: Elements) -> Findings {
        let mut gatherer = Gatherer { elements, ..Gatherer::default() };
        Tokenizer::new_with_emitter(html, &mut gatherer).for_each(drop);
        gatherer.found.page.text = string_of(gatherer.text.trim_ascii_end());
        gatherer.found
    }

    fn push_text(&mut self, characters: &[u8]) {
        let showing = self.elements.showing();
        if showing.is_aside {
            return;
        }
        if self.anchor.is_some() && self.anchor_text.len() <= MAX_ANCHOR_TEXT_BYTES {
            push_collapsed(&mut self.anchor_text, characters);
        }
        if self.elements.is_hiding() {
            self.found.hidden_bytes += characters.trim_ascii().len();
            return;
        }
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        if std::mem::take(&mut self.is_after_tag) && self.text.last().is_some_and(is_letter) {
            self.found.has_tag_within_word |= characters.first().is_some_and(is_letter);
        }
        if !showing.is_in_noscript {
            self.found.shown_bytes += characters.trim_ascii().len();
        }
        if showing.keeps_lines {
            push_lines(&mut self.text, characters)
        } else {
            push_collapsed(&mut self.text, characters)
        }
    }

    /// Follows the present tag, and gives the gap that it makes in the text.
    fn gap_of_tag(&mut self) -> Gap {
        let is_control = matches!(&self.name[..], b"a" | b"label");
        if self.is_end_tag {
            if is_control && std::mem::take(&mut self.last_control.is_open) {
                self.last_control.end = Some(self.text.len());
            }
            return self.elements.end(&self.name);
        }
        let all = || attributes_of(&self.attribute_bytes, &self.attribute_names);
        // Only in SVG, and in the XHTML that closes scripts like this, does a slash end an element.
        let is_empty = self.is_self_closing
            && (self.svg_depth > 0 || matches!(&self.name[..], b"svg" | b"title" | b"script" | b"iframe"));
        let gap = self.elements.start(&self.name, &Attributes::of(all()), is_empty);
        if !is_control {
            return gap;
        }
        // Menus put links side by side, and leave the gaps to a style sheet that lies elsewhere.
        let target = all().find(|(name, _)| *name == b"href").map(|(_, target)| target);
        let last = &mut self.last_control;
        last.is_open = target.is_some() || self.name == b"label";
        let is_same_link = target.is_some_and(|target| {
            target.len() > 1 && target == last.target && !target.starts_with(b"javascript")
        });
        let is_beside_other = last.is_open && last.end == Some(self.text.len()) && !is_same_link;
        target.unwrap_or_default().clone_into(&mut last.target);
        if is_beside_other { gap.max(Gap::Word) } else { gap }
    }

    fn start_tag(&mut self) -> Option<State> {
        let mut styles = std::mem::take(&mut self.found.page.styles);
        let mut has_url = false;
        for (name, value) in attributes_of(&self.attribute_bytes, &self.attribute_names) {
            has_url |= matches!(name, b"background" | b"cite" | b"formaction");
            if name == b"style" && value.contains(&b'(') {
                styles.push(string_of(value));
            }
        }
        self.found.page.styles = styles;
        if self.name == b"a" {
            self.end_anchor();
        }
        let is_inert = self.name == b"base" && self.template_depth > 0;
        if (is_kept(&self.name) || has_url) && !is_inert && !self.attribute_names.is_empty() {
            self.keep_tag();
        }
        let (sink, state) = match &self.name[..] {
            b"style" if self.svg_depth > 0 && self.is_self_closing => return None,
            // XHTML closes them like this, and then nothing else ends them.
            b"title" | b"script" | b"iframe" if self.is_self_closing => return None,
            b"title" if self.svg_depth == 0 && self.found.page.title.is_none() => {
                (Sink::Title, State::RcData)
            }
            b"title" => (Sink::Nowhere, State::RcData),
            b"textarea" => (Sink::Text, State::RcData),
            b"style" => (Sink::Styles, State::RawText),
            b"script" => (Sink::Nowhere, State::ScriptData),
            b"iframe" | b"noembed" => (Sink::Nowhere, State::RawText),
            b"xmp" => (Sink::Text, State::RawText),
            b"plaintext" => (Sink::Text, State::PlainText),
            name => {
                self.template_depth += usize::from(name == b"template");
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
        self.found.page.lacks_tags |=
            self.tag_parts > MAX_TAG_PARTS || self.attribute_names.len() > MAX_ATTRIBUTES_OF_TAG;
        if self.found.page.lacks_tags {
            return;
        } else if self.name == b"a" {
            self.anchor = Some(self.found.page.tags.len());
            self.anchor_text.clear();
        }
        let attributes = attributes_of(&self.attribute_bytes, &self.attribute_names)
            .map(|(name, value)| (string_of(name), string_of(value)))
            .collect();
        let tag = Tag { name: string_of(&self.name), attributes, text: String::new() };
        if tag.name == "img"
            && let (Some(anchor), Some(alt)) = (self.anchor, tag.get("alt"))
        {
            self.found.page.tags[anchor].text = as_shown(alt);
        }
        self.found.page.tags.push(tag);
    }

    fn end_tag(&mut self) {
        self.end_raw_text();
        match &self.name[..] {
            b"a" => self.end_anchor(),
            b"template" => self.template_depth = self.template_depth.saturating_sub(1),
            b"svg" => self.svg_depth = self.svg_depth.saturating_sub(1),
            _ => {}
        }
    }

    fn end_raw_text(&mut self) {
        match std::mem::take(&mut self.sink) {
            Sink::Title => self.found.page.title = Some(string_of(self.title.trim_ascii_end())),
            Sink::Styles => {
                let sheet = string_of(&std::mem::take(&mut self.style));
                if sheet.len() <= MAX_SHEET_BYTES {
                    self.found.sheets.push(sheet.clone());
                }
                self.found.page.styles.push(sheet);
            }
            _ => {}
        }
    }

    fn end_anchor(&mut self) {
        let Some(anchor) = self.anchor.take() else { return };
        let text = self.anchor_text.trim_ascii();
        if !text.is_empty() {
            let text = string_of(text);
            self.found.page.tags[anchor].text =
                text[..text.floor_char_boundary(MAX_ANCHOR_TEXT_BYTES)].to_owned();
        }
    }

    fn start_any_tag(&mut self, is_end_tag: bool) {
        self.is_end_tag = is_end_tag;
        self.is_self_closing = false;
        self.name.clear();
        self.attribute_bytes.clear();
        self.attribute_names.clear();
    }
}

impl Emitter for &mut Gatherer {
    type Token = Infallible;

    fn emit_string(&mut self, characters: &[u8]) {
        match self.sink {
            Sink::Text => self.push_text(characters),
            Sink::Title => push_collapsed(&mut self.title, characters),
            Sink::Styles => self.style.extend_from_slice(characters),
            Sink::Nowhere => {}
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let gap = self.gap_of_tag();
        push_gap(&mut self.text, gap);
        push_gap(&mut self.anchor_text, gap.min(Gap::Word));
        self.is_after_tag = true;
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

//! One pass over HTML that gathers its title, its text, and the tags that hold URLs or metadata.
//!
//! It uses the HTML standard's tokenizer but builds no tree, which makes it several times as fast as a full parser.

mod elements;
mod gatherer;
mod spacing;
mod styles;

pub(crate) use spacing::{as_shown, lines_as_shown};

use crate::budget::TOO_MANY_TAGS;
use elements::Elements;
use gatherer::Gatherer;
use styles::Sheet;

/// A page that shows no more bytes of text than this, such as "Loading…", may be waiting for its script.
const NOTICE_BYTES: usize = 50;
/// It is taken to be, if it hides this many.
const WAITING_BYTES: usize = 200;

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
        let first = Gatherer::read(html, Elements::new(Sheet::default(), false));
        let is_waiting = match first.shown_bytes {
            0 => first.hidden_bytes > 0,
            shown => shown <= NOTICE_BYTES && first.hidden_bytes >= WAITING_BYTES,
        };
        // Style sheets are slow to read, and matter only where nothing but a tag stands between two letters.
        let sheet = if first.has_tag_within_word { Sheet::of(&first.sheets) } else { Sheet::default() };
        if is_waiting || !sheet.is_empty() {
            return Gatherer::read(html, Elements::new(sheet, is_waiting)).page;
        }
        first.page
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

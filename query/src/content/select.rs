//! CSS selections, which need a page's whole tree.

use html5ever::tendril::TendrilSink;
use scraper::{ElementRef, Html, HtmlTreeSink, Selector};
use serde_json::Value;
use warcstore_format::{Error, Result};

use super::Page;

/// Building a tree takes time in the square of its depth. Browsers stop nesting at about 500.
const MAX_DEPTH: usize = 5000;
/// The depth is checked after each stretch of this size.
const STRETCH_BYTES: usize = 32 << 10;

/// A selector, and what to take from each element that it matches.
pub(crate) struct Selection {
    selector: Selector,
    part: Part,
    /// The steps from the page to the value, as lineage output shows them.
    pub steps: Vec<String>,
}

enum Part {
    Text,
    Html,
    Attribute(String),
}

impl Selection {
    /// Reads a selector, which may end in `::text`, `::html` or `::attr(name)`.
    pub fn parse(text: &str) -> Result<Selection> {
        let (selector, suffix) = text.trim().rsplit_once("::").unwrap_or((text.trim(), ""));
        let attribute = suffix.strip_prefix("attr(").and_then(|name| name.strip_suffix(')'));
        let (selector, part, steps) = match (suffix, attribute) {
            (_, Some(name)) => {
                (selector, Part::Attribute(name.trim().to_ascii_lowercase()), vec!["attributes", name])
            }
            ("html", _) => (selector, Part::Html, vec![]),
            ("text", _) => (selector, Part::Text, vec!["text"]),
            _ => (text, Part::Text, vec!["text"]),
        };
        let invalid = |_| {
            let help = "write one such as h1, div.post::html or a::attr(href)";
            Error::InvalidArgument(format!("{text:?} is not a CSS selector: {help}"))
        };
        let steps = [selector].into_iter().chain(steps).map(str::to_owned).collect();
        Ok(Selection { selector: Selector::parse(selector).map_err(invalid)?, part, steps })
    }

    pub fn matches(&self, tree: &Html, most: usize) -> Vec<Value> {
        let value_of = |element: ElementRef<'_>| match &self.part {
            Part::Html => Some(element.html()),
            Part::Attribute(name) => element.attr(name).map(str::to_owned),
            Part::Text if ["script", "style", "title"].contains(&element.value().name()) => {
                Some(element.text().collect::<String>().trim().to_owned())
            }
            Part::Text => Some(Page::parse(element.inner_html().as_bytes()).text),
        };
        tree.root_element()
            .descendent_elements()
            .filter(|element| self.selector.matches(element))
            .filter_map(value_of)
            .take(most)
            .map(Value::from)
            .collect()
    }
}

/// The page's tree, unless it is too deep.
pub(super) fn tree_of(mut html: &str) -> Option<Html> {
    let mut options = html5ever::ParseOpts::default();
    // No script runs, so what is in `noscript` counts as elements.
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    while !html.is_empty() {
        let (stretch, rest) = html.split_at(html.floor_char_boundary(STRETCH_BYTES));
        parser.process(stretch.into());
        html = rest;
        let built = parser.tokenizer.sink.sink.0.borrow();
        if built.tree.nodes().next_back().is_some_and(|last| last.ancestors().nth(MAX_DEPTH).is_some()) {
            return None;
        }
    }
    Some(parser.finish())
}

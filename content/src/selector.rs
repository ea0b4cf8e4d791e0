//! CSS selections, which need a page's whole tree.

use html5ever::tendril::TendrilSink;
use scraper::{ElementRef, Html, HtmlTreeSink, Selector};
use serde_json::Value;
use warcstore_format::{Error, Result};

use crate::budget::{Budget, MAX_NODES};
use crate::html::ParsedHtml;

/// The deepest nesting allowed, since building a tree takes time quadratic in its depth. Browsers stop at about 500.
const MAX_DEPTH: usize = 5000;
/// The tree is checked after each stretch of this size. A browser opens every unclosed `font` or `b` again in
/// each later paragraph, so a few bytes can add thousands of nodes.
const STRETCH_BYTES: usize = 128;

/// A selector, and what to take from each element that it matches.
pub struct CssSelector {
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

impl CssSelector {
    /// Reads a selector, which may end in `::text`, `::html` or `::attr(name)`.
    pub fn parse(text: &str) -> Result<CssSelector> {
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
        Ok(CssSelector { selector: Selector::parse(selector).map_err(invalid)?, part, steps })
    }

    pub(crate) fn matches(
        &self,
        tree: &Html,
        most: usize,
        mut budget: Budget,
    ) -> Result<Vec<Value>, &'static str> {
        let value_of = |element: ElementRef<'_>| {
            let source = match &self.part {
                Part::Html => element.html(),
                Part::Attribute(name) => element.attr(name)?.to_owned(),
                Part::Text if is_raw_text(element) => element.text().collect::<String>().trim().to_owned(),
                Part::Text => element.inner_html(),
            };
            let is_markup = matches!(self.part, Part::Text) && !is_raw_text(element);
            let shown =
                |source: String| if is_markup { ParsedHtml::parse(source.as_bytes()).text } else { source };
            Some(budget.spend(source.len()).map(|()| shown(source).into()))
        };
        let elements = tree.root_element().descendent_elements();
        elements.filter(|element| self.selector.matches(element)).filter_map(value_of).take(most).collect()
    }
}

fn is_raw_text(element: ElementRef<'_>) -> bool {
    ["script", "style", "title"].contains(&element.value().name())
}

/// The page's tree, unless it is too deep or too large.
pub(crate) fn tree_of(mut html: &str) -> Result<Html, &'static str> {
    let mut options = html5ever::ParseOpts::default();
    // No script runs, so what is in `noscript` counts as elements.
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    let mut budget = Budget::for_page(html);
    let most_parts = MAX_NODES.min(50_000 + html.len());
    let mut nodes = 0;
    let mut parts = 0;
    while !html.is_empty() {
        let (stretch, rest) = html.split_at(html.floor_char_boundary(STRETCH_BYTES));
        parser.process(stretch.into());
        html = rest;
        let built = parser.tokenizer.sink.sink.0.borrow();
        let all = built.tree.nodes();
        let added = all.len() - std::mem::replace(&mut nodes, all.len());
        for (index, node) in all.rev().take(added).enumerate() {
            if index == 0 && node.ancestors().nth(MAX_DEPTH).is_some() {
                return Err("the page's elements are nested too deeply for a selector");
            }
            let attributes = node.value().as_element().map_or(&[][..], |element| &element.attrs);
            budget.spend(attributes.iter().map(|(_, value)| value.len()).sum())?;
            parts += 1 + attributes.len();
        }
        if parts > most_parts {
            return Err("the page has too many elements for a selector");
        }
    }
    Ok(parser.finish())
}

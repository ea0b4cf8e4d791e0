//! The text of a page without its menus, headers and footers, as Mozilla's Readability chooses it.

use std::io;

use dom_smoothie::Readability;
use scraper::Html;
use warcstore_common::{contained, isolated};

use crate::html::ParsedHtml;
use crate::office::ALLOWANCE;

/// Readability's time grows with both the size and the depth of a tree. Up to these it needs no process of its own.
const TAME_NODES: usize = 20_000;
const TAME_DEPTH: usize = 48;

pub(crate) fn is_tame(tree: &Html) -> bool {
    let mut nodes = tree.tree.nodes();
    nodes.len() <= TAME_NODES
        && nodes.all(|node| node.has_children() || node.ancestors().nth(TAME_DEPTH).is_none())
}

/// The main text, which is empty if nothing stands out. Returns `None` if the page is too much to work through.
pub(crate) fn of(html: &str, is_tame: bool) -> io::Result<Option<Vec<u8>>> {
    let work = || {
        let article = Readability::new(html, None, None).and_then(|mut page| page.parse());
        article
            .map(|article| ParsedHtml::parse(article.content.as_bytes()).text)
            .unwrap_or_default()
            .into_bytes()
    };
    if is_tame { Ok(contained(work)) } else { isolated(ALLOWANCE, work) }
}

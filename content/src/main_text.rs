//! The text of a page without its menus, headers and footers, as Mozilla's Readability chooses it. That is made for reading, and
//! so keeps what stands beside an article's own words, such as captions. Those are taken out first.

use std::sync::LazyLock;

use dom_smoothie::{Article, Config, Readability, TextMode};
use regex::Regex;

use crate::html::ParsedHtml;
use crate::selector::tree_of;

/// A page with more tags is first checked for its size and depth, since the time for its main text grows with both.
const FEW_TAGS: usize = 20_000;
/// An element with more bytes of text may be the article itself, whatever it is called.
const ASIDE_BYTES: usize = 700;
/// The words in classes by which sites name what is no part of the text.
#[rustfmt::skip]
const ASIDE_WORDS: [&str; 25] = [
    "caption", "credit", "credits", "copyright", "byline", "dateline", "timestamp", "submitted", "breadcrumb", "breadcrumbs", "share",
    "sharing", "social", "related", "newsletter", "subscribe", "signup", "promo", "advert", "advertisement", "tags", "disclaimer",
    "gallery", "slideshow", "bio",
];

fn names_an_aside(class: &str) -> bool {
    let mut words = class.split(|letter: char| !letter.is_ascii_alphabetic());
    words.any(|word| ASIDE_WORDS.iter().any(|aside| word.eq_ignore_ascii_case(aside)))
}

fn visible_length(text: &str) -> usize {
    text.split_whitespace().map(str::len).sum()
}

fn drop_asides(page: &Readability) {
    page.doc.select("script, style, svg, figcaption, button, rt, rp").remove();
    let whole = visible_length(&page.doc.select("body").text());
    for element in page.doc.select("body [class]").nodes() {
        // Syntax highlighters and sentences have such classes too, so only what stands by itself goes.
        let is_in_sentence =
            || element.ancestors_it(Some(3)).any(|outer| outer.has_name("p") || outer.has_name("pre"));
        if element.attr("class").is_some_and(|class| names_an_aside(&class))
            && !is_in_sentence()
            && visible_length(&element.text()) < ASIDE_BYTES.min(whole / 3)
        {
            element.remove_from_parent();
        }
    }
    // A paragraph that is hardly more than a link to another article is a teaser.
    for paragraph in page.doc.select("p:has(a[href])").iter() {
        let linked = paragraph.select("a[href]").text();
        let is_headline = linked.split_whitespace().count() >= 4;
        if is_headline && visible_length(&linked) * 5 >= visible_length(&paragraph.text()) * 4 {
            paragraph.remove();
        }
    }
}

/// The main text, which is empty if nothing stands out. Returns `None` if the page is too much to work through.
pub(crate) fn parse(html: &str) -> Option<String> {
    let article = article_of(html, None, TextMode::Raw)?;
    Some(article.map(|article| ParsedHtml::parse(article.content.as_bytes()).text).unwrap_or_default())
}

/// The same as Markdown, below the page's headline.
pub(crate) fn markdown(html: &str, url: &str) -> Option<String> {
    let url = Some(url).filter(|url| url.contains("://"));
    let Some(article) = article_of(html, url, TextMode::Markdown)? else { return Some(String::new()) };
    let text = article.text_content.trim();
    let headline = article.title.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() || headline.is_empty() {
        return Some(text.to_owned());
    }
    let mut escaped = String::new();
    for letter in headline.chars() {
        escaped.extend("\\`*_[]<|~".contains(letter).then_some('\\'));
        escaped.push(letter);
    }
    // Readability may have kept the headline, as a heading of the second level.
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let body = if first_line.trim_start_matches('#').trim() == escaped { rest.trim_start() } else { text };
    Some(format!("# {escaped}\n\n{body}"))
}

/// What Readability finds, if anything. Returns `None` if the page is too much to work through.
fn article_of(html: &str, url: Option<&str>, text_mode: TextMode) -> Option<Option<Article>> {
    // These are half of a modern page, and the tree's parser reads them slowly.
    static UNSHOWN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?is-u:<!-{2,}>|<!--(?u:.)*?-->|<script[\s>](?u:.)*?</script\s*>|<style[\s>](?u:.)*?</style\s*>)").ok()
    });
    let html = &*UNSHOWN.as_ref().map_or(html.into(), |unshown| unshown.replace_all(html, ""));
    if html.matches('<').count() > FEW_TAGS {
        tree_of(html).ok()?;
    }
    let config = Config { disable_json_ld: true, text_mode, ..Config::default() };
    let article = Readability::new(html, url, Some(config)).and_then(|mut page| {
        drop_asides(&page);
        page.parse()
    });
    Some(article.ok())
}

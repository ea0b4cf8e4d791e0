//! Finding the URLs in HTML and CSS. Link extraction and replay share these rules.

mod css;

use std::ops::Range;

pub use css::{CssUrl, css_urls};

/// How a page refers to another resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The reader may follow it.
    Link,
    /// A page shown within the page.
    Frame,
    /// A style sheet.
    Style,
    /// A script.
    Script,
    /// An image or other media.
    Media,
    /// A `srcset`: several images.
    MediaSet,
}

impl Role {
    /// The role of an attribute, if it holds a URL. Names are in lower case, and `value_of` gives the element's
    /// other attributes.
    pub fn of<'a>(
        element: &str,
        attribute: &str,
        value_of: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<Role> {
        let has = |name: &str, words: &[&str]| {
            let mut given = value_of(name).unwrap_or_default().split_ascii_whitespace();
            given.any(|word| words.iter().any(|known| word.eq_ignore_ascii_case(known)))
        };
        let is_related = |words: &[&str]| has("rel", words);
        Some(match (element, attribute) {
            ("link", "href") if is_related(&["stylesheet"]) => Role::Style,
            ("link", "href") if is_related(&["icon", "apple-touch-icon", "preload", "modulepreload"]) => {
                Role::Media
            }
            ("a" | "area" | "link", "href")
            | ("a", "xlink:href")
            | ("form", "action")
            | ("button" | "input", "formaction")
            | ("blockquote" | "q" | "ins" | "del", "cite") => Role::Link,
            // Flash and the media players of its time.
            ("param", "value") if has("name", &["movie", "src", "filename", "url"]) => Role::Media,
            ("frame" | "iframe", "src") => Role::Frame,
            ("script", "src") => Role::Script,
            ("img" | "source", "srcset") | ("link", "imagesrcset") => Role::MediaSet,
            ("img" | "source" | "video" | "audio" | "track" | "embed" | "input" | "bgsound", "src")
            | ("image", "src")
            | ("video", "poster")
            | ("object", "data")
            | ("image" | "use" | "feimage", "href" | "xlink:href")
            | (_, "background") => Role::Media,
            _ => return Role::of(element, lazily_set_by(element, attribute)?, value_of),
        })
    }
}

/// The attribute that a script fills from this one, such as `src` from `data-src`, once the element scrolls into view.
pub fn lazily_set_by(element: &str, attribute: &str) -> Option<&'static str> {
    let set = match attribute.strip_prefix("data-")? {
        "src" | "lazy-src" | "original" | "lazy" => "src",
        "srcset" | "lazy-srcset" => "srcset",
        _ => return None,
    };
    ["img", "source", "iframe"].contains(&element).then_some(set)
}

/// Where the URLs are in a `srcset`. A URL may hold commas, and ends only at white space.
pub fn srcset_urls(srcset: &str) -> Vec<Range<usize>> {
    let mut urls = Vec::new();
    let mut at = 0;
    let find = |from: usize, test: fn(char) -> bool| srcset[from..].find(test).map(|found| from + found);
    while let Some(start) = find(at, |c| c != ',' && !c.is_ascii_whitespace()) {
        let end = find(start, |c| c.is_ascii_whitespace()).unwrap_or(srcset.len());
        let url = srcset[start..end].trim_end_matches(',');
        urls.push(start..start + url.len());
        at = if start + url.len() < end { end } else { find(end, |c| c == ',').unwrap_or(srcset.len()) };
    }
    urls
}

/// Where the URL is in a refresh instruction such as `5; url=/next`.
pub fn refresh_url(content: &str) -> Option<Range<usize>> {
    let mut rest = content[content.find([';', ','])? + 1..].trim_start();
    if let Some(value) = rest.get(..3).filter(|name| name.eq_ignore_ascii_case("url")).map(|_| &rest[3..]) {
        rest = value.trim_start().strip_prefix('=').map_or(rest, str::trim_start);
    }
    let rest = rest.trim_start_matches(['"', '\'']);
    let start = content.len() - rest.len();
    let length = rest.trim_end().trim_end_matches(['"', '\'']).len();
    (length > 0).then_some(start..start + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_found_where_a_browser_finds_them() {
        let srcset = "a.png, b,1.png 2x,c.png 100w ,";
        let found: Vec<_> = srcset_urls(srcset).into_iter().map(|url| &srcset[url]).collect();
        assert_eq!(found, ["a.png", "b,1.png", "c.png"]);

        for (content, url) in [("0; URL = '/é' ", Some("/é")), ("1,urls", Some("urls")), ("5", None)] {
            assert_eq!(refresh_url(content).map(|url| &content[url]), url);
        }
    }
}

//! Turning a page's URLs into paths within the archive.

use std::ops::Range;

use encoding_rs::Encoding;
use url::Url;
use warcstore_content::markup::{CssUrl, Role, css_urls, srcset_urls};

use super::Place;

/// The URLs of one page or style sheet.
pub struct Addresses {
    pub(super) place: Box<dyn Place>,
    /// The URL of the page itself.
    pub(super) own: Option<Url>,
    base: Option<Url>,
    has_declared_base: bool,
    /// The page's encoding. A crawling browser used it for query strings, so it is needed to find the captured URLs.
    pub(super) encoding: &'static Encoding,
}

impl Addresses {
    /// Those of the page at `url`.
    pub fn new(place: Box<dyn Place>, url: &str, encoding: &'static Encoding) -> Addresses {
        let base = warcstore_format::browser_url(url);
        Addresses { place, own: base.clone(), base, has_declared_base: false, encoding }
    }

    /// Only a page's first `base` counts.
    pub(super) fn declare_base(&mut self, url: &str) {
        if !std::mem::replace(&mut self.has_declared_base, true) {
            self.base = self.resolve(url).filter(|base| !base.cannot_be_a_base()).or(self.base.take());
        }
    }

    pub(super) fn resolve(&self, url: &str) -> Option<Url> {
        let options = Url::options().base_url(self.base.as_ref());
        options.encoding_override(Some(&|query| self.encoding.encode(query).0)).parse(url).ok()
    }

    pub(super) fn rewritten(&self, url: &str, role: Role) -> String {
        if role == Role::MediaSet {
            let change = |place: Range<usize>| (place.clone(), self.rewritten(&url[place], Role::Media));
            return spliced(url, srcset_urls(url).into_iter().map(change));
        }
        match self.resolve(url) {
            _ if url.trim_start().starts_with('#') || (role != Role::Link && url.trim().is_empty()) => {
                url.to_owned()
            }
            Some(whole) if whole.scheme() == "data" && role != Role::Link => url.to_owned(),
            Some(whole) if !["javascript", "about", "data"].contains(&whole.scheme()) => {
                self.place.path_of(&whole, role)
            }
            _ => "#".to_owned(),
        }
    }

    /// Whether the collection has a capture of a URL, or of the first one in a `srcset`.
    pub(super) fn holds(&self, urls: &str) -> bool {
        let first = srcset_urls(urls).into_iter().next().and_then(|place| self.resolve(&urls[place]));
        first.is_some_and(|url| self.place.holds(&url))
    }

    /// A style sheet with its URLs rewritten.
    pub fn in_css(&self, css: &str) -> String {
        // A URL that does not change keeps its CSS escapes. Without them it could end its string or `style` element.
        let changes = css_urls(css).into_iter().filter_map(|CssUrl { place, url, role }| {
            Some((place, self.rewritten(&url, role))).filter(|(_, new)| *new != url)
        });
        spliced(css, changes)
    }
}

fn spliced(text: &str, changes: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for (place, new) in changes {
        result.extend([&text[copied..place.start], &new]);
        copied = place.end;
    }
    result + &text[copied..]
}

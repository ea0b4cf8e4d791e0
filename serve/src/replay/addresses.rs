//! Turning a page's URLs into paths within the archive.

use std::ops::Range;

use encoding_rs::Encoding;
use url::Url;
use warcstore_format::Timestamp;
use warcstore_format::markup::{Role, css_urls, srcset_urls};
use warcstore_query::Capture;

use crate::collection::View;

pub(super) struct Addresses {
    view: View,
    time: Timestamp,
    base: Option<Url>,
    has_declared_base: bool,
    /// The page's own, in which the browser that was crawling sent its query strings.
    pub encoding: &'static Encoding,
}

impl Addresses {
    pub fn new(view: &View, capture: &Capture, encoding: &'static Encoding) -> Addresses {
        Addresses {
            view: view.clone(),
            time: capture.time(),
            base: Url::parse(&capture.url()).ok(),
            has_declared_base: false,
            encoding,
        }
    }

    /// Only a page's first `base` counts.
    pub fn declare_base(&mut self, url: &str) {
        if !std::mem::replace(&mut self.has_declared_base, true) {
            self.base = self.resolve(url).or(self.base.take());
        }
    }

    fn resolve(&self, url: &str) -> Option<Url> {
        Url::options()
            .base_url(self.base.as_ref())
            .encoding_override(Some(&|query| self.encoding.encode(query).0))
            .parse(url)
            .ok()
    }

    pub fn rewritten(&self, url: &str, role: Role) -> String {
        let modifier = match role {
            Role::MediaSet => {
                return spliced(url, srcset_urls(url).into_iter().map(|range| (range, Role::Media)), self);
            }
            Role::Link => "",
            Role::Frame => "if_",
            Role::Style => "cs_",
            Role::Script => "js_",
            Role::Media => "im_",
        };
        match self.resolve(url) {
            _ if url.trim_start().starts_with('#') => url.to_owned(),
            Some(whole) if whole.scheme() == "data" && role != Role::Link => url.to_owned(),
            Some(whole) if !["javascript", "about", "data"].contains(&whole.scheme()) => {
                self.view.path_of(format_args!("{}{modifier}", self.time), whole.as_str())
            }
            _ => "#".to_owned(),
        }
    }

    pub fn in_css(&self, css: &str) -> String {
        spliced(css, css_urls(css).into_iter(), self)
    }
}

fn spliced(text: &str, urls: impl Iterator<Item = (Range<usize>, Role)>, addresses: &Addresses) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for (url, role) in urls {
        result.extend([&text[copied..url.start], &addresses.rewritten(&text[url.clone()], role)]);
        copied = url.end;
    }
    result + &text[copied..]
}

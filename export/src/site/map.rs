//! Which file of a site stands for which URL.

use std::collections::HashMap;
use std::sync::Arc;

use url::{Position, Url};
use warcstore_content::markup::Role;
use warcstore_format::browser_url;
use warcstore_format::limits::MAX_REDIRECTS;
use warcstore_format::surt::surt;
use warcstore_query::Capture;
use xxhash_rust::xxh3::xxh3_128;

use super::pages::{self, escaped};
use crate::rewrite::{Place, Sandbox};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Page,
    Style,
    /// An SVG. Opened by itself it could load from the live web, so links lead to a page that shows it as a picture.
    Drawing,
    Other,
    /// A URL that has no content of its own.
    Redirect,
}

pub(super) struct Entry {
    /// From the top of the folder.
    pub path: String,
    pub kind: Kind,
    /// Where the URL redirects to.
    pub target: Option<Url>,
}

#[derive(Default)]
pub(super) struct SiteMap {
    entries: Vec<Entry>,
    by_spelling: HashMap<u128, usize>,
    /// For other spellings: the entry of that key which is nearest in time, and how near.
    by_key: HashMap<u128, (u64, usize)>,
}

/// What tells URLs of one key apart. A site is taken to be the same with and without TLS and `www.`.
pub(super) fn spelling_of(url: &Url) -> &str {
    let spelling = &url[Position::BeforeHost..Position::AfterQuery];
    spelling.strip_prefix("www.").unwrap_or(spelling)
}

impl SiteMap {
    pub fn insert(&mut self, capture: &Capture, entry: Entry, distance: u64) {
        let number = self.entries.len();
        self.entries.push(entry);
        self.by_spelling
            .extend(browser_url(&capture.url()).map(|url| (xxh3_128(spelling_of(&url).as_bytes()), number)));
        let nearest = self.by_key.entry(xxh3_128(capture.urlkey().as_bytes())).or_insert((distance, number));
        *nearest = (distance, number).min(*nearest);
    }

    pub fn entry_of(&self, url: &Url) -> Option<&Entry> {
        let by_key =
            || self.by_key.get(&xxh3_128(surt(url.as_str().as_bytes()).as_bytes())).map(|(_, number)| number);
        let number = self.by_spelling.get(&xxh3_128(spelling_of(url).as_bytes())).or_else(by_key)?;
        Some(&self.entries[*number])
    }

    /// The entry at the end of a URL's redirects. If those go round in a circle, it is the first with any content.
    fn shown_for(&self, url: &Url) -> Option<&Entry> {
        let mut entry = self.entry_of(url)?;
        let mut with_content = None;
        for _ in 0..=MAX_REDIRECTS {
            let Some(target) = &entry.target else { return Some(entry) };
            with_content = with_content.or((entry.kind != Kind::Redirect).then_some(entry));
            entry = self.entry_of(target)?;
        }
        with_content
    }

    pub fn shows_itself(&self, url: &Url) -> bool {
        self.entry_of(url).zip(self.shown_for(url)).is_some_and(|(own, shown)| own.path == shown.path)
    }
}

/// A file of the site, from which others are reached.
pub(super) struct InSite {
    pub map: Arc<SiteMap>,
    pub own_path: String,
}

impl InSite {
    fn way_to(&self, path: &str) -> String {
        let folders: Vec<&str> = self.own_path.split('/').take(self.own_path.matches('/').count()).collect();
        let names: Vec<&str> = path.split('/').collect();
        let shared = folders.iter().zip(&names).take_while(|(own, other)| own == other).count();
        "../".repeat(folders.len() - shared) + &escaped(&names[shared..].join("/"))
    }
}

impl Place for InSite {
    fn path_of(&self, url: &Url, role: Role) -> String {
        if role == Role::Link && ["mailto", "tel"].contains(&url.scheme()) {
            return format!("{}:{}", url.scheme(), escaped(url.path()));
        }
        let Some(entry) = self.map.shown_for(url) else {
            return format!("{}#{}", self.way_to(pages::NOT_HELD), escaped(&url[..Position::AfterQuery]));
        };
        let page = if entry.kind == Kind::Drawing && matches!(role, Role::Link | Role::Frame) {
            ".html"
        } else {
            ""
        };
        let fragment = url.fragment().map(|fragment| format!("#{}", escaped(fragment))).unwrap_or_default();
        format!("{}{page}{fragment}", self.way_to(&entry.path))
    }

    fn holds(&self, url: &Url) -> bool {
        self.map.shown_for(url).is_some()
    }

    fn notice_of_refresh(&self, path: &str, url: &str) -> String {
        pages::notice_of_refresh(path, url)
    }

    fn sandbox(&self) -> Option<Sandbox<'_>> {
        None
    }
}

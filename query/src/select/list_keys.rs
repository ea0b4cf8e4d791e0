//! Selecting by a list of addresses, and noticing which of them match nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use warcstore_format::surt::covers_hosts;
use warcstore_format::text::excerpt;
use warcstore_format::{Error, Problem, Result, is_crawlers_own};
use warcstore_input::UrlList;

use super::surt_range::{KEY_END, Match, SurtRange};

/// The keys that a list's entries cover.
pub(crate) struct ListKeys {
    list: Arc<UrlList>,
    /// In order. Unlike those of a [`SurtRange`], one may start with another.
    prefixes: Vec<Prefix>,
    /// How many entries name a host, and so select just its front page.
    bare_hosts: usize,
}

struct Prefix {
    text: String,
    entry: usize,
    /// The nearest one before it with which it starts.
    wider: Option<usize>,
    has_matched: AtomicBool,
}

impl ListKeys {
    /// `matching` is for the entries that have no wildcard.
    pub fn new(list: &Arc<UrlList>, matching: Option<Match>) -> Result<ListKeys> {
        let mut prefixes = Vec::<Prefix>::new();
        let mut bare_hosts = 0;
        for (entry, (line, url)) in list.entries().iter().enumerate() {
            let matching = if url.contains('*') { None } else { matching };
            let range = SurtRange::new(Some(url.as_bytes()), matching);
            let range = range
                .map_err(|error| Error::InvalidArgument(format!("{}, line {line}: {error}", list.name())))?;
            bare_hosts += usize::from(
                matching.is_none() && matches!(&range, SurtRange::Key(key) if key.ends_with(")/")),
            );
            let prefix = |text| Prefix { text, entry, wider: None, has_matched: false.into() };
            prefixes.extend(range.into_prefixes().into_iter().map(prefix));
        }
        prefixes.sort_unstable_by(|one, other| one.text.cmp(&other.text));
        for at in 1..prefixes.len() {
            let mut earlier = std::iter::successors(Some(at - 1), |&at| prefixes[at].wider);
            prefixes[at].wider = earlier.find(|&wider| prefixes[at].text.starts_with(&prefixes[wider].text));
        }
        Ok(ListKeys { list: Arc::clone(list), prefixes, bare_hosts })
    }

    pub fn range(&self) -> SurtRange {
        SurtRange::Prefixes(
            self.prefixes
                .iter()
                .filter(|prefix| prefix.wider.is_none())
                .map(|prefix| prefix.text.clone())
                .collect(),
        )
    }

    /// The prefixes that cover a key, the narrowest first.
    fn covering(&self, urlkey: &str) -> impl Iterator<Item = &Prefix> {
        let key = [urlkey, KEY_END].concat();
        let last = self.prefixes.partition_point(|prefix| prefix.text <= key).checked_sub(1);
        let around = std::iter::successors(last, |&at| self.prefixes[at].wider).map(|at| &self.prefixes[at]);
        around.filter(move |prefix| key.starts_with(&prefix.text))
    }

    fn entry_of(&self, prefix: &Prefix) -> &str {
        &self.list.entries()[prefix.entry].1
    }

    /// Whether an entry selects a crawler's own record with this key. One for a host or a domain does not.
    pub fn reaches_crawlers_own(&self, urlkey: &str) -> bool {
        self.covering(urlkey)
            .any(|prefix| !covers_hosts(&prefix.text) || is_crawlers_own(self.entry_of(prefix).as_bytes()))
    }

    /// The entry that names just this key, if there is one.
    pub fn spelling_of(&self, urlkey: &str) -> Option<&str> {
        self.covering(urlkey)
            .find(|prefix| prefix.text.ends_with(KEY_END))
            .map(|prefix| self.entry_of(prefix))
    }

    /// Notes that a capture with this key was selected.
    pub fn note_match(&self, urlkey: &str) {
        for prefix in self.covering(urlkey) {
            // Those that are wider still were marked along with it.
            if prefix.has_matched.swap(true, Ordering::Relaxed) {
                break;
            }
        }
    }

    /// What the user should know before the query runs.
    pub fn advice(&self) -> Option<String> {
        let name = self.list.name();
        let count = self.bare_hosts;
        (count * 2 > self.list.entries().len()).then(|| {
            format!("most entries of {name} select only a front page; for whole sites, add --match domain")
        })
    }

    /// What the user should know once every capture has been tried.
    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        let mut has_matched = vec![false; self.list.entries().len()];
        self.prefixes
            .iter()
            .for_each(|prefix| has_matched[prefix.entry] |= prefix.has_matched.load(Ordering::Relaxed));
        let unmatched: Vec<_> =
            self.list.entries().iter().zip(&has_matched).filter(|(_, has)| !**has).collect();
        let first = unmatched
            .iter()
            .take(3)
            .map(|((line, url), _)| format!("{} on line {line}", excerpt(url.as_bytes())));
        let count = unmatched.len();
        let all = has_matched.len();
        let first = first.collect::<Vec<_>>().join(", ");
        let reason = format!(
            "{count} of its {all} entries matched nothing: {first}{}",
            if count > 3 { " and others" } else { "" }
        );
        let reasons = (count > 0).then_some(reason).into_iter().chain(self.list.remark());
        reasons.map(|reason| Problem::new(self.list.name(), None, reason))
    }
}

//! The nodes at which a biased PageRank restarts.

use std::collections::HashMap;

use warcstore_format::surt::surt;
use warcstore_format::{Result, with_scheme};
use warcstore_input::UrlList;
use warcstore_query::Query;

use super::level::Level;

type Covers = Box<dyn Fn(&str) -> bool>;

pub(super) struct Bias {
    level: Level,
    /// The keys of the nodes that are listed, each with how many entries name it that have not yet matched.
    keys: HashMap<String, u64>,
    /// The entries that cover many nodes, each with whether it has matched.
    patterns: Vec<(Covers, bool)>,
}

impl Bias {
    pub fn new(list: &UrlList, level: Level) -> Result<Bias> {
        let mut keys = HashMap::new();
        let mut patterns = Vec::<(Covers, bool)>::new();
        for (_, url) in list.entries() {
            let bare = url.split_once("://").map_or(&**url, |(_, rest)| rest);
            if bare.starts_with("*.") || (level == Level::Page && url.ends_with('*')) {
                patterns.push((Box::new(Query::url(url).url_test()?), false));
            } else {
                let url =
                    String::from_utf8_lossy(&with_scheme(url.trim_end_matches('*').as_bytes())).into_owned();
                *keys.entry(level.node(&url).map_or(url, |(key, _)| key)).or_default() += 1;
            }
        }
        Ok(Bias { level, keys, patterns })
    }

    pub fn lists(&mut self, key: &str) -> bool {
        let mut is_listed = self.keys.get_mut(key).map(|unmatched| *unmatched = 0).is_some();
        if !self.patterns.is_empty() {
            let urlkey = if self.level == Level::Page { key.to_owned() } else { surt(key.as_bytes()) };
            for (_, has_matched) in self.patterns.iter_mut().filter(|(covers, _)| covers(&urlkey)) {
                (is_listed, *has_matched) = (true, true);
            }
        }
        is_listed
    }

    /// How many entries have named no node.
    pub fn unmatched(&self) -> u64 {
        self.keys.values().sum::<u64>()
            + self.patterns.iter().filter(|(_, has_matched)| !has_matched).count() as u64
    }
}

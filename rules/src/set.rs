//! Finding the most specific rule for a capture, among any number.

use std::sync::atomic::{AtomicUsize, Ordering};

use warcstore_format::is_crawlers_own;
use warcstore_format::surt::{covers_hosts, without_cache_busters, without_port};

use crate::age::Age;
use crate::rule::{Access, EXACT, Rule};

pub(crate) struct RuleSet {
    pub rules: Vec<Rule>,
    pub embargo: Option<Age>,
    /// In the order of their keys.
    nodes: Vec<Node>,
    /// How many nodes came before the last key that was looked up. Rows come in key order, so it often fits the next.
    last_place: AtomicUsize,
}

struct Node {
    key: Box<str>,
    /// The node with the longest key that this one's starts with.
    parent: Option<usize>,
    /// The numbers of its rules, most specific first, each with whether it wants the whole key.
    rules: Vec<(usize, bool)>,
}

/// The keys of the same page without its port, without the parameters that replay ignores, and without both.
pub(crate) fn plainer_keys(urlkey: &str) -> Vec<String> {
    let on_usual_port = without_port(urlkey);
    let plainest = on_usual_port.as_deref().and_then(without_cache_busters);
    [without_cache_busters(urlkey), on_usual_port, plainest].into_iter().flatten().collect()
}

/// How specific a rule's key is, whatever its port and its tracking parameters. Of two keys that differ in only those, the
/// one that has them is the more specific.
fn specificity(key: &str) -> (usize, bool) {
    plainer_keys(key).last().map_or((key.len(), false), |plainest| (plainest.len(), true))
}

/// A test of whether a rule is about a key, whoever the reader and whatever the time.
pub fn key_test(rule: &Rule) -> impl Fn(&str) -> bool + use<> {
    let set = RuleSet::new(vec![rule.clone()], None);
    move |urlkey| set.deciding(urlkey, false, |_| true).is_some()
}

impl RuleSet {
    pub fn new(rules: Vec<Rule>, embargo: Option<Age>) -> RuleSet {
        // A restriction of a page with a tracking parameter is one of the page.
        let restrictions = rules.iter().enumerate().filter(|(_, rule)| rule.access != Access::Allow);
        let pages = restrictions.flat_map(|(number, rule)| {
            rule.keys
                .iter()
                .filter_map(move |key| Some((without_cache_busters(key.strip_suffix(EXACT)?)?, number)))
        });
        let pages: Vec<(String, usize)> = pages.collect();
        let mut entries: Vec<_> = pages.iter().map(|(key, number)| (key.as_str(), *number, true)).collect();
        for (number, rule) in rules.iter().enumerate() {
            let entry = |key| match str::strip_suffix(key, EXACT) {
                Some(whole) => (whole, number, true),
                None => (key, number, false),
            };
            entries.extend(rule.keys.iter().map(String::as_str).map(entry));
        }
        entries.sort_by_key(|&(key, number, is_exact)| (key, !is_exact, rules[number].breadth()));
        let mut nodes = Vec::<Node>::new();
        let mut ancestors = Vec::<usize>::new();
        for alike in entries.chunk_by(|one, other| one.0 == other.0) {
            let key = alike[0].0;
            while ancestors.pop_if(|ancestor| !key.starts_with(&*nodes[*ancestor].key)).is_some() {}
            let rules = alike.iter().map(|&(_, number, is_exact)| (number, is_exact)).collect();
            nodes.push(Node { key: key.into(), parent: ancestors.last().copied(), rules });
            ancestors.push(nodes.len() - 1);
        }
        RuleSet { rules, embargo, nodes, last_place: AtomicUsize::new(0) }
    }

    /// The most specific rule about a key that applies. A stricter one about a plainer spelling of the key comes first,
    /// unless it is less specific.
    pub fn deciding(
        &self,
        urlkey: &str,
        is_own_record: bool,
        applies: impl Fn(&Rule) -> bool,
    ) -> Option<&Rule> {
        let find = |urlkey: &str| self.matching_keys(urlkey, is_own_record).find(|(_, rule)| applies(rule));
        let own = find(urlkey);
        let mut deciding = own.map(|(_, rule)| rule);
        for (key, rule) in plainer_keys(urlkey).iter().filter_map(|plainer| find(plainer)) {
            let is_stricter = rule.access > deciding.map_or(Access::Allow, |rule| rule.access);
            if is_stricter && own.is_none_or(|(own_key, _)| specificity(key) >= specificity(own_key)) {
                deciding = Some(rule);
            }
        }
        deciding
    }

    /// The keys under which a rule that `closes` covers every key, and no rule that `opens` could come before it.
    pub fn closed_prefixes(
        &self,
        closes: impl Fn(&Rule) -> bool,
        opens: impl Fn(&Rule) -> bool,
    ) -> Vec<&str> {
        let mut prefixes = Vec::new();
        for (place, node) in self.nodes.iter().enumerate() {
            let is_closed =
                node.rules.iter().any(|&(number, is_exact)| !is_exact && closes(&self.rules[number]));
            let below = self.nodes[place..].iter().take_while(|other| other.key.starts_with(&*node.key));
            if is_closed
                && !below.flat_map(|other| &other.rules).any(|&(number, _)| opens(&self.rules[number]))
            {
                prefixes.push(&*node.key);
            }
        }
        prefixes
    }

    /// The rules about a key, the most specific first. Those about hosts pass over a crawler's own record.
    pub fn matching<'a>(&'a self, urlkey: &str, is_own_record: bool) -> impl Iterator<Item = &'a Rule> {
        self.matching_keys(urlkey, is_own_record).map(|(_, rule)| rule)
    }

    /// The same, each with the key by which it matches.
    fn matching_keys<'a>(
        &'a self,
        urlkey: &str,
        is_own_record: bool,
    ) -> impl Iterator<Item = (&'a str, &'a Rule)> {
        // Every node whose key starts this one is the last node that sorts before it, or an ancestor of that.
        let nodes =
            std::iter::successors(self.place_of(urlkey).checked_sub(1), |&node| self.nodes[node].parent);
        let matching = nodes.map(|node| &self.nodes[node]).filter(move |node| urlkey.starts_with(&*node.key));
        matching.flat_map(move |node| {
            node.rules.iter().filter_map(move |&(number, is_exact)| {
                let rule = &self.rules[number];
                let is_covered = if is_exact {
                    node.key.len() == urlkey.len()
                } else {
                    !is_own_record || !covers_hosts(&node.key) || is_crawlers_own(rule.url.as_bytes())
                };
                is_covered.then_some((&*node.key, rule))
            })
        })
    }

    fn place_of(&self, urlkey: &str) -> usize {
        let is_before = |node: &Node| *node.key <= *urlkey;
        let last = self.last_place.load(Ordering::Relaxed);
        if self.nodes[..last].last().is_none_or(is_before) && !self.nodes.get(last).is_some_and(is_before) {
            return last;
        }
        let place = self.nodes.partition_point(is_before);
        self.last_place.store(place, Ordering::Relaxed);
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_key_that_matches_decides() {
        let word = |random: &mut fastrand::Rng| {
            (0..random.usize(..6)).map(|_| random.char('a'..='c')).collect::<String>()
        };
        let random = &mut fastrand::Rng::with_seed(1);
        for count in 0..60 {
            let keys: Vec<String> =
                (0..count).map(|_| word(random) + ["", EXACT][random.usize(..2)]).collect();
            let rule = |key: &String| Rule { keys: vec![key.clone()], ..Rule::default() };
            let set = RuleSet::new(keys.iter().map(rule).collect(), None);
            for urlkey in (0..200).map(|_| word(random)) {
                let expected = keys
                    .iter()
                    .filter(|key| format!("{urlkey}{EXACT}").starts_with(*key))
                    .max_by_key(|key| key.len());
                let found = set.matching(&urlkey, false).next();
                assert_eq!(found.map(|rule| &rule.keys[0]), expected, "{urlkey} among {keys:?}");
            }
        }
    }
}

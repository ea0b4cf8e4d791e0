//! Finding the parts of sites that look endless.

use std::collections::{HashMap, HashSet};

use warcstore_format::Result;
use warcstore_query::Source;
use xxhash_rust::xxh3::xxh3_64;

use super::{Fetch, FetchQuery};

/// A folder's name may come twice in a sound path, as in /en/news/en/.
const LOOPING_REPEATS: usize = 3;
/// A chain of pages of one pattern, each found on the last, is suspect from this length on.
const CHAIN_STEPS: u64 = 20;
/// This many URLs are suspect if they have few bodies between them, or many ways to combine parameters.
const MANY_URLS: u64 = 100;
const FEW_BODIES: usize = 5;
const MANY_COMBINATIONS: usize = 16;
/// When a host has this many patterns, those that have just one URL so far are forgotten.
const MAX_PATTERNS: usize = 100_000;

/// URLs of one pattern on one host that look endless.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trap {
    /// The host.
    pub host: String,
    /// The path, with `#` for a number and `*` for anything.
    pub pattern: String,
    /// How many different URLs have it.
    pub urls: u64,
    /// The size of their bodies.
    pub bytes: u64,
    /// Why it is suspect, in words.
    pub evidence: String,
    /// The URL that lies furthest from a seed.
    pub example: String,
}

#[derive(Default)]
struct Pattern {
    urls: u64,
    bytes: u64,
    last_url: u64,
    is_looping: bool,
    /// The URLs that were found on a page of the same pattern, and the least and the greatest depth among them.
    chained: Option<(u64, u64, u64)>,
    /// Hashes, of which only as many are kept as the thresholds need.
    bodies: HashSet<u64>,
    with_body: u64,
    combinations: HashSet<u64>,
    stopped: u64,
    deepest: (u64, String),
}

/// The pattern of a URL's path, and whether the path loops.
fn pattern_of(url: &str) -> (String, bool) {
    let rest = url.split_once("://").and_then(|(_, rest)| rest.split_once('/')).map_or("", |(_, rest)| rest);
    let (path, query) = rest.split_once('?').map_or((rest, ""), |(path, _)| (path, "?*"));
    let (path, query) = path.split_once(';').map_or((path, query), |(path, _)| (path, ";*"));
    let mut counts = HashMap::<&str, usize>::new();
    let names = path.split('/').filter(|name| name.contains(char::is_alphabetic));
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let looping =
        path.split('/').position(|name| counts.get(name).is_some_and(|&count| count >= LOOPING_REPEATS));
    let mut pattern = String::new();
    for name in path.split('/').take(looping.map_or(usize::MAX, |at| at + 1)) {
        pattern.push('/');
        for c in name.chars() {
            if !(c.is_ascii_digit() && pattern.ends_with('#')) {
                pattern.push(if c.is_ascii_digit() { '#' } else { c });
            }
        }
    }
    (pattern + if looping.is_some() { "/*" } else { query }, looping.is_some())
}

fn combination_of(url: &str) -> Option<u64> {
    let names =
        url.split_once('?')?.1.split('&').map(|parameter| parameter.split('=').next().unwrap_or_default());
    Some(names.fold(0, |sum, name| sum.wrapping_add(xxh3_64(name.as_bytes()))))
}

impl Pattern {
    fn add(&mut self, fetch: &Fetch, is_chained: bool) {
        let url = xxh3_64(fetch.url.as_bytes());
        let depth = fetch.depth();
        self.bytes = self.bytes.saturating_add(fetch.size.unwrap_or(0));
        if std::mem::replace(&mut self.last_url, url) == url {
            return;
        }
        self.urls += 1;
        self.stopped += u64::from(matches!(fetch.status, Some(-4002..=-4000)));
        if is_chained {
            let (count, least, greatest) = self.chained.unwrap_or((0, depth, depth));
            self.chained = Some((count + 1, least.min(depth), greatest.max(depth)));
        }
        if fetch.status == Some(200)
            && self.bodies.len() <= FEW_BODIES
            && let Some(digest) = &fetch.digest
        {
            self.bodies.insert(xxh3_64(digest.as_bytes()));
            self.with_body += 1;
        }
        if self.combinations.len() < MANY_COMBINATIONS {
            self.combinations.extend(combination_of(&fetch.url));
        }
        if depth >= self.deepest.0 {
            self.deepest = (depth, fetch.url.clone());
        }
    }

    fn evidence(&self) -> Vec<String> {
        let (chained, least, greatest) = self.chained.unwrap_or_default();
        let steps = (greatest - least).saturating_add(1);
        let bodies = self.bodies.len();
        let is_chain = chained >= CHAIN_STEPS && steps >= CHAIN_STEPS;
        let is_repetitive = self.with_body >= MANY_URLS && bodies <= FEW_BODIES;
        let is_combined = self.urls >= MANY_URLS && self.combinations.len() >= MANY_COMBINATIONS;
        let signs = [
            (self.is_looping && self.urls > 1)
                .then(|| format!("a folder's name comes {LOOPING_REPEATS} times or more in the path")),
            is_chain.then(|| format!("each leads to the next, for {steps} steps")),
            is_repetitive.then(|| {
                format!(
                    "{} have only {bodies} different {}",
                    self.with_body,
                    if bodies == 1 { "body" } else { "bodies" }
                )
            }),
            is_combined.then(|| format!("parameters are combined in {MANY_COMBINATIONS} ways or more")),
            (self.stopped >= CHAIN_STEPS)
                .then(|| format!("the crawler gave up on {} as too deep or worthless", self.stopped)),
        ];
        signs.into_iter().flatten().collect()
    }
}

/// Looks for traps among fetches, which must come in order of URL key.
#[derive(Default)]
pub struct TrapFinder {
    /// The start of the present host's keys.
    host_key: String,
    patterns: HashMap<String, Pattern>,
    traps: Vec<Trap>,
}

impl TrapFinder {
    /// Takes the next fetch.
    pub fn add(&mut self, fetch: &Fetch) {
        let Some((host_key, _)) = fetch.urlkey.split_once(')') else { return };
        if host_key != self.host_key {
            self.end_host();
            host_key.clone_into(&mut self.host_key);
        } else if self.patterns.len() >= MAX_PATTERNS {
            self.patterns.retain(|_, pattern| pattern.urls > 1);
            if self.patterns.len() >= MAX_PATTERNS / 2 {
                self.end_host();
            }
        }
        let (pattern, is_looping) = pattern_of(&fetch.url);
        let is_on_host = |via: &str| via.split('/').nth(2) == fetch.url.split('/').nth(2);
        let is_chained =
            fetch.via.as_deref().is_some_and(|via| is_on_host(via) && pattern_of(via).0 == pattern);
        self.patterns
            .entry(pattern)
            .or_insert_with(|| Pattern { is_looping, ..Pattern::default() })
            .add(fetch, is_chained);
    }

    fn end_host(&mut self) {
        for (pattern, facts) in std::mem::take(&mut self.patterns) {
            let evidence = facts.evidence().join("; ");
            let example = facts.deepest.1;
            if !evidence.is_empty() {
                let host = warcstore_format::host(example.as_bytes()).unwrap_or_default();
                self.traps.push(Trap {
                    host,
                    pattern,
                    urls: facts.urls,
                    bytes: facts.bytes,
                    evidence,
                    example,
                });
            }
        }
    }

    /// The traps, those with the most URLs first.
    pub fn finish(mut self) -> Vec<Trap> {
        self.end_host();
        self.traps.sort_by(|one, other| {
            (other.urls, &one.host, &one.pattern).cmp(&(one.urls, &other.host, &other.pattern))
        });
        self.traps
    }
}

impl FetchQuery {
    /// The patterns among the selected fetches that look endless, those with the most URLs first.
    pub fn traps(&self, source: &Source) -> Result<Vec<Trap>> {
        let mut finder = TrapFinder::default();
        self.run(source)?.try_for_each(|fetch| fetch.map(|fetch| finder.add(&fetch)))?;
        Ok(finder.finish())
    }
}

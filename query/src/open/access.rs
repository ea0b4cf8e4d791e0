//! Making a source obey access rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_format::post::names_method;
use warcstore_format::{Error, Result, Timestamp, is_crawlers_own};
use warcstore_rules::{Access, EXACT, Gate, PUBLIC, Rule, books_over};
use warcstore_store::Store;

use super::recognise::SourceKind;
use super::{Source, StoreSource};
use crate::select::{KEY_END, Match, Query, SurtRange};
use crate::source::MemoryBudget;

/// Whose access rules a source obeys. A user's name converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    user: String,
    files: Vec<PathBuf>,
}

impl Reader {
    /// Obeys the rules of an `.aclj` file as well. An index or plain archives have no others.
    pub fn rules(mut self, file: impl AsRef<Path>) -> Reader {
        self.files.push(file.as_ref().to_owned());
        self
    }
}

impl<T: AsRef<str>> From<T> for Reader {
    fn from(user: T) -> Reader {
        Reader { user: user.as_ref().to_owned(), files: Vec::new() }
    }
}

impl Source {
    /// The same source as its access rules show it to a user, or to `public`. The rules are those of this moment.
    ///
    /// Excluded captures are absent. Blocked ones are given, but have no body, and all but their indexed fields are null.
    pub fn as_user(self, reader: impl Into<Reader>) -> Result<Source> {
        let Reader { user, files } = reader.into();
        if user.trim().is_empty() {
            return Err(Error::InvalidArgument(
                "the user's name is empty; `public` is whoever has not signed in".into(),
            ));
        } else if files.is_empty() && !matches!(self.kind, SourceKind::Stores(_)) {
            return Err(Error::InvalidArgument(
                "only a store has access rules of its own; name an .aclj file with --rules".into(),
            ));
        }
        let gate = Gate::read(&self.rule_books(), &files, user.trim())?;
        Ok(self.behind(gate))
    }
}

/// Methods for the server and for exports, which read the rules themselves.
pub trait RuledSource {
    /// The folders whose rules bind the source.
    fn rule_books(&self) -> BTreeSet<PathBuf>;
    /// The same source with every capture decided by a gate.
    fn behind(self, gate: Option<Gate>) -> Source;
    /// The same source, whose queries ask before they hold much memory.
    fn within(self, budget: Option<Arc<dyn MemoryBudget>>) -> Source;
    /// The gate that it is behind.
    fn gate(&self) -> Option<&Gate>;
    /// If it obeys no rules, those for the public, by which to count the restricted captures that leave it.
    fn unobeyed_gate(&self) -> Result<Option<Gate>>;
}

impl RuledSource for Source {
    fn rule_books(&self) -> BTreeSet<PathBuf> {
        books_over(self.stores().iter().map(Store::path))
    }

    fn behind(mut self, gate: Option<Gate>) -> Source {
        self.visibility.gate = gate;
        self
    }

    fn within(mut self, budget: Option<Arc<dyn MemoryBudget>>) -> Source {
        self.listeners.budget = budget;
        self
    }

    fn gate(&self) -> Option<&Gate> {
        self.visibility.gate.as_ref()
    }

    fn unobeyed_gate(&self) -> Result<Option<Gate>> {
        if self.gate().is_some() {
            return Ok(None);
        }
        Gate::read(&self.rule_books(), &[], PUBLIC)
    }
}

/// The keys of a rule for a URL that is written as in a selection. They err on the wide side.
pub fn keys_of_rule(url: &str, matching: Option<Match>) -> Result<Vec<String>> {
    let mistake = |advice: &str| Err(Error::InvalidArgument(format!("{url} {advice}")));
    let start = url.split('/').next().unwrap_or_default();
    if start.is_empty() || start.contains(['<', '"', '\'']) || start.ends_with(')') {
        return Err(Error::InvalidArgument(format!(
            "{url:?} is not a URL: write one such as example.com/private/*"
        )));
    }
    let keys = match SurtRange::new(Some(url.as_bytes()), matching)? {
        SurtRange::Everything => vec![String::new()],
        SurtRange::Key(key) if key.ends_with(")/") && matching.is_none() => {
            return mistake(
                "could mean its front page, its host or its domain: add --match exact, --match host or --match domain",
            );
        }
        SurtRange::Key(key) if names_method(&key) => {
            return mistake(
                "names a request's method, but a rule covers every request to a URL: leave that and the body out",
            );
        }
        SurtRange::Key(key) => vec![key + EXACT],
        SurtRange::Prefixes(prefixes) => match prefixes[0]
            .strip_suffix(['/', '?'])
            .filter(|page| !page.ends_with(')'))
        {
            // A key has no last slash, so a folder's own page is not below it.
            Some(page) => BTreeSet::from([format!("{page}{EXACT}"), format!("{page}?"), prefixes[0].clone()])
                .into_iter()
                .collect(),
            None => prefixes,
        },
    };
    if matching != Some(Match::Exact) && keys.iter().any(|key| key.contains('*')) {
        return mistake("has a * that would match only itself: one works at the end, or as *. at the start");
    }
    Ok(keys)
}

/// A query that takes in the captures that a rule is about. For a restriction it looks on other ports and at other
/// parameters too, so test each result with [`warcstore_rules::key_test`].
pub fn covered_by(rule: &Rule) -> Query {
    let mut query =
        Query::all().from(rule.from.unwrap_or(Timestamp::MIN)).to(rule.to.unwrap_or(Timestamp::MAX));
    if is_crawlers_own(rule.url.as_bytes()) {
        query.url = Some(rule.url.clone().into_bytes());
    }
    let mut prefixes: Vec<String> = rule.keys.iter().map(|key| key.replace(EXACT, KEY_END)).collect();
    for key in &rule.keys {
        if rule.access != Access::Allow
            && let Some((host, _)) = key.split_once(')')
        {
            prefixes.push(format!("{host}:"));
        }
        if let Some(page) = key.strip_suffix(EXACT) {
            let path = page.split_once('?').map_or(page, |(path, _)| path);
            prefixes.extend([format!("{path}{KEY_END}"), format!("{path}?")]);
        }
    }
    // No range may lie within another.
    prefixes.sort();
    prefixes.dedup_by(|longer, shorter| longer.starts_with(shorter.as_str()));
    query.prefixes = Some(prefixes);
    query
}

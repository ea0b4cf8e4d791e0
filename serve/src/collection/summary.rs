//! The counts on the overview page.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use warcstore_format::Result;
use warcstore_query::{IndexSource, Match, Query, Source};

use super::cached::Counts;
use super::{Files, View};

/// When a ranking reaches this many names, it forgets the rarer half. A domain's captures are adjacent in SURT key
/// order, so the top domains stay right.
const MAX_NAMES: usize = 20_000;
/// With more captures than this, no archive is read to count them.
const MAX_COMPLETED: u64 = 20_000;

#[derive(Default)]
pub(crate) struct Ranking {
    counts: HashMap<String, u64>,
    pub has_forgotten: bool,
}

impl Ranking {
    pub(super) fn add(&mut self, name: &str, count: u64) {
        if let Some(known) = self.counts.get_mut(name) {
            *known += count;
            return;
        } else if self.counts.len() >= MAX_NAMES {
            (self.counts, self.has_forgotten) = (self.top(MAX_NAMES / 2).into_iter().collect(), true);
        }
        self.counts.insert(name.to_owned(), count);
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn top(&self, count: usize) -> Vec<(String, u64)> {
        let mut all: Vec<(&String, &u64)> = self.counts.iter().collect();
        all.sort_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
        all.into_iter().take(count).map(|(name, count)| (name.clone(), *count)).collect()
    }
}

#[derive(Default)]
pub(crate) struct Summary {
    pub captures: u64,
    pub urls: u64,
    /// The number of captures on each day, with days counted from 1970.
    pub days: BTreeMap<i32, u64>,
    pub mimes: Ranking,
    pub statuses: Ranking,
    pub domains: Ranking,
    /// Whether index lines were counted without the facts that only their records have.
    pub is_as_listed: bool,
}

impl Summary {
    /// `has_lines` says whether some rows may come from index lines, which can lack a type or a status.
    fn of(source: &Source, has_lines: bool) -> Result<Summary> {
        let listed = Summary { is_as_listed: has_lines, ..Summary::count(&source.as_listed())? };
        if has_lines && listed.captures <= MAX_COMPLETED {
            Summary::count(source).or(Ok(listed))
        } else {
            Ok(listed)
        }
    }

    fn count(source: &Source) -> Result<Summary> {
        let (mut summary, mut urlkey) = (Summary::default(), String::new());
        let (mut authority, mut domain) = (String::new(), None);
        for capture in source.query(&Query::all())? {
            let capture = capture?;
            if capture.urlkey() != urlkey {
                capture.urlkey().clone_into(&mut urlkey);
                summary.urls += 1;
            }
            let url = capture.url();
            let start = &url[..url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at)];
            if start != authority {
                start.clone_into(&mut authority);
                // A search of a domain does not find its `dns:` records, so they are not counted under it.
                let finds = |domain: &String| {
                    Query::url(domain).matching(Match::Domain).url_test().is_ok_and(|test| test(&urlkey))
                };
                domain = capture.domain().filter(finds);
            }
            summary.captures += 1;
            *summary.days.entry(capture.time().unix_day()).or_default() += 1;
            summary.mimes.add(capture.mime().unwrap_or_default(), 1);
            summary
                .statuses
                .add(&capture.status().map(|status| format!("{status:03}")).unwrap_or_default(), 1);
            domain.as_ref().inspect(|domain| summary.domains.add(domain, 1));
        }
        Ok(summary)
    }
}

impl View {
    /// The counts of the captures that the reader may see. See [`View::cached`].
    pub fn summary(&self, patience: Instant) -> (Option<Counts<Summary>>, bool) {
        let is_listed = |files: &Files| files.by_name.values().any(|(_, file)| file.listing().is_some());
        let has_lines = self.collection.is_index() || self.snapshot.files().is_ok_and(is_listed);
        self.cached(&self.collection.summaries, patience, move |source| Summary::of(source, has_lines))
    }
}

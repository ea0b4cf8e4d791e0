//! Making sure that joining two stores' rules changes what no reader gets.
//!
//! After a merge each store's rules are judged apart, and the strictest verdict holds. So nothing opens. But one store's
//! rules may close captures that only the other holds.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use warcstore_query::CaptureRecords;
use warcstore_rules::{Gate, PUBLIC, Policy};

use crate::{Access, Capture, Error, Match, Query, Result, Source};

/// Stands for any user who has signed in, and whom no rule names.
const UNNAMED: &str = "any other user";

/// One side of a merge.
pub(super) struct Side<'a> {
    pub name: String,
    pub source: &'a Source,
    pub books: &'a BTreeSet<PathBuf>,
}

pub(super) fn check(one: &Side<'_>, other: &Side<'_>) -> Result<()> {
    check_captures_of(one, other)?;
    check_captures_of(other, one)
}

fn check_captures_of(home: &Side<'_>, foreign: &Side<'_>) -> Result<()> {
    if foreign.books.is_subset(home.books) {
        return Ok(());
    }
    let own_rules = Arc::new(Policy::read(home.books, &[])?);
    let foreign_rules = Arc::new(Policy::read(foreign.books, &[])?);
    let users: BTreeSet<&str> =
        own_rules.users().chain(foreign_rules.users()).chain([PUBLIC, UNNAMED]).collect();
    let gates: Vec<_> = users
        .into_iter()
        .filter_map(|user| Some((user, Gate::of(&own_rules, user), Gate::of(&foreign_rules, user)?)))
        .collect();
    for capture in home.source.query(&Query::all())? {
        let capture = capture?;
        let entry = &capture.stored().entry;
        for (user, own, added) in &gates {
            let before = own
                .as_ref()
                .map_or(Access::Allow, |own| own.decide(&entry.facts.url, &entry.urlkey, entry.time).access);
            let after = added.decide(&entry.facts.url, &entry.urlkey, entry.time);
            if let Some(cause) = after.cause.filter(|_| after.access > before)
                && !holds(foreign.source, &capture)?
            {
                return Err(Error::InvalidArgument(format!(
                    "the rules cannot be joined, so nothing was merged: \"{cause}\" of {} would change what {user} gets of {} \
                     at {}, which only {} holds; add that rule there too, or narrow it",
                    foreign.name,
                    capture.url(),
                    capture.time(),
                    home.name
                )));
            }
        }
    }
    Ok(())
}

fn holds(source: &Source, capture: &Capture) -> Result<bool> {
    let second = capture.time().to_string();
    let query =
        Query::url(&capture.stored().entry.facts.url).matching(Match::Exact).from(&second).to(&second);
    for other in source.query(&query)? {
        if other?.answers_to(capture.id()) {
            return Ok(true);
        }
    }
    Ok(false)
}

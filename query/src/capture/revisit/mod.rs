//! Finding the capture that holds a revisit's body.
//!
//! This happens when a body is asked for, so the order in which files were added does not matter.
//! Wherever there is doubt the answer is "none": another version's body would be a wrong answer.

mod by_date;
mod not_modified;

use std::collections::HashSet;

use quick_cache::sync::Cache;
use warcstore_format::Result;
use warcstore_format::digest::Digest;

use super::Context;
use crate::source::{Identity, Row};

/// How many answers of each kind a query keeps.
const KEPT_ANSWERS: usize = 8192;

/// What one query has learnt of its revisits. A URL's revisits ask nearly the same questions, and without
/// this the work would grow with the square of their number.
pub(crate) struct Answers {
    /// For a revisit that refers to other revisits, the original at the end of the chain, if there is one.
    chain_ends: Cache<Identity, Option<Row>>,
    by_digest: Cache<(Digest, String), Option<Row>>,
    by_date: by_date::Answers,
    not_modified: not_modified::Answers,
}

impl Default for Answers {
    fn default() -> Answers {
        Answers {
            chain_ends: Cache::new(KEPT_ANSWERS),
            by_digest: Cache::new(KEPT_ANSWERS),
            by_date: by_date::Answers::new(KEPT_ANSWERS),
            not_modified: Cache::new(not_modified::KEPT_HISTORIES),
        }
    }
}

/// Finds a revisit's original. A revisit may refer to another revisit, in a chain of any length.
pub(crate) fn original_of(context: &Context, revisit: &Row) -> Result<Option<Row>> {
    let mut next = step(context, revisit)?;
    if !next.as_ref().is_some_and(Row::is_revisit) {
        return Ok(next);
    }
    let chain_ends = &context.revisits().chain_ends;
    let mut passed = HashSet::from([revisit.identity()]);
    while let Some(link) = next.take_if(|row| row.is_revisit()) {
        context.catalog.listeners.check()?;
        next = match chain_ends.get(&link.identity()) {
            Some(end) => end,
            None if passed.insert(link.identity()) => step(context, &link)?,
            // The chain has come round in a circle.
            None => None,
        };
    }
    passed.into_iter().for_each(|link| chain_ends.insert(link, next.clone()));
    // Even if the chain is broken, some capture may hold a payload with the revisit's digest.
    if next.is_some() { Ok(next) } else { by_digest(context, revisit) }
}

/// The capture that a revisit refers to, which may be another revisit.
pub(crate) fn step(context: &Context, revisit: &Row) -> Result<Option<Row>> {
    let Some(revisit) = &context.catalog.complete(revisit.clone())? else { return Ok(None) };
    let Some(reference) = revisit.facts.reference.as_deref() else { return by_digest(context, revisit) };
    if let Some(found) = by_date::find(context, revisit, reference)? {
        return Ok(Some(found));
    }
    if let Some(id) = reference.id {
        let found = context.catalog.by_id(id, revisit)?;
        context.catalog.counters.count_rows(found.len());
        let others = found.iter().filter(|row| row.order(revisit).is_ne());
        if let Some(found) = only_version(others.collect(), revisit) {
            return Ok(Some(found));
        }
    }
    let is_unnamed = reference.id.is_none() && reference.time.is_none();
    match by_digest(context, revisit)? {
        None if reference.not_modified && is_unnamed && revisit.payload_digest().is_none() => {
            not_modified::find(context, revisit, reference.urlkey.as_ref().unwrap_or(&revisit.urlkey))
        }
        found => Ok(found),
    }
}

/// Keeps the rows that pass a test, unless none does.
fn narrow(rows: &mut Vec<&Row>, test: impl Fn(&Row) -> bool) {
    if rows.iter().any(|row| test(row)) {
        rows.retain(|row| test(row));
    }
}

/// Picks the original among candidates, or `None` if they differ in content and nothing says which is meant.
fn only_version(mut rows: Vec<&Row>, revisit: &Row) -> Option<Row> {
    let wanted = revisit.payload_digest();
    narrow(&mut rows, |row| wanted.is_some() && wanted == row.payload_digest());
    narrow(&mut rows, |row| !row.is_revisit());
    let agree = rows.windows(2).all(|pair| pair[0].facts.digest == pair[1].facts.digest);
    rows.into_iter().min_by(|one, other| one.order(other)).filter(|_| agree).cloned()
}

fn by_digest(context: &Context, revisit: &Row) -> Result<Option<Row>> {
    let Some(digest) = revisit.payload_digest() else { return Ok(None) };
    let referred = revisit.facts.reference.as_ref().and_then(|reference| reference.urlkey.as_ref());
    let urlkey = referred.unwrap_or(&revisit.urlkey);
    context.revisits().by_digest.get_or_insert_with(&(digest.clone(), urlkey.clone()), || {
        let mut found = context.catalog.by_digest(digest, Some(urlkey))?;
        if found.is_empty() {
            found = context.catalog.by_digest(digest, None)?;
        }
        context.catalog.counters.count_rows(found.len());
        let rank = |row: &Row| warcstore_store::digest_rank(&row.urlkey);
        Ok(found.into_iter().min_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| one.order(other))))
    })
}

//! Finding the capture that holds a revisit's body.
//!
//! This happens when a body is asked for, so the order in which files were added does not matter.
//! Wherever there is doubt the answer is "none": another version's body would be a wrong answer.

use std::sync::Arc;

use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::{CaptureType, HttpHead, Record, Reference, Result, Timestamp};
use warcstore_store::Direction;

use crate::catalog::Row;
use crate::context::Context;
use crate::cursor::Rows;

/// A revisit may refer to another revisit. This many steps also end a cycle.
const MAX_STEPS: usize = 16;

/// How far back the capture that a "not modified" answer confirms is looked for.
const MAX_EARLIER_CAPTURES: usize = 1000;

pub(crate) fn original_of(context: &Arc<Context>, revisit: &Row) -> Result<Option<Row>> {
    Ok(chain_of(context, revisit)?.pop())
}

/// The captures that lead from a revisit to its original, which is last. It is empty if there is none.
pub(crate) fn chain_of(context: &Arc<Context>, revisit: &Row) -> Result<Vec<Row>> {
    let mut chain: Vec<Row> = Vec::new();
    while chain.len() < MAX_STEPS
        && let Some(found) = step(context, chain.last().unwrap_or(revisit))?
    {
        let is_original = !is_revisit(&found);
        chain.push(found);
        if is_original {
            return Ok(chain);
        }
    }
    // The chain is broken, but the payload may be held all the same.
    Ok(if chain.is_empty() { chain } else { by_digest(context, revisit)?.into_iter().collect() })
}

fn is_revisit(row: &Row) -> bool {
    row.facts.capture_type == CaptureType::Revisit
}

fn step(context: &Arc<Context>, revisit: &Row) -> Result<Option<Row>> {
    let Some(revisit) = &context.catalog.complete(revisit.clone(), context)? else { return Ok(None) };
    let Some(reference) = revisit.facts.reference.as_deref() else { return by_digest(context, revisit) };
    if let Some(found) = by_url_and_date(context, revisit, reference)? {
        return Ok(Some(found));
    }
    if let Some(id) = reference.id {
        let found = context.catalog.by_id(id, revisit, context)?;
        context.count_rows(found.len());
        let others = found.into_iter().filter(|row| row.order(revisit).is_ne());
        if let Some(found) = only_version(others.collect(), revisit) {
            return Ok(Some(found));
        }
    }
    let is_unnamed = reference.id.is_none() && reference.time.is_none();
    match by_digest(context, revisit)? {
        None if reference.not_modified && is_unnamed && payload_digest(revisit).is_none() => {
            by_validator(context, revisit)
        }
        found => Ok(found),
    }
}

/// The digest of the original's payload. A "not modified" revisit may give that of its own, empty one.
pub(crate) fn payload_digest(row: &Row) -> Option<&Digest> {
    let is_not_modified = row.facts.reference.as_ref().is_some_and(|reference| reference.not_modified);
    let is_empty =
        |digest: &Digest| *digest == Digest::of(digest.algorithm().unwrap_or(Algorithm::Sha1), b"");
    row.facts.digest.as_ref().filter(|digest| !(is_not_modified && is_empty(digest)))
}

fn by_url_and_date(context: &Arc<Context>, revisit: &Row, reference: &Reference) -> Result<Option<Row>> {
    let Some(time) = reference.time else { return Ok(None) };
    let (urlkey, second) = (reference.urlkey.as_ref().unwrap_or(&revisit.urlkey), time.unix_seconds());
    let mut found: Vec<Row> =
        Rows::of_key(context, urlkey, second..=second, Direction::Forward).collect::<Result<_>>()?;
    found.retain(|row| row.order(revisit).is_ne());
    // One capture with the right digest needs no telling apart, which could mean reading its record.
    if let [only] = &found[..]
        && payload_digest(revisit).is_some()
        && payload_digest(only) == payload_digest(revisit)
    {
        return Ok(found.pop());
    }
    let completed = found.into_iter().filter_map(|row| context.catalog.complete(row, context).transpose());
    let mut found: Vec<Row> = completed.collect::<Result<_>>()?;
    if let Some(named) = found.iter().position(|row| row.facts.id.is_some() && row.facts.id == reference.id) {
        return Ok(Some(found.swap_remove(named)));
    }
    // Several URLs share a key, so the same key and second can be a different capture.
    found.retain(|row| match (payload_digest(revisit), payload_digest(row)) {
        (Some(wanted), Some(held)) if wanted == held => true,
        (Some(wanted), Some(held)) if wanted.algorithm() == held.algorithm() => false,
        _ => reference.id.is_none() || row.facts.id.is_none(),
    });
    narrow(&mut found, |row| row.time == time);
    narrow(&mut found, |row| row.facts.url == revisit.facts.url);
    Ok(only_version(found, revisit))
}

/// Keeps the rows that pass a test, unless none does.
fn narrow(rows: &mut Vec<Row>, test: impl Fn(&Row) -> bool) {
    if rows.iter().any(&test) {
        rows.retain(test);
    }
}

/// One of some candidates, unless they differ in content and nothing says which is meant.
fn only_version(mut rows: Vec<Row>, revisit: &Row) -> Option<Row> {
    narrow(&mut rows, |row| {
        payload_digest(revisit).is_some_and(|wanted| Some(wanted) == payload_digest(row))
    });
    narrow(&mut rows, |row| !is_revisit(row));
    let agree = rows.windows(2).all(|pair| pair[0].facts.digest == pair[1].facts.digest);
    rows.into_iter().min_by(Row::order).filter(|_| agree)
}

fn by_digest(context: &Arc<Context>, revisit: &Row) -> Result<Option<Row>> {
    let Some(digest) = payload_digest(revisit) else { return Ok(None) };
    let referred = revisit.facts.reference.as_ref().and_then(|reference| reference.urlkey.as_deref());
    let mut found = context.catalog.by_digest(digest, Some(referred.unwrap_or(&revisit.urlkey)))?;
    if found.is_empty() {
        found = context.catalog.by_digest(digest, None)?;
    }
    context.count_rows(found.len());
    let rank = |row: &Row| warcstore_store::digest_rank(&row.urlkey);
    Ok(found.into_iter().min_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| one.order(other))))
}

/// The capture that the crawler had when the server told it that nothing had changed: the last successful
/// one before, or if the answer has an ETag or a date, the last one that agrees with it.
fn by_validator(context: &Arc<Context>, revisit: &Row) -> Result<Option<Row>> {
    let http_head = |row: &Row| -> Result<Option<HttpHead>> {
        Ok(Record::read(context.catalog.record(row, context)?).map_err(|error| row.failure(error))?.http)
    };
    let answer = http_head(revisit)?;
    let seconds = Timestamp::MIN.unix_seconds()..=revisit.time.unix_seconds();
    for row in Rows::of_key(context, &revisit.urlkey, seconds, Direction::Backward).take(MAX_EARLIER_CAPTURES)
    {
        let row = row?;
        let is_success = matches!(row.facts.status, Some(200..=299)) && row.facts.status != Some(206);
        if is_success
            && row.time <= revisit.time
            && row.order(revisit).is_ne()
            && agree(answer.as_ref(), http_head(&row)?.as_ref())
        {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

fn agree(answer: Option<&HttpHead>, earlier: Option<&HttpHead>) -> bool {
    let (Some(answer), Some(earlier)) = (answer, earlier) else { return true };
    let strong = |tag: &'_ [u8]| tag.strip_prefix(b"W/").unwrap_or(tag).to_vec();
    let compare = |name| Some(strong(answer.headers.get(name)?) == strong(earlier.headers.get(name)?));
    compare("etag").or_else(|| compare("last-modified")).unwrap_or(true)
}

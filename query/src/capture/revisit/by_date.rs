//! Finding the capture that a revisit names by its URL and date.

use std::collections::HashMap;
use std::sync::Arc;

use quick_cache::sync::Cache;
use warcstore_format::digest::Digest;
use warcstore_format::{RecordId, Reference, Result, Timestamp};
use warcstore_store::Direction;

use super::{narrow, only_version};
use crate::capture::Context;
use crate::source::{Row, Rows};

/// A URL can have any number of captures within one second, so only a few [`Second`]s are cached.
const KEPT_SECONDS: usize = 64;

/// The cache key for a choice among the captures of one second, with all that the choice depends on: the SURT key and
/// time that the revisit refers to, whether it also names a record id, and its own digest and URL.
type Question = (String, Timestamp, bool, Option<Digest>, Vec<u8>);

pub(super) struct Answers {
    seconds: Cache<(String, i64), Arc<Second>>,
    choices: Cache<Question, Option<Row>>,
}

impl Answers {
    pub fn new(capacity: usize) -> Answers {
        Answers { seconds: Cache::new(KEPT_SECONDS), choices: Cache::new(capacity) }
    }
}

/// The captures of one key within one second.
#[derive(Default)]
struct Second {
    rows: Vec<Row>,
    by_id: HashMap<RecordId, Vec<usize>>,
    by_digest: HashMap<Digest, Vec<usize>>,
}

impl Second {
    fn read(context: &Context, urlkey: &str, second: i64) -> Result<Arc<Second>> {
        let rows = Rows::of_key(&context.catalog, urlkey, second..=second, Direction::Forward);
        let rows: Vec<Row> = rows.collect::<Result<_>>()?;
        let mut found = Second::default();
        for (index, row) in rows.iter().enumerate() {
            row.facts.id.into_iter().for_each(|id| found.by_id.entry(id).or_default().push(index));
            row.payload_digest()
                .into_iter()
                .for_each(|digest| found.by_digest.entry(digest.clone()).or_default().push(index));
        }
        Ok(Arc::new(Second { rows, ..found }))
    }

    fn listed<'a>(&'a self, indexes: Option<&'a Vec<usize>>) -> impl Iterator<Item = &'a Row> {
        indexes.into_iter().flatten().map(|&index| &self.rows[index])
    }
}

pub(super) fn find(context: &Context, revisit: &Row, reference: &Reference) -> Result<Option<Row>> {
    let Some(time) = reference.time else { return Ok(None) };
    let answers = &context.revisits().by_date;
    let urlkey = reference.urlkey.as_ref().unwrap_or(&revisit.urlkey);
    let read = || Second::read(context, urlkey, time.unix_seconds());
    let second = answers.seconds.get_or_insert_with(&(urlkey.clone(), time.unix_seconds()), read)?;
    let wanted = revisit.payload_digest();
    let is_other = |row: &&Row| row.order(revisit).is_ne();
    // Rows that share a second come from the catalog complete. A row that is alone in its second may lack facts, but
    // its record need not be read if its digest is the right one.
    if let [only] = &second.rows[..] {
        let is_sure = wanted.is_some() && only.payload_digest() == wanted;
        let only = if is_sure { Some(only.clone()) } else { context.catalog.complete(only.clone())? };
        let Some(only) = only.filter(|row| is_other(&row)) else { return Ok(None) };
        let is_named = only.facts.id.is_some() && only.facts.id == reference.id;
        return Ok(if is_sure || is_named { Some(only) } else { choose(vec![&only], revisit, reference) });
    }
    if let Some(named) = second.listed(reference.id.and_then(|id| second.by_id.get(&id))).find(is_other) {
        return Ok(Some(named.clone()));
    }
    let question = (urlkey.clone(), time, reference.id.is_some(), wanted.cloned(), revisit.facts.url.clone());
    let known = answers.choices.get(&question);
    if let Some(known) = known.filter(|known| known.as_ref().is_none_or(|row| is_other(&row))) {
        return Ok(known);
    }
    let mut rows: Vec<&Row> =
        second.listed(wanted.and_then(|digest| second.by_digest.get(digest))).filter(is_other).collect();
    if rows.is_empty() {
        rows = second.rows.iter().filter(is_other).collect();
    }
    let chosen = choose(rows, revisit, reference);
    answers.choices.insert(question, chosen.clone());
    Ok(chosen)
}

/// Chooses the original among the rows of one second. Several URLs can share a SURT key, so a row with the right key
/// and second may still be a different capture.
fn choose(mut rows: Vec<&Row>, revisit: &Row, reference: &Reference) -> Option<Row> {
    let wanted = revisit.payload_digest().map(|digest| (digest, digest.algorithm()));
    rows.retain(|row| match (wanted, row.payload_digest()) {
        (Some((wanted, _)), Some(held)) if wanted == held => true,
        (Some((_, algorithm)), Some(held)) if algorithm == held.algorithm() => false,
        _ => reference.id.is_none() || row.facts.id.is_none(),
    });
    narrow(&mut rows, |row| Some(row.time) == reference.time);
    narrow(&mut rows, |row| row.facts.url == revisit.facts.url);
    only_version(rows, revisit)
}

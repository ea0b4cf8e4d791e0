//! Captures, the hits of a search, and the differences between two periods.

use warcstore_table::{Chosen, Column, Columns};

use crate::FieldType::{Float, Integer, Text, TextList};
use crate::{Capture, Captures, Difference, Error, Fate, Field, Fields, Hit, Query, Result, Table};

const BRIEF_CAPTURE: &str = "timestamp,status,mime,type,length,url";
const USUAL_HIT: &str = "score,timestamp,captures,url,title,snippet";
const USUAL_IMAGE_HIT: &str = "score,timestamp,captures,url,page,snippet";
const USUAL_DIFFERENCE: &str = "change,before,after,status_before,status_after,url";
/// A thread reads the bodies of this many hits at a time.
const HITS_IN_JOB: usize = 8;

/// The fields that some names stand for in a query, or with no names, the usual ones.
pub fn capture_fields(query: &Query, fields: &Fields) -> Result<Vec<Field>> {
    if fields.names().is_empty() && !fields.is_for_people() {
        return Ok(Field::indexed());
    }
    fields.names_or("", BRIEF_CAPTURE).iter().map(|name| query.field_named(name)).collect()
}

/// Those fields as columns. People get a timestamp with its dashes and colons.
pub fn capture_columns(query: &Query, fields: &Fields) -> Result<Chosen<Capture>> {
    let column = |field: Field| match field {
        Field::Timestamp if fields.is_for_people() => Column::of(field.name(), Text, |capture: &Capture| {
            capture.time().to_iso().replace('T', " ").trim_end_matches('Z').to_owned()
        }),
        _ => field.column(|capture| capture),
    };
    Ok(Chosen(capture_fields(query, fields)?.into_iter().map(column).collect()))
}

/// The captures that `query` has given. Let it [prefetch](Query::prefetch) the [`capture_fields`], to use all cores.
pub fn captures(captures: Captures, query: &Query, fields: &Fields) -> Result<Table> {
    let items_in_job = captures.items_in_job(&capture_fields(query, fields)?);
    Ok(capture_columns(query, fields)?.table_in_jobs(captures, items_in_job))
}

/// A word that every page has scores very little, and gets more places.
pub(super) fn rounded_score(score: f64) -> f64 {
    let scale = if score < 0.1 { 1e8 } else { 1e4 };
    (score * scale).round() / scale
}

/// The columns of [`hits`]: `score`, `captures`, `snippet`, `page`, and any field of a capture.
pub fn hit_columns(query: &Query, fields: &Fields) -> Result<Chosen<Hit>> {
    let own = Columns(vec![
        Column::of("score", Float, |hit: &Hit| rounded_score(hit.score.into())),
        Column::of("captures", Integer, |hit: &Hit| hit.captures),
        Column::of("page", Text, |hit: &Hit| hit.page.as_ref().map(|page| page.url.clone())),
        Column::new("snippet", Text, |hit: &Hit| Ok(hit.snippet()?.to_string().into())),
    ]);
    own.choose_or(&fields.names_or(USUAL_HIT, USUAL_HIT), |name| {
        Ok(field_or(query, name, "in a search score, captures, snippet, page")?
            .column(|hit: &Hit| &hit.capture))
    })
}

/// A capture's field. The error for an unknown name also lists `others`.
pub(super) fn field_or(query: &Query, name: &str, others: &str) -> Result<Field> {
    query.field_named(name).map_err(|error| match error {
        Error::InvalidArgument(list) if list.starts_with("there is no field") => {
            Error::InvalidArgument(format!("{list}, and {others}"))
        }
        other => other,
    })
}

/// The hits of a search among the captures of `query`.
pub fn hits(
    hits: impl Iterator<Item = Result<Hit>> + Send + 'static,
    query: &Query,
    fields: &Fields,
) -> Result<Table> {
    Ok(hit_columns(query, fields)?.table_in_jobs(hits, HITS_IN_JOB))
}

/// The same for a search for pictures, whose usual columns have `page` in place of `title`.
pub fn image_hits(
    found: impl Iterator<Item = Result<Hit>> + Send + 'static,
    query: &Query,
    fields: &Fields,
) -> Result<Table> {
    hits(found, query, &Fields::named(fields.names_or(USUAL_IMAGE_HIT, USUAL_IMAGE_HIT)))
}

/// What became of some URLs. The field `lines` shows how the text changed, and is among the usual ones if `has_lines`.
pub fn differences(
    differences: impl Iterator<Item = Result<Difference>> + Send + 'static,
    fields: &Fields,
    has_lines: bool,
) -> Result<Table> {
    let time_of = |capture: &Option<Capture>| capture.as_ref().map(|capture| capture.time().to_string());
    let columns = Columns(vec![
        Column::of("change", Text, |row: &Difference| row.change.map(Fate::name)),
        Column::of("before", Text, move |row: &Difference| time_of(&row.before)),
        Column::of("after", Text, move |row: &Difference| time_of(&row.after)),
        Column::of("status_before", Integer, |row: &Difference| {
            row.before.as_ref().and_then(Capture::status)
        }),
        Column::of("status_after", Integer, |row: &Difference| row.after.as_ref().and_then(Capture::status)),
        Column::of("url", Text, |row: &Difference| row.url.clone()),
        Column::new("similarity", Float, |row: &Difference| Ok(row.similarity()?.into())),
        Column::new("lines", TextList, |row: &Difference| Ok(row.lines()?.into())),
    ]);
    let mut names = fields.names_or(USUAL_DIFFERENCE, USUAL_DIFFERENCE);
    if has_lines && !names.iter().any(|name| name == "lines") {
        names.push("lines".to_owned());
    }
    let items_in_job = if names.iter().any(|name| name == "similarity") { HITS_IN_JOB } else { 1 };
    Ok(columns.choose(&names)?.table_in_jobs(differences, items_in_job))
}

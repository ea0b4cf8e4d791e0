//! What a crawl's logs say, and what became of its seeds.

use warcstore_table::{Chosen, Column, Columns};

use crate::FieldType::{Float, Integer, Text};
use crate::{
    Fetch, FetchField, FetchGroup, FetchQuery, Fields, Query, Result, SeedReport, Source, Table, Trap,
};

const USUAL_FETCH: &str = "url,host,domain,timestamp,status,meaning,size,mime,hop_path,via,seed,duration,digest,\
                           annotations,captured,outcome";
const BRIEF_FETCH: &str = "time,status,outcome,size,hop_path,url";

fn fetch_fields(names: &[String]) -> Result<Vec<FetchField>> {
    names.iter().map(|name| name.parse()).collect()
}

/// Some fetches.
pub fn fetches(
    fetches: impl Iterator<Item = Result<Fetch>> + Send + 'static,
    fields: &Fields,
) -> Result<Table> {
    let column = |field: FetchField| {
        Column::new(field.name(), field.field_type(), move |fetch: &Fetch| fetch.field(field))
    };
    let columns = fetch_fields(&fields.names_or(USUAL_FETCH, BRIEF_FETCH))?.into_iter().map(column);
    Ok(Chosen(columns.collect()).table(fetches))
}

/// The selected fetches, counted by the fields that `by` names. See [`FetchQuery::groups`].
pub fn fetch_groups(
    source: &Source,
    query: &FetchQuery,
    by: &Fields,
    top: Option<usize>,
    fields: &Fields,
) -> Result<Table> {
    let by = fetch_fields(by.names())?;
    let mut columns = Vec::new();
    for (number, field) in by.iter().enumerate() {
        columns.push(Column::of(field.name(), field.field_type(), move |group: &FetchGroup| {
            group.key[number].clone()
        }));
    }
    columns.push(Column::of("fetches", Integer, |group: &FetchGroup| group.fetches));
    columns.push(Column::of("bytes", Integer, |group: &FetchGroup| group.bytes));
    let chosen = Columns(columns).choose_or_all(fields)?;
    Ok(chosen.table(query.groups(source, &by, top)?))
}

/// The patterns that [`FetchQuery::traps`] has found.
pub fn traps(traps: Vec<Trap>, fields: &Fields) -> Result<Table> {
    let columns = Columns(vec![
        Column::of("host", Text, |trap: &Trap| trap.host.clone()),
        Column::of("pattern", Text, |trap: &Trap| trap.pattern.clone()),
        Column::of("urls", Integer, |trap: &Trap| trap.urls),
        Column::of("bytes", Integer, |trap: &Trap| trap.bytes),
        Column::of("evidence", Text, |trap: &Trap| trap.evidence.clone()),
        Column::of("example", Text, |trap: &Trap| trap.example.clone()),
    ]);
    Ok(columns.choose_or_all(fields)?.table(traps.into_iter().map(Ok)))
}

/// What became of each seed in the query's list. See [`coverage`](crate::coverage).
pub fn seeds(source: &Source, query: &Query, fields: &Fields) -> Result<Table> {
    let columns = Columns(vec![
        Column::of("seed", Text, |report: &SeedReport| report.seed.clone()),
        Column::of("outcome", Text, |report: &SeedReport| report.outcome.name()),
        Column::of("final_url", Text, |report: &SeedReport| report.final_url.clone()),
        Column::of("status", Integer, |report: &SeedReport| report.status),
        Column::of("pages", Integer, |report: &SeedReport| report.pages),
        Column::of("bytes", Integer, |report: &SeedReport| report.bytes),
        Column::of("embeds_held", Float, |report: &SeedReport| report.embeds_held),
        Column::of("reason", Text, |report: &SeedReport| report.reason.clone()),
    ]);
    let chosen = columns.choose_or_all(fields)?;
    Ok(chosen.table(crate::coverage(source, query)?))
}

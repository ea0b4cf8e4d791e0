//! Statistics, and the words that mark each group.

use warcstore_table::{Chosen, Column, Columns};

use super::captures::rounded_score;
use crate::FieldType::{Float, Integer, Text};
use crate::{Fields, Group, Query, Result, Table, Term};

fn rounded(rate: f64, scale: f64) -> f64 {
    (rate * scale).round() / scale
}

/// The columns for the groups of [`Stats`](crate::Stats): those of `by`, the counts, and if the query has words, `with_text` and `share`.
pub fn stats_columns(query: &Query, by: &Fields, fields: &Fields) -> Result<Chosen<Group>> {
    let mut columns = Vec::new();
    for (number, name) in by.names().iter().enumerate() {
        let is_number = query.field_to_group_by(name)?.field_type() == Integer;
        let value = move |group: &Group| group.key.get(number).cloned().unwrap_or_default();
        columns.push(Column::of(name, if is_number { Integer } else { Text }, value));
    }
    columns.extend([
        Column::of("captures", Integer, |group: &Group| group.tally.captures),
        Column::of("urls", Integer, |group: &Group| group.tally.urls),
        Column::of("new_urls", Integer, |group: &Group| group.tally.new_urls),
        Column::of("bytes", Integer, |group: &Group| group.tally.known_bytes()),
        Column::of("duplicates", Integer, |group: &Group| group.tally.known_duplicates()),
    ]);
    // People get the rate below the table, and the share in percent.
    let is_brief = fields.is_for_people() && fields.names().is_empty();
    if !is_brief {
        columns.push(Column::of("duplication_rate", Float, |Group { tally, .. }: &Group| {
            tally.known_duplicates().map(|_| rounded(tally.duplication_rate(), 1e4))
        }));
    }
    if query.searched_captures().is_some() {
        columns.push(Column::of("with_text", Integer, |group: &Group| group.tally.with_text));
        columns.push(if fields.is_for_people() {
            Column::of("share", Text, |group: &Group| {
                group.tally.share().map(|share| format!("{:.3}%", share * 100.0))
            })
        } else {
            Column::of("share", Float, |group: &Group| group.tally.share().map(|share| rounded(share, 1e9)))
        });
    }
    Columns(columns).choose_or_all(fields)
}

/// The words that mark the groups of a field, which is called `by`.
pub fn terms(terms: Vec<Term>, by: &str, fields: &Fields) -> Result<Table> {
    let columns = Columns(vec![
        Column::of(by.trim(), Text, |row: &Term| row.group.clone()),
        Column::of("term", Text, |row: &Term| row.term.clone()),
        Column::of("count", Integer, |row: &Term| row.count),
        Column::of("score", Float, |row: &Term| rounded_score(row.score)),
    ]);
    Ok(columns.choose_or_all(fields)?.table(terms.into_iter().map(Ok)))
}

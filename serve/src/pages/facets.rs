//! The counts beside a search's hits, each of which narrows the search.

use std::collections::BTreeMap;

use maud::{Markup, html};
use warcstore_format::Result;
use warcstore_query::{Field, Narrow, Needs, Query, text_of};
use warcstore_table::GroupBy;

use super::charts::{bars, columns};
use super::selection::Selection;
use super::{PAGE_ROWS, grouped};
use crate::collection::View;

const FIELDS: [Field; 4] = [Field::Year, Field::Domain, Field::Mime, Field::Language];
const FACET_VALUES: usize = 8;
/// A chart with more years than this leaves out those with no match, so that one wrong date cannot squeeze the rest.
const MAX_YEARS: u32 = 40;
/// A time has a year of four digits.
const ALL_YEARS: usize = 10_000;

/// A field's commonest values, each with its count.
type Counts = Vec<(String, u64)>;

pub(super) struct Facets {
    pub captures: u64,
    pub urls: u64,
    /// Those of each of [`FIELDS`].
    counts: [Counts; 4],
}

/// What one batch of rows adds.
struct Partial {
    captures: u64,
    urls: u64,
    by_field: Vec<Vec<(Vec<u8>, u64)>>,
}

impl Partial {
    fn of(batch: Narrow) -> Partial {
        Partial {
            captures: batch.count,
            urls: batch.rows.iter().filter(|row| row.starts_url).count() as u64,
            by_field: batch.labels.into_iter().map(|labels| labels.into_groups().counted()).collect(),
        }
    }
}

impl Facets {
    pub fn of(view: &View, query: &Query) -> Result<Facets> {
        let mut facets = Facets { captures: 0, urls: 0, counts: Default::default() };
        let mut groups: [GroupBy<1>; 4] = Default::default();
        let captures = view.source.query(&query.clone().prefetch([Field::Language]))?;
        for partial in captures.map_narrow(&FIELDS, Needs::Urls, Partial::of)? {
            let partial = partial?;
            facets.captures += partial.captures;
            facets.urls += partial.urls;
            for (groups, counted) in groups.iter_mut().zip(partial.by_field) {
                counted.into_iter().try_for_each(|(key, count)| groups.add(&key, [count]))?;
            }
        }
        for ((field, groups), counts) in FIELDS.iter().zip(groups).zip(&mut facets.counts) {
            let most = if *field == Field::Year { ALL_YEARS } else { FACET_VALUES + PAGE_ROWS };
            for group in groups.finish()?.top(most)? {
                let group = group?;
                if let [value] = &group.values()[..]
                    && !value.is_null()
                {
                    counts.push((text_of(value).into_owned(), group.counts[0]));
                }
            }
        }
        Ok(facets)
    }

    pub fn markup(&self, view: &View, selection: &Selection) -> Markup {
        let [years, domains, mimes, languages] = &self.counts;
        let in_year = |year: &str| selection.within_year(year).search(view);
        html! {
            (trend(years, in_year))
            (facet("Year", years, in_year))
            (facet("Domain", domains, |domain| selection.with("domain", domain).search(view)))
            (facet("Type", mimes, |mime| selection.of_type(mime).search(view)))
            (facet("Language", languages, |language| selection.with("language", language).search(view)))
        }
    }
}

fn trend(years: &Counts, path_of: impl Fn(&str) -> String) -> Markup {
    let most = years.first().map_or(0, |(_, count)| *count);
    let mut years: BTreeMap<String, u64> = years.iter().cloned().collect();
    let number_of = |year: Option<&String>| year.and_then(|year| year.parse::<u32>().ok()).unwrap_or(0);
    let first = number_of(years.keys().next());
    let last = number_of(years.keys().next_back());
    if last - first < MAX_YEARS {
        for year in first..last {
            years.entry(format!("{year:04}")).or_default();
        }
    }
    html! { section.card.trend {
        h2 { "Trend" }
        p.muted { "Matching captures" }
        div.chart {
            div.scale { span { (grouped(most)) } span { "0" } }
            (columns(years.iter(), path_of))
            span {}
            div.axis { span { (first) } span { "Year" } span { (last) } }
        }
    } }
}

fn facet(heading: &str, counts: &Counts, path_of: impl Fn(&str) -> String) -> Markup {
    let (first, rest) = counts.split_at(counts.len().min(FACET_VALUES));
    html! { @if !counts.is_empty() { section.card aria-label=(heading) {
        h2 { (heading) }
        (bars(first, &path_of))
        @if !rest.is_empty() { details { summary { "More" } (bars(rest, &path_of)) } }
    } } }
}

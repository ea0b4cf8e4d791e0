//! The results of a search for words: hits with snippets, a trend, and facets that narrow the search.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};
use warcstore_format::Result;
use warcstore_query::{Field, Query};
use warcstore_search::{Hit, Search};

use super::charts::{bars, columns};
use super::selection::Selection;
use super::{PAGE_ROWS, counted, empty, grouped, pager, readable};
use crate::collection::View;
use crate::timeline::path_to;

const PAGE_HITS: usize = 20;
/// Facets count this many matching captures at most, so that a common word is answered in time.
const COUNTED_CAPTURES: u64 = 100_000;
const FACET_VALUES: usize = 8;
/// A chart with more years than this leaves out those with no match, so that one wrong date cannot squeeze the rest.
const MAX_YEARS: i32 = 40;

#[derive(Default)]
struct Facets {
    captures: u64,
    urls: usize,
    years: BTreeMap<i32, u64>,
    /// Domains, types and languages.
    others: [HashMap<String, u64>; 3],
}

impl Facets {
    fn of(view: &View, query: &Query) -> Result<Facets> {
        let mut facets = Facets::default();
        let mut urlkey = String::new();
        for capture in
            view.source.query(&query.clone().limit(COUNTED_CAPTURES).prefetch([Field::Language]))?
        {
            let capture = capture?;
            facets.captures += 1;
            facets.urls += usize::from(capture.urlkey() != urlkey);
            capture.urlkey().clone_into(&mut urlkey);
            *facets.years.entry(capture.time().to_iso()[..4].parse().unwrap_or(0)).or_default() += 1;
            let language = capture.field(&Field::Language)?.as_str().map(str::to_owned);
            for (counts, value) in
                facets.others.iter_mut().zip([capture.domain(), capture.mime().map(str::to_owned), language])
            {
                value.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
            }
        }
        Ok(facets)
    }
}

/// `downloads` are shown beside the count.
pub(super) fn hits(
    view: &View,
    words: &str,
    selection: &Selection,
    page: usize,
    downloads: Markup,
) -> Result<Markup> {
    let query = selection.conditions();
    let search = Search::new(words).skip(((page - 1) * PAGE_HITS) as u64);
    let mut found = search.run(&view.source, &query.clone().limit(PAGE_HITS as u64 + 1))?;
    let shown: Vec<Markup> =
        found.by_ref().take(PAGE_HITS).map(|found| hit(view, &found?)).collect::<Result<_>>()?;
    let facets = Facets::of(view, &query.clone().text(words))?;
    let [domains, mimes, languages] = &facets.others;
    let years = facets.years.iter().map(|(year, count)| (format!("{year:04}"), *count)).collect();
    let pages = (facets.captures < COUNTED_CAPTURES).then(|| facets.urls.div_ceil(PAGE_HITS));
    let links =
        pager(page, pages, found.next().is_some(), |page| format!("{}&page={page}", selection.search(view)));
    let in_year = |year: &str| selection.in_period(year).search(view);
    Ok(html! {
        @if facets.captures == 0 {
            (empty("No captures match", html! { "Try fewer words, or fewer filters." }))
        } @else {
            div.row {
                p role="status" {
                    @if facets.captures == COUNTED_CAPTURES { "At least " (counted(facets.captures, "capture")) ". The chart and the counts are of that many, in the order of their URLs." }
                    @else { (counted(facets.captures, "capture")) }
                }
                (downloads)
            }
            div.results {
                div.stack {
                    (links)
                    @if shown.is_empty() {
                        (empty("This is past the last page", html! { a href=(selection.search(view)) { "Go to the first" } "." }))
                    } @else { ol.card.hits { @for hit in shown { (hit) } } }
                    (links)
                }
                aside.stack aria-label="Narrow the search" {
                    (trend(&facets.years, in_year))
                    (facet("Year", &years, in_year))
                    (facet("Domain", domains, |domain| selection.with("domain", domain).search(view)))
                    (facet("Type", mimes, |mime| selection.of_type(mime).search(view)))
                    (facet("Language", languages, |language| selection.with("language", language).search(view)))
                }
            }
        }
        @if found.unreadable() > 0 { p.muted { (counted(found.unreadable(), "document")) " had no readable text, and cannot be found." } }
        @if !found.is_indexed() { p.muted { "This search had to read pages. " code { "warcstore index-text" } " makes it quick." } }
    })
}

fn hit(view: &View, hit: &Hit) -> Result<Markup> {
    let capture = &hit.capture;
    let title = hit.capture.field(&Field::Title)?;
    let snippet = hit.snippet()?;
    let title = title
        .as_str()
        .filter(|title| !title.is_empty())
        .map_or(capture.url(), |title| title[..title.floor_char_boundary(300)].into());
    Ok(html! { li {
        h2 { a href=(path_to(view, capture, "")?) { bdi { (title) } } }
        p.muted { bdi { (capture.url()) } }
        p dir="auto" { @for (text, is_marked) in snippet.stretches() { @if is_marked { mark { (text) } } @else { (text) } } }
        p.muted {
            (readable(capture.time())) " · " (capture.mime().unwrap_or("no type")) " · " (counted(hit.captures, "matching capture")) " · "
            a href=(view.path_of("*", &capture.url())) { "History" }
        }
    } })
}

fn trend(years: &BTreeMap<i32, u64>, path_of: impl Fn(&str) -> String) -> Markup {
    let (mut years, most) = (years.clone(), years.values().copied().max().unwrap_or(0));
    let first = years.keys().next().copied().unwrap_or(0);
    let last = years.keys().next_back().copied().unwrap_or(0);
    (first..last).filter(|_| last - first < MAX_YEARS).for_each(|year| _ = years.entry(year).or_default());
    let years: BTreeMap<String, u64> =
        years.into_iter().map(|(year, count)| (format!("{year:04}"), count)).collect();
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

fn facet(heading: &str, counts: &HashMap<String, u64>, path_of: impl Fn(&str) -> String) -> Markup {
    let mut top: Vec<_> = counts.clone().into_iter().collect();
    top.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    let (first, rest) = top.split_at(top.len().min(FACET_VALUES));
    html! { @if !top.is_empty() { section.card aria-label=(heading) {
        h2 { (heading) }
        (bars(first, &path_of))
        @if !rest.is_empty() { details { summary { "More" } (bars(&rest[..rest.len().min(PAGE_ROWS)], &path_of)) } }
    } } }
}

//! The results of a search for words: hits with snippets, a trend, and facets that narrow the search.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};
use warcstore_format::Result;
use warcstore_query::{Field, Hit, Query, Search};

use super::{counted, empty, grouped, pager, readable, share};
use crate::collection::View;
use crate::timeline::path_to;

const PAGE_HITS: usize = 20;
/// Facets count this many matching captures at most, so that a common word is answered in time.
const COUNTED_CAPTURES: u64 = 100_000;
const FACET_VALUES: usize = 8;
/// A chart with more years than this leaves out those with no match, so that one wrong date cannot squeeze the rest.
const MAX_YEARS: i32 = 40;

/// The address of the same search, with some parameters changed. An empty value takes its parameter away.
pub(super) type PathWith<'a> = &'a dyn Fn(&[(&str, &str)]) -> String;

#[derive(Default)]
struct Facets {
    captures: u64,
    years: BTreeMap<i32, u64>,
    /// Domains, types and languages.
    others: [HashMap<String, u64>; 3],
}

impl Facets {
    fn of(view: &View, query: &Query) -> Result<Facets> {
        let mut facets = Facets::default();
        for capture in
            view.source.query(&query.clone().limit(COUNTED_CAPTURES).prefetch([Field::Language]))?
        {
            let capture = capture?;
            facets.captures += 1;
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

/// `query` has all the conditions but the words. `downloads` are shown beside the count.
pub(super) fn hits(
    view: &View,
    words: &str,
    query: &Query,
    page: usize,
    path_with: PathWith<'_>,
    downloads: Markup,
) -> Result<Markup> {
    let search = Search::new(words).skip(((page - 1) * PAGE_HITS) as u64);
    let mut found = search.run(&view.source, &query.clone().limit(PAGE_HITS as u64 + 1))?;
    let shown: Vec<Markup> =
        found.by_ref().take(PAGE_HITS).map(|found| hit(view, &found?)).collect::<Result<_>>()?;
    let facets = Facets::of(view, &query.clone().text(words))?;
    let [domains, mimes, languages] = &facets.others;
    let years = facets.years.iter().map(|(year, count)| (format!("{year:04}"), *count)).collect();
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
                    @if shown.is_empty() {
                        (empty("This is past the last page", html! { a href=(path_with(&[])) { "Go to the first" } "." }))
                    } @else { ol.card.hits { @for hit in shown { (hit) } } }
                    (pager(page, found.next().is_some(), |page| path_with(&[("page", &page.to_string())])))
                }
                aside.stack aria-label="Narrow the search" {
                    (trend(&facets.years, path_with))
                    (facet("Year", &years, |year| path_with(&[("from", year), ("to", year)])))
                    (facet("Domain", domains, |domain| path_with(&[("domain", domain)])))
                    (facet("Type", mimes, |mime| path_with(&[("mime", mime)])))
                    (facet("Language", languages, |language| path_with(&[("language", language)])))
                }
            }
        }
        @if found.unreadable() > 0 { p.muted { (counted(found.unreadable(), "document")) " had no readable text, and cannot be found." } }
        @if !found.is_indexed() { p.muted { "This search had to read pages. " code { "warcstore index-text" } " makes it quick." } }
    })
}

fn hit(view: &View, hit: &Hit) -> Result<Markup> {
    let (capture, title, snippet) = (&hit.capture, hit.capture.field(&Field::Title)?, hit.snippet()?);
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

fn trend(years: &BTreeMap<i32, u64>, path_with: PathWith<'_>) -> Markup {
    let (mut years, most) = (years.clone(), years.values().copied().max().unwrap_or(0));
    let (first, last) =
        (years.keys().next().copied().unwrap_or(0), years.keys().next_back().copied().unwrap_or(0));
    (first..last).filter(|_| last - first < MAX_YEARS).for_each(|year| _ = years.entry(year).or_default());
    html! { section.card.trend {
        h2 { "Trend" }
        p.muted { "Matching captures" }
        div.chart {
            div.scale { span { (grouped(most)) } span { "0" } }
            div.columns { @for (year, &count) in &years {
                @let (year, label) = (format!("{year:04}"), format!("{year}: {}", counted(count, "capture")));
                @if count == 0 { span title=(label) {} } @else {
                    a href=(path_with(&[("from", &year), ("to", &year)])) title=(label) aria-label=(label) style=(share(count, most)) {}
                }
            } }
            span {}
            div.axis { span { (first) } span { "Year" } span { (last) } }
        }
    } }
}

fn facet(heading: &str, counts: &HashMap<String, u64>, path_of: impl Fn(&str) -> String) -> Markup {
    let mut top: Vec<_> = counts.iter().collect();
    top.sort_by_key(|&(value, count)| (std::cmp::Reverse(count), value));
    html! { @if let Some(&(_, &most)) = top.first() { section.card.ranking aria-label=(heading) {
        h2 { (heading) }
        @for &(value, &count) in top.iter().take(FACET_VALUES) {
            a href=(path_of(value)) style=(share(count, most)) { bdi { (value) } span.number.muted { (grouped(count)) } }
        }
    } } }
}

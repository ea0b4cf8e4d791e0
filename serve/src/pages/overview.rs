//! The overview page, which shows what a collection holds.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use maud::{Markup, html};
use warcstore_format::{Result, Timestamp};
use warcstore_query::IndexSource;
use warcstore_store::FileRecord;

use super::{counted, empty, grouped, page, search, share, size};
use crate::collection::{Files, Ranking, Summary, View};
use crate::http::{HttpError, HttpResult, form_encoded};

const RANKED: usize = 8;
const MAX_COLUMNS: usize = 130;
const FILES_SHOWN: usize = 50;
const PROBLEMS_SHOWN: usize = 5;

pub(crate) fn overview(view: &View) -> HttpResult {
    if view.source.is_searched_remotely() {
        let note = html! { "It is on another server, and is too large to count. Search it by URL, prefix or domain." };
        let content = html! { h1 { (view.collection.name) } (search::short_form(view)) (empty("A remote index", note)) };
        return Ok(page(Some(view), &view.collection.name, content));
    }
    let ((summary, is_counting), files) = (view.summary(), view.snapshot.files()?);
    let summary =
        summary.transpose().map_err(|message| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, message))?;
    let content = html! {
        h1 { (view.collection.name) }
        (search::short_form(view))
        @match &summary {
            None => (empty("Counting the captures…", html! { "This page will load again. You can search meanwhile." })),
            Some(summary) if summary.captures == 0 && view.has_rules() => (empty("No captures to show", html! { "None is open to you yet." })),
            Some(summary) if summary.captures == 0 => (empty("No captures yet", html! {
                "Add archives with " code { "warcstore ingest " (view.collection.name) " FOLDER" } ". They show here within seconds."
            })),
            Some(summary) => {
                @if is_counting { p.muted { "The collection has changed, and these counts are being brought up to date." } }
                (charts(view, summary, files))
            }
        }
        @if shows_files(view) && !files.by_name.is_empty() { (file_table(files)?) }
    };
    let reply = page(Some(view), &view.collection.name, content);
    Ok(if summary.is_none() { reply.with("refresh", "3") } else { reply })
}

/// An index does not say how large or how sound its archives are, and a store's files count excluded captures too.
fn shows_files(view: &View) -> bool {
    !view.collection.is_index() && !view.has_rules()
}

fn size_of_file(file: &FileRecord) -> u64 {
    if file.listing().is_some() { file.input.size } else { file.stored.length }
}

fn charts(view: &View, summary: &Summary, files: &Files) -> Markup {
    let sum = |count: fn(&FileRecord) -> u64| files.by_name.values().map(|(.., file)| count(file)).sum();
    let figures = [
        ("Captures", grouped(summary.captures)),
        ("URLs", grouped(summary.urls)),
        ("Size", size(sum(size_of_file))),
        ("Problems", grouped(sum(|file| file.counts.problems))),
    ];
    let shown = if shows_files(view) { figures.len() } else { 2 };
    let search = format!("{}/search?", view.collection.root);
    html! {
        div.grid.figures { @for (name, value) in figures.iter().take(shown) { div.card { b { (value) } span.muted { (name) } } } }
        (over_time(&search, &summary.days))
        div.grid {
            (ranking("MIME types", &summary.mimes, &format!("{search}mime=")))
            (ranking("Statuses", &summary.statuses, &format!("{search}status=")))
            (ranking("Top domains", &summary.domains, &format!("{search}match=domain&url=")))
        }
    }
}

/// Counts the captures by day, month or year, whichever is the finest unit that fits the chart. Also names that unit.
fn periods(days: &BTreeMap<i32, u64>) -> (&'static str, BTreeMap<String, u64>) {
    let date = |day: i32| Timestamp::from_unix(i64::from(day) * 86_400, 0).unwrap_or(Timestamp::MIN).to_iso();
    let first = days.keys().next().copied().unwrap_or(0);
    let last = days.keys().next_back().copied().unwrap_or(0);
    let (unit, length, step) = match (last - first) as usize {
        span if span < MAX_COLUMNS => ("day", 10, 1),
        span if span < MAX_COLUMNS * 30 => ("month", 7, 28),
        span if span < MAX_COLUMNS * 365 => ("year", 4, 365),
        // Empty years are left out, so that one wrong date cannot squeeze the other columns together.
        _ => ("year, leaving out years with none", 4, usize::MAX),
    };
    let every = (first..=last).step_by(step).map(|day| (day, 0));
    let mut periods = BTreeMap::new();
    for (day, count) in every.chain(days.iter().map(|(day, count)| (*day, *count))) {
        *periods.entry(date(day)[..length].to_owned()).or_default() += count;
    }
    (unit, periods)
}

fn over_time(search: &str, days: &BTreeMap<i32, u64>) -> Markup {
    let (unit, periods) = periods(days);
    let most = periods.values().copied().max().unwrap_or(0);
    html! {
        section.card {
            div.row { h2 { "Captures by " (unit) } span.muted { "Highest: " (grouped(most)) } }
            div.columns { @for (period, &count) in &periods {
                @let label = format!("{period}: {}", counted(count, "capture"));
                @if count == 0 { span title=(label) {} } @else {
                    a href={ (search) "from=" (period) "&to=" (period) } title=(label) aria-label=(label) style=(share(count, most)) {}
                }
            } }
            div.axis { @for period in [periods.keys().next(), periods.keys().skip(1).next_back()].into_iter().flatten() { span { (period) } } }
        }
    }
}

fn ranking(heading: &str, ranking: &Ranking, search: &str) -> Markup {
    let top = ranking.top(RANKED);
    html! {
        section.card.ranking {
            h2 { (heading) }
            @for (name, count) in &top {
                a href=[(!name.is_empty()).then(|| format!("{search}{}", form_encoded(name)))] style=(share(*count, top[0].1)) {
                    bdi { @if name.is_empty() { "none" } @else { (name) } }
                    span.number.muted { (grouped(*count)) }
                }
            }
        }
    }
}

fn file_table(files: &Files) -> Result<Markup> {
    let mut shown: Vec<_> = files.by_name.iter().collect();
    shown.sort_by_key(|(name, (.., file))| (file.counts.problems == 0, *name));
    Ok(html! {
        section.card {
            h2 { (counted(shown.len() as u64, "input file")) }
            table {
                thead { tr { th { "Name" } th.number { "Size" } th.number { "Captures" } th.number { "Problems" } } }
                tbody { @for (name, (store, file)) in shown.iter().take(FILES_SHOWN) { tr {
                    td.wide {
                        bdi { (name) }
                        @if !file.is_finished() { " " span.tag { "unfinished" } }
                        @if file.counts.problems > 0 { ul.problem { @for problem in store.problems(file.id).take(PROBLEMS_SHOWN) {
                            @let (location, layout) = problem?;
                            li { (location.place.to_string()) ": " (layout.damage().map_or("", |damage| &damage.reason)) }
                        } } }
                    }
                    td.number { (size(file.input.size)) }
                    td.number { (grouped(file.counts.captures)) }
                    td.number { (grouped(file.counts.problems)) }
                } } }
            }
            @if shown.len() > FILES_SHOWN { p.muted { "Files with problems come first. " code { "warcstore files" } " lists them all." } }
        }
    })
}

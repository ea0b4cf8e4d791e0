//! What the crawler tried, by its logs. Each count opens just the fetches that it counts.

use axum::http::StatusCode;
use maud::{Markup, html};
use warcstore_crawl::{Fetch, FetchQuery};
use warcstore_format::Result;
use warcstore_query::{Match, Query};

use super::charts::bars;
use super::{PAGE_ROWS, counted, empty, grouped, page, page_number, paged, pager, readable, size};
use crate::collection::{CrawlSummary, NO_FAILURES, Ranking, View, exactly};
use crate::http::{HttpError, HttpResult, Request, form_encoded};

const RANKED: usize = 11;
const TRAPS_SHOWN: usize = 50;

fn path_with(view: &View, parameters: &[(&str, &str)]) -> String {
    let pairs: Vec<_> =
        parameters.iter().map(|(name, value)| format!("{name}={}", form_encoded(value))).collect();
    format!("{}/crawl?{}", view.collection.root, pairs.join("&"))
}

/// The path of the page with the way to one fetch. A URL may have been fetched several times, even in one second.
fn path_of_way(view: &View, fetch: &Fetch) -> String {
    let nanoseconds = fetch.time.subsec_nanos().to_string();
    path_with(view, &[("url", &fetch.url), ("at", &fetch.time.to_string()), ("ns", &nanoseconds)])
}

fn way_to(view: &View, url: &str, request: &Request) -> HttpResult {
    let nanoseconds: Option<u32> = request.number("ns")?;
    let addresses = request.get("at").map_or(exactly(url), |at| exactly(url).from(at).to(at));
    let is_meant = |fetch: &Fetch| fetch.url == url && Some(fetch.time.subsec_nanos()) == nanoseconds;
    let query = FetchQuery::new(addresses)?;
    let path = match query.run(&view.source)?.find(|fetch| fetch.as_ref().map_or(true, is_meant)) {
        Some(fetch) => fetch?.path(&view.source)?,
        None => query.path(&view.source)?,
    };
    let missing = path.first().map_or(0, Fetch::depth);
    let content = html! {
        h1 { "The way to " bdi { (url) } }
        @if missing > 0 { p.card role="note" {
            "This way breaks off before its seed. The logs that you can see lack its first " (counted(missing, "step")) "."
        } }
        (table(view, &path))
    };
    Ok(page(view, url, content))
}

/// A ranking of hosts, by its name in `?list=`.
fn hosts_named<'a>(summary: &'a CrawlSummary, name: &str) -> Option<(&'static str, &'a Ranking)> {
    match name {
        "hosts" => Some(("Top hosts", &summary.hosts)),
        "failures" => Some(("Hosts with most failures", &summary.failing_hosts)),
        _ => None,
    }
}

fn host_bars(view: &View, list: &str, counts: &[(String, u64)]) -> Markup {
    let outcome = if list == "failures" { &[("outcome", "failed")][..] } else { &[] };
    bars(counts, |host| path_with(view, &[&[("host", host)], outcome].concat()))
}

fn whole_ranking(view: &View, summary: &CrawlSummary, name: &str, number: usize) -> HttpResult {
    let (heading, ranking) = hosts_named(summary, name)
        .ok_or_else(|| HttpError::not_found(format!("there is no list named {name:?}")))?;
    let shown = ranking.top(number * PAGE_ROWS).get((number - 1) * PAGE_ROWS..).unwrap_or_default();
    let list = html! { section.card {
        @if ranking.is_cut_short { p.muted { "There are too many to list them all. " code { "warcstore crawl-log --by host" } " does." } }
        (host_bars(view, name, shown))
    } };
    let path_of = |number: usize| path_with(view, &[("list", name), ("page", &number.to_string())]);
    Ok(page(view, heading, html! { h1 { (heading) } (paged(number, ranking.len(), path_of, list)) }))
}

/// A sentence on what became of a URL's last fetch.
pub(super) fn reason_in_log(view: &View, fetch: &Fetch) -> Markup {
    html! {
        "The crawler's log of " (readable(fetch.time)) " says: " b { (fetch.meaning()) } @if let Some(status) = fetch.status { " (status " (status) ")" } ". "
        a href=(path_of_way(view, fetch)) { "See how it got there" } "."
    }
}

pub(crate) fn crawl(view: &View, request: &Request) -> HttpResult {
    if let Some(url) = request.get("url") {
        return way_to(view, url, request);
    } else if request.get("outcome").or(request.get("host")).is_some() {
        return list(view, request);
    }
    let (summary, is_counting) = view.crawl_summary(view.patience());
    let summary =
        summary.transpose().map_err(|message| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, message))?;
    if let Some((summary, name)) = summary.as_ref().zip(request.get("list")) {
        return whole_ranking(view, summary, name, page_number(request)?);
    }
    let content = html! {
        h1 { "The crawl" }
        @match &summary {
            None => (empty("Reading the crawl logs…", html! { "This page will load again." })),
            Some(summary) if summary.fetches == 0 => (empty("No crawl log to show", html! { code { "warcstore ingest --logs" } " loads them." })),
            Some(summary) => {
                @if is_counting { p.muted { "The collection has changed, and these counts are being brought up to date." } }
                (charts(view, summary))
            }
        }
    };
    let reply = page(view, "The crawl", content);
    Ok(if summary.is_none() { reply.with("refresh", "3") } else { reply })
}

fn charts(view: &View, summary: &CrawlSummary) -> Markup {
    html! {
        p.muted { "The logs tell of " (counted(summary.fetches, "attempt")) " to fetch a URL." }
        div.grid {
            section.card { h2 { "Outcomes" } (bars(summary.outcomes.top(RANKED), |name| path_with(view, &[("outcome", name)]))) }
            @for name in ["hosts", "failures"] { @if let Some((heading, ranking)) = hosts_named(summary, name) { section.card {
                h2 { (heading) }
                (host_bars(view, name, ranking.top(RANKED)))
                @if ranking.len() > RANKED { p.onward { a href=(path_with(view, &[("list", name)])) { "More hosts" } } }
                @if name == "failures" { p.muted.onward { "What robots.txt, the scope or a quota kept out is no failure." } }
            } } }
        }
        section.card {
            h2 { "Possible traps" }
            @if summary.traps.is_empty() { p.muted { "Nothing looks endless." } } @else {
                table.captures {
                    thead { tr { th { "Pattern" } th.number { "URLs" } th.number { "Size" } th { "Evidence" } } }
                    tbody { @for trap in summary.traps.iter().take(TRAPS_SHOWN) { tr {
                        td.wide { a href=(path_with(view, &[("url", &trap.example)])) { bdi { (trap.host) (trap.pattern) } } }
                        td.number { (grouped(trap.urls)) } td.number.muted { (size(trap.bytes)) } td.long { (trap.evidence) }
                    } } }
                }
            }
            @if summary.traps.len() > TRAPS_SHOWN { p.muted { code { "warcstore crawl-log --traps" } " lists the rest." } }
        }
    }
}

fn list(view: &View, request: &Request) -> HttpResult {
    let given: Vec<_> =
        ["host", "outcome"].into_iter().filter_map(|name| Some((name, request.get(name)?))).collect();
    let mut query = FetchQuery::new(
        request.get("host").map_or_else(Query::all, |host| Query::url(host).matching(Match::Domain)),
    )?;
    for &(name, value) in &given {
        query = match (name, value) {
            ("outcome", "failed") => NO_FAILURES
                .iter()
                .try_fold(query, |query, good| query.filter(&format!("outcome!={}", good.name())))?,
            _ => query.filter(&format!("{name}={value}"))?,
        };
    }
    let number = page_number(request)?;
    let wanted = query
        .run(&view.source)?
        .enumerate()
        .filter(|(index, fetch)| fetch.is_err() || index / PAGE_ROWS >= number - 1);
    let fetches = wanted.take(PAGE_ROWS + 1).map(|(_, fetch)| fetch).collect::<Result<Vec<_>>>()?;
    let path_of = |number: usize| format!("{}&page={number}", path_with(view, &given));
    let heading =
        format!("Fetches: {}", given.iter().map(|(_, value)| *value).collect::<Vec<_>>().join(", "));
    let links = pager(number, None, fetches.len() > PAGE_ROWS, path_of);
    Ok(page(
        view,
        &heading,
        html! { h1 { bdi { (heading) } } (links) (table(view, &fetches[..fetches.len().min(PAGE_ROWS)])) (links) },
    ))
}

fn table(view: &View, fetches: &[Fetch]) -> Markup {
    html! { @if fetches.is_empty() { (empty("Not in the logs", html! { "No crawl log here has such a fetch." })) } @else {
        div.card { table.captures {
            thead { tr { th { "Fetched (UTC)" } th { "URL" } th { "Status" } th { "Meaning" } th { "Steps" } } }
            tbody { @for fetch in fetches { tr {
                td.tight { (readable(fetch.time)) }
                td.wide { a href=(view.path_of("*", &fetch.url)) title="Its history" { bdi { (fetch.url) } } }
                td { @if let Some(status) = fetch.status { (status) } }
                td.muted.long { (fetch.meaning()) }
                td { a href=(path_of_way(view, fetch)) title="The way from its seed" { (grouped(fetch.depth())) } }
            } } }
        } }
    } }
}

//! OpenWayback's XML query. Its client wants every answer with status 200, errors too.

use std::collections::HashMap;

use axum::http::StatusCode;
use warcstore_format::surt::surt;
use warcstore_format::text::escape_html;
use warcstore_format::{Period, Result, Timestamp};
use warcstore_query::{Capture, CaptureRecords, Captures, Match, Query};

use super::cdx::{CdxRow, Column};
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Reply, Request, Sink, form_decoded, period_of};

const CONTENT_TYPE: &str = "application/xml; charset=utf-8";
const PROLOGUE: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
const DEFAULT_COUNT: u64 = 10_000;
const CAPTURE_MEMBERS: [(&str, Column); 11] = [
    ("urlkey", Column::UrlKey),
    ("capturedate", Column::Timestamp),
    ("url", Column::Url),
    ("mimetype", Column::Mime),
    ("httpresponsecode", Column::Status),
    ("digest", Column::Digest),
    ("redirecturl", Column::Redirect),
    ("robotflags", Column::RobotFlags),
    ("file", Column::Filename),
    ("compressedoffset", Column::Offset),
    ("compressedendoffset", Column::Length),
];

type Members = Vec<(&'static str, String)>;

pub(crate) fn answer(view: View, request: &Request) -> Reply {
    start(view, request).unwrap_or_else(|error| {
        let title = match error.status {
            StatusCode::NOT_FOUND => "Resource Not In Archive",
            StatusCode::BAD_REQUEST => "Bad Query Exception",
            _ => "Resource Index Not Available Exception",
        };
        let error = element("error", &[("title", title.to_owned()), ("message", error.message)]);
        Reply::text(CONTENT_TYPE, format!("{PROLOGUE}<wayback>{error}</wayback>\n"))
    })
}

fn element(name: &str, members: &[(&str, String)]) -> String {
    let members: String =
        members.iter().map(|(name, text)| format!("<{name}>{}</{name}>", escape_html(text))).collect();
    format!("<{name}>{members}</{name}>")
}

fn start(view: View, request: &Request) -> HttpResult {
    let terms = request.get("q").unwrap_or_default().split(' ').filter_map(|term| term.split_once(':'));
    let terms: HashMap<&str, String> = terms.map(|(name, value)| (name, form_decoded(value))).collect();
    let term = |name: &str| {
        terms.get(name).map(String::as_str).or(request.get(name)).filter(|value| !value.is_empty())
    };
    let period = |name: &str| term(name).map(period_of).transpose();
    let url = term("url").ok_or_else(|| HttpError::bad("the query has no url"))?;
    view.note_url(url, None);
    let (kind, matching, results_type) = match term("type").unwrap_or("urlquery") {
        "urlquery" => ("urlquery", Match::Exact, "resultstypecapture"),
        "prefixquery" => ("prefixquery", Match::Prefix, "resultstypeurl"),
        other => {
            return Err(HttpError::bad(format!("there is no type {other:?}: use urlquery or prefixquery")));
        }
    };
    let from = period("startdate")?.map_or(Timestamp::MIN, Period::start);
    let to = period("enddate")?.map_or(Timestamp::MAX, Period::end);
    let query = Query::url(url).matching(matching).from(from).to(to);
    if view.source.first(&query)?.is_none() {
        return Err(HttpError::not_found(format!("there is no capture of {url}")));
    }

    let date = period("exactdate")?.or(period("date")?).filter(|_| matching == Match::Exact);
    let closest =
        date.map(|date| view.source.first(&query.clone().closest(date.start()))).transpose()?.flatten();
    let limit = term("limit").and_then(|limit| limit.parse().ok());
    // Without `start_page`, a client expects all the results and not just a first page.
    let is_paged = request.get("start_page").is_some();
    let count: u64 =
        request.number("count")?.or(limit).unwrap_or(if is_paged { DEFAULT_COUNT } else { i32::MAX as u64 });
    let first = request.number::<u64>("start_page")?.unwrap_or(1).saturating_sub(1).saturating_mul(count);
    let mut summary: Members = vec![
        ("startdate", from.to_string()),
        ("enddate", to.to_string()),
        ("type", kind.to_owned()),
        ("url", surt(url.as_bytes())),
        ("firstreturned", first.to_string()),
        ("resultsrequested", count.to_string()),
        ("resultstype", results_type.to_owned()),
    ];
    let captures = view.source.query(&query)?;
    Ok(Reply::new(CONTENT_TYPE, move |output| {
        let results: &mut dyn Iterator<Item = Result<Members>> = match matching {
            Match::Exact => &mut captures.map(|capture| of_capture(&view, capture?, closest.as_ref())),
            _ => &mut of_urls(captures),
        };
        // The `request` element follows the results, because it holds their counts.
        let total = write_results(results, first..first.saturating_add(count), output)?;
        summary.push(("numreturned", total.saturating_sub(first).min(count).to_string()));
        summary.push(("numresults", total.to_string()));
        Ok(writeln!(output, "{}</wayback>", element("request", &summary))?)
    }))
}

fn write_results(
    results: &mut dyn Iterator<Item = Result<Members>>,
    page: std::ops::Range<u64>,
    output: Sink<'_>,
) -> HttpResult<u64> {
    write!(output, "{PROLOGUE}<wayback><results>")?;
    let mut total = 0;
    for members in results {
        let members = members?;
        if page.contains(&total) {
            write!(output, "{}", element("result", &members))?;
        }
        total += 1;
    }
    write!(output, "</results>")?;
    Ok(total)
}

fn of_capture(view: &View, capture: Capture, closest: Option<&Capture>) -> Result<Members> {
    let is_closest = closest.is_some_and(|closest| closest.is_same_as(&capture));
    let row = CdxRow::new(view, capture, false)?;
    let members = CAPTURE_MEMBERS.iter().map(|&(name, column)| (name, row.text(column).into_owned()));
    Ok(members.chain(is_closest.then(|| ("closest", "true".to_owned()))).collect())
}

fn of_urls(captures: Captures) -> impl Iterator<Item = Result<Members>> {
    let mut captures = captures.peekable();
    std::iter::from_fn(move || {
        Some(captures.next()?.map(|first| {
            let mut count = 1u64;
            let mut versions = 1u64;
            let mut last = None::<Capture>;
            let has_same_key = |next: &Capture| next.urlkey() == first.urlkey();
            while let Some(Ok(next)) = captures.next_if(|next| next.as_ref().is_ok_and(has_same_key)) {
                count += 1;
                versions += u64::from(next.digest() != last.as_ref().unwrap_or(&first).digest());
                last = Some(next);
            }
            vec![
                ("urlkey", first.urlkey().to_owned()),
                ("originalurl", first.url().into_owned()),
                ("numcaptures", count.to_string()),
                ("numversions", versions.to_string()),
                ("firstcapturets", first.time().to_string()),
                ("lastcapturets", last.as_ref().unwrap_or(&first).time().to_string()),
            ]
        }))
    })
}

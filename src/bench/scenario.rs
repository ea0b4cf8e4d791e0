//! The five queries, and the choice of what they ask for.

use std::collections::{BTreeMap, HashMap};

use crate::{Error, Match, Period, Query, Result, Source};

use super::Bench;

/// The largest domains are rarely typical, so the one of this rank is taken.
const DOMAIN_RANK: usize = 5;

pub struct Choices {
    pub url: String,
    pub domain: String,
    pub month: String,
}

pub struct Scenario {
    pub name: &'static str,
    pub description: String,
    pub query: Query,
}

pub fn scenarios(store: &Source, bench: &Bench) -> Result<(Choices, Vec<Scenario>)> {
    let (mut pages, mut months) = (HashMap::<String, u64>::new(), BTreeMap::<String, u64>::new());
    for capture in store.query(&Query::all())? {
        let capture = capture?;
        if let Some(domain) = capture.domain() {
            *pages.entry(domain).or_default() += u64::from(capture.mime() == Some("text/html"));
        }
        *months.entry(capture.time().to_iso()[..7].to_owned()).or_default() +=
            u64::from(capture.status() == Some(200));
    }
    let mut domains: Vec<(String, u64)> = pages.into_iter().collect();
    domains.sort_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
    let with_pages = domains.iter().take(DOMAIN_RANK).rfind(|(_, pages)| *pages > 0).or(domains.first());
    if months.values().any(|&successes| successes > 0) {
        months.retain(|_, successes| *successes > 0);
    }
    let lacking = || Error::InvalidArgument("the input has no captures of web sites to query".to_owned());
    let domain = bench.domain.clone().or(with_pages.map(|(domain, _)| domain.clone())).ok_or_else(lacking)?;
    let month = bench.month.clone().or(months.keys().nth(months.len() / 2).cloned()).ok_or_else(lacking)?;
    let in_domain = Query::url(&domain).matching(Match::Domain);
    let url = match bench.url.clone() {
        Some(url) => url,
        None => most_captured(store, &in_domain)?.unwrap_or(domain.clone()),
    };
    let period = month.parse::<Period>()?;
    let pages = in_domain.mime("text/html");
    let scenario = |name, description, query| Scenario { name, description, query };
    let mut scenarios = vec![
        scenario("one-url", format!("Every capture of {url}"), Query::url(&url).matching(Match::Exact)),
        scenario("one-domain", format!("The HTML of {domain}"), pages.clone()),
        scenario(
            "one-month",
            format!("The latest capture with status 200 of each URL in {month}"),
            Query::all().from(period).to(period).status(200).latest(),
        ),
        scenario("one-active-domain", format!("The HTML of {domain} with status 200"), pages.status(200)),
    ];
    if bench.reads_bodies {
        let query = Query::all().mime("text/html").contains("(?i)<script");
        scenarios.push(scenario("pages-with-scripts", "HTML pages that contain a script".to_owned(), query));
    }
    Ok((Choices { url, domain, month }, scenarios))
}

fn most_captured(store: &Source, query: &Query) -> Result<Option<String>> {
    let mut best_url = None;
    let mut best_count = 0;
    let mut urlkey = String::new();
    let mut count = 0;
    for capture in store.query(query)? {
        let capture = capture?;
        if capture.urlkey() != urlkey {
            (urlkey, count) = (capture.urlkey().to_owned(), 0);
        }
        count += 1;
        if count > best_count {
            (best_url, best_count) = (Some(capture.url().into_owned()), count);
        }
    }
    Ok(best_url)
}

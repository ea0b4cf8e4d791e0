//! Whether a source has each seed of a list, and how much below it.

use std::collections::HashSet;

use warcstore_format::limits::MAX_REDIRECTS;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Problem, Result, with_scheme};
use warcstore_query::parts::{Addresses, KEY_END, Prepared, QueryParts, SourceParts, SurtRange};
use warcstore_query::{Capture, CaptureResponse, Field, Match, Query, Source, Warning};

use super::lines::Order;
use super::status::explained;
use super::{FetchOutcome, fetches_at, latest};

/// What became of a seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SeedOutcome {
    /// The source has its page.
    Captured,
    /// It redirects to a page that the source has.
    Redirected,
    /// It was tried, and gave an error or a redirect that leads to no page.
    Failed,
    /// The source has neither a capture of it nor a failure in a log.
    Missing,
}

impl SeedOutcome {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["captured", "redirected", "failed", "missing"][self as usize]
    }
}

/// What a source has of one seed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SeedReport {
    /// The seed, as the list gives it.
    pub seed: String,
    /// What became of it.
    pub outcome: SeedOutcome,
    /// Where its redirects end.
    pub final_url: Option<String>,
    /// The status of that URL's capture, or else of its last fetch in a log.
    pub status: Option<i32>,
    /// How many HTML pages below the seed or the final URL were captured with success.
    pub pages: u64,
    /// The stored size of all captures there.
    pub bytes: u64,
    /// The share of the final page's embeds that the source has, if it has that page.
    pub embeds_held: Option<f64>,
    /// Why there is no page, if a log or the redirects say.
    pub reason: Option<String>,
}

impl SeedReport {
    fn of_mistyped(seed: String) -> SeedReport {
        SeedReport {
            seed,
            outcome: SeedOutcome::Missing,
            final_url: None,
            status: None,
            pages: 0,
            bytes: 0,
            embeds_held: None,
            reason: Some("it is no address".to_owned()),
        }
    }
}

/// A selection that is run on one range of keys after another. A scan is made only once for it.
struct Survey {
    source: Source,
    selection: Prepared,
    matching: Option<Match>,
}

/// A report on each entry of the query's [list](Query::urls), in order. Only the captures that it selects count.
pub fn coverage(
    source: &Source,
    query: &Query,
) -> Result<impl Iterator<Item = Result<SeedReport>> + Send + use<>> {
    let Some(list) = query.bare_list() else {
        let message = "coverage needs a list of seeds with --urls, and takes no URL, latest, closest, reverse, collapse, sample or limit";
        return Err(Error::InvalidArgument(message.to_owned()));
    };
    let selection = Prepared::for_other_keys(source, query)?;
    if let Some(remark) = list.remark() {
        source.listeners().warn(&Warning::Unmatched(Problem::new(list.name(), None, remark)));
    }
    let survey = Survey { source: source.clone(), selection, matching: query.given_match() };
    let sound = list.entries().iter().map(|(line, seed)| (*line, seed.clone(), true));
    let mistyped = list.passed_over().iter().map(|(line, cell)| (*line, cell.clone(), false));
    let mut rows: Vec<_> = sound.chain(mistyped).collect();
    rows.sort();
    Ok(rows.into_iter().map(move |(_, seed, is_address)| {
        if is_address { survey.report(&seed) } else { Ok(SeedReport::of_mistyped(seed)) }
    }))
}

fn is_success(capture: &Capture) -> Result<bool> {
    Ok(capture.response()?.status().is_none_or(|status| status < 300))
}

/// The keys of a URL and of what lies below it. Below a file such as index.html lies the rest of its folder.
fn keys_below(url: &str) -> Vec<String> {
    let key = surt(&with_scheme(url.as_bytes()));
    let path = key.split('?').next().unwrap_or_default();
    let is_file = |(_, name): &(&str, &str)| name.contains('.') && !url.ends_with('/');
    match path.rsplit_once('/').filter(is_file).map_or(path.trim_end_matches('/'), |(folder, _)| folder) {
        host if host.ends_with(')') => vec![host.to_owned()],
        folder => [KEY_END, "/", "?"].map(|next| format!("{folder}{next}")).into(),
    }
}

impl Survey {
    /// A URL's newest success, or else its newest redirect to another key, or else its newest capture.
    fn best_capture(&self, urlkey: &str) -> Result<Option<Capture>> {
        let mut best: Option<(u8, Capture)> = None;
        for capture in self.selection.captures_in(SurtRange::Key(urlkey.to_owned()), true)? {
            let capture = capture?;
            if is_success(&capture)? {
                return Ok(Some(capture));
            }
            let rank =
                u8::from(capture.is_showable()?) * (1 + u8::from(capture.response()?.redirect().is_some()));
            best = best.filter(|(known, _)| *known >= rank).or(Some((rank, capture)));
        }
        Ok(best.map(|(_, capture)| capture))
    }

    /// Follows redirects. It gives the last URL, its capture, and how many different keys were tried.
    fn follow(&self, mut url: String) -> Result<(String, Option<Capture>, usize)> {
        let mut tried = HashSet::new();
        loop {
            let urlkey = surt(url.as_bytes());
            let capture = self.best_capture(&urlkey)?;
            tried.insert(urlkey);
            let target = capture
                .as_ref()
                .map(Capture::response)
                .transpose()?
                .and_then(|response| response.destination());
            match target.filter(|target| {
                tried.len() <= MAX_REDIRECTS && !tried.contains(&surt(target.as_str().as_bytes()))
            }) {
                Some(target) => url = target.into(),
                None => {
                    return Ok((
                        capture.as_ref().map_or(url, |last| last.url().into_owned()),
                        capture,
                        tried.len(),
                    ));
                }
            }
        }
    }

    fn report(&self, seed: &str) -> Result<SeedReport> {
        let start = seed.replacen("*.", "", 1);
        let start =
            String::from_utf8_lossy(&with_scheme(start.trim_end_matches('*').as_bytes())).into_owned();
        let (url, capture, tried) = self.follow(start.clone())?;
        let mut below = if seed.contains('*') {
            SurtRange::new(Some(seed.as_bytes()), None)?.into_prefixes()
        } else if self.matching.is_some() {
            SurtRange::new(Some(seed.as_bytes()), self.matching)?.into_prefixes()
        } else {
            keys_below(&start)
        };
        let page = if capture.as_ref().map_or(Ok(false), is_success)? { capture.as_ref() } else { None };
        if page.is_some() && tried > 1 {
            below.extend(keys_below(&url));
        }
        let (pages, bytes) = self.holdings(SurtRange::of_prefixes(below))?;
        let mut report = SeedReport {
            seed: seed.to_owned(),
            outcome: if tried > 1 { SeedOutcome::Redirected } else { SeedOutcome::Captured },
            final_url: Some(url.clone()),
            status: capture
                .as_ref()
                .map(Capture::response)
                .transpose()?
                .and_then(|last| last.status())
                .map(i32::from),
            pages,
            bytes,
            embeds_held: page.map(embeds_held).transpose()?.flatten(),
            reason: None,
        };
        if page.is_none() {
            self.explain(&mut report, &url, capture.as_ref(), tried > 1)?;
        }
        if report.outcome == SeedOutcome::Missing && pages > 0 {
            // A wildcard asks for what lies below, and not for one page.
            if seed.contains('*') || self.matching.is_some() {
                report.outcome = SeedOutcome::Captured;
            }
            report.reason.get_or_insert_with(|| "only pages below it are here".to_owned());
        }
        Ok(report)
    }

    /// Fills in the report of a seed that led to no page.
    fn explain(
        &self,
        report: &mut SeedReport,
        url: &str,
        last: Option<&Capture>,
        was_redirected: bool,
    ) -> Result<()> {
        let key = Addresses::of_key(surt(url.as_bytes()), self.selection.seconds());
        let fetch = latest(fetches_at(&self.source, &key, Order::Any)?)?;
        let was_fetched = fetch.as_ref().map(|fetch| {
            matches!(fetch.outcome(), FetchOutcome::Ok | FetchOutcome::Duplicate | FetchOutcome::Redirect)
        });
        let has_failed = last.is_some() || was_redirected || was_fetched == Some(false);
        report.outcome = if has_failed { SeedOutcome::Failed } else { SeedOutcome::Missing };
        if !has_failed {
            report.final_url = None;
        } else if last.is_none()
            && let Some(fetch) = &fetch
        {
            report.final_url = Some(fetch.url.clone());
        }
        report.status = report.status.or(fetch.as_ref().and_then(|fetch| fetch.status));
        let reason = match &fetch {
            Some(fetch) if was_fetched == Some(false) => Some(fetch.meaning()),
            _ if last.is_some_and(Capture::is_blocked) => Some("an access rule blocks it"),
            _ if last.is_some() => match report.status {
                Some(status @ (304 | 400..)) => Some(explained(status).1),
                _ => Some("its redirects lead to no page"),
            },
            Some(fetch) if fetch.is_captured()? == Some(true) => Some("its capture is outside the selection"),
            Some(_) => Some("the crawler fetched it, but that capture is not here"),
            None => {
                (was_redirected && last.is_none()).then_some("the target of its redirect was not captured")
            }
        };
        report.reason = reason.map(str::to_owned);
        Ok(())
    }

    /// The number of pages in a range, and the stored size of all its captures.
    fn holdings(&self, range: SurtRange) -> Result<(u64, u64)> {
        let mut pages = 0;
        let mut bytes = 0;
        let mut last_page = String::new();
        for capture in self.selection.captures_in(range, false)? {
            let capture = capture?;
            if warcstore_format::is_crawlers_own(capture.url().as_bytes()) {
                continue;
            }
            bytes += capture.length();
            if capture.urlkey() != last_page
                && capture.mime().is_some_and(|mime| mime.contains("html"))
                && is_success(&capture)?
            {
                capture.urlkey().clone_into(&mut last_page);
                pages += 1;
            }
        }
        Ok((pages, bytes))
    }
}

fn embeds_held(page: &Capture) -> Result<Option<f64>> {
    let links = page.field(&Field::Links)?;
    let Some(links) = links.as_array() else { return Ok(None) };
    let embeds = links.iter().filter(|link| link["kind"] == "embed").filter_map(|link| link["url"].as_str());
    let keys: HashSet<String> = embeds.map(|url| surt(url.as_bytes())).collect();
    let held = keys
        .iter()
        .try_fold(0u32, |held, key| page.source_has_content(key).map(|has| held + u32::from(has)))?;
    Ok(Some(if keys.is_empty() { 1.0 } else { (f64::from(held) / keys.len() as f64 * 1e4).round() / 1e4 }))
}

//! Taking what the pulled pages need: their images, styles and scripts, and in turn what those need.

use std::collections::BTreeMap;

use rayon::prelude::*;
use warcstore_common::Sorter;
use warcstore_content::may_be_html;
use warcstore_format::surt::surt;
use warcstore_query::parts::SourceParts;
use warcstore_query::{CaptureMemory, CaptureResponse};

use super::Run;
use crate::{Capture, CaptureType, Error, Field, Match, Query, Result, Source, Timestamp, UrlList};

/// A frame may have a style sheet that imports another, which redirects, and has a font.
const ROUNDS: usize = 6;
/// Captures this close together count as being of the same time.
const SAME_TIME_SECONDS: i64 = 60 * 60;
/// A much used script has millions of captures, so the archive is first asked only for those this near.
const NEAR_SECONDS: i64 = 30 * 24 * 60 * 60;
const URLS_IN_QUERY: usize = 200;
const PAGES_AT_ONCE: usize = 64;

/// The URLs that are needed, each at some times.
#[derive(Default)]
pub(super) struct Needs {
    /// Each item is a key, the time and the URL, with a 0 between them.
    sorter: Sorter,
    unread: Vec<Capture>,
    failure: Option<Error>,
}

/// One URL, and the Unix seconds at which it is needed, in order.
struct Need {
    url: String,
    seconds: Vec<i64>,
}

fn urls_needed_by(capture: &Capture) -> Result<Vec<String>> {
    let links = capture.field(&Field::Links)?;
    let embeds = links.as_array().into_iter().flatten().filter(|link| link["kind"] == "embed");
    Ok(embeds.filter_map(|link| link["url"].as_str()).map(str::to_owned).collect())
}

impl Needs {
    pub fn add_page(&mut self, page: &Capture) {
        if may_be_html(page.mime()) || page.mime() == Some("text/css") {
            self.unread.push(page.unread());
        }
        if self.unread.len() == PAGES_AT_ONCE {
            self.read_pages();
        }
    }

    fn read_pages(&mut self) {
        let pages = std::mem::take(&mut self.unread).into_par_iter();
        let found: Vec<_> = pages.map(|page| (page.time(), urls_needed_by(&page))).collect();
        for (time, urls) in found {
            match urls {
                Ok(urls) => urls.iter().for_each(|url| self.add(url, time)),
                Err(error) => self.failure = Some(error),
            }
        }
    }

    fn add(&mut self, url: &str, time: Timestamp) {
        let url = url.split('#').next().unwrap_or(url);
        if url.starts_with("http")
            && let Err(error) = self.sorter.push(format!("{}\0{time}\0{url}", surt(url.as_bytes())))
        {
            self.failure = Some(Error::temporary(error));
        }
    }

    /// Passes them to `take`, some URLs at a time, by their keys.
    fn in_batches(mut self, mut take: impl FnMut(BTreeMap<String, Need>) -> Result<()>) -> Result<()> {
        self.read_pages();
        self.failure.map_or(Ok(()), Err)?;
        let mut batch = BTreeMap::<String, Need>::new();
        for item in self.sorter.finish().map_err(Error::temporary)? {
            let item = String::from_utf8_lossy(&item.map_err(Error::temporary)?).into_owned();
            let [key, time, url] = item.splitn(3, '\0').collect::<Vec<_>>()[..] else { continue };
            if batch.len() == URLS_IN_QUERY && !batch.contains_key(key) {
                take(std::mem::take(&mut batch))?;
            }
            let second = time.parse::<crate::Period>()?.start().unix_seconds();
            let need = batch
                .entry(key.to_owned())
                .or_insert_with(|| Need { url: url.to_owned(), seconds: Vec::new() });
            if need.seconds.last().is_none_or(|last| second - last > SAME_TIME_SECONDS) {
                need.seconds.push(second);
            }
        }
        if batch.is_empty() { Ok(()) } else { take(batch) }
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_unix(second, 0).unwrap_or(Timestamp::MIN)
}

fn distance(capture: &Capture, second: i64) -> i64 {
    (capture.time().unix_seconds() - second).abs()
}

/// The lower, the better a capture is for a time. A redirect is often just from http to https, so it counts as a little further off.
fn rank(capture: &Capture, second: i64) -> i64 {
    let is_redirect = capture.status().is_some_and(|status| status >= 300 && status != 304);
    distance(capture, second) + if is_redirect { NEAR_SECONDS } else { 0 }
}

fn is_error(capture: &Capture) -> bool {
    capture.status().is_some_and(|status| status >= 400)
}

/// For each key, the best capture for each of its times, among those of a query.
fn best_of(
    source: &Source,
    needs: &BTreeMap<String, Need>,
    query: Query,
) -> Result<BTreeMap<String, Vec<Capture>>> {
    let mut best = BTreeMap::<String, Vec<Capture>>::new();
    let mut captures = source
        .query(&query.urls(UrlList::of(needs.values().map(|need| &need.url))).matching(Match::Exact))?;
    captures.need_only_lines();
    for capture in captures {
        let capture = capture?;
        let Some(need) = needs.get(capture.urlkey()).filter(|_| !is_error(&capture)) else { continue };
        let known = best
            .entry(capture.urlkey().to_owned())
            .or_insert_with(|| vec![capture.unread(); need.seconds.len()]);
        for (known, &second) in known.iter_mut().zip(&need.seconds) {
            if rank(&capture, second) < rank(known, second) {
                *known = capture.unread();
            }
        }
    }
    Ok(best)
}

impl Run<'_, '_> {
    pub(super) fn take_embeds(&mut self, mut needs: Needs) -> Result<()> {
        for _ in 0..ROUNDS {
            let mut met = Needs::default();
            needs.in_batches(|batch| {
                batch
                    .values()
                    .for_each(|need| need.seconds.iter().for_each(|&second| met.add(&need.url, at(second))));
                self.take_batch(batch)
            })?;
            self.save()?;
            let store = self.holdings()?.store;
            needs = Needs::default();
            met.in_batches(|batch| {
                let best = best_of(&store, &batch, Query::all())?;
                self.report.missing_embeds += (batch.len() - best.len()) as u64;
                for capture in best.values().flatten() {
                    match capture.response()?.destination() {
                        Some(target) if capture.is_showable()? => needs.add(target.as_str(), capture.time()),
                        _ => needs.add_page(capture),
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn take_batch(&mut self, mut needs: BTreeMap<String, Need>) -> Result<()> {
        let holdings = self.holdings()?;
        let is_replayed = holdings.is_replayed();
        let held = best_of(&holdings.store, &needs, Query::all())?;
        let source = self.source.for_another_pass();
        let forget_met = |needs: &mut BTreeMap<String, Need>,
                          found: &BTreeMap<String, Vec<Capture>>,
                          within: i64| {
            needs.retain(|key, need| {
                found.get(key).is_none_or(|best| {
                    best.iter().zip(&need.seconds).any(|(capture, &second)| rank(capture, second) > within)
                })
            });
        };
        forget_met(&mut needs, &held, SAME_TIME_SECONDS);
        let seconds = || needs.values().flat_map(|need| need.seconds.iter().copied());
        let Some((first, last)) = seconds().min().zip(seconds().max()) else { return Ok(()) };
        let mut near = best_of(
            &source,
            &needs,
            Query::all().from(at(first - NEAR_SECONDS)).to(at(last + NEAR_SECONDS)),
        )?;
        forget_met(&mut needs, &near, NEAR_SECONDS);
        near.retain(|key, _| !needs.contains_key(key));
        let far = if needs.is_empty() { BTreeMap::new() } else { best_of(&source, &needs, Query::all())? };
        for found in [near, far] {
            let mut captures: Vec<Capture> = found.into_values().flatten().collect();
            captures.dedup_by_key(|capture| capture.id());
            let known = self.report.known;
            self.take(captures.iter().cloned().map(Ok), &mut |_| Ok(()))?;
            if !is_replayed && captures.iter().any(|capture| capture.capture_type() == CaptureType::Revisit) {
                self.save()?;
                self.take_originals(captures.into_iter().map(Ok), None)?;
            }
            self.report.known = known;
        }
        Ok(())
    }
}

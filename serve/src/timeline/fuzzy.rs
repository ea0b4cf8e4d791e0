//! Finding a capture whose URL differs only in parameters that scripts add to get past caches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use warcstore_format::post::{MAX_BODY_CHARACTERS, names_method};
use warcstore_format::surt::{busts_cache, split_key, surt};
use warcstore_format::{Result, Timestamp};
use warcstore_query::{Capture, CaptureMemory, CaptureResponse, Match, Purpose, Query, Replaying};

use crate::collection::{View, exactly};

/// How many captures with the same path are looked at.
const MAX_VARIANTS: u64 = 50_000;

/// The parameters that matter. Tools that turn a body into a query disagree about spaces and empty values, so for a
/// request with a body those do not.
fn essentials(key: &str, has_body: bool) -> Vec<String> {
    let kept = split_key(key)
        .1
        .filter(|parameter| !(busts_cache(parameter) || (has_body && parameter.ends_with('='))));
    let mut kept: Vec<String> = kept.map(|parameter| parameter.replace("%20", "+")).collect();
    kept.sort();
    kept
}

/// The nearest capture that is like the URL.
pub(super) fn similar(view: &View, url: &str, time: Timestamp, purpose: Purpose) -> Result<Option<Capture>> {
    let key = surt(url.as_bytes());
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let has_body = names_method(&key);
    let wanted = essentials(&key, has_body);
    // A key has no slash at the end of its path.
    let stem = if split_key(&key).0.ends_with('/') { path } else { path.trim_end_matches('/') };
    let variants = Query::url(format!("{stem}?")).matching(Match::Prefix).limit(MAX_VARIANTS);
    if variants.check().is_err() {
        return Ok(None);
    }
    let mut found = Vec::new();
    let mut nearest = BinaryHeap::new();
    for capture in view.source.query(&exactly(path).limit(MAX_VARIANTS))?.chain(view.source.query(&variants)?)
    {
        let capture = capture?;
        let own = essentials(capture.urlkey(), has_body);
        if own == wanted || (has_body && own.iter().all(|parameter| wanted.contains(parameter))) {
            nearest.push(Reverse((capture.time().unix_seconds().abs_diff(time.unix_seconds()), found.len())));
            found.push(capture);
        }
    }
    while let Some(Reverse((_, index))) = nearest.pop() {
        let capture = &found[index];
        if !has_body {
            return view.source.choose(&capture.url(), time, purpose);
        } else if answers(capture, &wanted)? {
            return Ok(Some(capture.clone()));
        }
        found[index].release();
    }
    Ok(None)
}

fn answers(capture: &Capture, wanted: &[String]) -> Result<bool> {
    let Some(request) = capture.unusual_request()? else { return Ok(false) };
    let own = essentials(&request.key(capture.url().as_bytes()), true);
    // A key holds only the start of a long body, where the service worker sends all of it.
    let is_cut = request.body.chars().count() == MAX_BODY_CHARACTERS;
    let starts_one = |start: &String| wanted.iter().any(|parameter| parameter.starts_with(start));
    Ok(own == wanted || (is_cut && own.iter().all(starts_one)))
}

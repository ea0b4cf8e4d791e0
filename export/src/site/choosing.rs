//! Choosing the capture that stands for each URL of a site.

use warcstore_content::is_text;
use warcstore_format::text::header_text;
use warcstore_format::{CaptureType, Result, Timestamp, browser_url};
use warcstore_query::parts::{CaptureQueue, QueryParts, best_of};
use warcstore_query::{Capture, CaptureRecords, CaptureResponse, Field, MAX_CANDIDATES, Purpose};

use super::map::{Entry, Kind, SiteMap, spelling_of};
use super::names::Names;
use crate::files::extensions_of;
use crate::job::Job;

/// The paths of all URLs, and the captures to write.
pub(super) fn choose(job: &mut Job<'_, '_>) -> Result<(SiteMap, CaptureQueue)> {
    let wanted = job
        .query
        .given_closest()
        .map_or([Timestamp::MAX; 2], |period| [period.start(), period.end()])
        .map(Timestamp::unix_seconds);
    let distance = |capture: &Capture| {
        let second = capture.time().unix_seconds();
        second.abs_diff(second.clamp(wanted[0], wanted[1]))
    };
    let mut by_url = CaptureQueue::default();
    for capture in job.source.query(job.query)? {
        let capture = capture?;
        capture.check_has_record()?;
        // A crawler's own records and its `dns:` look-ups are no part of a site.
        if let Some(url) = browser_url(&capture.url())
            .filter(|url| url.has_host() && capture.host().is_some() && !capture.is_blocked())
        {
            let name = format!("{}\0{}\0", capture.urlkey(), spelling_of(&url));
            let rank = [distance(&capture), capture.time().unix_seconds() as u64].map(u64::to_be_bytes);
            by_url.push([name.as_bytes(), rank.as_flattened()].concat(), &capture)?;
        }
        job.advance_by(0)?;
    }
    let name_in = |key: &[u8]| key[..key.len() - 2 * size_of::<u64>()].to_vec();
    let mut map = SiteMap::default();
    let mut names = Names::default();
    let mut chosen = CaptureQueue::default();
    let mut captures = by_url.finish()?.peekable();
    while let Some((key, nearest)) = captures.next().transpose()? {
        let mut candidates = vec![nearest];
        while let Some(next) =
            captures.next_if(|next| next.as_ref().is_ok_and(|(other, _)| name_in(other) == name_in(&key)))
        {
            candidates.push(next?.1);
            candidates.truncate(MAX_CANDIDATES);
        }
        if let Some((entry, capture)) = entry_for(&candidates, &mut names)? {
            map.insert(&capture, entry, distance(&capture));
            chosen.push(key, &capture)?;
        }
        job.advance_by(0)?;
    }
    Ok((map, chosen))
}

fn has_body(capture: &Capture) -> Result<bool> {
    let is_revisit = capture.capture_type() == CaptureType::Revisit;
    Ok(capture.response()?.destination().is_none()
        && (!is_revisit || capture.tolerating_damage(|| capture.body_stream())?.is_some()))
}

/// A URL's entry, and the capture for its file. A redirect may turn out to go round in a circle, so any content is kept beside it.
fn entry_for(candidates: &[Capture], names: &mut Names) -> Result<Option<(Entry, Capture)>> {
    let is_embed = |capture: &Capture| {
        capture.status() == Some(200) && capture.mime().is_some_and(|mime| !mime.contains("html"))
    };
    let purpose = if candidates.iter().any(is_embed) { Purpose::Embed } else { Purpose::Page };
    let best = |is_fit: &dyn Fn(&Capture) -> Result<bool>| {
        let is_fit = |capture: &Capture| Ok(capture.is_showable()? && is_fit(capture)?);
        best_of(candidates.iter().cloned().map(Ok), &candidates[0].url(), purpose, &is_fit)
    };
    let Some(first) = best(&|capture| Ok(capture.response()?.destination().is_some() || has_body(capture)?))?
    else {
        return Ok(None);
    };
    let target = first.response()?.destination();
    let content = if target.is_some() { best(&has_body)? } else { Some(first.clone()) };
    let mime = content.as_ref().map(type_of).transpose()?.flatten();
    let (kind, extensions) = match (&content, mime.as_deref()) {
        (None, _) => (Kind::Redirect, Some(&["html"][..])),
        (_, Some("text/html" | "application/xhtml+xml")) => (Kind::Page, Some(&["html"][..])),
        (_, Some("text/css")) => (Kind::Style, Some(&["css"][..])),
        (_, Some("image/svg+xml")) => (Kind::Drawing, Some(&["svg"][..])),
        (Some(xml), Some(mime)) if mime.ends_with("xml") && is_text(mime) => {
            (Kind::Other, Some(if is_active_xml(xml)? { &["txt"][..] } else { &["xml"] }))
        }
        (_, mime) => (
            Kind::Other,
            mime.and_then(extensions_of).filter(|known| !["html", "svg", "xml", "css"].contains(&known[0])),
        ),
    };
    let capture = content.unwrap_or(first);
    let Some(url) = browser_url(&capture.url()) else { return Ok(None) };
    Ok(Some((Entry { path: names.take(&url, extensions), kind, target }, capture)))
}

/// A capture's type. As in a browser, the bytes of a picture or a font count for more than its label.
fn type_of(capture: &Capture) -> Result<Option<String>> {
    let detected = capture.field(&Field::MimeDetected)?;
    let declared = capture
        .mime()
        .filter(|mime| mime.contains('/') && !mime.contains("unknown") && !mime.ends_with("octet-stream"));
    let is_named_as_style =
        browser_url(&capture.url()).is_some_and(|url| url.path().to_ascii_lowercase().ends_with(".css"));
    let is_utf_16 = || {
        capture.content_type().is_ok_and(|found| {
            found.is_some_and(|found| header_text(&found).to_ascii_lowercase().contains("utf-16"))
        })
    };
    let mime = match (declared, detected.as_str()) {
        (Some(declared), Some(found))
            if !is_text(found) && is_text(declared) && !found.ends_with("octet-stream") && !is_utf_16() =>
        {
            Some(found)
        }
        (_, found)
            if is_named_as_style && found.is_none_or(|found| is_text(found) && found != "text/html") =>
        {
            Some("text/css")
        }
        (None, found) => found,
        (declared, _) => declared,
    };
    Ok(mime.map(str::to_owned))
}

/// Whether a browser would load something for an XML file.
fn is_active_xml(capture: &Capture) -> Result<bool> {
    let content = capture.field(&Field::Content)?;
    let marks = ["www.w3.org/1999/xhtml", "www.w3.org/2000/svg", "xml-stylesheet", "<!ENTITY"];
    Ok(content.as_str().is_none_or(|text| marks.iter().any(|mark| text.contains(mark))))
}

//! The HTTP response that a capture stands for. For a revisit, some of it comes from the original.

use std::borrow::Cow;

use url::Url;
use warcstore_content::{Document, ParsedHtml};
use warcstore_format::body::is_encoded;
use warcstore_format::limits::MAX_REDIRECTS;
use warcstore_format::post::RequestQuery;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Reference, Result, Stream, Timestamp, browser_url};
use warcstore_store::Direction;

use super::{Capture, CaptureRecords, ContentRange, Located};
use crate::source::Rows;

/// Methods for replay and exports, which describe the content of a capture rather than its record.
pub trait CaptureResponse {
    /// Whether it is a revisit whose own status says nothing about the content, so that its original's counts.
    fn defers_to_original(&self) -> bool;
    /// The capture whose status and headers describe this one's content: its original, or itself.
    fn response(&self) -> Result<Cow<'_, Capture>>;
    /// Whether a revisit can be resolved by URL, date and digest, as other replay tools do it.
    fn names_its_original(&self) -> bool;
    /// Whether it is a revisit that has a body, though an access rule restricts its original.
    fn has_restricted_original(&self) -> Result<bool>;
    /// The digest of the payload that the capture stands for.
    fn content_digest(&self) -> Result<Option<String>>;
    /// The Content-Type with its parameters. A revisit that declares none has its original's.
    fn content_type(&self) -> Result<Option<Vec<u8>>>;
    /// The method and the body of its request, unless that is a GET or is not held.
    fn unusual_request(&self) -> Result<Option<&RequestQuery>>;
    /// The method of that request. Damage to a request does not keep its answer from being shown.
    fn unusual_method(&self) -> Result<Option<&str>>;
    /// Where a redirect leads.
    fn destination(&self) -> Option<Url>;
    /// Whether it tells anything about its URL's content. A redirect to its own key, as from http to https, does not,
    /// and nor does a 304 that is not a revisit.
    fn is_showable(&self) -> Result<bool>;
    /// Whether it holds less than its URL's content: a range of it, or a start at which the crawler stopped.
    fn is_partial(&self) -> Result<bool>;
    /// Like [`Capture::body_reader`], but it keeps nothing in memory. So damage may show only as the stream is read.
    fn body_stream(&self) -> Result<Option<Stream>>;
    /// The length of the body, if that is known without reading it.
    fn evident_length(&self) -> Result<Option<u64>>;
    /// The page's title, text and tags, if the body is HTML.
    fn page(&self) -> Result<Option<&ParsedHtml>>;
    /// Whether any capture with this SURT key is not an HTTP error, or `None` if the source has no capture with it.
    fn source_has_success(&self, urlkey: &str) -> Result<Option<bool>>;
    /// Whether the source has content from any time at this SURT key, or where its redirects lead.
    fn source_has_content(&self, urlkey: &str) -> Result<bool>;
}

impl Capture {
    fn redirects_to_own_key(&self) -> bool {
        self.destination().is_some_and(|target| surt(target.as_str().as_bytes()) == self.urlkey())
    }

    /// Whether its row shows that it tells nothing about its URL's content. See [`CaptureResponse::is_showable`].
    pub(crate) fn has_no_content(&self) -> bool {
        // A Wayback Machine lists such redirects, but does not replay them.
        let is_unreplayed = self.filename().is_empty()
            && matches!(self.status(), Some(301..=303 | 307 | 308))
            && self.row.facts.redirect.is_none();
        self.redirects_to_own_key() || is_unreplayed || (self.status() == Some(304) && !self.row.is_revisit())
    }

    /// Whether the crawler stopped before the end of the body. Heritrix marks every revisit as truncated, since it leaves
    /// the body out, so only the record that holds the body can tell.
    pub(super) fn is_truncated(&self) -> Result<bool> {
        let owner = if self.row.is_revisit() { self.owner_of_body()? } else { Some(self.clone()) };
        let Some(owner) = owner else { return Ok(false) };
        Ok(owner.warc_headers()?.get("warc-truncated").is_some())
    }

    /// The source's rows with a SURT key, from any time.
    fn all_rows_of(&self, urlkey: &str) -> Rows {
        let ever = Timestamp::MIN.unix_seconds()..=Timestamp::MAX.unix_seconds();
        Rows::of_key(self.catalog(), urlkey, ever, Direction::Forward)
    }
}

impl CaptureResponse for Capture {
    fn defers_to_original(&self) -> bool {
        self.row.is_revisit() && self.status().is_none_or(|status| status == 304)
    }

    fn response(&self) -> Result<Cow<'_, Capture>> {
        let original = if self.defers_to_original() { self.original()? } else { None };
        Ok(original.map_or(Cow::Borrowed(self), Cow::Owned))
    }

    fn names_its_original(&self) -> bool {
        let is_named = |reference: &Reference| {
            reference.urlkey.is_some() && reference.time.is_some() && !reference.not_modified
        };
        self.digest().is_some() && self.row.facts.reference.as_deref().is_some_and(is_named)
    }

    fn has_restricted_original(&self) -> Result<bool> {
        Ok(self.original_row()?.is_some_and(|original| self.catalog().restricts(original)))
    }

    fn content_digest(&self) -> Result<Option<String>> {
        match self.row.payload_digest() {
            Some(digest) => Ok(Some(digest.to_string())),
            None => Ok(self.owner_of_body()?.and_then(|original| original.digest().map(str::to_owned))),
        }
    }

    fn content_type(&self) -> Result<Option<Vec<u8>>> {
        let record = self.record()?;
        let headers = record.http.as_ref().map_or(&record.head.headers, |http| &http.headers);
        match headers.get_all("content-type").last().filter(|value| !value.starts_with(b"application/http")) {
            Some(value) => Ok(Some(value.to_vec())),
            None => self.owner_of_body()?.map_or(Ok(None), |original| original.content_type()),
        }
    }

    fn unusual_request(&self) -> Result<Option<&RequestQuery>> {
        let request =
            if self.is_blocked() { None } else { self.tolerating_damage(|| self.read_request_query())? };
        Ok(request.filter(|request| request.method != "GET"))
    }

    fn unusual_method(&self) -> Result<Option<&str>> {
        match self.unusual_request() {
            Err(Error::Damaged(_)) => Ok(None),
            request => Ok(request?.map(|request| &*request.method)),
        }
    }

    fn destination(&self) -> Option<Url> {
        let location = self.redirect()?;
        Url::options().base_url(browser_url(&self.url()).as_ref()).parse(location).ok()
    }

    fn is_showable(&self) -> Result<bool> {
        Ok(!self.has_no_content() && !self.response()?.redirects_to_own_key())
    }

    fn is_partial(&self) -> Result<bool> {
        let response = self.response()?;
        if response.is_blocked() || response.redirect().is_some() {
            return Ok(false);
        }
        if response.status() == Some(206) && !ContentRange::of(&response)?.is_some_and(|range| range.is_all())
        {
            return Ok(true);
        }
        self.is_truncated()
    }

    fn body_stream(&self) -> Result<Option<Stream>> {
        let Some(body) = self.open_body()? else { return Ok(None) };
        let row = self.original_row()?.unwrap_or(&self.row).clone();
        Ok(Some(Box::new(Located { stream: body.into_stream(), row })))
    }

    fn evident_length(&self) -> Result<Option<u64>> {
        let owner = self.owner_of_body()?.map_or(Cow::Borrowed(self), Cow::Owned);
        let record = owner.record()?;
        let is_plain = record.http.as_ref().is_none_or(|http| !is_encoded(&http.headers));
        let length = record.head.block_length.checked_sub(record.http.map_or(0, |http| http.length as u64));
        Ok(length.filter(|_| is_plain && !owner.row.facts.is_segmented && !owner.row.is_revisit()))
    }

    fn page(&self) -> Result<Option<&ParsedHtml>> {
        let page = self.tolerating_damage(|| self.content())?.and_then(Document::page);
        Ok(page.and_then(|page| self.parsed(page.if_complete())))
    }

    fn source_has_success(&self, urlkey: &str) -> Result<Option<bool>> {
        let mut found = None;
        for row in self.all_rows_of(urlkey) {
            let row = row?;
            // A revisit with no status repeats an earlier capture, which has been counted.
            let is_repeat = found.is_some() && row.facts.status.is_none() && row.is_revisit();
            if !is_repeat && *found.insert(row.facts.status.is_none_or(|status| status < 400)) {
                break;
            }
        }
        Ok(found)
    }

    fn source_has_content(&self, urlkey: &str) -> Result<bool> {
        let mut keys = vec![urlkey.to_owned()];
        let mut tried = 0;
        while let Some(key) = keys.get(tried).cloned() {
            tried += 1;
            for row in self.all_rows_of(&key) {
                let capture = Capture::new(row?, &self.context);
                let response = capture.response()?;
                if !response.defers_to_original() && response.status().is_none_or(|status| status < 300) {
                    return Ok(true);
                }
                let target = response.destination().map(|target| surt(target.as_str().as_bytes()));
                keys.extend(target.filter(|target| keys.len() <= MAX_REDIRECTS && !keys.contains(target)));
            }
        }
        Ok(false)
    }
}

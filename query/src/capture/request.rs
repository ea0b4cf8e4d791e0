//! The request that a capture answers, and the key that pywb makes of it.

use std::io::Read;

use warcstore_format::post::RequestQuery;
use warcstore_format::text::header_text;
use warcstore_format::{Record, Result};

use super::companions::request_of;
use super::{Capture, CaptureRecords, KEPT_BODY_BYTES};

impl Capture {
    pub(crate) fn request(&self) -> Result<Option<Record>> {
        request_of(self.catalog(), &self.row, &self.record()?.head)
    }

    /// The request's method and body, if the capture has a request.
    pub(crate) fn read_request_query(&self) -> Result<Option<&RequestQuery>> {
        let read = || {
            let Some(request) = self.request()? else { return Ok(None) };
            let Some(http) = request.http.clone() else { return Ok(None) };
            let line = header_text(&http.first_line).to_ascii_uppercase();
            let method = line.split(' ').next().unwrap_or_default();
            if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-') {
                return Ok(None);
            }
            let mut payload = Vec::new();
            let mut stream = request.into_payload().into_stream();
            let kept = (&mut stream).take(KEPT_BODY_BYTES as u64).read_to_end(&mut payload);
            kept.map_err(|error| self.row.failure(error))?;
            let content_type = header_text(http.headers.get("content-type").unwrap_or_default());
            Ok(Some(RequestQuery::new(method, &content_type, &payload)))
        };
        self.lazy().request_query.get_or_try_init(read).map(Option::as_ref)
    }

    pub(crate) fn post_key(&self) -> Result<String> {
        let request = self.read_request_query()?.filter(|request| request.method != "GET");
        Ok(request.map_or_else(|| self.urlkey().to_owned(), |request| request.key(&self.row.facts.url)))
    }
}

//! The bytes that a replay gives, their status, and ranges of them.

use std::io::{self, Read};

use axum::http::StatusCode;
use warcstore_format::text::header_text;
use warcstore_query::{Capture, CaptureResponse, Field};

use crate::http::{HttpResult, Reply, Request, entity_tag, parse_range};

/// Clients refuse a response with very long headers.
pub(super) const MAX_ARCHIVED_HEADER_BYTES: usize = 2000;

pub(super) fn archived_header(capture: &Capture, name: &str) -> HttpResult<Option<String>> {
    let value = capture.http_headers()?.and_then(|all| Some(header_text(all.get(name)?).into_owned()));
    Ok(value.filter(|value| value.len() < MAX_ARCHIVED_HEADER_BYTES))
}

/// A capture's status, unless that allows no body or would make the browser act on it.
pub(super) fn sendable_status(response: &Capture) -> StatusCode {
    let status = response.status().filter(|status| !matches!(status, ..200 | 304 | 407 | 600..));
    status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or(StatusCode::OK)
}

/// What is known of a replayed body.
pub(super) struct ReplayedBody<'a> {
    capture: &'a Capture,
    pub status: StatusCode,
    /// Whether it is all of its URL's content, so that ranges can be cut from it.
    is_whole: bool,
    /// The file's size, if the capture holds one range of it and the others have been joined to that.
    joined_size: Option<u64>,
}

impl<'a> ReplayedBody<'a> {
    /// Returns `None` if the body is missing. With `is_as_recorded`, a 206 response stays one.
    pub fn open(
        capture: &'a Capture,
        is_as_recorded: bool,
    ) -> HttpResult<Option<(ReplayedBody<'a>, Box<dyn Read>)>> {
        let response = capture.response()?;
        let status = sendable_status(&response);
        let mut body =
            ReplayedBody { capture, status, is_whole: status == StatusCode::OK, joined_size: None };
        if status == StatusCode::PARTIAL_CONTENT {
            body.is_whole = !capture.is_partial()?;
            if !is_as_recorded
                && !body.is_whole
                && let Some(file) = capture.joined_file()?
            {
                let joined_size = Some(file.size());
                return Ok(Some((
                    ReplayedBody { capture, status: StatusCode::OK, is_whole: true, joined_size },
                    Box::new(file),
                )));
            } else if !is_as_recorded && body.is_whole {
                body.status = StatusCode::OK;
            }
        }
        Ok(match capture.body_stream()? {
            Some(bytes) => Some((body, bytes)),
            None if response.destination().is_some() => Some((body, Box::new(io::empty()))),
            None => None,
        })
    }

    fn size(&self) -> HttpResult<Option<u64>> {
        if self.joined_size.is_some() {
            return Ok(self.joined_size);
        }
        Ok(match self.capture.evident_length()? {
            None => self.capture.field(&Field::BodyLength)?.as_u64(),
            size => size,
        })
    }

    /// A path with a short time can come to mean another capture, and a revisit another original.
    fn tag(&self) -> HttpResult<String> {
        let capture = self.capture;
        Ok(entity_tag((capture.url(), capture.time(), capture.content_digest()?, self.joined_size)))
    }

    /// The bytes as they are, or the range of them that was asked for.
    pub fn unchanged(&self, request: &Request, content_type: &str, mut bytes: Box<dyn Read>) -> HttpResult {
        let tag = self.tag()?;
        let mut part = None;
        if self.is_whole
            && let Some(header) = request.range_of(Some(&tag))
            && let Some(size) = self.size()?
        {
            part = parse_range(header, size).map(|range| (range, size));
        }
        let sent = part.as_ref().map_or(0..u64::MAX, |(range, _)| range.clone());
        let mut reply = Reply::new(content_type, move |output| {
            io::copy(&mut (&mut bytes).take(sent.start), &mut io::sink())?;
            Ok(io::copy(&mut bytes.take(sent.end.saturating_sub(sent.start)), output).map(drop)?)
        });
        if self.is_whole {
            reply = reply.with("accept-ranges", "bytes").with("etag", &tag);
        }
        let reply = reply.status(self.status);
        Ok(match (part, archived_header(self.capture, "content-range")?) {
            (Some((range, size)), _) => reply.ranged(&range, size),
            (None, Some(range)) if self.status == StatusCode::PARTIAL_CONTENT => {
                reply.with("content-range", &range)
            }
            _ => reply,
        })
    }
}

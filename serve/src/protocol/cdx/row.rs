//! A capture as the columns of a CDX server.

use std::borrow::Cow;
use std::sync::Arc;

use warcstore_format::{CaptureType, Result, Timestamp};
use warcstore_query::{Capture, CaptureRecords, CaptureResponse};

use crate::collection::View;
use crate::http::{HttpError, HttpResult};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Column {
    UrlKey,
    Timestamp,
    Url,
    Mime,
    Status,
    Digest,
    Redirect,
    RobotFlags,
    Length,
    Offset,
    Filename,
    OriginalLength,
    OriginalOffset,
    OriginalFilename,
    DupeCount,
    SkipCount,
    GroupCount,
    EndTimestamp,
    Access,
}

/// The names of both dialects. The first 11 are pywb's in CDX-11 order, so that a column's number is its index here.
const NAMES: [(&str, Column); 23] = [
    ("urlkey", Column::UrlKey),
    ("timestamp", Column::Timestamp),
    ("url", Column::Url),
    ("mime", Column::Mime),
    ("status", Column::Status),
    ("digest", Column::Digest),
    ("redirect", Column::Redirect),
    ("robotflags", Column::RobotFlags),
    ("length", Column::Length),
    ("offset", Column::Offset),
    ("filename", Column::Filename),
    ("orig.length", Column::OriginalLength),
    ("orig.offset", Column::OriginalOffset),
    ("orig.filename", Column::OriginalFilename),
    ("original", Column::Url),
    ("mimetype", Column::Mime),
    ("statuscode", Column::Status),
    ("redirecturl", Column::Redirect),
    ("dupecount", Column::DupeCount),
    ("skipcount", Column::SkipCount),
    ("groupcount", Column::GroupCount),
    ("endtimestamp", Column::EndTimestamp),
    ("access", Column::Access),
];

impl Column {
    /// The column with a name in either dialect, or with a number in CDX-11.
    pub fn named(name: &str) -> HttpResult<Column> {
        let numbered = name.parse().ok().filter(|&number: &usize| number < 11).map(|number| &NAMES[number]);
        let found = NAMES.iter().find(|(known, _)| *known == name).or(numbered);
        found.map(|(_, column)| *column).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            HttpError::bad(format!("there is no field {name:?}; the fields are {names}"))
        })
    }
}

pub(crate) struct CdxRow {
    pub capture: Capture,
    /// `None` if a client must not read the record from its file by offset.
    filename: Option<Arc<str>>,
    /// A resolved revisit's original, with its file's name.
    original: Option<(Capture, Arc<str>)>,
    /// How many earlier rows of the response have its digest.
    pub earlier_copies: u64,
    /// How many rows after it were filtered out or collapsed, and the time of the last of them.
    pub skipped: Option<(u64, Timestamp)>,
}

impl CdxRow {
    pub fn new(view: &View, capture: Capture, resolves: bool) -> Result<CdxRow> {
        let original = if resolves { capture.original()? } else { None };
        let original =
            original.map(|original| view.filename(&original).map(|name| (original, name))).transpose()?;
        let filename = capture.is_addressable().then(|| view.filename(&capture)).transpose()?;
        Ok(CdxRow { capture, filename, original, earlier_copies: 0, skipped: None })
    }

    /// Hides the file and offset of a record that pywb would misread: a zstd frame, one segment of several, a revisit with
    /// status 304, or one whose original it may not have. Without them, pywb asks this server for the body.
    pub fn for_replay(self, view: &View) -> Result<CdxRow> {
        let is_not_modified = self.original.is_some() && self.capture.status() == Some(304);
        let is_readable = !is_not_modified
            && self.capture.is_one_plain_record()
            && self.original.as_ref().is_none_or(|(original, _)| original.is_one_plain_record())
            && !(view.has_rules() && self.capture.has_restricted_original()?);
        Ok(if is_readable { self } else { CdxRow { filename: None, ..self } })
    }

    pub fn value(&self, column: Column) -> Option<Cow<'_, str>> {
        let capture = &self.capture;
        let original = self.original.as_ref();
        let placed = original.filter(|(original, _)| self.filename.is_some() && original.is_addressable());
        Some(match column {
            Column::UrlKey => capture.urlkey().into(),
            Column::Timestamp => capture.time().to_string().into(),
            Column::Url => capture.url(),
            Column::Mime if capture.capture_type() == CaptureType::Revisit && original.is_none() => {
                "warc/revisit".into()
            }
            Column::Mime => capture.mime()?.into(),
            Column::Status => {
                let response =
                    original.map(|(original, _)| original).filter(|_| capture.defers_to_original());
                response.and_then(Capture::status).or(capture.status())?.to_string().into()
            }
            Column::Digest => capture.digest()?.strip_prefix("sha1:").or(capture.digest())?.into(),
            Column::Redirect => capture.redirect()?.into(),
            Column::RobotFlags => return None,
            Column::Access => capture.is_blocked().then_some("block")?.into(),
            Column::Length => capture.length().to_string().into(),
            Column::Offset => self.filename.as_ref().map(|_| capture.offset())?.to_string().into(),
            Column::Filename => self.filename.as_deref()?.into(),
            Column::OriginalLength => placed?.0.length().to_string().into(),
            Column::OriginalOffset => placed?.0.offset().to_string().into(),
            Column::OriginalFilename => Cow::Borrowed(&placed?.1),
            Column::DupeCount => self.earlier_copies.to_string().into(),
            Column::SkipCount => self.skipped.map_or(0, |(count, _)| count).to_string().into(),
            Column::GroupCount => self.skipped.map_or(1, |(count, _)| count + 1).to_string().into(),
            Column::EndTimestamp => self.skipped.map_or(capture.time(), |(_, time)| time).to_string().into(),
        })
    }

    /// The value, or `-` for none.
    pub fn text(&self, column: Column) -> Cow<'_, str> {
        self.value(column).unwrap_or("-".into())
    }
}

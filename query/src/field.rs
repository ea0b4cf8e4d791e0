//! The named values of a capture.

use std::fmt;
use std::str::FromStr;

use warcstore_format::{Error, Result};

/// A value that a capture has, or that is worked out from it on demand. It parses from its name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Field {
    /// `urlkey`: the URL in SURT form.
    UrlKey,
    /// `url`
    Url,
    /// `host`
    Host,
    /// `domain`: the registered domain, such as `example.co.uk`.
    Domain,
    /// `timestamp`: 14 digits, in UTC.
    Timestamp,
    /// `status`: the HTTP status.
    Status,
    /// `mime`
    Mime,
    /// `type`: `response`, `resource` or `revisit`.
    Type,
    /// `digest`: of the payload.
    Digest,
    /// `redirect`: where a 3xx response points.
    Redirect,
    /// `length`: of the record in its file.
    Length,
    /// `offset`: of the record in its file.
    Offset,
    /// `filename`
    Filename,
    /// `body_length`: of the decoded body.
    BodyLength,
    /// `body_sha1`: of the decoded body, in hex.
    BodySha1,
}

/// What it takes to get a field. Filters run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    Index,
    Body,
}

const NAMED: [(&str, Field); 15] = [
    ("urlkey", Field::UrlKey),
    ("url", Field::Url),
    ("host", Field::Host),
    ("domain", Field::Domain),
    ("timestamp", Field::Timestamp),
    ("status", Field::Status),
    ("mime", Field::Mime),
    ("type", Field::Type),
    ("digest", Field::Digest),
    ("redirect", Field::Redirect),
    ("length", Field::Length),
    ("offset", Field::Offset),
    ("filename", Field::Filename),
    ("body_length", Field::BodyLength),
    ("body_sha1", Field::BodySha1),
];

impl Field {
    /// The fields that an index holds, which cost no reading of records.
    pub fn indexed() -> Vec<Field> {
        NAMED.into_iter().map(|(_, field)| field).filter(|field| field.cost() == Cost::Index).collect()
    }

    /// Reads names with commas between them.
    pub fn parse_list(names: &str) -> Result<Vec<Field>> {
        names.split(',').map(str::parse).collect()
    }

    pub(crate) fn cost(&self) -> Cost {
        match self {
            Field::BodyLength | Field::BodySha1 => Cost::Body,
            _ => Cost::Index,
        }
    }

    /// Whether the field's values are numbers.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Field::Status | Field::Length | Field::Offset | Field::BodyLength)
    }
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(name: &str) -> Result<Field> {
        let name = name.trim();
        NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, field)| field).ok_or_else(|| {
            let names = NAMED.map(|(name, _)| name).join(", ");
            Error::InvalidArgument(format!("there is no field {name:?}; the fields are {names}"))
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMED.iter().find(|(_, field)| field == self).map_or("", |(name, _)| name))
    }
}

//! The named values of a fetch.

use std::str::FromStr;

use serde_json::Value;
use warcstore_format::{Error, Result};
use warcstore_query::{Field, FieldType, domain_of};

use super::fetch::Fetch;
use FieldType::{Boolean, Integer, Text, TextList, Time};

type Work = fn(&Fetch) -> Result<Value>;

const FIELDS: [(&str, FieldType, Work); 22] = [
    ("url", Text, |fetch| Ok(fetch.url.as_str().into())),
    ("host", Text, |fetch| Ok(fetch.host().into())),
    ("domain", Text, |fetch| Ok(fetch.host().map(domain_of).into())),
    ("timestamp", Text, |fetch| Ok(fetch.time.to_string().into())),
    ("status", Integer, |fetch| Ok(fetch.status.into())),
    ("meaning", Text, |fetch| Ok(fetch.meaning().into())),
    ("size", Integer, |fetch| Ok(fetch.size.into())),
    ("mime", Text, |fetch| Ok(fetch.mime.as_deref().into())),
    ("hop_path", Text, |fetch| Ok(fetch.hop_path.as_deref().into())),
    ("via", Text, |fetch| Ok(fetch.via.as_deref().into())),
    ("seed", Text, |fetch| Ok(fetch.seed.as_deref().into())),
    ("duration", Integer, |fetch| Ok(fetch.duration.into())),
    ("digest", Text, |fetch| Ok(fetch.digest.as_deref().into())),
    ("annotations", TextList, |fetch| Ok(fetch.annotations.clone().into())),
    ("captured", Boolean, |fetch| Ok(fetch.is_captured()?.into())),
    ("outcome", Text, |fetch| Ok(fetch.outcome().name().into())),
    ("time", Time, |fetch| Ok(fetch.time.to_iso().into())),
    ("depth", Integer, |fetch| Ok(fetch.depth().into())),
    ("year", Text, |fetch| Ok(fetch.time.to_iso()[..4].into())),
    ("month", Text, |fetch| Ok(fetch.time.to_iso()[..7].into())),
    ("day", Text, |fetch| Ok(fetch.time.to_iso()[..10].into())),
    ("hour", Text, |fetch| Ok(fetch.time.to_iso()[..13].into())),
];

/// A value that a fetch has. It parses from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FetchField(usize);

impl FetchField {
    /// Its name.
    pub fn name(self) -> &'static str {
        FIELDS[self.0].0
    }

    /// The type of its values.
    pub fn field_type(self) -> FieldType {
        FIELDS[self.0].1
    }

    /// The capture's field of the same name, or else one of the same type, so that filters compare alike on both.
    pub(super) fn for_filters(self) -> Field {
        let (name, field_type, _) = FIELDS[self.0];
        name.parse().unwrap_or_else(|_| Field::of_capture(name, field_type, |_| Ok(Value::Null)))
    }
}

impl FromStr for FetchField {
    type Err = Error;

    fn from_str(name: &str) -> Result<FetchField> {
        FIELDS
            .iter()
            .position(|(known, ..)| known.eq_ignore_ascii_case(name.trim()))
            .map(FetchField)
            .ok_or_else(|| {
                let names = FIELDS.map(|(name, ..)| name).join(", ");
                Error::InvalidArgument(format!("a crawl log has no field {name:?}; its fields are {names}"))
            })
    }
}

impl Fetch {
    /// The value of a field. A missing value is null.
    pub fn field(&self, field: FetchField) -> Result<Value> {
        FIELDS[field.0].2(self)
    }
}

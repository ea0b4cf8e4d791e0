//! What captures can be grouped by.

use std::str::FromStr;

use warcstore_common::choice_named;
use warcstore_format::{Error, Result};
use warcstore_query::{Capture, Field, FieldType, Query, text_of};

/// What captures can be grouped by. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Dimension {
    Year,
    Month,
    Mime,
    Status,
    Host,
    Domain,
    File,
}

impl FromStr for Dimension {
    type Err = Error;

    fn from_str(name: &str) -> Result<Dimension> {
        use Dimension::*;
        let all = [Year, Month, Mime, Status, Host, Domain, File];
        choice_named("grouping", name.trim(), &all.map(|dimension| (dimension.name(), dimension)))
    }
}

impl Dimension {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["year", "month", "mime", "status", "host", "domain", "file"][self as usize]
    }

    /// A capture's value in this dimension, or the empty string if it has none.
    pub(crate) fn of(self, capture: &Capture) -> String {
        match self {
            Dimension::Year => capture.time().to_iso()[..4].to_owned(),
            Dimension::Month => capture.time().to_iso()[..7].to_owned(),
            Dimension::Mime => capture.mime().unwrap_or_default().to_owned(),
            Dimension::Status => capture.status().map(|status| status.to_string()).unwrap_or_default(),
            Dimension::Host => capture.host().unwrap_or_default(),
            Dimension::Domain => capture.domain().unwrap_or_default(),
            Dimension::File => capture.filename().to_owned(),
        }
    }
}

/// A dimension, or any field.
pub(super) enum Grouping {
    Dimension(Dimension),
    Field(Field),
}

/// Whole numbers are padded to this many digits, so that they sort as numbers.
const DIGITS: usize = 20;

impl Grouping {
    pub fn named(name: &str, query: &Query) -> Result<Grouping> {
        name.parse().map(Grouping::Dimension).or_else(|_| {
            let invalid =
                |error| Error::InvalidArgument(format!("group by year, month, file or a field: {error}"));
            query.field_named(name).map(Grouping::Field).map_err(invalid)
        })
    }

    pub fn field(&self) -> Option<Field> {
        if let Grouping::Field(field) = self { Some(field.clone()) } else { None }
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self, Grouping::Field(field) if field.field_type() == FieldType::Integer)
    }

    pub fn of(&self, capture: &Capture) -> Result<String> {
        Ok(match self {
            Grouping::Dimension(dimension) => dimension.of(capture),
            Grouping::Field(field) => {
                let value = capture.field(field)?;
                let number = value.as_u64().filter(|_| self.is_numeric());
                number.map_or_else(|| text_of(&value).into_owned(), |number| format!("{number:0DIGITS$}"))
            }
        })
    }
}

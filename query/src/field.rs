//! The named values of a capture.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;
use warcstore_format::{Error, Result};

use crate::Capture;
use crate::definition::Definition;

/// A value that a capture has, or that is worked out from it on demand.
///
/// It parses from its name, or from a call such as `http_header(Server)`, `css(h1)` or `json($.id)`.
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
    /// `http_headers`: names and values.
    HttpHeaders,
    /// `warc_headers`: names and values.
    WarcHeaders,
    /// `request`: the method, target, headers and body of the request that was answered.
    Request,
    /// `body`: the decoded body, in base64.
    Body,
    /// `body_length`: of the decoded body.
    BodyLength,
    /// `body_sha1`: of the decoded body, in hex.
    BodySha1,
    /// `mime_detected`: the type that the body's bytes show.
    MimeDetected,
    /// `charset`: the encoding that `content` was decoded from.
    Charset,
    /// `content`: the body as text.
    Content,
    /// `title`
    Title,
    /// `text`: what a reader sees, with a line for each block.
    Text,
    /// `description`: from the page's metadata.
    Description,
    /// `keywords`: from the page's metadata.
    Keywords,
    /// `links`: links and embeds, each with `url`, `text`, `kind` and `element`.
    Links,
    /// `language`: of the text, as an ISO 639-3 code.
    Language,
    /// A header, a CSS selection, a JSON path, or a field of the user's own.
    #[doc(hidden)]
    Defined(Arc<Definition>),
}

/// What a field's values are, apart from null. This sets the type of its column in Parquet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldType {
    /// Text.
    Text,
    /// A whole number.
    Integer,
    /// Any number.
    Float,
    /// True or false.
    Boolean,
    /// Bytes, which text formats give in base64.
    Bytes,
    /// A list of texts.
    TextList,
    /// A list of links.
    Links,
    /// Anything. A column holds text as it is, and other values as JSON.
    Any,
}

/// What it takes to get a field. Filters run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    Index,
    Record,
    Body,
    Page,
    Tree,
    /// The user's own code.
    Unknown,
}

/// Each field's name, cost and type, and the values that it comes from.
#[rustfmt::skip]
static NAMED: [(&str, Field, Cost, FieldType, &str); 28] = [
    ("urlkey", Field::UrlKey, Cost::Index, FieldType::Text, "record surtUrl"),
    ("url", Field::Url, Cost::Index, FieldType::Text, "record originalUrl"),
    ("host", Field::Host, Cost::Index, FieldType::Text, "record originalUrl host"),
    ("domain", Field::Domain, Cost::Index, FieldType::Text, "record originalUrl domain"),
    ("timestamp", Field::Timestamp, Cost::Index, FieldType::Text, "record timestamp"),
    ("status", Field::Status, Cost::Index, FieldType::Integer, "record status"),
    ("mime", Field::Mime, Cost::Index, FieldType::Text, "record mime"),
    ("type", Field::Type, Cost::Index, FieldType::Text, "record type"),
    ("digest", Field::Digest, Cost::Index, FieldType::Text, "record digest"),
    ("redirect", Field::Redirect, Cost::Index, FieldType::Text, "record redirectUrl"),
    ("length", Field::Length, Cost::Index, FieldType::Integer, "record compressedSize"),
    ("offset", Field::Offset, Cost::Index, FieldType::Integer, "record offset"),
    ("filename", Field::Filename, Cost::Index, FieldType::Text, "record filename"),
    ("http_headers", Field::HttpHeaders, Cost::Record, FieldType::Any, "httpHeader"),
    ("warc_headers", Field::WarcHeaders, Cost::Record, FieldType::Any, "recordHeader"),
    ("request", Field::Request, Cost::Body, FieldType::Any, "request"),
    ("body", Field::Body, Cost::Body, FieldType::Bytes, "payload"),
    ("body_length", Field::BodyLength, Cost::Body, FieldType::Integer, "payload length"),
    ("body_sha1", Field::BodySha1, Cost::Body, FieldType::Text, "payload sha1"),
    ("mime_detected", Field::MimeDetected, Cost::Body, FieldType::Text, "payload mime"),
    ("charset", Field::Charset, Cost::Body, FieldType::Text, "payload charset"),
    ("content", Field::Content, Cost::Body, FieldType::Text, "payload string"),
    ("title", Field::Title, Cost::Page, FieldType::Text, "payload string html title text"),
    ("text", Field::Text, Cost::Page, FieldType::Text, "payload string html body text"),
    ("description", Field::Description, Cost::Page, FieldType::Text, "payload string html meta description"),
    ("keywords", Field::Keywords, Cost::Page, FieldType::Text, "payload string html meta keywords"),
    ("links", Field::Links, Cost::Page, FieldType::Links, "payload string html links"),
    ("language", Field::Language, Cost::Tree, FieldType::Text, "payload string html body text language"),
];

impl Field {
    /// The fields that an index holds, which cost no reading of records.
    pub fn indexed() -> Vec<Field> {
        NAMED.iter().filter(|named| named.2 == Cost::Index).map(|named| named.1.clone()).collect()
    }

    /// Reads names with commas between them. Commas within brackets belong to a field.
    pub fn parse_list(names: &str) -> Result<Vec<Field>> {
        split_fields(names).map(str::parse).collect()
    }

    /// A field of your own, which `derive` works out from the values of `inputs`.
    /// [`Query::define`](crate::Query::define) lets filters name it.
    pub fn derived(
        name: &str,
        field_type: FieldType,
        inputs: impl IntoIterator<Item = Field>,
        derive: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Field {
        let inputs: Vec<Field> = inputs.into_iter().collect();
        let origin = inputs.first().map_or_else(Vec::new, Field::lineage);
        Definition::own(name, field_type, origin, move |capture| {
            Ok(derive(&inputs.iter().map(|input| capture.field(input)).collect::<Result<Vec<_>>>()?))
        })
    }

    /// A field of your own, which `derive` works out from a whole capture. Its error ends the query.
    pub fn of_capture(
        name: &str,
        field_type: FieldType,
        derive: impl Fn(&Capture) -> Result<Value> + Send + Sync + 'static,
    ) -> Field {
        Definition::own(name, field_type, Vec::new(), derive)
    }

    /// What the field's values are.
    pub fn field_type(&self) -> FieldType {
        if let Field::Defined(definition) = self { definition.field_type } else { self.named().3 }
    }

    pub(crate) fn is_numeric(&self) -> bool {
        matches!(self.field_type(), FieldType::Integer | FieldType::Float)
    }

    /// The names of the values that lead to this one, ending with its own.
    #[doc(hidden)]
    pub fn lineage(&self) -> Vec<String> {
        match self {
            Field::Defined(definition) => definition.lineage.clone(),
            _ => self.named().4.split(' ').map(str::to_owned).collect(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        if let Field::Defined(definition) = self { &definition.name } else { self.named().0 }
    }

    pub(crate) fn cost(&self) -> Cost {
        if let Field::Defined(definition) = self { definition.cost } else { self.named().2 }
    }

    fn named(&self) -> &'static (&'static str, Field, Cost, FieldType, &'static str) {
        NAMED.iter().find(|named| named.1 == *self).unwrap_or(&NAMED[0])
    }
}

/// The names in a list of fields.
pub fn split_fields(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let (list, comma) = (rest?, find_outside_brackets(rest?, &[',']));
        rest = comma.map(|comma| &list[comma + 1..]);
        Some(&list[..comma.unwrap_or(list.len())])
    })
}

/// Where the first of some characters is that lies outside brackets and their quotes.
pub(crate) fn find_outside_brackets(text: &str, wanted: &[char]) -> Option<usize> {
    let (mut depth, mut quote) = (0usize, None);
    text.find(|c: char| {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            '"' | '\'' if depth > 0 => quote = Some(c),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => return depth == 0 && wanted.contains(&c),
        }
        false
    })
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(name: &str) -> Result<Field> {
        let name = name.trim();
        let named = NAMED.iter().find(|named| named.0 == name).map(|named| Ok(named.1.clone()));
        named.or_else(|| Definition::parse(name)).unwrap_or_else(|| {
            let names: Vec<&str> =
                NAMED.iter().map(|named| named.0).chain(crate::definition::CALLS).collect();
            Err(Error::InvalidArgument(format!(
                "there is no field {name:?}; the fields are {}",
                names.join(", ")
            )))
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

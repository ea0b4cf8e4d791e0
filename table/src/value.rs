//! The types of columns, and their values as text.

use std::borrow::Cow;

use serde_json::Value;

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
    /// A moment in UTC, which text formats give in ISO 8601.
    Time,
}

/// A value as a cell of text: nothing for null, and JSON for a list or a map.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => Cow::Borrowed(""),
        Value::String(text) => Cow::Borrowed(text),
        other => Cow::Owned(other.to_string()),
    }
}

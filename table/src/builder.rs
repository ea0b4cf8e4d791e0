//! Gathering the values of one column into an Arrow array.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, StringBuilder, StructBuilder,
    TimestampMicrosecondBuilder,
};
use arrow_schema::{DataType, Field as Column, Fields};
use serde_json::Value;
use warcstore_format::Period;

use crate::value::{FieldType, text_of};

const LINK_MEMBERS: [&str; 4] = ["url", "text", "kind", "element"];
/// Room is made for this much text in each row, which spares most columns a move as they grow.
const USUAL_TEXT_BYTES: usize = 64;

pub(crate) enum ColumnBuilder {
    Integer(Int64Builder),
    Float(Float64Builder),
    Boolean(BooleanBuilder),
    Bytes(BinaryBuilder),
    Text(StringBuilder),
    TextList(ListBuilder<StringBuilder>),
    Time(TimestampMicrosecondBuilder),
    Links(ListBuilder<StructBuilder>),
}

impl ColumnBuilder {
    /// An empty column, with room for so many rows.
    pub fn new(field_type: FieldType, rows: usize) -> ColumnBuilder {
        match field_type {
            FieldType::Integer => ColumnBuilder::Integer(Int64Builder::with_capacity(rows)),
            FieldType::Float => ColumnBuilder::Float(Float64Builder::with_capacity(rows)),
            FieldType::Boolean => ColumnBuilder::Boolean(BooleanBuilder::with_capacity(rows)),
            FieldType::Bytes => ColumnBuilder::Bytes(BinaryBuilder::new()),
            FieldType::TextList => ColumnBuilder::TextList(ListBuilder::new(StringBuilder::new())),
            FieldType::Time => {
                ColumnBuilder::Time(TimestampMicrosecondBuilder::with_capacity(rows).with_timezone("UTC"))
            }
            FieldType::Links => {
                let members: Fields =
                    LINK_MEMBERS.iter().map(|&name| Column::new(name, DataType::Utf8, true)).collect();
                ColumnBuilder::Links(ListBuilder::new(StructBuilder::from_fields(members, 0)))
            }
            FieldType::Text | FieldType::Any => {
                ColumnBuilder::Text(StringBuilder::with_capacity(rows, rows * USUAL_TEXT_BYTES))
            }
        }
    }

    /// Adds a value. One that does not fit the column becomes null.
    pub fn push(&mut self, value: &Value) {
        match self {
            ColumnBuilder::Integer(numbers) => numbers.append_option(value.as_i64()),
            ColumnBuilder::Float(numbers) => numbers.append_option(value.as_f64()),
            ColumnBuilder::Boolean(truths) => truths.append_option(value.as_bool()),
            ColumnBuilder::Bytes(blobs) => blobs.append_option(bytes_of(value)),
            ColumnBuilder::Text(texts) => texts.append_option(text(value)),
            ColumnBuilder::TextList(lists) => {
                lists.append_option(value.as_array().map(|items| items.iter().map(text)));
            }
            ColumnBuilder::Time(times) => {
                times.append_option(time_of(value).map(|time| time.start().unix_seconds() * 1_000_000));
            }
            ColumnBuilder::Links(lists) => push_links(lists, value),
        }
    }

    pub fn finish(self) -> ArrayRef {
        match self {
            ColumnBuilder::Integer(mut numbers) => Arc::new(numbers.finish()),
            ColumnBuilder::Float(mut numbers) => Arc::new(numbers.finish()),
            ColumnBuilder::Boolean(mut truths) => Arc::new(truths.finish()),
            ColumnBuilder::Bytes(mut blobs) => Arc::new(blobs.finish()),
            ColumnBuilder::Text(mut texts) => Arc::new(texts.finish()),
            ColumnBuilder::TextList(mut lists) => Arc::new(lists.finish()),
            ColumnBuilder::Time(mut times) => Arc::new(times.finish()),
            ColumnBuilder::Links(mut lists) => Arc::new(lists.finish()),
        }
    }
}

/// The Arrow array of a column's values.
pub fn array<'a>(field_type: FieldType, values: impl Iterator<Item = &'a Value>) -> ArrayRef {
    let mut builder = ColumnBuilder::new(field_type, values.size_hint().0);
    for value in values {
        builder.push(value);
    }
    builder.finish()
}

pub(crate) fn time_of(value: &Value) -> Option<Period> {
    value.as_str()?.parse().ok()
}

fn bytes_of(value: &Value) -> Option<Vec<u8>> {
    data_encoding::BASE64.decode(value.as_str()?.as_bytes()).ok()
}

fn text(value: &Value) -> Option<Cow<'_, str>> {
    (!value.is_null()).then(|| text_of(value))
}

fn push_links(lists: &mut ListBuilder<StructBuilder>, value: &Value) {
    for link in value.as_array().into_iter().flatten() {
        for (index, name) in LINK_MEMBERS.into_iter().enumerate() {
            if let Some(member) = lists.values().field_builder::<StringBuilder>(index) {
                member.append_option(link[name].as_str());
            }
        }
        lists.values().append(true);
    }
    lists.append(value.is_array());
}

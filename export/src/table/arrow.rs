//! A query's rows as Arrow batches.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder, StructBuilder};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions,
    StringArray, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, Field as Column, Fields, Schema, SchemaRef};
use serde_json::Value;
use warcstore_common::output_failed;
use warcstore_content::memory_of;
use warcstore_format::{Error, Period, Result};
use warcstore_query::{Capture, Captures, Field, FieldType, Query, Source, text_of};

const BATCH_ROWS: usize = 8192;
/// A batch ends at about this size, well below the 2 GB that an Arrow column of text can hold.
const BATCH_BYTES: usize = 16 << 20;
const LINK_MEMBERS: [&str; 4] = ["url", "text", "kind", "element"];

/// The fields of a query's captures, a batch of rows at a time.
pub struct Batches {
    captures: Captures,
    fields: Vec<Field>,
    schema: SchemaRef,
}

impl Batches {
    /// Starts the query.
    pub fn new(source: &Source, query: &Query, fields: Vec<Field>) -> Result<Batches> {
        let captures = source.query(&query.clone().prefetch(fields.clone()))?;
        Ok(Batches { captures, schema: Batches::schema_of(&fields), fields })
    }

    /// The columns that these fields make.
    pub fn schema_of(fields: &[Field]) -> SchemaRef {
        let column = |field: &Field| {
            Column::new(field.to_string(), array(field.field_type(), &[]).data_type().clone(), true)
        };
        Arc::new(Schema::new(fields.iter().map(column).collect::<Fields>()))
    }

    /// `on_capture` sees each capture that goes into the batch.
    pub(crate) fn next_batch(
        &mut self,
        mut on_capture: impl FnMut(&Capture) -> Result<()>,
    ) -> Result<Option<RecordBatch>> {
        let (mut columns, mut rows, mut bytes) = (vec![Vec::new(); self.fields.len()], 0, 0);
        while rows < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(capture) = self.captures.next().transpose()?
        {
            for (field, column) in self.fields.iter().zip(&mut columns) {
                let value = capture.field(field)?;
                check(field, &value)?;
                bytes += memory_of(&value);
                column.push(value);
            }
            on_capture(&capture)?;
            rows += 1;
        }
        let arrays =
            self.fields.iter().zip(&columns).map(|(field, values)| array(field.field_type(), values));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays.collect(), &options);
        Ok(Some(batch.map_err(failed)?).filter(|_| rows > 0))
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        self.next_batch(|_| Ok(())).transpose()
    }
}

pub(crate) fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    output_failed(std::io::Error::other(error))
}

/// Refuses a value that does not fit its field's column, as a user's field may give. It would quietly become null.
fn check(field: &Field, value: &Value) -> Result<()> {
    let expected = field.field_type();
    let fits = match expected {
        FieldType::Integer => value.is_i64(),
        FieldType::Float => value.is_number(),
        FieldType::Boolean => value.is_boolean(),
        FieldType::Bytes => value.is_string(),
        FieldType::Time => time_of(value).is_some(),
        FieldType::TextList | FieldType::Links => value.is_array(),
        _ => true,
    };
    let mismatch = || format!("the field {field} gave {value}, which is not {expected:?}");
    if fits || value.is_null() { Ok(()) } else { Err(Error::InvalidArgument(mismatch())) }
}

fn time_of(value: &Value) -> Option<Period> {
    value.as_str()?.parse().ok()
}

fn text(value: &Value) -> Option<std::borrow::Cow<'_, str>> {
    (!value.is_null()).then(|| text_of(value))
}

pub(crate) fn array(field_type: FieldType, values: &[Value]) -> ArrayRef {
    let values = values.iter();
    match field_type {
        FieldType::Integer => Arc::new(values.map(Value::as_i64).collect::<Int64Array>()),
        FieldType::Float => Arc::new(values.map(Value::as_f64).collect::<Float64Array>()),
        FieldType::Boolean => Arc::new(values.map(Value::as_bool).collect::<BooleanArray>()),
        FieldType::Bytes => {
            let decoded = values.map(|value| data_encoding::BASE64.decode(value.as_str()?.as_bytes()).ok());
            Arc::new(decoded.collect::<BinaryArray>())
        }
        FieldType::TextList => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(values.map(|value| value.as_array().map(|items| items.iter().map(text))));
            Arc::new(lists.finish())
        }
        FieldType::Time => {
            let times = values.map(|value| Some(time_of(value)?.start().unix_seconds() * 1_000_000));
            Arc::new(times.collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
        }
        FieldType::Links => links(values),
        _ => Arc::new(values.map(text).collect::<StringArray>()),
    }
}

fn links<'a>(values: impl Iterator<Item = &'a Value>) -> ArrayRef {
    let members: Fields = LINK_MEMBERS.iter().map(|&name| Column::new(name, DataType::Utf8, true)).collect();
    let mut lists = ListBuilder::new(StructBuilder::from_fields(members, 0));
    for value in values {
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
    Arc::new(lists.finish())
}

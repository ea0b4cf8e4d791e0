//! A table's rows as Arrow batches.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder, StructBuilder};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions,
    TimestampMicrosecondArray,
};
use arrow_schema::{DataType, Field as Column, Fields, Schema, SchemaRef};
use serde_json::Value;
use warcstore_common::output_failed;
use warcstore_format::{Error, Period, Result};

use crate::table::{Heading, Rows, Table};
use crate::value::{FieldType, text_of};

const BATCH_ROWS: usize = 8192;
/// A batch ends at about this size, well below the 2 GB that an Arrow column of text can hold.
const BATCH_BYTES: usize = 16 << 20;
const LINK_MEMBERS: [&str; 4] = ["url", "text", "kind", "element"];

/// A table's rows, a batch at a time.
pub struct Batches {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

impl Batches {
    /// The columns of each batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        self.batches.next()
    }
}

/// The Arrow columns that have these names and types.
pub fn schema_of(headings: &[Heading]) -> SchemaRef {
    let column = |heading: &Heading| {
        Column::new(&heading.name, array(heading.field_type, [].iter()).data_type().clone(), true)
    };
    Arc::new(Schema::new(headings.iter().map(column).collect::<Fields>()))
}

impl Table {
    /// Its rows as Arrow batches.
    pub fn batches(self) -> Batches {
        let headings = self.headings().to_vec();
        let schema = schema_of(&headings);
        let shared_schema = Arc::clone(&schema);
        let to_batch = move |rows: Rows| batch_of(&headings, &shared_schema, rows);
        if self.has_large_jobs {
            return Batches { schema, batches: Box::new(self.map_jobs(to_batch)) };
        }
        let mut rows = self.rows();
        let batches = std::iter::from_fn(move || {
            let taken = take_batch(&mut rows);
            (!taken.is_empty()).then(|| to_batch(taken))
        });
        Batches { schema, batches: Box::new(batches) }
    }
}

fn take_batch(rows: &mut impl Iterator<Item = Result<Vec<Value>>>) -> Rows {
    let mut taken = Rows::new();
    let mut bytes = 0;
    for row in rows {
        bytes += row.as_ref().map_or(BATCH_BYTES, |values| values.iter().map(memory_of).sum());
        taken.push(row);
        if taken.len() == BATCH_ROWS || bytes >= BATCH_BYTES {
            break;
        }
    }
    taken
}

fn memory_of(value: &Value) -> usize {
    let within = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(memory_of).sum(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| size_of::<String>() + name.len() + memory_of(value)).sum()
        }
        _ => 0,
    };
    size_of::<Value>() + within
}

fn batch_of(headings: &[Heading], schema: &SchemaRef, rows: Rows) -> Result<RecordBatch> {
    let rows: Vec<Vec<Value>> = rows.into_iter().collect::<Result<_>>()?;
    let mut arrays = Vec::new();
    for (number, heading) in headings.iter().enumerate() {
        let values = rows.iter().map(|row| &row[number]);
        values.clone().try_for_each(|value| check(heading, value))?;
        arrays.push(array(heading.field_type, values));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options).map_err(arrow_failed)
}

/// The error for a failure of Arrow or Parquet.
pub fn arrow_failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    output_failed(std::io::Error::other(error))
}

/// Refuses a value that does not fit its column, as a user's field may give. It would quietly become null.
fn check(Heading { name, field_type }: &Heading, value: &Value) -> Result<()> {
    let fits = match field_type {
        FieldType::Integer => value.is_i64(),
        FieldType::Float => value.is_number(),
        FieldType::Boolean => value.is_boolean(),
        FieldType::Bytes => value.is_string(),
        FieldType::Time => time_of(value).is_some(),
        FieldType::TextList | FieldType::Links => value.is_array(),
        _ => true,
    };
    if fits || value.is_null() {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!("the field {name} gave {value}, which is not {field_type:?}")))
}

fn time_of(value: &Value) -> Option<Period> {
    value.as_str()?.parse().ok()
}

fn text(value: &Value) -> Option<std::borrow::Cow<'_, str>> {
    (!value.is_null()).then(|| text_of(value))
}

/// The Arrow array of a column's values.
pub fn array<'a>(field_type: FieldType, values: impl Iterator<Item = &'a Value> + Clone) -> ArrayRef {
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
        _ => {
            let bytes = values.clone().filter_map(Value::as_str).map(str::len).sum();
            let mut texts = StringBuilder::with_capacity(values.size_hint().0, bytes);
            texts.extend(values.map(text));
            Arc::new(texts.finish())
        }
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

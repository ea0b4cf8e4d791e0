//! A table's rows as Arrow batches.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Field as Column, Fields, Schema, SchemaRef};
use serde_json::Value;
use warcstore_common::output_failed;
use warcstore_format::{Error, Result};

use crate::builder::{ColumnBuilder, array, time_of};
use crate::table::{Heading, Job, Rows, Table};
use crate::value::FieldType;

const BATCH_ROWS: usize = 8192;
/// A batch ends at about this size, well below the 2 GB that an Arrow column of text can hold.
const BATCH_BYTES: usize = 16 << 20;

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
        let to_batch = move |rows: Job| batch_of(&headings, &shared_schema, rows);
        if self.has_large_jobs {
            return Batches { schema, batches: Box::new(self.map_jobs(to_batch)) };
        }
        let mut rows = self.rows();
        let batches = std::iter::from_fn(move || {
            let taken = take_batch(&mut rows);
            (!taken.is_empty()).then(|| to_batch(Box::new(taken.into_iter())))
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

/// Each row is dropped before the next is worked out, so that its memory is still in the processor's cache when it is used again.
fn batch_of(headings: &[Heading], schema: &SchemaRef, rows: Job) -> Result<RecordBatch> {
    let expected = rows.size_hint().0;
    let mut builders: Vec<ColumnBuilder> =
        headings.iter().map(|heading| ColumnBuilder::new(heading.field_type, expected)).collect();
    let mut count = 0;
    for row in rows {
        for ((heading, builder), value) in headings.iter().zip(&mut builders).zip(&row?) {
            check(heading, value)?;
            builder.push(value);
        }
        count += 1;
    }
    let arrays = builders.into_iter().map(ColumnBuilder::finish).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(count));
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

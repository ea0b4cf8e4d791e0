//! Tables: named, typed columns and a stream of rows. Choosing columns, counting in groups and writing are done here, once,
//! for captures, fetches, links and all else that is listed.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

#[cfg(feature = "parquet")]
mod arrow;
#[cfg(feature = "parquet")]
mod builder;
mod columns;
mod format;
mod groups;
mod key;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
mod text;
mod value;
mod write;

#[cfg(feature = "parquet")]
pub use arrow::{Batches, arrow_failed, schema_of};
#[cfg(feature = "parquet")]
pub use builder::array;
pub use columns::{Chosen, Column, Columns, Fields, find_outside_brackets, split_fields};
pub use format::Format;
pub use groups::{Counted, GroupBy, Groups};
pub use key::{push_key, push_text_key, values_of_key};
#[cfg(feature = "parquet")]
pub use parquet::ParquetFile;
pub use table::{Heading, Table};
pub use text::RowWriter;
pub use value::{FieldType, text_of};

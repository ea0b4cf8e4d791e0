//! The subsets of format 2, which name a capture by its key, time, file and offset.

use warcstore_input::plain_name;
use xxhash_rust::xxh3::xxh3_128;

use crate::source::Row;

/// The hash of the line that such a subset has for a record.
pub(super) fn place_of(row: &Row) -> u128 {
    let line = (&row.urlkey, row.time.to_string(), plain_name(&row.filename), row.place().shown());
    xxh3_128(&serde_json::to_vec(&line).unwrap_or_default())
}

/// The key in a line, and the line's hash.
pub(super) fn parse(line: &[u8]) -> Option<(String, u128)> {
    let (key, ..): (String, &str, String, u64) = serde_json::from_slice(line).ok()?;
    Some((key, xxh3_128(line)))
}

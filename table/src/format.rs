//! The ways to write a table.

use std::path::Path;
use std::str::FromStr;

use warcstore_common::{Compression, choice_named};
use warcstore_format::{Error, Result};

/// A way to write rows. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns, for people.
    Table,
    /// A JSON object on each line.
    Jsonl,
    /// Comma-separated values, with a header row.
    Csv,
    /// A Parquet file.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Format {
    /// Every format, by its name.
    pub const ALL: &[(&str, Format)] = &[
        ("table", Format::Table),
        ("jsonl", Format::Jsonl),
        ("csv", Format::Csv),
        #[cfg(feature = "parquet")]
        ("parquet", Format::Parquet),
    ];

    /// The format that a file's name asks for, as in `hosts.csv` or `hosts.jsonl.gz`.
    pub fn of_path(path: &Path) -> Option<Format> {
        let plain = if Compression::of(path).is_some() { path.with_extension("") } else { path.to_owned() };
        plain.extension()?.to_str()?.to_ascii_lowercase().parse().ok()
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Format> {
        choice_named("format", name, Format::ALL)
    }
}

//! The compression that a file's name promises.

use std::path::Path;

use crate::error::{Error, Result};

/// What the end of a file's name promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst` or `.zstd`
    Zstd,
}

impl Compression {
    /// The compression that a name ends in, in any letter case.
    pub fn of(path: &Path) -> Option<Compression> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" => Some(Compression::Gzip),
            "zst" | "zstd" => Some(Compression::Zstd),
            _ => None,
        }
    }

    /// Refuses a name that promises compression. `what` is a kind of output that cannot have any, such as "a folder".
    pub fn refuse(path: &Path, what: &str) -> Result<()> {
        if Compression::of(path).is_some() {
            let name = path.display();
            return Err(Error::InvalidArgument(format!(
                "{name} is named as a compressed file, which {what} cannot be"
            )));
        }
        Ok(())
    }
}

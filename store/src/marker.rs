//! Hashing a file from its start, which is how files are recognised and checked.

use std::io;

use warcstore_format::ReadAt;
use xxhash_rust::xxh3::Xxh3Default;

use crate::Mark;

/// The hash of a file's first bytes, kept up as more are added.
#[derive(Clone, Default)]
pub struct Marker {
    hasher: Box<Xxh3Default>,
    length: u64,
}

impl Marker {
    /// Adds the next bytes.
    pub fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
    }

    /// The mark of all that was added.
    pub fn mark(&self) -> Mark {
        Mark { length: self.length, hash: self.hasher.digest128() }
    }

    /// Adds the bytes of `source` that come before `length`.
    pub fn advance(&mut self, source: &dyn ReadAt, length: u64) -> io::Result<Mark> {
        let mut buffer = vec![0; length.saturating_sub(self.length).min(1 << 20) as usize];
        while self.length < length {
            buffer.truncate((length - self.length).min(1 << 20) as usize);
            source.read_exact_at(&mut buffer, self.length)?;
            self.add(&buffer);
        }
        Ok(self.mark())
    }
}

impl io::Write for Marker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

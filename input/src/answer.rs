//! A request to a public archive, and its whole answer.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use tempfile::{SpooledData, SpooledTempFile};
use url::{Position, Url};
use warcstore_format::{LocalFile, RangeReader, ReadAt};

use crate::pace::Pace;

/// What is asked for.
#[derive(Clone)]
pub(crate) enum Wanted {
    Listing,
    Range(Range<u64>),
    /// A capture, whose redirect is not followed, and whose status may be any.
    Replay,
}

pub(crate) struct Request {
    pub url: Url,
    pub wanted: Wanted,
    pub pace: Pace,
}

pub(crate) struct Answer {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Arc<dyn ReadAt>,
}

impl Answer {
    /// The first value of a header that is not empty.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers
            .iter()
            .find(|(known, value)| known == name && !value.is_empty())
            .map(|(_, value)| &**value)
    }

    pub fn reader(&self) -> io::BufReader<RangeReader> {
        io::BufReader::new(RangeReader::new(Arc::clone(&self.body), 0..u64::MAX))
    }
}

/// Bytes that stay in memory while they are few.
pub(crate) struct Kept(SpooledTempFile);

impl Kept {
    pub fn new() -> Kept {
        Kept(SpooledTempFile::new(1 << 20))
    }

    pub fn writer(&mut self) -> &mut (impl Write + Send) {
        &mut self.0
    }

    pub fn finish(self) -> io::Result<Arc<dyn ReadAt>> {
        Ok(match self.0.into_inner() {
            SpooledData::InMemory(bytes) => Arc::new(bytes.into_inner()),
            SpooledData::OnDisk(file) => Arc::new(LocalFile::new(file)?),
        })
    }
}

/// A URL without its password and its query string, for messages.
pub(crate) fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

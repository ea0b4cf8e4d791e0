//! Reading the blocks of a ZipNum from a server.

use std::io;
use std::path::Path;
use std::sync::Arc;

use quick_cache::sync::Cache;
use warcstore_common::is_remote;
use warcstore_format::cdx::{self, Block};
use warcstore_format::text::{excerpt, has_extension};
use warcstore_format::{Error, LocalFile, ReadAt, Result};

use super::{Blocks, inflated, read_member};
use crate::Input;
use crate::index::loc::names_of;
use crate::path::{InputPath, stays_inside};

/// Common Crawl's index has 300 shards.
const KEPT_SHARDS: usize = 1024;

/// A ZipNum whose shards are on a server. A shard is opened when it is needed.
pub struct RemoteZipNum {
    /// The summary's own lines, as [`Blocks::Text`].
    pub summary: Blocks,
    /// Whether it was compressed, and is now in a temporary file.
    is_summary_copied: bool,
    input: Arc<Input>,
    locations: Vec<String>,
    /// The shard that the summary's `!meta` line names.
    usual_shard: Option<String>,
    shards: Cache<String, Arc<dyn ReadAt>>,
}

impl RemoteZipNum {
    pub(crate) fn new(
        mut summary: Blocks,
        input: Arc<Input>,
        locations: Vec<String>,
    ) -> io::Result<RemoteZipNum> {
        let is_summary_copied = matches!(summary, Blocks::Compressed(_));
        if let Blocks::Compressed(source) = &summary {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut inflated(source, 0..u64::MAX)?, &mut copy)?;
            summary = Blocks::Text(Arc::new(LocalFile::new(copy)?));
        }
        let start = summary.read(0)?;
        let usual_shard = start.split(|&byte| byte == b'\n').map(cdx::trim).find_map(Block::shard_of_meta);
        Ok(RemoteZipNum {
            summary,
            is_summary_copied,
            input,
            locations,
            usual_shard,
            shards: Cache::new(KEPT_SHARDS),
        })
    }

    /// The summary, opened to be read from start to end. That takes far fewer requests than its blocks would.
    pub fn whole_summary(&self) -> io::Result<Blocks> {
        if self.is_summary_copied {
            Ok(self.summary.clone())
        } else {
            Ok(Blocks::Text(self.input.open()?.source))
        }
    }

    /// The lines of the block that a trimmed line of the summary names.
    pub fn block(&self, line: &[u8]) -> io::Result<Vec<u8>> {
        let block = Block::parse(line).and_then(|block| {
            Some((
                block.shard.or(self.usual_shard.clone())?,
                block.offset..block.offset.checked_add(block.length)?,
            ))
        });
        let (name, range) =
            block.ok_or_else(|| io::Error::other(format!("{} names no ZipNum block", excerpt(line))))?;
        read_member(&(self.shards.get_or_insert_with(&name, || self.open_shard(&name))?, range))
    }

    /// Whether a file lies beside the summary and is gzipped, as shards are.
    pub fn may_have_shard(&self, other: &Input) -> bool {
        let folder = |input: &Input| input.origin.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        other.is_remote()
            && folder(other) == folder(&self.input)
            && has_extension(&other.name, ".gz")
            && other.name != self.input.name
    }

    /// A summary on a server can name only files beside or below itself. One on this machine can name any URL.
    fn open_shard(&self, shard: &str) -> Result<Arc<dyn ReadAt>> {
        let beside = |name: &str| self.input.location.as_ref().map(|summary| summary.join(1, name));
        let place_of = |name: String| match is_remote(Path::new(&name)) {
            true if !self.input.is_remote() => InputPath::of(Path::new(&name)).ok(),
            false if stays_inside(&name) => beside(&name),
            _ => beside(name.rsplit('/').next().filter(|base| stays_inside(base))?),
        };
        for place in names_of(shard, &self.locations).into_iter().filter_map(place_of) {
            let input = Input::new(place, true);
            match input.open_for_ranges().map_err(|error| Error::io(&input.origin, error)) {
                Ok(opened) => return Ok(opened.source),
                Err(Error::NotFound(_) | Error::Io { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::NotFound(beside(shard).map_or(shard.to_owned(), |place| place.shown()).into()))
    }
}

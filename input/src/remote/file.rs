//! A remote file that can be read at any offset, like a local one.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use warcstore_format::{Error, LocalFile, ReadAt, Result};

use super::retry::Failure;
use super::runtime::Pending;
use super::{RemoteUrl, Service, Status, http};

const BLOCK_BYTES: u64 = 4 << 20;
/// How many blocks are requested beyond the one that a thread is reading.
const BLOCKS_AHEAD: u64 = 4;

/// How a file will be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// A record here and there: each read is one request for just its bytes.
    Ranges,
    /// From start to end: large blocks are fetched ahead, and a few are kept in memory.
    Through,
}

struct Block {
    pending: Mutex<Option<Pending<Vec<u8>>>>,
    bytes: OnceLock<Result<Vec<u8>, Failure>>,
}

impl Block {
    fn wait(&self) -> Result<&[u8], Failure> {
        let take = || self.pending.lock().take();
        let bytes = self.bytes.get_or_init(|| take().map_or(Ok(Vec::new()), Pending::wait));
        bytes.as_deref().map_err(Failure::clone)
    }
}

/// One version of a remote file. Reading fails if the file has changed on the server since it was opened.
pub struct RemoteFile {
    location: RemoteUrl,
    status: Status,
    reading: Reading,
    /// The cached blocks with their numbers, least recently used first.
    blocks: Mutex<VecDeque<(u64, Arc<Block>)>>,
}

impl RemoteFile {
    /// If the server ignores Range, a file that is to be read through is first copied to a temporary file.
    pub fn open(location: &RemoteUrl, reading: Reading) -> Result<(Arc<dyn ReadAt>, Status)> {
        let status = location.status()?;
        let source: Arc<dyn ReadAt> = match location.0.clone() {
            Service::Http(url) if !status.serves_ranges && reading == Reading::Through => {
                let mut copy = tempfile::tempfile().map_err(Error::temporary)?;
                let status = status.clone();
                let copy = location
                    .run(async move { http::download(&url, &status, &mut copy).await.map(|()| copy) })?;
                Arc::new(LocalFile::new(copy).map_err(Error::temporary)?)
            }
            _ if !status.serves_ranges => return Err(Error::remote(location, http::IGNORES_RANGES)),
            _ => {
                let location = location.clone();
                let status = status.clone();
                Arc::new(RemoteFile { location, status, reading, blocks: Mutex::default() })
            }
        };
        Ok((source, status))
    }

    fn start(&self, offset: u64, length: u64) -> Pending<Vec<u8>> {
        let range = offset..self.size().min(offset + length);
        Pending::start(self.location.clone().fetch(self.status.clone(), range))
    }

    fn block(&self, number: u64) -> Arc<Block> {
        // Each thread of an ingest has two stretches of the file in progress, and a stretch may span two blocks.
        let kept = 2 * rayon::current_num_threads() + 4 + BLOCKS_AHEAD as usize;
        let mut blocks = self.blocks.lock();
        let mut touch = |number: u64| {
            let position = blocks.iter().position(|(known, _)| *known == number);
            let (_, block) = position.and_then(|at| blocks.remove(at)).unwrap_or_else(|| {
                let pending = Mutex::new(Some(self.start(number * BLOCK_BYTES, BLOCK_BYTES)));
                (number, Arc::new(Block { pending, bytes: OnceLock::new() }))
            });
            blocks.push_back((number, Arc::clone(&block)));
            block
        };
        let wanted = touch(number);
        let later = number + 1..self.size().div_ceil(BLOCK_BYTES);
        later.take(BLOCKS_AHEAD as usize).for_each(|ahead| drop(touch(ahead)));
        while blocks.len() > kept {
            blocks.pop_front();
        }
        wanted
    }

    fn fill(&self, mut buffer: &mut [u8], mut offset: u64) -> Result<(), Failure> {
        while !buffer.is_empty() {
            let length = buffer.len() as u64;
            let mut copy =
                |bytes: &[u8]| io::Write::write(&mut buffer, bytes).ok().filter(|&count| count > 0);
            let copied = match self.reading {
                _ if offset >= self.size() => None,
                Reading::Through => {
                    let block = self.block(offset / BLOCK_BYTES);
                    copy(block.wait()?.get((offset % BLOCK_BYTES) as usize..).unwrap_or_default())
                }
                Reading::Ranges => copy(&self.start(offset, length).wait()?),
            };
            offset += copied.ok_or_else(|| Failure::lasting("it is shorter than the server said"))? as u64;
        }
        Ok(())
    }
}

impl ReadAt for RemoteFile {
    fn size(&self) -> u64 {
        self.status.size.unwrap_or(0)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let failure = |failure| if let Failure::NotFound = failure { Failure::changed() } else { failure };
        Ok(self.fill(buffer, offset).map_err(|found| self.location.error(failure(found)))?)
    }
}

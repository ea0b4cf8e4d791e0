//! Writing sorted rows straight into table files, on a thread of their own.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{Scope, ScopedJoinHandle};

use rocksdb::SstFileWriter;

use crate::Family;
use crate::database::options;

/// Large tables keep down the number of files that a reader opens.
const TABLE_BYTES: u64 = 512 << 20;
const BATCH_BYTES: usize = 256 << 10;
const WAITING_BATCHES: usize = 64;

/// Keys and values end to end, with the lengths of each pair.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    lengths: Vec<(usize, usize)>,
}

pub(super) struct Tables<'scope> {
    batch: Batch,
    sender: SyncSender<Batch>,
    thread: ScopedJoinHandle<'scope, Result<Vec<PathBuf>, rocksdb::Error>>,
}

impl<'scope> Tables<'scope> {
    /// The files get `stem` and a number as their path.
    pub fn start(scope: &'scope Scope<'scope, '_>, stem: PathBuf, family: Family) -> Tables<'scope> {
        let (sender, batches) = sync_channel(WAITING_BATCHES);
        Tables { batch: Batch::default(), sender, thread: scope.spawn(move || write(&stem, family, batches)) }
    }

    /// Each key must be greater than the last. A failure to write is reported by [`Tables::finish`].
    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        self.batch.bytes.extend_from_slice(key);
        self.batch.bytes.extend_from_slice(value);
        self.batch.lengths.push((key.len(), value.len()));
        if self.batch.bytes.len() >= BATCH_BYTES {
            let next = Batch { bytes: Vec::with_capacity(BATCH_BYTES + 1024), lengths: Vec::new() };
            let _ = self.sender.send(std::mem::replace(&mut self.batch, next));
        }
    }

    /// The files, complete and on disk.
    pub fn finish(self) -> Result<Vec<PathBuf>, rocksdb::Error> {
        let _ = self.sender.send(self.batch);
        drop(self.sender);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write(stem: &Path, family: Family, batches: Receiver<Batch>) -> Result<Vec<PathBuf>, rocksdb::Error> {
    let options = options::loaded_tables(family)?;
    let mut paths = Vec::new();
    let mut batches = batches.into_iter().filter(|batch| !batch.lengths.is_empty()).peekable();
    while batches.peek().is_some() {
        let path = stem.with_extension(format!("{}.sst", paths.len()));
        let mut table = SstFileWriter::create(&options);
        table.open(&path)?;
        while let Some(batch) = batches.next_if(|_| table.file_size() < TABLE_BYTES) {
            let mut rest = &batch.bytes[..];
            for (key, value) in batch.lengths {
                table.put(&rest[..key], &rest[key..key + value])?;
                rest = &rest[key + value..];
            }
        }
        table.finish()?;
        paths.push(path);
    }
    Ok(paths)
}

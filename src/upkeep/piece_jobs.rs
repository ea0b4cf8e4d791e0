//! Working on the pieces of a file on all threads, and taking the results in file order.

use warcstore_common::{OrderedJobs, Workers};
use warcstore_store::{FileId, Layout, Location};

use super::Shard;
use crate::Result;

/// A job takes about this many bytes of pieces.
const JOB_BYTES: u64 = 2 << 20;

/// The result of `work` for each piece, a job's worth at a time.
pub(super) fn for_pieces<T: Send + 'static>(
    shard: &Shard,
    file: FileId,
    work: impl Fn(Location, Layout) -> T + Clone + Send + 'static,
) -> impl Iterator<Item = Result<Vec<T>>> {
    let mut jobs = OrderedJobs::new(Workers::default());
    let mut pieces = shard.pieces(file, 0).peekable();
    let mut next = move || -> Result<Option<Vec<T>>> {
        while !jobs.is_full() && pieces.peek().is_some() {
            let mut batch = Vec::new();
            let mut bytes = 0;
            let work = work.clone();
            while let Some(piece) = pieces.next_if(|_| bytes < JOB_BYTES).transpose()? {
                bytes += piece.1.piece.span.max(1024);
                batch.push(piece);
            }
            jobs.push(move || batch.into_iter().map(|(location, layout)| work(location, layout)).collect());
        }
        Ok(jobs.pop())
    };
    std::iter::from_fn(move || next().transpose())
}

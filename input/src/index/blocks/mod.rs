//! An index file as numbered blocks of whole lines, whether it is plain text or ZipNum.

mod remote;

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use warcstore_format::cdx::{self, MAX_LINE_BYTES};
use warcstore_format::{Codec, Data, Framing, RangeReader, ReadAt};

pub use remote::RemoteZipNum;

/// A probe of the binary search reads about this much.
const BLOCK_BYTES: u64 = 8 << 10;

/// A ZipNum block usually has 3,000 lines, and under a megabyte.
const MAX_MEMBER_BYTES: u64 = 256 << 20;

/// A ZipNum shard, and the bytes of one gzip member in it.
pub type Member = (Arc<dyn ReadAt>, Range<u64>);

/// The lines of an index file.
#[derive(Clone)]
pub enum Blocks {
    /// A block is the lines that start within one stretch of the file.
    Text(Arc<dyn ReadAt>),
    /// A block is a gzip member of a shard.
    Members(Arc<[Member]>),
    /// A file in gzip or zstd, which can only be read from its start.
    Compressed(Arc<dyn ReadAt>),
    /// A ZipNum on a server, whose blocks are found through its summary.
    Remote(Arc<RemoteZipNum>),
}

fn inflated(source: &Arc<dyn ReadAt>, range: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
    let (magic, raw) = Data::Streamed(Box::new(RangeReader::new(Arc::clone(source), range))).sample(8)?;
    let framing = if Framing::of(&magic) == Framing::Zstd { Framing::Zstd } else { Framing::Gzip };
    Codec { framing, dictionary: None }.decode_stream(raw.into_stream())
}

/// The lines in one gzip member of a ZipNum's shard.
fn read_member((shard, range): &Member) -> io::Result<Vec<u8>> {
    let invalid =
        |problem: &str| Err(io::Error::other(format!("the block at offset {} {problem}", range.start)));
    let too_large = format!("is larger than {MAX_MEMBER_BYTES} bytes");
    let mut text = Vec::new();
    if range.end > shard.size() {
        return invalid("lies past the end of its shard");
    } else if range.end - range.start > MAX_MEMBER_BYTES {
        return invalid(&too_large);
    }
    // The member is read at once, because each read of a remote file is a request.
    let mut member = vec![0; (range.end - range.start) as usize];
    shard.read_exact_at(&mut member, range.start)?;
    inflated(&(Arc::new(member) as Arc<dyn ReadAt>), 0..u64::MAX)?
        .take(MAX_MEMBER_BYTES)
        .read_to_end(&mut text)?;
    if text.len() as u64 == MAX_MEMBER_BYTES { invalid(&too_large) } else { Ok(text) }
}

impl Blocks {
    /// The number of blocks, or `None` if the file does not allow random access.
    pub fn count(&self) -> Option<u64> {
        match self {
            Blocks::Text(source) => Some(source.size().div_ceil(BLOCK_BYTES)),
            Blocks::Members(members) => Some(members.len() as u64),
            Blocks::Compressed(_) | Blocks::Remote(_) => None,
        }
    }

    /// The lines of a block. There may be none.
    pub fn read(&self, number: u64) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        match self {
            Blocks::Text(source) => {
                // Reading starts one byte early, to see whether the block starts at the start of a line.
                let start = (number * BLOCK_BYTES).saturating_sub(1);
                let end = source.size().min((number + 1) * BLOCK_BYTES);
                let stream = RangeReader::new(Arc::clone(source), start..u64::MAX);
                let mut reader = BufReader::with_capacity(BLOCK_BYTES as usize + 1024, stream);
                let skipped = if number > 0 { reader.skip_until(b'\n')? as u64 } else { 0 };
                (&mut reader).take(end.saturating_sub(start + skipped)).read_to_end(&mut text)?;
                if text.last().is_some_and(|&last| last != b'\n') {
                    reader.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut text)?;
                }
            }
            Blocks::Members(members) => return read_member(&members[number as usize]),
            Blocks::Compressed(_) | Blocks::Remote(_) => return Err(io::ErrorKind::Unsupported.into()),
        }
        Ok(text)
    }

    /// Gives each line in turn with its number, until `visit` returns false. An overlong line is truncated.
    pub fn each_line(&self, visit: &mut dyn FnMut(u64, &[u8]) -> io::Result<bool>) -> io::Result<()> {
        let mut number = 0;
        let mut line = Vec::new();
        let mut visit_all = |stream: &mut dyn Read| {
            let mut reader = BufReader::with_capacity(64 << 10, stream);
            while (&mut reader).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
                if line.last() != Some(&b'\n') {
                    reader.skip_until(b'\n')?;
                }
                number += 1;
                if !visit(number, &line)? {
                    return Ok(false);
                }
                line.clear();
            }
            io::Result::Ok(true)
        };
        match self {
            Blocks::Text(source) => {
                visit_all(&mut RangeReader::new(Arc::clone(source), 0..u64::MAX)).map(drop)
            }
            Blocks::Remote(zipnum) => zipnum.summary.each_line(&mut |_, line| match cdx::trim(line) {
                line if cdx::is_preamble(line) => Ok(true),
                line => visit_all(&mut &zipnum.block(line)?[..]),
            }),
            Blocks::Compressed(source) => visit_all(&mut inflated(source, 0..u64::MAX)?).map(drop),
            Blocks::Members(members) => {
                let mut outcomes =
                    (0..members.len() as u64).map(|block| visit_all(&mut &self.read(block)?[..]));
                outcomes.find(|outcome| !matches!(outcome, Ok(true))).transpose().map(drop)
            }
        }
    }
}

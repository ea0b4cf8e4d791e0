//! Writing sorted index lines as a ZipNum cluster, as pywb reads it.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use warcstore_common::output_failed;

use crate::output::{OpenFile, close, create, write_file};

pub(crate) const SUMMARY: &str = "cluster.idx";
/// The summary gives the shard's full file name, as Common Crawl's do, because its clients fetch it by that name.
const SHARD: &str = "cdx-00000.gz";
const BLOCK_LINES: usize = 3000;

pub(crate) fn is_part(name: &str) -> bool {
    [SUMMARY, "cluster.loc", SHARD].contains(&name)
}

pub(crate) struct ZipNum {
    summary: OpenFile,
    shard: OpenFile,
    block: GzEncoder<Vec<u8>>,
    lines: usize,
    blocks: u64,
    offset: u64,
}

impl ZipNum {
    pub fn create(folder: &Path) -> io::Result<ZipNum> {
        write_file(&folder.join("cluster.loc"), |file| {
            writeln!(file, "{SHARD}\t{SHARD}").map_err(output_failed)
        })?;
        Ok(ZipNum {
            summary: create(&folder.join(SUMMARY))?,
            shard: create(&folder.join(SHARD))?,
            block: GzEncoder::new(Vec::new(), Compression::default()),
            lines: 0,
            blocks: 0,
            offset: 0,
        })
    }

    pub fn add(&mut self, line: &[u8]) -> io::Result<()> {
        if self.lines == 0 {
            let key_and_time: Vec<&[u8]> = line.splitn(3, |&byte| byte == b' ').take(2).collect();
            self.summary.write_all(&key_and_time.join(&b' '))?;
        }
        self.block.write_all(line)?;
        self.lines += 1;
        if self.lines == BLOCK_LINES { self.end_block() } else { Ok(()) }
    }

    fn end_block(&mut self) -> io::Result<()> {
        let next_block = GzEncoder::new(Vec::new(), Compression::default());
        let member = std::mem::replace(&mut self.block, next_block).finish()?;
        (self.lines, self.blocks) = (0, self.blocks + 1);
        writeln!(self.summary, "\t{SHARD}\t{}\t{}\t{}", self.offset, member.len(), self.blocks)?;
        self.offset += member.len() as u64;
        self.shard.write_all(&member)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.lines > 0 {
            self.end_block()?;
        }
        close(self.shard)?;
        Ok(close(self.summary)?)
    }
}

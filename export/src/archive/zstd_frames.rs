//! Turning gzip members into zstd frames, one for one, so that each record of a `.warc.zst` has an offset of its own.

use std::io::{self, Seek, Write};

use flate2::write::GzDecoder;
use tempfile::SpooledTempFile;
use warcstore_input::output::zstd_encoder;

use crate::output::Sink;

/// A larger record waits in a temporary file, since its frame must start with its size.
const HELD_BYTES: usize = 8 << 20;

/// Takes gzip members, and writes zstd frames.
pub(crate) struct ZstdFrames<'a> {
    member: GzDecoder<SpooledTempFile>,
    output: Sink<'a>,
}

fn next_member() -> GzDecoder<SpooledTempFile> {
    GzDecoder::new(SpooledTempFile::new(HELD_BYTES))
}

impl<'a> ZstdFrames<'a> {
    pub fn new(output: Sink<'a>) -> ZstdFrames<'a> {
        ZstdFrames { member: next_member(), output }
    }

    /// Writes the frame of the member that has just ended. The caller does that for the last member.
    pub fn end_member(&mut self) -> io::Result<()> {
        let mut content = std::mem::replace(&mut self.member, next_member()).finish()?;
        let mut frame = zstd_encoder(&mut self.output)?;
        frame.set_pledged_src_size(Some(content.stream_position()?))?;
        content.rewind()?;
        io::copy(&mut content, &mut frame)?;
        frame.finish().map(drop)
    }
}

impl Write for ZstdFrames<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.member.write(bytes)? {
            // The decoder takes nothing after the end of its member.
            0 if !bytes.is_empty() => self.end_member().and_then(|()| self.member.write(bytes)),
            count => Ok(count),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

//! Writing an output in the way that its name promises.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use warcstore_common::{Compression, Result, output_failed};

use super::OutputFile;

const BUFFER_BYTES: usize = 256 << 10;

type Sink<'a> = &'a mut (dyn Write + Send);

/// Starts a zstd frame that ends with a checksum.
pub fn zstd_encoder<W: Write>(output: W) -> io::Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    Ok(encoder)
}

/// Writes a file that is compressed as its name says, and appears under that name only when it is complete.
pub fn write_output<T>(
    path: &Path,
    overwrites: bool,
    write: impl FnOnce(Sink<'_>) -> Result<T>,
) -> Result<T> {
    write_uncompressed(path, overwrites, |file| match Compression::of(path) {
        None => write(file),
        Some(Compression::Gzip) => {
            let mut encoder = GzEncoder::new(file, flate2::Compression::default());
            let result = buffered(&mut encoder, write)?;
            encoder.finish().map(|_| result).map_err(output_failed)
        }
        Some(Compression::Zstd) => {
            let mut encoder = zstd_encoder(file).map_err(output_failed)?;
            let result = buffered(&mut encoder, write)?;
            encoder.finish().map(|_| result).map_err(output_failed)
        }
    })
}

/// The same for a writer that sees to the compression itself.
pub fn write_uncompressed<T>(
    path: &Path,
    overwrites: bool,
    write: impl FnOnce(Sink<'_>) -> Result<T>,
) -> Result<T> {
    let mut file = OutputFile::create(path, overwrites)?;
    let result = buffered(&mut file, write)?;
    file.publish().map(|()| result)
}

fn buffered<T>(output: Sink<'_>, write: impl FnOnce(Sink<'_>) -> Result<T>) -> Result<T> {
    let mut buffer = BufWriter::with_capacity(BUFFER_BYTES, output);
    let result = write(&mut buffer)?;
    buffer.into_inner().map(|_| result).map_err(|failure| output_failed(failure.into_error()))
}

//! Writing a store's input files back.

use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use warcstore_format::Framing;
use warcstore_format::staged::StagedFile;
use warcstore_store::{FileRecord, Holding, Marker};

use super::{Store, file_named};
use crate::{Error, Result};

/// A file that was written back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RestoredFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub size: u64,
    /// Why it is not the input byte for byte, if it is not.
    pub shortfall: Option<String>,
}

impl Store {
    /// Writes the named input files, or with no names all of them, into `folder`, and tells `on_file` of
    /// each. A file appears only when it is complete and has the hash that its input had.
    pub fn restore(
        &self,
        folder: impl AsRef<Path>,
        names: &[String],
        overwrite: bool,
        mut on_file: impl FnMut(&RestoredFile),
    ) -> Result<()> {
        let folder = folder.as_ref();
        warcstore_format::staged::check_local(folder, "an output")?;
        let files: Vec<FileRecord> = match names {
            [] => self.0.files().collect::<Result<_>>()?,
            names => names.iter().map(|name| file_named(&self.0, name)).collect::<Result<_>>()?,
        };
        let mut outputs = Vec::new();
        for file in &files {
            let copies = file
                .shorter_copies
                .iter()
                .filter(|_| names.is_empty())
                .map(|(name, size)| (name, Some(*size)));
            for (name, size) in [(&file.name, None)].into_iter().chain(copies) {
                let path = folder.join(name.replace('/', "_"));
                if !overwrite && path.symlink_metadata().is_ok() {
                    return Err(Error::AlreadyExists(path));
                }
                outputs.push((file, path, size));
            }
        }
        fs::create_dir_all(folder).map_err(|error| Error::io(folder.display(), error))?;
        for (file, path, size) in outputs {
            let staged = StagedFile::create(&path, overwrite)?;
            let mut output =
                Marked { inner: BufWriter::with_capacity(1 << 20, staged.file()), marker: Marker::default() };
            let end = size.unwrap_or(file.stored.length);
            let gaps = self.write_file(file, end, &mut output).and_then(|gaps| output.flush().map(|()| gaps));
            let (gaps, written) =
                (gaps.map_err(|error| Error::io(path.display(), error))?, output.marker.mark());
            if gaps == 0 && (written.length != end || (size.is_none() && written != file.stored)) {
                return Err(Error::storage(
                    self.0.path(),
                    format!("its copy of {} differs from the input", file.name),
                ));
            }
            drop(output);
            staged.publish()?;
            let shortfall = match gaps {
                0 if size.is_none() && end < file.size => {
                    Some(format!("only {end} of its {} bytes were ingested", file.size))
                }
                0 => None,
                _ => Some("records were removed from it".to_owned()),
            };
            on_file(&RestoredFile { path, size: written.length, shortfall });
        }
        Ok(())
    }

    /// Writes what is left of a file's first `end` bytes, and counts the pieces that were removed.
    fn write_file(&self, file: &FileRecord, end: u64, output: &mut dyn Write) -> io::Result<u64> {
        let mut gaps = 0;
        // The framing of a removed shared piece, whose remaining records are then written in its place.
        let mut replaced: Option<Framing> = None;
        for piece in self.0.pieces(file.id, 0) {
            let (location, layout) = piece?;
            let (offset, is_removed) = (location.place.offset, layout.holding == Holding::Removed);
            if offset >= end {
                break;
            }
            let bytes = || self.0.raw(location, &layout).map(|data| data.into_stream());
            match (location.place.inner, replaced) {
                (None, _) if is_removed => (gaps, replaced) = (gaps + 1, Some(layout.piece.framing)),
                (None, _) => {
                    replaced = None;
                    io::copy(&mut bytes()?.take(end - offset), output)?;
                }
                (Some(_), Some(outer)) if !is_removed => {
                    let framing = if layout.piece.framing == Framing::Plain { outer } else { Framing::Plain };
                    compress(&mut bytes()?, framing, output)?;
                }
                (Some(_), _) => {}
            }
        }
        Ok(gaps)
    }
}

fn compress(bytes: &mut dyn Read, framing: Framing, output: &mut dyn Write) -> io::Result<()> {
    match framing {
        Framing::Plain => io::copy(bytes, output).map(drop),
        Framing::Zstd => zstd::stream::copy_encode(bytes, output, 0),
        Framing::Gzip => {
            let mut member = GzEncoder::new(output, flate2::Compression::default());
            io::copy(bytes, &mut member)?;
            member.finish().map(drop)
        }
    }
}

struct Marked<W> {
    inner: W,
    marker: Marker,
}

impl<W: Write> Write for Marked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.marker.add(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

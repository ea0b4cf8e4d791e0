//! Writing a store's input files back.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use warcstore_common::{check_local, create_folders, is_remote};
use warcstore_format::{Data, Framing};
use warcstore_input::finished_name;
use warcstore_input::output::{COMPLETE, OutputFile, delete_file, files_below, mark_complete};
use warcstore_store::{Flag, Layout, Location, PieceKind, PrefixHasher};

use super::backup::has_missed_takedown;
use super::files::StoredInput;
use super::piece_jobs::for_pieces;
use super::{Shard, Store};
use crate::{Error, Problem, Result};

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
    /// Writes the named input files, or with no names all of them, into `folder`, which may be in S3, and tells `on_file` of
    /// each. A file appears only when it is complete and has the hash that its input had.
    ///
    /// It goes on past files that are corrupt in the store, or were left in place and cannot be read, and then fails with their names.
    pub fn restore(
        &self,
        folder: impl AsRef<Path>,
        names: &[String],
        overwrite: bool,
        mut on_file: impl FnMut(&RestoredFile),
    ) -> Result<()> {
        let folder = folder.as_ref();
        for shard in self.shards() {
            if has_missed_takedown(shard)? {
                let advice = "it has not had all the takedowns of its folder, so nothing was restored; run compact first";
                return Err(Error::storage(shard.path(), advice));
            }
        }
        let in_bucket = if is_remote(folder) {
            files_below(folder)?
        } else {
            check_local(folder, "an output").map(|()| Vec::new())?
        };
        let in_bucket: HashSet<PathBuf> = in_bucket.into_iter().map(|(name, _)| folder.join(name)).collect();
        let unopened =
            self.unopened.iter().map(|(path, message)| (path.display().to_string(), message.clone()));
        let mut failures: Vec<_> = unopened.collect();
        let mut inputs = Vec::new();
        for held in self.inputs().take_while(|_| names.is_empty()) {
            match held {
                Ok(held) => inputs.extend(Some(held).filter(|held| !held.is_alias())),
                Err(error) => failures.push(("the rest of a list of files".to_owned(), error.to_string())),
            }
        }
        for name in names.iter().filter(|_| !self.shards().is_empty()) {
            inputs.extend(self.inputs_named(name)?);
        }
        let outputs = self.paths_of(inputs, folder);
        let existing = outputs
            .iter()
            .find(|(_, path)| !overwrite && (in_bucket.contains(path) || path.symlink_metadata().is_ok()));
        if let Some((_, path)) = existing {
            return Err(Error::AlreadyExists(path.clone()));
        }
        self.spare_files_in_place(outputs.iter().map(|(_, path)| path))?;
        if !is_remote(folder) {
            create_folders(folder).map_err(|error| Error::io(folder.display(), error))?;
        } else if in_bucket.contains(&folder.join(COMPLETE)) {
            delete_file(&folder.join(COMPLETE))?;
        }
        let mut unavailable = Vec::new();
        for (held, path) in outputs {
            match restore_one(&self.shards()[held.shard_id], &held, path, overwrite) {
                Ok(file) => on_file(&file),
                Err(Error::Damaged(problem)) if held.file.outside.is_some() => unavailable.push(problem),
                Err(Error::Storage { message, .. }) => {
                    failures.push((self.label(held.shard_id, &held.copy.input.name), message))
                }
                Err(error) => return Err(error),
            }
        }
        let Some((_, first_cause)) = failures.first() else {
            let Some(first) = unavailable.first() else {
                return if is_remote(folder) { mark_complete(folder) } else { Ok(()) };
            };
            let others = unavailable.len() - 1;
            let names = if others > 0 {
                format!("{} and {others} more", first.file())
            } else {
                first.file().to_owned()
            };
            return Err(Error::Damaged(Problem::new(
                names,
                None,
                format!("not restored: {}", first.reason()),
            )));
        };
        let names: Vec<&str> = failures.iter().map(|(name, _)| &**name).collect();
        let message = format!("it is corrupt, so {} could not be restored ({first_cause})", names.join(", "));
        Err(Error::storage(&self.path, message))
    }

    /// Refuses to write over a file that the store reads, which may have grown or may hold removed records.
    fn spare_files_in_place<'a>(&self, outputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let place_of =
            |path: &Path| if is_remote(path) { Some(path.to_owned()) } else { path.canonicalize().ok() };
        let existing: HashSet<PathBuf> = outputs.filter_map(|path| place_of(path)).collect();
        let files =
            self.shards().iter().flat_map(Shard::files).flatten().take_while(|_| !existing.is_empty());
        let mut places =
            files.filter_map(|file| place_of(Path::new(OsStr::from_bytes(file.address()?.as_bytes()))));
        match places.find(|place| existing.contains(place)) {
            Some(place) => {
                Err(Error::wrong_kind(place, "free to be replaced: the store has left its records there"))
            }
            None => Ok(()),
        }
    }

    /// Chooses each input's output path. A file that is the same in several shards is written once, and different files
    /// of one name go into a folder for each shard.
    fn paths_of(&self, inputs: Vec<StoredInput>, folder: &Path) -> Vec<(StoredInput, PathBuf)> {
        let (mut versions, mut distinct) = (HashMap::<String, Vec<_>>::new(), Vec::new());
        for held in inputs {
            let version = (held.copy.length, held.copy.hash, held.file.counts);
            let known = versions.entry(held.copy.input.name.clone()).or_default();
            if !known.contains(&version) {
                known.push(version);
                distinct.push(held);
            }
        }
        let with_path = |held: StoredInput| {
            let name = held.copy.input.name.replace('/', "_");
            let is_ambiguous = versions[&held.copy.input.name].len() > 1;
            let path = folder.join(if is_ambiguous { self.label(held.shard_id, &name) } else { name });
            (held, path)
        };
        distinct.into_iter().map(with_path).collect()
    }
}

fn restore_one(shard: &Shard, held: &StoredInput, path: PathBuf, overwrite: bool) -> Result<RestoredFile> {
    if let Some(address) = held.file.listing().and(held.file.address()) {
        let reason = format!("the store has only index lines of it, and the file itself is at {address}");
        return Err(Error::Damaged(Problem::new(&held.file.input.name, None, reason)));
    }
    let _through = shard.reading_through(&held.file);
    let copy = &held.copy;
    let mut staged = OutputFile::create(&path, overwrite)?;
    let failed = |error| Error::io(path.display(), error);
    let shortfall = match held.gaps(shard)? {
        0 if copy.length == copy.input.size => None,
        0 => Some(format!("only {} of its {} bytes were ingested", copy.length, copy.input.size)),
        _ => Some("records were removed from it".to_owned()),
    };
    let name = finished_name(&copy.input.name).to_ascii_lowercase();
    let size = if shortfall.is_some() && (name.ends_with(".wacz") || name.ends_with(".zip")) {
        let work = staged.work_folder()?;
        staged.write_seeking(|zip| {
            warcstore_export::write_wacz(work.path(), zip, Default::default(), |archive| {
                write_records(shard, held, archive).map_err(failed)
            })
        })?
    } else {
        let mut file = BufWriter::with_capacity(1 << 20, &mut staged);
        let mut hasher = PrefixHasher::default();
        let extensions = [(".zst", Framing::Zstd), (".gz", Framing::Gzip)];
        let by_name = extensions.into_iter().find(|(extension, _)| name.contains(extension));
        let framing = by_name.map_or(Framing::Plain, |(_, framing)| framing);
        write_pieces(shard, held, framing, &mut io_tee::TeeWriter::new(&mut file, &mut hasher))
            .map_err(failed)?;
        let written = hasher.prefix();
        let differs = written.length != copy.length || copy.hash.is_some_and(|hash| hash != written.hash);
        if shortfall.is_none() && differs {
            shard.note_corruption();
            return Err(Error::storage(shard.path(), "its bytes differ from the input's"));
        } else if shortfall.is_some() && written.length == 0 {
            // An empty file is not a gzip or zstd file.
            compress(&mut io::empty(), framing, &mut io_tee::TeeWriter::new(&mut file, &mut hasher))
                .map_err(failed)?;
        }
        file.flush().map_err(failed)?;
        hasher.prefix().length
    };
    staged.publish()?;
    Ok(RestoredFile { path, size, shortfall })
}

/// Writes what is left of an input. Records whose shared compression is gone, or was never stored because the
/// ingest was interrupted, are compressed one by one.
fn write_pieces(
    shard: &Shard,
    held: &StoredInput,
    by_name: Framing,
    output: &mut dyn Write,
) -> io::Result<()> {
    let end = held.copy.length;
    // The offset and framing of the last removed piece. If it was shared, its remaining records are written one by one.
    let mut missing = None;
    // The lines of a log are too short to compress one by one.
    let mut lines = Vec::new();
    let mut framing_of_lines = Framing::Plain;
    for piece in pieces_ahead(shard, held) {
        let (location, layout, ahead) = piece?;
        let offset = location.place.offset;
        let is_removed = layout.kind == PieceKind::Removed;
        let bytes = || ahead.unwrap_or_else(|| shard.raw(location, &layout)).map(Data::into_stream);
        let outer = missing
            .filter(|(at, _)| *at == offset)
            .or((offset == end && !held.is_copy()).then_some((end, by_name)));
        let is_line = matches!(layout.kind, PieceKind::Fetch(..));
        if !lines.is_empty() && (!is_line || location.place.inner.is_none() || lines.len() > 1 << 20) {
            compress(&mut &std::mem::take(&mut lines)[..], framing_of_lines, output)?;
        }
        match (location.place.inner, outer) {
            (None, _) if offset >= end => break,
            // If a shorter copy ends inside the removed piece, it is unknown which records it had, so none is written.
            (None, _) if is_removed => {
                missing = (offset + layout.piece.span <= end).then_some((offset, layout.piece.framing))
            }
            (None, _) => drop(io::copy(&mut bytes()?.take(end - offset), output)?),
            (Some(_), Some((_, outer))) if !is_removed => {
                let framing = if layout.piece.framing == Framing::Plain { outer } else { Framing::Plain };
                if is_line {
                    bytes()?.read_to_end(&mut lines)?;
                    framing_of_lines = framing;
                } else {
                    compress(&mut bytes()?, framing, output)?;
                }
            }
            (Some(_), _) => {}
        }
    }
    if lines.is_empty() { Ok(()) } else { compress(&mut &lines[..], framing_of_lines, output) }
}

/// A file's pieces, with the bytes of those that may be packed. Rebuilding them is slow, so it runs on all threads.
fn pieces_ahead(
    shard: &Shard,
    held: &StoredInput,
) -> impl Iterator<Item = Result<(Location, Layout, Option<Result<Data>>)>> {
    let store = shard.clone();
    let may_be_packed = shard.has(Flag::HasBlocks) && held.file.outside.is_none();
    let jobs = for_pieces(shard, held.file.id, move |location, layout| {
        let is_record = matches!(layout.kind, PieceKind::Capture(..) | PieceKind::Record(_));
        let is_wanted = may_be_packed && is_record && location.place.inner.is_none();
        let raw = is_wanted.then(|| store.raw(location, &layout));
        Ok((location, layout, raw))
    });
    jobs.flat_map(|job| job.unwrap_or_else(|error| vec![Err(error)]))
}

/// Writes the sound records that are left of an input, as one gzip member each.
fn write_records(shard: &Shard, held: &StoredInput, output: &mut dyn Write) -> io::Result<()> {
    for piece in shard.pieces(held.file.id, 0) {
        let (location, layout) = piece?;
        let is_within = !held.is_copy() || location.place.offset + layout.piece.span <= held.copy.length;
        if !is_within || !matches!(layout.kind, PieceKind::Capture(..) | PieceKind::Record(_)) {
            continue;
        }
        if layout.piece.framing == Framing::Gzip {
            io::copy(&mut shard.raw(location, &layout)?.into_stream(), output)?;
        } else {
            compress(&mut shard.record(location, &layout)?.into_stream(), Framing::Gzip, output)?;
        }
    }
    Ok(())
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

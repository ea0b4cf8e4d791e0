//! Recognising an index file, and finding the shards of a ZipNum.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_format::cdx::{self, Block, Columns};
use warcstore_format::{Error, Framing, LocalFile, Problem, ReadAt, Result};
use warcstore_ingest::Input;
use warcstore_store::Stamp;

use super::blocks::Blocks;

/// One of this many first lines must be sound for a file to count as an index.
const LINES_TRIED: u64 = 20;

pub(crate) struct IndexFile {
    pub(super) name: String,
    pub(super) blocks: Blocks,
    /// What identifies this version of it, if anything does.
    pub(super) stamps: Option<Vec<Stamp>>,
    /// The shards, if this is a ZipNum's summary.
    pub shards: Vec<PathBuf>,
}

enum Kind {
    Lines,
    Summary,
}

impl IndexFile {
    /// Opens an input, if its content is that of an index. Its name counts only if no line can tell.
    pub fn open(input: &Input) -> Result<Option<IndexFile>> {
        let failed = |error| Error::io(&input.origin, error);
        let opened = input.open().map_err(failed)?;
        let mut magic = vec![0; opened.source.size().min(3) as usize];
        opened.source.read_exact_at(&mut magic, 0).map_err(failed)?;
        let is_gzipped = Framing::of(&magic) == Framing::Gzip;
        let blocks = if is_gzipped { Blocks::Gzipped(opened.source) } else { Blocks::Text(opened.source) };
        let name = input.name.trim_end_matches(".gz");
        let is_named = [".cdx", ".cdxj"].iter().any(|extension| name.ends_with(extension));
        let kind = kind_of(&blocks).or(is_named.then_some(Kind::Lines));
        let stamps = opened.stamp.map(|stamp| vec![stamp]);
        let file = IndexFile { name: input.origin.clone(), blocks, stamps, shards: Vec::new() };
        match kind {
            Some(Kind::Summary) => file.with_shards().map(Some).map_err(failed),
            kind => Ok(kind.map(|_| file)),
        }
    }

    fn with_shards(mut self) -> io::Result<IndexFile> {
        let summary = PathBuf::from(&self.name);
        let locations = fs::read_to_string(summary.with_extension("loc")).unwrap_or_default();
        let (mut members, mut usual_shard) = (Vec::new(), None);
        let mut open: HashMap<String, Arc<dyn ReadAt>> = HashMap::new();
        self.blocks.clone().each_line(|number, line| {
            let line = cdx::trim(line);
            usual_shard = Block::shard_of_meta(line).or(usual_shard.take());
            if cdx::is_preamble(line) {
                return Ok(true);
            }
            let block = Block::parse(line)
                .and_then(|block| Some((block.shard.or(usual_shard.clone())?, block.offset, block.length)));
            let bad_line = || {
                Error::Damaged(Problem::new(
                    &self.name,
                    None,
                    format!("line {number}: it names no ZipNum block"),
                ))
            };
            let (shard, offset, length) = block.ok_or_else(bad_line)?;
            if !open.contains_key(&shard) {
                let path = shard_path(&summary, &locations, &shard)?;
                let file = File::open(&path)?;
                let stamp = warcstore_ingest::stamp(&file.metadata()?);
                self.stamps.iter_mut().for_each(|stamps| stamps.push(stamp));
                self.shards.push(path);
                open.insert(shard.clone(), Arc::new(LocalFile::new(file)?));
            }
            members.push((Arc::clone(&open[&shard]), offset..offset.saturating_add(length)));
            Ok(true)
        })?;
        Ok(IndexFile { blocks: Blocks::Members(members.into()), ..self })
    }
}

fn kind_of(blocks: &Blocks) -> Option<Kind> {
    let mut kind = None;
    // What cannot be read is of no kind.
    let _ = blocks.each_line(|number, line| {
        let line = cdx::trim(line);
        if Block::parse(line).is_some() && cdx::key_and_time(line).is_some()
            || Block::shard_of_meta(line).is_some()
        {
            kind = Some(Kind::Summary);
        } else if Columns::of(line).is_some()
            || (cdx::key_and_time(line).is_some() && Columns::default().parse(line).is_ok())
        {
            kind = Some(Kind::Lines);
        }
        Ok(kind.is_none() && number < LINES_TRIED)
    });
    kind
}

/// The first file that exists of those that the `.loc` file lists for a shard, or else one of its name.
fn shard_path(summary: &Path, locations: &str, shard: &str) -> Result<PathBuf> {
    let listed = locations.lines().filter_map(|line| line.strip_prefix(shard)?.strip_prefix('\t'));
    let names = listed.flat_map(|paths| paths.split('\t')).map(|path| path.trim().to_owned());
    let mut paths =
        names.chain([shard.to_owned(), format!("{shard}.gz")]).map(|name| summary.with_file_name(name));
    paths.find(|path| path.is_file()).ok_or_else(|| Error::NotFound(summary.with_file_name(shard)))
}

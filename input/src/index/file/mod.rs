//! Recognising index files.

mod zipnum;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warcstore_format::cdx::{self, Block, Columns};
use warcstore_format::text::{has_extension, without_compression};
use warcstore_format::{Error, Framing, Problem, Result};

use super::blocks::Blocks;
use crate::{Input, Inputs, Opened, Version};

/// One of this many first lines must be sound for a file to count as an index.
const LINES_TRIED: u64 = 20;
const SAMPLED_BYTES: usize = 16 << 10;

/// A CDX or CDXJ file, or a ZipNum's summary with its shards.
pub struct IndexFile {
    /// The file itself.
    pub input: Arc<Input>,
    /// Its lines.
    pub blocks: Blocks,
    /// Identifies the current version of the file and of its shards, if that is possible.
    pub versions: Option<Vec<Version>>,
    /// The shards, if this is the summary of a ZipNum on this machine.
    pub shards: Vec<PathBuf>,
}

enum Kind {
    Lines,
    Summary,
}

impl IndexFile {
    /// The indexes among some files. A ZipNum's shard is an index too, but is read through its summary.
    pub fn among(inputs: &Inputs) -> Result<Vec<IndexFile>> {
        if let Some(problem) = inputs.problems.first() {
            return Err(Error::Damaged(problem.clone()));
        }
        let mut found = Vec::new();
        let mut shards = Vec::new();
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_listed = |input: &Input, shards: &[PathBuf]| shards.contains(&real(Path::new(&input.origin)));
        // Summaries go first, so that hundreds of remote shards need not be looked into.
        let mut candidates: Vec<_> = inputs.files.iter().collect();
        candidates.sort_by_key(|input| !(input.is_remote() && has_extension(&input.name, ".idx")));
        for input in candidates {
            if !is_listed(input, &shards)
                && (!input.may_be_archive() || input.open().is_err())
                && let Some(file) = IndexFile::open(input)?
            {
                shards.extend(file.shards.iter().map(|shard| real(shard)));
                if let Blocks::Remote(zipnum) = &file.blocks {
                    let others = inputs.files.iter().filter(|other| zipnum.may_have_shard(other));
                    shards.extend(others.map(|other| PathBuf::from(&other.origin)));
                }
                found.push(file);
            }
        }
        found.retain(|file| !is_listed(&file.input, &shards));
        Ok(found)
    }

    /// Opens an input if its content is that of an index. The file's extension decides only if no line is recognised.
    fn open(input: &Arc<Input>) -> Result<Option<IndexFile>> {
        let failed = |error| Error::io(&input.origin, error);
        let opened = input.open_for_ranges().or_else(|_| input.open()).map_err(failed)?;
        let mut magic = vec![0; opened.source.size().min(8) as usize];
        opened.source.read_exact_at(&mut magic, 0).map_err(failed)?;
        let file_of = |Opened { source, version }| IndexFile {
            input: Arc::clone(input),
            blocks: if Framing::of(&magic) != Framing::Plain {
                Blocks::Compressed(source)
            } else {
                Blocks::Text(source)
            },
            versions: version.map(|version| vec![version]),
            shards: Vec::new(),
        };
        let file = file_of(opened);
        let name = without_compression(&input.name);
        let is_named = [".cdx", ".cdxj"].iter().any(|extension| has_extension(name, extension));
        if let Some(cause) = wrongly_saved(&file.blocks, is_named) {
            let reason =
                format!("this index {cause}; save it as UTF-8 with LF or CRLF at the end of each line");
            return Err(Error::Damaged(Problem::new(&input.origin, None, reason)));
        }
        match kind_of(&file.blocks).or(is_named.then_some(Kind::Lines)) {
            Some(Kind::Summary) => zipnum::with_shards(file).map(Some).map_err(failed),
            // A file of lines is read from start to end, which on a server calls for large requests.
            Some(Kind::Lines) if input.is_remote() => input.open().map(file_of).map(Some).map_err(failed),
            kind => Ok(kind.map(|_| file)),
        }
    }
}

/// Says what is wrong with an index that was saved as UTF-16 or with CR line endings, and so cannot be searched.
fn wrongly_saved(blocks: &Blocks, is_named: bool) -> Option<&'static str> {
    let mut start = Vec::new();
    let _ = blocks.each_line(&mut |number, line| {
        start.extend(line.iter().take(SAMPLED_BYTES));
        Ok(number < LINES_TRIED && start.len() < SAMPLED_BYTES)
    });
    // An index is ASCII, so in UTF-16 every other byte is zero.
    let is_utf16 = start.iter().filter(|&&byte| byte == 0).count() * 3 > start.len();
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let has_cr_alone = first_line.trim_ascii().contains(&b'\r') && !start.trim_ascii().contains(&b'\n');
    let cause = match (is_utf16, has_cr_alone) {
        (true, _) => "is UTF-16",
        (false, true) => "ends its lines with CR alone",
        (false, false) => return None,
    };
    start.retain(|byte| byte.is_ascii() && *byte != 0);
    start.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    ((is_named && !start.is_empty()) || kind_of(&Blocks::Text(Arc::new(start))).is_some()).then_some(cause)
}

fn kind_of(blocks: &Blocks) -> Option<Kind> {
    let mut kind = None;
    // A read error is ignored, since it only means that the file is not recognised.
    let _ = blocks.each_line(&mut |number, line| {
        let line = cdx::trim(line);
        let has_key = cdx::key_and_time(line).is_some();
        if (has_key && Block::parse(line).is_some()) || Block::shard_of_meta(line).is_some() {
            kind = Some(Kind::Summary);
        } else if Columns::of(line).is_some() || (has_key && Columns::default().parse(line).is_ok()) {
            kind = Some(Kind::Lines);
        }
        Ok(kind.is_none() && number < LINES_TRIED)
    });
    kind
}

//! Writing a sorted index of a source's captures.

mod lines;
pub(crate) mod wget;
pub(crate) mod zipnum;

pub use lines::{index_line, post_index_line, push_ascii_object, push_words, write_index_lines};

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use warcstore_common::{Sorter, choice_named, output_failed};
use warcstore_format::{Error, Problem, Result};
use warcstore_input::output::{OutputFolder, write_output};
use warcstore_query::{Capture, Field, Query, Source};

use zipnum::ZipNum;

pub(crate) const CDX_HEADER: &[u8] = b" CDX N b a m s k r M S V g\n";

/// A kind of index file. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IndexFormat {
    /// A key, a timestamp and a JSON object on each line.
    Cdxj,
    /// CDX with 11 fields.
    Cdx,
    /// A folder with CDXJ in gzipped blocks, and a summary of the blocks.
    ZipNum,
}

impl IndexFormat {
    /// The format that a file's name asks for: CDX if it ends in `.cdx`, compressed or not, and otherwise CDXJ.
    pub fn of_path(path: &Path) -> IndexFormat {
        let is_compressed = warcstore_common::Compression::of(path).is_some();
        let plain = if is_compressed { path.with_extension("") } else { path.to_owned() };
        if plain.extension().is_some_and(|end| end.eq_ignore_ascii_case("cdx")) {
            IndexFormat::Cdx
        } else {
            IndexFormat::Cdxj
        }
    }
}

impl FromStr for IndexFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<IndexFormat> {
        use IndexFormat::*;
        let choices = [("cdxj", Cdxj), ("cdx", Cdx), ("zipnum", ZipNum)];
        choice_named("index format", name, &choices)
    }
}

/// Writes an index whose lines are in byte order, as replay tools need them.
#[must_use]
pub struct Index {
    format: IndexFormat,
    overwrites: bool,
    has_post_keys: bool,
}

/// What went into an index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexReport {
    /// The captures that it lists.
    pub captures: u64,
    /// The files with captures that were left out, because no offset can address them.
    pub problems: Vec<Problem>,
}

impl Index {
    /// An index in this format.
    pub fn new(format: IndexFormat) -> Index {
        Index { format, overwrites: false, has_post_keys: false }
    }

    /// Keys the answers to POST and other such requests by their method and body too, as pywb does.
    pub fn post_keys(self, has_post_keys: bool) -> Index {
        Index { has_post_keys, ..self }
    }

    /// Allows an earlier output to be replaced.
    pub fn overwrite(self, overwrites: bool) -> Index {
        Index { overwrites, ..self }
    }

    /// Indexes all of a source, which as a rule is [`Source::open_archives`]. The output appears when complete.
    pub fn run(&self, source: &Source, output: impl AsRef<Path>) -> Result<IndexReport> {
        let output = output.as_ref();
        source.check_output(output)?;
        let failed = |error| Error::io(output.display(), error);
        if self.format == IndexFormat::ZipNum {
            let staged = OutputFolder::create(output, self.overwrites, zipnum::SUMMARY, &zipnum::is_part)?;
            let mut cluster = ZipNum::create(&staged.draft()).map_err(failed)?;
            let report =
                self.lines(source, IndexFormat::Cdxj, &mut |line| cluster.add(line).map_err(failed))?;
            cluster.finish().map_err(failed)?;
            return staged.publish().map(|()| report);
        }
        write_output(output, self.overwrites, |file| self.write_lines(source, file, &failed))
    }

    /// Writes to a stream, unless the format is ZipNum.
    pub fn write_to(&self, source: &Source, output: &mut dyn Write) -> Result<IndexReport> {
        if self.format == IndexFormat::ZipNum {
            return Err(Error::InvalidArgument("zipnum cannot be streamed: name an output".to_owned()));
        }
        self.write_lines(source, output, &output_failed)
    }

    fn write_lines(
        &self,
        source: &Source,
        output: &mut dyn Write,
        failed: &dyn Fn(io::Error) -> Error,
    ) -> Result<IndexReport> {
        let format = if self.format == IndexFormat::Cdx { IndexFormat::Cdx } else { IndexFormat::Cdxj };
        output.write_all(if format == IndexFormat::Cdx { CDX_HEADER } else { b"" }).map_err(failed)?;
        let report = self.lines(source, format, &mut |line| output.write_all(line).map_err(failed))?;
        output.flush().map(|()| report).map_err(failed)
    }

    fn lines(&self, source: &Source, format: IndexFormat, write: WriteLine<'_>) -> Result<IndexReport> {
        if !self.has_post_keys {
            return sorted_lines(source, |capture| index_line(capture, format, None), write);
        }
        // These keys are in another order than the captures.
        let mut lines = Sorter::default();
        let report = each_addressable(source, &Query::all().prefetch([Field::Method]), |capture| {
            lines.push(post_index_line(capture, format)?).map_err(Error::temporary)
        })?;
        lines
            .finish()
            .map_err(Error::temporary)?
            .try_for_each(|line| write(&line.map_err(Error::temporary)?))?;
        Ok(report)
    }
}

type WriteLine<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub(crate) fn sorted_lines(
    source: &Source,
    line_of: impl Fn(&Capture) -> Vec<u8>,
    write: WriteLine<'_>,
) -> Result<IndexReport> {
    // Captures come in order of key and time, so only the lines of one second are left to sort.
    let mut second = (String::new(), 0);
    let mut lines = Vec::<Vec<u8>>::new();
    let mut flush = |lines: &mut Vec<Vec<u8>>| {
        lines.sort();
        lines.drain(..).try_for_each(|line| write(&line))
    };
    let report = each_addressable(source, &Query::all(), |capture| {
        if (capture.urlkey(), capture.time().unix_seconds()) != (&second.0, second.1) {
            flush(&mut lines)?;
            second = (capture.urlkey().to_owned(), capture.time().unix_seconds());
        }
        lines.push(line_of(capture));
        Ok(())
    })?;
    flush(&mut lines).map(|()| report)
}

fn each_addressable(
    source: &Source,
    query: &Query,
    mut visit: impl FnMut(&Capture) -> Result<()>,
) -> Result<IndexReport> {
    let (mut captures, mut left_out) = (0, BTreeMap::<String, u64>::new());
    // An index lists records, so that each archive can be read through it.
    for capture in source.query(&query.clone().every_copy())? {
        let capture = capture?;
        if capture.is_addressable() {
            visit(&capture)?;
            captures += 1;
        } else {
            *left_out.entry(capture.filename().to_owned()).or_default() += 1;
        }
    }
    let problem = |(file, count): (String, u64)| {
        let reason = format!(
            "{count} of its captures are compressed together, so no offset can address them and they are left out; \
             ingest the file, or index a copy made by `warcstore export FILE --format warc -o COPY.warc.gz`"
        );
        Problem::new(file, None, reason)
    };
    Ok(IndexReport { captures, problems: left_out.into_iter().map(problem).collect() })
}

//! Detecting the compression and the record syntax of a file, or of an entry of a WACZ.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::decoded::Decoded;
use super::plain;
use crate::framing::{Codec, Dictionary, Framing};
use crate::head::{Dialect, starts_warc_record};
use crate::window::{FileWindow, ReadAt, Window};

/// A byte range of a file with one compression and one record syntax.
pub(super) struct Region {
    pub range: Range<u64>,
    pub codec: Codec,
    pub dialect: Dialect,
    pub kind: RegionKind,
}

pub(super) enum RegionKind {
    /// WARC or ARC records that can be read where they are.
    Records,
    /// The lines of a log.
    Log(LogKind),
    /// Bytes that hold no records: the parts of a ZIP file around its archives.
    Wrapping,
    /// A deflated ZIP entry, which lies within `depth` ZIP files.
    Deflated { crc: u32, name: String, depth: u8 },
    /// A ZIP entry or a log that cannot be read, for the reason given.
    Unreadable(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LogKind {
    Crawl,
    /// It repeats lines of a crawl log, each with a stack trace. They are kept, but give no fetches.
    Errors,
}

/// A name's last extension, ignoring those that only mark compression or an unfinished file.
fn telling_extension(name: &str) -> Option<String> {
    let passing = ["gz", "zst", "zstd", "open", "tmp", "part", "invalid"];
    let name = name.to_ascii_lowercase();
    name.split_once('.')?.1.rsplit('.').find(|extension| !passing.contains(extension)).map(str::to_owned)
}

/// Whether a name is that of a WARC, ARC or WACZ file.
pub fn is_archive_name(name: &str) -> bool {
    telling_extension(name)
        .is_some_and(|extension| ["warc", "arc", "wacz", "wat", "wet"].contains(&&*extension))
}

/// Whether a file starts as a ZIP does.
pub fn is_zip(source: &dyn ReadAt) -> io::Result<bool> {
    Ok(FileWindow::new(source, 4).at(0, 4)? == b"PK\x03\x04")
}

impl Region {
    /// A region that is taken to hold WARC records, without a look at its bytes.
    pub fn warc(range: Range<u64>, framing: Framing) -> Region {
        let codec = Codec { framing, dictionary: None };
        Region { range, codec, dialect: Dialect::Warc, kind: RegionKind::Records }
    }

    pub fn moved_by(self, distance: u64) -> Region {
        Region { range: self.range.start + distance..self.range.end + distance, ..self }
    }

    pub fn opaque(range: Range<u64>, kind: RegionKind) -> Region {
        Region { kind, ..Region::warc(range, Framing::Plain) }
    }

    pub fn recognise(
        source: &dyn ReadAt,
        range: Range<u64>,
        name: &str,
        dictionary: Option<Arc<Dictionary>>,
    ) -> io::Result<Option<Region>> {
        let mut window = FileWindow::new(source, range.end);
        let start = window.skip_while(range.start, plain::is_padding)?;
        let mut codec = Codec { framing: Framing::of(window.at(start, 8)?), dictionary };
        let found = match codec.framing {
            Framing::Plain => first_dialect(&mut window, start)?,
            _ => first_dialect(&mut Decoded::new(source, start..range.end, &codec), 0)?,
        };
        if let Some(dialect) = found {
            return Ok(Some(Region { range, codec, dialect, kind: RegionKind::Records }));
        }
        let name = name.to_ascii_lowercase();
        codec.framing = match codec.framing {
            Framing::Plain if name.contains(".gz") => Framing::Gzip,
            Framing::Plain if name.contains(".zst") => Framing::Zstd,
            framing => framing,
        };
        let dialect =
            if telling_extension(&name).as_deref() == Some("arc") { Dialect::Arc } else { Dialect::Warc };
        Ok(is_archive_name(&name).then_some(Region { range, codec, dialect, kind: RegionKind::Records }))
    }

    pub fn is_deflated(&self) -> bool {
        matches!(self.kind, RegionKind::Deflated { .. })
    }

    pub fn entry_name(&self) -> &str {
        if let RegionKind::Deflated { name, .. } = &self.kind { name } else { "" }
    }
}

fn first_dialect(window: &mut dyn Window, start: u64) -> io::Result<Option<Dialect>> {
    let start = window.skip_while(start, plain::is_padding)?;
    if starts_warc_record(window.at(start, 8)?) {
        return Ok(Some(Dialect::Warc));
    }
    Ok(plain::head_at(window, start)?.ok().map(|head| head.dialect))
}

//! Finding the archives inside a WACZ file, which is a ZIP.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use flate2::CrcReader;
use flate2::read::{DeflateDecoder, GzDecoder};
use zip::CompressionMethod;

use super::region::{Region, RegionKind, is_archive_name, is_zip};
use super::{Content, Shared};
use crate::framing::Framing;
use crate::window::{RangeReader, ReadAt, Slice, is_read_failure};

/// Whether the entry at this path of a WACZ is read as an archive.
pub fn is_archive_entry(path: &str) -> bool {
    path.starts_with("archive/") || (is_archive_name(path) && !path.starts_with("__MACOSX/"))
}

/// How deeply ZIP files may be nested. There must be a limit, because a ZIP can be made to contain itself.
pub const MAX_ZIP_DEPTH: u8 = 4;

/// The regions of the entries that are archives, in file order, or why the ZIP cannot be read. `depth` is the
/// number of ZIP files around this one.
pub(super) fn archive_regions(
    source: &Arc<dyn ReadAt>,
    depth: u8,
) -> io::Result<Result<Vec<Region>, String>> {
    let reader = BufReader::new(RangeReader::new(Arc::clone(source), 0..source.size()));
    let unreadable = |error| match error {
        zip::result::ZipError::Io(error) if is_read_failure(&error) => Err(error),
        error => Ok(Err(format!("the ZIP directory is unreadable ({error})"))),
    };
    let mut zip = match zip::ZipArchive::new(reader) {
        Ok(zip) => zip,
        Err(error) => return unreadable(error),
    };
    let is_package = zip.index_for_name("datapackage.json").is_some();
    let mut regions = Vec::new();
    let mut nested = Vec::new();
    for index in 0..zip.len() {
        let entry = match zip.by_index_raw(index) {
            Ok(entry) => entry,
            Err(error) => return unreadable(error),
        };
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let Some(start) = entry.data_start().filter(|_| entry.size() > 0) else { continue };
        let range = start..start.saturating_add(entry.compressed_size()).min(source.size());
        let method = entry.compression();
        if !(is_archive_entry(&name) || (is_package && starts_like_an_archive(source, &range, method))) {
            continue;
        }
        let inner = Slice::of(source, range.clone());
        let refused = |reason: &str| {
            let kind = RegionKind::Unreadable(format!("the ZIP entry {name} {reason}"));
            Some(Region::opaque(range.clone(), kind))
        };
        let unsupported = "is encrypted, or not stored or deflated";
        regions.extend(match method {
            _ if entry.encrypted() => refused(unsupported),
            _ if depth >= MAX_ZIP_DEPTH => {
                refused(&format!("lies within more than {MAX_ZIP_DEPTH} ZIP files"))
            }
            CompressionMethod::STORE if is_zip(&*inner)? => {
                let found = nested_regions(&inner, depth + 1)?;
                nested.extend(found.into_iter().map(|region| region.moved_by(start)));
                None
            }
            CompressionMethod::STORE => Region::recognise(&**source, range, &name, None)?,
            CompressionMethod::DEFLATE => {
                let kind = RegionKind::Deflated { crc: entry.crc32(), name, depth: depth + 1 };
                Some(Region::opaque(range, kind))
            }
            _ => refused(unsupported),
        });
    }
    regions.append(&mut nested);
    regions.retain(|region| !region.range.is_empty());
    regions.sort_by_key(|region| region.range.start);
    if regions.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
        return Ok(Err("the ZIP entries overlap".to_owned()));
    }
    Ok(Ok(regions))
}

/// The archives in a nested ZIP. If its directory is unreadable, the whole ZIP is scanned for gzip members.
pub(super) fn nested_regions(source: &Arc<dyn ReadAt>, depth: u8) -> io::Result<Vec<Region>> {
    let found = archive_regions(source, depth)?;
    Ok(found.unwrap_or_else(|_| vec![Region::warc(0..source.size(), Framing::Gzip)]))
}

/// Whether an entry's first bytes are those of a WACZ or a WARC, whatever its name.
fn starts_like_an_archive(source: &Arc<dyn ReadAt>, range: &Range<u64>, method: CompressionMethod) -> bool {
    let read_start = |stream: &mut dyn Read| {
        let mut start = Vec::new();
        // A read error only leaves `start` short, and then it matches no magic number.
        let _ = stream.take(1024).read_to_end(&mut start);
        start
    };
    let mut raw = RangeReader::new(Arc::clone(source), range.clone());
    let start = if method == CompressionMethod::DEFLATE {
        read_start(&mut DeflateDecoder::new(raw))
    } else {
        read_start(&mut raw)
    };
    start.starts_with(b"PK\x03\x04")
        || start.starts_with(b"WARC/")
        || read_start(&mut GzDecoder::new(&start[..])).starts_with(b"WARC/")
}

pub(super) fn inflate(source: &Arc<dyn ReadAt>, region: &Region) -> impl Read + use<> {
    DeflateDecoder::new(RangeReader::new(Arc::clone(source), region.range.clone()))
}

/// Checks the CRC of a deflated entry, which must happen before any of its records is used.
pub(super) fn check_deflated(source: &Arc<dyn ReadAt>, region: &Region, crc: u32) -> io::Result<Content> {
    let mut reader = CrcReader::new(inflate(source, region));
    match io::copy(&mut reader, &mut io::sink()) {
        Ok(verified) if reader.crc().sum() == crc => Ok(Content::Shared(Shared { damage: None, verified })),
        Err(error) if is_read_failure(&error) => Err(error),
        _ => Ok(Content::damage(format!("the ZIP entry {} is corrupt", region.entry_name()), false)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct FailingServer;

    impl ReadAt for FailingServer {
        fn size(&self) -> u64 {
            1000
        }

        fn read_exact_at(&self, _: &mut [u8], _: u64) -> io::Result<()> {
            Err(crate::Error::remote("http://example.org/a.wacz", "it answers 503").into())
        }
    }

    #[test]
    fn a_failed_read_is_not_taken_for_damage() {
        let source: Arc<dyn ReadAt> = Arc::new(FailingServer);
        let entry = Region::opaque(0..1000, RegionKind::Unreadable(String::new()));
        assert!(archive_regions(&source, 0).is_err());
        assert!(check_deflated(&source, &entry, 0).is_err());
    }
}

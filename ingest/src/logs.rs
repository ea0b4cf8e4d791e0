//! Finding the crawl logs that lie inside records. Each becomes a file of its own in the store.

use std::io;
use std::sync::Arc;

use warcstore_format::scan::Archive;
use warcstore_format::{Error, LocalFile, Record, Result};
use warcstore_input::Input;
use warcstore_store::{FileRecord, Layout, Location, PieceKind, Store};

const SAMPLE_BYTES: usize = 64 << 10;

const BEFORE_PLACE: &str = " (the record at ";

/// If a log with this origin was copied out of a record, the origin of that record's archive, and its place there.
pub fn record_in_origin(origin: &str) -> Option<(&str, &str)> {
    origin.strip_suffix(')')?.rsplit_once(BEFORE_PLACE)
}

/// The logs in the records of a file that no earlier run has searched.
pub(crate) fn logs_within(store: Store, file: FileRecord) -> impl Iterator<Item = Result<Input>> {
    store.pieces(file.id, file.searched_for_logs).filter_map(move |piece| {
        let (location, layout) = match piece {
            Ok(piece) => piece,
            Err(error) => return Some(Err(error)),
        };
        let may_hold_log = match &layout.kind {
            PieceKind::Capture(urlkey, _) => urlkey.contains("log"),
            kind => *kind == PieceKind::Record(None),
        };
        let log = may_hold_log.then(|| log_in(&store, &file, location, &layout))?;
        log.map_err(|error| Error::io(&file.input.origin, error)).transpose()
    })
}

fn log_in(
    store: &Store,
    file: &FileRecord,
    location: Location,
    layout: &Layout,
) -> io::Result<Option<Input>> {
    let record = Record::read(store.record(location, layout)?)?;
    // A log that came by HTTP was found on the web, and is no log of this crawl.
    if record.http.is_some() {
        return Ok(None);
    }
    let (start, block) = record.into_block().sample(SAMPLE_BYTES)?;
    if Archive::open_log(Arc::new(start.to_vec()))?.is_none() {
        return Ok(None);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut block.into_stream(), &mut copy)?;
    let offset = location.place.shown();
    let ending = if start.starts_with(b"\x1f\x8b") { ".gz" } else { "" };
    let name = format!("{}-{offset}.log{ending}", file.input.name.replace('.', "-"));
    let origin = format!("{}{BEFORE_PLACE}{})", file.input.origin, location.place);
    Ok(Some(Input::of_bytes(origin, name, Arc::new(LocalFile::new(copy)?))))
}

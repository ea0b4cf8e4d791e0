//! Lists of paths, such as Common Crawl's `warc.paths.gz`.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use warcstore_format::{Codec, Error, Framing, Problem, RangeReader, Result};

use crate::Input;
use crate::place::{Place, is_remote, stays_inside};

const MAX_LINE_BYTES: u64 = 64 << 10;

pub(crate) fn is_list(place: &Place) -> bool {
    place.name().trim_end_matches(".gz").ends_with(".paths")
}

pub(crate) fn read(list: &Place) -> Result<Vec<Place>> {
    let failed = |error| Error::io(list.shown(), error);
    let source = Input::new(list.clone(), false).open().map_err(failed)?.source;
    let mut magic = Vec::new();
    RangeReader::new(source.clone(), 0..8).read_to_end(&mut magic).map_err(failed)?;
    let codec = Codec { framing: Framing::of(&magic), dictionary: None };
    let mut lines =
        BufReader::new(codec.decode_stream(Box::new(RangeReader::new(source, 0..u64::MAX))).map_err(failed)?);
    let (folders, mut places, mut line) = (list.segments(), Vec::new(), String::new());
    // All paths start from one place, which the first shows.
    let mut up = None;
    for number in 1.. {
        line.clear();
        if (&mut lines).take(MAX_LINE_BYTES).read_line(&mut line).map_err(failed)? == 0 {
            break;
        }
        let path = line.trim_start_matches('\u{feff}').trim();
        let is_local_list = matches!(list, Place::Local(_));
        places.push(match path {
            _ if path.is_empty() || path.starts_with('#') => continue,
            // A list on a server may not send us to this machine's files, nor to other servers.
            _ if is_local_list && is_remote(Path::new(path)) => Place::of(Path::new(path))?,
            _ if is_local_list || (stays_inside(path) && !is_remote(Path::new(path))) => list.join(*up.get_or_insert_with(|| levels_up(&folders, path)), path),
            _ => {
                let reason = format!("line {number}: a list on a server may hold only paths below its root; use a local copy of it");
                return Err(Error::Damaged(Problem::new(list.shown(), None, reason)));
            }
        });
    }
    Ok(places)
}

/// Common Crawl's paths start at the root of the bucket, and so repeat the folders that the list is in.
fn levels_up(list: &[String], path: &str) -> usize {
    let folders = &list[..list.len().saturating_sub(1)];
    let repeats = |count: &usize| path.split('/').take(*count).eq(&folders[folders.len() - count..]);
    1 + (1..=folders.len()).rev().find(repeats).unwrap_or(0)
}

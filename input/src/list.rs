//! Lists of paths, such as Common Crawl's `warc.paths.gz`.

use std::path::Path;

use warcstore_common::is_remote;
use warcstore_format::Result;
use warcstore_format::lines::without_comment;
use warcstore_format::scan::is_archive_name;

use crate::Input;
use crate::path::{InputPath, stays_inside};

/// A signed URL can be several times as long as any path.
const MAX_PATH_BYTES: usize = 16 << 10;

pub(crate) fn read(list: &InputPath) -> Result<Vec<InputPath>> {
    let file = Input::new(list.clone(), false).text(encoding_rs::UTF_8)?;
    let is_local_list = matches!(list, InputPath::Local(_));
    let folders = list.segments();
    let mut places = Vec::new();
    // All paths are relative to one folder. How far above the list it lies is worked out from the first path.
    let mut up = None;
    for line in file.lines() {
        let line = line?;
        let path = path_in(line.text);
        if path.len() > MAX_PATH_BYTES {
            return Err(
                file.fault_in(line.number, "it is too long for a path; put each on a line of its own")
            );
        }
        let is_url = is_remote(Path::new(path));
        if is_local_list && is_url {
            places.push(InputPath::of(Path::new(path))?);
        } else if is_local_list || (stays_inside(path) && !is_url) {
            places.push(list.join(*up.get_or_insert_with(|| levels_up(&folders, path)), path));
        } else {
            // A list on a server may not send us to this machine's files, nor to other servers.
            let reason = "a list on a server may hold only paths below its root; use a local copy of it";
            return Err(file.fault_in(line.number, reason));
        }
    }
    Ok(places)
}

/// The path in a line of a list, without quotes or a comment. A name such as `crawl #2.warc.gz` has no comment.
pub fn path_in(line: &str) -> &str {
    let before_comment = without_comment(line).trim_matches('"');
    let whole = line.trim_matches('"');
    if is_archive_name(whole) && !is_archive_name(before_comment) { whole } else { before_comment }
}

/// How many levels above the list file its paths start. Usually 1, but Common Crawl's paths start at the root of
/// the bucket, which shows in that they repeat the folders that the list is in.
fn levels_up(list: &[String], path: &str) -> usize {
    let folders = &list[..list.len().saturating_sub(1)];
    let repeats = |count: &usize| path.split('/').take(*count).eq(&folders[folders.len() - count..]);
    1 + (1..=folders.len()).rev().find(repeats).unwrap_or(0)
}

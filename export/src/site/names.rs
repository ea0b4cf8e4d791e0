//! The paths of a site's files, which have to work on any disk: they are short, have only letters, digits and a few signs, and
//! differ in more than their case.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

const NAME_BYTES: usize = 60;
/// With these, a whole path leaves room for the folder's own within the 260 characters of Windows.
const FOLDERS_BYTES: usize = 120;
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];
/// The extensions that a file of an unknown type may keep. With any other, a browser or a server might run it.
#[rustfmt::skip]
const HARMLESS: [&str; 36] = [
    "7z", "avi", "bz2", "doc", "docx", "eot", "epub", "flv", "gz", "ics", "mov", "mp3", "mpg", "odp", "ods", "odt", "ogg", "ogv", "otf", "ppt",
    "pptx", "ps", "rar", "rtf", "swf", "tar", "tgz", "ttf", "txt", "wav", "wmv", "woff", "woff2", "xls", "xlsx", "zip",
];

/// The paths that have been given out.
#[derive(Default)]
pub(super) struct Names(HashSet<u64>);

/// One part of a path. It has no dot, so a folder never has the name of a file.
fn plain(text: &str) -> String {
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    let name: String = decoded
        .chars()
        .map(|letter| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' })
        .collect();
    let name = &name[..name.floor_char_boundary(NAME_BYTES)];
    let is_device =
        DEVICES.contains(&name.to_ascii_lowercase().trim_end_matches(|letter: char| letter.is_numeric()));
    if is_device || name.is_empty() { format!("{name}_") } else { name.to_owned() }
}

impl Names {
    /// A new path for a URL. `extensions` are those of its type, if that is known.
    pub fn take(&mut self, url: &Url, extensions: Option<&[&str]>) -> String {
        let host = url.host_str().unwrap_or_default();
        let labels: Vec<String> = host.strip_prefix("www.").unwrap_or(host).split('.').map(plain).collect();
        let mut folder = labels.join(".");
        folder.truncate(folder.floor_char_boundary(NAME_BYTES));
        folder.extend(url.port().map(|port| format!("_{port}")));
        if folder.ends_with(".html") || folder.ends_with('.') {
            folder.push('_');
        }
        let (above, last) = url.path().rsplit_once('/').unwrap_or_default();
        // Folders are in lower case, since some disks would join those that differ only in case.
        for name in above.split('/').filter(|name| !name.is_empty()).map(|name| plain(name).to_lowercase()) {
            if folder.len() + name.len() < FOLDERS_BYTES {
                folder += &format!("/{name}");
            }
        }
        let (stem, own) = last
            .rsplit_once('.')
            .map_or((last, String::new()), |(stem, own)| (stem, own.to_ascii_lowercase()));
        let fitting = extensions.unwrap_or(&HARMLESS);
        let keeps_own = fitting.contains(&&*own);
        let extension = if keeps_own { &own } else { extensions.map_or("bin", |known| known[0]) };
        let mut name = if last.is_empty() {
            "index"
        } else if keeps_own {
            stem
        } else {
            last
        }
        .to_owned();
        name.extend(url.query().map(|query| format!("_{query}")));
        let start = format!("{folder}/{}", plain(&name));
        // A counter would take ever more tries where thousands of long URLs start alike.
        let mut tag = xxh3_64(url.as_str().as_bytes());
        let mut path = format!("{start}.{extension}");
        while !self.0.insert(xxh3_64(path.to_uppercase().to_lowercase().as_bytes())) {
            path = format!("{start}~{:06x}.{extension}", tag & 0xff_ffff);
            tag = tag.wrapping_add(1);
        }
        path
    }
}

//! Reading the Internet Archive's DAT files, by their published description.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use warcstore_format::limits::MAX_HEAD_BYTES;
use warcstore_format::text::header_text;
use warcstore_format::{Codec, Data, Framing, Place, RangeReader, ReadAt, with_scheme};
use warcstore_input::Input;

use super::Gathered;
use super::description::{Description, links_in, page_of, tag};

const ENTRY_TYPE: &str = "alexa/dat";
/// An entry's links are read up to this size.
const MAX_TAG_BYTES: usize = 8 << 20;

/// An entry that is being read.
struct Entry {
    description: Description,
    status: Option<String>,
    mime: Option<String>,
    target: Option<String>,
    tags: String,
    offset: u64,
}

impl Entry {
    /// The entry that a line such as `URL IP DATE alexa/dat LENGTH` opens.
    fn opened_by(line: &str, offset: u64) -> Option<Entry> {
        let [_, ENTRY_TYPE, date, _, url] = line.rsplitn(5, ' ').collect::<Vec<_>>()[..] else { return None };
        let description =
            Description { url: url.to_owned(), date: date.to_owned(), ..Description::default() };
        Some(Entry { description, status: None, mime: None, target: None, tags: String::new(), offset })
    }

    fn add(&mut self, letter: &str, value: &str, archive: &str) {
        let absolute = || header_text(&with_scheme(value.as_bytes())).into_owned();
        let (element, attribute) = match letter {
            "l" => ("a", "href"),
            "x" => ("link", "href"),
            "i" => ("img", "src"),
            "f" => ("frame", "src"),
            "y" => ("embed", "src"),
            "z" => ("script", "src"),
            "s" => return self.status = Some(value.to_owned()),
            "m" => return self.mime = Some(value.to_owned()),
            "r" => return self.target = Some(absolute()),
            "t" => return drop(self.description.fields.insert("title".to_owned(), value.into())),
            "V" => {
                return self.description.place =
                    value.parse().ok().map(|offset| (archive.to_owned(), offset));
            }
            _ => return,
        };
        if self.tags.len() < MAX_TAG_BYTES {
            self.tags += &tag(element, [(attribute, &*absolute())], "");
        }
    }

    fn finish(self) -> io::Result<Description> {
        let Entry { mut description, status, mime, target, tags, .. } = self;
        if !tags.is_empty() || mime.as_deref() == Some("text/html") {
            description
                .fields
                .insert("links".to_owned(), links_in(page_of(&tags).as_ref(), &description.url));
        }
        description.head.push("WARC-Type: response".to_owned());
        description.http.extend(status.iter().map(|status| format!("HTTP/1.1 {status}")));
        let headers = if status.is_some() { &mut description.http } else { &mut description.head };
        headers.extend(mime.map(|mime| format!("Content-Type: {mime}")));
        headers.extend(target.map(|target| format!("Location: {target}")));
        description.check()
    }
}

/// Reads a file if it is a DAT, and says whether it was.
pub(super) fn read(file: &Input, source: &Arc<dyn ReadAt>, into: &mut Gathered) -> io::Result<bool> {
    let (magic, raw) =
        Data::Streamed(Box::new(RangeReader::new(Arc::clone(source), 0..u64::MAX))).sample(8)?;
    let codec = Codec { framing: Framing::of(&magic), dictionary: None };
    let mut text = BufReader::new(codec.decode(Data::Streamed(raw.into_stream()))?.into_stream());
    // Offsets are those of the compressed ARC file that has the same name.
    let archive = format!("{}.arc.gz", file.name.rsplit_once(".dat").map_or(&*file.name, |(stem, _)| stem));
    let mut entry = None::<Entry>;
    let mut offset = 0;
    let mut line = Vec::new();
    let mut is_dat = false;
    // A few lines of a version block may come first.
    while is_dat || offset < 4096 {
        line.clear();
        let length = match (&mut text).take(MAX_HEAD_BYTES as u64).read_until(b'\n', &mut line) {
            Ok(length) => length,
            Err(error) => {
                is_dat.then(|| {
                    into.problem(file, Some(Place::at(offset)), format!("the rest cannot be read: {error}"))
                });
                break;
            }
        };
        let content = header_text(line.trim_ascii_end());
        let opened = Entry::opened_by(&content, offset).filter(|_| line.get(1) != Some(&b' '));
        if opened.is_some() || length == 0 {
            is_dat |= length > 0;
            let ended = std::mem::replace(&mut entry, opened)
                .filter(|ended| !ended.description.url.starts_with("filedesc:"));
            match ended.map(|ended| (ended.offset, ended.finish())) {
                Some((_, Ok(description))) => into.add(&description)?,
                Some((start, Err(reason))) => into.problem(file, Some(Place::at(start)), reason),
                None => {}
            }
        } else if let Some((entry, (letter, value))) = entry.as_mut().zip(content.split_once(' ')) {
            entry.add(letter, value.trim(), &archive);
        }
        if length == 0 {
            break;
        }
        offset += length as u64;
    }
    Ok(is_dat)
}

//! The text of PDF and office files.

mod compound;
mod epub;
mod pdf;
mod rtf;
mod zipped;

use serde::{Deserialize, Serialize};

use crate::html::{as_shown, lines_as_shown};
use crate::sniff::says_nothing;

const MAX_TEXT_BYTES: usize = 32 << 20;
/// The start of a body, which tells whether it is a document.
pub const START_BYTES: usize = 1024;

/// Words in what servers call documents. Some kinds are here only so that they are counted as unread.
#[rustfmt::skip]
const MIME_WORDS: [&str; 25] = [
    "pdf", "officedocument", "opendocument", "msword", "ms-word", "excel", "powerpoint", "rtf", "epub", "vnd.sun.xml",
    "stardivision", "wordperfect", "ms-works", "mswrite", "mspublisher", "visio", "onenote", "xps", "postscript", "djvu",
    "mobipocket", "amazon.ebook", "vnd.apple.pages", "vnd.apple.keynote", "vnd.apple.numbers",
];

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Pdf,
    Zip,
    /// Microsoft's from before 2007. Encrypted files of the later formats are in one too.
    Compound,
    Rtf,
    /// A kind of document for which we have no reader.
    Unknown,
}

impl Container {
    /// What a body starts as.
    fn starting(body: &[u8]) -> Option<Container> {
        let text = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body).trim_ascii_start();
        // PostScript, WordPerfect, DjVu, Word for DOS or Write, and Word 2.
        let unknown = [&b"%!PS"[..], b"\xffWPC", b"AT&TFORM", b"\x31\xbe\0\0\0\xab", b"\xdb\xa5\x2d\0"];
        Some(match body {
            [b'P', b'K', 3, 4, ..] => Container::Zip,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Container::Compound,
            _ if text.starts_with(b"%PDF-") => Container::Pdf,
            _ if text.starts_with(br"{\rtf") => Container::Rtf,
            _ if unknown.iter().any(|start| body.starts_with(start)) => Container::Unknown,
            _ if body.get(60..68) == Some(b"BOOKMOBI") => Container::Unknown,
            _ => return None,
        })
    }

    /// The same for a body that is not meant as text. Viewers open a PDF that has other bytes before it.
    fn of(body: &[u8]) -> Option<Container> {
        let has_pdf = || body.windows(5).take(START_BYTES).any(|start| start == b"%PDF-");
        Container::starting(body).or_else(|| has_pdf().then_some(Container::Pdf))
    }
}

/// Whether a body with this start is to be read as a document, whatever type it was served as.
pub fn starts_as_document(start: &[u8]) -> bool {
    Container::starting(start).is_some()
}

/// The text of a document.
#[derive(Serialize, Deserialize)]
pub struct OfficeText {
    /// The title among its properties.
    pub title: Option<String>,
    /// Its text, with a line for each line, paragraph or row.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    Broken,
    Encrypted,
    TooLarge,
    UnknownKind,
    /// Something else, such as a ZIP file of pictures.
    NoDocument,
}

/// Whether a MIME type is that of a document.
pub fn is_office(mime: Option<&str>) -> bool {
    mime.is_some_and(|mime| MIME_WORDS.iter().any(|word| mime.contains(word)))
}

/// Whether a body of this declared type may well be a document.
pub fn may_be_office(mime: Option<&str>) -> bool {
    is_office(mime)
        || says_nothing(mime)
        || mime.is_some_and(|mime| mime.ends_with("download") || mime.ends_with("octet-stream"))
}

/// This is a helper's work.
pub(crate) fn parse(body: &[u8]) -> Result<OfficeText, Failure> {
    let document = match Container::of(body) {
        Some(Container::Pdf) => pdf::read(body),
        Some(Container::Zip) => zipped::read(body),
        Some(Container::Compound) => compound::read(body),
        Some(Container::Rtf) => Ok(rtf::read(body)),
        Some(Container::Unknown) => Err(Failure::UnknownKind),
        None => Err(Failure::NoDocument),
    };
    document.and_then(OfficeText::tidied)
}

impl OfficeText {
    /// Reads a body that may be a document, with `parse_apart` for the work that [`parse`] does.
    pub(crate) fn read_with(
        body: &[u8],
        mime: Option<&str>,
        parse_apart: impl FnOnce() -> std::io::Result<Option<Result<OfficeText, Failure>>>,
    ) -> std::io::Result<Result<Option<OfficeText>, &'static str>> {
        let is_declared = is_office(mime) && !body.is_empty();
        let outcome =
            if Container::of(body).is_some() { parse_apart()? } else { Some(Err(Failure::NoDocument)) };
        Ok(match outcome {
            Some(Ok(OfficeText { text, .. })) if text.is_empty() => {
                Err("the document has no text; it may be a scan")
            }
            Some(Ok(document)) => Ok(Some(document)),
            Some(Err(Failure::NoDocument)) if !is_declared => Ok(None),
            Some(Err(Failure::NoDocument | Failure::Broken)) => {
                Err("the document is broken, of a kind that cannot be read, or not what its type says")
            }
            Some(Err(Failure::UnknownKind)) => Err("the document is of a kind that cannot be read"),
            Some(Err(Failure::Encrypted)) => Err("the document is encrypted"),
            Some(Err(Failure::TooLarge)) => Err("the document holds too much to read"),
            None => Err("the document is broken, or takes too much time or memory to read"),
        })
    }

    /// Treats white space as the text of a page does.
    fn tidied(self) -> Result<OfficeText, Failure> {
        if self.text.len() > MAX_TEXT_BYTES {
            return Err(Failure::TooLarge);
        }
        let title = self.title.map(|title| as_shown(&title)).filter(|title| !title.is_empty());
        Ok(OfficeText { title, text: lines_as_shown(&self.text) })
    }
}

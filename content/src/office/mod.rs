//! The text of PDF and office files. Their parsers have no limits, so each file is read in a process of its own.

mod pdf;
mod zipped;

use std::io;

use serde::{Deserialize, Serialize};
use warcstore_common::{Allowance, isolated};

use crate::html::{as_shown, lines_as_shown};
use crate::sniff::says_nothing;

/// R's reference manual, at 6.5 MB, takes a tenth of this.
pub(crate) const ALLOWANCE: Allowance = Allowance { seconds: 20, bytes: 1 << 30 };
const MAX_TEXT_BYTES: usize = 32 << 20;

/// What servers call these files. The older formats of Microsoft are here so that they are counted as unread.
const MIME_WORDS: [&str; 7] =
    ["pdf", "officedocument", "opendocument", "msword", "ms-word", "ms-excel", "powerpoint"];
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Both the older formats and encrypted files of the newer ones start so.
const COMPOUND_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

/// The text of a document.
#[derive(Serialize, Deserialize)]
pub struct OfficeText {
    /// The title among its properties.
    pub title: Option<String>,
    /// Its text, with a line for each line, paragraph or row.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
enum Failure {
    Broken,
    Encrypted,
    TooLarge,
    /// A ZIP file of some other kind.
    NoDocument,
}

/// Whether a MIME type is that of a PDF or an office file.
pub fn is_office(mime: Option<&str>) -> bool {
    mime.is_some_and(|mime| MIME_WORDS.iter().any(|word| mime.contains(word)))
}

/// Whether a body of this declared type is worth reading in case it is a document.
pub fn may_be_office(mime: Option<&str>) -> bool {
    is_office(mime)
        || says_nothing(mime)
        || mime.is_some_and(|mime| mime.ends_with("download") || mime.ends_with("octet-stream"))
}

impl OfficeText {
    /// Reads a body that may be a document. The outer error is the system's, if no process could be started.
    pub fn read(body: &[u8], mime: Option<&str>) -> io::Result<Result<Option<OfficeText>, &'static str>> {
        let is_pdf =
            body.windows(5).take(1024).any(|start| start == b"%PDF-") && !body.starts_with(ZIP_MAGIC);
        let is_declared = is_office(mime) && !body.is_empty();
        if is_declared && body.starts_with(COMPOUND_MAGIC) {
            return Ok(Err("the document is encrypted, or in a binary format from before 2007"));
        }
        let outcome = if is_pdf || body.starts_with(ZIP_MAGIC) {
            let read =
                || if is_pdf { pdf::read(body) } else { zipped::read(body) }.and_then(OfficeText::tidied);
            let answer = isolated(ALLOWANCE, || serde_json::to_vec(&read()).unwrap_or_default())?;
            answer.and_then(|answer| serde_json::from_slice(&answer).ok())
        } else {
            Some(Err(Failure::NoDocument))
        };
        Ok(match outcome {
            Some(Ok(OfficeText { text, .. })) if text.is_empty() => {
                Err("the document has no text; it may be a scan")
            }
            Some(Ok(document)) => Ok(Some(document)),
            Some(Err(Failure::NoDocument)) if !is_declared => Ok(None),
            Some(Err(Failure::NoDocument | Failure::Broken)) => {
                Err("the document is broken, or not what its type says")
            }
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

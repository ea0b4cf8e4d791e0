//! The text of Word, PowerPoint and Excel files from before 2007.

use std::borrow::Cow;
use std::io::Cursor;
use std::sync::LazyLock;

use calamine::{Data, Reader, Xls, XlsError};
use office_oxide::cfb::{CfbReader, parse_summary_information};
use office_oxide::doc::DocDocument;
use office_oxide::ppt::{PptDocument, TextType};
use regex::bytes::Regex;

use super::zipped::cell_text;
use super::{Failure, MAX_TEXT_BYTES, OfficeText};

fn failure_of(error: impl ToString) -> Failure {
    if error.to_string().to_lowercase().contains("encrypt") { Failure::Encrypted } else { Failure::Broken }
}

fn title_of(container: &mut CfbReader<Cursor<&[u8]>>) -> Option<String> {
    let title = parse_summary_information(&container.open_stream("\u{5}SummaryInformation").ok()?)?.title?;
    // The library gives each byte of a title in UTF-8 as a character of its own.
    let bytes: Option<Vec<u8>> = title.chars().map(|letter| u8::try_from(letter).ok()).collect();
    Some(bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(title))
}

/// Word keeps a word that has ruby within the instruction of a field, `EQ … \up 9(reading),word)`, and the library gives only what follows
/// an instruction. So the marks around the word are turned into the character that ends an instruction.
fn with_words_below_ruby(body: &[u8]) -> Cow<'_, [u8]> {
    const MARKED: &[u8] = b"${before}\x14\x00${word}\x14\x00${after}";
    // The text is in UTF-16, so each character is two bytes.
    static RUBY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let before = r"\\\x00u\x00p\x00(?:..){1,200}?\)\x00";
        let pattern =
            format!(r"(?s-u)(?<before>{before})[,;]\x00(?<word>(?:..){{1,100}}?)\)\x00(?<after>\x15\x00)");
        Regex::new(&pattern).ok()
    });
    RUBY.as_ref().map_or(body.into(), |ruby| ruby.replace_all(body, MARKED))
}

pub(super) fn read(body: &[u8]) -> Result<OfficeText, Failure> {
    let mut container = CfbReader::new(Cursor::new(body)).map_err(failure_of)?;
    let title = title_of(&mut container);
    if container.has_stream("EncryptedPackage") {
        Err(Failure::Encrypted)
    } else if container.has_stream("WordDocument") {
        let document =
            DocDocument::from_reader(Cursor::new(with_words_below_ruby(body))).map_err(failure_of)?;
        Ok(OfficeText { title, text: document.plain_text() })
    } else if container.has_stream("PowerPoint Document") {
        let slides = PptDocument::from_reader(Cursor::new(body)).map_err(failure_of)?;
        let notes = slides
            .slides
            .iter()
            .flat_map(|slide| &slide.text_runs)
            .filter(|run| run.text_type == TextType::Notes);
        Ok(OfficeText {
            title,
            text: notes.fold(slides.plain_text(), |text, note| {
                text + "\n" + &note.text.replace(['\r', '\u{b}'], "\n")
            }),
        })
    } else if container.has_stream("Workbook") || container.has_stream("Book") {
        Ok(OfficeText { title, text: cells_of(body)? })
    } else {
        Err(Failure::UnknownKind)
    }
}

/// The name and the cells of each sheet, with a line for each row.
fn cells_of(body: &[u8]) -> Result<String, Failure> {
    let mut workbook = Xls::new(Cursor::new(body)).map_err(|error| {
        if matches!(error, XlsError::Password) { Failure::Encrypted } else { Failure::Broken }
    })?;
    let mut text = String::new();
    for name in workbook.sheet_names() {
        text.extend(["\n", &name]);
        for row in workbook.worksheet_range(&name).unwrap_or_default().rows() {
            text.push('\n');
            for cell in row.iter().filter(|cell| **cell != Data::Empty) {
                text.extend([&cell_text(cell), " "]);
            }
            if text.len() > MAX_TEXT_BYTES {
                return Err(Failure::TooLarge);
            }
        }
    }
    Ok(text)
}

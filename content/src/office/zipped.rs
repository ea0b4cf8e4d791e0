//! The text of the documents that are ZIP files: Word, PowerPoint, Excel, OpenDocument and EPUB.

use std::io::{BufReader, Cursor, Read};

use calamine::{Data, Reader, Xlsx};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;
use zip::ZipArchive;

use super::{Failure, MAX_TEXT_BYTES, OfficeText, epub};

/// The most XML in one file, by the sizes that it declares.
const MAX_XML_BYTES: u64 = 512 << 20;

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Says of an element whether the characters within it are text, or `None` if that is as in its parent.
type HoldsText = fn(&[u8]) -> Option<bool>;

/// Office Open XML has its text in `t`, and a second copy of each text box for older programs. `rt` is ruby.
const IN_OFFICE_XML: HoldsText = |name| match name {
    b"t" => Some(true),
    b"Fallback" | b"rt" => Some(false),
    _ => None,
};
/// A chart keeps a copy of the cells that it shows. Those with names are text, and its numbers are not.
const IN_CHART: HoldsText = |name| match name {
    b"t" | b"v" | b"strDim" => Some(true),
    b"numCache" | b"numLit" | b"numDim" | b"f" | b"Fallback" => Some(false),
    _ => None,
};
const IN_OPEN_DOCUMENT: HoldsText = |name| match name {
    b"p" | b"h" => Some(true),
    b"tracked-changes" | b"binary-data" | b"ruby-text" | b"creator" | b"creator-initials" | b"date" => {
        Some(false)
    }
    _ => None,
};
const IN_PROPERTIES: HoldsText = |name| (name == b"title").then_some(true);

fn broken<E>(_: E) -> Failure {
    Failure::Broken
}

pub(super) fn read(body: &[u8]) -> Result<OfficeText, Failure> {
    let mut zip = ZipArchive::new(Cursor::new(body)).map_err(|_| Failure::NoDocument)?;
    let mut xml_parts = Vec::new();
    // A part of a file from iWork, of an XPS file, or of a binary workbook.
    let mut has_unknown_part = false;
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).map_err(broken)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        has_unknown_part |= name.ends_with(".iwa") || name.ends_with(".fpage") || name == "xl/workbook.bin";
        if name.ends_with(".xml") {
            xml_parts.push((name, entry.size()));
        }
    }
    let has = |wanted: &str| xml_parts.iter().any(|(name, _)| name == wanted);
    let is_open_document = has("content.xml") && has("META-INF/manifest.xml");
    if has_unknown_part {
        return Err(Failure::UnknownKind);
    } else if !is_open_document && !has("[Content_Types].xml") && !has(epub::CONTAINER) {
        return Err(Failure::NoDocument);
    } else if xml_parts.iter().fold(0, |sum: u64, (_, size)| sum.saturating_add(*size)) > MAX_XML_BYTES {
        return Err(Failure::TooLarge);
    }
    let mut text = String::new();
    let mut properties = "docProps/core.xml".to_owned();
    if has(epub::CONTAINER) {
        (text, properties) = epub::read(&mut zip)?;
    } else if is_open_document {
        let mut manifest = String::new();
        zip.by_name("META-INF/manifest.xml")
            .map_err(broken)?
            .read_to_string(&mut manifest)
            .map_err(broken)?;
        if manifest.contains("encryption-data") {
            return Err(Failure::Encrypted);
        }
        push_text(&mut zip, "content.xml", IN_OPEN_DOCUMENT, &mut text)?;
        // Each chart or other object is a document of its own.
        for (name, _) in xml_parts.iter().filter(|(name, _)| name.ends_with("/content.xml")) {
            push_text(&mut zip, name, IN_OPEN_DOCUMENT, &mut text)?;
        }
        "meta.xml".clone_into(&mut properties);
    } else {
        if has("xl/workbook.xml") {
            push_cells(body, &mut text)?;
        }
        let mut parts: Vec<_> =
            xml_parts.iter().filter_map(|(name, _)| Some((reading_order(name)?, name))).collect();
        if parts.is_empty() && !has("ppt/presentation.xml") && !has("xl/workbook.xml") {
            return Err(if has("visio/document.xml") { Failure::UnknownKind } else { Failure::NoDocument });
        }
        parts.sort();
        for (_, name) in parts {
            text.push('\n');
            push_text(
                &mut zip,
                name,
                if name.contains("/charts/") { IN_CHART } else { IN_OFFICE_XML },
                &mut text,
            )?;
        }
    }
    let mut title = String::new();
    let title = push_text(&mut zip, &properties, IN_PROPERTIES, &mut title).ok().map(|()| title);
    Ok(OfficeText { title, text })
}

/// Where a part of a Word, PowerPoint or Excel file comes in its text, unless it has none.
fn reading_order(name: &str) -> Option<(usize, u32)> {
    let stem = name.strip_suffix(".xml")?;
    let kind = stem.trim_end_matches(|last: char| last.is_ascii_digit());
    let kinds = [
        "word/document",
        "word/footnotes",
        "word/endnotes",
        "word/comments",
        "word/header",
        "word/footer",
        "ppt/slides/slide",
        "ppt/notesSlides/notesSlide",
        "xl/comments",
        // All three programs have SmartArt, charts, and text boxes on those or on a sheet.
        "/diagrams/data",
        "/charts/chart",
        "/charts/chartEx",
        "/drawings/drawing",
    ];
    Some((kinds.iter().position(|known| kind.ends_with(known))?, stem[kind.len()..].parse().unwrap_or(0)))
}

fn push_text(zip: &mut Zip<'_>, name: &str, holds_text: HoldsText, text: &mut String) -> Result<(), Failure> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(zip.by_name(name).map_err(broken)?));
    reader.config_mut().expand_empty_elements = true;
    // What each open element says, with its parents. Once one has said no, nothing within it is text.
    let mut open = Vec::<Option<bool>>::new();
    let mut buffer = Vec::new();
    while text.len() <= MAX_TEXT_BYTES {
        buffer.clear();
        let state = open.last().copied().flatten();
        match reader.read_event_into(&mut buffer).map_err(broken)? {
            Event::Start(_) if state == Some(false) => open.push(state),
            Event::Start(tag) => {
                // A text box or a comment has its paragraphs within another.
                match tag.local_name().as_ref() {
                    b"note-citation" => text.push(' '),
                    b"p" | b"h" => text.push('\n'),
                    _ => {}
                }
                open.push(holds_text(tag.local_name().as_ref()).or(state));
            }
            Event::End(tag) => {
                open.pop();
                text.push_str(match tag.local_name().as_ref() {
                    b"p" | b"h" | b"br" | b"cr" | b"line-break" => "\n",
                    b"tab" | b"s" | b"note-citation" | b"v" | b"pt" | b"title" => " ",
                    b"comment" => "\n",
                    b"noBreakHyphen" => "-",
                    _ => "",
                });
            }
            Event::Text(characters) if state == Some(true) => {
                text.push_str(&characters.decode().map_err(broken)?)
            }
            Event::CData(characters) if state == Some(true) => {
                text.push_str(&characters.decode().map_err(broken)?)
            }
            Event::GeneralRef(reference) if state == Some(true) => {
                text.extend(reference.resolve_char_ref().map_err(broken)?);
                text.extend(resolve_xml_entity(&reference.decode().map_err(broken)?));
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
    Err(Failure::TooLarge)
}

/// Adds the name and the cells of each sheet, with a line for each row.
fn push_cells(body: &[u8], text: &mut String) -> Result<(), Failure> {
    let mut workbook = Xlsx::new(Cursor::new(body)).map_err(broken)?;
    for sheet in workbook.sheets_metadata().to_vec() {
        text.extend(["\n", &sheet.name]);
        if sheet.typ != calamine::SheetType::WorkSheet {
            continue;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(broken)?;
        let mut last_row = None;
        while text.len() <= MAX_TEXT_BYTES
            && let Some(cell) = cells.next_cell().map_err(broken)?
        {
            let row = Some(cell.get_position().0);
            text.push(if std::mem::replace(&mut last_row, row) == row { ' ' } else { '\n' });
            text.push_str(&cell_text(&cell.get_value().clone().into()));
        }
    }
    Ok(())
}

pub(super) fn cell_text(cell: &Data) -> String {
    match cell {
        Data::DateTime(date) if date.is_datetime() && date.as_f64() >= 1.0 => {
            let (year, month, day, ..) = date.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02}")
        }
        value => value.to_string(),
    }
}

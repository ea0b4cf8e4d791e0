//! The text of Word, PowerPoint and Excel files from before 2007.

use std::io::Cursor;

use calamine::{Data, Reader, Xls, XlsError};
use office_oxide::cfb::{CfbReader, SummaryProperties};
use office_oxide::doc::DocDocument;
use office_oxide::ppt::PptDocument;

use super::zipped::cell_text;
use super::{Failure, MAX_TEXT_BYTES, OfficeText};

fn failure_of(error: impl ToString) -> Failure {
    if error.to_string().to_lowercase().contains("encrypt") { Failure::Encrypted } else { Failure::Broken }
}

fn title_of(properties: Option<&SummaryProperties>) -> Option<String> {
    properties?.title.clone()
}

pub(super) fn read(body: &[u8]) -> Result<OfficeText, Failure> {
    let container = CfbReader::new(Cursor::new(body)).map_err(failure_of)?;
    if container.has_stream("EncryptedPackage") {
        Err(Failure::Encrypted)
    } else if container.has_stream("WordDocument") {
        let document = DocDocument::from_reader(Cursor::new(body)).map_err(failure_of)?;
        Ok(OfficeText { title: title_of(document.summary_properties()), text: document.plain_text() })
    } else if container.has_stream("PowerPoint Document") {
        let slides = PptDocument::from_reader(Cursor::new(body)).map_err(failure_of)?;
        Ok(OfficeText { title: title_of(slides.summary_properties()), text: slides.plain_text() })
    } else if container.has_stream("Workbook") || container.has_stream("Book") {
        Ok(OfficeText { title: None, text: cells_of(body)? })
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

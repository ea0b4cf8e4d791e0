//! The text of a PDF. `drawing` finds each page's glyphs and their places, `fonts` says what they stand for, and `lines` puts them
//! together as a reader would.

mod drawing;
mod fonts;
mod lines;

use hayro_syntax::object::{Array, Dict, Name, Object, Stream};
use hayro_syntax::page::Page;
use hayro_syntax::{LoadPdfError, Pdf};

use super::{Failure, MAX_TEXT_BYTES, OfficeText};
use drawing::Drawing;
use fonts::Fonts;

/// The flags of an annotation that keep it off the screen.
const HIDDEN_OR_NOT_VIEWED: u32 = 2 | 32;
/// The flag of a field whose value is shown as dots.
const PASSWORD: u32 = 1 << 13;
const MAX_FIELD_DEPTH: usize = 32;

pub(super) fn read(body: &[u8]) -> Result<OfficeText, Failure> {
    let pdf = Pdf::new(body.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Failure::Encrypted,
        _ => Failure::Broken,
    })?;
    let mut fonts = Fonts::default();
    let mut text = String::new();
    for page in pdf.pages().iter() {
        let mut drawing = Drawing::new(&mut fonts);
        drawing.draw(page.page_stream().unwrap_or_default(), page.resources());
        lines::push_page(drawing.glyphs, &mut text);
        for annotation in page.raw().get::<Array<'_>>("Annots").iter().flat_map(Array::iter::<Dict<'_>>) {
            push_annotation(&annotation, page, &mut fonts, &mut text);
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(Failure::TooLarge);
        }
    }
    Ok(OfficeText { title: pdf.metadata().title.as_deref().map(drawing::text_string), text })
}

/// Adds what a form's field, a stamp or a note shows on its page.
fn push_annotation<'a>(annotation: &Dict<'a>, page: &Page<'a>, fonts: &mut Fonts<'a>, text: &mut String) {
    if annotation.get::<u32>("F").unwrap_or(0) & HIDDEN_OR_NOT_VIEWED != 0 {
        return;
    }
    let fields =
        || std::iter::successors(Some(annotation.clone()), |field| field.get("Parent")).take(MAX_FIELD_DEPTH);
    let kind = fields().find_map(|field| field.get::<Name<'_>>("FT"));
    let mut value = None;
    if kind.is_some_and(|kind| matches!(kind.as_str(), "Tx" | "Ch")) {
        if fields().find_map(|field| field.get::<u32>("Ff")).unwrap_or(0) & PASSWORD != 0 {
            return;
        }
        value = fields().find_map(|field| field.get::<Object<'_>>("V"));
    } else if annotation.get::<Name<'_>>("Subtype").is_some_and(|kind| kind.as_str() == "FreeText") {
        value = annotation.get("Contents");
    }
    let value = value.map(text_of_value).unwrap_or_default();
    let mut drawn = String::new();
    if let Some(appearance) = annotation.get::<Dict<'_>>("AP").and_then(|all| all.get::<Stream<'_>>("N")) {
        let mut drawing = Drawing::new(fonts);
        drawing.draw_form(&appearance, page.resources());
        lines::push_page(drawing.glyphs, &mut drawn);
    }
    // A choice shows a label in place of its value. What was typed may be cut off or out of date where it is drawn.
    let is_choice = fields().any(|field| field.contains_key("Opt"));
    let prefers_drawn = value.trim().is_empty() || (is_choice && !drawn.trim().is_empty());
    text.extend([if prefers_drawn { &drawn } else { &value }, "\n"]);
}

fn text_of_value(value: Object<'_>) -> String {
    match value {
        Object::String(text) => drawing::text_string(text.as_bytes()).replace('\r', "\n"),
        Object::Stream(stream) => drawing::text_string(&stream.decoded_data().unwrap_or_default()),
        Object::Array(choices) => {
            let texts = choices
                .iter::<hayro_syntax::object::String<'_>>()
                .map(|text| drawing::text_string(text.as_bytes()));
            texts.collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    }
}

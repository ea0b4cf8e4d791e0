//! Following a page's instructions just as far as they place glyphs.

use std::rc::Rc;

use encoding_rs::WINDOWS_1252;
use hayro_font::kurbo::{Affine, Point, Vec2};
use hayro_syntax::content::TypedIter;
use hayro_syntax::content::ops::TypedInstruction as Instruction;
use hayro_syntax::object::{self, Dict, Name, Object, Stream, dict_or_stream};
use hayro_syntax::page::Resources;

use super::fonts::{Fonts, as_typed};

const MAX_FORM_DEPTH: usize = 16;
const MAX_GLYPHS_ON_PAGE: usize = 2_000_000;

/// A string that is meant for people: UTF-16 or UTF-8 after a byte order mark, and otherwise all but the same as Windows-1252.
pub(super) fn text_string(bytes: &[u8]) -> String {
    WINDOWS_1252.decode(bytes).0.into_owned()
}

/// A glyph on its page.
pub(super) struct Glyph {
    pub text: Rc<str>,
    pub start: Point,
    /// The way in which its line runs, with a length of 1.
    pub direction: Vec2,
    pub width: f64,
    /// The size of its font.
    pub size: f64,
}

/// What `q` saves and `Q` restores.
#[derive(Clone, Copy)]
struct State {
    transform: Affine,
    font: Option<usize>,
    size: f64,
    letter_spacing: f64,
    word_spacing: f64,
    stretch: f64,
    leading: f64,
    rise: f64,
}

/// Glyphs that stand for another text than their own.
struct Replacement {
    first_glyph: usize,
    text: String,
}

pub(super) struct Drawing<'f, 'a> {
    pub glyphs: Vec<Glyph>,
    fonts: &'f mut Fonts<'a>,
    state: State,
    text_matrix: Affine,
    line_matrix: Affine,
    /// One for each stretch of marked content that is open.
    marks: Vec<Option<Replacement>>,
    /// Where the forms that are being drawn are in memory.
    forms: Vec<*const u8>,
}

impl<'f, 'a> Drawing<'f, 'a> {
    pub fn new(fonts: &'f mut Fonts<'a>) -> Drawing<'f, 'a> {
        let state = State {
            transform: Affine::IDENTITY,
            font: None,
            size: 1.0,
            letter_spacing: 0.0,
            word_spacing: 0.0,
            stretch: 1.0,
            leading: 0.0,
            rise: 0.0,
        };
        Drawing {
            glyphs: Vec::new(),
            fonts,
            state,
            text_matrix: Affine::IDENTITY,
            line_matrix: Affine::IDENTITY,
            marks: Vec::new(),
            forms: Vec::new(),
        }
    }

    pub fn draw(&mut self, content: &[u8], resources: &Resources<'a>) {
        let mut saved = Vec::new();
        let mut instructions = TypedIter::new(content);
        while self.glyphs.len() < MAX_GLYPHS_ON_PAGE
            && let Some(instruction) = instructions.next()
        {
            match instruction {
                Instruction::SaveState(_) => saved.push(self.state),
                Instruction::RestoreState(_) => self.state = saved.pop().unwrap_or(self.state),
                Instruction::Transform(m) => {
                    self.state.transform *=
                        Affine::new([m.0, m.1, m.2, m.3, m.4, m.5].map(|number| number.as_f64()));
                }
                Instruction::BeginText(_) => self.start_line(Affine::IDENTITY),
                Instruction::SetTextMatrix(m) => {
                    self.start_line(Affine::new(
                        [m.0, m.1, m.2, m.3, m.4, m.5].map(|number| number.as_f64()),
                    ));
                }
                Instruction::TextFont(font) => {
                    self.state.font = self.fonts.number_of(resources.get_font(font.0).unwrap_or_default());
                    self.state.size = font.1.as_f64();
                }
                Instruction::CharacterSpacing(spacing) => self.state.letter_spacing = spacing.0.as_f64(),
                Instruction::WordSpacing(spacing) => self.state.word_spacing = spacing.0.as_f64(),
                Instruction::HorizontalScaling(percent) => self.state.stretch = percent.0.as_f64() / 100.0,
                Instruction::TextLeading(leading) => self.state.leading = leading.0.as_f64(),
                Instruction::TextRise(rise) => self.state.rise = rise.0.as_f64(),
                Instruction::NextLine(step) => self.next_line(step.0.as_f64(), step.1.as_f64()),
                Instruction::NextLineUsingLeading(_) => self.next_line(0.0, -self.state.leading),
                Instruction::NextLineAndSetLeading(step) => {
                    self.state.leading = -step.1.as_f64();
                    self.next_line(step.0.as_f64(), step.1.as_f64());
                }
                Instruction::ShowText(text) => self.show(text.0.as_bytes()),
                Instruction::NextLineAndShowText(text) => {
                    self.next_line(0.0, -self.state.leading);
                    self.show(text.0.as_bytes());
                }
                Instruction::ShowTextWithParameters(text) => {
                    self.state.word_spacing = text.0.as_f64();
                    self.state.letter_spacing = text.1.as_f64();
                    self.next_line(0.0, -self.state.leading);
                    self.show(text.2.as_bytes());
                }
                Instruction::ShowTexts(items) => {
                    for item in items.0.iter::<Object<'_>>() {
                        match item {
                            Object::String(text) => self.show(text.as_bytes()),
                            Object::Number(thousandths) => {
                                self.advance(-thousandths.as_f64() / 1000.0 * self.state.size)
                            }
                            _ => {}
                        }
                    }
                }
                Instruction::BeginMarkedContent(_) => self.marks.push(None),
                Instruction::BeginMarkedContentWithProperties(mark) => self.start_mark(mark.1, resources),
                Instruction::EndMarkedContent(_) => self.end_mark(),
                Instruction::XObject(name) => {
                    let is_form = |stream: &Stream<'_>| {
                        stream.dict().get::<Name<'_>>("Subtype").is_some_and(|kind| kind.as_str() == "Form")
                    };
                    if let Some(form) = resources.get_x_object(name.0).filter(is_form) {
                        self.draw_form(&form, resources);
                    }
                }
                _ => {}
            }
        }
    }

    pub fn draw_form(&mut self, form: &Stream<'a>, outer: &Resources<'a>) {
        let place = form.dict().data().as_ptr();
        if self.forms.len() >= MAX_FORM_DEPTH || self.forms.contains(&place) {
            return;
        }
        let state = self.state;
        let own = form.dict().get("Resources").map(Resources::new);
        self.state.transform *= form.dict().get::<[f64; 6]>("Matrix").map_or(Affine::IDENTITY, Affine::new);
        self.forms.push(place);
        self.draw(&form.decoded_data().unwrap_or_default(), own.as_ref().unwrap_or(outer));
        self.forms.pop();
        self.state = state;
    }

    fn start_line(&mut self, matrix: Affine) {
        self.line_matrix = matrix;
        self.text_matrix = matrix;
    }

    fn next_line(&mut self, x: f64, y: f64) {
        self.start_line(self.line_matrix * Affine::translate((x, y)));
    }

    fn is_vertical(&self) -> bool {
        self.state.font.is_some_and(|font| self.fonts.all[font].is_vertical())
    }

    /// A distance along the line, in the space of the text.
    fn along(&self, distance: f64) -> Vec2 {
        if self.is_vertical() {
            Vec2::new(0.0, distance)
        } else {
            Vec2::new(distance * self.state.stretch, 0.0)
        }
    }

    fn advance(&mut self, distance: f64) {
        self.text_matrix *= Affine::translate(self.along(distance));
    }

    fn show(&mut self, bytes: &[u8]) {
        let state = self.state;
        let Some(font) = state.font else { return };
        let is_vertical = self.is_vertical();
        let linear = (state.transform * self.text_matrix).with_translation(Vec2::ZERO);
        let on_page = |vector: Vec2| (linear * vector.to_point()).to_vec2();
        let step = on_page(self.along(if is_vertical { -state.size } else { state.size }));
        let size = step.length().max(f64::MIN_POSITIVE);
        let mut offset = 0;
        while offset < bytes.len() {
            let (letter, length) = self.fonts.all[font].letter_at(bytes, offset);
            let advance = if is_vertical { letter.advance.y } else { letter.advance.x };
            self.glyphs.push(Glyph {
                text: letter.text,
                start: state.transform * self.text_matrix * Point::new(0.0, state.rise),
                direction: step / size,
                width: advance.abs() * size,
                size: size * self.fonts.all[font].scale,
            });
            let word_spacing = if length == 1 && bytes[offset] == b' ' { state.word_spacing } else { 0.0 };
            self.advance(advance * state.size + state.letter_spacing + word_spacing);
            offset += length.max(1);
        }
    }

    fn start_mark(&mut self, properties: &Object<'_>, resources: &Resources<'a>) {
        let text_in = |dict: &Dict<'_>| {
            dict.get::<object::String<'_>>("ActualText").map(|text| text_string(text.as_bytes()))
        };
        let text = match properties {
            Object::Name(name) => resources.properties.get(name).as_ref().and_then(text_in),
            _ => dict_or_stream(properties).and_then(|(dict, _)| text_in(dict)),
        };
        self.marks.push(text.map(|text| Replacement { first_glyph: self.glyphs.len(), text }));
    }

    fn end_mark(&mut self) {
        let Some(Replacement { first_glyph, text }) = self.marks.pop().flatten() else { return };
        let mut replaced = self.glyphs.drain(first_glyph.min(self.glyphs.len())..);
        let Some(mut first) = replaced.next() else { return };
        // It takes their room in its line, so that the gaps at its sides stay as they are.
        for glyph in replaced
            .filter(|glyph| (glyph.start - first.start).cross(first.direction).abs() < first.size / 2.0)
        {
            first.width = first.width.max((glyph.start - first.start).dot(first.direction) + glyph.width);
        }
        // A hyphen that stands for nothing is kept, since it tells that its word goes on in the next line.
        let text = if text.is_empty() && first.text.starts_with('-') { first.text } else { as_typed(&text) };
        self.glyphs.push(Glyph { text, ..first });
    }
}

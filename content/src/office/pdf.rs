//! The text of a PDF. Its pages are drawn onto a device that keeps nothing but the letters, and the gaps between them.

use encoding_rs::{Encoding, WINDOWS_1252};
use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, interpret_page,
};

use super::{Failure, OfficeText};

/// Glyphs are measured in thousandths of their font's size. A wider gap than this parts two words.
const WORD_GAP: f64 = 130.0;
/// A glyph that starts this far above or below the last one, or before it, starts a line.
const LINE_STEP: f64 = 600.0;
/// The width of a glyph whose font does not say.
const USUAL_WIDTH: f32 = 500.0;

pub(super) fn read(body: &[u8]) -> Result<OfficeText, Failure> {
    let pdf = Pdf::new(body.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Failure::Encrypted,
        _ => Failure::Broken,
    })?;
    let cache = InterpreterCache::new();
    let mut letters = Letters::default();
    for page in pdf.pages().iter() {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let mut context =
            Context::new(Affine::IDENTITY, area, &cache, pdf.xref(), InterpreterSettings::default());
        interpret_page(page, &mut context, &mut letters);
        letters.end_line();
        letters.last = None;
    }
    // A title is UTF-16 or UTF-8 after a byte order mark, and otherwise all but the same as Windows-1252.
    let title =
        pdf.metadata().title.as_ref().map(|title| Encoding::decode(WINDOWS_1252, title).0.into_owned());
    Ok(OfficeText { title, text: letters.text })
}

#[derive(Default)]
struct Letters {
    text: String,
    /// Where the last glyph was, and its width.
    last: Option<(Affine, f64)>,
}

impl Letters {
    fn end_line(&mut self) {
        self.text.push('\n');
    }

    /// Marks what lies between the last glyph and one at `place`. Measuring from that glyph also suits turned text.
    fn move_to(&mut self, place: Affine, is_vertical: bool) {
        let Some((last, width)) = self.last else { return };
        let Point { x, y } = last.inverse() * (place * Point::ZERO);
        let (along, across) = if is_vertical { (-y - 1000.0, x) } else { (x - width, y) };
        if across.abs() > LINE_STEP || along < -width - LINE_STEP * 2.0 {
            self.end_line();
        } else if along > WORD_GAP {
            self.text.push(' ');
        }
    }

    fn push(&mut self, letter: char) {
        // A word that is broken at the end of a line is joined again.
        if letter.is_lowercase()
            && let Some(start) =
                self.text.strip_suffix("-\n").filter(|start| start.ends_with(char::is_lowercase))
        {
            self.text.truncate(start.len());
        }
        self.text.push(letter);
    }
}

impl Device<'_> for Letters {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let place = props.transform * glyph.transform();
            self.move_to(place, matches!(run.writing_mode(), WritingMode::Vertical));
            match glyph.as_unicode() {
                Some(BfString::Char(letter)) => self.push(letter),
                Some(BfString::String(letters)) => letters.chars().for_each(|letter| self.push(letter)),
                None => {}
            }
            let width = match &**glyph {
                Glyph::Outline(glyph) => glyph.advance_width(),
                Glyph::Type3(glyph) => glyph.advance_width(),
            };
            self.last = Some((place, width.unwrap_or(USUAL_WIDTH).into()));
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}

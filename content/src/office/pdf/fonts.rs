//! What the codes in a PDF's strings stand for.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use hayro_cmap::{BfString, CMap, CMapName, CidFamily, load_embedded};
use hayro_font::kurbo::Vec2;
use hayro_font::{
    CMapResolverFn, FontCache, FontGlyph, FontQuery, FontResolverFn, OutlineGlyph, StandardFont, UNITS_PER_EM,
};
use hayro_syntax::object::{self, Array, Dict, Name, Object};
use skrifa::MetadataProvider;
use unicode_normalization::UnicodeNormalization;

/// The meaning and the width of one code.
#[derive(Clone)]
pub(super) struct Letter {
    pub text: Rc<str>,
    /// As a share of the font's size.
    pub advance: Vec2,
}

pub(super) struct Font<'a> {
    loaded: hayro_font::Font<'a>,
    dict: Dict<'a>,
    letters: HashMap<u32, Letter>,
    /// How large its letters are at size 1. A Type 3 font may have any scale.
    pub scale: f64,
    /// From codes to the numbers of a Chinese, Japanese or Korean collection, and from those to Unicode.
    collection: OnceCell<Option<(CMap, CMap)>>,
    /// What the font's own program says each glyph is for.
    characters_of_glyphs: OnceCell<HashMap<u32, char>>,
}

/// The fonts of one file.
#[derive(Default)]
pub(super) struct Fonts<'a> {
    cache: FontCache<'a>,
    /// By where each font's dictionary is in memory.
    numbers: HashMap<*const u8, Option<usize>>,
    pub all: Vec<Font<'a>>,
}

impl<'a> Fonts<'a> {
    /// A font's number in `all`. Like viewers, it takes Helvetica for a simple font that is missing or broken.
    pub fn number_of(&mut self, dict: Dict<'a>) -> Option<usize> {
        *self.numbers.entry(dict.data().as_ptr()).or_insert_with(|| {
            let programs: FontResolverFn = Arc::new(|query| match query {
                FontQuery::Standard(font) => Some(font.get_font_data()),
                FontQuery::Fallback(font) => Some(font.pick_standard_font().get_font_data()),
            });
            let cmaps: CMapResolverFn = Arc::new(load_embedded);
            let loaded = match self.cache.font(&dict, &programs, &cmaps) {
                None if !is_of_type(&dict, "Type0") => {
                    self.cache.standard_font(StandardFont::Helvetica, &programs)
                }
                loaded => loaded,
            }?;
            let scale = if is_of_type(&dict, "Type3") { scale_by_widths(&loaded) } else { 1.0 };
            let (letters, collection, characters_of_glyphs) = Default::default();
            self.all.push(Font { loaded, dict, letters, scale, collection, characters_of_glyphs });
            Some(self.all.len() - 1)
        })
    }
}

fn is_of_type(font: &Dict<'_>, wanted: &str) -> bool {
    font.get::<Name<'_>>("Subtype").is_some_and(|kind| kind.as_str() == wanted)
}

/// A letter is about half as wide as its font is large.
fn scale_by_widths(font: &hayro_font::Font<'_>) -> f64 {
    let widths: Vec<f64> =
        (0..256).map(|code| font.code_advance(code).x.abs()).filter(|&width| width > 0.0).collect();
    let mean = widths.iter().sum::<f64>() / widths.len().max(1) as f64 / f64::from(UNITS_PER_EM);
    if mean == 0.0 || (0.3..=1.1).contains(&mean) { 1.0 } else { 2.0 * mean }
}

fn string_of(found: BfString) -> String {
    match found {
        BfString::Char(letter) => letter.into(),
        BfString::String(text) => text,
    }
}

/// Spells ligatures, the shapes of Arabic letters and Chinese radicals as they are typed.
pub(super) fn as_typed(text: &str) -> Rc<str> {
    let mut typed = String::new();
    for letter in text.chars() {
        match letter {
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefe}' => {
                typed.extend([letter].into_iter().nfkc())
            }
            _ if letter.is_whitespace() => typed.push(' '),
            _ if letter.is_control() || matches!(letter, '\u{fffd}'..='\u{ffff}') => {}
            _ => typed.push(letter),
        }
    }
    typed.into()
}

fn named_cmap(name: CMapName<'_>) -> Option<CMap> {
    match name {
        CMapName::IdentityH | CMapName::IdentityV => Some(CMap::identity_h()),
        _ => CMap::parse(load_embedded(name)?, load_embedded),
    }
}

impl Font<'_> {
    pub fn is_vertical(&self) -> bool {
        !self.loaded.is_horizontal()
    }

    /// The letter at an offset of a string, and how many bytes it has.
    pub fn letter_at(&mut self, bytes: &[u8], offset: usize) -> (Letter, usize) {
        let (code, length) = self.loaded.read_code(bytes, offset);
        if let Some(letter) = self.letters.get(&code) {
            return (letter.clone(), length);
        }
        let advance = self.loaded.code_advance(code) / f64::from(UNITS_PER_EM);
        let letter = Letter { text: as_typed(&self.text_of(code, length).unwrap_or_default()), advance };
        self.letters.insert(code, letter.clone());
        (letter, length)
    }

    fn text_of(&self, code: u32, length: usize) -> Option<String> {
        let glyph = self.loaded.glyph(self.loaded.map_code(code), code);
        let declared = match &glyph {
            FontGlyph::Outline(glyph) => glyph.as_unicode(),
            FontGlyph::Type3(glyph) => glyph.as_unicode(),
        };
        if let Some(text) = declared.map(string_of).filter(|text| !as_typed(text).is_empty()) {
            return Some(text);
        }
        match glyph {
            FontGlyph::Outline(glyph) if is_of_type(&self.dict, "Type0") => {
                self.by_collection(code, length).or_else(|| self.by_program(&glyph)).or_else(|| {
                    let says_codes_are_unicode = self.dict.get::<Name<'_>>("ToUnicode").is_some();
                    says_codes_are_unicode.then(|| char::from_u32(code))?.map(String::from)
                })
            }
            FontGlyph::Outline(glyph) => self.by_program(&glyph).or_else(|| self.by_number(code as u8)),
            FontGlyph::Type3(_) => self.by_number(code as u8),
        }
    }

    fn by_collection(&self, code: u32, length: usize) -> Option<String> {
        let load = || {
            let encoding = match self.dict.get::<Object<'_>>("Encoding")? {
                Object::Name(name) => named_cmap(CMapName::from_bytes(&name))?,
                Object::Stream(stream) => CMap::parse(&stream.decoded_data().ok()?, load_embedded)?,
                _ => return None,
            };
            let of_encoding =
                encoding.metadata().character_collection.as_ref().and_then(|all| all.family.ucs2_cmap());
            let of_font = || {
                let font: Dict<'_> = self.dict.get::<Array<'_>>("DescendantFonts")?.iter().next()?;
                let system: Dict<'_> = font.get("CIDSystemInfo")?;
                let [registry, ordering] =
                    ["Registry", "Ordering"].map(|key| system.get::<object::String<'_>>(key));
                CidFamily::from_registry_ordering(registry?.as_bytes(), ordering?.as_bytes()).ucs2_cmap()
            };
            Some((encoding, named_cmap(of_encoding.or_else(of_font)?)?))
        };
        let (encoding, unicode) = self.collection.get_or_init(load).as_ref()?;
        unicode.lookup_bf_string(encoding.lookup_cid_code(code, length as u8)?).map(string_of)
    }

    fn by_program(&self, glyph: &OutlineGlyph) -> Option<String> {
        let read = || {
            let program = glyph.font_data()?.data;
            let map = skrifa::FontRef::new((*program).as_ref()).ok()?.charmap();
            let mut characters = HashMap::new();
            for (character, glyph) in map.mappings() {
                // A font of symbols has its codes in a private range.
                let character = if map.is_symbol() { character & 0xff } else { character };
                characters.entry(glyph.to_u32()).or_insert(char::from_u32(character)?);
            }
            Some(characters)
        };
        let characters = self.characters_of_glyphs.get_or_init(|| read().unwrap_or_default());
        characters
            .get(&glyph.glyph_id().to_u32())
            .filter(|character| !character.is_control())
            .map(char::to_string)
    }

    /// Old programs name a glyph after its code, as `a84` or `G54` for a T, or not at all.
    fn by_number(&self, code: u8) -> Option<String> {
        let number = match self.name_of(code) {
            Some(name) => {
                let (prefix, digits) =
                    name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(0));
                match prefix {
                    _ if name.starts_with('G') && name.len() == 3 => u8::from_str_radix(&name[1..], 16).ok(),
                    "a" | "c" | "C" | "char" => digits.parse().ok(),
                    _ => None,
                }
            }
            None => None,
        };
        // TeX's two encodings have their ligatures among the control characters.
        const LIGATURES: [&str; 5] = ["ff", "fi", "fl", "ffi", "ffl"];
        Some(match number {
            Some(number @ (11..=15 | 27..=31)) if number == code => {
                LIGATURES[usize::from(number % 16 - 11)].to_owned()
            }
            _ => encoding_rs::WINDOWS_1252
                .decode_without_bom_handling(&[number.unwrap_or(code)])
                .0
                .into_owned(),
        })
    }

    fn name_of(&self, wanted: u8) -> Option<String> {
        let mut code = 0;
        for item in
            self.dict.get::<Dict<'_>>("Encoding")?.get::<Array<'_>>("Differences")?.iter::<Object<'_>>()
        {
            match item {
                Object::Number(number) => code = number.as_i64(),
                Object::Name(name) if code == i64::from(wanted) => return Some(name.as_str().to_owned()),
                _ => code = code.saturating_add(1),
            }
        }
        None
    }
}

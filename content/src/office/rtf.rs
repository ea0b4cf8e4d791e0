//! The text of an RTF file. It is groups in braces, control words after a backslash, and bytes in the code page of their font.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};

use super::OfficeText;

const MAX_DEPTH: usize = 10_000;

/// Where the characters of a group go.
#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Text,
    Title,
    /// What a field is to show. That is no text, unless it sets ruby above some.
    Instruction,
    /// The tables and the properties at the file's start. They are no text, but may hold fonts and the title.
    Header,
    Nowhere,
}

/// What a group inherits from the one around it.
#[derive(Clone, Copy)]
struct Group {
    destination: Destination,
    font: Option<i32>,
    is_hidden: bool,
    /// Whether it is the half of a pair that is meant for programs which cannot read Unicode.
    is_stand_in: bool,
    /// How many characters follow each Unicode one, for programs that cannot read that.
    stand_ins: usize,
}

struct Reader {
    group: Group,
    encoding: &'static Encoding,
    default_font: i32,
    encodings_of_fonts: HashMap<i32, &'static Encoding>,
    /// Bytes that are yet to be decoded. One character may have several.
    bytes: Vec<u8>,
    stand_ins_left: usize,
    /// Whether the last control was `\*`, which says that its group may be passed over.
    is_optional: bool,
    /// In UTF-16, since RTF gives the two halves of a rare character one by one.
    text: Vec<u16>,
    title: Vec<u16>,
    instruction: Vec<u16>,
}

/// The code page of one of Windows' character sets.
fn code_page_of(character_set: i32) -> Option<u16> {
    #[rustfmt::skip]
    const CODE_PAGES: [(i32, u16); 15] = [
        (0, 1252), (77, 10000), (128, 932), (129, 949), (134, 936), (136, 950), (161, 1253), (162, 1254), (163, 1258),
        (177, 1255), (178, 1256), (186, 1257), (204, 1251), (222, 874), (238, 1250),
    ];
    CODE_PAGES.iter().find(|(known, _)| *known == character_set).map(|&(_, code_page)| code_page)
}

impl Reader {
    fn push(&mut self, units: impl Iterator<Item = u16>) {
        match self.group.destination {
            _ if self.group.is_stand_in => {}
            Destination::Instruction => self.instruction.extend(units),
            Destination::Text if !self.group.is_hidden => self.text.extend(units),
            Destination::Title => self.title.extend(units),
            _ => {}
        }
    }

    fn decode_bytes(&mut self) {
        if self.bytes.is_empty() {
            return;
        }
        let of_font = self.encodings_of_fonts.get(&self.group.font.unwrap_or(self.default_font));
        let encoding = if self.group.destination == Destination::Title {
            self.encoding
        } else {
            of_font.unwrap_or(&self.encoding)
        };
        let bytes = std::mem::take(&mut self.bytes);
        self.push(encoding.decode_without_bom_handling(&bytes).0.encode_utf16());
    }

    /// Ruby is written as `EQ … \o(\s\up 9(reading),text)`.
    fn end_instruction(&mut self) {
        let instruction = String::from_utf16_lossy(&std::mem::take(&mut self.instruction));
        if instruction.trim_start().starts_with("EQ")
            && let Some((_, base)) = instruction.rsplit_once("),").or_else(|| instruction.rsplit_once(");"))
        {
            self.push(base.trim_end_matches([')', ' ']).encode_utf16());
        }
    }

    fn push_byte(&mut self, byte: u8) {
        if self.stand_ins_left > 0 {
            self.stand_ins_left -= 1;
        } else if !matches!(self.group.destination, Destination::Header | Destination::Nowhere) {
            self.bytes.push(byte);
        }
    }

    fn control(&mut self, word: &[u8], number: Option<i32>) {
        self.decode_bytes();
        let is_optional = std::mem::take(&mut self.is_optional);
        let value = number.unwrap_or(1);
        let is_in_header = self.group.destination == Destination::Header;
        let encoding_of = |code_page: Option<u16>| code_page.and_then(codepage::to_encoding);
        let text = match word {
            b"par" | b"line" | b"row" | b"nestrow" | b"sect" | b"page" | b"\n" | b"\r" => "\n",
            b"tab" | b"cell" | b"nestcell" | b"~" | b"emspace" | b"enspace" | b"qmspace" => " ",
            b"_" => "-",
            b"emdash" => "—",
            b"endash" => "–",
            b"bullet" => "•",
            b"lquote" => "‘",
            b"rquote" => "’",
            b"ldblquote" => "“",
            b"rdblquote" => "”",
            b"zwnj" => "\u{200c}",
            b"footnote" | b"shptxt" | b"annotation" | b"header" | b"footer" => "\n",
            _ => "",
        };
        match word {
            _ if !text.is_empty() => self.push(text.encode_utf16()),
            b"u" => {
                self.push([value as u16].into_iter());
                self.stand_ins_left = self.group.stand_ins;
            }
            b"*" => self.is_optional = true,
            b"uc" => self.group.stand_ins = value.unsigned_abs() as usize,
            b"v" | b"deleted" => self.group.is_hidden = value != 0,
            b"plain" => self.group = Group { font: None, is_hidden: false, ..self.group },
            b"f" => self.group.font = Some(value),
            b"deff" => self.default_font = value,
            b"mac" => self.encoding = encoding_rs::MACINTOSH,
            b"ansicpg" => self.encoding = encoding_of(value.try_into().ok()).unwrap_or(self.encoding),
            b"fcharset" => {
                self.encodings_of_fonts.extend(self.group.font.zip(encoding_of(code_page_of(value))))
            }
            b"fonttbl" | b"info" => self.group.destination = Destination::Header,
            b"title" if is_in_header => self.group.destination = Destination::Title,
            // A shape's text box is within its optional description. `sp` holds the rest of that.
            b"shpinst" => {}
            b"upr" => self.group.is_stand_in = true,
            b"ud" => self.group.is_stand_in = false,
            b"fldinst" if self.group.destination == Destination::Text => {
                self.group.destination = Destination::Instruction
            }
            b"colortbl" | b"stylesheet" | b"pict" | b"fldinst" | b"sp" | b"shprslt" | b"nonshppict"
            | b"nonesttables" | b"revtbl" | b"xe" | b"tc" => self.group.destination = Destination::Nowhere,
            _ if is_optional => self.group.destination = Destination::Nowhere,
            _ => {}
        }
    }

    /// Reads what follows a backslash, and gives the rest.
    fn after_backslash<'a>(&mut self, rest: &'a [u8]) -> &'a [u8] {
        let (word, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        if word.is_empty() {
            let Some((symbol, rest)) = rest.split_at_checked(1) else { return rest };
            let byte =
                rest.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
            match (symbol[0], byte) {
                (b'\'', Some(byte)) => {
                    self.push_byte(byte);
                    return &rest[2..];
                }
                (b'\\' | b'{' | b'}', _) => self.push_byte(symbol[0]),
                _ => self.control(symbol, None),
            }
            return rest;
        }
        let sign = usize::from(rest.starts_with(b"-") && rest.get(1).is_some_and(u8::is_ascii_digit));
        let (digits, rest) =
            rest.split_at(sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count());
        let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        let rest = rest.strip_prefix(b" ").unwrap_or(rest);
        if word == b"bin" {
            return rest.get(number.unwrap_or(0i32).unsigned_abs() as usize..).unwrap_or_default();
        }
        self.control(word, number);
        rest
    }
}

pub(super) fn read(mut rest: &[u8]) -> OfficeText {
    let mut reader = Reader {
        group: Group {
            destination: Destination::Nowhere,
            font: None,
            is_hidden: false,
            is_stand_in: false,
            stand_ins: 1,
        },
        encoding: WINDOWS_1252,
        default_font: 0,
        encodings_of_fonts: HashMap::new(),
        bytes: Vec::new(),
        stand_ins_left: 0,
        is_optional: false,
        text: Vec::new(),
        title: Vec::new(),
        instruction: Vec::new(),
    };
    let mut outer = Vec::new();
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'\\' => rest = reader.after_backslash(rest),
            b'{' if outer.len() < MAX_DEPTH => {
                reader.decode_bytes();
                outer.push(reader.group);
                if outer.len() == 1 {
                    reader.group.destination = Destination::Text;
                }
            }
            b'}' => {
                reader.decode_bytes();
                reader.stand_ins_left = 0;
                reader.group = outer.pop().unwrap_or(reader.group);
                if reader.group.destination != Destination::Instruction {
                    reader.end_instruction();
                }
            }
            b'\r' | b'\n' | 0 => {}
            _ => reader.push_byte(byte),
        }
    }
    reader.decode_bytes();
    OfficeText {
        title: Some(String::from_utf16_lossy(&reader.title)),
        text: String::from_utf16_lossy(&reader.text),
    }
}

//! Captures as CDX and CDXJ lines, spelt as pywb and cdxj-indexer spell them.

use std::io::Write;

use serde_json::Value;
use warcstore_common::output_failed;
use warcstore_format::{CaptureType, Result};
use warcstore_query::{Capture, CaptureRecords, CaptureResponse, Field, text_of};

use super::IndexFormat;

/// The usual fields of a CDX line, with the letters that name them in its header.
static LETTERS: [(Field, &str); 10] = [
    (Field::UrlKey, "N"),
    (Field::Timestamp, "b"),
    (Field::Url, "a"),
    (Field::Mime, "m"),
    (Field::Status, "s"),
    (Field::Digest, "k"),
    (Field::Redirect, "r"),
    (Field::Length, "S"),
    (Field::Offset, "V"),
    (Field::Filename, "g"),
];

/// Where CDX-11 has its robot flags, which nothing sets.
const FLAGS_COLUMN: usize = 7;

static USUAL_MEMBERS: [Field; 8] = [
    Field::Url,
    Field::Mime,
    Field::Status,
    Field::Digest,
    Field::Length,
    Field::Offset,
    Field::Filename,
    Field::Redirect,
];

/// The header line, unless one of the fields has no letter.
fn header(fields: &[Field]) -> Option<String> {
    if fields.is_empty() {
        return Some(" CDX N b a m s k r M S V g".to_owned());
    }
    let letter = |field| LETTERS.iter().find(|(known, _)| known == field).map(|(_, letter)| *letter);
    Some(format!(" CDX {}", fields.iter().map(letter).collect::<Option<Vec<_>>>()?.join(" ")))
}

/// Pairs `fields` with their values, or the `usual` fields if none were chosen. A revisit's type is `warc/revisit`.
fn members<'a>(
    capture: &Capture,
    fields: &'a [Field],
    values: Vec<Value>,
    usual: impl Iterator<Item = &'a Field>,
) -> Vec<(&'a Field, Value)> {
    let mut members: Vec<_> = fields.iter().zip(values).collect();
    if fields.is_empty() {
        members.extend(usual.map(|field| (field, capture.field(field).unwrap_or_default())));
    }
    if capture.capture_type() == CaptureType::Revisit {
        let mimes = members.iter_mut().filter(|(field, _)| **field == Field::Mime);
        mimes.for_each(|(_, mime)| *mime = "warc/revisit".into());
    }
    members
}

fn push_cdx(line: &mut Vec<u8>, capture: &Capture, fields: &[Field], values: Vec<Value>) {
    let bare = |(field, value): (&Field, Value)| match &capture.stored().entry.facts.digest {
        Some(digest) if *field == Field::Digest => digest.bare().into(),
        _ => value,
    };
    let usual = LETTERS.iter().map(|(field, _)| field);
    let mut words: Vec<Value> = members(capture, fields, values, usual).into_iter().map(bare).collect();
    if fields.is_empty() {
        words.insert(FLAGS_COLUMN, Value::Null);
    }
    push_words(line, &words);
}

/// Writes values with spaces between them. Spaces and control characters in them are percent-encoded.
pub fn push_words(line: &mut Vec<u8>, values: &[Value]) {
    for (index, value) in values.iter().enumerate() {
        line.extend((index > 0).then_some(b' '));
        let text = text_of(value);
        for byte in if text.is_empty() { "-" } else { &text }.bytes() {
            if byte <= b' ' || byte == 0x7f {
                let _ = write!(line, "%{byte:02X}");
            } else {
                line.push(byte);
            }
        }
    }
}

fn push_cdxj(line: &mut Vec<u8>, capture: &Capture, fields: &[Field], values: Vec<Value>) {
    let _ = write!(line, "{} {} ", capture.urlkey(), capture.time());
    push_ascii_object(line, cdxj_members(capture, fields, values));
}

fn cdxj_members<'a>(
    capture: &Capture,
    fields: &'a [Field],
    values: Vec<Value>,
) -> impl Iterator<Item = (&'a str, String)> + use<'a> {
    let members = members(capture, fields, values, USUAL_MEMBERS.iter());
    let present = members.into_iter().filter(|(_, value)| !value.is_null());
    present.map(|(field, value)| match value {
        Value::String(text) => (field.name(), text),
        other => (field.name(), other.to_string()),
    })
}

/// Writes a JSON object of strings, with nothing but ASCII in it.
pub fn push_ascii_object(
    line: &mut Vec<u8>,
    members: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) {
    line.push(b'{');
    for (index, (name, value)) in members.enumerate() {
        line.extend_from_slice(if index > 0 { b", " } else { b"" });
        push_ascii_string(line, name.as_ref());
        line.extend_from_slice(b": ");
        push_ascii_string(line, value.as_ref());
    }
    line.push(b'}');
}

fn push_ascii_string(line: &mut Vec<u8>, text: &str) {
    line.push(b'"');
    // Unlike `&&` and `all`, `&` and `fold` never stop early, which lets the compiler test many bytes at once.
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\');
    let plain = if text.bytes().fold(true, |all, byte| all & is_plain(byte)) { text.len() } else { 0 };
    line.extend_from_slice(&text.as_bytes()[..plain]);
    for unit in text[plain..].encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ (b'"' | b'\\')) => line.extend([b'\\', byte]),
            Ok(byte @ b' '..=b'~') => line.push(byte),
            _ => drop(write!(line, "\\u{unit:04x}")),
        }
    }
    line.push(b'"');
}

/// A capture's CDX or CDXJ line. If `position` is given, it replaces the capture's file name, offset and length.
pub fn index_line(capture: &Capture, format: IndexFormat, position: Option<(&str, u64, u64)>) -> Vec<u8> {
    let moved = position.map(|(filename, offset, length)| capture.as_if_at(filename, offset, length));
    let mut line = Vec::with_capacity(384);
    let push = if format == IndexFormat::Cdx { push_cdx } else { push_cdxj };
    push(&mut line, moved.as_ref().unwrap_or(capture), &[], Vec::new());
    line.push(b'\n');
    line
}

/// Like [`index_line`], with pywb's key for a request that is not a GET. CDXJ also gets `method` and `requestBody`.
pub fn post_index_line(capture: &Capture, format: IndexFormat) -> Result<Vec<u8>> {
    let Some(request) = capture.unusual_request()? else { return Ok(index_line(capture, format, None)) };
    let mut line = request.key(&capture.stored().entry.facts.url).into_bytes();
    if format == IndexFormat::Cdx {
        line.extend(index_line(capture, format, None).into_iter().skip_while(|&byte| byte != b' '));
        return Ok(line);
    }
    let _ = write!(line, " {} ", capture.time());
    let added = [("method", request.method.clone()), ("requestBody", request.body.clone())];
    let added = added.into_iter().filter(|(_, value)| !value.is_empty());
    push_ascii_object(&mut line, cdxj_members(capture, &[], Vec::new()).chain(added));
    line.push(b'\n');
    Ok(line)
}

/// Writes captures as the lines of a CDX or CDXJ index, in the order in which they come, and counts them. With no `fields`,
/// a line has its usual ones.
pub fn write_index_lines(
    captures: impl Iterator<Item = Result<Capture>>,
    format: IndexFormat,
    fields: &[Field],
    output: &mut dyn Write,
) -> Result<u64> {
    if let Some(header) = header(fields).filter(|_| format == IndexFormat::Cdx) {
        writeln!(output, "{header}").map_err(output_failed)?;
    }
    let gives_offset = fields.is_empty() || fields.contains(&Field::Offset);
    let mut line = Vec::new();
    let mut count = 0;
    for capture in captures {
        let capture = capture?;
        if gives_offset && !capture.is_addressable() {
            capture.note_incomplete(
                "this record is compressed together with others, so no replay tool can read it by its offset",
            );
        }
        let values = fields.iter().map(|field| capture.field(field)).collect::<Result<_>>()?;
        line.clear();
        match format {
            IndexFormat::Cdx => push_cdx(&mut line, &capture, fields, values),
            _ => push_cdxj(&mut line, &capture, fields, values),
        }
        line.push(b'\n');
        output.write_all(&line).map_err(output_failed)?;
        count += 1;
    }
    output.flush().map_err(output_failed).map(|()| count)
}

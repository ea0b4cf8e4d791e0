//! The ways that a CDX server writes rows.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::{Value, json};
use warcstore_export::{push_ascii_object, push_words};

use super::{CdxDialect, CdxRow, Column};
use crate::collection::View;
use crate::http::{HttpError, HttpResult, Request};
use crate::protocol::memento;

const PYWB_MEMBERS: &str = "urlkey,timestamp,url,mime,status,digest,length,offset,filename,redirect,orig.length,orig.offset,orig.filename,access";
const PYWB_WORDS: &str = "urlkey,timestamp,url,mime,status,digest,redirect,robotflags,length,offset,filename";
const INTERNET_ARCHIVE_WORDS: &str = "urlkey,timestamp,original,mimetype,statuscode,digest,length";

/// The parameters that add a column, unless `fl` chooses the columns.
const COUNT_COLUMNS: [(&str, &str); 4] = [
    ("showDupeCount", "dupecount"),
    ("showSkipCount", "skipcount"),
    ("showGroupCount", "groupcount"),
    ("lastSkipTimestamp", "endtimestamp"),
];

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Words,
    Cdxj,
    /// An object on each line.
    Objects,
    /// One array, with the names first.
    Array,
    Links,
}

/// A column, with the name that the client knows it by.
type NamedColumn = (Cow<'static, str>, Column);

fn columns_of<'a>(list: &'a str, keep: fn(&'a str) -> Cow<'static, str>) -> HttpResult<Vec<NamedColumn>> {
    list.split(',').map(str::trim).map(|name| Ok((keep(name), Column::named(name)?))).collect()
}

pub(super) struct CdxWriter {
    style: Style,
    columns: Vec<NamedColumn>,
    /// Whether the client chose the columns, and so wants each in every row.
    is_chosen: bool,
    has_rows: bool,
    /// A buffer that is reused, so that a row needs no new allocation.
    line: Vec<u8>,
}

impl CdxWriter {
    pub fn of(request: &Request, dialect: CdxDialect) -> HttpResult<CdxWriter> {
        let (style, usual) = match (dialect, request.get("output")) {
            (CdxDialect::Pywb, None) | (_, Some("cdxj")) => (Style::Cdxj, PYWB_MEMBERS),
            (CdxDialect::Pywb, Some("json")) => (Style::Objects, PYWB_MEMBERS),
            (CdxDialect::Pywb, Some("text")) => (Style::Words, PYWB_WORDS),
            (_, None | Some("text" | "txt")) => (Style::Words, INTERNET_ARCHIVE_WORDS),
            (_, Some("json")) => (Style::Array, INTERNET_ARCHIVE_WORDS),
            (_, Some("link")) => (Style::Links, PYWB_WORDS),
            (_, Some(other)) => {
                let message = format!("there is no output {other:?}: use cdxj, json, text or link");
                return Err(HttpError::bad(message));
            }
        };
        let chosen = request.get("fl").or(request.get("fields"));
        let mut columns = match chosen {
            Some(names) => columns_of(names, |name| name.to_owned().into())?,
            None => columns_of(usual, Cow::Borrowed)?,
        };
        for (flag, name) in COUNT_COLUMNS {
            if chosen.is_none() && request.is_set(flag) {
                columns.push((name.into(), Column::named(name)?));
            }
        }
        // pywb too writes chosen fields as plain words, unless it is asked for another output.
        let style = if chosen.is_some() && request.get("output").is_none() { Style::Words } else { style };
        Ok(CdxWriter::new(style, columns, chosen.is_some()))
    }

    /// The writer of the line that a filter with no field name is tested against. In pywb, that is the row as CDXJ.
    pub fn for_filters(dialect: CdxDialect) -> HttpResult<CdxWriter> {
        let (style, names) = match dialect {
            CdxDialect::Pywb => (Style::Cdxj, PYWB_MEMBERS),
            CdxDialect::InternetArchive => (Style::Words, PYWB_WORDS),
        };
        Ok(CdxWriter::new(style, columns_of(names, Cow::Borrowed)?, false))
    }

    fn new(style: Style, mut columns: Vec<NamedColumn>, is_chosen: bool) -> CdxWriter {
        // A CDXJ line starts with the SURT key and the timestamp, so its JSON object leaves them out.
        if style == Style::Cdxj {
            columns.retain(|(_, column)| !matches!(column, Column::UrlKey | Column::Timestamp));
        }
        CdxWriter { style, columns, is_chosen, has_rows: false, line: Vec::with_capacity(512) }
    }

    pub fn shows(&self, wanted: Column) -> bool {
        self.columns.iter().any(|(_, column)| *column == wanted)
    }

    pub fn content_type(&self) -> &'static str {
        match self.style {
            Style::Words => "text/plain; charset=utf-8",
            Style::Cdxj => "text/x-cdxj",
            Style::Objects => "text/x-ndjson",
            Style::Array => "application/json",
            Style::Links => memento::LINK_FORMAT,
        }
    }

    pub fn write(&mut self, view: &View, row: &CdxRow, output: &mut dyn Write) -> HttpResult<()> {
        let mut line = std::mem::take(&mut self.line);
        let is_first = !std::mem::replace(&mut self.has_rows, true);
        line.clear();
        match self.style {
            Style::Array => {
                if is_first {
                    write!(line, "[{}", self.columns.iter().map(|(name, _)| &**name).collect::<Value>())?;
                }
                write!(line, ",\n{}", Value::from(self.words(row)))?;
            }
            Style::Links => {
                let link = memento::memento_link(view, &row.capture, "memento")?;
                write!(line, "{}{link}", if is_first { "" } else { ",\n" })?;
            }
            _ => {
                self.push_line(&mut line, row);
                line.push(b'\n');
            }
        }
        self.line = line;
        Ok(output.write_all(&self.line)?)
    }

    fn words(&self, row: &CdxRow) -> Vec<Value> {
        self.columns.iter().map(|(_, column)| row.text(*column).into()).collect()
    }

    /// Writes a row in one of the styles that give each a line of its own.
    pub fn push_line(&self, line: &mut Vec<u8>, row: &CdxRow) {
        match self.style {
            Style::Objects => {}
            Style::Cdxj => drop(write!(line, "{} {} ", row.capture.urlkey(), row.capture.time())),
            _ => return push_words(line, &self.words(row)),
        }
        // cdx_toolkit needs a status in every row.
        let is_needed = |column| self.is_chosen || (self.style == Style::Objects && column == Column::Status);
        let members = self.columns.iter().filter_map(|(name, column)| {
            Some((name, row.value(*column).or(is_needed(*column).then_some("-".into()))?))
        });
        push_ascii_object(line, members);
    }

    pub fn finish(&self, resume_key: Option<String>, output: &mut dyn Write) -> io::Result<()> {
        match (self.style, resume_key) {
            (Style::Array, _) if !self.has_rows => writeln!(output, "[]"),
            (Style::Array, Some(key)) => writeln!(output, ",\n[],\n{}]", json!([key])),
            (Style::Array, None) => writeln!(output, "]"),
            (Style::Links, Some(key)) => writeln!(output, "\n\n{key}"),
            (Style::Links, None) if self.has_rows => writeln!(output),
            (Style::Objects, Some(key)) => writeln!(output, "{}", json!({"resumeKey": key})),
            (_, Some(key)) => writeln!(output, "\n{key}"),
            (_, None) => Ok(()),
        }
    }
}

//! The ways that a CDX server writes rows.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::{Value, json};
use warcstore_query::{push_ascii_object, push_words};

use super::{Column, Dialect, Row};
use crate::collection::View;
use crate::memento;
use crate::reply::{Outcome, Refusal};
use crate::request::Request;

const PYWB_MEMBERS: &str = "urlkey,timestamp,url,mime,status,digest,length,offset,filename,redirect,orig.length,orig.offset,orig.filename";
const PYWB_WORDS: &str = "urlkey,timestamp,url,mime,status,digest,redirect,robotflags,length,offset,filename";
const INTERNET_ARCHIVE_WORDS: &str = "urlkey,timestamp,original,mimetype,statuscode,digest,length";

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

fn columns_of<'a>(list: &'a str, keep: fn(&'a str) -> Cow<'static, str>) -> Outcome<Vec<NamedColumn>> {
    list.split(',').map(str::trim).map(|name| Ok((keep(name), Column::named(name)?))).collect()
}

pub(super) struct Layout {
    style: Style,
    columns: Vec<NamedColumn>,
    /// Whether the client chose the columns, and so wants each in every row.
    is_chosen: bool,
    has_rows: bool,
    /// Kept from row to row for its memory.
    line: Vec<u8>,
}

impl Layout {
    pub fn of(request: &Request, dialect: Dialect) -> Outcome<Layout> {
        let (style, usual) = match (dialect, request.get("output")) {
            (Dialect::Pywb, None) | (_, Some("cdxj")) => (Style::Cdxj, PYWB_MEMBERS),
            (Dialect::Pywb, Some("json")) => (Style::Objects, PYWB_MEMBERS),
            (Dialect::Pywb, Some("text")) => (Style::Words, PYWB_WORDS),
            (_, None | Some("text" | "txt")) => (Style::Words, INTERNET_ARCHIVE_WORDS),
            (_, Some("json")) => (Style::Array, INTERNET_ARCHIVE_WORDS),
            (_, Some("link")) => (Style::Links, PYWB_WORDS),
            (_, Some(other)) => {
                return Err(Refusal::bad(format!(
                    "there is no output {other:?}: use cdxj, json, text or link"
                )));
            }
        };
        let chosen = request.get("fl").or(request.get("fields"));
        let columns = match chosen {
            Some(names) => columns_of(names, |name| name.to_owned().into())?,
            None => columns_of(usual, Cow::Borrowed)?,
        };
        // pywb too writes chosen fields as plain words, unless it is asked for JSON.
        let style = if chosen.is_some() && style == Style::Cdxj { Style::Words } else { style };
        Ok(Layout {
            style,
            columns,
            is_chosen: chosen.is_some(),
            has_rows: false,
            line: Vec::with_capacity(512),
        })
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

    pub fn write(&mut self, view: &View, row: &Row, output: &mut dyn Write) -> io::Result<()> {
        let (mut line, is_first) =
            (std::mem::take(&mut self.line), !std::mem::replace(&mut self.has_rows, true));
        let words =
            || self.columns.iter().map(|(_, column)| row.text(*column).into()).collect::<Vec<Value>>();
        match self.style {
            Style::Words => push_words(&mut line, &words()),
            Style::Objects => self.push_object(&mut line, row, &self.columns),
            Style::Cdxj => {
                write!(line, "{} {} ", row.capture.urlkey(), row.capture.time())?;
                self.push_object(&mut line, row, &self.columns[2..]);
            }
            Style::Array => {
                if is_first {
                    write!(output, "[{}", self.columns.iter().map(|(name, _)| &**name).collect::<Value>())?;
                }
                return write!(output, ",\n{}", Value::from(words()));
            }
            Style::Links => {
                return write!(
                    output,
                    "{}{}",
                    if is_first { "" } else { ",\n" },
                    memento::memento_link(view, &row.capture, "memento")
                );
            }
        }
        line.push(b'\n');
        output.write_all(&line)?;
        line.clear();
        self.line = line;
        Ok(())
    }

    fn push_object(&self, line: &mut Vec<u8>, row: &Row, columns: &[NamedColumn]) {
        // cdx_toolkit needs a status in every row.
        let is_needed = |column| self.is_chosen || (self.style == Style::Objects && column == Column::Status);
        let members = columns.iter().filter_map(|(name, column)| {
            Some((name, row.value(*column).or(is_needed(*column).then_some("-".into()))?))
        });
        push_ascii_object(line, members);
    }

    pub fn finish(&self, resume_key: Option<String>, output: &mut dyn Write) -> io::Result<()> {
        match (self.style, resume_key) {
            (Style::Array, _) if !self.has_rows => writeln!(output, "[]"),
            (Style::Array, Some(key)) => writeln!(output, ",\n[],\n{}]", json!([key])),
            (Style::Array, None) => writeln!(output, "]"),
            (Style::Links, _) if self.has_rows => writeln!(output),
            (Style::Objects, Some(key)) => writeln!(output, "{}", json!({"resumeKey": key})),
            (_, Some(key)) => writeln!(output, "\n{key}"),
            (_, None) => Ok(()),
        }
    }
}

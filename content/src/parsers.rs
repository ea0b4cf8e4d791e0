//! The parsers that have no limits of their own, and so run in helper processes.

use std::io;

use serde::de::DeserializeOwned;
use warcstore_common::helpers::Service;

use crate::office::OfficeText;

/// The number must change whenever a parser would give other text, since an installed `warcstore` may be of another release.
pub const PARSERS: Service = Service { greeting: "warcstore parsers 2\n", work };

/// The first byte of a request.
#[derive(Clone, Copy)]
pub(crate) enum Parser {
    Document = 0,
    MainText = 1,
    /// The page comes after a line with its URL.
    Markdown = 2,
}

fn work(request: &[u8]) -> Vec<u8> {
    let answer = match request.split_first() {
        Some((&parser, body)) if parser == Parser::Document as u8 => {
            serde_json::to_vec(&crate::office::parse(body))
        }
        Some((&parser, rest)) if parser == Parser::Markdown as u8 => {
            let text = String::from_utf8_lossy(rest);
            let (url, html) = text.split_once('\n').unwrap_or_default();
            serde_json::to_vec(&crate::main_text::markdown(html, url))
        }
        Some((_, html)) => serde_json::to_vec(&crate::main_text::parse(&String::from_utf8_lossy(html))),
        None => Ok(Vec::new()),
    };
    answer.unwrap_or_default()
}

impl Parser {
    /// What it makes of a body, or `None` if that is too much for it. An error is the system's.
    pub fn read<T: DeserializeOwned>(self, body: &[u8]) -> io::Result<Option<T>> {
        let answer = PARSERS.ask(&[&[self as u8], body])?;
        Ok(answer.and_then(|answer| serde_json::from_slice(&answer).ok()))
    }
}

/// Reads a body that may be a document. The outer error is the system's.
pub fn read_document(
    body: &[u8],
    mime: Option<&str>,
) -> io::Result<Result<Option<OfficeText>, &'static str>> {
    OfficeText::read_with(body, mime, || Parser::Document.read(body))
}

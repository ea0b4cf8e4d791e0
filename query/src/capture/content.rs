//! A capture's body as text.

use std::io::Read;

use warcstore_content::{
    Document, OfficeText, Picture, START_BYTES, is_office, may_be_html, may_be_office, pictures_of,
    read_document, starts_as_document,
};
use warcstore_format::{Bytes, Data, Error, Result};

use super::{Capture, CaptureResponse, body};
use crate::source::Warning;

pub(crate) const TOO_LARGE: &str = "the body is too large to parse; `get` gives it whole";

/// What a reader sees of a page, a plain text or a document.
pub struct Prose<'a> {
    /// Its title.
    pub title: Option<&'a str>,
    /// Its text.
    pub text: &'a str,
    /// Whether it comes from a PDF or an office file.
    pub is_document: bool,
}

impl Prose<'_> {
    /// Whether it has neither.
    pub fn is_blank(&self) -> bool {
        self.title.unwrap_or_default().is_empty() && self.text.trim_start().is_empty()
    }
}

/// Whether a body of this declared type is likely to have [`Prose`]. Any other has it only if its bytes are a document.
pub fn may_have_prose(mime: Option<&str>) -> bool {
    may_be_html(mime) || may_be_office(mime) || mime == Some("text/plain")
}

/// Methods for search, which reads the text of captures.
pub trait CaptureProse {
    /// The body: from memory if it is small, and otherwise as a new stream.
    fn body_data(&self) -> Result<Option<Data>>;
    /// Its title and text, if it is a page, a plain text or a document.
    fn prose(&self) -> Result<Option<Prose<'_>>>;
    /// The pictures that it shows, if it is a page.
    fn pictures(&self) -> Result<Vec<Picture>>;
    /// The captions of those, each on a line, unless it has none.
    fn captions(&self) -> Result<Option<String>> {
        let captions: Vec<String> = self.pictures()?.into_iter().map(|picture| picture.caption).collect();
        Ok((!captions.is_empty()).then(|| captions.join("\n")))
    }
    /// Whether a field has been null because the body could not be parsed.
    fn was_unparsed(&self) -> bool;
}

impl CaptureProse for Capture {
    fn body_data(&self) -> Result<Option<Data>> {
        let lazy = self.lazy();
        if let Some(body) = lazy.body.get() {
            return Ok(body.clone().map(Data::Whole));
        } else if let Some(problem) = lazy.body_problem.get() {
            return Err(Error::Damaged(problem.clone()));
        }
        let body = self.open_body().map_err(|error| self.noting_damage(error))?;
        let loaded = body.map(|body| body::loaded(body, &self.catalog().listeners)).transpose();
        let body = loaded.map_err(|error| self.body_failure(error))?;
        match &body {
            Some(Data::Whole(bytes)) => drop(lazy.body.set(Some(bytes.clone()))),
            Some(Data::Streamed(_)) => {}
            None => drop(lazy.body.set(None)),
        }
        Ok(body)
    }

    fn prose(&self) -> Result<Option<Prose<'_>>> {
        if !self.is_document()?
            && let Some(content) = self.content()?
        {
            let title = content.page().and_then(|page| page.title.as_deref());
            return Ok(content.prose().map(|text| Prose { title, text, is_document: false }));
        }
        let document = self.lazy().document.get_or_try_init(|| self.read_document())?.as_ref();
        Ok(document.map(|OfficeText { title, text }| Prose {
            title: title.as_deref(),
            text,
            is_document: true,
        }))
    }

    fn pictures(&self) -> Result<Vec<Picture>> {
        let content = if self.is_document()? { None } else { self.content()? };
        Ok(content.map(|content| pictures_of(content, &self.url())).unwrap_or_default())
    }

    fn was_unparsed(&self) -> bool {
        self.lazy().was_unparsed.get().is_some()
    }
}

impl Capture {
    pub(crate) fn main_text(&self) -> Result<Option<String>> {
        match if self.is_document()? { None } else { self.content()? } {
            Some(content) => Ok(self.parsed(content.main_text().map_err(no_process)?)),
            None => Ok(self.prose()?.map(|prose| prose.text.to_owned())),
        }
    }

    /// A document or a plain text has no structure that is known, and so is given as its text.
    pub(crate) fn markdown(&self) -> Result<Option<String>> {
        match if self.is_document()? { None } else { self.content()? } {
            Some(content) => Ok(self.parsed(content.markdown(&self.url()).map_err(no_process)?)),
            None => self.main_text(),
        }
    }

    /// Takes a document's text from elsewhere, so that it need not be parsed.
    pub(crate) fn know_document(&self, document: OfficeText) {
        self.lazy().document.get_or_init(|| Some(document));
    }

    /// Whether its body starts as a document does, whatever type it was served as.
    fn is_document(&self) -> Result<bool> {
        if let Some(Some(_)) = self.lazy().document.get() {
            return Ok(true);
        } else if self.is_from_derivative() {
            return Ok(false);
        }
        let mut start = Vec::new();
        match self.body_data()? {
            Some(Data::Whole(body)) => return Ok(starts_as_document(&body)),
            Some(Data::Streamed(body)) => body
                .take(START_BYTES as u64)
                .read_to_end(&mut start)
                .map_err(|error| self.body_failure(error))?,
            None => 0,
        };
        // Most large ZIP files are no documents.
        Ok(starts_as_document(&start) && !start.starts_with(b"PK"))
    }

    fn read_document(&self) -> Result<Option<OfficeText>> {
        if self.is_from_derivative() {
            let fields = self.derived_fields()?;
            let [title, text] = ["title", "text"].map(|name| fields[name].as_str().map(str::to_owned));
            return Ok((title.is_some() || text.is_some())
                .then(|| OfficeText { title, text: text.unwrap_or_default() }));
        }
        let is_document = self.is_document()?;
        if !is_document && !may_be_office(self.mime()) {
            return Ok(None);
        }
        Ok(match self.body_data()? {
            Some(Data::Whole(body)) => self.parsed(read_document(&body, self.mime()).map_err(no_process)?),
            Some(Data::Streamed(_)) if is_document || is_office(self.mime()) => self.parsed(Err(TOO_LARGE)),
            _ => None,
        })
    }

    pub(crate) fn content(&self) -> Result<Option<&Document>> {
        self.lazy().content.get_or_try_init(|| self.decode_content()).map(Option::as_ref)
    }

    fn decode_content(&self) -> Result<Option<Document>> {
        if self.is_from_derivative() {
            return Ok(None);
        }
        let body = match self.body_data()? {
            Some(Data::Whole(body)) => body,
            Some(Data::Streamed(_)) if self.mime().is_some_and(warcstore_content::is_text) => {
                return Ok(self.parsed(Err(TOO_LARGE)));
            }
            _ => return Ok(None),
        };
        let content_type = self.content_type()?;
        Ok(self.parsed(Document::decode(&body, self.mime(), content_type.as_deref(), self.host().as_deref())))
    }

    /// Turns a failure to parse the body into a warning and a missing value.
    pub(crate) fn parsed<T>(&self, outcome: Result<Option<T>, &'static str>) -> Option<T> {
        outcome.unwrap_or_else(|reason| {
            self.lazy().was_unparsed.get_or_init(|| {
                self.catalog().counters.count_unparsed();
                self.catalog().listeners.warn(&Warning::Unparsed(self.row.problem(reason)));
            });
            None
        })
    }

    pub(crate) fn small_body(&self) -> Result<Option<Bytes>> {
        Ok(match self.body_data()? {
            Some(Data::Whole(body)) => Some(body),
            Some(Data::Streamed(_)) => self.parsed(Err(TOO_LARGE)),
            None => None,
        })
    }
}

fn no_process(error: std::io::Error) -> Error {
    Error::io("the process that parses documents failed", error)
}

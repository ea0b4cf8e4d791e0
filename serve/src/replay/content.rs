//! The body and content type of a replayed capture. Pages and style sheets are rewritten, and other bodies are not.

use std::io::{Cursor, Read};

use encoding_rs::Encoding;
use maud::{DOCTYPE, PreEscaped, html};
use warcstore_content::{detect_mime, encoding_of, is_text};
use warcstore_format::text::header_text;
use warcstore_query::{Capture, CaptureResponse, Field};

use super::banner;
use super::place::addresses_in;
use crate::collection::View;
use crate::http::{Destination, HttpResult, Reply};
use crate::timeline::route_to;
use warcstore_export::rewrite::{Rewriting, with_end_tags};

pub(super) const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css";
pub(super) const PDF: &str = "application/pdf";
const UNTYPED: &str = "application/octet-stream";
const XHTML: &str = "application/xhtml+xml";
pub(super) const SVG: &str = "image/svg+xml";

/// The type is found from this much of a page.
const SAMPLE_BYTES: u64 = 64 << 10;

/// A larger style sheet is not rewritten. The content security policy still keeps it from loading the live web.
const MAX_HELD_BYTES: u64 = 8 << 20;
/// Its record, its bytes, its text, and that text with far longer addresses take up to this many times its size.
const COPIES_OF_CSS: u64 = 10;

/// A capture's body, of which the start has been read to find its type.
pub(super) struct Content<'a> {
    capture: &'a Capture,
    modifier: &'a str,
    pub mime: Option<&'a str>,
    content_type: Option<Vec<u8>>,
    start: Vec<u8>,
    rest: Box<dyn Read>,
}

pub(super) enum Shown {
    Rewritten(Reply),
    /// A Content-Type, and the capture's own bytes.
    Unchanged(String, Box<dyn Read>),
}

impl<'a> Content<'a> {
    pub fn open(capture: &'a Capture, mut rest: Box<dyn Read>, modifier: &'a str) -> HttpResult<Content<'a>> {
        let content_type = capture.content_type()?;
        let mut start = Vec::new();
        let is_held = modifier != "id_" && (modifier == "cs_" || matches!(capture.mime(), Some(CSS | XHTML)));
        (&mut rest).take(if is_held { MAX_HELD_BYTES } else { SAMPLE_BYTES }).read_to_end(&mut start)?;
        let declared = capture.mime().filter(|mime| is_telling(mime));
        let detected = detect_mime(&start);
        let is_image = |mime: &str| mime.starts_with("image/");
        // A browser goes by the bytes of an image or a font, and takes what a page links as a style sheet for one.
        let mime = match (declared, detected) {
            (None, _) if modifier != "cs_" => detected,
            _ if modifier == "id_" => declared,
            (_, Some(SVG)) if modifier == "im_" => detected,
            (_, Some(found)) if !is_text(found) && !is_utf_16(&start, content_type.as_deref()) => {
                match declared {
                    Some(mime)
                        if !is_text(mime) && mime != UNTYPED && (is_image(mime) || !is_image(found)) =>
                    {
                        declared
                    }
                    _ => detected,
                }
            }
            _ if modifier == "cs_" => Some(CSS),
            _ => declared,
        };
        Ok(Content { capture, modifier, mime, content_type, start, rest })
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    pub fn is_html(&self) -> bool {
        matches!(self.mime, Some("text/html" | XHTML))
    }

    /// The response's Refresh header.
    pub fn refresh(&self) -> HttpResult<Option<String>> {
        Ok(self.capture.http_headers()?.and_then(|all| Some(header_text(all.get("refresh")?).into_owned())))
    }

    /// The encoding in which the `text` field reads it, for which the start of a long body is not always enough.
    pub fn encoding(&self) -> HttpResult<&'static Encoding> {
        let is_long = self.start.len() as u64 == SAMPLE_BYTES;
        let charset = is_long.then(|| self.capture.field(&Field::Charset)).transpose()?;
        let of_whole = charset.and_then(|name| Encoding::for_label(name.as_str()?.as_bytes()));
        let content_type = self.content_type.as_deref();
        let host = self.capture.host();
        Ok(of_whole
            .unwrap_or_else(|| encoding_of(&self.start, self.is_html(), content_type, host.as_deref())))
    }

    /// `banner_url` is the URL that was asked for, if a page is to have a banner.
    pub fn shown(self, view: &View, banner_url: Option<&str>) -> HttpResult<Shown> {
        let capture = self.capture;
        let mime = self.mime;
        let is_document = !["id_", "im_", "cs_"].contains(&self.modifier);
        let is_navigation = is_document && view.destination != Destination::Other;
        let banner = || banner_url.map(|url| banner::of(view, capture, url)).transpose();
        let bar = || banner().map(|banner| banner.map(|banner| banner.bar).unwrap_or_default());
        let is_xml = |mime: &str| mime.ends_with("xml") || mime.ends_with("xsl");
        Ok(Shown::Rewritten(match banner_url {
            Some(_) if self.is_empty() && self.refresh()?.is_none() => {
                Reply::text(HTML, bar()? + &banner::emptiness(capture.response()?.status()))
            }
            _ if (self.is_html() && self.modifier != "id_")
                || (self.is_empty() && (banner_url.is_some() || is_navigation)) =>
            {
                let addresses = addresses_in(view, capture, self.encoding()?);
                let rewriting = Rewriting::new(addresses, banner()?, self.refresh()?.as_deref());
                let start =
                    if mime == Some(XHTML) { with_end_tags(&self.start).into_owned() } else { self.start };
                let mut body = Cursor::new(start).chain(self.rest);
                Reply::new(HTML, move |output| Ok(rewriting.run(&mut body, output)?))
            }
            // XML can hold links and frames, which are not rewritten. So SVG is shown as an image, and other XML as text.
            _ if mime == Some(SVG) && is_document => {
                let image = view.embedded_path(route_to(view, capture, "im_")?, &capture.url());
                let page = html! { (DOCTYPE) (PreEscaped(bar()?)) img src=(image) alt="The archived image"; };
                Reply::text(HTML, page.into_string())
            }
            // A browser would save some kinds of text, where the reader wants to see them.
            _ if mime
                .is_some_and(|mime| (is_xml(mime) && is_document) || (is_text(mime) && is_navigation)) =>
            {
                let content_type = format!("text/plain; charset={}", self.encoding()?.name());
                return Ok(self.unchanged(content_type));
            }
            _ if mime == Some(CSS)
                && self.modifier != "id_"
                && (self.start.len() as u64) < MAX_HELD_BYTES =>
            {
                view.reserve(COPIES_OF_CSS * self.start.len() as u64)?;
                let addresses = addresses_in(view, capture, encoding_rs::UTF_8);
                Reply::text(
                    "text/css; charset=utf-8",
                    addresses.in_css(&self.encoding()?.decode(&self.start).0),
                )
            }
            _ => {
                let content_type = safe_type(self.content_type.as_deref(), mime);
                return Ok(self.unchanged(content_type));
            }
        }))
    }

    fn unchanged(self, content_type: String) -> Shown {
        Shown::Unchanged(content_type, self.into_bytes())
    }

    pub fn into_bytes(self) -> Box<dyn Read> {
        Box::new(Cursor::new(self.start).chain(self.rest))
    }
}

/// Text in UTF-16 looks binary.
fn is_utf_16(start: &[u8], content_type: Option<&[u8]>) -> bool {
    [encoding_rs::UTF_16LE, encoding_rs::UTF_16BE].contains(&encoding_of(start, false, content_type, None))
}

/// Whether a MIME type is well-formed enough to rely on. A browser is more lenient than we are, and could show
/// `text/html(` as a page that we have not rewritten.
fn is_telling(mime: &str) -> bool {
    let is_usual = |byte: u8| byte.is_ascii_alphanumeric() || b"/+-._".contains(&byte);
    mime.contains('/') && !mime.contains("unknown") && mime.bytes().all(is_usual)
}

/// The Content-Type to send for an unchanged body. It is never a list, of which a browser takes the last type, nor
/// multipart, which could hold a page with no content security policy.
fn safe_type(declared: Option<&[u8]>, mime: Option<&str>) -> String {
    let is_of_type = |text: &str| {
        text.split(';').next().zip(mime).is_some_and(|(own, mime)| own.trim().eq_ignore_ascii_case(mime))
    };
    let declared = declared.map(header_text).filter(|text| is_of_type(text));
    let is_plain = |text: &&str| !text.contains(',') && !text.to_ascii_lowercase().starts_with("multipart/");
    let safe = declared.as_deref().filter(is_plain).or(mime.filter(is_plain));
    safe.unwrap_or(UNTYPED).to_owned()
}

//! A request's parts, as handlers want them.

use std::borrow::Cow;
use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use percent_encoding::percent_decode_str;
use warcstore_format::text::url_text;
use warcstore_format::{Error, Period, Timestamp};

use super::reply::HttpError;
use super::visit::{Notes, Visitor};

/// A parsed request. axum's `Path` and `Query` would reject or mangle the non-UTF-8 bytes that archived URLs can hold.
pub(crate) struct Request {
    pub visitor: Visitor,
    pub notes: Notes,
    /// When it came.
    pub time: Timestamp,
    uri: Uri,
    headers: HeaderMap,
    parameters: Vec<(String, String)>,
}

/// Where the client will put the answer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    /// A browser's whole window.
    Window,
    /// A frame in a browser's page.
    Frame,
    /// An image or the like in a page, or any client that is not a browser.
    Other,
}

/// Undoes percent-encoding. Bytes that are not UTF-8 stay encoded, which still names the same URL.
pub(crate) fn decoded(text: &str) -> String {
    url_text(&Cow::from(percent_decode_str(text))).into_owned()
}

/// The archived URL that ends a path. cdx_toolkit encodes the whole URL, colon and all, and so do we for an odd one and for the
/// action of a form. The fields that a browser adds to such a URL follow its own query.
pub(crate) fn url_in(end: &str) -> String {
    let after_scheme = end.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    if !after_scheme.starts_with("%3A") && !after_scheme.starts_with("%3a") {
        return end.to_owned();
    }
    let (encoded, fields) = end.split_once('?').unwrap_or((end, ""));
    let url = decoded(encoded);
    match fields {
        "" => url,
        _ if url.contains('?') => format!("{url}&{fields}"),
        _ => format!("{url}?{fields}"),
    }
}

pub(crate) fn form_decoded(text: &str) -> String {
    decoded(&text.replace('+', " "))
}

pub(crate) fn form_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Parses a time from a Wayback client. Such clients compare digits as text and pad them with zeros or nines, so digits
/// that are no valid date are accepted too.
pub(crate) fn period_of(text: &str) -> Result<Period, HttpError> {
    let mistake = match text.parse() {
        Ok(period) => return Ok(period),
        Err(mistake) => Error::from(mistake),
    };
    let padded = |filler: char| {
        text.chars().chain(std::iter::repeat(filler)).take(4).collect::<String>().parse::<Period>().ok()
    };
    let lenient = || {
        if text.len() < 4 {
            return Some(Period::between(padded('0')?.start(), padded('9')?.end()));
        }
        let (period, rest) = [12, 10, 8, 6, 4]
            .into_iter()
            .find_map(|count| Some((text.get(..count)?.parse::<Period>().ok()?, &text[count..])))?;
        Some(if rest.starts_with("00") { period.start() } else { period.end() }.into())
    };
    let is_digits = text.len() <= 14 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits.then(lenient).flatten().ok_or_else(|| mistake.into())
}

/// Whether a request is a browser's. Over plain HTTP to another machine, one sends no Sec-Fetch-Dest. Java's client asks for HTML too.
pub(crate) fn is_browser(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_from_page = headers.contains_key("referer") && text("user-agent").starts_with("Mozilla/");
    let wants_page = text("accept").contains("text/html") && !text("user-agent").starts_with("Java/");
    headers.contains_key("sec-fetch-dest") || is_from_page || wants_page
}

impl<S: Sync> FromRequestParts<S> for Request {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Request, Infallible> {
        Ok(Request::take_from(parts))
    }
}

impl Request {
    pub fn take_from(parts: &mut Parts) -> Request {
        let query = parts.uri.query().unwrap_or_default();
        let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let (visitor, notes) = parts.extensions.remove().unwrap_or_default();
        Request {
            parameters: pairs.map(|(name, value)| (form_decoded(name), form_decoded(value))).collect(),
            visitor,
            notes,
            time: Timestamp::now(),
            uri: parts.uri.clone(),
            headers: std::mem::take(&mut parts.headers),
        }
    }

    /// Its path and its query.
    pub fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    /// A segment of the path as it was sent. The collection's name is number 0.
    pub fn segment(&self, number: usize) -> &str {
        self.uri.path().split('/').nth(number + 1).unwrap_or_default()
    }

    /// The archived URL that starts at a segment. It keeps its own query string.
    pub fn url_from(&self, segment: usize) -> String {
        url_in(self.target().splitn(segment + 2, '/').nth(segment + 1).unwrap_or_default())
    }

    /// The decoded path from a segment on.
    pub fn path_from(&self, segment: usize) -> String {
        decoded(self.uri.path().splitn(segment + 2, '/').nth(segment + 1).unwrap_or_default())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The Range header, unless If-Range shows that the client holds part of another version than the one with this tag.
    pub fn range_of(&self, entity_tag: Option<&str>) -> Option<&str> {
        let is_same_version = match self.headers.get("if-range") {
            Some(held) => entity_tag.is_some_and(|tag| held == tag),
            None => true,
        };
        if is_same_version { self.header("range") } else { None }
    }

    pub fn destination(&self) -> Destination {
        // Over plain HTTP to another machine, a browser sends no Sec-Fetch-Dest. It marks its navigations all the same,
        // and the path of a frame has a modifier.
        let is_navigation = || self.header("upgrade-insecure-requests").is_some();
        match self.header("sec-fetch-dest") {
            Some("document") => Destination::Window,
            Some("iframe" | "frame") => Destination::Frame,
            None if is_navigation() && self.segment(1).ends_with("if_") => Destination::Frame,
            None if is_navigation() => Destination::Window,
            _ => Destination::Other,
        }
    }

    /// The server's address as the client knows it.
    pub fn origin(&self) -> String {
        let scheme = if self.header("x-forwarded-proto") == Some("https") { "https" } else { "http" };
        format!("{scheme}://{}", self.header("host").unwrap_or_default())
    }

    /// A parameter's values. An empty one counts as absent, since forms and pywb send those.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let given = self.parameters.iter().filter(move |(known, value)| known == name && !value.is_empty());
        given.map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, HttpError> {
        let invalid = |value| HttpError::bad(format!("{name} must be a whole number, not {value:?}"));
        self.get(name).map(|value| value.parse().map_err(|_| invalid(value))).transpose()
    }
}

//! A request's parts, as handlers want them.

use std::borrow::Cow;
use std::str::FromStr;

use axum::http::Method;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use percent_encoding::percent_decode_str;
use warcstore_format::text::url_text;
use warcstore_format::{Error, Period};

use crate::pass;
use crate::reply::Refusal;

pub(crate) struct Request {
    parts: Parts,
    parameters: Vec<(String, String)>,
}

/// Bytes that are not UTF-8 stay percent-encoded, which names the same URL.
pub(crate) fn decoded(text: &str) -> String {
    url_text(&Cow::from(percent_decode_str(text))).into_owned()
}

pub(crate) fn form_decoded(text: &str) -> String {
    decoded(&text.replace('+', " "))
}

pub(crate) fn form_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// A time as Wayback clients write it. They compare digits as text, and pad a time with zeros or nines.
pub(crate) fn period_of(text: &str) -> Result<Period, Refusal> {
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

impl Request {
    pub fn new(parts: Parts) -> Request {
        let pairs = parts
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let parameters = pairs.map(|(name, value)| (form_decoded(name), form_decoded(value))).collect();
        Request { parts, parameters }
    }

    pub fn method(&self) -> &Method {
        &self.parts.method
    }

    /// The path and the query string as they were sent, after any pass.
    pub fn target(&self) -> &str {
        pass::split(self.whole_target()).map_or(self.whole_target(), |(_, target)| target)
    }

    pub fn pass(&self) -> Option<&str> {
        pass::split(self.whole_target()).map(|(pass, _)| pass)
    }

    fn whole_target(&self) -> &str {
        self.parts.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.parts.headers.get(name)?.to_str().ok()
    }

    pub fn host(&self) -> Option<Authority> {
        let is_plain =
            |host: &&str| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
        self.header("host").filter(is_plain)?.parse().ok()
    }

    /// The server's address as the client knows it.
    pub fn origin(&self) -> String {
        let scheme = if self.header("x-forwarded-proto") == Some("https") { "https" } else { "http" };
        format!("{scheme}://{}", self.header("host").unwrap_or_default())
    }

    /// A parameter's values. An empty one counts as absent, since forms and pywb send those.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.parameters
            .iter()
            .filter(move |(known, value)| known == name && !value.is_empty())
            .map(|(_, value)| &**value)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let invalid = |value| Refusal::bad(format!("{name} must be a whole number, not {value:?}"));
        self.get(name).map(|value| value.parse().map_err(|_| invalid(value))).transpose()
    }
}

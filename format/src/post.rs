//! How pywb tells apart the requests to one URL: it adds the method and the body to the URL's query.

use std::collections::HashMap;
use std::fmt::Write;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::{Number, Value};

use crate::headers::Headers;
use crate::surt::{split_key, surt};
use crate::text::header_text;

/// The parameter that names the method.
pub const METHOD_PARAMETER: &str = "__wb_method=";
/// Only this many characters of a body count.
pub const MAX_BODY_CHARACTERS: usize = 4096;

const FORM: &str = "application/x-www-form-urlencoded";
const IN_FORM: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');

/// What a request adds to its URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestQuery {
    /// The method, in upper case.
    pub method: String,
    /// The body of a POST or a PUT as a query string. An index calls it `requestBody`.
    pub body: String,
}

impl RequestQuery {
    /// The query for a request with this payload.
    pub fn new(method: &str, content_type: &str, payload: &[u8]) -> RequestQuery {
        let has_body = ["POST", "PUT"].contains(&method) && !payload.is_empty();
        let body = if has_body { query_of(content_type, payload) } else { String::new() };
        RequestQuery { method: method.to_owned(), body: body.chars().take(MAX_BODY_CHARACTERS).collect() }
    }

    /// The SURT key of a URL with this request added. A GET adds nothing.
    pub fn key(&self, url: &[u8]) -> String {
        if self.method == "GET" {
            return surt(url);
        }
        let start = if url.contains(&b'?') { '&' } else { '?' };
        let body = self.body.replace("WB_wombat_", "");
        let separator = if body.is_empty() { "" } else { "&" };
        surt(&[url, format!("{start}{METHOD_PARAMETER}{}{separator}{body}", self.method).as_bytes()].concat())
    }
}

/// The key of a URL in which a form's body follows the method just as it was sent, with its escapes.
pub fn key_of_sent_form(url: &str) -> Option<String> {
    let (own, rest) = url.split_once(METHOD_PARAMETER)?;
    let (method, body) = rest.split_once('&').unwrap_or((rest, ""));
    let body = body.strip_suffix(&format!("&{METHOD_PARAMETER}{method}")).unwrap_or(body);
    Some(
        RequestQuery::new(&method.to_ascii_uppercase(), FORM, body.as_bytes())
            .key(own.strip_suffix(['?', '&'])?.as_bytes()),
    )
}

/// Whether a SURT key names a request's method.
pub fn names_method(key: &str) -> bool {
    split_key(key).1.any(|parameter| parameter.starts_with(METHOD_PARAMETER))
}

fn query_of(content_type: &str, payload: &[u8]) -> String {
    let is = |start: &str| content_type.starts_with(start);
    let query = if is(FORM) {
        let decoded =
            |form: &str| percent_decode_str(&form.replace('+', " ")).decode_utf8_lossy().into_owned();
        str::from_utf8(payload).ok().map(decoded)
    } else if is("multipart/") {
        of_parts(content_type, payload)
    } else if is("application/json") {
        Some(of_json(payload).unwrap_or_default())
    } else {
        is("text/plain").then(|| of_json(payload)).flatten()
    };
    query.unwrap_or_else(|| format!("__wb_post_data={}", data_encoding::BASE64.encode(payload)))
}

fn add_pair(query: &mut String, name: &str, value: &[u8]) {
    let encoded = |text: &[u8]| {
        percent_encode(&text[..text.len().min(MAX_BODY_CHARACTERS)], IN_FORM).to_string().replace("%20", "+")
    };
    if query.len() < MAX_BODY_CHARACTERS {
        let separator = if query.is_empty() { "" } else { "&" };
        let _ = write!(query, "{separator}{}={}", encoded(name.as_bytes()), encoded(value));
    }
}

/// A parameter of a header's value, such as the `name` in `form-data; name="a"`.
fn parameter<'a>(value: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = value.split(';').filter_map(|pair| pair.split_once('='));
    Some(pairs.find(|(known, _)| known.trim().eq_ignore_ascii_case(name))?.1.trim().trim_matches('"'))
}

fn of_parts(content_type: &str, payload: &[u8]) -> Option<String> {
    let boundary = format!("--{}", parameter(content_type, "boundary")?);
    let mut query = String::new();
    let mut starts = memchr::memmem::find_iter(payload, &boundary).peekable();
    while let Some((start, &end)) = starts.next().zip(starts.peek()) {
        let part = payload[start + boundary.len()..end].trim_ascii_start();
        let (headers, length) = Headers::parse(part, 0, true).ok()?;
        let content = part[length..].strip_suffix(b"\n").unwrap_or(&part[length..]);
        let disposition = header_text(headers.get("content-disposition")?);
        add_pair(
            &mut query,
            parameter(&disposition, "name")?,
            content.strip_suffix(b"\r").unwrap_or(content),
        );
    }
    Some(query)
}

fn of_json(payload: &[u8]) -> Option<String> {
    let json = serde_json::from_slice(payload).ok()?;
    let mut query = String::new();
    add_scalars(&json, "", &mut HashMap::new(), &mut query);
    Some(query)
}

/// Adds each scalar under the name of its nearest member. `uses` counts the names, since repeats are numbered.
fn add_scalars<'a>(value: &'a Value, name: &'a str, uses: &mut HashMap<&'a str, u64>, query: &mut String) {
    let text = match value {
        Value::Object(members) => {
            return members.iter().for_each(|(name, member)| add_scalars(member, name, uses, query));
        }
        Value::Array(items) => return items.iter().for_each(|item| add_scalars(item, name, uses, query)),
        _ if name.is_empty() => return,
        Value::String(text) => text.clone(),
        Value::Number(number) => as_in_python(number),
        other => other.to_string(),
    };
    match *uses.entry(name).and_modify(|count| *count += 1).or_insert(1) {
        1 => add_pair(query, name, text.as_bytes()),
        count => add_pair(query, &format!("{name}.{count}_"), text.as_bytes()),
    }
}

/// pywb writes a whole float with all its digits, and a small one with an exponent of at least two digits.
fn as_in_python(number: &Number) -> String {
    match number.as_f64().filter(|_| number.is_f64()) {
        None => number.to_string(),
        Some(float) if float.fract() == 0.0 => format!("{:.0}", float + 0.0),
        Some(float) => match format!("{float:e}").split_once("e-").filter(|_| float.abs() < 1e-4) {
            Some((digits, exponent)) => format!("{digits}e-{exponent:0>2}"),
            None => float.to_string(),
        },
    }
}

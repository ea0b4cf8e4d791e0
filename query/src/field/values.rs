//! The functions behind the built-in fields that need more than a line of code.

use std::borrow::Cow;
use std::io::Read;
use std::sync::{Arc, LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Map, Value, json};
use warcstore_common::contained;
use warcstore_content::{Document, ParsedHtml, detect_mime};
use warcstore_format::body::OnCutShort;
use warcstore_format::digest::{Algorithm, Hasher, sha1_hex};
use warcstore_format::text::{header_text, url_text};
use warcstore_format::{Headers, Result, Timestamp, browser_url};

use crate::capture::{Capture, CaptureProse, KEPT_BODY_BYTES, TOO_LARGE};

/// The MIME type of a large body is detected from this many bytes at its start.
const SNIFFED_BYTES: usize = 64 << 10;

/// A CDX index may have no columns for the file and the offset.
pub(super) fn has_position(capture: &Capture) -> bool {
    !capture.filename().is_empty()
}

pub(super) fn of_page(
    capture: &Capture,
    part: fn(&ParsedHtml) -> Result<Option<String>, &'static str>,
) -> Result<Value> {
    Ok(capture.content()?.and_then(Document::page).and_then(|page| capture.parsed(part(page))).into())
}

pub(super) fn body_length(capture: &Capture) -> Result<Value> {
    match capture.body_summary() {
        Some(summary) => Ok(summary.length.into()),
        None => capture.measure(|body| body.len().into(), |(length, _)| (*length).into()),
    }
}

pub(super) fn body_sha1(capture: &Capture) -> Result<Value> {
    match capture.body_summary().and_then(|summary| summary.sha1.as_deref()) {
        Some(sha1) => Ok(sha1.into()),
        None => capture.measure(|body| sha1_hex(body).into(), |(_, sha1)| sha1.as_str().into()),
    }
}

pub(super) fn detected_mime(capture: &Capture) -> Result<Value> {
    let start = capture.body_data()?.map(|body| body.sample(SNIFFED_BYTES)).transpose();
    let start = start.map_err(|error| capture.body_failure(error))?;
    Ok(start.and_then(|(start, _)| detect_mime(&start)).into())
}

pub(super) fn hash(capture: &Capture, algorithm: Algorithm) -> Result<Value> {
    let (Some(body), mut hasher) = (capture.body_data()?, Hasher::new(algorithm)) else {
        return Ok(Value::Null);
    };
    std::io::copy(&mut body.into_stream(), &mut hasher).map_err(|error| capture.body_failure(error))?;
    Ok(hasher.finish_hex().into())
}

pub(super) fn image_size(capture: &Capture) -> Result<Option<imagesize::ImageSize>> {
    let start = capture.body_data()?.map(|body| body.sample(KEPT_BODY_BYTES)).transpose();
    let start = start.map_err(|error| capture.body_failure(error))?;
    // Some formats start with letters that could begin a text.
    let image = start.filter(|(start, _)| detect_mime(start).is_some_and(|mime| mime.starts_with("image/")));
    Ok(image.and_then(|(start, _)| contained(|| imagesize::blob_size(&start).ok()).flatten()))
}

pub(super) fn last_modified(capture: &Capture) -> Result<Value> {
    let parse = |headers: Headers| {
        // Old servers add the length.
        let text = header_text(headers.get("last-modified")?).split(';').next()?.trim().to_owned();
        let in_older_form =
            || httpdate::parse_http_date(&text).ok()?.duration_since(std::time::UNIX_EPOCH).ok();
        Timestamp::from_http_date(&text)
            .or_else(|| Timestamp::from_unix(in_older_form()?.as_secs() as i64, 0))
    };
    Ok(capture.http_headers()?.and_then(parse).map(Timestamp::to_iso).into())
}

/// The name that the server gave a download in Content-Disposition: its `filename*`, or else its `filename`.
pub fn download_name(capture: &Capture) -> Result<Option<String>> {
    static PARAMETER: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r#"(?i)(?:^|;)\s*filename(\*)?\s*=\s*(?:"([^"]*)"|([^;]*))"#));
    let headers = capture.http_headers()?.unwrap_or_default();
    let disposition = header_text(headers.get("content-disposition").unwrap_or_default());
    let parameters = PARAMETER.iter().flat_map(|parameter| parameter.captures_iter(&disposition));
    let name = parameters.max_by_key(|found| found.get(1).is_some()).and_then(|found| {
        let value = found.get(2).or(found.get(3))?.as_str().trim();
        let encoded = found.get(1).and_then(|_| value.splitn(3, '\'').last());
        let decoded = encoded.map(|encoded| percent_decode_str(encoded).decode_utf8_lossy());
        Some(decoded.as_deref().unwrap_or(value).to_owned())
    });
    Ok(name.filter(|name| !name.is_empty()))
}

pub(super) fn name(capture: &Capture) -> Result<Option<String>> {
    if !capture.has_real_headers()? {
        return Ok(None);
    }
    let of_url = || {
        let url = browser_url(&capture.url())?;
        let last = url.path_segments()?.next_back()?.split(';').next()?;
        Some(url_text(&Cow::from(percent_decode_str(last))).into_owned())
    };
    let given = download_name(capture)?.and_then(|path| path.rsplit(['/', '\\']).next().map(str::to_owned));
    Ok(given.or_else(of_url).filter(|name| !name.is_empty()))
}

pub(super) fn extension(capture: &Capture) -> Result<Value> {
    let end = name(capture)?
        .and_then(|name| Some(std::path::Path::new(&name).extension()?.to_str()?.to_lowercase()));
    Ok(end.filter(|end| (1..=10).contains(&end.len()) && end.chars().all(char::is_alphanumeric)).into())
}

pub(super) fn request(capture: &Capture) -> Result<Value> {
    let Some(request) = capture.request()? else { return Ok(Value::Null) };
    let Some(http) = request.http.clone() else { return Ok(Value::Null) };
    let (mut body, on_cut_short): (_, OnCutShort) = (Vec::new(), Arc::new(|| {}));
    request
        .into_body(&on_cut_short)
        .and_then(|data| data.into_stream().take(KEPT_BODY_BYTES as u64 + 1).read_to_end(&mut body))
        .map_err(|error| capture.row.failure(error))?;
    let body =
        if body.len() > KEPT_BODY_BYTES { capture.parsed(Err(TOO_LARGE)) } else { Some(header_text(&body)) };
    let line = header_text(&http.first_line);
    let (method, rest) = line.split_once(' ').unwrap_or((&line, ""));
    let target = rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target);
    Ok(json!({"method": method, "target": target, "headers": headers_json(&http.headers), "body": body}))
}

/// All the values of a header field, joined with commas as in HTTP. Cookies can hold commas, so each gets a line.
pub(super) fn header_value(headers: &Headers, name: &str) -> Option<String> {
    let values: Vec<_> = headers.get_all(name).map(header_text).collect();
    (!values.is_empty()).then(|| values.join(separator(name)))
}

fn separator(name: &str) -> &'static str {
    if name.eq_ignore_ascii_case("set-cookie") { "\n" } else { ", " }
}

/// Header fields as a JSON object. The values of a repeated field are joined, under the first spelling of its name.
pub fn headers_json(headers: &Headers) -> Value {
    let mut object = Map::new();
    let mut spellings = std::collections::HashMap::new();
    for (name, value) in headers.iter() {
        let name: &String = spellings.entry(name.to_ascii_lowercase()).or_insert_with(|| name.into_owned());
        match object.get_mut(name) {
            Some(Value::String(earlier)) => earlier.extend([separator(name), &value]),
            _ => drop(object.insert(name.clone(), value.into())),
        }
    }
    object.into()
}

//! What derivatives say of one capture.

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use warcstore_common::Sorter;
use warcstore_content::{Document, links_of};
use warcstore_format::text::escape_html;
use warcstore_format::{Error, Period, Result};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Description {
    pub url: String,
    pub date: String,
    /// The id of the real record.
    pub id: Option<String>,
    /// The lines of the WARC header that are not given above. A WET has none.
    pub head: Vec<String>,
    /// The status line and the header lines.
    pub http: Vec<String>,
    /// The real record's file and offset.
    pub place: Option<(String, u64)>,
    pub length: u64,
    /// Values by the names of their fields. Only a WAT has `warc_headers`, as a list of names and values.
    pub fields: Map<String, Value>,
}

/// Reads tags as those of a real page are read, so that both give the same values.
pub(super) fn page_of(tags: &str) -> Option<Document> {
    Document::decode(tags.as_bytes(), Some("text/html"), Some(b"text/html; charset=utf-8"), None).ok()?
}

pub(super) fn links_in(page: Option<&Document>, url: &str) -> Value {
    page.and_then(|page| links_of(page, url).ok()?).into()
}

pub(super) fn tag<'a>(
    name: &str,
    attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    text: &str,
) -> String {
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-:".contains(c), "");
    let attributes =
        attributes.into_iter().map(|(name, value)| format!(" {}=\"{}\"", plain(name), escape_html(value)));
    format!("<{0}{1}>{2}</{0}>", plain(name), attributes.collect::<String>(), escape_html(text))
}

impl Description {
    fn second(&self) -> Option<i64> {
        self.date.parse::<Period>().ok().map(|period| period.start().unix_seconds())
    }

    pub fn check(self) -> io::Result<Description> {
        let is_sound = !self.url.is_empty() && self.second().is_some();
        is_sound.then_some(self).ok_or_else(|| io::Error::other("this entry has no URL, or no valid date"))
    }

    /// An item that sorts next to the others of its URL and second, and after them if it has only text.
    pub fn sortable(&self) -> io::Result<String> {
        let second = self.second().unwrap_or(0);
        let json = serde_json::to_string(self)?;
        Ok(format!("{}\0{second}\0{}\n{json}", self.url, u8::from(self.head.is_empty())))
    }

    /// A WARC record with the capture's headers, and with its fields as the payload.
    pub fn stand_in(&self) -> Vec<u8> {
        let lines = |lines: &[String]| {
            // A WAT joins the values of a repeated header, and those of cookies by line ends.
            let repeated = |line: &String| {
                let name = line.split_once(':').map_or("", |(name, _)| name).replace(['\r', '\n'], " ");
                let is_cookie = name.eq_ignore_ascii_case("set-cookie");
                let joint = if is_cookie { format!("\r\n{name}: ") } else { " ".to_owned() };
                line.replace('\r', " ").replace('\n', &joint) + "\r\n"
            };
            lines.iter().map(repeated).collect::<String>()
        };
        let http = if self.http.is_empty() { String::new() } else { lines(&self.http) + "\r\n" };
        let block = http + &Value::from(self.fields.clone()).to_string();
        let mut head = vec![
            "WARC/1.1".to_owned(),
            format!("WARC-Target-URI: {}", self.url),
            format!("WARC-Date: {}", self.date),
        ];
        head.extend(self.id.iter().map(|id| format!("WARC-Record-ID: {id}")));
        head.extend(
            self.head.iter().cloned().chain(self.head.is_empty().then(|| "WARC-Type: resource".to_owned())),
        );
        format!("{}Content-Length: {}\r\n\r\n{block}\r\n\r\n", lines(&head), block.len()).into_bytes()
    }
}

/// One description for each capture, from the sorted items of all files.
pub(super) fn joined(sorter: Sorter) -> Result<impl Iterator<Item = io::Result<Description>>> {
    let parse = |item: Vec<u8>| {
        Ok(serde_json::from_slice::<Description>(&item[memchr::memrchr(b'\n', &item).unwrap_or(0)..])?)
    };
    let mut all = sorter.finish().map_err(Error::temporary)?.map(move |item| item.and_then(parse)).peekable();
    let groups = std::iter::from_fn(move || {
        let mut group = match all.next()? {
            Ok(first) => vec![first],
            Err(error) => return Some(vec![Err(error)]),
        };
        let is_in = |next: &Description, group: &[Description]| {
            next.url == group[0].url && next.second() == group[0].second()
        };
        while let Some(Ok(next)) = all.next_if(|next| next.as_ref().is_ok_and(|next| is_in(next, &group))) {
            let is_same = |known: &&mut Description| {
                let agree_in_id =
                    known.id.as_ref().zip(next.id.as_ref()).is_none_or(|(one, other)| one == other);
                agree_in_id && (next.place.is_none() || next.place == known.place)
            };
            match group.iter_mut().find(is_same) {
                Some(known) => known.fields.extend(next.fields),
                None => group.push(next),
            }
        }
        Some(group.into_iter().map(Ok).collect())
    });
    Ok(groups.flatten())
}

//! Reading the records of WAT and WET files.

use std::io::{self, Read};

use serde_json::{Map, Value};
use warcstore_content::Document;
use warcstore_format::text::{header_text, url_text};
use warcstore_format::{Period, Record, Timestamp, Warcinfo};

use super::description::{Description, links_in, page_of, tag};

const MAX_BLOCK_BYTES: u64 = 32 << 20;

/// These headers are written anew, or would be wrong in a stand-in.
const OWN_HEADERS: [&str; 6] = [
    "warc-target-uri",
    "warc-date",
    "warc-record-id",
    "content-length",
    "warc-block-digest",
    "warc-segment-number",
];

/// Common Crawl's extractor decodes HTML entities since this time, 1 July 2019, in Unix seconds.
const ENTITIES_DECODED_SINCE: i64 = 1_561_939_200;

/// What a file's warcinfo says of the program that wrote it.
#[derive(Default)]
pub(super) struct Extractor {
    software: Option<String>,
    ran: Option<Timestamp>,
}

impl Extractor {
    fn of(warcinfo: &Warcinfo) -> Extractor {
        Extractor {
            software: warcinfo.get("Software-Info").or(warcinfo.get("software")).map(str::to_owned),
            ran: warcinfo.get("Extracted-Date").and_then(Timestamp::from_http_date),
        }
    }

    /// Whether it left titles and links as the page's markup has them, such as `&amp;`. `written` is the record's date.
    fn keeps_entities(&self, written: Option<Timestamp>) -> bool {
        let is_old = self.ran.or(written).is_some_and(|time| time.unix_seconds() < ENTITIES_DECODED_SINCE);
        match &self.software {
            Some(software) if software.contains("ia-web-commons") => is_old,
            // The library that Common Crawl's was forked from.
            Some(software) => {
                software.contains("archive-commons") || software.contains("archive-metadata-extractor")
            }
            None => is_old,
        }
    }
}

/// What a record says of a capture, if it is about one. A warcinfo changes `extractor` for the records after it.
pub(super) fn description_of(record: Record, extractor: &mut Extractor) -> io::Result<Option<Description>> {
    if record.head.is("warcinfo") {
        *extractor = Extractor::of(&Warcinfo::read(record)?);
        return Ok(None);
    }
    let head = record.head.clone();
    let mut block = Vec::new();
    let is_wat = head.is("metadata") && head.mime().as_deref() == Some("application/json");
    if !is_wat && !head.is("conversion") {
        return Ok(None);
    } else if head.block_length > MAX_BLOCK_BYTES {
        return Err(io::Error::other("this record holds more than 32 MiB"));
    }
    record.into_block().into_stream().read_to_end(&mut block)?;
    if is_wat {
        let json = serde_json::from_slice(&block)
            .map_err(|_| io::Error::other("this record's JSON is not valid"))?;
        let written =
            head.headers.get("warc-date").and_then(|date| Period::parse(date).ok()).map(Period::start);
        return of_envelope(&json, extractor.keeps_entities(written)).map(Description::check).transpose();
    }
    let header = |name| head.headers.get(name).map(|value| header_text(value).into_owned());
    let description = Description {
        url: url_text(head.uri("warc-target-uri").unwrap_or_default()).into_owned(),
        date: header("warc-date").unwrap_or_default(),
        id: header("warc-refers-to"),
        fields: Map::from_iter([("text".to_owned(), String::from_utf8_lossy(&block).trim_end().into())]),
        ..Description::default()
    };
    description.check().map(Some)
}

/// The members of an object as headers. Newer files give a repeated header as a list.
fn headers(object: &Value) -> impl Iterator<Item = (&str, &str)> {
    object.as_object().into_iter().flatten().flat_map(|(name, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().filter_map(move |value| Some((&**name, value.as_str()?)))
    })
}

fn header_line((name, value): (&str, &str)) -> String {
    format!("{name}: {value}")
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn of_envelope(json: &Value, keeps_entities: bool) -> Option<Description> {
    let envelope = &json["Envelope"];
    let container = &json["Container"];
    let warc = &envelope["WARC-Header-Metadata"];
    let arc = &envelope["ARC-Header-Metadata"];
    let response = &envelope["Payload-Metadata"]["HTTP-Response-Metadata"];
    let header = |object, name: &str| {
        headers(object).find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let url = header(warc, "WARC-Target-URI").or(header(arc, "Target-URI"))?.trim_matches(['<', '>']);
    let mut head: Vec<String> = match header(warc, "WARC-Type") {
        Some("response" | "resource" | "revisit") => headers(warc)
            .filter(|(name, _)| !OWN_HEADERS.contains(&&*name.to_ascii_lowercase()))
            .map(header_line)
            .collect(),
        None if !url.starts_with("filedesc:") => vec!["WARC-Type: response".to_owned()],
        _ => return None,
    };
    let status = response["Response-Message"]["Status"].as_str();
    head.extend(
        header(arc, "Content-Type")
            .filter(|_| status.is_none())
            .map(|mime| header_line(("Content-Type", mime))),
    );
    let digest = response["Entity-Digest"].as_str().filter(|_| header(warc, "WARC-Type") != Some("revisit"));
    head.extend(
        digest
            .filter(|_| header(warc, "WARC-Payload-Digest").is_none())
            .map(|digest| header_line(("WARC-Payload-Digest", digest))),
    );
    let http = status.map(|status| {
        let message = &response["Response-Message"];
        let version =
            message["Version"].as_str().filter(|version| version.starts_with("HTTP/")).unwrap_or("HTTP/1.1");
        let line = format!("{version} {status} {}", message["Reason"].as_str().unwrap_or_default());
        [line.trim_end().to_owned()].into_iter().chain(headers(&response["Headers"]).map(header_line))
    });
    let mut fields =
        response.get("HTML-Metadata").map(|html| fields_of(html, url, keeps_entities)).unwrap_or_default();
    fields.insert("warc_headers".to_owned(), record_headers(warc, arc));
    Some(Description {
        url: url.to_owned(),
        date: header(warc, "WARC-Date").or(header(arc, "Date")).unwrap_or_default().to_owned(),
        id: header(warc, "WARC-Record-ID").map(str::to_owned),
        head,
        http: http.into_iter().flatten().collect(),
        place: container["Filename"].as_str().map(str::to_owned).zip(number(&container["Offset"])),
        length: number(&container["Gzip-Metadata"]["Deflate-Length"]).unwrap_or(0),
        fields,
    })
}

/// The real record's header, as names and values. Those of an ARC record get their WARC names.
fn record_headers(warc: &Value, arc: &Value) -> Value {
    let of_arc = headers(arc).filter_map(|(name, value)| match name {
        "Target-URI" => Some(("WARC-Target-URI", value)),
        "IP-Address" => Some(("WARC-IP-Address", value)),
        "Content-Type" | "Content-Length" => Some((name, value)),
        _ => None,
    });
    headers(warc).chain(of_arc).map(|(name, value)| vec![name, value]).collect()
}

/// Writes the page's title, metadata and links as markup again, and reads that.
fn fields_of(html: &Value, url: &str, keeps_entities: bool) -> Map<String, Value> {
    let head = &html["Head"];
    let mut tags = String::new();
    tags.extend(head["Title"].as_str().map(|title| tag("title", [], title)));
    tags.extend(head["Base"].as_str().map(|base| tag("base", [("href", base)], "")));
    tags.extend(head["Metas"].as_array().into_iter().flatten().filter_map(|meta| {
        Some(tag("meta", [("name", meta["name"].as_str()?), ("content", meta["content"].as_str()?)], ""))
    }));
    let links =
        [&head["Link"], &head["Scripts"], &html["Links"]].into_iter().filter_map(Value::as_array).flatten();
    tags.extend(links.filter_map(tag_of));
    if keeps_entities {
        tags = tags.replace("&amp;", "&");
    }
    let document = page_of(&tags);
    let page = document.as_ref().and_then(Document::page);
    let meta = |name: &str| Value::from(page.and_then(|page| page.meta(name).ok()?));
    let values = [
        ("title", page.and_then(|page| page.title.clone()).into()),
        ("description", meta("description")),
        ("keywords", meta("keywords")),
        ("links", links_in(document.as_ref(), url)),
    ];
    values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The tag that a link came from. Its `path` is written like `IMG@/src`, or like `STYLE/#text` for a style sheet's.
fn tag_of(link: &Value) -> Option<String> {
    let url = link["url"].as_str().or(link["href"].as_str())?;
    let place = link["path"].as_str()?.split_once("@/").filter(|(_, attribute)| *attribute != "style");
    let Some((element, attribute)) = place else {
        return Some(tag("span", [("style", &*format!("background:url({})", Value::from(url)))], ""));
    };
    let others = ["rel", "alt"].into_iter().filter_map(|name| Some((name, link[name].as_str()?)));
    Some(tag(
        element,
        [(attribute, url)].into_iter().chain(others),
        link["text"].as_str().unwrap_or_default(),
    ))
}

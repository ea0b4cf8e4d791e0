//! Building records and archives for tests.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Compression;
use warcstore_format::digest::{Algorithm, Digest};

#[derive(Clone)]
pub struct Record {
    pub fields: Vec<(String, Vec<u8>)>,
    pub block: Vec<u8>,
}

pub fn sha1(bytes: impl AsRef<[u8]>) -> String {
    Digest::of(Algorithm::Sha1, bytes.as_ref()).to_string()
}

impl Record {
    pub fn new(kind: &str, url: &str, date: &str, block: impl Into<Vec<u8>>) -> Record {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = format!("<urn:test:{:012}>", NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let record = Record { fields: Vec::new(), block: block.into() };
        let digest = sha1(&record.block);
        record
            .with("WARC-Type", kind)
            .with("WARC-Record-ID", id)
            .with("WARC-Date", date)
            .with("WARC-Target-URI", url)
            .with("WARC-Block-Digest", digest)
    }

    /// A response with this status line, further header lines and payload.
    pub fn http(url: &str, date: &str, head: &str, payload: impl AsRef<[u8]>) -> Record {
        let block = [format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), payload.as_ref()].concat();
        Record::new("response", url, date, block)
            .with("Content-Type", "application/http; msgtype=response")
            .with("WARC-Payload-Digest", sha1(payload))
    }

    pub fn typed(url: &str, date: &str, mime: &str, body: impl AsRef<[u8]>) -> Record {
        Record::http(url, date, &format!("200 OK\r\nContent-Type: {mime}"), body)
    }

    pub fn page(url: &str, date: &str, body: impl AsRef<[u8]>) -> Record {
        Record::typed(url, date, "text/html", body)
    }

    /// A revisit with no HTTP head that names nothing yet.
    pub fn revisit(url: &str, date: &str) -> Record {
        Record::new("revisit", url, date, "")
            .with("WARC-Profile", "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest")
    }

    pub fn request_for(capture: &Record) -> Record {
        let request = Record::new(
            "request",
            &capture.get("WARC-Target-URI"),
            &capture.get("WARC-Date"),
            "GET / HTTP/1.1\r\nUser-Agent: tester\r\n\r\n",
        );
        request
            .with("WARC-Concurrent-To", capture.id())
            .with("Content-Type", "application/http; msgtype=request")
    }

    /// The capture, and after it a request that starts with this method and goes on with these headers and this body.
    pub fn asked_by(self, method: &str, rest: &str) -> [Record; 2] {
        let block = format!("{method} / HTTP/1.1\r\n{rest}").into_bytes();
        let request = Record { block, ..Record::request_for(&self).without("WARC-Block-Digest") };
        [self, request]
    }

    pub fn with(self, name: &str, value: impl AsRef<[u8]>) -> Record {
        let mut record = self.without(name);
        record.fields.push((name.to_owned(), value.as_ref().to_vec()));
        record
    }

    pub fn without(mut self, name: &str) -> Record {
        self.fields.retain(|(known, _)| known != name);
        self
    }

    pub fn get(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.fields.iter().find(|(known, _)| known == name).unwrap().1).into_owned()
    }

    pub fn id(&self) -> String {
        self.get("WARC-Record-ID")
    }

    /// The record with its declared length off by `error`.
    pub fn misdeclared(&self, error: i64) -> Vec<u8> {
        let mut bytes = b"WARC/1.1\r\n".to_vec();
        for (name, value) in &self.fields {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        write!(bytes, "Content-Length: {}\r\n\r\n", self.block.len() as i64 + error).unwrap();
        [&bytes, &self.block, &b"\r\n\r\n"[..]].concat()
    }

    pub fn plain(&self) -> Vec<u8> {
        self.misdeclared(0)
    }

    pub fn gzip(&self) -> Vec<u8> {
        gzip(self.plain())
    }
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    gzip_at(bytes, Compression::fast())
}

pub fn gzip_at(bytes: impl AsRef<[u8]>, level: Compression) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn plain_warc(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(Record::plain).collect()
}

pub fn gzip_warc(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(Record::gzip).collect()
}

pub fn arc_record(url: &str, body: &str, length_error: i64) -> Vec<u8> {
    let block = format!("HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{body}");
    format!("{url} 192.0.2.1 19990102030405 text/html {}\n{block}\n", block.len() as i64 + length_error)
        .into_bytes()
}

pub fn zip(entries: &[(&str, &[u8])], method: zip::CompressionMethod) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub const DATE: &str = "2020-03-04T05:06:07Z";

/// Pages at `http://example.org/0`, `/1` and so on, each with a body of its own.
pub fn pages(count: usize) -> Vec<Record> {
    (0..count).map(|n| Record::page(&format!("http://example.org/{n}"), DATE, page_body(n))).collect()
}

pub fn page_body(n: usize) -> String {
    (0..12).map(|line| format!("<p>Line {line} of page {n}: {}</p>\n", sha1([n as u8, line]))).collect()
}

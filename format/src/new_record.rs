//! Writing new WARC records.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::digest::{Algorithm, Digest, Hasher, sha1_hex};
use crate::entry::REBUILT_ID_START;
use crate::time::Timestamp;

/// How records and packages name the program that made them.
pub const SOFTWARE: &str = concat!("warcstore ", env!("CARGO_PKG_VERSION"));

/// Writes one gzip member, or without `is_gzipped` just its content.
pub fn framed(
    output: &mut dyn Write,
    is_gzipped: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if !is_gzipped {
        return write(output);
    }
    let mut member = GzEncoder::new(output, Compression::new(5));
    write(&mut member)?;
    member.finish().map(drop)
}

/// The header of a record that is being made.
pub struct NewRecord(Vec<u8>);

impl NewRecord {
    /// Starts one with its type and its date.
    pub fn new(record_type: &str, date: Timestamp) -> NewRecord {
        NewRecord(b"WARC/1.0\r\n".to_vec()).with("WARC-Type", record_type).with("WARC-Date", date.to_iso())
    }

    /// Starts a capture that an archive gave without its record. `source` is where it was asked for, and `how` says what it is made from.
    pub fn rebuilt(record_type: &str, url: &[u8], date: Timestamp, source: &str, how: &str) -> NewRecord {
        let name = sha1_hex(&[url, date.to_iso().as_bytes(), record_type.as_bytes()].concat());
        NewRecord::new(record_type, date)
            .with("WARC-Record-ID", format!("<{REBUILT_ID_START}{name}>"))
            .with("WARC-Target-URI", url)
            .with("WARC-Source-URI", source)
            .with("WARC-Creation-Date", Timestamp::now().to_iso())
            .with("WARCSTORE-Rebuilt", how)
            .with("Content-Type", "application/http; msgtype=response")
    }

    /// Makes it a revisit of the payload with this digest.
    pub fn identical_payload(self, digest: &str) -> NewRecord {
        self.with("WARC-Profile", "http://netpreserve.org/warc/1.0/revisits/identical-payload-digest")
            .with("WARC-Payload-Digest", digest)
    }

    /// The whole header of a record that has its id, and a block of this length.
    pub fn into_head(self, block_length: u64) -> Vec<u8> {
        let NewRecord(head) = self.with("Content-Length", block_length.to_string());
        [&head[..], b"\r\n"].concat()
    }

    /// Adds a field.
    pub fn with(mut self, name: &str, value: impl AsRef<[u8]>) -> NewRecord {
        self.0.extend([name.as_bytes(), b": "].concat());
        for &byte in value.as_ref() {
            // Control characters are escaped, so that a line break in a value cannot start a new header field.
            if byte < b' ' { self.0.extend(format!("%{byte:02X}").bytes()) } else { self.0.push(byte) }
        }
        self.0.extend(b"\r\n");
        self
    }

    /// Adds a field if it has a value.
    pub fn with_some(self, name: &str, value: Option<impl AsRef<[u8]>>) -> NewRecord {
        if let Some(value) = value { self.with(name, value) } else { self }
    }

    /// Writes the record as a gzip member.
    pub fn write(self, block: &[u8], output: &mut dyn Write) -> io::Result<()> {
        let digest = Digest::of(Algorithm::Sha1, block);
        self.write_streamed(&mut &*block, block.len() as u64, &digest, "", output)
    }

    /// Its WARC-Record-ID is a hash of the header and of `origin`, so that the same export gives the same records.
    pub fn write_streamed(
        self,
        block: &mut dyn Read,
        length: u64,
        digest: &Digest,
        origin: &str,
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let record = self.with("WARC-Block-Digest", digest.as_str());
        let mut hasher = Hasher::new(Algorithm::Sha1);
        [&record.0, origin.as_bytes()].iter().for_each(|part| hasher.update(part));
        let hex = hasher.finish_hex();
        let [first, second, third, fourth, fifth] = [0..8, 8..12, 12..15, 15..18, 18..30].map(|at| &hex[at]);
        let id = format!("<urn:uuid:{first}-{second}-5{third}-8{fourth}-{fifth}>");
        let head = record.with("WARC-Record-ID", id).into_head(length);
        framed(output, true, |output| {
            output.write_all(&head)?;
            io::copy(block, output)?;
            output.write_all(b"\r\n\r\n")
        })
    }
}

/// Writes the record that starts a new file.
pub fn write_warcinfo(
    filename: &str,
    description: &str,
    date: Timestamp,
    output: &mut dyn Write,
) -> io::Result<()> {
    let fields =
        format!("software: {SOFTWARE}\r\nformat: WARC File Format 1.0\r\ndescription: {description}\r\n");
    NewRecord::new("warcinfo", date)
        .with("WARC-Filename", filename)
        .with("Content-Type", "application/warc-fields")
        .write(fields.as_bytes(), output)
}

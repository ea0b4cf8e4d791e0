//! Reading one record back from its bytes.

use std::io::{self, Read};

use crate::body::{self, OnCutShort};
use crate::data::{Bytes, Data, Stream};
use crate::digest::{Algorithm, Digest, Hasher};
use crate::framing::{Codec, Framing};
use crate::head::RecordHead;
use crate::headers::HeadError;
use crate::http::HttpHead;
use crate::limits::{IN_MEMORY_BYTES, MAX_HEAD_BYTES};

/// A record whose heads are parsed and whose block is ready to be read.
pub struct Record {
    /// The WARC or ARC head.
    pub head: RecordHead,
    /// The HTTP head at the start of the block.
    pub http: Option<HttpHead>,
    /// The first bytes of the record: at least both heads.
    start: Bytes,
    /// All of its bytes, from the first.
    data: Data,
}

fn invalid(error: HeadError) -> io::Error {
    let reason = match error {
        HeadError::Incomplete => "the record is cut off".to_owned(),
        HeadError::Invalid(reason) => reason,
    };
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl Codec {
    /// Decompresses a record's raw bytes: at once if they are one small member, and otherwise as a stream.
    pub fn decode(&self, raw: Data) -> io::Result<Data> {
        match &raw {
            _ if self.framing == Framing::Plain => Ok(raw),
            Data::Whole(bytes) if let Some(content) = self.decode_small(bytes) => {
                Ok(Data::Whole(content.into()))
            }
            _ => Ok(Data::Streamed(self.decode_stream(raw.into_stream())?)),
        }
    }
}

impl Record {
    /// Parses the uncompressed bytes of a record.
    pub fn read(data: Data) -> io::Result<Record> {
        let (start, data) = data.sample(2 * MAX_HEAD_BYTES)?;
        let head = RecordHead::parse(&start).map_err(invalid)?;
        let block = &start[head.length..];
        let is_whole = block.len() as u64 >= head.block_length;
        if !is_whole && matches!(data, Data::Whole(_)) {
            return Err(invalid(HeadError::Incomplete));
        }
        let block = &block[..head.block_length.min(block.len() as u64) as usize];
        // Indexing checks the HTTP head limits only for captures, so a request over them is read without its HTTP head.
        let http = head
            .parse_http(block, is_whole)
            .or_else(|error| if head.is("request") { Ok(None) } else { Err(error) });
        Ok(Record { http: http.map_err(invalid)?, head, start, data })
    }

    /// The body in a record's bytes, if it needs no decoding.
    pub fn plain_body(record: &[u8]) -> Option<&[u8]> {
        let head = RecordHead::parse(record).ok()?;
        let block = record[head.length..].get(..usize::try_from(head.block_length).ok()?)?;
        match head.parse_http(block, true).ok()? {
            Some(http) => (!body::is_encoded(&http.headers)).then(|| &block[http.length..]),
            None => Some(block),
        }
    }

    /// Whether `raw`, the record's source, is a gzip member that holds only this record and its standard trailer.
    pub fn is_alone_in(&self, raw: &[u8]) -> bool {
        let Data::Whole(bytes) = &self.data else { return false };
        let end = self.head.length + self.head.block_length as usize;
        let has_its_size =
            raw.last_chunk().is_some_and(|size| u32::from_le_bytes(*size) as usize == bytes.len());
        let ends_properly = bytes.get(end..) == Some(self.head.dialect.ending());
        Framing::of(raw) == Framing::Gzip && has_its_size && ends_properly
    }

    /// A second reader of the record, if it is all in memory.
    pub fn try_clone(&self) -> Option<Record> {
        let Data::Whole(bytes) = &self.data else { return None };
        let data = Data::Whole(bytes.clone());
        Some(Record { head: self.head.clone(), http: self.http.clone(), start: self.start.clone(), data })
    }

    /// The record's head and its HTTP head, as they were written.
    pub fn head_bytes(&self) -> &[u8] {
        &self.start[..self.head.length + self.http.as_ref().map_or(0, |http| http.length)]
    }

    /// All the bytes that the record was read from, with whatever follows its block.
    pub fn into_source(self) -> Data {
        self.data
    }

    /// The record's head and block, without the line ends after them.
    pub fn into_bytes(self) -> Data {
        self.data_from(0)
    }

    /// The record's content block, including any HTTP head.
    pub fn into_block(self) -> Data {
        let start = self.head.length;
        self.data_from(start)
    }

    /// The digest of the payload as it was sent, whatever the record declares.
    pub fn payload_digest(self, algorithm: Algorithm) -> io::Result<Digest> {
        let mut hasher = Hasher::new(algorithm);
        io::copy(&mut self.into_payload().into_stream(), &mut hasher)?;
        Ok(hasher.finish())
    }

    /// The block after any HTTP head, still in its transfer and content encodings.
    pub fn into_payload(self) -> Data {
        let start = self.head_bytes().len();
        self.data_from(start)
    }

    /// The payload without its encodings.
    pub fn into_body(mut self, on_cut_short: &OnCutShort) -> io::Result<Data> {
        let start = self.head_bytes().len();
        let length = self.head.block_length;
        match self.http.take() {
            Some(http) => body::decode(self.data_from(start), length, &http.headers, on_cut_short),
            None => Ok(self.data_from(start)),
        }
    }

    /// Appends the blocks of continuation records. `total_length` must be the length of the joined block.
    pub fn joined(self, more: Stream, total_length: u64) -> io::Result<Record> {
        let head = RecordHead { block_length: total_length, ..self.head.clone() };
        let whole = Data::Streamed(Box::new(self.into_bytes().into_stream().chain(more)));
        let (start, data) = whole.load(IN_MEMORY_BYTES)?.sample(2 * MAX_HEAD_BYTES)?;
        let is_whole = matches!(data, Data::Whole(_));
        let http = head.parse_http(&start[head.length..], is_whole).map_err(invalid)?;
        Ok(Record { head, http, start, data })
    }

    fn data_from(self, start: usize) -> Data {
        let end = self.head.length as u64 + self.head.block_length;
        match self.data {
            Data::Whole(bytes) => Data::Whole(bytes.slice(start..bytes.len().min(end as usize))),
            Data::Streamed(inner) => {
                Data::Streamed(Box::new(Exact { inner, skip: start as u64, left: end - start as u64 }))
            }
        }
    }
}

/// Skips `skip` bytes of a stream and reads the next `left`. It is an error if the stream ends sooner.
struct Exact {
    inner: Stream,
    skip: u64,
    left: u64,
}

impl Read for Exact {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::copy(&mut (&mut self.inner).take(std::mem::take(&mut self.skip)), &mut io::sink())?;
        if self.left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let count = (&mut self.inner).take(self.left).read(buffer)?;
        if count == 0 {
            return Err(invalid(HeadError::Incomplete));
        }
        self.left -= count as u64;
        if self.left == 0 {
            // The member's checksum comes after the trailer, and is checked only when it is reached.
            io::copy(&mut (&mut self.inner).take(64), &mut io::sink())?;
            self.inner = Box::new(io::empty());
        }
        Ok(count)
    }
}

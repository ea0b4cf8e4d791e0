//! The file formats of web archiving: WARC, ARC, WACZ, HTTP, SURT, CDX and crawl logs.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

mod address;
pub mod attachments;
pub mod body;
mod capture_id;
pub mod cdx;
mod crawl_log;
mod data;
pub mod digest;
mod entry;
mod fingerprint;
mod framing;
mod head;
mod headers;
mod http;
pub mod limits;
pub mod lines;
pub mod new_record;
pub mod post;
mod record;
pub mod scan;
mod suffixes;
pub mod surt;
pub mod text;
mod time;
mod warcinfo;
mod window;

pub use address::{browser_url, differ_in_case, host, is_crawlers_own, with_scheme};
pub use capture_id::CaptureId;
pub use crawl_log::{LogEvent, LogLine, starts_stack_trace};
pub use data::{Bytes, Data, Stream};
pub use entry::{CaptureType, Entry, Facts, RecordId, Reference, Segment};
pub use fingerprint::{
    DescribedPage, Fingerprint, OtherRecord, SECONDS_AROUND_LONE_CAPTURE, intended_capture, intended_head,
};
pub use framing::{Codec, Dictionary, Framing};
pub use head::{Dialect, RecordHead};
pub use headers::{HeadError, Headers};
pub use http::{HttpHead, mime_of};
pub use record::Record;
pub use suffixes::{Suffix, public_suffix, registered_domain};
pub use time::{InvalidTime, Period, Timestamp};
pub use warcinfo::Warcinfo;
pub use window::{LocalFile, RangeReader, ReadAt, Slice};
// Re-exported because most of this crate's signatures use them.
pub use warcstore_common::{Error, Place, Problem, Result};

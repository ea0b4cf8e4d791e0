//! One result of a query, and how its record, its body and the records around it are read.

mod body;
mod companions;
mod content;
mod content_range;
mod file_order;
mod joined;
mod memory;
mod origin;
mod queue;
mod records;
mod request;
mod response;
mod revisit;

pub(crate) use body::KEPT_BODY_BYTES;
pub(crate) use content::TOO_LARGE;
pub use content::{CaptureProse, Prose, may_have_prose};
pub use file_order::FileOrder;
pub use joined::JoinedFile;
pub use memory::CaptureMemory;
pub use queue::CaptureQueue;
pub use records::{CaptureRecords, FiledRecord};
pub use response::CaptureResponse;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use serde_json::Value;
use warcstore_content::{Document, OfficeText};
use warcstore_format::digest::{Algorithm, Digest, Hasher};
use warcstore_format::post::RequestQuery;
use warcstore_format::text::url_text;
use warcstore_format::{
    Bytes, CaptureId, CaptureType, Data, Error, Headers, Period, Problem, Record, Result, Timestamp, Warcinfo,
};

use crate::source::{BodySummary, Catalog, Row};
use body::body_of;
use content_range::ContentRange;

/// One URL at one time.
///
/// What the index knows is at hand. The record and its body are read when they are first asked for, and
/// a revisit's body is its original's.
pub struct Capture {
    pub(crate) row: Row,
    pub(crate) context: Arc<Context>,
    lazy: OnceCell<Arc<Lazy>>,
}

/// What the captures of one query share.
pub(crate) struct Context {
    pub catalog: Arc<Catalog>,
    revisits: OnceCell<Box<revisit::Answers>>,
    without_rules: OnceCell<Option<Arc<Context>>>,
    warcinfos: OnceCell<quick_cache::sync::Cache<origin::WarcinfoKey, Arc<Warcinfo>>>,
}

impl Context {
    pub fn new(catalog: Arc<Catalog>) -> Arc<Context> {
        Arc::new(Context {
            catalog,
            revisits: OnceCell::new(),
            without_rules: OnceCell::new(),
            warcinfos: OnceCell::new(),
        })
    }

    /// Where originals are looked for. An allowed revisit has its body whatever the rules say of its original.
    fn for_originals(self: &Arc<Context>) -> &Arc<Context> {
        self.without_rules
            .get_or_init(|| self.catalog.without_rules().map(Context::new))
            .as_ref()
            .unwrap_or(self)
    }

    /// The caches for resolving revisits. They are made on first use, so that other queries do not pay for them.
    fn revisits(&self) -> &revisit::Answers {
        self.revisits.get_or_init(Box::default)
    }
}

/// What has been read or worked out so far.
#[derive(Default)]
struct Lazy {
    original: OnceCell<Option<Row>>,
    /// The capture's own record, if it is small.
    record: Mutex<Option<Record>>,
    body: OnceCell<Option<Bytes>>,
    /// Why the body cannot be decoded. It is tried and reported only once.
    body_problem: OnceCell<Problem>,
    /// The length and SHA-1 of a body that is too large to keep.
    measures: OnceCell<(u64, String)>,
    /// The values of fields, by their keys.
    values: Mutex<Vec<(Arc<str>, Value)>>,
    request_query: OnceCell<Option<RequestQuery>>,
    content: OnceCell<Option<Document>>,
    document: OnceCell<Option<OfficeText>>,
    /// What the selection found out when it tested the capture.
    note: OnceCell<Box<dyn Any + Send + Sync>>,
    /// A body that cannot be parsed is counted once, however many fields it spoils.
    was_unparsed: OnceCell<()>,
    was_withheld: OnceCell<()>,
}

impl Capture {
    pub(crate) fn new(row: Row, context: &Arc<Context>) -> Capture {
        Capture { row, context: Arc::clone(context), lazy: OnceCell::new() }
    }

    /// Its id, which is the same on every source.
    pub fn id(&self) -> CaptureId {
        self.row.id()
    }

    /// Whether it, or any copy of it, has this id. Copies that were digested with different algorithms have different ids.
    pub fn answers_to(&self, id: CaptureId) -> bool {
        self.row.with_copies().any(|copy| copy.id() == id)
    }

    /// How many of the source's files hold it.
    pub fn copy_count(&self) -> usize {
        1 + self.row.copies.len()
    }

    /// The same capture, as each of the other files that hold it has it.
    pub fn copies(&self) -> Vec<Capture> {
        self.row.as_each_copy().into_iter().skip(1).map(|row| Capture::new(row, &self.context)).collect()
    }

    /// The URL in SURT form, by which captures are sorted and matched.
    pub fn urlkey(&self) -> &str {
        &self.row.urlkey
    }

    /// The URL. Bytes in it that are not UTF-8 are percent-encoded.
    pub fn url(&self) -> Cow<'_, str> {
        url_text(&self.row.facts.url)
    }

    /// The host name, in lower case and ASCII.
    pub fn host(&self) -> Option<String> {
        warcstore_format::host(&self.row.facts.url)
    }

    /// The registered domain by the Public Suffix List, or the host if it has none.
    pub fn domain(&self) -> Option<String> {
        self.host().map(domain_of)
    }

    /// When the capture was made.
    pub fn time(&self) -> Timestamp {
        self.row.time
    }

    /// Whether a period is just the second in which it was made.
    pub fn is_in_second(&self, period: Period) -> bool {
        [period.start(), period.end()].map(Timestamp::unix_seconds) == [self.time().unix_seconds(); 2]
    }

    /// The HTTP status.
    pub fn status(&self) -> Option<u16> {
        self.row.facts.status
    }

    /// The declared MIME type, in lower case and without parameters. A revisit that declares none has
    /// its original's.
    pub fn mime(&self) -> Option<&str> {
        self.row.facts.mime.as_deref()
    }

    /// The type of the record.
    pub fn capture_type(&self) -> CaptureType {
        self.row.facts.capture_type
    }

    /// The payload's digest, such as `sha1:` and base32.
    pub fn digest(&self) -> Option<&str> {
        self.row.facts.digest.as_ref().map(Digest::as_str)
    }

    /// Where a 3xx response points, as the server wrote it.
    pub fn redirect(&self) -> Option<&str> {
        // Where a redirect leads is its content.
        self.row.facts.redirect.as_deref().filter(|_| !self.is_blocked())
    }

    /// The name of the file that the record came from.
    pub fn filename(&self) -> &str {
        &self.row.filename
    }

    /// Where the record starts in its file. If the file was compressed as a whole, this counts
    /// decompressed bytes, and [`Capture::is_addressable`] is false.
    pub fn offset(&self) -> u64 {
        if self.row.filename.is_empty() { 0 } else { self.row.place().shown() }
    }

    /// How many bytes the record takes in its file.
    pub fn length(&self) -> u64 {
        self.row.facts.length
    }

    /// Whether reading `length` bytes at `offset` of the file gives this record.
    pub fn is_addressable(&self) -> bool {
        self.row.place().inner.is_none() || self.is_from_derivative()
    }

    /// Whether it is a 206 response that holds only a range of its file.
    pub fn is_range(&self) -> Result<bool> {
        Ok(self.status() == Some(206) && self.is_partial()?)
    }

    /// Whether an access rule blocks it. It then has no body, its fields beyond the index are null, and asking for its
    /// record or its headers is an [`Error::Blocked`].
    pub fn is_blocked(&self) -> bool {
        self.catalog().restricts(&self.row)
    }

    /// For a revisit, the capture that holds its body, if the source has it and no access rule restricts that.
    pub fn original(&self) -> Result<Option<Capture>> {
        Ok(self.allowed_original()?.map(|row| Capture::new(row.clone(), &self.context)))
    }

    /// The original whatever the rules say of it. Only its body, and what describes that, may reach the reader.
    pub(crate) fn owner_of_body(&self) -> Result<Option<Capture>> {
        Ok(self.original_row()?.map(|row| Capture::new(row.clone(), self.context.for_originals())))
    }

    /// Like [`Capture::is_blocked`], and also tells the listener, once, that content is being left out.
    pub(crate) fn withholds_content(&self) -> bool {
        let is_blocked = self.is_blocked();
        if is_blocked && self.lazy().was_withheld.set(()).is_ok() {
            self.note_incomplete(&format!(
                "an access rule blocks {}, so its content is left out",
                self.url()
            ));
        }
        is_blocked
    }

    /// The decoded body, or nothing if the source does not hold it. This keeps it all in memory.
    pub fn body(&self) -> Result<Option<&[u8]>> {
        // This is read outside the cell's initialiser, because `body_data` fills the same cell for a small body.
        let body = match self.body_data()? {
            None => None,
            Some(Data::Whole(bytes)) => Some(bytes),
            Some(Data::Streamed(mut stream)) => {
                let mut bytes = Vec::new();
                stream.read_to_end(&mut bytes).map_err(|error| self.body_failure(error))?;
                Some(bytes.into())
            }
        };
        Ok(self.lazy().body.get_or_init(|| body).as_deref())
    }

    /// The decoded body as a stream, or nothing if the source does not hold it. The stream's errors
    /// carry an [`Error`].
    pub fn body_reader(&self) -> Result<Option<impl Read + Send + use<>>> {
        let row = self.original_row()?.unwrap_or(&self.row);
        Ok(self.body_data()?.map(|data| Located { stream: data.into_stream(), row: row.clone() }))
    }

    /// The capture's own record, uncompressed, from its first byte to the end of its block.
    pub fn record_reader(&self) -> Result<impl Read + Send + use<>> {
        self.check_has_record()?;
        Ok(Located { stream: self.record()?.into_bytes().into_stream(), row: self.row.clone() })
    }

    /// The fields of the record's own header. Those of an ARC record are given under their WARC names.
    pub fn warc_headers(&self) -> Result<Headers> {
        if self.is_from_derivative() {
            return Ok(self.derived_headers()?.unwrap_or_default());
        }
        Ok(self.record()?.head.headers)
    }

    /// The HTTP header fields. A revisit that has none has its original's.
    pub fn http_headers(&self) -> Result<Option<Headers>> {
        if !self.has_real_headers()? {
            return Ok(None);
        }
        Ok(self.record_with_http()?.http.map(|http| http.headers))
    }

    /// The HTTP status line and header as they were captured. A revisit that has none has its original's.
    pub fn http_head(&self) -> Result<Option<Vec<u8>>> {
        if !self.has_real_headers()? {
            return Ok(None);
        }
        let record = self.record_with_http()?;
        Ok(record.http.is_some().then(|| record.head_bytes()[record.head.length..].to_vec()))
    }

    pub(crate) fn catalog(&self) -> &Arc<Catalog> {
        &self.context.catalog
    }

    pub(crate) fn body_summary(&self) -> Option<&BodySummary> {
        let owner = self.original_row().ok()?.unwrap_or(&self.row);
        self.catalog().records.summary(owner).filter(|_| !self.is_blocked())
    }

    pub(crate) fn note_missing_original(&self) {
        let reason = format!("the original of this revisit of {} is missing, so it has no body", self.url());
        self.catalog().listeners.incomplete(self.row.problem(reason));
    }

    /// Gives a revisit that declares no MIME type its original's.
    pub(crate) fn inherit_mime(&mut self) -> Result<()> {
        if self.mime().is_none() {
            self.row.capture.entry.facts.mime =
                self.original_row()?.and_then(|original| original.facts.mime.clone());
        }
        Ok(())
    }

    fn lazy(&self) -> &Lazy {
        self.lazy.get_or_init(Arc::default)
    }

    fn original_row(&self) -> Result<Option<&Row>> {
        if !self.row.is_revisit() {
            return Ok(None);
        }
        let find = || revisit::original_of(self.context.for_originals(), &self.row);
        self.lazy().original.get_or_try_init(find).map(Option::as_ref)
    }

    fn allowed_original(&self) -> Result<Option<&Row>> {
        Ok(self.original_row()?.filter(|original| !self.is_blocked() && !self.catalog().restricts(original)))
    }

    fn record_with_http(&self) -> Result<Record> {
        let own = self.record()?;
        if own.http.is_none()
            && let Some(original) = self.allowed_original()?
        {
            return self.catalog().record(original);
        }
        Ok(own)
    }

    fn open_body(&self) -> Result<Option<Data>> {
        if self.withholds_content() {
            return Ok(None);
        } else if self.is_from_derivative() {
            let problem = Problem::new(self.url(), None, "derivatives do not hold the body");
            self.catalog().listeners.incomplete(problem);
            return Ok(None);
        } else if !self.row.is_revisit() {
            return body_of(self.catalog(), &self.row, self.record()?);
        }
        let Some(original) = self.original_row()? else {
            self.note_missing_original();
            return Ok(None);
        };
        let catalog = &self.context.for_originals().catalog;
        body_of(catalog, original, catalog.record(original)?)
    }

    pub(crate) fn body_failure(&self, error: io::Error) -> Error {
        self.noting_damage(self.original_row().ok().flatten().unwrap_or(&self.row).failure(error))
    }

    fn noting_damage(&self, error: Error) -> Error {
        if let Error::Damaged(problem) = &error {
            self.lazy().body_problem.get_or_init(|| problem.clone());
        }
        error
    }

    /// A value from the body's bytes if it is small, or else from its length and SHA-1, which one pass works out.
    pub(crate) fn measure(
        &self,
        of_small: fn(&[u8]) -> Value,
        of_large: fn(&(u64, String)) -> Value,
    ) -> Result<Value> {
        let measures = &self.lazy().measures;
        if let Some(measures) = measures.get() {
            return Ok(of_large(measures));
        }
        match self.body_data()? {
            None => Ok(Value::Null),
            Some(Data::Whole(body)) => Ok(of_small(&body)),
            Some(Data::Streamed(mut body)) => {
                let mut hasher = Hasher::new(Algorithm::Sha1);
                let length = io::copy(&mut body, &mut hasher).map_err(|error| self.body_failure(error))?;
                Ok(of_large(measures.get_or_init(|| (length, hasher.finish_hex()))))
            }
        }
    }
}

/// A clone shares what has been read and worked out.
impl Clone for Capture {
    fn clone(&self) -> Capture {
        let lazy = Arc::clone(self.lazy.get_or_init(Arc::default)).into();
        Capture { row: self.row.clone(), context: Arc::clone(&self.context), lazy }
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = self.url();
        let time = self.time().to_iso();
        f.debug_struct("Capture").field("url", &url).field("time", &time).finish_non_exhaustive()
    }
}

/// The registered domain of a host, or the host if it has none.
pub fn domain_of(host: String) -> String {
    let is_address = host.parse::<std::net::IpAddr>().is_ok();
    warcstore_format::registered_domain(&host).filter(|_| !is_address).map(str::to_owned).unwrap_or(host)
}

/// A stream whose errors name the record.
struct Located {
    stream: warcstore_format::Stream,
    row: Row,
}

impl Read for Located {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).map_err(|error| self.row.failure(error).into())
    }
}

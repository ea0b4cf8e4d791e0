//! Common Crawl's columnar index. As in End of Term's version, offsets have 64 bits and a missing status is -1.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int16Array, Int32Array, RecordBatch, TimestampMillisecondArray};
use serde_json::Value;
use warcstore_common::Compression;
use warcstore_content::common_crawl_code;
use warcstore_format::text::{has_extension, url_text};
use warcstore_format::{Error, Result, with_scheme};
use warcstore_input::output::{OutputFolder, write_output};
use warcstore_query::{Capture, CaptureRecords, Field, FieldType};
use warcstore_table::{ParquetFile, array, arrow_failed};

use crate::job::Job;
use crate::output::{Sink, write_file};

const BATCH_ROWS: usize = 4096;
const COLUMNS: [&str; 32] = [
    "url_surtkey",
    "url",
    "url_host_name",
    "url_host_tld",
    "url_host_2nd_last_part",
    "url_host_3rd_last_part",
    "url_host_4th_last_part",
    "url_host_5th_last_part",
    "url_host_registry_suffix",
    "url_host_registered_domain",
    "url_host_private_suffix",
    "url_host_private_domain",
    "url_host_name_reversed",
    "url_protocol",
    "url_port",
    "url_path",
    "url_query",
    "fetch_time",
    "fetch_status",
    "fetch_redirect",
    "content_digest",
    "content_mime_type",
    "content_mime_detected",
    "content_charset",
    "content_languages",
    "content_truncated",
    "warc_filename",
    "warc_record_offset",
    "warc_record_length",
    "warc_segment",
    "crawl",
    "subset",
];
/// In a partitioned table, the folders' names stand for the last columns.
const PARTITION_COLUMNS: usize = 2;

/// Where the table's one file goes, below the table's folder.
pub(crate) fn partition(crawl: &str) -> String {
    format!("crawl={crawl}/subset=warc/part-00000.parquet")
}

pub(crate) fn write_stream(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    write_unsegmented(job, false, output)
}

/// Writes one file if the name ends in `.parquet`, `.gz` or `.zst`, and otherwise a partitioned table.
pub(crate) fn write_at(job: &mut Job<'_, '_>, output: &Path) -> Result<()> {
    if has_extension(&output.to_string_lossy(), ".parquet") || Compression::of(output).is_some() {
        return write_output(output, job.settings.overwrites, |file| write_stream(job, file));
    }
    let partition = partition(&job.settings.crawl);
    let staged =
        OutputFolder::create(output, job.settings.overwrites, &partition, &|path| path == partition)?;
    write_file(&staged.draft().join(&partition), |table| write_unsegmented(job, true, table))?;
    staged.publish()
}

fn write_unsegmented(job: &mut Job<'_, '_>, is_partitioned: bool, output: Sink<'_>) -> Result<()> {
    let locate = |name: &str| (name.to_owned(), "00000".to_owned());
    CcIndex { crawl: &job.settings.crawl, is_partitioned, locate: &locate }.write(job, output)
}

pub(crate) struct CcIndex<'a> {
    pub crawl: &'a str,
    pub is_partitioned: bool,
    /// A file's path and segment, from its name.
    pub locate: &'a dyn Fn(&str) -> (String, String),
}

impl CcIndex<'_> {
    pub fn write(&self, job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
        if !job.query.is_in_key_order() {
            let message = "cc-index is sorted by key, so it takes no --closest or --reverse";
            return Err(Error::InvalidArgument(message.into()));
        }
        let read =
            [Field::MimeDetected, Field::Charset, Field::Language, "warc_header(WARC-Truncated)".parse()?];
        let mut table = ParquetFile::new(self.batch(&[])?.schema(), output)?;
        let mut rows = Vec::new();
        job.each(&read, |capture| {
            rows.push(self.row(capture, &read)?);
            if rows.len() < BATCH_ROWS { Ok(()) } else { table.add(&self.batch(&std::mem::take(&mut rows))?) }
        })?;
        table.add(&self.batch(&rows)?)?;
        table.finish()
    }

    fn row(&self, capture: &Capture, read: &[Field]) -> Result<Vec<Value>> {
        let url = capture.url();
        let host = capture.host().unwrap_or_default();
        let mut row: Vec<Value> = vec![capture.urlkey().into(), url.as_ref().into(), host.as_str().into()];
        row.extend(host_parts(&host));
        row.extend(url_parts(&url));
        let time = capture.time();
        let milliseconds = time.unix_seconds() * 1000 + i64::from(time.subsec_nanos() / 1_000_000);
        let status = capture.status().map_or(-1, i32::from);
        row.extend([milliseconds.into(), status.into(), capture.redirect().into()]);
        let digest = capture.digest().map(|digest| digest.trim_start_matches("sha1:"));
        row.extend([digest.into(), capture.mime().into()]);
        for field in read {
            let value = capture.field(field)?;
            let is_language = *field == Field::Language;
            row.push(if is_language { value.as_str().map(common_crawl_code).into() } else { value });
        }
        let (path, segment) = (self.locate)(capture.filename());
        let [offset, length] = [capture.offset(), capture.length()].map(|number| {
            (capture.is_addressable() && !capture.filename().is_empty()).then_some(number).into()
        });
        if !capture.is_addressable() {
            let reason = "this record is compressed together with others, so its offset is null; \
                          `--format dataset` gives it one";
            capture.note_incomplete(reason);
        }
        row.extend([path.into(), offset, length, segment.into(), self.crawl.into(), "warc".into()]);
        Ok(row)
    }

    fn batch(&self, rows: &[Vec<Value>]) -> Result<RecordBatch> {
        let count = COLUMNS.len() - if self.is_partitioned { PARTITION_COLUMNS } else { 0 };
        let columns = COLUMNS[..count].iter().enumerate().map(|(index, &name)| {
            let values: Vec<Value> = rows.iter().map(|row| row[index].clone()).collect();
            let numbers = values.iter().map(Value::as_i64);
            let column: ArrayRef = match name {
                "url_port" => Arc::new(numbers.map(|port| Some(port? as i32)).collect::<Int32Array>()),
                "fetch_status" => {
                    Arc::new(numbers.map(|status| Some(status? as i16)).collect::<Int16Array>())
                }
                "fetch_time" => Arc::new(numbers.collect::<TimestampMillisecondArray>().with_timezone("UTC")),
                "warc_record_offset" | "warc_record_length" => array(FieldType::Integer, values.iter()),
                _ => array(FieldType::Text, values.iter()),
            };
            (name, column, true)
        });
        RecordBatch::try_from_iter_with_nullable(columns).map_err(arrow_failed)
    }
}

/// The `url_host_*` columns after the name: its last five labels, its registry and private suffixes each with its
/// domain, and the reversed name. For an IP address they are all null.
fn host_parts(host: &str) -> Vec<Value> {
    if host.is_empty() || host.parse::<std::net::IpAddr>().is_ok() {
        return vec![Value::Null; 10];
    }
    let labels: Vec<&str> = host.rsplit('.').collect();
    let last = |count: usize| {
        labels.get(..count).map(|labels| labels.iter().rev().copied().collect::<Vec<_>>().join("."))
    };
    let private = warcstore_format::public_suffix(host).map_or(1, |suffix| suffix.labels);
    let by_registry = |count: usize| {
        let suffix = warcstore_format::public_suffix(&last(count)?)?;
        (!suffix.is_private).then_some(suffix.labels)
    };
    let registry = (1..=labels.len()).rev().find_map(by_registry).unwrap_or(1);
    let mut parts: Vec<Value> = (0..5).map(|index| labels.get(index).copied().into()).collect();
    parts.extend([registry, registry + 1, private, private + 1].map(|count| last(count).into()));
    parts.push(labels.join(".").into());
    parts
}

/// The scheme, port, path and query, as they are written.
fn url_parts(url: &str) -> [Value; 4] {
    let url = with_scheme(url.as_bytes());
    let url = url_text(&url);
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    let rest = rest.split('#').next().unwrap_or_default();
    let (rest, query) = rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let port = authority.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    [scheme.to_ascii_lowercase().into(), port.into(), path.into(), query.into()]
}

//! WET: the text of each page, as a conversion record.

use warcstore_common::output_failed;
use warcstore_content::{common_crawl_code, may_be_html};
use warcstore_format::Result;
use warcstore_query::{Capture, CaptureRecords, CaptureResponse, Field};

use crate::job::Job;
use crate::output::{Sink, Spool};
use warcstore_format::new_record::{NewRecord, write_warcinfo};

pub(crate) const DESCRIPTION: &str = "The text of captured pages";

pub(crate) fn write(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    let captures = job.in_file_order(false)?;
    write_warcinfo(&job.settings.filename, DESCRIPTION, job.settings.date(), output)
        .map_err(output_failed)?;
    job.map(captures, record_of, |_, record| record.map_or(Ok(()), |record| record.write_to(output)))
}

/// A capture's conversion record, or `None` unless it is an HTML or plain-text page that was served with success.
pub(crate) fn record_of(capture: &Capture) -> Result<Option<Spool>> {
    capture.check_has_record()?;
    if !may_be_html(capture.mime()) && capture.mime() != Some("text/plain") {
        return Ok(None);
    }
    let status = capture.tolerating_damage(|| Ok(capture.response()?.status()))?;
    if status.is_some_and(|status| status / 100 != 2) {
        return Ok(None);
    }
    let [title, text, language] =
        [Field::Title, Field::Text, Field::Language].map(|field| capture.field(&field));
    let title = title?;
    let text = text?;
    let language = language?;
    // A document that was served with no type has text too, but no charset.
    if text.is_null() || capture.field(&Field::Charset)?.is_null() {
        return Ok(None);
    }
    let lines = [title.as_str(), text.as_str()].into_iter().flatten().filter(|part| !part.is_empty());
    let block: String = lines.flat_map(|part| [part.trim_end(), "\n"]).collect();
    let record = NewRecord::new("conversion", capture.time())
        .with("WARC-Target-URI", &*capture.url())
        .with_some("WARC-Refers-To", capture.warc_headers()?.get("warc-record-id"))
        .with_some("WARC-Identified-Content-Language", language.as_str().map(common_crawl_code))
        .with("Content-Type", "text/plain");
    Spool::of(|output| record.write(block.as_bytes(), output)).map(Some)
}

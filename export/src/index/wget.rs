//! The index by which Wget knows what an earlier crawl has, and writes a revisit for it.

use serde_json::Value;
use warcstore_common::output_failed;
use warcstore_format::Result;
use warcstore_query::Field;

use super::push_words;
use crate::job::Job;
use crate::output::Sink;

/// Wget reads the URL (`a`), the digest (`k`) and the record's id (`u`).
const HEADER: &str = " CDX a b a m s k r M V g u";

pub(crate) fn write(job: &mut Job<'_, '_>, output: Sink<'_>) -> Result<()> {
    writeln!(output, "{HEADER}").map_err(output_failed)?;
    let record_id: Field = "warc_header(WARC-Record-ID)".parse()?;
    let query = job.query.clone().no_revisits().narrow("digest~^sha1:").narrow("host~.");
    for capture in job.source.query(&query.prefetch([record_id.clone(), Field::WarcHeaders]))? {
        let capture = capture?;
        // A crawler must not leave out what cannot be read here.
        if capture.field(&Field::WarcHeaders)?.is_null() {
            continue;
        }
        // An ARC record has no id. Wget's revisit then finds its original by the digest.
        let id = match capture.field(&record_id)? {
            Value::Null => format!("<urn:warcstore:capture:{}>", capture.id()).into(),
            id => id,
        };
        let url = Value::from(capture.url());
        let digest = capture.digest().and_then(|digest| digest.strip_prefix("sha1:"));
        let mut words = vec![
            url.clone(),
            capture.time().to_string().into(),
            url,
            capture.mime().into(),
            capture.status().into(),
            digest.into(),
        ];
        words.extend([
            capture.redirect().into(),
            Value::Null,
            capture.field(&Field::Offset)?,
            capture.field(&Field::Filename)?,
            id,
        ]);
        let mut line = Vec::new();
        push_words(&mut line, &words);
        line.push(b'\n');
        output.write_all(&line).map_err(output_failed)?;
        job.advance(&capture)?;
    }
    Ok(())
}

//! Getting the records of one task.

use std::io::Write;

use warcstore_export::write_records_of;
use warcstore_format::Dialect;
use warcstore_format::new_record::{NewRecord, framed};
use warcstore_query::{CaptureRecords, CaptureResponse};

use super::plan::Task;
use super::spool::Spool;
use crate::{Capture, Error, Problem, Result};

#[derive(Default)]
pub(super) struct Outcome {
    pub captures: u64,
    pub repeats: u64,
    pub altered: u64,
    pub problems: Vec<Problem>,
    /// The listed size of the captures that could not be had.
    pub missed_bytes: u64,
    /// Why the server gave no answer, if it gave none.
    pub unreached: Option<Error>,
}

/// A success whose body has the digest that the archive lists, so that other captures with that digest can refer to it.
struct Original {
    url: Vec<u8>,
    time: String,
    status: u16,
    digest: String,
    http_head: Vec<u8>,
}

impl Original {
    fn of(capture: &Capture) -> Result<Option<Original>> {
        let record = capture.record()?;
        let status =
            record.http.as_ref().and_then(|http| http.status).filter(|status| (200..300).contains(status));
        let declared = record.head.digest("warc-payload-digest");
        let digest =
            capture.digest().filter(|listed| declared.is_none_or(|declared| declared.as_str() == *listed));
        Ok(status.zip(digest).map(|(status, digest)| Original {
            url: capture.stored().entry.facts.url.clone(),
            time: capture.time().to_iso(),
            status,
            digest: digest.to_owned(),
            http_head: record.head_bytes()[record.head.length..].to_vec(),
        }))
    }

    /// Whether a listed capture with the same digest may be written as a revisit of this one.
    fn stands_for(&self, capture: &Capture) -> bool {
        capture.status().is_none_or(|status| status == self.status)
    }

    fn write_revisit(&self, capture: &Capture, server: &str, output: &mut dyn Write) -> std::io::Result<()> {
        let url = &capture.stored().entry.facts.url;
        let head = NewRecord::rebuilt(
            "revisit",
            url,
            capture.time(),
            server,
            "from the index, with its original's headers",
        )
        .identical_payload(&self.digest)
        .with("WARC-Refers-To-Target-URI", &self.url)
        .with("WARC-Refers-To-Date", &self.time)
        .into_head(self.http_head.len() as u64);
        framed(output, true, |output| output.write_all(&[&head[..], &self.http_head, b"\r\n\r\n"].concat()))
    }
}

/// Gives the spool a capture's records, if the source has all of them.
fn copy(capture: &Capture, name: &str, spool: &Spool) -> Result<()> {
    let lacking = |reason| Error::Damaged(Problem::new(name, None, reason));
    let record = capture.record().map_err(|error| match error {
        Error::InvalidArgument(_) if capture.filename().is_empty() => {
            lacking("the index gives no file and offset for it")
        }
        other => other,
    })?;
    if record.head.number("warc-segment-number") == Some(1) && capture.body_stream()?.is_none() {
        return Err(lacking("it is in segments, and the source does not give them all"));
    }
    spool.add(record.head.dialect, |output| write_records_of(capture, output))
}

pub(super) fn run(task: Task, is_replayed: bool, spool: &Spool) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut original = task.original.as_ref().map(Original::of).transpose()?.flatten();
    for listed in task.captures {
        if let Some(original) = original.as_ref().filter(|original| original.stands_for(&listed)) {
            spool.add(Dialect::Warc, |output| {
                original.write_revisit(&listed, &spool.source, output).map_err(Error::temporary)
            })?;
            outcome.captures += 1;
            outcome.repeats += 1;
            continue;
        }
        let capture = if is_replayed { listed.as_response() } else { listed };
        let name = format!("{} at {}", capture.url(), capture.time());
        let copied = copy(&capture, &name, spool);
        if copied.is_err() {
            outcome.missed_bytes += capture.length();
        }
        match copied {
            Ok(()) => {
                outcome.captures += 1;
                let is_altered =
                    is_replayed && capture.record()?.head.headers.get("warcstore-listed-digest").is_some();
                outcome.altered += u64::from(is_altered);
                if is_replayed && original.is_none() {
                    original = Original::of(&capture)?;
                }
            }
            Err(Error::Damaged(problem)) if problem.file() == name => outcome.problems.push(problem),
            Err(Error::Damaged(problem)) => outcome.problems.push(Problem::new(name, None, problem)),
            Err(Error::Remote { location, reason, .. }) => {
                outcome.problems.push(Problem::new(name, None, &reason));
                outcome.unreached = Some(Error::remote(location, reason));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(outcome)
}

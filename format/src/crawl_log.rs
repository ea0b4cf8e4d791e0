//! One line of a crawl log, as Heritrix 1, Heritrix 3 and warcprox write it.

use std::ops::RangeInclusive;

use crate::text::decimal;
use crate::time::{Period, Timestamp};

/// What a crawler logged about one URL. A column that holds `-` is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogLine<'a> {
    /// When the fetch began, or if it never did, when the line was written.
    pub time: Timestamp,
    /// An HTTP status, or one of Heritrix's own codes.
    pub status: i32,
    /// The size of the body.
    pub size: Option<u64>,
    /// The URL.
    pub url: &'a [u8],
    /// A letter for each step from the seed.
    pub hop_path: Option<&'a [u8]>,
    /// The URL on which this one was found.
    pub via: Option<&'a [u8]>,
    /// The MIME type.
    pub mime: Option<&'a [u8]>,
    /// How long the fetch took.
    pub milliseconds: Option<u64>,
    /// The payload's digest.
    pub digest: Option<&'a [u8]>,
    /// The source tag, which is usually the seed.
    pub seed: Option<&'a [u8]>,
    /// The annotations, with commas between them.
    pub annotations: Option<&'a [u8]>,
}

/// The seconds in which the capture of a fetch may be dated. Crawlers date it by the start or by the end.
pub fn seconds_of_capture(start: Timestamp, milliseconds: Option<u64>) -> RangeInclusive<i64> {
    let took = milliseconds.unwrap_or(0).saturating_add(u64::from(start.subsec_nanos() / 1_000_000)) / 1000;
    start.unix_seconds()..=start.unix_seconds() + took as i64
}

fn given(column: &[u8]) -> Option<&[u8]> {
    (!column.is_empty() && column != b"-").then_some(column)
}

/// The first column, and what follows it.
fn split_column(text: &[u8]) -> (&[u8], &[u8]) {
    let (column, rest) = text.split_at(memchr::memchr2(b' ', b'\t', text).unwrap_or(text.len()));
    (column, rest.trim_ascii_start())
}

/// Reads 17 digits, and after a `+` perhaps a duration.
fn start_and_duration(column: &[u8]) -> Option<(Timestamp, Option<u64>)> {
    let (digits, rest) = column.split_at_checked(17)?;
    let (second, milliseconds) =
        (decimal(&digits[..14]).and(Period::parse(&digits[..14]).ok())?, decimal(&digits[14..])?);
    let start = Timestamp::from_unix(second.start().unix_seconds(), milliseconds as u32 * 1_000_000)?;
    Some((start, rest.get(1..).and_then(decimal)))
}

impl LogLine<'_> {
    /// Reads a line. The reason for a failure quotes nothing, since an access rule may cover the line's URL.
    pub fn parse(line: &[u8]) -> Result<LogLine<'_>, &'static str> {
        let mut rest = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let [logged, status, size, url, hop_path, via, mime, _thread, fetched, digest] = [(); 10].map(|()| {
            let column;
            (column, rest) = split_column(rest);
            column
        });
        let logged = Period::parse(logged).ok().filter(|_| logged.contains(&b'T'));
        let logged = logged.ok_or("this line of the crawl log does not start with a time")?.start();
        let status = str::from_utf8(status).ok().and_then(|status| status.parse().ok());
        let status = status.ok_or("this line of the crawl log has no status in its second column")?;
        if rest.is_empty() {
            return Err("this line of the crawl log has fewer than 11 columns");
        }
        let size = given(size)
            .map(|size| decimal(size).ok_or("this line of the crawl log has no size in its third column"));
        let fetched = given(fetched).map(|fetched| {
            start_and_duration(fetched).ok_or("this line of the crawl log has no time in its ninth column")
        });
        // The first column is a poor guide, since some versions wrote it in local time.
        let (time, milliseconds) = fetched.transpose()?.unwrap_or((logged, None));
        // An annotation may hold spaces, and a JSON object may follow. Logs from before 2006 have no source tag.
        let json =
            [&b" {\""[..], b" {}"].into_iter().filter_map(|start| memchr::memmem::find(rest, start)).min();
        let (seed, annotations) = match split_column(rest[..json.unwrap_or(rest.len())].trim_ascii_end()) {
            (annotations, b"") => (&b""[..], annotations),
            both => both,
        };
        Ok(LogLine {
            time,
            status,
            size: size.transpose()?,
            url,
            hop_path: given(hop_path),
            via: given(via),
            mime: given(mime).filter(|&mime| mime != b"no-type" && mime != b"unknown"),
            milliseconds,
            digest: given(digest),
            seed: given(seed),
            annotations: given(annotations),
        })
    }
}

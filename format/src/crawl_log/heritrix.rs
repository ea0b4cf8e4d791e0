//! The columns that Heritrix 1, Heritrix 3 and warcprox write.

use super::{LogEvent, LogLine};
use crate::text::decimal;
use crate::time::{Period, Timestamp};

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
    let second = decimal(&digits[..14]).and(Period::parse(&digits[..14]).ok())?;
    let milliseconds = decimal(&digits[14..])?;
    let start = Timestamp::from_unix(second.start().unix_seconds(), milliseconds as u32 * 1_000_000)?;
    Some((start, rest.get(1..).and_then(decimal)))
}

pub(super) fn parse(mut rest: &[u8]) -> Result<LogLine<'_>, &'static str> {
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
    let json = [&b" {\""[..], b" {}"].into_iter().filter_map(|start| memchr::memmem::find(rest, start)).min();
    let (seed, annotations) = match split_column(rest[..json.unwrap_or(rest.len())].trim_ascii_end()) {
        (annotations, b"") => (&b""[..], annotations),
        both => both,
    };
    Ok(LogLine {
        event: LogEvent::Fetch,
        time,
        status: Some(status),
        size: size.transpose()?,
        url: url.into(),
        hop_path: given(hop_path),
        via: given(via),
        mime: given(mime).filter(|&mime| mime != b"no-type" && mime != b"unknown"),
        milliseconds,
        digest: given(digest),
        seed: given(seed),
        annotations: given(annotations).map(Into::into),
    })
}

/// Whether a line starts with the name of a Java class, such as `java.io.IOException`. Heritrix's logs of errors, such as
/// `nonfatal-errors.log`, repeat lines of its crawl log and put a stack trace below each.
pub fn starts_stack_trace(line: &[u8]) -> bool {
    let (word, _) = split_column(line.trim_ascii());
    let name = word.strip_suffix(b":").unwrap_or(word);
    let class = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    name.first().is_some_and(u8::is_ascii_lowercase)
        && class.first().is_some_and(u8::is_ascii_uppercase)
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._$".contains(byte))
}

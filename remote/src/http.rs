//! Ranges of a file on a web server.

use std::io::Write;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::{Client, Response, StatusCode};
use url::Url;

use crate::Status;
use crate::retry::{Backoff, Failure, PATIENCE, retrying};

pub(crate) const IGNORES_RANGES: &str =
    "the server ignores Range, so single records cannot be fetched; ingest the file instead";

static CLIENT: LazyLock<Result<Client, Failure>> = LazyLock::new(|| {
    // Parallel requests are quicker on connections of their own, and a referrer would carry a query string.
    let builder =
        Client::builder().http1_only().referer(false).connect_timeout(PATIENCE).read_timeout(PATIENCE);
    Ok(builder.user_agent(concat!("warcstore/", env!("CARGO_PKG_VERSION"))).build()?)
});

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// One request, with its redirects. Any answer but a success or a 416 is a failure.
pub(crate) async fn get(url: Url, range: Option<Range<u64>>) -> Result<Response, Failure> {
    let mut request = CLIENT.clone()?.get(url).header("accept-encoding", "identity");
    if let Some(range) = range {
        request = request.header("range", format!("bytes={}-{}", range.start, range.end - 1));
    }
    let response = request.send().await?;
    let reason = format!("the server answered {}", response.status());
    match response.status().as_u16() {
        200..=299 | 416 => Ok(response),
        404 | 410 => Err(Failure::NotFound),
        408 | 429 | 500 | 502.. => {
            let asked = header(&response, "retry-after").and_then(|seconds| seconds.parse().ok());
            Err(Failure::Passing(reason, asked.map(Duration::from_secs)))
        }
        _ => Err(Failure::Lasting(reason)),
    }
}

/// Where an answer starts in its file, and what it says of the file.
fn describe(response: &Response) -> (u64, Status) {
    let version = header(response, "etag").or(header(response, "last-modified")).map(str::to_owned);
    let content_range =
        header(response, "content-range").and_then(|range| range.strip_prefix("bytes ")?.split_once('/'));
    let (start, size, serves_ranges) = match response.status() {
        StatusCode::PARTIAL_CONTENT => (
            content_range.and_then(|(range, _)| range.split('-').next()?.parse().ok()).unwrap_or(u64::MAX),
            content_range.and_then(|(_, size)| size.parse().ok()),
            true,
        ),
        StatusCode::RANGE_NOT_SATISFIABLE => {
            (0, content_range.and_then(|(_, size)| size.parse().ok()).or(Some(0)), true)
        }
        _ => (0, response.content_length(), false),
    };
    (start, Status { size, version, serves_ranges: serves_ranges && size.is_some() })
}

/// Asks for one byte. Unlike HEAD, that works with a signed URL, and shows whether ranges are served.
pub(crate) async fn status(url: &Url) -> Result<Status, Failure> {
    retrying(|| async { Ok(describe(&get(url.clone(), Some(0..1)).await?).1) }).await
}

pub(crate) async fn fetch(url: &Url, status: &Status, range: Range<u64>) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    let open = |rest: Range<u64>| async move {
        let response = get(url.clone(), Some(rest.clone())).await?;
        let (start, found) = describe(&response);
        let is_whole_file = rest.start == 0 && Some(rest.end) == status.size;
        if (found.size.or(status.size), &found.version) != (status.size, &status.version) {
            Err(Failure::changed())
        } else if start != rest.start || !(found.serves_ranges || is_whole_file) {
            Err(Failure::lasting(IGNORES_RANGES))
        } else {
            Ok((response, 0))
        }
    };
    transfer(range, true, &mut bytes, open).await.map(|()| bytes)
}

/// Copies a whole file from a server that has no ranges. After a break it skips what it has.
pub(crate) async fn download(
    url: &Url,
    status: &Status,
    output: &mut (dyn Write + Send),
) -> Result<(), Failure> {
    let open = |rest: Range<u64>| async move {
        let response = get(url.clone(), None).await?;
        let found = describe(&response).1;
        let is_same =
            found.version == status.version && status.size.is_none_or(|size| found.size == Some(size));
        if is_same { Ok((response, rest.start)) } else { Err(Failure::changed()) }
    };
    transfer(0..status.size.unwrap_or(u64::MAX), status.size.is_some(), output, open).await
}

/// Copies a range, going on from the byte reached whenever a connection fails.
/// `open` gives an answer for what is left, and how many of its first bytes to skip.
pub(crate) async fn transfer<F: Future<Output = Result<(Response, u64), Failure>>>(
    mut rest: Range<u64>,
    knows_end: bool,
    output: &mut (dyn Write + Send),
    open: impl Fn(Range<u64>) -> F,
) -> Result<(), Failure> {
    let mut backoff = Backoff::default();
    while !rest.is_empty() {
        let before = rest.start;
        let attempt = async {
            let (mut response, mut skipped) = open(rest.clone()).await?;
            while let Some(chunk) = response.chunk().await? {
                let new = &chunk[skipped.min(chunk.len() as u64) as usize..];
                if new.len() as u64 > rest.end - rest.start {
                    return Err(Failure::lasting("the server sent more than the range that was asked for"));
                }
                output
                    .write_all(new)
                    .map_err(|error| Failure::Lasting(format!("its temporary copy failed: {error}")))?;
                (skipped, rest.start) =
                    (skipped.saturating_sub(chunk.len() as u64), rest.start + new.len() as u64);
            }
            Ok(())
        };
        let failure = match attempt.await {
            Ok(()) if rest.is_empty() || !knows_end => return Ok(()),
            Ok(()) => Failure::Passing("the answer ended early".to_owned(), None),
            Err(failure) => failure,
        };
        if rest.start > before {
            backoff = Backoff::default();
        }
        backoff.after(failure).await?;
    }
    Ok(())
}

//! Ranges of a file on a web server.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use reqwest::{Client, ClientBuilder, RequestBuilder, Response, StatusCode};
use url::Url;

use super::Status;
use super::retry::{Backoff, Failure, PATIENCE, retrying};

pub(crate) const IGNORES_RANGES: &str =
    "the server ignores Range, so single records cannot be fetched; ingest the file instead";
/// How much of an error's body is read. Hadoop's can hold a stack trace, and no other comes near this size.
const LONGEST_EXPLANATION: usize = 256 << 10;

pub(crate) static CLIENT: LazyLock<Result<Client, Failure>> = LazyLock::new(|| Ok(client_builder().build()?));

pub(crate) fn client_builder() -> ClientBuilder {
    // HTTP/1 gives each parallel request its own connection, which is quicker. A Referer would leak the query string.
    let builder =
        Client::builder().http1_only().referer(false).connect_timeout(PATIENCE).read_timeout(PATIENCE);
    builder.user_agent(concat!("warcstore/", env!("CARGO_PKG_VERSION")))
}

pub(crate) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Sends one request and follows its redirects.
pub(crate) async fn send(request: RequestBuilder, range: Option<Range<u64>>) -> Result<Response, Failure> {
    let mut request = request.header("accept-encoding", "identity");
    if let Some(range) = range {
        request = request.header("range", format!("bytes={}-{}", range.start, range.end - 1));
    }
    Ok(request.send().await?)
}

/// The answer to a GET, whatever its status.
pub(crate) async fn ask(url: Url, range: Option<Range<u64>>) -> Result<Response, Failure> {
    send(CLIENT.clone()?.get(url), range).await
}

/// The answer to a GET, if it has no [`failure`].
pub(crate) async fn get(url: &Url, range: Option<Range<u64>>) -> Result<Response, Failure> {
    let is_for_range = range.is_some();
    let response = ask(url.clone(), range).await?;
    failure(&response, is_for_range).map_or(Ok(response), Err)
}

/// What is wrong with an answer. Nothing is if it holds what was asked for, or is a 416 to a Range request. Most
/// 2xx statuses do not carry the file: bot filters, for example, answer 202.
pub(crate) fn failure(response: &Response, is_for_range: bool) -> Option<Failure> {
    let reason = format!("the server answered {}", response.status());
    match response.status().as_u16() {
        200 => None,
        // A proxy may pass a file on as a 203, but an empty 203 is not trusted to mean an empty file.
        203 if header(response, "content-length") != Some("0") => None,
        206 | 416 if is_for_range => None,
        206 if content_range(response).is_some_and(|(start, _)| start == Some(0)) && !is_part(response) => {
            None
        }
        202 => Some(Failure::Passing(unsent(response), asked_delay(response))),
        201..=299 => Some(Failure::Lasting(unsent(response))),
        404 | 410 => Some(Failure::NotFound),
        408 | 429 | 500 | 502.. => Some(Failure::Passing(reason, asked_delay(response))),
        _ => Some(Failure::Lasting(reason)),
    }
}

fn unsent(response: &Response) -> String {
    format!("the server answered {}, and did not send the file", response.status())
}

/// Retry-After holds seconds or a date. A date is by the server's clock, which may differ from ours.
pub(crate) fn asked_delay(response: &Response) -> Option<Duration> {
    let date = |name| httpdate::parse_http_date(header(response, name)?).ok();
    let seconds = header(response, "retry-after")?.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok())
}

/// The start of a failure's body, which may say what went wrong.
pub(crate) async fn explanation(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < LONGEST_EXPLANATION
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}

/// The first offset and the file's size, as far as Content-Range gives them.
fn content_range(response: &Response) -> Option<(Option<u64>, Option<u64>)> {
    let (range, size) = header(response, "content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split('-').next()?.parse().ok(), size.parse().ok()))
}

/// Whether Content-Range shows a file that is longer than the body, as it may even in a 200.
fn is_part(response: &Response) -> bool {
    content_range(response).is_some_and(|(_, size)| size != response.content_length())
}

pub(crate) fn version(response: &Response) -> Option<String> {
    header(response, "etag").or(header(response, "last-modified")).map(str::to_owned)
}

/// The offset in the file at which an answer's body starts (`None` for a 416), and what it says of the file.
fn describe(response: &Response) -> (Option<u64>, Status) {
    let (start, size) = content_range(response).unwrap_or_default();
    let (start, size, serves_ranges) = match response.status() {
        StatusCode::RANGE_NOT_SATISFIABLE => (None, size, true),
        status if status == StatusCode::PARTIAL_CONTENT || is_part(response) => (start, size, true),
        _ => (Some(0), response.content_length(), false),
    };
    (start, Status { size, version: version(response), serves_ranges: serves_ranges && size.is_some() })
}

/// Asks for one byte. Unlike HEAD, that works with a signed URL, and shows whether ranges are served.
pub(crate) async fn status<F: Future<Output = Result<Response, Failure>>>(
    get: impl Fn(Option<Range<u64>>) -> F,
) -> Result<Status, Failure> {
    retrying(|| async {
        let (start, status) = describe(&get(Some(0..1)).await?);
        if start.is_some() {
            return Ok(status);
        }
        // Either the file is empty or the server is bad at ranges, and a request for the whole tells which.
        let status = describe(&get(None).await?).1;
        Ok(Status { serves_ranges: status.size == Some(0), ..status })
    })
    .await
}

pub(crate) async fn fetch<F: Future<Output = Result<Response, Failure>>>(
    get: impl Fn(Option<Range<u64>>) -> F,
    status: &Status,
    range: Range<u64>,
) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    let get = &get;
    let open = |rest: Range<u64>| async move {
        let response = get(Some(rest.clone())).await?;
        let (start, found) = describe(&response);
        let is_whole_file = rest.start == 0 && Some(rest.end) == status.size;
        if found.size.or(status.size) != status.size {
            Err(Failure::changed())
        } else if start.is_none() {
            Err(Failure::Lasting(unsent(&response)))
        } else if found.version != status.version {
            Err(Failure::changed())
        } else if start != Some(rest.start) || !(found.serves_ranges || is_whole_file) {
            Err(Failure::lasting(IGNORES_RANGES))
        } else {
            Ok((response, 0))
        }
    };
    transfer(range, true, &mut bytes, open).await.map(|()| bytes)
}

/// Copies a whole file from a server that ignores Range. After a broken connection it skips the bytes that it has.
pub(crate) async fn download(url: &Url, status: &Status, output: &mut File) -> Result<(), Failure> {
    let open = |rest: Range<u64>| async move {
        let response = get(url, None).await?;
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
                let copy_failed = |error| Failure::Lasting(format!("its temporary copy failed: {error}"));
                output.write_all(new).map_err(copy_failed)?;
                (skipped, rest.start) =
                    (skipped.saturating_sub(chunk.len() as u64), rest.start + new.len() as u64);
            }
            // Without a Content-Length, it shows only now that the body was empty. Only a 200 is trusted on that.
            if rest.start == 0 && response.status() != StatusCode::OK && !knows_end {
                return Err(Failure::Lasting(unsent(&response)));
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

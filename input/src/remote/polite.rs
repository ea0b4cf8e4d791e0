//! Asking a public archive at its own pace.

use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::{Client, Response, StatusCode, redirect};
use warcstore_format::{Error, Result};

use super::http;
use super::retry::{Failure, retrying};
use super::runtime::Pending;
use crate::answer::{Answer, Kept, Request, Wanted, without_secrets};
use crate::pace::pause;

/// The Wayback Machine sends no Retry-After, and shuts out for hours whoever goes on within this time.
const USUAL_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

static REPLAY_CLIENT: LazyLock<Result<Client, Failure>> =
    LazyLock::new(|| Ok(http::client_builder().redirect(redirect::Policy::none()).build()?));

/// The whole answer. Failures that may pass are tried again, and any other status is for the caller to judge.
pub(crate) fn ask_politely(request: Request, is_interrupted: &dyn Fn() -> bool) -> Result<Answer> {
    let shown = without_secrets(&request.url);
    let pending = Pending::start(async move { retrying(|| attempt(&request)).await });
    pending.wait_unless(is_interrupted).ok_or(Error::Interrupted)?.map_err(|failure| match failure {
        Failure::NotFound => Error::NotFound(shown.into()),
        Failure::Passing(reason, _) | Failure::Lasting(reason) => Error::remote(shown, reason),
    })
}

async fn attempt(Request { url, wanted, pace }: &Request) -> Result<Answer, Failure> {
    let (client, range) = match wanted {
        Wanted::Listing => (http::CLIENT.clone()?, None),
        Wanted::Range(range) => (http::CLIENT.clone()?, Some(range.clone())),
        Wanted::Replay => (REPLAY_CLIENT.clone()?, None),
    };
    while let Err(wait) = pace.take_turn(url) {
        tokio::time::sleep(wait).await;
    }
    let response = http::send(client.get(url.clone()), range.clone()).await?;
    // An archived 429 or 503 is a capture like any other.
    let is_capture = matches!(wanted, Wanted::Replay) && response.headers().contains_key("memento-datetime");
    if !is_capture && let Some(Failure::Passing(reason, asked)) = http::failure(&response, range.is_some()) {
        let is_throttled = response.status() == StatusCode::TOO_MANY_REQUESTS;
        if let Some(length) = asked.or(is_throttled.then_some(USUAL_PAUSE)) {
            pause(url, length.min(LONGEST_PAUSE));
        }
        return Err(Failure::Passing(reason, None));
    }
    if range.is_some() && response.status() == StatusCode::OK {
        return Err(Failure::lasting(http::IGNORES_RANGES));
    }
    whole(response).await
}

async fn whole(mut response: Response) -> Result<Answer, Failure> {
    let copy_failed = |error| Failure::Lasting(format!("its temporary copy failed: {error}"));
    let mut body = Kept::new();
    while let Some(chunk) = response.chunk().await? {
        body.writer().write_all(&chunk).map_err(copy_failed)?;
    }
    let headers =
        response.headers().iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec()));
    Ok(Answer {
        status: response.status().as_u16(),
        headers: headers.collect(),
        body: body.finish().map_err(copy_failed)?,
    })
}

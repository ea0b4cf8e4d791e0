//! Objects in S3 and in stores like it. The client retries by itself, from the byte reached.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, GetOptions, ObjectStore, ObjectStoreExt, RetryConfig};

use crate::location::Service;
use crate::retry::{FIRST_DELAY, Failure, LONGEST_DELAY, PATIENCE, cause_of, retries};
use crate::{Location, Status, aws};

/// A client is kept for as long as the settings stay the same, which in a notebook they may not.
fn client(bucket: &str) -> Result<AmazonS3, Failure> {
    type Settings = Vec<(std::ffi::OsString, std::ffi::OsString)>;
    static CLIENTS: LazyLock<Mutex<HashMap<String, (Settings, AmazonS3)>>> = LazyLock::new(Mutex::default);
    let settings: Settings =
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")).collect();
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, client)) = clients.get(bucket).filter(|(known, _)| *known == settings) {
        return Ok(client.clone());
    }
    let backoff = BackoffConfig { init_backoff: FIRST_DELAY, max_backoff: LONGEST_DELAY, base: 3.0 };
    let retry =
        RetryConfig { backoff, max_retries: retries() as usize, retry_timeout: Duration::from_secs(300) };
    // Plain HTTP is used only if the user's own endpoint says so.
    let options =
        ClientOptions::new().with_allow_http(true).with_timeout_disabled().with_read_timeout(PATIENCE);
    let client =
        aws::configured()?.with_bucket_name(bucket).with_retry(retry).with_client_options(options).build()?;
    clients.insert(bucket.to_owned(), (settings, client.clone()));
    Ok(client)
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Failure {
        // An answer's body can repeat the key and the token, so only its code is taken.
        let (whole, cause) = (error.to_string(), cause_of(&error));
        let code = whole
            .split_once("<Code>")
            .and_then(|(_, rest)| rest.split('<').next())
            .map(|code| format!(" ({code})"))
            .unwrap_or_default();
        match error {
            object_store::Error::NotFound { .. } => Failure::NotFound,
            object_store::Error::Precondition { .. } => Failure::changed(),
            _ if whole.contains("/latest/api/token") => Failure::lasting(
                "no AWS credentials were found; for a public bucket, set AWS_NO_SIGN_REQUEST=true",
            ),
            _ if whole.contains("403 Forbidden") || whole.contains("401 Unauthorized") => {
                Failure::Lasting(format!("access was refused{code}; check the AWS credentials"))
            }
            _ if whole.contains("redirect without LOCATION") => {
                Failure::lasting("the bucket is in another region; set AWS_REGION")
            }
            _ if whole.contains("non-partial response") => Failure::lasting(crate::http::IGNORES_RANGES),
            _ => Failure::Lasting(format!(
                "{}{code}",
                cause.split(['<', '{', '?']).next().unwrap_or_default().trim_end_matches([':', ' '])
            )),
        }
    }
}

fn path_of(key: &str) -> Result<Path, Failure> {
    Path::parse(key).map_err(|_| {
        Failure::lasting("the key has an empty part, a part that is . or .., or a control character")
    })
}

pub(crate) async fn status(bucket: &str, key: &str) -> Result<Status, Failure> {
    if key.is_empty() || key.ends_with('/') {
        return Err(Failure::NotFound);
    }
    let object = client(bucket)?.head(&path_of(key)?).await?;
    Ok(Status { size: Some(object.size), version: object.e_tag, serves_ranges: true })
}

pub(crate) async fn fetch(
    bucket: &str,
    key: &str,
    status: &Status,
    range: Range<u64>,
) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    loop {
        let before = bytes.len();
        let rest = range.start + before as u64..range.end;
        let options = GetOptions {
            range: Some(rest.into()),
            if_match: status.version.clone(),
            ..GetOptions::default()
        };
        let answer = client(bucket)?.get_opts(&path_of(key)?, options).await?;
        if (Some(answer.meta.size), &answer.meta.e_tag) != (status.size, &status.version) {
            return Err(Failure::changed());
        }
        let copied = answer.into_stream().try_for_each(|chunk| {
            bytes.extend_from_slice(&chunk);
            std::future::ready(Ok(()))
        });
        match copied.await {
            // The client counts its retries even while they get further.
            Err(_) if bytes.len() > before && (bytes.len() as u64) < range.end - range.start => {}
            outcome => return Ok(outcome.map(|()| bytes)?),
        }
    }
}

pub(crate) async fn list(bucket: &str, prefix: &str) -> Result<Vec<(Location, u64)>, Failure> {
    // Consoles make an empty object to stand for a folder.
    let objects = client(bucket)?
        .list(Some(&path_of(prefix)?))
        .try_filter(|object| std::future::ready(object.size > 0));
    let file = |key: Path| Location(Service::S3 { bucket: bucket.to_owned(), key: key.into() });
    Ok(objects.map_ok(|object| (file(object.location), object.size)).try_collect().await?)
}

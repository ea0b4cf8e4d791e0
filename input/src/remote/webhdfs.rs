//! Files and folders in HDFS, through its REST interface.

use std::collections::HashSet;
use std::ops::Range;

use reqwest::Response;
use serde_json::Value;
use url::{Position, Url};

use super::retry::{Failure, is_error_name, retrying};
use super::{RemoteUrl, Service, Status, http};

/// HDFS allows no more levels than this, so a listing that goes deeper is in a loop.
const DEEPEST_PATH: usize = 1000;

/// The location's own parameters, such as `user.name` and `delegation`, go with each request.
fn request(location: &Url, parameters: &[(&str, &str)]) -> Result<Url, Failure> {
    let (scheme, port) = if location.scheme() == "swebhdfs" { ("https", 9871) } else { ("http", 9870) };
    let host = &location[Position::BeforeUsername..Position::AfterHost];
    let port = location.port().unwrap_or(port);
    let path = if location.path().is_empty() { "/" } else { location.path() };
    let mut url = Url::parse(&format!("{scheme}://{host}:{port}/webhdfs/v1{path}"))
        .map_err(|error| Failure::Lasting(error.to_string()))?;
    let user = std::env::var("HADOOP_USER_NAME").ok().filter(|_| location.query().is_none());
    url.query_pairs_mut()
        .extend_pairs(parameters)
        .extend_pairs(location.query_pairs())
        .extend_pairs(user.map(|user| ("user.name", user)));
    Ok(url)
}

/// Hadoop answers 403 to most of its exceptions, so only the body tells a refusal from a temporary failure.
async fn get(url: Url) -> Result<Response, Failure> {
    let response = http::ask(url, None).await?;
    let Some(plain) = http::failure(&response, false) else { return Ok(response) };
    let delay = http::asked_delay(&response);
    let body: Value = serde_json::from_str(&http::explanation(response).await).unwrap_or_default();
    let part = |name| body["RemoteException"][name].as_str().unwrap_or_default();
    let class = Some(part("exception")).filter(|class| !class.is_empty()).unwrap_or(part("javaClassName"));
    let Some(class) = class.rsplit(['.', '$']).next().filter(|class| is_error_name(class)) else {
        return Err(plain);
    };
    // One exception may wrap another, and then only its message names that. A message is never shown, since
    // it can hold a delegation token.
    let wraps = |words| {
        ["RetriableException", "SecurityException", "IOException", "RemoteException"].contains(&class)
            && part("message").contains(words)
    };
    let passing = |reason| Failure::Passing(format!("{reason} ({class})"), delay);
    let is_standby = ["StandbyException", "ObserverRetryOnActiveException"].contains(&class);
    Err(match (class, plain) {
        _ if class == "SafeModeException" || wraps("SafeModeException") || wraps("in safe mode") => {
            passing("the name node is in safe mode")
        }
        _ if is_standby || wraps("StandbyException") => {
            passing("the name node is on standby; give the active one's address")
        }
        ("RetriableException", _) => passing("the name node is not ready"),
        ("AccessControlException" | "AuthorizationException" | "SecurityException" | "InvalidToken", _) => {
            Failure::Lasting(format!("access was refused ({class}); check user.name or the delegation token"))
        }
        ("FileNotFoundException", _) => Failure::NotFound,
        (_, plain) => plain.with_name(class),
    })
}

async fn ask(location: &Url, parameters: &[(&str, &str)]) -> Result<Value, Failure> {
    let url = request(location, parameters)?;
    let answer = retrying(|| async { Ok(get(url.clone()).await?.bytes().await?) }).await?;
    serde_json::from_slice(&answer).map_err(|_| not_webhdfs())
}

fn not_webhdfs() -> Failure {
    Failure::lasting("the server's answer is not that of WebHDFS")
}

/// A folder gives `NotFound`, as an S3 prefix does, so that the caller goes on to list it.
pub(crate) async fn status(location: &Url) -> Result<Status, Failure> {
    let file = &ask(location, &[("op", "GETFILESTATUS")]).await?["FileStatus"];
    if file["type"] == "DIRECTORY" {
        return Err(Failure::NotFound);
    }
    let version = file["modificationTime"].as_u64().map(|time| time.to_string());
    Ok(Status { size: Some(file["length"].as_u64().ok_or_else(not_webhdfs)?), version, serves_ranges: true })
}

pub(crate) async fn fetch(location: &Url, expected: &Status, range: Range<u64>) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    let open = |rest: Range<u64>| async move {
        let offset = rest.start.to_string();
        let length = (rest.end - rest.start).to_string();
        Ok((get(request(location, &[("op", "OPEN"), ("offset", &offset), ("length", &length)])?).await?, 0))
    };
    let outcome = http::transfer(range, true, &mut bytes, open).await;
    // A data node does not say which version of the file it sent, so the name node is asked afterwards.
    if status(location).await? == *expected { outcome.map(|()| bytes) } else { Err(Failure::changed()) }
}

pub(crate) async fn list(root: &RemoteUrl) -> Result<Vec<(RemoteUrl, u64)>, Failure> {
    let mut folders = vec![root.clone()];
    let mut files = Vec::new();
    while let Some(folder @ RemoteUrl(Service::WebHdfs(_))) = folders.pop() {
        if folder.segments().len() > DEEPEST_PATH {
            return Err(Failure::endless_listing());
        }
        for entry in entries(&folder).await? {
            let child = folder.join(0, entry["pathSuffix"].as_str().ok_or_else(not_webhdfs)?);
            match entry["type"].as_str() {
                Some("DIRECTORY") if child.segments().len() > folder.segments().len() => folders.push(child),
                Some("DIRECTORY") => {}
                _ => files.push((child, entry["length"].as_u64().unwrap_or(0))),
            }
        }
    }
    Ok(files)
}

async fn entries(folder: &RemoteUrl) -> Result<Vec<Value>, Failure> {
    let Service::WebHdfs(url) = &folder.0 else { return Ok(Vec::new()) };
    let listed =
        |statuses: &Value| statuses["FileStatuses"]["FileStatus"].as_array().cloned().ok_or_else(not_webhdfs);
    let mut entries = Vec::<Value>::new();
    let mut names = HashSet::new();
    loop {
        let last = entries.last().and_then(|entry| entry["pathSuffix"].as_str()).map(str::to_owned);
        let mut parameters = vec![("op", "LISTSTATUS_BATCH")];
        parameters.extend(last.as_deref().map(|last| ("startAfter", last)));
        let listing = match ask(url, &parameters).await {
            // Hadoop before 2.8 lacks LISTSTATUS_BATCH, and lists a folder in one answer.
            Err(Failure::Lasting(_)) if entries.is_empty() => {
                return listed(&ask(url, &[("op", "LISTSTATUS")]).await?);
            }
            answer => answer?["DirectoryListing"].take(),
        };
        let page = listed(&listing["partialListing"])?;
        let known = entries.len();
        entries.extend(page.into_iter().filter(|entry| names.insert(entry["pathSuffix"].to_string())));
        if listing["remainingEntries"].as_u64().unwrap_or(0) == 0 {
            return Ok(entries);
        } else if entries.len() == known {
            return Err(Failure::endless_listing());
        }
    }
}

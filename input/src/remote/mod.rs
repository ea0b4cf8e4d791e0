//! Files on HTTP, S3 and WebHDFS servers, which read like local ones.

mod file;
mod http;
mod polite;
mod retry;
mod runtime;
mod s3;
pub(crate) mod wasapi;
mod webhdfs;

pub use file::{Reading, RemoteFile};
pub(crate) use polite::ask_politely;
pub use s3::upload::abort_uploads;
pub(crate) use s3::upload::{Upload, delete, list};

use std::fmt;
use std::ops::Range;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;
use warcstore_format::{Error, Result};

use retry::Failure;
use runtime::Pending;

/// The characters that a URL's path would drop or misread unless they are percent-encoded.
const MISREAD_IN_PATHS: &AsciiSet = &CONTROLS.add(b'%').add(b'\\');

/// A file or a prefix on a server. It displays without any password or query string.
#[derive(Clone)]
pub struct RemoteUrl(pub(crate) Service);

#[derive(Clone)]
pub(crate) enum Service {
    Http(Url),
    WebHdfs(Url),
    S3(s3::Object),
}

/// What a server says of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Its size, unless the server neither says nor serves ranges.
    pub size: Option<u64>,
    /// Its ETag or its time of change.
    pub version: Option<String>,
    pub(crate) serves_ranges: bool,
}

impl RemoteUrl {
    /// Reads an `http`, `https`, `s3`, `webhdfs` or `swebhdfs` location.
    pub fn parse(text: &str) -> Result<RemoteUrl> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let invalid = |reason: &str| {
            let message = format!("a location that starts with {scheme}:// cannot be read: {reason}");
            Error::InvalidArgument(message)
        };
        let url = || Url::parse(text).map_err(|error| invalid(&error.to_string()));
        Ok(RemoteUrl(match &*scheme.to_ascii_lowercase() {
            "http" | "https" => Service::Http(url()?),
            "webhdfs" | "swebhdfs" => Service::WebHdfs(url()?),
            "s3" | "s3a" => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
                if bucket.is_empty() || !bucket.bytes().all(is_allowed) {
                    let advice = "write s3://BUCKET/KEY, and give credentials as AWS tools take them";
                    return Err(invalid(advice));
                }
                Service::S3(s3::Object { bucket: bucket.to_owned(), key: key.to_owned(), is_listed: false })
            }
            other if other.starts_with("wayback+") || other.starts_with("cdx+") => {
                return Err(invalid(
                    "it names a CDX server, and no files; `warcstore pull` copies its captures",
                ));
            }
            _ => return Err(invalid("use http, https, s3, webhdfs or swebhdfs")),
        }))
    }

    /// The location with its credentials, for another process to read.
    pub fn with_secrets(&self) -> String {
        match &self.0 {
            Service::Http(url) | Service::WebHdfs(url) => url.to_string(),
            Service::S3(_) => self.to_string(),
        }
    }

    /// The query string, which may be all that tells two files apart.
    pub fn query(&self) -> &str {
        if let Service::Http(url) = &self.0 { url.query().unwrap_or_default() } else { "" }
    }

    /// The names from the root of the server or bucket down to the file.
    pub fn segments(&self) -> Vec<String> {
        let decoded = |name| percent_decode_str(name).decode_utf8_lossy().into_owned();
        let segments: Vec<String> = match &self.0 {
            Service::Http(url) | Service::WebHdfs(url) => url.path().split('/').map(decoded).collect(),
            Service::S3(object) => object.key.split('/').map(s3::file_name).collect(),
        };
        segments.into_iter().filter(|name| !name.is_empty()).collect()
    }

    /// Goes `up` levels above this location, and then appends `path`.
    #[must_use]
    pub fn join(&self, up: usize, path: &str) -> RemoteUrl {
        let mut joined = self.clone();
        match &mut joined.0 {
            Service::Http(url) | Service::WebHdfs(url) => {
                let mut segments = self.segments();
                segments.truncate(segments.len().saturating_sub(up));
                let names = segments.iter().map(String::as_str).chain(path.split('/'));
                let encoded =
                    |name| utf8_percent_encode(name, MISREAD_IN_PATHS).to_string().replace('/', "%2F");
                let names: Vec<_> =
                    names.filter(|name| !["", ".", ".."].contains(name)).map(encoded).collect();
                url.set_path(&format!("/{}", names.join("/")));
            }
            Service::S3(object) => *object = object.join(up, path),
        }
        joined
    }

    pub fn status(&self) -> Result<Status> {
        let location = self.clone();
        self.run(async move {
            match &location.0 {
                Service::Http(url) => http::status(|range| http::get(url, range)).await,
                Service::WebHdfs(url) => webhdfs::status(url).await,
                Service::S3(object) => object.status().await,
            }
        })
    }

    /// The files below a prefix with their sizes, in name order. HTTP cannot list, and finds none.
    pub fn list(&self) -> Result<Vec<(RemoteUrl, u64)>> {
        let location = self.clone();
        let mut files = self.run(async move {
            match &location.0 {
                Service::Http(_) => Ok(Vec::new()),
                Service::WebHdfs(_) => webhdfs::list(&location).await,
                // Empty objects are left out, since S3 consoles create them to stand for folders.
                Service::S3(prefix) => {
                    Ok(s3::list(prefix).await?.into_iter().filter(|(_, size)| *size > 0).collect())
                }
            }
        })?;
        files.sort_by_cached_key(|(file, _)| file.to_string());
        Ok(files)
    }

    /// The bytes of a range of the version that `status` describes.
    pub(crate) async fn fetch(self, status: Status, range: Range<u64>) -> Result<Vec<u8>, Failure> {
        match &self.0 {
            Service::Http(url) => http::fetch(|range| http::get(url, range), &status, range).await,
            Service::WebHdfs(url) => webhdfs::fetch(url, &status, range).await,
            Service::S3(object) => object.fetch(&status, range).await,
        }
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T> {
        Pending::start(work).wait().map_err(|failure| self.error(failure))
    }

    pub(crate) fn error(&self, failure: Failure) -> Error {
        match failure {
            Failure::NotFound => Error::NotFound(self.to_string().into()),
            Failure::Passing(reason, _) | Failure::Lasting(reason) => Error::remote(self, reason),
        }
    }
}

impl fmt::Display for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Service::Http(url) | Service::WebHdfs(url) => {
                write!(f, "{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
            }
            Service::S3(s3::Object { bucket, key, .. }) => write!(f, "s3://{bucket}/{key}"),
        }
    }
}

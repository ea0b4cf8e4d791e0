//! Objects in S3 and in stores like it.

mod client;
mod credentials;
mod listing;
mod settings;
mod transport;
pub(super) mod upload;

use std::ops::Range;

use reqwest::{Method, Response};

use super::retry::{Failure, retrying};
use super::{Status, http};
use client::Client;

pub(crate) use listing::list;

fn is_dots(part: &str) -> bool {
    part == "." || part == ".."
}

/// Makes a segment of a key usable as a file name, since `restore` writes files under their names.
pub(crate) fn file_name(part: &str) -> String {
    if is_dots(part) { part.replace('.', "%2E") } else { part.to_owned() }
}

/// An object or a prefix.
#[derive(Clone)]
pub(crate) struct Object {
    pub bucket: String,
    /// A key is not a path: it may hold any character, and `//`, `.` and `..` mean nothing in it.
    pub key: String,
    /// A key that ends in a slash is taken for a prefix, unless a listing has shown it to hold bytes.
    pub is_listed: bool,
}

impl Object {
    /// What every key below this one starts with.
    pub fn prefix(&self) -> String {
        let is_prefix = self.key.is_empty() || self.key.ends_with('/');
        if is_prefix { self.key.clone() } else { format!("{}/", self.key) }
    }

    /// Goes `up` levels above this key, and appends `path`. Empty segments stay in the key, but count as no level.
    pub fn join(&self, up: usize, path: &str) -> Object {
        let mut key = self.prefix();
        for _ in 0..up {
            key.truncate(key.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1));
        }
        key.push_str(path.trim_start_matches("./"));
        Object { bucket: self.bucket.clone(), key, is_listed: false }
    }

    async fn ask(&self, method: Method, range: Option<Range<u64>>) -> Result<Response, Failure> {
        Client::current().await?.ask(method, &self.bucket, &self.key, "", range).await
    }

    pub async fn status(&self) -> Result<Status, Failure> {
        if self.key == self.prefix() && !self.is_listed {
            return Err(Failure::NotFound);
        }
        // Unlike GET, HEAD succeeds on an object in cold storage, so only reading that one file fails, later on.
        let head = retrying(|| async {
            match self.ask(Method::HEAD, None).await {
                Err(Failure::Lasting(_)) => Ok(None),
                answer => answer.map(Some),
            }
        });
        if let Some(head) = head.await?
            && let Some(size) = http::header(&head, "content-length").and_then(|size| size.parse().ok())
        {
            return Ok(Status { size: Some(size), version: http::version(&head), serves_ranges: true });
        }
        // An answer to HEAD has no body, so it takes a GET to learn what is wrong.
        http::status(|range| self.ask(Method::GET, range)).await
    }

    pub async fn fetch(&self, status: &Status, range: Range<u64>) -> Result<Vec<u8>, Failure> {
        http::fetch(|range| self.ask(Method::GET, range), status, range).await
    }
}

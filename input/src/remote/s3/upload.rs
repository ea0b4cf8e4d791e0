//! Writing an object, in parts if it is large. It appears only when the last part has come.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use warcstore_format::text::escape_html;
use warcstore_format::{Error, Result};

use super::Object;
use super::client::{Client, encoded};
use crate::remote::retry::{Failure, retrying};
use crate::remote::runtime::Pending;
use crate::remote::{RemoteUrl, Service, http};

/// An object may have 10,000 parts, so their size doubles after each thousand.
const FIRST_PART_BYTES: usize = 8 << 20;
const PARTS_OF_ONE_SIZE: usize = 1000;
/// How many parts are under way while the next is filled.
const PARTS_IN_FLIGHT: usize = 3;

/// The uploads in parts that are neither finished nor aborted, by their ids. S3 bills for their parts.
static OPEN: Mutex<BTreeMap<String, Object>> = Mutex::new(BTreeMap::new());

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Started {
    upload_id: String,
}

fn object_at(path: &Path) -> Result<(RemoteUrl, Object)> {
    let location = RemoteUrl::parse(&path.to_string_lossy())?;
    match location.0.clone() {
        Service::S3(object) => Ok((location, object)),
        _ => Err(Error::InvalidArgument("an output must be a local path or an s3:// location".to_owned())),
    }
}

/// An object that is being written. If it is dropped unfinished, its parts are deleted.
pub(crate) struct Upload {
    location: RemoteUrl,
    object: Object,
    overwrites: bool,
    /// Set once there is more than one part.
    id: Option<String>,
    part: Vec<u8>,
    sending: VecDeque<Pending<String>>,
    /// The ETag of each part that has arrived.
    tags: Vec<String>,
}

impl Upload {
    pub fn start(path: &Path, overwrites: bool) -> Result<Upload> {
        let (location, object) = object_at(path)?;
        if object.key == object.prefix() {
            return Err(Error::wrong_kind(path, "the name of an object"));
        } else if !overwrites && location.status().is_ok() {
            return Err(Error::AlreadyExists(path.to_owned()));
        }
        Ok(Upload {
            location,
            object,
            overwrites,
            id: None,
            part: Vec::new(),
            sending: VecDeque::new(),
            tags: Vec::new(),
        })
    }

    fn parts_so_far(&self) -> usize {
        self.tags.len() + self.sending.len()
    }

    pub fn add(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let room = (FIRST_PART_BYTES << (self.parts_so_far() / PARTS_OF_ONE_SIZE)) - self.part.len();
            if room == 0 {
                self.send_part()?;
            }
            let (taken, rest) = bytes.split_at(room.min(bytes.len()));
            self.part.extend_from_slice(taken);
            bytes = rest;
        }
        Ok(())
    }

    fn send_part(&mut self) -> Result<()> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => self.location.run(begin(self.object.clone()))?,
        };
        self.id = Some(id.clone());
        let query = format!("?partNumber={}&uploadId={}", self.parts_so_far() + 1, encoded(&id));
        self.sending.push_back(Pending::start(put_part(
            self.object.clone(),
            query,
            std::mem::take(&mut self.part),
        )));
        self.wait_until_in_flight(PARTS_IN_FLIGHT)
    }

    fn wait_until_in_flight(&mut self, count: usize) -> Result<()> {
        while self.sending.len() > count
            && let Some(part) = self.sending.pop_front()
        {
            self.tags.push(part.wait().map_err(|failure| self.location.error(failure))?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let last = match self.id.clone() {
            None => LastRequest {
                method: Method::PUT,
                query: String::new(),
                body: std::mem::take(&mut self.part),
            },
            Some(id) => {
                self.send_part()?;
                self.wait_until_in_flight(0)?;
                let part = |(number, tag): (usize, &String)| {
                    format!("<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>", escape_html(tag))
                };
                let parts: String = (1..).zip(&self.tags).map(part).collect();
                let body = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>").into_bytes();
                LastRequest { method: Method::POST, query: format!("?uploadId={}", encoded(&id)), body }
            }
        };
        if !self.location.run(last.send(self.object.clone(), !self.overwrites))? {
            return Err(Error::AlreadyExists(self.location.to_string().into()));
        }
        self.id.take().inspect(|id| drop(OPEN.lock().remove(id)));
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // A part that is still under way could outlive the abort.
        self.sending.drain(..).for_each(|part| drop(part.wait()));
        self.id.as_deref().inspect(|id| abort(id));
    }
}

async fn begin(object: Object) -> Result<String, Failure> {
    let answer = retrying(|| async {
        let client = Client::current().await?;
        let response = client.change(Method::POST, &object, "?uploads=", &[], false).await?;
        Ok(http::explanation(client.checked(response, false).await?).await)
    });
    let Started { upload_id } = quick_xml::de::from_str(&answer.await?)
        .map_err(|_| Failure::lasting("the server did not start an upload"))?;
    OPEN.lock().insert(upload_id.clone(), object);
    Ok(upload_id)
}

/// Gives the part's ETag.
async fn put_part(object: Object, query: String, bytes: Vec<u8>) -> Result<String, Failure> {
    retrying(|| async {
        let client = Client::current().await?;
        let response = client.change(Method::PUT, &object, &query, &bytes, false).await?;
        let response = client.checked(response, false).await?;
        let tag = http::header(&response, "etag").map(str::to_owned);
        tag.ok_or_else(|| Failure::lasting("the server did not confirm a part"))
    })
    .await
}

/// The request that makes an object appear.
struct LastRequest {
    method: Method,
    query: String,
    body: Vec<u8>,
}

impl LastRequest {
    /// Gives false if the object was to be new, and another has taken its name meanwhile.
    async fn send(self, object: Object, only_if_absent: bool) -> Result<bool, Failure> {
        retrying(|| async {
            let client = Client::current().await?;
            let send = |only_if_absent| {
                client.change(self.method.clone(), &object, &self.query, &self.body, only_if_absent)
            };
            let mut response = send(only_if_absent).await?;
            if only_if_absent && response.status() == StatusCode::NOT_IMPLEMENTED {
                response = send(false).await?;
            }
            if response.status() == StatusCode::PRECONDITION_FAILED {
                return Ok(false);
            }
            // S3 sends the status before it has joined the parts, so only the body can tell.
            let body = client.checked(response, false).await?.text().await?;
            if self.method == Method::POST && !body.contains("CompleteMultipartUploadResult") {
                return Err(Failure::Passing("the server failed to join the parts".to_owned(), None));
            }
            Ok(true)
        })
        .await
    }
}

async fn remove(object: &Object, query: &str) -> Result<(), Failure> {
    let client = Client::current().await?;
    let response = client.change(Method::DELETE, object, query, &[], false).await?;
    if [StatusCode::NO_CONTENT, StatusCode::NOT_FOUND].contains(&response.status()) {
        return Ok(());
    }
    client.checked(response, false).await.map(drop)
}

/// It is tried once, since the failure that led here is the one to report.
fn abort(id: &str) {
    let Some(object) = OPEN.lock().remove(id) else { return };
    let query = format!("?uploadId={}", encoded(id));
    drop(Pending::start(async move { remove(&object, &query).await }).wait());
}

/// Deletes the parts of all unfinished objects. It is for a program that is about to end without unwinding.
pub fn abort_uploads() {
    let ids: Vec<String> = OPEN.lock().keys().cloned().collect();
    ids.iter().for_each(|id| abort(id));
}

pub(crate) fn delete(path: &Path) -> Result<()> {
    let (location, object) = object_at(path)?;
    location.run(async move { retrying(|| remove(&object, "")).await })
}

/// The path from a prefix, and the size, of each object below it that is not empty.
pub(crate) fn list(path: &Path) -> Result<Vec<(String, u64)>> {
    let (location, prefix) = object_at(path)?;
    let start = prefix.prefix();
    let below = |(file, size): (RemoteUrl, u64)| match file.0 {
        Service::S3(object) if !object.key.ends_with('/') => {
            Some((object.key.strip_prefix(&start)?.to_owned(), size))
        }
        _ => None,
    };
    let objects = location.run(async move { super::list(&prefix).await })?;
    Ok(objects.into_iter().filter_map(below).collect())
}

//! All the objects below a prefix. A listing that cannot be completed is a failure, never a shorter list.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde::Deserialize;

use super::Object;
use super::client::{Client, encoded};
use crate::remote::retry::{Failure, retrying};
use crate::remote::{RemoteUrl, Service};

/// S3 sends pages with no keys while it skips deleted objects. More than this in a row count as an endless listing.
const MOST_IDLE_PAGES: u32 = 1000;

/// The root element is checked, since a proxy's web page would otherwise pass for an empty last page.
#[derive(Deserialize)]
enum Document {
    ListBucketResult(Page),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    #[serde(default)]
    contents: Vec<Entry>,
    encoding_type: Option<String>,
    is_truncated: Option<bool>,
    key_count: Option<u64>,
    next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    key: String,
    size: u64,
}

async fn page(prefix: &Object, position: &str) -> Result<Page, Failure> {
    // XML cannot hold every character of a key, so the server is asked to encode them.
    let query = format!("?list-type=2&encoding-type=url&prefix={}{position}", encoded(&prefix.prefix()));
    let body = retrying(|| async {
        Ok(Client::current().await?.ask(Method::GET, &prefix.bucket, "", &query, None).await?.bytes().await?)
    });
    let Document::ListBucketResult(mut page) =
        quick_xml::de::from_str(&String::from_utf8_lossy(&body.await?))
            .map_err(|_| Failure::lasting("the server's answer is not an S3 listing"))?;
    if page.encoding_type.as_deref() == Some("url") {
        for entry in &mut page.contents {
            entry.key = percent_decode_str(&entry.key.replace('+', " ")).decode_utf8_lossy().into_owned();
        }
    }
    Ok(page)
}

pub(crate) async fn list(prefix: &Object) -> Result<Vec<(RemoteUrl, u64)>, Failure> {
    let mut sizes = BTreeMap::new();
    let mut position = String::new();
    let mut positions = HashSet::new();
    let mut idle_pages = 0;
    loop {
        let page = page(prefix, &position).await?;
        let known = sizes.len();
        let last = page.contents.last().map(|entry| encoded(&entry.key));
        sizes.extend(page.contents.into_iter().map(|entry| (entry.key, entry.size)));
        let token = page.next_continuation_token.filter(|token| !token.is_empty());
        if !page.is_truncated.unwrap_or(token.is_some()) {
            break;
        }
        idle_pages = if sizes.len() > known { 0 } else { idle_pages + 1 };
        let repeats_keys = idle_pages > 0 && last.is_some();
        position = match (token, last) {
            (Some(token), _) => format!("&continuation-token={}", encoded(&token)),
            (None, Some(last)) if page.key_count.is_some() => format!("&start-after={last}"),
            // A server that sends no KeyCount may know only version 1 of ListObjects, which pages by `marker`.
            (None, Some(last)) => format!("&start-after={last}&marker={last}"),
            (None, None) => {
                return Err(Failure::lasting("the server's listing is truncated, with no way to go on"));
            }
        };
        if repeats_keys || idle_pages > MOST_IDLE_PAGES || !positions.insert(position.clone()) {
            return Err(Failure::endless_listing());
        }
    }
    let file = |key| RemoteUrl(Service::S3(Object { bucket: prefix.bucket.clone(), key, is_listed: true }));
    Ok(sizes.into_iter().map(|(key, size)| (file(key), size)).collect())
}

//! What the status in a crawl log means.

use std::str::FromStr;

use warcstore_common::choice_named;
use warcstore_format::{Error, Result};

/// What came of a fetch. It parses from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FetchOutcome {
    Ok,
    Redirect,
    HttpError,
    Duplicate,
    Robots,
    Timeout,
    Dns,
    Connection,
    OutOfScope,
    Quota,
    Other,
}

use FetchOutcome::{
    Connection, Dns, Duplicate, HttpError, Other, OutOfScope, Quota, Redirect, Robots, Timeout,
};

const NAMES: [(&str, FetchOutcome); 11] = [
    ("ok", FetchOutcome::Ok),
    ("redirect", Redirect),
    ("http-error", HttpError),
    ("duplicate", Duplicate),
    ("robots", Robots),
    ("timeout", Timeout),
    ("dns", Dns),
    ("connection", Connection),
    ("out-of-scope", OutOfScope),
    ("quota", Quota),
    ("other", Other),
];

impl FetchOutcome {
    /// Its name, such as `http-error`.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }
}

impl FromStr for FetchOutcome {
    type Err = Error;

    fn from_str(name: &str) -> Result<FetchOutcome> {
        choice_named("outcome", name, &NAMES)
    }
}

/// The outcome of a status, and its meaning in words.
pub(super) fn explained(status: i32) -> (FetchOutcome, &'static str) {
    match status {
        1 | 1001 => (FetchOutcome::Ok, "the host's address was found"),
        2001 | 2002 => (FetchOutcome::Ok, "the WHOIS look-up was answered"),
        200..=299 => (FetchOutcome::Ok, "fetched"),
        304 => (Duplicate, "not modified since an earlier crawl"),
        300..=399 => (Redirect, "redirected"),
        401 | 407 => (HttpError, "the server asked for a password"),
        403 => (HttpError, "the server refused it"),
        404 => (HttpError, "the server did not find it"),
        410 => (HttpError, "the server said that it is gone"),
        429 => (HttpError, "the server had had too many requests"),
        400..=499 => (HttpError, "the server rejected the request"),
        500..=999 => (HttpError, "the server failed"),
        0 => (Other, "not tried"),
        -1 => (Dns, "the host's address was not found"),
        -2 => (Connection, "no connection could be made"),
        -3 => (Connection, "the connection was lost"),
        -4 => (Timeout, "the server took too long"),
        -5 | -3000 => (Other, "the crawler met an error of its own"),
        -6 => (Dns, "not tried, since the host's address was not found"),
        -7 => (Other, "the URL is invalid or of a kind that the crawler cannot fetch"),
        -8 => (Other, "given up after too many tries"),
        -50 => (Other, "put off until later"),
        -60 => (Other, "it could not be queued"),
        -61 => (Robots, "not tried, since robots.txt could not be fetched"),
        -62 | -63 => (Other, "not tried, since something that it needed failed"),
        -404 => (HttpError, "the server's reply was empty"),
        -4000 => (OutOfScope, "judged to be a trap or worthless"),
        -4001 => (OutOfScope, "too many links away from a seed"),
        -4002 => (OutOfScope, "too many embeds away from a page"),
        -5000 => (OutOfScope, "outside the crawl's scope"),
        -5001 => (OutOfScope, "blocked by a setting of the crawl"),
        -5002 => (OutOfScope, "blocked by one of the crawl's own processors"),
        -5003 => (Quota, "over the crawl's quota"),
        -5004 => (Quota, "over the crawl's time limit"),
        -6000 => (Other, "deleted from the queue by the operator"),
        -7000 => (Other, "the operator ended its thread"),
        -9998 => (Robots, "forbidden by robots.txt"),
        _ => (Other, "a status with no known meaning"),
    }
}

/// What is said of a fetch whose content the crawler had already.
pub(super) const REPEAT: (FetchOutcome, &str) = (FetchOutcome::Duplicate, "fetched, and the same as before");

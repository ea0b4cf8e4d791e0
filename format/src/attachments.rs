//! The records in which a crawler keeps what a page showed in its browser, and which only a header ties to that page.
//!
//! Scoop gives them the same few names for every page. Other crawlers put the page's URL into the name, which
//! [`page_within`](crate::surt::page_within) reads.

use crate::RecordHead;

/// How the SURT keys of such records start. The first is the page as its scripts left it.
const KEY_STARTS: [&str; 5] = [
    SNAPSHOT_KEY,
    "file:/screenshot.",
    "file:/pdf-snapshot.",
    "file:/video-extracted",
    "file:/provenance-summary.",
];
/// The SURT key of a page's HTML after its scripts have run.
pub const SNAPSHOT_KEY: &str = "file:/dom-snapshot.html";
/// They are written within this many seconds of their page. Scoop gives a page one minute by default.
pub const SECONDS_FROM_PAGE: i64 = 15 * 60;

/// Whether a capture with this SURT key may be one.
pub fn may_be_attachment(urlkey: &str) -> bool {
    urlkey.starts_with("file:") && KEY_STARTS.iter().any(|start| urlkey.starts_with(start))
}

/// The URL of the page that such a record is of.
pub fn page_of(head: &RecordHead) -> Option<&[u8]> {
    if head.is("revisit") { None } else { head.uri("warc-refers-to-target-uri") }
}

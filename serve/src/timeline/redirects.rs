//! Where archived redirects lead.

use warcstore_format::surt::surt;
use warcstore_format::{Result, Timestamp};
use warcstore_query::{Capture, CaptureResponse};

/// How far a chain of redirects is followed to see whether it comes back.
const MAX_HOPS: usize = 5;

/// Whether a chain of redirects comes back to its first SURT key, as happens when a site sets a cookie on the way.
pub(super) fn loops(
    first: &Capture,
    nearest: impl Fn(&str, Timestamp) -> Result<Option<Capture>>,
) -> Result<bool> {
    let (mut target, mut time) = (first.destination(), first.time());
    for _ in 0..MAX_HOPS {
        let Some(url) = target else { break };
        if surt(url.as_str().as_bytes()) == first.urlkey() {
            return Ok(true);
        }
        let Some(next) = nearest(url.as_str(), time)? else { break };
        (target, time) = (next.response()?.destination(), next.time());
    }
    Ok(false)
}

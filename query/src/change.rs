//! Whether two captures of a URL say the same.

use warcstore_format::Result;

use crate::capture::{Capture, CaptureResponse};
use crate::field::Field;

/// Compares status, redirect target and decoded body. Returns `None` if a body is needed and cannot be had.
///
/// Bodies are read only if the digests do not settle it, and then only if `may_read` agrees. Digests that differ settle
/// nothing, since one body may be gzipped or hashed by another algorithm.
pub fn is_unchanged(one: &Capture, other: &Capture, may_read: impl FnOnce() -> bool) -> Result<Option<bool>> {
    if one.is_blocked() || other.is_blocked() {
        return Ok(None);
    }
    let (first, second) = (one.response()?, other.response()?);
    // An orphan revisit may have no status, and a resource record never has one.
    let statuses =
        [&first, &second].map(|response| response.status().filter(|_| !response.defers_to_original()));
    if let [Some(before), Some(after)] = statuses
        && (before != after || first.destination() != second.destination())
    {
        return Ok(Some(false));
    }
    let digest = one.content_digest()?;
    if digest.is_some() && digest == other.content_digest()? {
        return Ok(Some(true));
    } else if !may_read() {
        return Ok(None);
    }
    let hashes = [one.field(&Field::BodySha1)?, other.field(&Field::BodySha1)?];
    Ok(match hashes.iter().any(|hash| hash.is_null()) {
        true => (first.redirect().is_some() && second.redirect().is_some()).then_some(true),
        false => Some(hashes[0] == hashes[1]),
    })
}

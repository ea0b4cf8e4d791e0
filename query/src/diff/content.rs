//! Whether two captures of a URL say the same, and how their text differs.

use std::time::Duration;

use similar::{DiffTag, TextDiff};
use warcstore_format::Result;

use crate::capture::{Capture, CaptureMemory, CaptureResponse};
use crate::field::Field;

/// Compares status, redirect target and decoded body. Returns `None` if a body is needed and cannot be had.
///
/// Bodies are read only if the digests do not settle it, and then only if `may_read` agrees. Digests that differ settle
/// nothing, since one body may be gzipped or hashed by another algorithm.
pub fn is_unchanged(one: &Capture, other: &Capture, may_read: impl FnOnce() -> bool) -> Result<Option<bool>> {
    if one.is_blocked() || other.is_blocked() {
        return Ok(None);
    }
    let first = one.response()?;
    let second = other.response()?;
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

/// After this long, the rest of two texts is given as one change, which is right but coarse.
const PATIENCE: Duration = Duration::from_secs(5);

/// Some lines of text, and those that took their place. Either may be none.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// The lines of the earlier text.
    pub removed: Vec<String>,
    /// The lines of the later one.
    pub added: Vec<String>,
}

/// The `text`, or for a style sheet or the like the `content`.
fn compared_text(capture: Option<&Capture>) -> Result<String> {
    let Some(capture) = capture else { return Ok(String::new()) };
    let text = capture.field(&Field::Text)?;
    let text = if text.is_null() { capture.field(&Field::Content)? } else { text };
    Ok(text.as_str().unwrap_or_default().to_owned())
}

/// How much of their text two captures share, from 0 to 1, unless neither has any.
pub fn similarity(one: &Capture, other: &Capture) -> Result<Option<f64>> {
    let shared = warcstore_text::similarity(
        &compared_text(Some(&one.unread()))?,
        &compared_text(Some(&other.unread()))?,
    );
    Ok(shared.map(|share| (share * 1e4).floor() / 1e4))
}

/// How the text changed. An absent capture has none.
pub fn edits_between(before: Option<&Capture>, after: Option<&Capture>) -> Result<Vec<Edit>> {
    let before = compared_text(before)?;
    let after = compared_text(after)?;
    let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    let owned = |lines: &[&str]| lines.iter().map(|&line| line.to_owned()).collect();
    let changes = diff.ops().iter().filter(|step| step.tag() != DiffTag::Equal);
    Ok(changes
        .map(|step| Edit { removed: owned(&old[step.old_range()]), added: owned(&new[step.new_range()]) })
        .collect())
}

//! Which picture a page showed, where its `src` may redirect, and may have held other pictures at other times.

use serde::{Deserialize, Serialize};
use warcstore_format::surt::surt;
use warcstore_format::{Result, Timestamp};
use warcstore_query::parts::Prepared;
use warcstore_query::{Capture, CaptureRecords, CaptureResponse};

const MAX_REDIRECTS: usize = 5;

/// Whether a capture holds a picture that its reader may see.
pub(crate) fn is_picture(capture: &Capture) -> bool {
    capture.mime().is_some_and(|mime| mime.starts_with("image/"))
        && capture.status().is_none_or(|status| (200..300).contains(&status) || status == 304)
        && !capture.is_blocked()
}

/// One of the pictures that a URL has had, by its digest if that is known.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Version(Option<String>);

impl Version {
    fn of(picture: &Capture) -> Version {
        // The digest of a "not modified" is that of its own empty body.
        Version(picture.digest().filter(|_| picture.status() != Some(304)).map(str::to_owned))
    }

    /// Whether a capture may hold this picture. Digests by different algorithms cannot tell.
    pub fn may_be(&self, picture: &Capture) -> bool {
        let (Some(own), Some(other)) = (&self.0, &Version::of(picture).0) else { return true };
        own == other || own.split(':').next() != other.split(':').next()
    }
}

/// The key and the version of the picture that a browser would have got for a key at a time.
pub(crate) fn shown_at(
    all: &Prepared,
    mut urlkey: String,
    time: Timestamp,
) -> Result<Option<(String, Version)>> {
    'redirects: for _ in 0..=MAX_REDIRECTS {
        for capture in all.captures_around(&urlkey, time)? {
            let capture = capture?;
            if is_picture(&capture) {
                return Ok(Some((urlkey, Version::of(&capture))));
            }
            let destination = capture.tolerating_damage(|| Ok(capture.response()?.destination()))?;
            if let Some(target) = destination.map(|url| surt(url.as_str().as_bytes()))
                && target != urlkey
            {
                urlkey = target;
                continue 'redirects;
            }
        }
        break;
    }
    Ok(None)
}

//! The name that a capture has wherever it is kept.

use std::fmt;
use std::str::FromStr;

use data_encoding::HEXLOWER_PERMISSIVE;
use xxhash_rust::xxh3::Xxh3Default;

use crate::Error;
use crate::entry::{CaptureType, Entry};
use crate::text::url_text;

const BYTES: usize = 12;

/// A hash of what even an index line knows of a capture: its URL, its second, whether it is a revisit, its digest and
/// its redirect. It names no file, so it is the same on every source, and after any move, merge or pack.
///
/// It is written as 24 digits of hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CaptureId([u8; BYTES]);

impl CaptureId {
    /// How many characters it has as text.
    pub const LENGTH: usize = 2 * BYTES;

    /// Subsets and links keep ids, so what goes into one must never change.
    #[doc(hidden)]
    pub fn of(Entry { time, facts, .. }: &Entry) -> CaptureId {
        // An index line cannot hold a space.
        let url = url_text(&facts.url).replace(' ', "%20");
        let redirect = facts.redirect.as_deref().unwrap_or_default().replace(' ', "%20");
        let digest = facts.digest.as_ref().map_or("", |digest| digest.as_str());
        let mut hasher = Xxh3Default::new();
        hasher.update(&time.unix_seconds().to_be_bytes());
        hasher.update(&[u8::from(facts.capture_type == CaptureType::Revisit)]);
        for text in [&url, digest, &redirect] {
            hasher.update(&(text.len() as u64).to_be_bytes());
            hasher.update(text.as_bytes());
        }
        let mut bytes = [0; BYTES];
        bytes.copy_from_slice(&hasher.digest128().to_be_bytes()[..BYTES]);
        CaptureId(bytes)
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for CaptureId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        HEXLOWER_PERMISSIVE.encode_display(&self.0).fmt(f)
    }
}

impl fmt::Debug for CaptureId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CaptureId({self})")
    }
}

impl FromStr for CaptureId {
    type Err = Error;

    fn from_str(text: &str) -> Result<CaptureId, Error> {
        let bytes = HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(CaptureId).ok_or_else(|| Error::InvalidArgument(format!("{text:?} is not a capture's id")))
    }
}

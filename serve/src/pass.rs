//! Letting a replayed page load its images, styles and frames from a server that needs a token.
//!
//! A browser sends no credentials for a sandboxed page. So each path that such a page embeds starts with a pass,
//! `/@PASS/collection/timestamp/url`, which opens that one path until the server stops.

use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::surt::surt;
use warcstore_format::{Error, Result};

/// 130 bits. Showing only part of the hash also keeps it from being extended.
const PASS_CHARACTERS: usize = 26;

/// The secret is random, so that a pass tells nothing of the token.
#[derive(Clone, Copy)]
pub(crate) struct Passes {
    secret: [u8; 32],
}

/// The pass at the start of a target, and the rest.
pub(crate) fn split(target: &str) -> Option<(&str, &str)> {
    target.strip_prefix("/@")?.split_at_checked(PASS_CHARACTERS).filter(|(_, rest)| rest.starts_with('/'))
}

impl Passes {
    pub fn new() -> Result<Passes> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)
            .map_err(|error| Error::io("random numbers", std::io::Error::other(error.to_string())))?;
        Ok(Passes { secret })
    }

    pub fn added_to(&self, path: &str) -> String {
        format!("/@{}{path}", self.pass_for(path))
    }

    pub fn is_valid(&self, pass: &str, path: &str) -> bool {
        // Comparing hashes takes a time that says nothing about the right pass.
        let hash = |pass: &str| Digest::of(Algorithm::Sha256, pass.as_bytes());
        hash(pass) == hash(&self.pass_for(path))
    }

    /// It covers the URL's key, since a browser may send the URL with other escapes and without its fragment.
    fn pass_for(&self, path: &str) -> String {
        let (route, url) = path.split_at(path.match_indices('/').nth(2).map_or(path.len(), |(at, _)| at + 1));
        let signed = [&self.secret, route.as_bytes(), b"\0", surt(url.as_bytes()).as_bytes()].concat();
        Digest::of(Algorithm::Sha256, &signed).bare().chars().take(PASS_CHARACTERS).collect()
    }
}

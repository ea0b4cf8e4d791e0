//! Letting a replayed page load its images, styles and frames for a reader who has signed in.
//!
//! A browser sends no credentials for a page that has no origin. So each path that such a page embeds starts with a pass,
//! `/@PASS/collection/timestamp/url`, which opens that one path. A user's pass ends in the user's name.

use std::sync::Arc;

use data_encoding::BASE32_NOPAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Result, Timestamp};

/// A pass is the first 160 bits of an HMAC, in base32.
const PASS_BYTES: usize = 20;
const PASS_CHARACTERS: usize = PASS_BYTES * 8 / 5;

/// How long a ticket opens its collection.
const TICKET_SECONDS: i64 = 60 * 60;

/// Makes and checks the passes of one user. The secret is random, so that a pass reveals nothing about a password.
#[derive(Clone)]
pub(crate) struct Signer {
    /// It is empty for readers who have only the token, or nothing.
    user: Arc<str>,
    secret: [u8; 64],
}

/// What a request's target claims.
pub(crate) struct Pass<'a> {
    pub user: String,
    /// The path that it is for.
    pub path: &'a str,
    mac: Vec<u8>,
}

impl<'a> Pass<'a> {
    /// Returns `None` if the target does not start with something like a pass.
    pub fn at_start_of(target: &'a str) -> Option<Pass<'a>> {
        let rest = target.strip_prefix("/@")?;
        let (pass, path) = rest.split_at(rest.find('/')?);
        if pass.len() < PASS_CHARACTERS || !pass.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return None;
        }
        let mut mac = BASE32_NOPAD.decode(pass.as_bytes()).unwrap_or_default();
        let user = mac.split_off(PASS_BYTES.min(mac.len()));
        Some(Pass { user: String::from_utf8_lossy(&user).into_owned(), path, mac })
    }
}

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::io("random numbers", std::io::Error::other(error.to_string())))?;
    Ok(bytes)
}

impl Signer {
    pub fn new(user: &str) -> Result<Signer> {
        Ok(Signer { user: user.into(), secret: random_bytes()? })
    }

    pub fn added_to(&self, path: &str) -> String {
        let pass = [&self.mac_of(path).finalize().into_bytes()[..PASS_BYTES], self.user.as_bytes()].concat();
        format!("/@{}{path}", BASE32_NOPAD.encode(&pass))
    }

    pub fn has_made(&self, pass: &Pass<'_>) -> bool {
        self.has_signed(pass, pass.path)
    }

    fn has_signed(&self, pass: &Pass<'_>, path: &str) -> bool {
        pass.user == *self.user
            && pass.mac.len() == PASS_BYTES
            && self.mac_of(path).verify_truncated_left(&pass.mac).is_ok()
    }

    /// The start of a path that opens a whole collection for a while, but only on the origin where archived scripts run.
    pub fn ticket(&self, root: &str) -> String {
        let end = Timestamp::now().unix_seconds() + TICKET_SECONDS;
        let path = ticketed(root, end);
        format!("{}/{end}{root}", self.added_to(&path).trim_end_matches(&path))
    }

    /// The path after a ticket, if the pass is the start of one that is valid at `now`.
    pub fn path_after_ticket<'a>(&self, pass: &Pass<'a>, now: Timestamp) -> Option<&'a str> {
        let rest = &pass.path[1..];
        let (end, path) = rest.split_at(rest.find('/')?);
        let end = end.parse().ok().filter(|&end| end > now.unix_seconds())?;
        let root = &path[..path[1..].find('/')? + 1];
        self.has_signed(pass, &ticketed(root, end)).then_some(path)
    }

    /// Signs the route and the URL's SURT key, since a browser may escape the URL differently and drop its fragment.
    fn mac_of(&self, path: &str) -> Hmac<Sha256> {
        let (route, url) = path.split_at(path.match_indices('/').nth(2).map_or(path.len(), |(at, _)| at + 1));
        let signed = [route.as_bytes(), b"\0", surt(url.as_bytes()).as_bytes()].concat();
        Hmac::<Sha256>::new(&self.secret.into()).chain_update(signed)
    }
}

/// What a ticket signs. No request can have this path, so a ticket is no pass.
fn ticketed(root: &str, end: i64) -> String {
    format!("/ticket until {end}{root}/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_has_160_bits_and_opens_only_its_path() {
        let signer = Signer::new("").unwrap();
        let path = "/store/2020im_/http://example.org/a.png";
        let signed = signer.added_to(path);
        let pass = Pass::at_start_of(&signed).unwrap();
        assert_eq!((pass.mac.len() * 8, pass.path), (160, path));
        assert!(signer.has_made(&pass) && !Signer::new("").unwrap().has_made(&pass));
        let as_staff = signed.replace("/store", &format!("{}/store", BASE32_NOPAD.encode(b"staff")));
        for forged in [signed.replace("a.png", "b.png"), as_staff, signed.to_lowercase()] {
            assert!(!signer.has_made(&Pass::at_start_of(&forged).unwrap()), "{forged}");
        }
    }

    #[test]
    fn a_ticket_opens_one_collection_for_an_hour() {
        let signer = Signer::new("ada").unwrap();
        let now = Timestamp::now();
        let opened = |target: &str, time| {
            signer.path_after_ticket(&Pass::at_start_of(target)?, time).map(str::to_owned)
        };
        let target = signer.ticket("/store") + "/2020id_/a";
        assert_eq!(opened(&target, now).as_deref(), Some("/store/2020id_/a"));
        assert_eq!(opened(&target.replace("store", "other"), now), None);
        assert_eq!(opened(&target, Timestamp::from_unix(now.unix_seconds() + 3700, 0).unwrap()), None);
    }
}

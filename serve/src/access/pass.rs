//! Letting a replayed page load its images, styles and frames for a reader who has signed in.
//!
//! A browser sends no credentials for a page that has no origin. So each path that such a page embeds starts with a pass,
//! `/@PASS/collection/timestamp/url`, which opens that one path until the server stops. A user's pass
//! ends in the user's name.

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

/// Makes and checks passes. The secret is random, so that a pass reveals nothing about the token.
#[derive(Clone, Copy)]
pub(crate) struct Passes {
    secret: [u8; 64],
}

/// Splits a request target that starts with a pass into the pass and the path after it.
pub(crate) fn split(target: &str) -> Option<(&str, &str)> {
    let rest = target.strip_prefix("/@")?;
    let is_pass =
        |pass: &str| pass.len() >= PASS_CHARACTERS && pass.bytes().all(|byte| byte.is_ascii_alphanumeric());
    Some(rest.split_at(rest.find('/')?)).filter(|(pass, _)| is_pass(pass))
}

impl Passes {
    pub fn new() -> Result<Passes> {
        let mut secret = [0; 64];
        getrandom::fill(&mut secret)
            .map_err(|error| Error::io("random numbers", std::io::Error::other(error.to_string())))?;
        Ok(Passes { secret })
    }

    /// `user` is empty for a reader who has only the token.
    pub fn added_to(&self, path: &str, user: &str) -> String {
        let pass = [&self.mac_of(path, user).finalize().into_bytes()[..PASS_BYTES], user.as_bytes()].concat();
        format!("/@{}{path}", BASE32_NOPAD.encode(&pass))
    }

    /// The user for whom a pass was made, if it is valid.
    pub fn holder_of(&self, pass: &str, path: &str) -> Option<String> {
        let pass = BASE32_NOPAD.decode(pass.as_bytes()).ok()?;
        let (mac, user) = pass.split_at_checked(PASS_BYTES)?;
        let user = str::from_utf8(user).ok().filter(|user| !user.contains('\0'))?;
        self.mac_of(path, user).verify_truncated_left(mac).ok().map(|()| user.to_owned())
    }

    /// The start of a path that opens a whole collection for a while, but only on the origin where archived scripts run.
    pub fn ticket(&self, root: &str, user: &str) -> String {
        let end = Timestamp::now().unix_seconds() + TICKET_SECONDS;
        let path = ticketed(root, end);
        format!("{}/{end}{root}", self.added_to(&path, user).trim_end_matches(&path))
    }

    /// The user whose ticket starts a request's target, and the path after it, if the ticket is valid at `now`.
    pub fn holder_of_ticket<'a>(&self, target: &'a str, now: Timestamp) -> Option<(String, &'a str)> {
        let (pass, rest) = split(target)?;
        let (end, path) = rest[1..].split_at(rest[1..].find('/')?);
        let end = end.parse().ok().filter(|&end| end > now.unix_seconds())?;
        let root = &path[..path[1..].find('/')? + 1];
        Some((self.holder_of(pass, &ticketed(root, end))?, path))
    }

    /// Signs the route and the URL's SURT key, since a browser may escape the URL differently and drop its fragment.
    fn mac_of(&self, path: &str, user: &str) -> Hmac<Sha256> {
        let (route, url) = path.split_at(path.match_indices('/').nth(2).map_or(path.len(), |(at, _)| at + 1));
        let signed =
            [user.as_bytes(), b"\0", route.as_bytes(), b"\0", surt(url.as_bytes()).as_bytes()].concat();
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
        let (passes, path) = (Passes::new().unwrap(), "/store/2020im_/http://example.org/a.png");
        let signed = passes.added_to(path, "");
        let (pass, rest) = split(&signed).unwrap();
        assert_eq!((BASE32_NOPAD.decode(pass.as_bytes()).unwrap().len() * 8, rest), (160, path));
        assert_eq!(passes.holder_of(pass, path).as_deref(), Some(""));
        assert_eq!(passes.holder_of(pass, &path.replace("a.png", "b.png")), None);
        assert_eq!(passes.holder_of(&pass[..8], path).or(Passes::new().unwrap().holder_of(pass, path)), None);
        assert_eq!(passes.holder_of(&format!("{pass}{}", BASE32_NOPAD.encode(b"staff")), path), None);
    }

    #[test]
    fn a_ticket_opens_one_collection_for_an_hour() {
        let (passes, now) = (Passes::new().unwrap(), Timestamp::now());
        let target = passes.ticket("/store", "ada") + "/2020id_/a";
        assert_eq!(passes.holder_of_ticket(&target, now), Some(("ada".to_owned(), "/store/2020id_/a")));
        assert_eq!(passes.holder_of_ticket(&target.replace("store", "other"), now), None);
        let later = Timestamp::from_unix(now.unix_seconds() + 3700, 0).unwrap();
        assert_eq!(passes.holder_of_ticket(&target, later), None);
    }
}

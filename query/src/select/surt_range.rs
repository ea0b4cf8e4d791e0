//! The ranges of SURT keys that a URL or a URL pattern covers.

use std::fmt;
use std::str::FromStr;

use warcstore_common::choice_named;
use warcstore_format::surt::{covers_hosts, has_scheme, surt};
use warcstore_format::text::excerpt;
use warcstore_format::{Error, Result, with_scheme};
use warcstore_store::{KeyRange, key_prefix};

/// How a query's URL is matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Match {
    /// The URL itself, in any spelling that has the same key.
    Exact,
    /// Every URL whose key starts with this one's.
    Prefix,
    /// Every URL on the same host and port.
    Host,
    /// Every URL on the host and its subdomains, on any port.
    Domain,
}

impl FromStr for Match {
    type Err = Error;

    fn from_str(name: &str) -> Result<Match> {
        use Match::*;
        let choices = [("exact", Exact), ("prefix", Prefix), ("host", Host), ("domain", Domain)];
        choice_named("way to match", name, &choices)
    }
}

/// What follows the SURT key in a row's key. A prefix that ends in it covers just one URL.
pub const KEY_END: &str = "\0";

/// The SURT keys that a query covers.
#[derive(Clone, Debug, PartialEq)]
pub enum SurtRange {
    /// All.
    Everything,
    /// Just one.
    Key(String),
    /// The keys that start with any of these. They are in order, and none starts with another.
    Prefixes(Vec<String>),
}

impl SurtRange {
    /// The keys of a URL as a user gives it, or all keys.
    pub fn new(url: Option<&[u8]>, matching: Option<Match>) -> Result<SurtRange> {
        let invalid = |message: String| Err(Error::InvalidArgument(message));
        let url = match (url.map(<[u8]>::trim_ascii), matching) {
            (None, None) | (Some(b"*"), None | Some(Match::Prefix | Match::Domain)) => {
                return Ok(SurtRange::Everything);
            }
            (None, Some(_)) => return invalid("a way to match needs a URL to match".to_owned()),
            (Some(b""), _) => {
                return invalid("the URL is empty; leave it out to select everything".to_owned());
            }
            (Some(url), Some(Match::Exact)) => return Ok(SurtRange::Key(key_of(url))),
            (Some(url), _) => url,
        };
        let bare = url.strip_prefix(b"http://").or_else(|| url.strip_prefix(b"https://")).unwrap_or(url);
        let (stem, implied) = match (bare.strip_prefix(b"*."), url.strip_suffix(b"*")) {
            (Some(domain), _) => (domain.strip_suffix(b"*").unwrap_or(domain), Match::Domain),
            (None, Some(prefix)) => (prefix, Match::Prefix),
            (None, None) => (url, Match::Exact),
        };
        let key = key_of(stem);
        let matching = matching.unwrap_or(implied);
        let (host, path) = match key.split_once(')') {
            _ if matching == Match::Exact => return Ok(SurtRange::Key(key)),
            _ if matching == Match::Prefix && implied != Match::Domain => {
                return Ok(SurtRange::Prefixes(vec![prefix_of(key, stem)]));
            }
            Some(parts) => parts,
            None => return invalid(format!("{} has no host to match", excerpt(url))),
        };
        if implied == Match::Domain && (matching != Match::Domain || path != "/") {
            let url = excerpt(url);
            return invalid(format!(
                "{url} is a domain pattern: it takes no path, and no other way to match"
            ));
        }
        if matching == Match::Host {
            return Ok(SurtRange::Prefixes(vec![format!("{host})")]));
        }
        // In a key, a domain is followed by `)`, by `,` and a subdomain, or by `:` and a port. Hyphens and digits sort
        // between those, so a single range for example.com would take in example-shop.com.
        let name =
            host.rsplit_once(':').filter(|(name, _)| !name.contains(':')).map_or(host, |(name, _)| name);
        Ok(SurtRange::Prefixes([")", ",", ":"].map(|next| format!("{name}{next}")).into()))
    }

    /// Whether it covers a key.
    pub fn contains(&self, urlkey: &str) -> bool {
        match self {
            SurtRange::Everything => true,
            SurtRange::Key(key) => key == urlkey,
            SurtRange::Prefixes(prefixes) => covers(prefixes, &[urlkey, KEY_END].concat()),
        }
    }

    /// The keys that start with any of these.
    pub fn of_prefixes(mut prefixes: Vec<String>) -> SurtRange {
        prefixes.sort_unstable();
        prefixes.dedup_by(|later, earlier| later.starts_with(&**earlier));
        SurtRange::Prefixes(prefixes)
    }

    /// Whether it stands for whole hosts or domains.
    pub fn is_of_hosts(&self) -> bool {
        matches!(self, SurtRange::Prefixes(prefixes) if prefixes.iter().all(|prefix| covers_hosts(prefix)))
    }

    /// The starts of the row keys that it covers.
    pub fn into_prefixes(self) -> Vec<String> {
        match self {
            SurtRange::Everything => vec![String::new()],
            SurtRange::Key(key) => vec![key + KEY_END],
            SurtRange::Prefixes(prefixes) => prefixes,
        }
    }

    /// The keys that both cover.
    pub fn within(self, other: SurtRange) -> SurtRange {
        let own = self.into_prefixes();
        let others = other.into_prefixes();
        let both = own
            .iter()
            .filter(|own| covers(&others, own))
            .chain(others.iter().filter(|other| covers(&own, other)));
        SurtRange::of_prefixes(both.cloned().collect())
    }

    /// The same as ranges of row keys, in order.
    pub fn ranges(&self) -> Vec<KeyRange> {
        match self {
            SurtRange::Everything => vec![KeyRange::with_prefix(&[])],
            SurtRange::Key(key) => vec![KeyRange::with_prefix(&key_prefix(key))],
            SurtRange::Prefixes(prefixes) => {
                prefixes.iter().map(|prefix| KeyRange::with_prefix(prefix.as_bytes())).collect()
            }
        }
    }
}

fn covers(prefixes: &[String], start: &str) -> bool {
    prefixes[..prefixes.partition_point(|prefix| **prefix <= *start)]
        .last()
        .is_some_and(|prefix| start.starts_with(prefix))
}

impl fmt::Display for SurtRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SurtRange::Everything => write!(f, "all"),
            SurtRange::Key(key) => write!(f, "{key}"),
            SurtRange::Prefixes(prefixes) if !(1..10).contains(&prefixes.len()) => {
                write!(f, "{}", prefixes.len())
            }
            SurtRange::Prefixes(prefixes) => {
                write!(f, "{}", format!("{}*", prefixes.join("*  ")).replace("\0*", ""))
            }
        }
    }
}

/// The SURT key of a URL as people type it. On its own, `surt` takes `example.com` in `example.com:8080` for a scheme.
fn key_of(url: &[u8]) -> String {
    surt(&if has_scheme(url) { with_scheme(url) } else { url.into() })
}

/// A SURT key drops a trailing `/` or `?`, but a prefix needs it back: `/a/` must not match `/about`.
fn prefix_of(mut key: String, url: &[u8]) -> String {
    if let Some(&last @ (b'/' | b'?')) = url.last()
        && !key.ends_with(char::from(last))
        && !key.contains('?')
    {
        key.push(char::from(last));
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_give_their_ranges() {
        for (url, matching, expected) in [
            ("Example.com:8080/A", None, "com,example:8080)/a"),
            ("example.com/a/*", None, "com,example)/a/*"),
            ("example.com/a?*", None, "com,example)/a?*"),
            ("example.com/a*", Some(Match::Exact), "com,example)/a*"),
            ("https://www.example.com/a", Some(Match::Host), "com,example)*"),
            ("*.example.com", None, "com,example)*  com,example,*  com,example:*"),
            ("example.com:81/x", Some(Match::Domain), "com,example)*  com,example,*  com,example:*"),
            ("dns:*", None, "dns:*"),
        ] {
            assert_eq!(SurtRange::new(Some(url.as_bytes()), matching).unwrap().to_string(), expected);
        }
        assert!(SurtRange::new(Some(b"*.example.com/a"), None).is_err());
    }
}

//! What the nodes of a graph stand for.

use std::str::FromStr;

use warcstore_common::choice_named;
use warcstore_format::surt::surt;
use warcstore_format::{Error, Result, host};

/// What a graph's nodes stand for. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// URL keys.
    Page,
    /// Host names, without `www.`.
    Host,
    /// Registered domains.
    Domain,
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Level> {
        use Level::*;
        let choices = [("page", Page), ("host", Host), ("domain", Domain)];
        choice_named("level", name, &choices)
    }
}

impl Level {
    /// The key and the label of a URL's node.
    pub(super) fn node(self, url: &str) -> Option<(String, String)> {
        let url = url.split('#').next()?;
        let name = match self {
            Level::Page => return Some((surt(url.as_bytes()), url.replace('\0', "%00"))),
            Level::Host => {
                host(url.as_bytes()).map(|host| host.strip_prefix("www.").unwrap_or(&host).to_owned())?
            }
            Level::Domain => warcstore_query::domain_of(host(url.as_bytes())?),
        };
        Some((name.replace('\0', "%00"), String::new()))
    }
}

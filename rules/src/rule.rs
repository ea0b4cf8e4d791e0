//! One rule.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use warcstore_common::choice_named;
use warcstore_format::surt::page_within;
use warcstore_format::{Error, Result, Timestamp};

use crate::age::Age;

/// The name of a reader who has not signed in.
pub const PUBLIC: &str = "public";
/// As in pywb, this after a key makes it stand for that key alone. No key has a `#`.
pub const EXACT: &str = "###";

/// Whether a key is that of a page's text or picture, which the rules about that page cover too.
pub fn is_copy_of_page(urlkey: &str) -> bool {
    page_within(urlkey.as_bytes()).is_some()
}

/// What a reader gets of a capture. Each is stricter than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// All of it.
    Allow,
    /// It is listed, but its content is not given.
    Block,
    /// It is absent.
    #[default]
    Exclude,
}

const ACCESS_NAMES: [(&str, Access); 3] =
    [("allow", Access::Allow), ("block", Access::Block), ("exclude", Access::Exclude)];

impl FromStr for Access {
    type Err = Error;

    fn from_str(name: &str) -> Result<Access> {
        choice_named("access", name, &ACCESS_NAMES)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ACCESS_NAMES[*self as usize].0)
    }
}

/// An access rule. It displays on one line, without its reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// What it grants.
    pub access: Access,
    /// The URL as it was typed, or the key of a line from pywb.
    pub url: String,
    /// The way to match that was named, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matching: Option<String>,
    /// It covers the SURT keys that start with one of these. One that ends in `###` stands for a whole key.
    pub keys: Vec<String>,
    /// The first capture time that it covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Timestamp>,
    /// The last capture time that it covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Timestamp>,
    /// It covers only captures that are younger than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer: Option<Age>,
    /// It covers only captures that are older than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub older: Option<Age>,
    /// The only reader to whom it applies. `public` is whoever has not signed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The last moment at which it applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Whether it also allows what is under an embargo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_embargo: bool,
    /// Why it was made. No reader is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Whom and which capture times a rule is about.
pub(crate) type Conditions<'a> = (Option<&'a str>, [Option<i64>; 2], [Option<Age>; 2]);

impl Rule {
    /// The SURT keys that it covers. One that ends in `*` stands for all that start with it.
    pub fn key_patterns(&self) -> Vec<String> {
        let pattern = |key: &String| key.strip_suffix(EXACT).map_or(format!("{key}*"), str::to_owned);
        self.keys.iter().map(pattern).collect()
    }

    pub(crate) fn conditions(&self) -> Conditions<'_> {
        let seconds = [self.from, self.to].map(|time| time.map(Timestamp::unix_seconds));
        (self.user.as_deref(), seconds, [self.newer, self.older])
    }

    /// A later rule with the same scope replaces an earlier one.
    pub(crate) fn scope(&self) -> (&[String], Conditions<'_>, i64) {
        (&self.keys, self.conditions(), self.last_second())
    }

    pub(crate) fn last_second(&self) -> i64 {
        self.until.unwrap_or(Timestamp::MAX).unix_seconds()
    }

    /// Whether it is for this reader, and has not expired.
    pub(crate) fn binds(&self, user: &str, now: Timestamp) -> bool {
        self.user.as_deref().is_none_or(|own| own == user) && self.until.is_none_or(|until| now <= until)
    }

    pub(crate) fn applies(&self, time: Timestamp, slack: i64, user: &str, now: Timestamp) -> bool {
        // Rows from an index have whole seconds, and must be judged as their records are.
        let second = time.unix_seconds();
        self.binds(user, now)
            && self.from.is_none_or(|from| from.unix_seconds() <= second + slack)
            && self.to.is_none_or(|to| second - slack <= to.unix_seconds())
            && self.newer.is_none_or(|age| second > age.before(now).unix_seconds())
            && self.older.is_none_or(|age| second < age.before(now).unix_seconds())
    }

    /// The seconds around which it starts or ceases to cover captures.
    pub(crate) fn bounds(&self, now: Timestamp) -> impl Iterator<Item = i64> {
        let [newer, older] = [self.newer, self.older].map(|age| Some(age?.before(now)));
        [self.from, self.to, newer, older].into_iter().flatten().map(Timestamp::unix_seconds)
    }

    /// Of rules that match by the same key, the one with the least of this decides. A domain or a folder has more keys
    /// than the host or the page that shares one with it.
    pub(crate) fn breadth(&self) -> impl Ord + use<> {
        let span = self.to.unwrap_or(Timestamp::MAX).unix_seconds()
            - self.from.unwrap_or(Timestamp::MIN).unix_seconds();
        let is_lasting = (self.newer.or(self.older).is_none(), self.last_second());
        (
            self.keys.len(),
            self.user.is_none(),
            span,
            is_lasting,
            std::cmp::Reverse(self.access),
            self.ignores_embargo,
        )
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.access, self.url)?;
        let options = [
            ("match", self.matching.clone()),
            ("captured from", self.from.map(Timestamp::to_iso)),
            ("captured to", self.to.map(Timestamp::to_iso)),
            ("younger than", self.newer.map(|age| age.to_string())),
            ("older than", self.older.map(|age| age.to_string())),
            ("for", self.user.clone()),
            ("until", self.until.map(Timestamp::to_iso)),
            ("in spite of", self.ignores_embargo.then(|| "an embargo".to_owned())),
        ];
        options
            .iter()
            .try_for_each(|(name, value)| value.iter().try_for_each(|value| write!(f, ", {name} {value}")))
    }
}

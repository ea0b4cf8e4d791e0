//! Writing rules so that pywb opens nothing that they close.
//!
//! pywb reads down the file from a URL's key, and takes the first line that starts that key and is for the reader or for
//! everyone. It gives up at the first line that sorts before the key's *first label*, which is all before its first comma.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::{Map, Value};
use warcstore_format::Timestamp;
use warcstore_format::surt::{covers_hosts, without_cache_busters};

use super::read::may_match;
use super::restriction::Restriction;
use super::{EVERYTHING, IGNORING_EMBARGO};
use crate::rule::{Access, EXACT, PUBLIC, Rule};
use crate::set::RuleSet;

/// How the keys start under which crawlers keep a page's text and pictures. The page's URL follows as it was written, so
/// no line can name the copies of just one domain.
const USUAL_COPIES: [&str; 5] = ["urn:", "screenshot:", "thumbnail:", "youtube-dl:", "yt-dlp:"];
/// Where Wget and NetarchiveSuite keep their own records. A rule that opens gnu.org or netarkivet.dk does not open those.
const OWN_RECORDS: [&str; 2] = ["org,gnu)/software/wget/warc/", "dk,netarkivet)/crawl/"];
/// Stands for any user who has signed in, and whom no rule names.
const UNNAMED: &str = ",";

/// What a reader gets of the captures that a line is for.
#[derive(Clone, Copy)]
struct Verdict<'a> {
    restriction: Restriction,
    ignores_embargo: bool,
    /// The most specific rule that bears on it.
    rule: Option<&'a Rule>,
}

impl<'a> Verdict<'a> {
    fn and(self, other: Verdict<'a>) -> Verdict<'a> {
        let is_other_stricter = other.restriction.access > self.restriction.access;
        Verdict {
            restriction: self.restriction.and(other.restriction),
            ignores_embargo: self.ignores_embargo && other.ignores_embargo,
            rule: if is_other_stricter { other.rule } else { self.rule.or(other.rule) },
        }
    }

    fn restricts(self) -> bool {
        self.restriction != Restriction::NONE
    }

    fn members(self) -> Map<String, Value> {
        let mut members = self.restriction.members();
        if self.ignores_embargo && !self.restricts() {
            members.insert("access".to_owned(), IGNORING_EMBARGO.into());
        }
        if let Some(rule) = self.rule {
            members.insert("url".to_owned(), rule.url.as_str().into());
            members.extend(rule.reason.as_deref().map(|reason| ("reason".to_owned(), reason.into())));
        }
        members
    }
}

struct Translation<'a> {
    sets: &'a [RuleSet],
    now: Timestamp,
    /// Restrictions of all the keys that start in some way, because pywb cannot single out those of them that we restrict.
    blankets: BTreeMap<String, Restriction>,
}

/// A key that is covered by just the rules that cover all the keys of a line.
fn typical_key(line_key: &str) -> String {
    line_key.strip_suffix(EXACT).map_or_else(|| format!("{line_key}\x7f"), str::to_owned)
}

impl<'a> Translation<'a> {
    fn is_in_force(&self, rule: &Rule) -> bool {
        rule.until.is_none_or(|until| self.now <= until)
    }

    /// The strictest that one set of rules gives a user, for a capture of any time, now or after rules have expired.
    fn verdict_in(&self, set: &'a RuleSet, key: &str, user: &str, is_own_record: bool) -> Verdict<'a> {
        let mut verdict = Verdict { restriction: Restriction::NONE, ignores_embargo: false, rule: None };
        let mut are_all_exempt = true;
        for rule in set.matching(key, is_own_record) {
            if !self.is_in_force(rule) || rule.user.as_deref().is_some_and(|own| own != user) {
                continue;
            }
            verdict.restriction = verdict.restriction.and(Restriction::of_rule(rule));
            verdict.rule = verdict.rule.or(Some(rule));
            are_all_exempt &= rule.ignores_embargo;
            let always_applies =
                rule.from.or(rule.to).or(rule.until).is_none() && rule.newer.or(rule.older).is_none();
            if always_applies {
                verdict.ignores_embargo = are_all_exempt;
                break;
            }
        }
        if let Some(age) = set.embargo
            && !verdict.ignores_embargo
        {
            verdict.restriction = verdict.restriction.and(Restriction::of_embargo(age));
        }
        verdict
    }

    fn verdict(&self, line_key: &str, user: &str) -> Verdict<'a> {
        let key = typical_key(line_key);
        let may_be_own_record = OWN_RECORDS.iter().any(|start| key.starts_with(start));
        let mut verdict = Verdict { restriction: Restriction::NONE, ignores_embargo: true, rule: None };
        for set in self.sets {
            verdict = verdict.and(self.verdict_in(set, &key, user, false));
            if may_be_own_record {
                verdict = verdict.and(self.verdict_in(set, &key, user, true));
            }
        }
        let starts = line_key.char_indices().map(|(length, _)| &line_key[..length]).chain([line_key]);
        for blanket in starts.filter_map(|start| self.blankets.get(start)) {
            verdict.restriction = verdict.restriction.and(*blanket);
        }
        verdict
    }

    /// The users who have rules of their own about a line's keys.
    fn users_of(&self, line_key: &str) -> BTreeSet<&'a str> {
        let key = typical_key(line_key);
        let rules = self.sets.iter().flat_map(|set| set.matching(&key, false));
        rules.filter_map(|rule| rule.user.as_deref()).filter(|&user| user != PUBLIC).collect()
    }

    /// The verdict of the line that names no user. pywb gives it to the public and to every user who has no line.
    fn common_verdict(&self, line_key: &str) -> Verdict<'a> {
        let common = self.verdict(line_key, PUBLIC).and(self.verdict(line_key, UNNAMED));
        if takes_one_line(line_key) {
            return self
                .users_of(line_key)
                .into_iter()
                .map(|user| self.verdict(line_key, user))
                .fold(common, Verdict::and);
        }
        common
    }

    fn keys(&self) -> BTreeSet<String> {
        let rules = self.sets.iter().flat_map(|set| &set.rules).filter(|rule| self.is_in_force(rule));
        let mut keys: BTreeSet<String> = rules.flat_map(|rule| rule.keys.clone()).collect();
        if self.common_verdict("").restricts() {
            keys.insert(String::new());
        }
        keys.extend(self.blankets.keys().cloned());
        for start in OWN_RECORDS {
            let is_opened = keys.iter().any(|key| !key.is_empty() && start.starts_with(key));
            if is_opened && keys.contains("") {
                keys.insert(start.to_owned());
            }
        }
        let labels: BTreeSet<String> = keys.iter().map(|key| first_label(key).to_owned()).collect();
        for label in labels {
            keys.extend(self.keys_that_hide_nothing(&label));
        }
        keys
    }

    /// A line under `one,` would make pywb give up on a key under `org,` before it came to a line for `o` or for everything.
    /// So if such a short key restricts, it is repeated for each way to go on from it that sorts after the label.
    fn keys_that_hide_nothing(&self, label: &str) -> Vec<String> {
        let mut keys = Vec::new();
        // A key that goes on from a label with no comma comes to that label's line first, too.
        let after_label = (!label.ends_with(',')).then_some((label.len(), ' '));
        for (length, next) in label.char_indices().chain(after_label) {
            let stem = &label[..length];
            if self.common_verdict(stem).restricts() {
                let later = ('!'..='~').filter(|&c| c > next && !c.is_ascii_uppercase() && c != '#');
                keys.extend(later.map(|c| format!("{stem}{c}")).filter(|key| may_match(key)));
            }
        }
        keys
    }

    fn lines_of(&self, key: &str) -> Vec<String> {
        let line = |members: Map<String, Value>| {
            format!("{} - {}\n", if key.is_empty() { EVERYTHING } else { key }, Value::from(members))
        };
        let common = self.common_verdict(key);
        let mut lines = Vec::new();
        if common.restricts() || common.rule.is_some() {
            lines.push(line(common.members()));
        }
        if takes_one_line(key) {
            return lines;
        }
        for user in self.users_of(key) {
            let mut members = self.verdict(key, user).members();
            members.insert("user".to_owned(), user.into());
            lines.push(line(members));
        }
        lines
    }
}

/// The starts of the keys that a restriction also covers some of: other ports, tracking parameters and `dns:` records.
fn starts_near(rule: &Rule) -> Vec<String> {
    let mut starts = Vec::new();
    for key in &rule.keys {
        if covers_hosts(key) {
            starts.push("dns:".to_owned());
        }
        let Some((host, path)) = key.split_once(')') else { continue };
        if !host.contains(':') {
            starts.push(format!("{host}:"));
        }
        if key.ends_with(EXACT) || path.contains('?') {
            let page = key.trim_end_matches(EXACT).split('?').next().unwrap_or_default();
            starts.push(format!("{page}?"));
        }
        starts.extend(key.strip_suffix(EXACT).and_then(without_cache_busters).map(|page| page + EXACT));
    }
    starts.retain(|start| !rule.keys.contains(start));
    starts
}

/// With its comma, if it has one.
fn first_label(key: &str) -> &str {
    key.split_inclusive(',').next().unwrap_or_default().trim_end_matches(EXACT)
}

/// Whether a key may sort before the first label of a key that it starts. pywb then reads only one of its lines.
fn takes_one_line(key: &str) -> bool {
    !key.contains(',') && !key.ends_with(EXACT)
}

/// Writes the lines in the reverse order that pywb needs. `copies` are further starts of keys like `screenshot:`.
pub(crate) fn write(sets: &[RuleSet], copies: &[String], output: &mut dyn Write) -> io::Result<()> {
    let mut translation = Translation { sets, now: Timestamp::now(), blankets: BTreeMap::new() };
    let copies: Vec<String> =
        USUAL_COPIES.into_iter().map(str::to_owned).chain(copies.iter().cloned()).collect();
    let mut blankets = BTreeMap::new();
    let mut cover = |starts: &[String], restriction: Restriction| {
        for start in starts {
            let blanket = blankets.entry(start.clone()).or_insert(Restriction::NONE);
            *blanket = blanket.and(restriction);
        }
    };
    for set in sets {
        for rule in
            set.rules.iter().filter(|rule| rule.access != Access::Allow && translation.is_in_force(rule))
        {
            cover(&copies, Restriction::of_rule(rule));
            cover(&starts_near(rule), Restriction::of_rule(rule));
            cover(&OWN_RECORDS.map(str::to_owned), Restriction::OF_LOGS);
        }
        if let Some(age) = set.embargo {
            cover(&copies, Restriction::of_embargo(age));
        }
    }
    translation.blankets = blankets;
    let mut lines: Vec<String> =
        translation.keys().iter().flat_map(|key| translation.lines_of(key)).collect();
    lines.sort();
    lines.iter().rev().try_for_each(|line| output.write_all(line.as_bytes()))
}

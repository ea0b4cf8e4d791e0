//! pywb's files of rules, whose lines are `KEY - {"access": …}`. Wherever a line is in doubt, it grants the less.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Map, Value, json};
use warcstore_format::{Error, Period, Result, Timestamp};

use crate::age::Age;
use crate::rule::{Access, Rule};

/// pywb's key for everything.
const EVERYTHING: &str = "*,";
const IGNORING_EMBARGO: &str = "allow_ignore_embargo";

/// The rules of a file, in any order. Of several with one scope, only the strictest is given.
pub fn read(path: &Path) -> Result<Vec<Rule>> {
    let text = fs::read_to_string(path).map_err(|error| Error::io(path.display(), error))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let parse = |(number, line)| {
        rule_of(line)
            .map_err(|reason| Error::InvalidArgument(format!("{}, line {number}: {reason}", path.display())))
    };
    let mut rules: Vec<Rule> =
        lines.filter(|(_, line)| !line.is_empty()).map(parse).collect::<Result<_>>()?;
    rules.sort_by_key(Rule::breadth);
    let mut seen = HashSet::new();
    Ok(rules.iter().filter(|rule| seen.insert(rule.scope())).cloned().collect())
}

/// A URL in place of a key, or a key in a spelling that none has, would match nothing and so leave its page open.
fn may_match(key: &str) -> bool {
    let host = key.split(')').next().unwrap_or_default();
    let is_url = host.contains(['.', '/']) && !key.starts_with("dns:") && !key.starts_with("urn:");
    let has_last_slash =
        key.strip_suffix("/###").is_some_and(|page| !page.ends_with(')') && !page.contains('?'));
    key.is_ascii()
        && !is_url
        && !has_last_slash
        && !host.contains('*')
        && !key.ends_with('*')
        && !key.contains(",www)")
}

fn rule_of(line: &str) -> Result<Rule, String> {
    let shape = r#"a rule is a key, a hyphen and JSON, as in com,example)/a - {"access": "block"}"#;
    let (start, json) = line.split_at(line.find(" {").or(line.find("\t{")).ok_or(shape)?);
    let [key, "-"] = start.split_whitespace().collect::<Vec<_>>()[..] else { return Err(shape.to_owned()) };
    if key != EVERYTHING && !may_match(key) {
        return Err(format!("{key} is not a SURT key or the start of one, such as com,example)/a"));
    }
    let members: Map<String, Value> =
        serde_json::from_str(json).map_err(|error| format!("its JSON is wrong: {error}"))?;
    let keys = vec![if key == EVERYTHING { String::new() } else { key.to_ascii_lowercase() }];
    let mut rule = Rule { url: key.to_owned(), keys, ..Rule::default() };
    match members.get("access").map(|access| text_of("access", access)).transpose()? {
        Some(IGNORING_EMBARGO) => (rule.access, rule.ignores_embargo) = (Access::Allow, true),
        Some(access) => rule.access = access.parse().map_err(|error: Error| error.to_string())?,
        None => {}
    }
    members.iter().try_for_each(|(name, value)| set(&mut rule, name, value))?;
    Ok(rule)
}

fn set(rule: &mut Rule, name: &str, value: &Value) -> Result<(), String> {
    let period = || {
        let text = value.as_str().map_or(value.to_string(), str::to_owned);
        text.parse::<Period>().map_err(|error| format!("{name}: {error}"))
    };
    let moved =
        |time: Timestamp, seconds| Timestamp::from_unix(time.unix_seconds() + seconds, 0).or(Some(time));
    let is_allowing = rule.access == Access::Allow;
    match name {
        "access" | "url" => {}
        "user" => {
            rule.user = Some(text_of(name, value)?.to_owned()).filter(|user| is_allowing || !user.is_empty())
        }
        "reason" => rule.reason = Some(text_of(name, value)?.to_owned()),
        "until" => rule.until = Some(period()?.end()),
        // pywb's manual and its code disagree on which end of a day is meant.
        "before" => rule.to = moved(if is_allowing { period()?.start() } else { period()?.end() }, -1),
        "after" => rule.from = moved(if is_allowing { period()?.end() } else { period()?.start() }, 1),
        "newer" => rule.newer = Some(age_of(name, value)?),
        "older" => rule.older = Some(age_of(name, value)?),
        // A misspelt `user` would allow everyone.
        _ if is_allowing => {
            return Err(format!("a rule that allows may not have the unknown member {name:?}"));
        }
        _ => {}
    }
    Ok(())
}

fn text_of<'a>(name: &str, value: &'a Value) -> Result<&'a str, String> {
    value.as_str().ok_or_else(|| format!("{name} must be text"))
}

fn age_of(name: &str, value: &Value) -> Result<Age, String> {
    let add = |age: Age, (unit, count): (&String, &Value)| age.plus(count.as_u64()?.try_into().ok()?, unit);
    let age = value.as_object().and_then(|units| units.iter().try_fold(Age::default(), add));
    age.ok_or_else(|| format!("{name} must have whole numbers of years, months, weeks or days"))
}

/// Writes rules in the reverse order that pywb needs. A line that another would always override is left out.
pub fn write(rules: &[&Rule], output: &mut dyn Write) -> io::Result<()> {
    let (mut rules, mut seen, mut lines) = (rules.to_vec(), HashSet::new(), Vec::new());
    rules.sort_by_key(|rule| rule.breadth());
    for rule in rules {
        let keys = rule.keys.iter().filter(|&key| seen.insert((key, rule.conditions(), rule.until)));
        lines.extend(keys.map(|key| {
            format!("{} - {}\n", if key.is_empty() { EVERYTHING } else { key }, members_of(rule))
        }));
    }
    lines.sort();
    lines.iter().rev().try_for_each(|line| output.write_all(line.as_bytes()))
}

fn members_of(rule: &Rule) -> Value {
    let moved = |time: Timestamp, seconds| {
        Timestamp::from_unix(time.unix_seconds() + seconds, 0).map(|time| time.to_string())
    };
    let units = |age: Age| json!({"months": age.months, "days": age.days});
    let members = [
        (
            "access",
            json!(if rule.ignores_embargo { IGNORING_EMBARGO.to_owned() } else { rule.access.to_string() }),
        ),
        ("url", json!(rule.url)),
        ("user", json!(rule.user)),
        ("before", json!(rule.to.and_then(|to| moved(to, 1)))),
        ("after", json!(rule.from.and_then(|from| moved(from, -1)))),
        ("newer", json!(rule.newer.map(units))),
        ("older", json!(rule.older.map(units))),
        ("until", json!(rule.until.map(|until| until.to_string()))),
        ("reason", json!(rule.reason)),
    ];
    members.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

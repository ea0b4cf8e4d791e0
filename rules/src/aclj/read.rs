//! Reading pywb's rules. Wherever a line is in doubt, it grants the less.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value};
use warcstore_format::lines::{MAX_LIST_BYTES, TextFile, as_mistake, without_comment};
use warcstore_format::text::excerpt;
use warcstore_format::{Error, Period, Result, Timestamp};

use super::{EVERYTHING, IGNORING_EMBARGO};
use crate::age::Age;
use crate::rule::{Access, Rule, is_copy_of_page};

/// The rules of a file, in any order. Of several with one scope, only the strictest is given.
pub fn read(path: &Path) -> Result<Vec<Rule>> {
    let mut rules = all_rules_in(path).map_err(as_mistake)?;
    rules.sort_by_key(Rule::breadth);
    let mut seen = HashSet::new();
    Ok(rules.iter().filter(|rule| seen.insert(rule.scope())).cloned().collect())
}

fn all_rules_in(path: &Path) -> Result<Vec<Rule>> {
    let file = TextFile::open(path, MAX_LIST_BYTES)?;
    let mut rules = Vec::new();
    for line in file.lines() {
        let line = line?;
        rules.push(rule_of(line.text).map_err(|reason| file.fault_in(line.number, reason))?);
    }
    Ok(rules)
}

/// A URL in place of a key, or a key in a spelling that none has, would match nothing and so leave its page open.
pub(super) fn may_match(key: &str) -> bool {
    let host = key.split(')').next().unwrap_or_default();
    let is_url = host.contains(['.', '/'])
        && !key.starts_with("dns:")
        && !key.starts_with("urn:")
        && !is_copy_of_page(key);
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
        return Err(format!(
            "{} is not a SURT key or the start of one, such as com,example)/a",
            excerpt(key.as_bytes())
        ));
    }
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Map<String, Value>>();
    let members = values.next().ok_or(shape)?.map_err(|error| format!("its JSON is wrong: {error}"))?;
    if !without_comment(&json[values.byte_offset()..]).trim().is_empty() {
        return Err("only a comment may follow its JSON; put each rule on a line of its own".to_owned());
    }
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

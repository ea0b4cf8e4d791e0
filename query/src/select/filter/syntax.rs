//! Splitting a filter into its field, operator and value, as people who know other languages type them.
//!
//! What could mean two things is refused, because a misread `!=` selects everything, also for `remove`.

use std::sync::LazyLock;

use regex::Regex;

use crate::field::find_outside_brackets;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Equals,
    Matches,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// Each spelling, its meaning, and whether it negates that. Longer ones come before those that they start with.
const OPERATORS: [(&str, Operator, bool); 14] = [
    ("===", Operator::Equals, false),
    ("!==", Operator::Equals, true),
    ("!=~", Operator::Matches, true),
    ("==", Operator::Equals, false),
    ("!=", Operator::Equals, true),
    ("<>", Operator::Equals, true),
    ("=~", Operator::Matches, false),
    ("!~", Operator::Matches, true),
    ("<=", Operator::AtMost, false),
    (">=", Operator::AtLeast, false),
    ("=", Operator::Equals, false),
    ("~", Operator::Matches, false),
    ("<", Operator::Less, false),
    (">", Operator::Greater, false),
];

/// Word processors and phones turn straight quotes into the curly ones.
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

const OPERATOR_HELP: &str = "write field=value, field!=value, field~regex, field!~regex, field<n or field>n";

pub(super) struct Parts<'a> {
    pub name: &'a str,
    pub operator: Operator,
    pub is_negated: bool,
    /// The value, without the spaces and the quotes around it.
    pub value: &'a str,
    /// The value with its quotes, if it has any.
    pub quoted: Option<&'a str>,
}

/// `is_field` says whether a word names a field. The error is worded to follow the filter in a message.
pub(super) fn split(expression: &str, is_field: impl Fn(&str) -> bool) -> Result<Parts<'_>, String> {
    let no_operator = || format!("has no operator: {OPERATOR_HELP}");
    let start = find_outside_brackets(expression, &['!', '=', '~', '<', '>']).ok_or_else(no_operator)?;
    let (name, rest) = expression.split_at(start);
    let found = OPERATORS.into_iter().find(|(spelling, ..)| rest.starts_with(spelling));
    let (spelling, operator, is_negated) = found.ok_or_else(no_operator)?;
    let typed = &rest[spelling.len()..];
    let mut parts = Parts { name: name.trim(), operator, is_negated, value: typed.trim(), quoted: None };
    if let Some(within) = within_quotes(parts.value) {
        parts.quoted = Some(parts.value);
        parts.value = within;
        return Ok(parts);
    }
    let value = parts.value;
    let is_regex = operator == Operator::Matches;
    let doubt = if extends_operator(typed, operator) {
        format!("has an operator that is not known: {OPERATOR_HELP}")
    } else if has_second_condition(value, is_field) {
        "has more than one condition: give each its own --filter, and for alternatives write field~a|b"
            .to_owned()
    } else if is_negated && lists_alternatives(parts.name, value, is_regex) {
        "seems to list several values: give each its own --filter, or write field!~a|b".to_owned()
    } else if is_regex && value != typed && !name.ends_with(char::is_whitespace) {
        "has a space at an end of its regex: leave it out".to_owned()
    } else if is_regex && has_slashes(value, spelling) {
        "has slashes around its regex: leave them out".to_owned()
    } else if !is_regex && ["null", "NULL", "None"].contains(&value) {
        "may mean a missing value: for that, write nothing after the operator".to_owned()
    } else {
        return Ok(parts);
    };
    Err(format!("{doubt}. To mean just what it says, put the value in quotes"))
}

/// The text within a pair of quotes. In `"a":"b"` the first quote ends early, so that is no quoted value.
fn within_quotes(value: &str) -> Option<&str> {
    QUOTES.into_iter().find_map(|(opening, closing)| {
        let within = value.strip_prefix(opening)?.strip_suffix(closing)?;
        if within.contains(closing) { None } else { Some(within) }
    })
}

/// Whether the start of a value is more likely the end of another language's operator, as in `~=`, `=!` or `=>5`.
fn extends_operator(typed: &str, operator: Operator) -> bool {
    let compares_with_number = typed
        .strip_prefix(['<', '>'])
        .is_some_and(|rest| rest.trim_start().starts_with(|c: char| c.is_ascii_digit()));
    let starts_with_sign = typed.trim_start().starts_with(['=', '~', '!']);
    starts_with_sign || (operator == Operator::Equals && compares_with_number)
}

/// No value would equal such a list, so a negated filter would hold for everything.
fn lists_alternatives(name: &str, value: &str, is_regex: bool) -> bool {
    let has_or = value.split_whitespace().any(|word| word.eq_ignore_ascii_case("or")) && value.contains(' ');
    let is_key = ["urlkey", "post_key"].contains(&name);
    let has_separator = (value.contains([',', '|']) && !is_key) || value.contains(" http");
    has_or || (has_separator && !is_regex)
}

/// Whether a regex is written as in Perl or JavaScript. After a plain `~`, `/images/` is more likely a part of a path.
fn has_slashes(value: &str, operator: &str) -> bool {
    let is_closed = value.ends_with("/i") || (value.ends_with('/') && operator.ends_with("=~"));
    value.len() > 2 && value.starts_with('/') && is_closed
}

fn has_second_condition(value: &str, is_field: impl Fn(&str) -> bool) -> bool {
    static JOINED: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?:\s(?i:and|or)\s|&&|\|\||\s[&|]\s|,)\s*(?<field>\w+(?:\([^)]*\))?)\s*(?:![=~]|[=~<>])")
            .ok()
    });
    JOINED.iter().flat_map(|joined| joined.captures_iter(value)).any(|found| is_field(&found["field"]))
}

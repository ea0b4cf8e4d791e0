//! Conditions on any field.

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value;
use warcstore_format::digest::Digest;
use warcstore_format::{Error, Period, Result};

use super::pattern::invalid_regex;
use crate::field::{Field, FieldType, find_outside_brackets, text_of};

/// Longer operators come before the ones that they start with.
const OPERATORS: [&str; 8] = ["!=", "!~", "<=", ">=", "=", "~", "<", ">"];

#[derive(Clone)]
pub(crate) struct Filter {
    pub field: Field,
    pub expression: String,
    test: Test,
    is_negated: bool,
}

#[derive(Clone)]
enum Test {
    IsMissing,
    Equals(String),
    Matches(Regex),
    /// Compares a value with the range from the first number to the second, within which it counts as equal. The test
    /// holds if the outcome is one of the orderings.
    Compares(f64, f64, &'static [Ordering]),
}

impl Filter {
    pub fn parse(expression: &str, field_named: impl Fn(&str) -> Result<Field>) -> Result<Filter> {
        let invalid = |problem: &str| Error::InvalidArgument(format!("the filter {expression:?} {problem}"));
        let help =
            "has no operator: write field=value, field!=value, field~regex, field!~regex, field<n or field>n";
        let (name, operator, value) = split(expression).ok_or_else(|| invalid(help))?;
        let field = field_named(name)?;
        let orderings: &[Ordering] = match operator {
            "<" => &[Ordering::Less],
            "<=" => &[Ordering::Less, Ordering::Equal],
            ">" => &[Ordering::Greater],
            ">=" => &[Ordering::Greater, Ordering::Equal],
            _ => &[Ordering::Equal],
        };
        let is_equality = orderings == [Ordering::Equal];
        // A header or a CSS selection is text, but often holds a number, so `<` and `>` compare it as one.
        let is_numeric = matches!(field.field_type(), FieldType::Integer | FieldType::Float)
            || (!is_equality && matches!(field, Field::Defined(_)));
        let test = match &field {
            _ if operator.ends_with('~') => {
                Test::Matches(Regex::new(value).map_err(|error| invalid_regex(value, &error))?)
            }
            _ if is_equality && value.is_empty() => Test::IsMissing,
            _ if field == Field::Timestamp || field.field_type() == FieldType::Time => {
                let period: Period = value.parse()?;
                let [start, end] =
                    [period.start(), period.end()].map(|time| number(&time.to_string()).unwrap_or(0.0));
                Test::Compares(start, end, orderings)
            }
            _ if is_numeric => {
                let number =
                    number(value).ok_or_else(|| invalid(&format!("needs a number after {operator}")))?;
                Test::Compares(number, number, orderings)
            }
            _ if !is_equality => {
                return Err(invalid(&format!("compares {field}, which is text: use =, !=, ~ or !~")));
            }
            Field::Type if !["response", "resource", "revisit"].contains(&value) => {
                return Err(invalid("names no type: use response, resource or revisit"));
            }
            Field::Digest => Test::Equals(
                Digest::parse(value.as_bytes()).map_or_else(String::new, |digest| digest.to_string()),
            ),
            Field::Mime
            | Field::Host
            | Field::Domain
            | Field::BodySha1
            | Field::BodyMd5
            | Field::BodySha256
            | Field::Extension => Test::Equals(value.to_ascii_lowercase()),
            _ => Test::Equals(value.to_owned()),
        };
        Ok(Filter { field, expression: expression.to_owned(), test, is_negated: operator.starts_with('!') })
    }

    /// The text that the field must, or must not, be equal to.
    pub fn compared_text(&self) -> Option<&str> {
        if let Test::Equals(text) = &self.test { Some(text) } else { None }
    }

    pub fn admits(&self, value: &Value) -> bool {
        let holds = match value.as_array().filter(|links| self.field == Field::Links && !links.is_empty()) {
            Some(_) if matches!(self.test, Test::IsMissing) => false,
            Some(links) => {
                links.iter().any(|link| self.test.holds(&link["url"]) || self.test.holds(&link["text"]))
            }
            // A time compares as its 14 digits do.
            None if self.field.field_type() == FieldType::Time && matches!(self.test, Test::Compares(..)) => {
                self.test.holds(&text_of(value).replace(|c: char| !c.is_ascii_digit(), "").into())
            }
            None => self.test.holds(value),
        };
        holds != self.is_negated
    }
}

impl Test {
    fn holds(&self, value: &Value) -> bool {
        match (self, value) {
            (Test::IsMissing, Value::Array(items)) => items.is_empty(),
            (Test::IsMissing, value) => value.is_null() || value == "",
            (_, Value::Null) => false,
            (_, Value::Array(items)) => items.iter().any(|item| self.holds(item)),
            (_, Value::Object(members)) => members.iter().any(|(name, value)| {
                self.holds(value)
                    || value.as_str().is_some_and(|text| self.holds(&format!("{name}: {text}").into()))
            }),
            (Test::Equals(wanted), Value::Number(found)) if found.is_f64() => {
                found.as_f64() == number(wanted)
            }
            (Test::Equals(wanted), value) => text_of(value) == *wanted,
            (Test::Matches(regex), value) => regex.is_match(&text_of(value)),
            (Test::Compares(low, high, orderings), value) => {
                let Some(found) = value.as_f64().or_else(|| number(value.as_str()?)) else { return false };
                let is_within = (*low..=*high).contains(&found);
                orderings.contains(&if is_within { Ordering::Equal } else { found.total_cmp(low) })
            }
        }
    }
}

fn split(expression: &str) -> Option<(&str, &'static str, &str)> {
    let (name, rest) = expression.split_at(find_outside_brackets(expression, &['!', '=', '~', '<', '>'])?);
    OPERATORS.into_iter().find_map(|operator| Some((name, operator, rest.strip_prefix(operator)?)))
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

//! Conditions on any field.

mod spelling;
mod syntax;

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value;
use warcstore_format::{Error, Period, Result};

use super::pattern::invalid_regex;
use crate::field::{Field, FieldType, text_of};
use spelling::spelt_for;
use syntax::Operator;

/// A test of one field.
#[derive(Clone)]
pub struct Filter {
    /// The field that it tests.
    pub field: Field,
    pub(crate) expression: String,
    test: Test,
    pub(crate) is_negated: bool,
}

#[derive(Clone)]
enum Test {
    IsMissing,
    /// A value such as an ETag has quotes of its own, so one that was typed in quotes also matches with them.
    Equals {
        text: String,
        quoted: Option<String>,
    },
    Matches(Regex),
    /// Compares a value with the range from the first number to the second, within which it counts as equal. The test
    /// holds if the outcome is one of the orderings.
    Compares(f64, f64, &'static [Ordering]),
}

impl Filter {
    /// Reads an expression, where `field_named` knows the fields.
    pub fn parse(expression: &str, field_named: impl Fn(&str) -> Result<Field>) -> Result<Filter> {
        let invalid =
            |problem: String| Error::InvalidArgument(format!("the filter {expression:?} {problem}"));
        let parts = syntax::split(expression, |name| field_named(name).is_ok()).map_err(invalid)?;
        let field = field_named(parts.name)?;
        let value = parts.value;
        let orderings: &[Ordering] = match parts.operator {
            Operator::Less => &[Ordering::Less],
            Operator::AtMost => &[Ordering::Less, Ordering::Equal],
            Operator::Greater => &[Ordering::Greater],
            Operator::AtLeast => &[Ordering::Greater, Ordering::Equal],
            Operator::Equals | Operator::Matches => &[Ordering::Equal],
        };
        let is_equality = parts.operator == Operator::Equals;
        // A header or a CSS selection is text, but often holds a number, so `<` and `>` compare it as one.
        let is_numeric = matches!(field.field_type(), FieldType::Integer | FieldType::Float)
            || (!is_equality && matches!(field, Field::Defined(_)));
        let test = if parts.operator == Operator::Matches {
            Test::Matches(Regex::new(value).map_err(|error| invalid_regex(value, &error))?)
        } else if is_equality && value.is_empty() {
            Test::IsMissing
        } else if field == Field::Timestamp || field.field_type() == FieldType::Time || field.is_period() {
            let period: Period = value.parse()?;
            let [start, end] =
                [period.start(), period.end()].map(|time| number(&time.to_string()).unwrap_or(0.0));
            Test::Compares(start, end, orderings)
        } else if is_numeric {
            let number =
                number(value).ok_or_else(|| invalid("needs a number after its operator".to_owned()))?;
            Test::Compares(number, number, orderings)
        } else if is_equality {
            let text = spelt_for(&field, value).map_err(invalid)?;
            Test::Equals { text, quoted: parts.quoted.map(str::to_owned) }
        } else {
            return Err(invalid(format!("compares {field}, which is text: use =, !=, ~ or !~")));
        };
        Ok(Filter { field, expression: expression.to_owned(), test, is_negated: parts.is_negated })
    }

    /// The test for just this value, however odd it is.
    pub fn of_value(field: Field, value: &str) -> Filter {
        let test = Test::Equals { text: value.to_owned(), quoted: None };
        Filter { expression: format!("{field}={value}"), field, test, is_negated: false }
    }

    /// The text that the field must, or must not, be equal to.
    pub fn compared_text(&self) -> Option<&str> {
        if let Test::Equals { text, .. } = &self.test { Some(text) } else { None }
    }

    /// Whether a value of the field passes.
    pub fn admits(&self, value: &Value) -> bool {
        let is_time = self.field.field_type() == FieldType::Time || self.field.is_period();
        let holds = match value.as_array().filter(|links| self.field == Field::Links && !links.is_empty()) {
            Some(_) if matches!(self.test, Test::IsMissing) => false,
            Some(links) => {
                links.iter().any(|link| self.test.holds(&link["url"]) || self.test.holds(&link["text"]))
            }
            // A time compares as its 14 digits do, and a year, a month or a day as its first second.
            None if is_time && matches!(self.test, Test::Compares(..)) => {
                let period = value.as_str().and_then(|text| text.parse::<Period>().ok());
                self.test.holds(&period.map(|period| period.start().to_string()).into())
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
            (Test::Equals { text, .. }, Value::Number(found)) if found.is_f64() => {
                found.as_f64() == number(text)
            }
            (Test::Equals { text, quoted }, value) => {
                let found = text_of(value);
                found == *text || quoted.as_deref() == Some(&found)
            }
            (Test::Matches(regex), value) => regex.is_match(&text_of(value)),
            (Test::Compares(low, high, orderings), value) => {
                let Some(found) = value.as_f64().or_else(|| number(value.as_str()?)) else { return false };
                let is_within = (*low..=*high).contains(&found);
                orderings.contains(&if is_within { Ordering::Equal } else { found.total_cmp(low) })
            }
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

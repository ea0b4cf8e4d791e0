//! The columns that one kind of row can have, and choosing among them by name.

use std::sync::Arc;

use serde_json::Value;
use warcstore_format::{Error, Result};

use crate::table::{Heading, Table};
use crate::value::FieldType;

/// Which columns a table is to have.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Fields {
    names: Vec<String>,
    is_for_people: bool,
}

impl Fields {
    /// The columns with these names. Each text may have several, with commas between them. With none, a table has its usual ones.
    pub fn named(lists: impl IntoIterator<Item = impl AsRef<str>>) -> Fields {
        let mut names = Vec::new();
        for list in lists {
            for name in split_fields(list.as_ref()).map(|name| name.trim().to_owned()) {
                // Neither JSON nor Parquet can have two columns of one name.
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        Fields { names, is_for_people: false }
    }

    /// Says that people will read the table, so that its usual columns are just as many as fit a terminal.
    pub fn for_people(self, is_for_people: bool) -> Fields {
        Fields { is_for_people, ..self }
    }

    /// Whether people will read the table.
    pub fn is_for_people(&self) -> bool {
        self.is_for_people
    }

    /// The names that were given.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The names that were given, or else one of two lists.
    pub fn names_or(&self, usual: &str, brief: &str) -> Vec<String> {
        if !self.names.is_empty() {
            return self.names.clone();
        }
        Fields::named([if self.is_for_people { brief } else { usual }]).names
    }
}

type Work<T> = Arc<dyn Fn(&T) -> Result<Value> + Send + Sync>;

/// A column, and how its value comes from a `T`.
pub struct Column<T> {
    heading: Heading,
    work: Work<T>,
}

impl<T> Column<T> {
    /// A column whose value may fail to be read.
    pub fn new(
        name: &str,
        field_type: FieldType,
        work: impl Fn(&T) -> Result<Value> + Send + Sync + 'static,
    ) -> Column<T> {
        Column { heading: Heading { name: name.to_owned(), field_type }, work: Arc::new(work) }
    }

    /// A column whose value is at hand.
    pub fn of<V: Into<Value>>(
        name: &str,
        field_type: FieldType,
        value: impl Fn(&T) -> V + Send + Sync + 'static,
    ) -> Column<T> {
        Column::new(name, field_type, move |row| Ok(value(row).into()))
    }
}

impl<T> Clone for Column<T> {
    fn clone(&self) -> Column<T> {
        Column { heading: self.heading.clone(), work: Arc::clone(&self.work) }
    }
}

/// All the columns that one kind of row can have.
pub struct Columns<T>(pub Vec<Column<T>>);

impl<T> Columns<T> {
    /// The columns with these names, in any letter case.
    pub fn choose(&self, names: &[String]) -> Result<Chosen<T>> {
        self.choose_or(names, |name| Err(no_such_field(name, self.0.iter().map(|column| &column.heading))))
    }

    /// The same, where `other` is asked for a column of any other name.
    pub fn choose_or(
        &self,
        names: &[String],
        other: impl Fn(&str) -> Result<Column<T>>,
    ) -> Result<Chosen<T>> {
        let find =
            |name: &String| match self.0.iter().find(|column| column.heading.name.eq_ignore_ascii_case(name))
            {
                Some(column) => Ok(column.clone()),
                None => other(name),
            };
        names.iter().map(find).collect::<Result<_>>().map(Chosen)
    }

    /// Those that `fields` names, or else all.
    pub fn choose_or_all(self, fields: &Fields) -> Result<Chosen<T>> {
        if fields.names.is_empty() { Ok(Chosen(self.0)) } else { self.choose(&fields.names) }
    }
}

fn no_such_field<'a>(name: &str, known: impl Iterator<Item = &'a Heading>) -> Error {
    let names: Vec<&str> = known.map(|heading| &*heading.name).collect();
    Error::InvalidArgument(format!("there is no field {name:?}; the fields are {}", names.join(", ")))
}

/// The columns of a table, in order.
pub struct Chosen<T>(pub Vec<Column<T>>);

impl<T: Send + 'static> Chosen<T> {
    /// Their names and types.
    pub fn headings(&self) -> Vec<Heading> {
        self.0.iter().map(|column| column.heading.clone()).collect()
    }

    /// One row's values.
    pub fn values(&self, item: &T) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(self.0.len());
        for column in &self.0 {
            values.push((column.work)(item)?);
        }
        Ok(values)
    }

    /// A table with a row for each item.
    pub fn table(self, items: impl Iterator<Item = Result<T>> + Send + 'static) -> Table {
        self.table_in_jobs(items, 1)
    }

    /// The same, with the values worked out on all cores, for `count` items at a time. Several times that many are held at once.
    pub fn table_in_jobs(
        self,
        items: impl Iterator<Item = Result<T>> + Send + 'static,
        count: usize,
    ) -> Table {
        Table::of_items(self.headings(), items, count, move |item| self.values(item))
    }
}

/// Splits a list of field names at the commas that lie outside brackets.
pub fn split_fields(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let list = rest?;
        let comma = find_outside_brackets(rest?, &[',']);
        rest = comma.map(|comma| &list[comma + 1..]);
        Some(&list[..comma.unwrap_or(list.len())])
    })
}

/// The position of the first `wanted` character outside brackets. A quoted bracket within brackets does not count.
pub fn find_outside_brackets(text: &str, wanted: &[char]) -> Option<usize> {
    let mut depth = 0usize;
    let mut quote = None;
    text.find(|c: char| {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            '"' | '\'' if depth > 0 => quote = Some(c),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => return depth == 0 && wanted.contains(&c),
        }
        false
    })
}

//! The named values of a capture. To add one, add a line to `built_in.rs`.

mod built_in;
mod calls;
mod definition;
mod values;

pub use built_in::Field;
pub(crate) use definition::Cost;
pub use values::{download_name, headers_json};
pub use warcstore_table::{FieldType, find_outside_brackets, split_fields, text_of};

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use warcstore_format::{Error, Result};
use warcstore_table::Column;

use crate::capture::Capture;
use built_in::BUILT_IN;
use calls::{CALLS, parse_call};
use definition::Definition;

impl Field {
    /// The default columns: the fields that an index holds. No record has to be read to get them.
    pub fn indexed() -> Vec<Field> {
        let is_usual = |field: &&Field| {
            !matches!(field, Field::Time | Field::Id | Field::CopyCount) && !field.is_period()
        };
        BUILT_IN.iter().filter(|field| field.cost() == Cost::Index).filter(is_usual).cloned().collect()
    }

    /// The name of every field, and then the form of each that takes an argument, such as `css(SELECTOR)`.
    pub fn names() -> Vec<&'static str> {
        BUILT_IN.iter().map(Field::name).chain(CALLS).collect()
    }

    /// Parses a comma-separated list of fields. A comma within brackets, as in `css(h1, h2)`, belongs to its field.
    pub fn parse_list(names: &str) -> Result<Vec<Field>> {
        split_fields(names).map(str::parse).collect()
    }

    /// A field of your own, which `derive` works out from the values of `inputs`.
    /// [`Query::define`](crate::Query::define) lets filters name it.
    pub fn derived(
        name: &str,
        field_type: FieldType,
        inputs: impl IntoIterator<Item = Field>,
        derive: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Field {
        let inputs: Vec<Field> = inputs.into_iter().collect();
        let origin = inputs.first().map_or_else(Vec::new, Field::lineage);
        Field::own(name, field_type, origin, move |capture| {
            Ok(derive(&inputs.iter().map(|input| capture.field(input)).collect::<Result<Vec<_>>>()?))
        })
    }

    /// A field of your own, which `derive` works out from a whole capture. Its error ends the query.
    pub fn of_capture(
        name: &str,
        field_type: FieldType,
        derive: impl Fn(&Capture) -> Result<Value> + Send + Sync + 'static,
    ) -> Field {
        Field::own(name, field_type, Vec::new(), derive)
    }

    fn own(
        name: &str,
        field_type: FieldType,
        mut lineage: Vec<String>,
        work: impl Fn(&Capture) -> Result<Value> + Send + Sync + 'static,
    ) -> Field {
        // Two of the user's fields can share a name, so each gets a number too.
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let key = format!("{name}\0{}", COUNT.fetch_add(1, Ordering::Relaxed)).into();
        lineage.push(name.to_owned());
        let definition = Definition::new(name, Cost::Unknown, field_type, lineage, work);
        Field::Defined(Arc::new(Definition { key, ..definition }))
    }

    /// The type of the field's values.
    pub fn field_type(&self) -> FieldType {
        self.definition().field_type
    }

    /// The names of the values that lead to this one, ending with its own. A lineage export nests values by them.
    pub fn lineage(&self) -> Vec<String> {
        self.definition().lineage.clone()
    }

    /// The field as a column of any rows that have a capture.
    pub fn column<T: 'static>(&self, capture_of: fn(&T) -> &Capture) -> Column<T> {
        let field = self.clone();
        Column::new(self.name(), self.field_type(), move |row| capture_of(row).field(&field))
    }

    /// Whether it is known without reading a record.
    pub fn is_indexed(&self) -> bool {
        self.cost() == Cost::Index
    }

    /// Whether its values name the year, the month or the day of a time.
    pub(crate) fn is_period(&self) -> bool {
        matches!(self, Field::Year | Field::Month | Field::Day)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.definition().name
    }

    pub(crate) fn cost(&self) -> Cost {
        self.definition().cost
    }
}

impl Capture {
    /// The value of a field, which is worked out at most once. A missing value is null.
    pub fn field(&self, field: &Field) -> Result<Value> {
        let Definition { key, cost, work, .. } = field.definition();
        match cost {
            Cost::Index => work(self),
            _ if self.withholds_content() => Ok(Value::Null),
            _ if self.is_from_derivative() && (*cost == Cost::Page || *field == Field::MainText) => {
                Ok(self.derived_fields()?.get_mut(field.name()).map(Value::take).unwrap_or_default())
            }
            _ => self.remembered(key, || work(self)),
        }
    }

    /// Takes a field's value from elsewhere, so that it need not be worked out.
    pub(crate) fn know(&self, field: &Field, value: Value) {
        let _ = self.remembered(&field.definition().key, || Ok(value));
    }
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(name: &str) -> Result<Field> {
        let name = name.trim();
        let built_in = BUILT_IN.iter().find(|field| field.name() == name).cloned().map(Ok);
        let call = || Some(parse_call(name)?.map(|definition| Field::Defined(Arc::new(definition))));
        built_in.or_else(call).unwrap_or_else(|| {
            let names = Field::names().join(", ");
            Err(Error::InvalidArgument(format!("there is no field {name:?}; the fields are {names}")))
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

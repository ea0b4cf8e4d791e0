//! The definition of a field: its name, type and cost, and the function that works out its value.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use warcstore_format::Result;
use warcstore_table::FieldType;

use crate::capture::Capture;

/// How much must be read or parsed to get a field. Filters run in this order, so that the cheapest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    Index,
    Record,
    Body,
    Page,
    Tree,
    /// The user's own code.
    Unknown,
}

type Work = Box<dyn Fn(&Capture) -> Result<Value> + Send + Sync>;

/// How a field is worked out.
pub struct Definition {
    pub(super) name: String,
    /// Identifies the field. For a built-in field this is its name; a user's field has a unique number added.
    pub(super) key: Arc<str>,
    pub(super) cost: Cost,
    pub(super) field_type: FieldType,
    pub(super) lineage: Vec<String>,
    pub(super) work: Work,
}

impl Definition {
    pub(super) fn new(
        name: &str,
        cost: Cost,
        field_type: FieldType,
        lineage: Vec<String>,
        work: impl Fn(&Capture) -> Result<Value> + Send + Sync + 'static,
    ) -> Definition {
        let work = Box::new(work);
        Definition { name: name.to_owned(), key: name.into(), cost, field_type, lineage, work }
    }
}

impl PartialEq for Definition {
    fn eq(&self, other: &Definition) -> bool {
        self.key == other.key
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

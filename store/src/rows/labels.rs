//! The labels that an operator gives to files.

use std::collections::BTreeMap;
use std::str::FromStr;

use warcstore_format::{Error, Result};

/// A file's labels, by their keys in lower case.
pub type Labels = BTreeMap<String, String>;

/// A key and a value, which parse from `KEY=VALUE`. An empty value takes the label off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    key: String,
    value: String,
}

impl Label {
    /// Sets or unsets this among a file's labels.
    pub fn apply_to(&self, labels: &mut Labels) {
        if self.value.is_empty() {
            labels.remove(&self.key);
        } else {
            labels.insert(self.key.clone(), self.value.clone());
        }
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Label> {
        let (key, value) = text.split_once('=').map_or(("", ""), |(key, value)| (key.trim(), value.trim()));
        if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            let help = "write KEY=VALUE, with letters, digits and hyphens in the key";
            return Err(Error::InvalidArgument(format!("{text:?} is not a label: {help}")));
        }
        Ok(Label { key: key.to_lowercase(), value: value.to_owned() })
    }
}

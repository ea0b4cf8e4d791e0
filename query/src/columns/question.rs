//! What a caller wants to know of some runs.

use std::ops::RangeInclusive;

use serde_json::Value;
use warcstore_format::Result;
use warcstore_rules::{Access, Gate};
use warcstore_store::{GroupHeader, KeyRange, Kind, Series};
use warcstore_text::Language;

use super::narrow::{Narrow, Needs};

/// What the columns say of a row. Of two verdicts on one row, the greater holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It is selected.
    Take,
    /// It is not.
    Drop,
    /// Only the store's rows can tell.
    Ask,
    /// It lies outside the question's time or in a hidden file, and so is no copy of any row that counts.
    Absent,
}

/// How the value of a field follows from one column.
#[derive(Clone, Copy)]
pub enum Facet {
    /// From the row's kind.
    Kind(fn(&Kind<'_>) -> Value),
    /// From its origin.
    Host,
    /// From its origin too.
    Domain,
    /// From its file.
    Filename,
    /// From its length.
    Length,
    /// The first so many characters of the time in ISO 8601, up to its day.
    Date(usize),
    /// From its text. Only a question with [`Question::texts`] can have this.
    Language,
}

/// What a text index says of a row.
#[derive(Clone, Copy)]
pub struct RowText {
    /// Whether its text is wanted.
    pub verdict: Verdict,
    /// The number of its text.
    pub number: u32,
    /// Its text's language.
    pub language: Language,
}

impl Facet {
    /// That of a field which captures and fetches have alike.
    pub fn of_address(name: &str) -> Option<Facet> {
        Some(match name {
            "host" => Facet::Host,
            "domain" => Facet::Domain,
            "year" => Facet::Date(4),
            "month" => Facet::Date(7),
            "day" => Facet::Date(10),
            _ => return None,
        })
    }
}

type Test = Box<dyn Fn(&Value) -> bool + Send + Sync>;
/// Gives the text of each row of a group, in the store with this number.
type Texts = Box<dyn Fn(usize, &GroupHeader) -> Vec<RowText> + Send + Sync>;
/// Adds the selected rows of one key within some Unix seconds to a batch.
type Ask = Box<dyn Fn(&str, RangeInclusive<i64>, &mut Narrow) -> Result<()> + Send + Sync>;

/// What is to be counted in some runs.
pub struct Question {
    /// The rows that it is about.
    pub series: Series,
    /// What is wanted of each.
    pub needs: Needs,
    /// The fields whose values are wanted.
    pub labels: Vec<Facet>,
    /// The keys that count.
    pub ranges: Vec<KeyRange>,
    /// The Unix seconds that count.
    pub seconds: RangeInclusive<i64>,
    /// The access rules to obey.
    pub gate: Option<Gate>,
    /// Decides about all the rows of one kind.
    pub judge: Box<dyn Fn(&Kind<'_>) -> Verdict + Send + Sync>,
    /// Tests that the values of some fields must pass.
    pub filters: Vec<(Facet, Test)>,
    /// Decides about rows by their texts. A row whose content the rules withhold is then never selected.
    pub texts: Option<Texts>,
    /// Whether the texts of the rows are wanted.
    pub lists_texts: bool,
    /// Reads the rows that the columns cannot decide about.
    pub ask: Ask,
    /// Whether a key is asked about as a whole, since its rows of different seconds depend on each other.
    pub asks_whole_keys: bool,
}

impl Question {
    /// A question that takes every row that it can.
    pub fn new(series: Series, needs: Needs, labels: Vec<Facet>) -> Question {
        Question {
            series,
            needs,
            labels,
            ranges: vec![KeyRange::with_prefix(&[])],
            seconds: i64::MIN..=i64::MAX,
            gate: None,
            judge: Box::new(|_| Verdict::Take),
            filters: Vec::new(),
            texts: None,
            lists_texts: false,
            ask: Box::new(|_, _, _| Ok(())),
            asks_whole_keys: false,
        }
    }

    /// The mildest restriction that keeps a row from being selected.
    pub(crate) fn least_restriction(&self) -> Access {
        if self.texts.is_some() { Access::Block } else { Access::Exclude }
    }

    pub(crate) fn needs_key_order(&self) -> bool {
        self.needs >= Needs::Urls || self.asks_whole_keys
    }
}

//! What a crawler tried and what came of it, by its logs and by the captures.

mod coverage;
mod fetch;
mod fields;
mod groups;
mod lines;
mod path;
mod repeats;
mod status;
mod stored;
mod traps;

pub use coverage::{SeedOutcome, SeedReport};
pub use fetch::Fetch;
pub use fields::FetchField;
pub use groups::FetchGroup;
pub use status::FetchOutcome;
pub use stored::{LinePlace, StoredLines};
pub use traps::{Trap, TrapFinder};

use std::ops::RangeInclusive;
use std::sync::Arc;

use warcstore_format::{Error, Result};

use crate::open::{RuledSource, Source, StoreSource};
use crate::select::{Filter, IndexConditions, Query, SurtRange};
use fetch::Reader;
use lines::{Lines, Order};
use repeats::without_repeats;

/// A selection of the lines of crawl logs. Every condition that is set must hold.
#[derive(Clone, Default)]
#[must_use]
pub struct FetchQuery {
    addresses: Query,
    statuses: Vec<RangeInclusive<i32>>,
    filters: Vec<(FetchField, Filter)>,
}

impl FetchQuery {
    /// The fetches of a query's URLs within its time range. It must have no other condition.
    pub fn new(addresses: Query) -> Result<FetchQuery> {
        if !addresses.is_by_address() {
            return Err(Error::InvalidArgument(
                "a crawl log is selected by URL and time, and not by what captures hold".into(),
            ));
        }
        addresses.check().map(|()| FetchQuery { addresses, ..FetchQuery::default() })
    }

    /// Keeps a status such as `200` or `-9998`, or a class such as `4xx`. Several are alternatives.
    pub fn status(mut self, list: &str) -> Result<FetchQuery> {
        for status in list.split(',') {
            let mut classes = IndexConditions::default();
            match status.trim().parse() {
                Ok(code) => self.statuses.push(code..=code),
                Err(_) => classes.add_statuses(status)?,
            }
            self.statuses.extend(
                classes.statuses.iter().map(|class| i32::from(*class.start())..=i32::from(*class.end())),
            );
        }
        Ok(self)
    }

    /// Keeps fetches for which an expression holds. It is written as for [`Query::filter`], with a [`FetchField`].
    pub fn filter(mut self, expression: &str) -> Result<FetchQuery> {
        let filter = Filter::parse(expression, |name| name.parse().map(FetchField::for_filters))?;
        let field: FetchField = filter.field.name().parse()?;
        if let Some(name) = filter.compared_text().filter(|_| field.name() == "outcome") {
            name.parse::<FetchOutcome>()?;
        }
        self.filters.push((field, filter));
        Ok(self)
    }

    fn admits(&self, fetch: &Fetch) -> Result<bool> {
        let has_status =
            |range: &RangeInclusive<i32>| fetch.status.is_some_and(|status| range.contains(&status));
        if !self.statuses.is_empty() && !self.statuses.iter().any(has_status) {
            return Ok(false);
        }
        self.filters
            .iter()
            .try_fold(true, |holds, (field, filter)| Ok(holds && filter.admits(&fetch.field(*field)?)))
    }
}

type Fetches = Box<dyn Iterator<Item = Result<Fetch>>>;

impl Source {
    /// The selected fetches, in order of URL key and time. A line that several logs have counts once.
    pub fn fetches(&self, query: &FetchQuery) -> Result<impl Iterator<Item = Result<Fetch>> + use<>> {
        self.selected_fetches(query, Order::ByKey)
    }

    /// How many fetches are selected.
    pub fn count_fetches(&self, query: &FetchQuery) -> Result<u64> {
        self.selected_fetches(query, Order::Any)?.try_fold(0, |count, fetch| fetch.map(|_| count + 1))
    }

    /// The newest of the selected fetches.
    pub fn last_fetch(&self, query: &FetchQuery) -> Result<Option<Fetch>> {
        latest(self.selected_fetches(query, Order::Any)?)
    }

    /// Whether it holds any line of a crawl log.
    pub fn has_crawl_log(&self) -> Result<bool> {
        self.stores()
            .iter()
            .try_fold(self.log_files().is_some(), |has, store| Ok(has || store.has_fetches()?))
    }

    fn selected_fetches(&self, query: &FetchQuery, order: Order) -> Result<Fetches> {
        let ((addresses, range), query) = (self.resolve(&query.addresses)?, query.clone());
        let fetches = self.fetches_within(&range, &addresses.conditions, order)?;
        let admitted = move |fetch: Fetch| Ok(query.admits(&fetch)?.then_some(fetch));
        Ok(Box::new(fetches.filter_map(move |fetch| fetch.and_then(&admitted).transpose())))
    }

    fn fetches_within(&self, range: &SurtRange, times: &IndexConditions, order: Order) -> Result<Fetches> {
        let catalog = (!self.stores().is_empty()).then(|| self.catalog(None)).transpose()?;
        let reader = Arc::new(Reader { catalog, gate: self.gate().map(|gate| gate.renewed()) });
        let lines = Lines { source: self, range, times }.read(order)?;
        let fetches = lines
            .filter_map(move |line| line.map(|line| Fetch::of(line.urlkey, &line.text, &reader)).transpose());
        Ok(Box::new(without_repeats(fetches)))
    }
}

fn latest(mut fetches: Fetches) -> Result<Option<Fetch>> {
    fetches.try_fold(None, |last: Option<Fetch>, fetch| {
        Ok(last.into_iter().chain([fetch?]).max_by_key(|fetch| fetch.time))
    })
}

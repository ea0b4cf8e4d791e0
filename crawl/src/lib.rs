//! What a crawler tried and what came of it, by its logs and by the captures.
//!
//! This crate is an internal part of `warcstore`, which is the one to depend on.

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

pub use coverage::{SeedOutcome, SeedReport, coverage};
pub use fetch::Fetch;
pub use fields::FetchField;
pub use groups::FetchGroup;
pub use status::FetchOutcome;
pub use stored::{LinePlace, StoredLines};
pub use traps::{Trap, TrapFinder};

use std::ops::RangeInclusive;
use std::sync::Arc;

use warcstore_format::{Error, Result};
use warcstore_query::parts::{Addresses, Filter, QueryParts, SourceParts, statuses_named};
use warcstore_query::{Query, RuledSource, Source, StoreSource};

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
        if !addresses.is_only_addresses() {
            return Err(Error::InvalidArgument(
                "a crawl log is selected by URL and time, and not by what captures hold".into(),
            ));
        }
        addresses.check().map(|()| FetchQuery { addresses, ..FetchQuery::default() })
    }

    /// Keeps a status such as `200` or `-9998`, or a class such as `4xx`. Several are alternatives.
    pub fn status(mut self, list: &str) -> Result<FetchQuery> {
        for status in list.split(',') {
            if let Ok(code) = status.trim().parse() {
                self.statuses.push(code..=code);
                continue;
            }
            for class in statuses_named(status)? {
                self.statuses.push(i32::from(*class.start())..=i32::from(*class.end()));
            }
        }
        Ok(self)
    }

    /// Keeps fetches for which an expression holds. It is written as for [`Query::filter`], with a [`FetchField`].
    pub fn filter(mut self, expression: &str) -> Result<FetchQuery> {
        let filter = Filter::parse(expression, |name| name.parse().map(FetchField::for_filters))?;
        let field: FetchField = filter.field.name().parse()?;
        if field.name() == "outcome"
            && let Some(name) = filter.compared_text()
        {
            name.parse::<FetchOutcome>()?;
        }
        self.filters.push((field, filter));
        Ok(self)
    }

    fn admits_status(&self, status: Option<i32>) -> bool {
        self.statuses.is_empty()
            || status.is_some_and(|status| self.statuses.iter().any(|range| range.contains(&status)))
    }

    fn admits(&self, fetch: &Fetch) -> Result<bool> {
        if !self.admits_status(fetch.status) {
            return Ok(false);
        }
        for (field, filter) in &self.filters {
            if !filter.admits(&fetch.field(*field)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The selected fetches of a source, in order of URL key and time. A line that several logs have counts once.
    pub fn run(&self, source: &Source) -> Result<impl Iterator<Item = Result<Fetch>> + Send + use<>> {
        self.selected(source, Order::ByKey)
    }

    /// The newest of the selected fetches.
    pub fn last(&self, source: &Source) -> Result<Option<Fetch>> {
        latest(self.selected(source, Order::Any)?)
    }

    fn selected(&self, source: &Source, order: Order) -> Result<Fetches> {
        let fetches = fetches_at(source, &source.addresses(&self.addresses)?, order)?;
        let query = self.clone();
        let admitted = move |fetch: Fetch| Ok(query.admits(&fetch)?.then_some(fetch));
        Ok(Box::new(fetches.filter_map(move |fetch| fetch.and_then(&admitted).transpose())))
    }
}

/// Whether a source holds any line of a crawl log.
pub fn has_crawl_log(source: &Source) -> Result<bool> {
    for store in source.stores() {
        if store.has_fetches()? {
            return Ok(true);
        }
    }
    Ok(source.log_files().is_some())
}

type Fetches = Box<dyn Iterator<Item = Result<Fetch>> + Send>;

fn fetches_at(source: &Source, addresses: &Addresses, order: Order) -> Result<Fetches> {
    let reader =
        Arc::new(Reader { captures: source.lookups()?, gate: source.gate().map(|gate| gate.renewed()) });
    let lines = Lines { source, addresses }.read(order)?;
    let fetches = lines
        .filter_map(move |line| line.map(|line| Fetch::of(line.urlkey, &line.text, &reader)).transpose());
    Ok(Box::new(without_repeats(fetches)))
}

fn latest(mut fetches: Fetches) -> Result<Option<Fetch>> {
    fetches.try_fold(None, |last: Option<Fetch>, fetch| {
        Ok(last.into_iter().chain([fetch?]).max_by_key(|fetch| fetch.time))
    })
}

//! What a query runs on.

use std::path::Path;
use std::sync::Arc;

use rayon::iter::{ParallelBridge, ParallelIterator};
use warcstore_format::Result;
use warcstore_store::Store;

use crate::catalog::Stores;
use crate::context::{Context, Warnings};
use crate::plan::Plan;
use crate::{Capture, Captures, Query, Warning};

/// A store, open for queries.
///
/// It shows the store as it was when it was opened, while other processes may go on writing. It is cheap
/// to clone, and can be shared between threads.
#[derive(Clone)]
pub struct Source {
    stores: Arc<Stores>,
    warnings: Warnings,
}

impl Source {
    /// Opens a store. This never creates or changes anything.
    pub fn open(path: impl AsRef<Path>) -> Result<Source> {
        Store::open(path.as_ref()).map(Source::of_store)
    }

    #[doc(hidden)]
    pub fn of_store(store: Store) -> Source {
        Source { stores: Arc::new(Stores(vec![store])), warnings: Warnings::default() }
    }

    /// Sends warnings to `handler`. With a handler, a query goes on past damage, and the fields that it
    /// spoils are null. Without one, damage is an [`Error::Damaged`](warcstore_format::Error::Damaged).
    #[must_use]
    pub fn on_warning(self, handler: impl Fn(&Warning) + Send + Sync + 'static) -> Source {
        Source { warnings: Warnings(Some(Arc::new(handler))), ..self }
    }

    /// The captures that a query selects, in order.
    pub fn query(&self, query: &Query) -> Result<Captures> {
        query.check()?;
        Captures::new(Plan::new(query, Context::new(self.stores.clone(), self.warnings.clone()))?)
    }

    /// The same captures in no particular order, for work on all cores.
    pub fn par_query(&self, query: &Query) -> Result<impl ParallelIterator<Item = Result<Capture>> + use<>> {
        Ok(self.query(query)?.par_bridge())
    }

    /// How many captures a query selects.
    pub fn count(&self, query: &Query) -> Result<u64> {
        self.query(query)?.try_fold(0, |count, capture| capture.map(|_| count + 1))
    }

    /// The first capture that a query selects.
    pub fn first(&self, query: &Query) -> Result<Option<Capture>> {
        self.query(&query.clone().limit(query.limit.unwrap_or(1).min(1)))?.next().transpose()
    }
}

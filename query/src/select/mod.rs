//! Choosing captures: a query, its plan, and the stages that run it. To add an option, see `options.rs`.

mod advice;
mod conditions;
mod filter;
mod listed;
mod options;
mod pattern;
mod plan;
mod preference;
mod query;
mod results;
mod stages;
mod subset;
mod summaries;
mod surt_range;

pub(crate) use advice::advice_on;
pub(crate) use conditions::IndexConditions;
pub(crate) use filter::Filter;
pub(crate) use listed::ListedKeys;
pub use options::{OptionValue, SelectionOption};
pub(crate) use plan::Plan;
pub use preference::{MAX_CANDIDATES, Spelling};
pub(crate) use preference::{SAME_CRAWL_SECONDS, preferred};
pub use query::{IntoPeriod, Partition, Query};
pub use results::Captures;
pub use subset::Subset;
pub(crate) use subset::{Members, is_of_format_2};
pub(crate) use summaries::BodySummariser;
pub use surt_range::Match;
pub(crate) use surt_range::{KEY_END, SurtRange};

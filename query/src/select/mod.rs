//! Choosing captures: a query, its plan, and the stages that run it. To add an option, see `options.rs`.

mod advice;
mod conditions;
mod distinct;
mod filter;
mod list_keys;
mod narrow;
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
pub use conditions::statuses_named;
pub use distinct::Distinct;
pub use filter::Filter;
pub(crate) use list_keys::ListKeys;
pub use options::{OptionValue, SelectionOption};
pub(crate) use plan::Plan;
pub use preference::{MAX_CANDIDATES, Spelling};
pub(crate) use preference::{SAME_CRAWL_SECONDS, preferred};
pub use query::{IntoPeriod, Partition, Query};
pub use results::{Captures, Explanation};
pub use subset::Subset;
pub(crate) use subset::{Members, is_of_format_2};
pub(crate) use summaries::BodySummariser;
pub use surt_range::Match;
pub use surt_range::{KEY_END, SurtRange};

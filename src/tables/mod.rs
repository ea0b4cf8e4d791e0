//! Everything that can be listed, as a [`Table`]. Each function takes the [`Fields`] that are wanted as its columns.
//!
//! ```no_run
//! use warcstore::{Fields, Format, Query, Source, tables};
//!
//! let source = Source::open("my-store")?;
//! let domains = Fields::named(["target_domain"]);
//! let table = tables::link_groups(&source, &Query::url("*.example.com"), None, &domains, Some(20), &Fields::default())?;
//! table.save(Format::Csv, "domains.csv", false)?;
//! # Ok::<(), warcstore::Error>(())
//! ```
//!
//! [`Table`]: crate::Table
//! [`Fields`]: crate::Fields

mod captures;
mod counts;
mod crawls;
mod links;
mod upkeep;

pub use captures::{capture_columns, capture_fields, captures, differences, hit_columns, hits, image_hits};
pub use counts::{stats_columns, terms};
pub use crawls::{fetch_groups, fetches, seeds, traps};
pub use links::{link_groups, links};
pub use upkeep::{files, problem_json, removals, rule_changes, rules, subsets};

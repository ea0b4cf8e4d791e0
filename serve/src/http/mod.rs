//! The layer between axum, which is async, and our handlers, which block while they read a store.

mod connections;
mod deadline;
mod inline;
pub(crate) mod limits;
mod range;
mod reply;
mod request;
mod visit;
mod workers;

pub(crate) use connections::serve_connections;
pub(crate) use deadline::Deadline;
pub(crate) use inline::InlineLookups;
pub(crate) use range::parse_range;
pub(crate) use reply::{HttpError, HttpResult, Reply, Sink};
pub(crate) use request::{Destination, Request, decoded, form_decoded, form_encoded, period_of, url_in};
pub(crate) use visit::{Facts, Notes, Peer, Visitor};
pub(crate) use workers::{Log, Workers};

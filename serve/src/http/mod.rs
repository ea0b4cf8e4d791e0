//! The layer between axum, which is async, and our handlers, which block while they read a store.

mod attempt;
mod capacity;
mod connections;
mod inline;
pub(crate) mod limits;
mod output;
mod pass;
mod range;
mod reply;
mod request;
mod visit;
mod workers;

pub(crate) use attempt::Attempt;
pub(crate) use connections::serve_connections;
pub(crate) use inline::InlineLookups;
pub(crate) use pass::{Pass, Signer, random_bytes};
pub(crate) use range::{entity_tag, parse_range};
pub(crate) use reply::{HttpError, HttpResult, Reply, Sink};
pub(crate) use request::{
    Destination, Request, decoded, form_decoded, form_encoded, is_browser, period_of, url_in,
};
pub(crate) use visit::{Facts, Notes, Peer, Visitor};
pub(crate) use workers::{Log, Workers};

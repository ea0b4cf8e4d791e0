//! Who has made a request, and what is noted about it while it is answered.

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use warcstore_format::Timestamp;

use super::pass::Signer;

/// The address at the other end of a connection.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub IpAddr);

#[derive(Clone, Default)]
pub(crate) struct Visitor {
    pub user: Option<Arc<str>>,
    /// Whether it has a name or the server's token.
    pub is_signed_in: bool,
    /// Whether it has signed in by the form, and so can sign out.
    pub has_session: bool,
    /// Whether the path began with a pass, which gives access to one URL only.
    pub has_pass: bool,
    /// What signs the paths that a replayed page embeds, if the visitor would get less without credentials.
    pub signer: Option<Signer>,
}

/// What the audit log and the metrics say of a request, beyond its status and size.
#[derive(Default)]
pub(crate) struct Facts {
    pub route: Option<&'static str>,
    pub user: Option<Arc<str>>,
    pub collection: Option<String>,
    pub url: Option<String>,
    pub time: Option<Timestamp>,
    pub rule: Option<String>,
    pub file: Option<String>,
}

pub(crate) type Notes = Arc<Mutex<Facts>>;

//! Keeping account of requests: the audit log and the metrics.

mod audit;
mod metrics;

pub(crate) use audit::AuditLog;
pub(crate) use metrics::Metrics;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::http::Method;
use axum::response::Response;
use futures_util::TryStreamExt;
use warcstore_format::Timestamp;

use crate::http::Notes;

/// The route of a request that reached none, as when it was refused at the door.
const NO_ROUTE: &str = "none";
/// As in nginx, the status of a request whose client left before any answer.
const ABANDONED: u16 = 499;

pub(crate) struct Monitor {
    pub metrics: Metrics,
    pub log: Option<AuditLog>,
}

/// A request that is being answered. It is accounted for when it is dropped, however it ends.
pub(crate) struct Account {
    monitor: Arc<Monitor>,
    pub notes: Notes,
    address: IpAddr,
    method: Method,
    time: Timestamp,
    started: Instant,
    status: u16,
    bytes: u64,
}

impl Account {
    pub fn open(monitor: &Arc<Monitor>, address: IpAddr, method: &Method) -> Account {
        let monitor = Arc::clone(monitor);
        let method = method.clone();
        let time = Timestamp::now();
        let started = Instant::now();
        Account {
            monitor,
            notes: Notes::default(),
            address,
            method,
            time,
            started,
            status: ABANDONED,
            bytes: 0,
        }
    }

    /// Stays open for as long as the response's body is being sent.
    pub fn follow(mut self, response: Response) -> Response {
        self.status = response.status().as_u16();
        if let Some(size) = response.body().size_hint().exact() {
            self.count(if self.method == Method::HEAD { 0 } else { size });
            return response;
        }
        response.map(|body| {
            Body::from_stream(body.into_data_stream().inspect_ok(move |part| self.count(part.len() as u64)))
        })
    }

    fn count(&mut self, bytes: u64) {
        self.bytes += bytes;
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let (facts, Monitor { metrics, log }) = (self.notes.lock(), &*self.monitor);
        metrics.count(facts.route.unwrap_or(NO_ROUTE), self.status, self.bytes, self.started.elapsed());
        if log.as_ref().is_some_and(|log| !log.write(self, &facts)) {
            metrics.lost_log_lines.inc();
        }
    }
}

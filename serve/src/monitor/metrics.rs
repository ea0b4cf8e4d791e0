//! Counts for Prometheus. No label comes from a request, so their number is bounded.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::http::Reply;

type Route = [(&'static str, &'static str); 1];

#[derive(Clone, Debug, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct Outcome {
    route: &'static str,
    status: u16,
}

pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<Outcome, Counter>,
    bytes: Family<Route, Counter>,
    seconds: Family<Route, Histogram>,
    pub lost_log_lines: Counter,
    pub rules: Gauge,
    pub healthy: Gauge,
}

impl Metrics {
    /// Each of the routes starts at 0, so that its first request shows as a rise.
    pub fn new(routes: impl Iterator<Item = &'static str>) -> Metrics {
        let mut metrics = Metrics {
            registry: Registry::with_prefix("warcstore"),
            requests: Family::default(),
            bytes: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
            lost_log_lines: Counter::default(),
            rules: Gauge::default(),
            healthy: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "Requests that have ended", metrics.requests.clone());
        registry.register("response_bytes", "Bytes of response bodies", metrics.bytes.clone());
        registry.register("request_seconds", "Time to the end of a response", metrics.seconds.clone());
        registry.register(
            "lost_log_lines",
            "Requests that the audit log lacks",
            metrics.lost_log_lines.clone(),
        );
        registry.register("rules", "Access rules, summed over the collections", metrics.rules.clone());
        registry.register("healthy", "1 if /-/health answers 200", metrics.healthy.clone());
        routes.for_each(|route| drop(metrics.requests.get_or_create(&Outcome { route, status: 200 })));
        metrics
    }

    pub(super) fn count(&self, route: &'static str, status: u16, bytes: u64, duration: Duration) {
        self.requests.get_or_create(&Outcome { route, status }).inc();
        self.bytes.get_or_create(&[("route", route)]).inc_by(bytes);
        self.seconds.get_or_create(&[("route", route)]).observe(duration.as_secs_f64());
    }

    pub fn reply(&self) -> Reply {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        Reply::text("application/openmetrics-text; version=1.0.0; charset=utf-8", text)
    }
}

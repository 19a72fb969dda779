//! Prometheus metrics: the listener's own, and whatever a site adds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

#[derive(Clone)]
pub struct Metrics {
    registry: Arc<Mutex<Registry>>,
    responses: Family<[(&'static str, u16); 1], Counter>,
    pub(crate) calls: Gauge,
    pub(crate) connections: Gauge,
}

impl Metrics {
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    pub(crate) fn new() -> Self {
        let metrics = Self {
            registry: Arc::new(Mutex::new(Registry::with_prefix("kakehi"))),
            responses: Family::default(),
            calls: Gauge::default(),
            connections: Gauge::default(),
        };
        metrics.register("http_responses", "Answers by status", &metrics.responses);
        metrics.register("http_calls_in_flight", "Calls in flight", &metrics.calls);
        metrics.register("http_connections", "Open connections", &metrics.connections);
        metrics
    }

    /// Adds `kakehi_NAME`.
    pub fn register(&self, name: &str, help: &str, metric: &(impl Metric + Clone)) {
        self.registry().register(name, help, metric.clone());
    }

    /// The text of `/metrics`, down to its closing `# EOF`.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry());
        text
    }

    pub(crate) fn answered(&self, status: StatusCode) {
        let labels = [("status", status.as_u16())];
        self.responses.get_or_create(&labels).inc();
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts in a gauge for as long as it lives.
pub(crate) struct Counted(Gauge);

impl Counted {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }

    /// The count, this one included.
    pub fn total(&self) -> usize {
        usize::try_from(self.0.get()).unwrap_or(0)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

//! What the manager tells Prometheus and the kubelet about itself.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::problem::Nature;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    reconciles: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    leader: Gauge,
    is_syncing: AtomicBool,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("capone");
        let reconciles = Family::<Labels, Counter>::default();
        let durations = Family::<Labels, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.01, 3.0, 10))
        });
        let leader = Gauge::default();
        registry.register(
            "reconciles",
            "Reconciliations by result",
            reconciles.clone(),
        );
        registry.register("reconcile_seconds", "How long they took", durations.clone());
        registry.register(
            "leader",
            "Whether this manager does the work",
            leader.clone(),
        );
        Self {
            registry,
            reconciles,
            durations,
            leader,
            is_syncing: AtomicBool::new(false),
        }
    }

    pub fn record(&self, kind: &str, problem: Option<Nature>, time: Duration) {
        let result = match problem {
            None => "success",
            Some(Nature::Waiting | Nature::InProgress | Nature::Polled) => "waiting",
            Some(Nature::Failed | Nature::Unknown) => "error",
        };
        let mut labels = vec![("kind", kind.to_owned())];
        self.durations
            .get_or_create(&labels)
            .observe(time.as_secs_f64());
        labels.push(("result", result.to_owned()));
        self.reconciles.get_or_create(&labels).inc();
    }

    pub fn set_leader(&self) {
        self.leader.set(1);
    }

    pub fn set_syncing(&self, is_syncing: bool) {
        self.is_syncing.store(is_syncing, Ordering::Relaxed);
    }

    /// Whether it leads, and has yet to read every kind once.
    pub fn is_syncing(&self) -> bool {
        self.is_syncing.load(Ordering::Relaxed)
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry)
            .map(|()| text)
            .unwrap_or_default()
    }
}

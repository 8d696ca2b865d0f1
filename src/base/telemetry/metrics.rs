//! The process's Prometheus metrics. Labels come from fixed sets, such as route patterns, and never from a request.

use std::sync::LazyLock;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    pub requests: Family<Labels<2>, Counter>,
    pub(super) request_seconds: Family<Labels<1>, Histogram>,
    pub turns: Family<Labels<2>, Counter>,
    pub(crate) charged_micros: Counter,
    pub(crate) runs_in_flight: Gauge,
    pub(crate) recovered_runs: Counter,
    pub shed: Counter,
    pub(crate) memory_held_bytes: Gauge,
    pub(crate) webhook_attempts: Family<Labels<1>, Counter>,
    /// A job's label is `name`, since Prometheus gives every series a `job` of its own.
    pub(crate) job_rounds: Family<Labels<2>, Counter>,
    pub(crate) job_last_success_seconds: Family<Labels<1>, Gauge>,
    registry: Mutex<Registry>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("portico");
        let all = &mut registry;
        let seconds: Family<_, _> = Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
        Self {
            requests: add(all, "http_requests", "Requests answered", Family::default()),
            request_seconds: add(all, "http_request_seconds", "Time to the response's head", seconds),
            turns: add(all, "turns", "Turns that finished or paused", Family::default()),
            charged_micros: add(all, "charged_micros", "What those turns were charged", Counter::default()),
            runs_in_flight: add(all, "runs_in_flight", "Turns that this process is running", Gauge::default()),
            recovered_runs: add(all, "recovered_runs", "Runs resumed after a crash or a handover", Counter::default()),
            shed: add(all, "shed", "Requests refused for overload", Counter::default()),
            memory_held_bytes: add(all, "memory_held_bytes", "Of the memory budget", Gauge::default()),
            webhook_attempts: add(all, "webhook_attempts", "Attempts, by the status they left", Family::default()),
            job_rounds: add(all, "job_rounds", "Rounds of background jobs, by outcome", Family::default()),
            job_last_success_seconds: add(all, "job_last_success_seconds", "Unix time", Family::default()),
            registry: Mutex::new(registry),
        }
    }

    /// A gauge that is 1 while a service that this process uses answers.
    pub(crate) fn presence(&self, name: &str, help: &str) -> Gauge {
        let gauge: Gauge = add(&mut self.registry.lock(), name, help, Gauge::default());
        gauge.set(1);
        gauge
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry.lock()).expect("a String takes any write");
        text
    }
}

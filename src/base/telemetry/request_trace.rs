//! One request, over HTTP or gRPC: its id, its span, its line in the log and its count.

use std::time::Instant;

use opentelemetry::context::{FutureExt, WithContext};
use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use tracing::Instrument;
use tracing::field::{Empty, display};
use tracing::instrument::Instrumented;
use uuid::Uuid;

use super::metrics::METRICS;
use super::traces;

/// Ours. A caller's `X-Request-Id` is its own text, and names a task.
pub(crate) const ID_HEADER: &str = "request-id";

pub(crate) struct RequestTrace {
    pub(crate) id: Uuid,
    started: Instant,
    log: tracing::Span,
    trace: Context,
}

impl RequestTrace {
    pub(crate) fn begin<'a>(header: impl Fn(&'static str) -> Option<&'a str>) -> Self {
        let given = traces::HEADERS.into_iter().filter_map(|name| Some((name.to_owned(), header(name)?.to_owned())));
        let id = Uuid::now_v7();
        Self {
            id,
            started: Instant::now(),
            // At this level, so that every filter which lets a line through keeps its ids.
            log: tracing::error_span!("request", request_id = %id, org_id = Empty, task_id = Empty),
            trace: traces::begin_under(&given.collect(), "request", SpanKind::Server),
        }
    }

    pub(crate) fn run<F: Future>(&self, work: F) -> WithContext<Instrumented<F>> {
        work.instrument(self.log.clone()).with_context(self.trace.clone())
    }

    pub(crate) fn end(self, method: &str, route: String, status: u16) {
        let elapsed = self.started.elapsed();
        let _log = self.log.enter();
        let _trace = self.trace.clone().attach();
        let ms = elapsed.as_micros() as f64 / 1000.0;
        // Probes and the console's polling would drown the rest.
        if method == "GET" && status < 400 {
            tracing::debug!(target: "portico::requests", method, route, status, ms, "answered");
        } else {
            tracing::info!(target: "portico::requests", method, route, status, ms, "answered");
        }
        let span = self.trace.span();
        if span.is_recording() {
            span.update_name(format!("{method} {route}"));
            span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status)));
            traces::note("http.route", &route);
            traces::note("request_id", self.id);
            if status >= 500 {
                traces::note_failure("");
            }
        }
        METRICS.requests.get_or_create(&[("route", route.clone()), ("status", status.to_string())]).inc();
        METRICS.request_seconds.get_or_create(&[("route", route)]).observe(elapsed.as_secs_f64());
    }
}

pub(crate) fn note_org(org_id: impl Into<Uuid>) {
    note("org_id", org_id.into());
}

pub(crate) fn note_task(task_id: impl Into<Uuid>) {
    note("task_id", task_id.into());
}

/// Only a request's span takes these. A run that delegates keeps its own.
fn note(field: &'static str, id: Uuid) {
    let log = tracing::Span::current();
    if log.metadata().is_none_or(|span| span.name() == "request") {
        log.record(field, display(id));
        traces::note(field, id);
    }
}

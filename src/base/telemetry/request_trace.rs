//! One request, over HTTP or gRPC: its id, its span, its line in the log and its count.

use std::time::Instant;

use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry::{Context, KeyValue, StringValue, Value};
use tracing::Instrument;
use tracing::field::{Empty, display};
use uuid::Uuid;

use super::metrics::METRICS;
use super::traces;

/// Ours. A caller's `X-Request-Id` is its own text, and names a task.
pub(crate) const ID_HEADER: &str = "request-id";

/// More of a caller's id than this is left out of logs and the record.
const MAX_CLIENT_ID_CHARS: usize = 256;
const STANDARD_METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"];

tokio::task_local! {
    static IDS: RequestIds;
}

/// What a request can be looked up by.
#[derive(Clone, Default)]
pub(crate) struct RequestIds {
    pub(crate) ours: Option<Uuid>,
    /// Its `X-Request-Id`.
    pub(crate) client: Option<String>,
}

impl RequestIds {
    /// Outside a request, as when a run delegates, there are none.
    pub(crate) fn current() -> Self {
        IDS.try_with(Self::clone).unwrap_or_default()
    }
}

/// An `X-Request-Id` as it is kept.
pub(crate) fn client_id(header: &[u8]) -> String {
    String::from_utf8_lossy(header.trim_ascii()).chars().take(MAX_CLIENT_ID_CHARS).collect()
}

pub(crate) struct RequestTrace {
    pub(crate) id: Uuid,
    client_id: Option<String>,
    started: Instant,
    log: tracing::Span,
    trace: Context,
}

impl RequestTrace {
    pub(crate) fn begin<'a>(path: &str, header: impl Fn(&'static str) -> Option<&'a [u8]>) -> Self {
        let text = |name| str::from_utf8(header(name)?).ok().map(String::from);
        let given = traces::HEADERS.into_iter().filter_map(|name| Some((name.to_owned(), text(name)?)));
        let id = Uuid::now_v7();
        let client_id = header("x-request-id").map(client_id).filter(|id| !id.is_empty());
        let trace = traces::begin_under(&given.collect(), "request", SpanKind::Server);
        let span = trace.span();
        if span.is_recording() {
            span.set_attributes([KeyValue::new("url.scheme", "http"), KeyValue::new("url.path", path.to_owned())]);
            if let Some(user_agent) = text("user-agent") {
                span.set_attribute(KeyValue::new("user_agent.original", user_agent));
            }
            if let Some(client_id) = &client_id {
                let values = Value::Array(vec![StringValue::from(client_id.clone())].into());
                span.set_attribute(KeyValue::new("http.request.header.x-request-id", values));
                span.set_attribute(KeyValue::new("client_request_id", client_id.clone()));
            }
        }
        // At this level, so that every filter which lets a line through keeps its ids.
        let log = tracing::error_span!(
            "request",
            request_id = %id,
            client_request_id = client_id,
            org_id = Empty,
            agent = Empty,
            task_id = Empty,
        );
        Self { id, client_id, started: Instant::now(), log, trace }
    }

    pub(crate) fn run<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let ids = RequestIds { ours: Some(self.id), client: self.client_id.clone() };
        IDS.scope(ids, work).instrument(self.log.clone()).with_context(self.trace.clone())
    }

    pub(crate) fn end(self, method: &str, route: String, status: u16) {
        let elapsed = self.started.elapsed();
        let _log = self.log.enter();
        let ms = elapsed.as_micros() as f64 / 1000.0;
        // Probes and the console's polling would drown the rest.
        if method == "GET" && status < 400 {
            tracing::debug!(target: "portico::requests", method, route, status, ms, "answered");
        } else {
            tracing::info!(target: "portico::requests", method, route, status, ms, "answered");
        }
        traces::describe(&self.trace, || {
            let method = if STANDARD_METHODS.contains(&method) { method } else { "_OTHER" };
            let mut attributes = vec![
                KeyValue::new("http.request.method", method.to_owned()),
                KeyValue::new("http.response.status_code", i64::from(status)),
                KeyValue::new("request_id", self.id.to_string()),
            ];
            if !route.is_empty() {
                attributes.push(KeyValue::new("http.route", route.clone()));
            }
            (format!("{} {route}", method.replace("_OTHER", "HTTP")).trim_end().to_owned(), attributes)
        });
        if status >= 500 {
            traces::note_failure(&self.trace, &status.to_string());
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

pub(crate) fn note_agent(slug: &str) {
    note("agent", slug);
}

/// Only a request's span takes these. A run that delegates keeps its own.
fn note(field: &'static str, id: impl std::fmt::Display) {
    let log = tracing::Span::current();
    if log.metadata().is_none_or(|span| span.name() == "request") {
        log.record(field, display(&id));
        traces::note(field, id);
    }
}

//! OpenTelemetry traces. Without a collector nothing is recorded, but a caller's `traceparent` is still passed on.

use std::collections::HashMap;

use anyhow::Context as _;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use reqwest::header::HeaderMap;

/// The W3C headers that place work in a trace. Empty outside any.
pub(crate) type Carrier = HashMap<String, String>;

pub(crate) const HEADERS: [&str; 2] = ["traceparent", "tracestate"];

/// Sends spans by OTLP over HTTP. Dropping it sends the last ones.
pub(crate) struct Export(SdkTracerProvider);

impl Export {
    /// Without `endpoint`, OpenTelemetry's own variables can name the collector.
    pub(crate) fn start(endpoint: Option<&str>) -> anyhow::Result<Option<Self>> {
        let is_set = |name| std::env::var(name).is_ok_and(|value| !value.is_empty());
        let exporter = SpanExporter::builder().with_http();
        let exporter = match endpoint {
            Some(endpoint) => exporter.with_endpoint(format!("{endpoint}/v1/traces")),
            None if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") => exporter,
            None => return Ok(None),
        };
        let resource = Resource::builder();
        let resource = if is_set("OTEL_SERVICE_NAME") { resource } else { resource.with_service_name("portico") };
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter.build().context("cannot export traces (PORTICO_OTLP_ENDPOINT)")?)
            .with_resource(resource.build())
            .build();
        global::set_tracer_provider(provider.clone());
        Ok(Some(Self(provider)))
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.0.shutdown().ok();
    }
}

/// The span ends when the last copy of its context is dropped.
fn begin(parent: &Context, name: &'static str, kind: SpanKind) -> Context {
    let tracer = global::tracer("portico");
    parent.with_span(tracer.span_builder(name).with_kind(kind).start_with_context(&tracer, parent))
}

/// A span in the trace that `carrier` names, or the first of a new one.
pub(crate) fn begin_under(carrier: &Carrier, name: &'static str, kind: SpanKind) -> Context {
    begin(&TraceContextPropagator::new().extract_with_context(&Context::new(), carrier), name, kind)
}

/// A span for a call to another service.
pub(crate) fn begin_call(operation: &'static str) -> Context {
    begin(&Context::current(), operation, SpanKind::Client)
}

/// Gives a span its name and attributes. They are made only if it is recorded.
pub(crate) fn describe(context: &Context, description: impl FnOnce() -> (String, Vec<KeyValue>)) {
    let span = context.span();
    if span.is_recording() {
        let (name, attributes) = description();
        span.update_name(name);
        span.set_attributes(attributes);
    }
}

pub(crate) fn carrier() -> Carrier {
    let mut carrier = Carrier::new();
    TraceContextPropagator::new().inject(&mut carrier);
    carrier.retain(|_, value| !value.is_empty());
    carrier
}

pub(crate) fn headers() -> HeaderMap {
    HeaderMap::try_from(&carrier()).unwrap_or_default()
}

pub(crate) fn note(key: &'static str, value: impl ToString) {
    Context::map_current(|context| {
        if context.span().is_recording() {
            context.span().set_attribute(KeyValue::new(key, value.to_string()));
        }
    });
}

/// `kind` is one of a few fixed names, and never a message, which could quote what was said.
pub(crate) fn note_failure(context: &Context, kind: &str) {
    let span = context.span();
    if span.is_recording() {
        span.set_attribute(KeyValue::new("error.type", kind.to_owned()));
        span.set_status(Status::error(kind.to_owned()));
    }
}

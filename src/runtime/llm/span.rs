//! A request to a model as a span, by OpenTelemetry's conventions for generative AI. It holds nothing that was said.

use opentelemetry::{Context, KeyValue, StringValue, Value};
use sea_orm::ActiveEnum;

use super::attempt::AttemptError;
use super::model::Model;
use super::reply::{Reply, StopReason};
use super::request::Request;
use crate::base::telemetry::traces;

pub(super) fn end(span: Context, model: &Model, request: &Request, reply: &Reply, error: Option<&AttemptError>) {
    traces::describe(&span, || (format!("chat {}", model.name), attributes(model, request, reply)));
    let kind = match error {
        None => return,
        Some(AttemptError::Transport(_)) => "transport",
        Some(AttemptError::Refused(_)) => "refused",
        Some(AttemptError::Unfinished { .. }) => "unfinished",
        Some(AttemptError::Filtered) => "content_filter",
        Some(AttemptError::Unreadable { .. }) => "unreadable",
    };
    traces::note_failure(&span, kind);
}

fn attributes(model: &Model, request: &Request, reply: &Reply) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("gen_ai.operation.name", "chat"),
        KeyValue::new("gen_ai.provider.name", model.endpoint.provider.kind.to_value()),
        KeyValue::new("gen_ai.request.model", model.name.clone()),
        KeyValue::new("gen_ai.request.max_tokens", request.output_cap),
    ];
    if let Some((host, port)) = model.endpoint.address() {
        attributes
            .extend([KeyValue::new("server.address", host.to_owned()), KeyValue::new("server.port", i64::from(port))]);
    }
    if let Some(tokens) = reply.tokens.input {
        attributes.push(KeyValue::new("gen_ai.usage.input_tokens", tokens));
    }
    if let Some(tokens) = reply.tokens.output {
        attributes.push(KeyValue::new("gen_ai.usage.output_tokens", tokens));
    }
    if let Some(stop) = &reply.stop {
        let reason = match stop {
            StopReason::Natural if reply.calls.is_empty() => "stop",
            StopReason::Natural => "tool_call",
            StopReason::OutputLimit | StopReason::ContextFull => "length",
            StopReason::Filtered => "content_filter",
            StopReason::Other(_) => "error",
        };
        let reasons = Value::Array(vec![StringValue::from(reason)].into());
        attributes.push(KeyValue::new("gen_ai.response.finish_reasons", reasons));
    }
    attributes
}

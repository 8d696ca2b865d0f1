//! The three model APIs. Each writes a [`Request`] and reads its stream into a [`Reply`].

mod chat;
mod chat_stream;
mod messages;
mod responses;

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::message::{ChatMessage, Content};
use super::reply::Reply;
use super::request::Request;
use crate::base::json::items;
use crate::features::connectors::arguments::Arguments;
use crate::runtime::mcp::ToolResult;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    /// OpenAI's chat completions, which most other servers copy.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Api {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat completions",
            Self::Responses => "the Responses API",
            Self::Messages => "the Messages API",
        }
    }

    pub(crate) fn body(self, request: &Request) -> Value {
        match self {
            Self::Chat => chat::body(request),
            Self::Responses => responses::body(request),
            Self::Messages => messages::body(request),
        }
    }

    pub(crate) fn reader(self) -> Box<dyn Reader> {
        match self {
            Self::Chat => Box::<chat_stream::Stream>::default(),
            Self::Responses => Box::<responses::Stream>::default(),
            Self::Messages => Box::<messages::Stream>::default(),
        }
    }
}

/// Reads the events of one stream, in order.
pub(crate) trait Reader: Send {
    /// Adds an event to the reply. Gives whether it was the stream's last.
    fn read(&mut self, event: &Value, reply: &mut Reply) -> bool;

    /// Adds what could only be known at the end.
    fn finish(&mut self, reply: &mut Reply);
}

/// The error that an event of any of the APIs reports in place of an answer.
pub(super) fn error_in(event: &Value) -> Option<&Value> {
    let candidates =
        [&event["error"], &event["response"]["error"], &event["choices"][0]["error"], &event["x_groq"]["error"]];
    let nested = candidates.into_iter().find(|error| error.is_object() || !text(error).is_empty());
    let is_error = event["type"] == "error" || event["object"] == "error";
    if nested.is_none() && is_error { Some(event) } else { nested }
}

/// Some servers give a call's arguments as an object, whose long numbers have been rounded in `event`. This puts their
/// text from `data` in its place.
pub(super) fn keep_arguments_as_text(event: &mut Value, data: &str) {
    fn field<'a>(object: &'a str, name: &str) -> Option<&'a str> {
        serde_json::from_str::<HashMap<String, &RawValue>>(object).ok()?.remove(name).map(RawValue::get)
    }
    fn elements(array: Option<&str>) -> Vec<&str> {
        let elements: Vec<&RawValue> = array.and_then(|array| serde_json::from_str(array).ok()).unwrap_or_default();
        elements.into_iter().map(RawValue::get).collect()
    }

    if event["content_block"]["type"] == "tool_use" && event["content_block"]["input"].is_object() {
        event["content_block"]["input"] = field(data, "content_block").and_then(|block| field(block, "input")).into();
    }
    let has_object = |call: &Value| call["function"]["arguments"].is_object();
    if !items(&event["choices"][0]["delta"]["tool_calls"]).iter().any(has_object) {
        return;
    }
    let delta = elements(field(data, "choices")).first().and_then(|choice| field(choice, "delta"));
    let written = elements(delta.and_then(|delta| field(delta, "tool_calls")));
    let calls = event["choices"][0]["delta"]["tool_calls"].as_array_mut().into_iter().flatten();
    for (call, written) in calls.zip(written).filter(|(call, _)| has_object(call)) {
        call["function"]["arguments"] = field(written, "function").and_then(|one| field(one, "arguments")).into();
    }
}

/// A string field, or nothing.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds to a string field, in place, since a copy for each token would take quadratic time.
fn append(fields: &mut Map<String, Value>, name: &str, piece: &str) {
    match fields.get_mut(name) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => {
            fields.insert(name.to_owned(), piece.into());
        }
    }
}

fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// OpenAI's APIs have no flag for a failed call.
fn result_text(result: &ToolResult) -> String {
    format!("{}{}", if result.failed { "Error: " } else { "" }, result.text)
}

/// A step's calls as they were planned: id, name and arguments. An id that was missing or repeated has been replaced.
fn planned_calls(message: &ChatMessage) -> impl Iterator<Item = (&str, &str, &Arguments)> {
    message.content.iter().filter_map(|content| match content {
        Content::ToolCall { id, name, arguments } => Some((id.as_str(), name.as_str(), arguments)),
        _ => None,
    })
}

//! Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Reader, append, planned_calls, text};
use crate::model::agent::spec::ReasoningEffort;
use crate::runtime::llm::message::{ChatMessage, Content, PDF};
use crate::runtime::llm::quirks::Quirk;
use crate::runtime::llm::reply::{Reasoning, Reply, ReportedTokens, RequestedCall, StopReason};
use crate::runtime::llm::request::Request;
use crate::runtime::mcp::{Tool, ToolResult};

pub(crate) fn body(request: &Request) -> Value {
    let mut body = json!({"model": request.model, "stream": true, "max_tokens": request.output_cap});
    body["messages"] = request.messages.iter().map(|message| write_message(message)).collect();
    if !request.system.is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system}]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if let Some(temperature) = request.sampling.temperature {
        body["temperature"] = json!(temperature);
    }
    match request.sampling.reasoning_effort {
        Some(ReasoningEffort::None) => body["thinking"] = json!({"type": "disabled"}),
        Some(ReasoningEffort::Minimal) => body["output_config"] = json!({"effort": ReasoningEffort::Low}),
        Some(effort) => body["output_config"] = json!({"effort": effort}),
        None => {}
    }
    if !request.has(Quirk::NoCacheControl) {
        mark_for_caching(&mut body, request);
    }
    body
}

/// A mark caches everything up to it: tools, then system, then messages. Writing to the cache costs extra, so a lone
/// first message, which may never be sent again, is left out.
fn mark_for_caching(body: &mut Value, request: &Request) {
    let mut lists = vec![if request.system.is_empty() { "/tools".to_owned() } else { "/system".to_owned() }];
    if request.messages.len() > 1 {
        lists.push(format!("/messages/{}/content", request.messages.len() - 1));
    }
    for list in lists {
        if let Some(last) = body.pointer_mut(&list).and_then(Value::as_array_mut).and_then(|list| list.last_mut()) {
            last["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

fn tool(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema})
}

fn write_message(message: &ChatMessage) -> Value {
    let content = match &message.reasoning {
        Some(Reasoning::Messages(blocks)) => own_blocks(message, blocks),
        _ => message.content.iter().map(block).collect(),
    };
    json!({"role": message.speaker, "content": content})
}

/// The step's content blocks as the model gave them, with each call's id and arguments as the transcript has them.
fn own_blocks(message: &ChatMessage, blocks: &[Value]) -> Vec<Value> {
    let mut blocks = blocks.to_vec();
    let calls = blocks.iter_mut().filter(|block| block["type"] == "tool_use");
    for (block, (id, _, arguments)) in calls.zip(planned_calls(message)) {
        block["id"] = json!(id);
        block["input"] = arguments.to_map().into();
    }
    blocks
}

fn block(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::ImageLink(url) => json!({"type": "image", "source": {"type": "url", "url": url}}),
        Content::Media { media_type, base64, .. } => media(media_type, base64),
        Content::ToolCall { id, name, arguments } => {
            json!({"type": "tool_use", "id": id, "name": name, "input": arguments.to_map()})
        }
        Content::ToolResult { id, result } => {
            json!({"type": "tool_result", "tool_use_id": id, "content": result_content(result), "is_error": result.failed})
        }
    }
}

fn result_content(result: &ToolResult) -> Value {
    if result.images.is_empty() {
        return json!(result.text);
    }
    let mut blocks = Vec::new();
    if !result.text.trim().is_empty() {
        blocks.push(json!({"type": "text", "text": result.text}));
    }
    blocks.extend(result.images.iter().map(|image| media(&image.media_type, &image.base64)));
    blocks.into()
}

fn media(media_type: &str, base64: &str) -> Value {
    json!({
        "type": if media_type == PDF { "document" } else { "image" },
        "source": {"type": "base64", "media_type": media_type, "data": base64},
    })
}

#[derive(Default)]
pub(crate) struct Stream {
    /// By index.
    blocks: BTreeMap<i64, Map<String, Value>>,
    /// The latest of each count. An event may give only some.
    usage: Map<String, Value>,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, reply: &mut Reply) -> bool {
        let index = event["index"].as_i64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => reply.tokens = self.input_tokens(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"], reply),
            "content_block_delta" => self.add_to_block(index, &event["delta"], reply),
            "message_delta" => {
                let usage = &event["usage"];
                reply.tokens.update(ReportedTokens {
                    output: usage["output_tokens"].as_i64(),
                    reasoning: usage["output_tokens_details"]["thinking_tokens"].as_i64(),
                    ..self.input_tokens(usage)
                });
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    reply.stop_with(stop_reason(reason));
                }
            }
            "message_stop" => return true,
            _ => {}
        }
        false
    }

    fn finish(&mut self, reply: &mut Reply) {
        let mut blocks: Vec<Value> = std::mem::take(&mut self.blocks).into_values().map(Value::Object).collect();
        // Some servers give a call's whole input at its start.
        let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
        for (call, block) in reply.calls.iter_mut().zip(calls) {
            if call.arguments.is_empty() && block["input"].is_string() {
                call.arguments = text(&block["input"]).to_owned();
            }
        }
        if blocks.iter().any(|block| block["type"] == "thinking" || block["type"] == "redacted_thinking") {
            // The API refuses a blank text block, even its own.
            blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
            reply.reasoning = Some(Reasoning::Messages(blocks));
        }
    }
}

impl Stream {
    fn start_block(&mut self, index: i64, block: &Value, reply: &mut Reply) {
        match text(&block["type"]) {
            "text" => reply.text += text(&block["text"]),
            "thinking" => reply.reasoning_bytes += text(&block["thinking"]).len(),
            "tool_use" => {
                let id = text(&block["id"]).to_owned();
                let name = text(&block["name"]).to_owned();
                reply.calls.push(RequestedCall { index, id, name, arguments: String::new() });
            }
            _ => {}
        }
        self.blocks.insert(index, block.as_object().cloned().unwrap_or_default());
    }

    fn add_to_block(&mut self, index: i64, delta: &Value, reply: &mut Reply) {
        reply.text += text(&delta["text"]);
        reply.reasoning_bytes += text(&delta["thinking"]).len();
        if let Some(call) = reply.calls.iter_mut().rfind(|call| call.index == index) {
            call.arguments += text(&delta["partial_json"]);
        }
        let Some(block) = self.blocks.get_mut(&index) else { return };
        for name in ["text", "thinking", "signature"] {
            if let Some(piece) = delta[name].as_str() {
                append(block, name, piece);
            }
        }
    }

    /// Cached tokens are reported apart from the rest.
    fn input_tokens(&mut self, usage: &Value) -> ReportedTokens {
        for name in ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"] {
            if usage[name].is_i64() {
                self.usage.insert(name.to_owned(), usage[name].clone());
            }
        }
        let count = |name: &str| self.usage.get(name).and_then(Value::as_i64);
        ReportedTokens {
            input: self.usage.values().filter_map(Value::as_i64).reduce(i64::saturating_add),
            cached_input: count("cache_read_input_tokens"),
            cache_write: count("cache_creation_input_tokens"),
            ..ReportedTokens::default()
        }
    }
}

fn stop_reason(name: &str) -> StopReason {
    match name {
        "end_turn" | "tool_use" | "stop_sequence" => StopReason::Natural,
        "max_tokens" => StopReason::OutputLimit,
        "model_context_window_exceeded" => StopReason::ContextFull,
        "refusal" => StopReason::Filtered,
        other => StopReason::Other(other.to_owned()),
    }
}

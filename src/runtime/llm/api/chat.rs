//! Writes a chat completions request, as OpenAI and the servers that copy it take it.

use serde_json::{Value, json};

use super::{data_url, planned_calls, result_text};
use crate::base::json;
use crate::runtime::llm::message::{ChatMessage, Content, PDF, Speaker};
use crate::runtime::llm::quirks::Quirk;
use crate::runtime::llm::reply::{ChatReasoning, Reasoning};
use crate::runtime::llm::request::{Format, Request};
use crate::runtime::mcp::{Image, Tool};

/// What Gemini takes in place of a signature, on a call that it did not make.
const NO_THOUGHT_SIGNATURE: &str = "skip_thought_signature_validator";

pub(crate) fn body(request: &Request) -> Value {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in &request.messages {
        match message.speaker {
            Speaker::User => {
                for written in user_messages(message) {
                    let follows_tool = messages.last().is_some_and(|last: &Value| last["role"] == "tool");
                    if follows_tool && written["role"] == "user" && request.has(Quirk::NoUserAfterTool) {
                        messages.push(json!({"role": "assistant", "content": "OK"}));
                    }
                    messages.push(written);
                }
            }
            Speaker::Assistant => messages.push(assistant_message(message, request)),
        }
    }
    let mut body = json!({"model": request.model, "stream": true, request.cap_field: request.output_cap});
    body["messages"] = messages.into();
    if !request.has(Quirk::NoStreamOptions) {
        body["stream_options"] = json!({"include_usage": true});
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    match request.format {
        Some(Format::Schema(schema)) => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
        }
        Some(Format::Json) => body["response_format"] = json!({"type": "json_object"}),
        None => {}
    }
    if let Some(temperature) = request.sampling.temperature {
        body["temperature"] = json!(temperature);
    }
    if let Some(effort) = request.sampling.reasoning_effort {
        body["reasoning_effort"] = json!(effort);
    }
    body
}

fn tool(tool: &Tool) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
    json!({"type": "function", "function": function})
}

/// Each tool result is a message of its own. OpenAI takes only text in one, so images follow in a user's message.
fn user_messages(message: &ChatMessage) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut parts = Vec::new();
    for content in &message.content {
        match content {
            Content::Text(text) => parts.push(text_part(text)),
            Content::ImageLink(url) => parts.push(image_part(url)),
            Content::Media { media_type, name, base64 } if media_type == PDF => {
                parts.push(json!({"type": "file", "file": {"filename": name, "file_data": data_url(PDF, base64)}}));
            }
            Content::Media { media_type, base64, .. } => parts.push(image_part(&data_url(media_type, base64))),
            Content::ToolResult { id, result } => {
                messages.push(json!({"role": "tool", "tool_call_id": id, "content": result_text(result)}));
                if !result.images.is_empty() {
                    parts.push(text_part(&format!("The tool call {id} returned these images:")));
                }
                for Image { media_type, base64 } in &result.images {
                    parts.push(image_part(&data_url(media_type, base64)));
                }
            }
            Content::ToolCall { .. } => {}
        }
    }
    if !parts.is_empty() {
        messages.push(json!({"role": "user", "content": content_of(parts)}));
    }
    messages
}

fn assistant_message(message: &ChatMessage, request: &Request) -> Value {
    let reasoning = match &message.reasoning {
        Some(Reasoning::Chat(reasoning)) => reasoning.clone(),
        _ => ChatReasoning::default(),
    };
    let ChatReasoning { fields, call_fields, mut parts, tagged } = reasoning;
    let mut text = tagged;
    text.extend(message.content.iter().filter_map(Content::as_text));
    if !text.is_empty() {
        parts.push(text_part(&text));
    }
    let mut written = json!({"role": "assistant", "content": content_of(parts)});
    for (name, value) in fields {
        written[name] = value;
    }
    if request.has(Quirk::WantsReasoningContent) && written.get("reasoning_content").is_none() {
        written["reasoning_content"] = json!("");
    }

    let mut calls = Vec::new();
    let mut call_fields = call_fields.into_iter();
    for (id, name, arguments) in planned_calls(message) {
        let function = json!({"name": name, "arguments": json::text(arguments)});
        let mut call = json!({"id": id, "type": "function", "function": function});
        for (name, value) in call_fields.next().unwrap_or_default() {
            call[name] = value;
        }
        // Gemini signs only the first call of a step.
        if calls.is_empty() && request.has(Quirk::WantsThoughtSignature) && call.get("extra_content").is_none() {
            call["extra_content"] = json!({"google": {"thought_signature": NO_THOUGHT_SIGNATURE}});
        }
        calls.push(call);
    }
    if !calls.is_empty() {
        written["tool_calls"] = calls.into();
    }
    written
}

/// Text alone goes as a string, which every server takes.
fn content_of(mut parts: Vec<Value>) -> Value {
    match parts.as_mut_slice() {
        [] => Value::Null,
        [only] if only["type"] == "text" => only["text"].take(),
        _ => parts.into(),
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image_part(url: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": url}})
}

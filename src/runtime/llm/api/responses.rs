//! OpenAI's Responses API. Nothing is stored at the provider, so each request carries the whole conversation.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Reader, data_url, items, planned_calls, result_text, text};
use crate::base::json;
use crate::runtime::llm::attempt::BETWEEN_MESSAGES;
use crate::runtime::llm::message::{ChatMessage, Content, PDF, Speaker};
use crate::runtime::llm::quirks::Quirk;
use crate::runtime::llm::reply::{Reasoning, Reply, ReportedTokens, RequestedCall, StopReason};
use crate::runtime::llm::request::{Format, Request};
use crate::runtime::mcp::Tool;

pub(crate) fn body(request: &Request) -> Value {
    let mut input = Vec::new();
    for message in &request.messages {
        match (message.speaker, &message.reasoning) {
            (Speaker::User, _) => input.extend(user_items(message)),
            (Speaker::Assistant, Some(Reasoning::Responses(output))) => input.extend(own_items(message, output)),
            (Speaker::Assistant, _) => input.extend(assistant_items(message)),
        }
    }
    let mut body =
        json!({"model": request.model, "stream": true, "store": false, "max_output_tokens": request.output_cap});
    body["input"] = input.into();
    if !request.system.is_empty() {
        body["instructions"] = json!(request.system);
    }
    if !request.has(Quirk::NoEncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    match request.format {
        Some(Format::Schema(schema)) => {
            body["text"] =
                json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": false}});
        }
        Some(Format::Json) => body["text"] = json!({"format": {"type": "json_object"}}),
        None => {}
    }
    if let Some(temperature) = request.sampling.temperature {
        body["temperature"] = json!(temperature);
    }
    if let Some(effort) = request.sampling.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

/// Strict mode, which is this API's default, would make every optional argument required.
fn tool(Tool { name, description, input_schema, .. }: &Tool) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": input_schema, "strict": false})
}

fn user_items(message: &ChatMessage) -> Vec<Value> {
    let text_part = |text: &str| json!({"type": "input_text", "text": text});
    let image_part = |url: &str| json!({"type": "input_image", "image_url": url, "detail": "auto"});
    let mut items = Vec::new();
    let mut parts = Vec::new();
    for content in &message.content {
        match content {
            Content::Text(text) => parts.push(text_part(text)),
            Content::ImageLink(url) => parts.push(image_part(url)),
            Content::Media { media_type, name, base64 } if media_type == PDF => {
                parts.push(json!({"type": "input_file", "filename": name, "file_data": data_url(PDF, base64)}));
            }
            Content::Media { media_type, base64, .. } => parts.push(image_part(&data_url(media_type, base64))),
            Content::ToolResult { id, result } => {
                let output: Value = if result.images.is_empty() {
                    result_text(result).into()
                } else {
                    let images = result.images.iter().map(|one| image_part(&data_url(&one.media_type, &one.base64)));
                    [text_part(&result_text(result))].into_iter().chain(images).collect()
                };
                items.push(json!({"type": "function_call_output", "call_id": id, "output": output}));
            }
            Content::ToolCall { .. } => {}
        }
    }
    if !parts.is_empty() {
        items.push(json!({"type": "message", "role": "user", "content": parts}));
    }
    items
}

fn assistant_items(message: &ChatMessage) -> Vec<Value> {
    let texts = message.content.iter().filter_map(Content::as_text);
    let messages = texts.map(|text| json!({"type": "message", "role": "assistant", "content": text}));
    let calls = planned_calls(message).map(|(id, name, arguments)| {
        json!({"type": "function_call", "call_id": id, "name": name, "arguments": json::text(arguments)})
    });
    messages.chain(calls).collect()
}

/// The step's output items as the model gave them, with each call's id, and any arguments that were not JSON, as the
/// transcript has them.
fn own_items(message: &ChatMessage, output: &[Value]) -> Vec<Value> {
    let mut output = output.to_vec();
    let calls = output.iter_mut().filter(|item| item["type"] == "function_call");
    for (item, (id, _, arguments)) in calls.zip(planned_calls(message)) {
        item["call_id"] = json!(id);
        if !json::parse(text(&item["arguments"]).as_bytes()).is_ok_and(|given| given.is_object()) {
            item["arguments"] = json::text(arguments).into();
        }
    }
    output
}

#[derive(Default)]
pub(crate) struct Stream {
    /// Finished items, in the order that they finished.
    output: Vec<Value>,
    /// The output index of each item that has begun, by its id. Some servers name an item only by id.
    indexes: BTreeMap<String, i64>,
    /// The item that text last came from.
    text_item: Option<i64>,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, reply: &mut Reply) -> bool {
        let delta = text(&event["delta"]);
        let item = &event["item"];
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => {
                let index = self.index_of(event);
                self.add_text(index, delta, reply);
            }
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                reply.reasoning_bytes += delta.len();
            }
            "response.function_call_arguments.delta" => call_at(self.index_of(event), reply).arguments += delta,
            "response.output_item.added" if item["type"] == "function_call" => {
                note_call(item, call_at(self.index_of(event), reply));
            }
            "response.output_item.done" => {
                let index = self.index_of(event);
                self.finish_item(index, item, reply);
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.end(event, reply);
                return true;
            }
            _ => {}
        }
        false
    }

    fn finish(&mut self, reply: &mut Reply) {
        // With nothing stored, a reasoning item that has only an id would be looked up, and not found.
        let is_only_an_id = |item: &Value| {
            item["type"] == "reasoning"
                && text(&item["encrypted_content"]).is_empty()
                && items(&item["content"]).is_empty()
        };
        let has_reasoning = self.output.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        let finished_calls = self.output.iter().filter(|item| item["type"] == "function_call").count();
        if has_reasoning && !self.output.iter().any(is_only_an_id) && finished_calls == reply.calls.len() {
            reply.reasoning = Some(Reasoning::Responses(std::mem::take(&mut self.output)));
        }
    }
}

impl Stream {
    fn index_of(&mut self, event: &Value) -> i64 {
        let names = [&event["item_id"], &event["item"]["id"], &event["item"]["call_id"]].map(text);
        let names = names.into_iter().filter(|name| !name.is_empty());
        let known = names.clone().find_map(|name| self.indexes.get(name).copied());
        let index = event["output_index"].as_i64().or(known).unwrap_or(self.indexes.len() as i64);
        self.indexes.extend(names.map(|name| (name.to_owned(), index)));
        index
    }

    fn add_text(&mut self, index: i64, text: &str, reply: &mut Reply) {
        if text.is_empty() {
            return;
        }
        if self.text_item.replace(index).is_some_and(|before| before != index) {
            reply.text += BETWEEN_MESSAGES;
            reply.last_message_at = reply.text.len();
        }
        reply.text += text;
    }

    /// A finished item is whole, and some servers send no pieces before it.
    fn finish_item(&mut self, index: i64, item: &Value, reply: &mut Reply) {
        match text(&item["type"]) {
            "function_call" => note_call(item, call_at(index, reply)),
            "message" if self.text_item.is_none_or(|text_item| text_item < index) => {
                let texts = items(&item["content"]).iter().flat_map(|part| [&part["text"], &part["refusal"]]);
                self.add_text(index, &texts.map(text).collect::<String>(), reply);
            }
            "message" | "reasoning" => {}
            _ => return,
        }
        self.output.push(item.clone());
    }

    fn end(&mut self, event: &Value, reply: &mut Reply) {
        let response = &event["response"];
        if self.output.is_empty() {
            for (index, item) in (0..).zip(items(&response["output"])) {
                if reply.has_too_many_calls() {
                    break;
                }
                let index = self.indexes.get(text(&item["id"])).copied().unwrap_or(index);
                self.finish_item(index, item, reply);
            }
        }
        // Some servers give the encrypted reasoning only here.
        for (kept, item) in self.output.iter_mut().zip(items(&response["output"])) {
            if kept["type"] == "reasoning" && kept["id"] == item["id"] && text(&kept["encrypted_content"]).is_empty() {
                kept.clone_from(item);
            }
        }
        reply.tokens.update(ReportedTokens::of(&response["usage"], "input_tokens", "output_tokens"));
        // Some servers end every stream with `response.completed`, so the response's own status comes first.
        let status = response["status"].as_str().unwrap_or(text(&event["type"]).trim_start_matches("response."));
        reply.stop_with(match (status, text(&response["incomplete_details"]["reason"])) {
            ("completed", _) => StopReason::Natural,
            ("incomplete", "content_filter") => StopReason::Filtered,
            ("incomplete", _) => StopReason::OutputLimit,
            (other, _) => StopReason::Other(other.to_owned()),
        });
    }
}

fn call_at(index: i64, reply: &mut Reply) -> &mut RequestedCall {
    let position = reply.calls.iter().position(|call| call.index == index).unwrap_or_else(|| {
        reply.calls.push(RequestedCall { index, ..RequestedCall::default() });
        reply.calls.len() - 1
    });
    &mut reply.calls[position]
}

fn note_call(item: &Value, call: &mut RequestedCall) {
    for (field, name) in [(&mut call.id, "call_id"), (&mut call.name, "name"), (&mut call.arguments, "arguments")] {
        if !text(&item[name]).is_empty() {
            *field = text(&item[name]).to_owned();
        }
    }
}

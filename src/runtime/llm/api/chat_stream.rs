//! Reads a chat completions stream, with what each vendor has added to it.

use serde_json::{Map, Value};

use super::{Reader, append, items, text};
use crate::runtime::llm::reply::{ChatReasoning, Reasoning, Reply, ReportedTokens, RequestedCall, StopReason};

/// The fields that carry reasoning as text. A server may send the same text under two of them.
const REASONING_TEXTS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
const OPAQUE_FIELDS: [&str; 3] = ["extra_content", "encrypted_content", "reasoning_opaque"];
const STANDARD_CALL_FIELDS: [&str; 4] = ["index", "id", "type", "function"];

#[derive(Default)]
pub(crate) struct Stream {
    reasoning: ChatReasoning,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Map<String, Value>>,
    /// LiteLLM's `thinking_blocks`.
    blocks: Vec<Map<String, Value>>,
    /// xAI ends a step that has calls with an empty reason.
    has_empty_reason: bool,
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, reply: &mut Reply) -> bool {
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        self.read_reasoning(delta, reply);
        reply.text += text(&delta["content"]);
        for part in items(&delta["content"]) {
            self.read_part(part, reply);
        }
        reply.text += text(&delta["refusal"]);
        for piece in items(&delta["tool_calls"]) {
            if reply.has_too_many_calls() {
                break;
            }
            self.read_call(piece, reply);
        }
        reply.tokens.update(tokens(&event["x_groq"]["usage"]));
        reply.tokens.update(tokens(&event["usage"]));
        if let Some(reason) = stop_reason(&choice["finish_reason"]) {
            reply.stop_with(reason);
        }
        self.has_empty_reason |= choice["finish_reason"] == "";
        // OpenRouter says `tool_calls` of a step that was cut off in one, and gives the model's own reason beside it.
        if stop_reason(&choice["native_finish_reason"]) == Some(StopReason::OutputLimit) {
            reply.stop_with(StopReason::OutputLimit);
        }
        false
    }

    fn finish(&mut self, reply: &mut Reply) {
        let mut reasoning = std::mem::take(&mut self.reasoning);
        for (name, list) in [("reasoning_details", &mut self.details), ("thinking_blocks", &mut self.blocks)] {
            if !list.is_empty() {
                reasoning.fields.insert(name.into(), list.drain(..).map(Value::Object).collect());
            }
        }
        let has_whole_calls = !reply.calls.is_empty() && !reply.has_broken_call();
        if self.has_empty_reason && has_whole_calls && reply.stop.is_none() {
            reply.stop_with(StopReason::Natural);
        }
        if reasoning.call_fields.iter().all(Map::is_empty) {
            reasoning.call_fields.clear();
        }
        if reasoning != ChatReasoning::default() {
            reply.reasoning = Some(Reasoning::Chat(reasoning));
        }
    }
}

impl Stream {
    fn read_reasoning(&mut self, delta: &Value, reply: &mut Reply) {
        let mut bytes = 0;
        for name in REASONING_TEXTS {
            if let Some(piece) = delta[name].as_str() {
                append(&mut self.reasoning.fields, name, piece);
                bytes = bytes.max(piece.len());
            }
        }
        for name in OPAQUE_FIELDS {
            if !delta[name].is_null() {
                self.reasoning.fields.insert(name.to_owned(), delta[name].clone());
            }
        }
        for piece in items(&delta["reasoning_details"]) {
            bytes = bytes.max(text(&piece["text"]).len() + text(&piece["summary"]).len());
            if let Some(piece) = piece.as_object() {
                add_detail(&mut self.details, piece);
            }
        }
        for piece in items(&delta["thinking_blocks"]).iter().filter_map(Value::as_object) {
            add_detail(&mut self.blocks, piece);
        }
        reply.reasoning_bytes += bytes;
    }

    /// Mistral's content is a list of typed parts, and thinking is a part that holds a list of its own.
    fn read_part(&mut self, part: &Value, reply: &mut Reply) {
        match text(&part["type"]) {
            "text" => reply.text += text(&part["text"]),
            "thinking" => {
                let more_text: String = items(&part["thinking"]).iter().map(|piece| text(&piece["text"])).collect();
                reply.reasoning_bytes += more_text.len();
                let unsigned = self.reasoning.parts.last_mut().filter(|last| last["signature"].is_null());
                let Some(last) = unsigned else { return self.reasoning.parts.push(part.clone()) };
                match last.pointer_mut("/thinking/0/text") {
                    Some(Value::String(so_far)) => so_far.push_str(&more_text),
                    _ => last["thinking"] = part["thinking"].clone(),
                }
                for name in ["signature", "closed"].into_iter().filter(|name| !part[name].is_null()) {
                    last[name] = part[name].clone();
                }
            }
            _ => {}
        }
    }

    fn read_call(&mut self, piece: &Value, reply: &mut Reply) {
        let piece_of_call = RequestedCall {
            index: piece["index"].as_i64().unwrap_or(0),
            id: text(&piece["id"]).to_owned(),
            name: text(&piece["function"]["name"]).to_owned(),
            arguments: text(&piece["function"]["arguments"]).to_owned(),
        };
        let latest = reply.calls.iter().rposition(|call| call.index == piece_of_call.index);
        let position = match latest.filter(|position| continues(&reply.calls[*position], &piece_of_call)) {
            Some(position) => {
                let call = &mut reply.calls[position];
                call.arguments += &piece_of_call.arguments;
                if call.name.is_empty() {
                    call.name = piece_of_call.name;
                }
                if call.id.is_empty() {
                    call.id = piece_of_call.id;
                }
                position
            }
            None => {
                reply.calls.push(piece_of_call);
                self.reasoning.call_fields.push(Map::new());
                reply.calls.len() - 1
            }
        };
        for (name, value) in piece.as_object().into_iter().flatten() {
            if !value.is_null() && !STANDARD_CALL_FIELDS.contains(&name.as_str()) {
                self.reasoning.call_fields[position].insert(name.clone(), value.clone());
            }
        }
    }
}

/// Adds a piece to a list of reasoning details. A detail's text comes in pieces and its signature with the last. They
/// must be joined, because the signature covers the whole text.
fn add_detail(details: &mut Vec<Map<String, Value>>, piece: &Map<String, Value>) {
    let is_continued = |last: &&mut Map<String, Value>| {
        let is_signed = last.get("signature").is_some_and(|signature| !text(signature).is_empty());
        let is_same = last.get("type") == piece.get("type") && last.get("index") == piece.get("index");
        is_same && !is_signed && !last.contains_key("data")
    };
    let Some(last) = details.last_mut().filter(is_continued) else {
        return details.push(piece.clone());
    };
    for (name, value) in piece {
        match (name.as_str(), value) {
            ("text" | "summary" | "thinking", Value::String(more_text)) => append(last, name, more_text),
            (_, Value::Null) => {}
            _ => {
                last.insert(name.clone(), value.clone());
            }
        }
    }
}

/// Whether `piece` is more of `call`, and not the start of another. Some servers give every call the index 0, and some
/// of those give no ids either.
fn continues(call: &RequestedCall, piece: &RequestedCall) -> bool {
    if piece.name.is_empty() || call.name.is_empty() {
        return true;
    }
    let has_other_id = !piece.id.is_empty() && piece.id != call.id;
    let starts_over = call.arguments.ends_with('}') && piece.arguments.starts_with('{') && piece.id.is_empty();
    !has_other_id && !starts_over && piece.name == call.name
}

fn tokens(usage: &Value) -> ReportedTokens {
    ReportedTokens::of(usage, "prompt_tokens", "completion_tokens")
}

fn stop_reason(given: &Value) -> Option<StopReason> {
    let name = text(given).to_ascii_lowercase();
    Some(match name.as_str() {
        "" => return None,
        "stop" | "tool_calls" | "function_call" | "end_turn" | "stop_sequence" | "eos" | "eos_token" => {
            StopReason::Natural
        }
        "length" | "max_tokens" | "max_output_tokens" => StopReason::OutputLimit,
        "model_length" | "model_context_window_exceeded" => StopReason::ContextFull,
        "safety" | "recitation" | "prohibited_content" | "blocklist" | "sensitive" | "refusal" => StopReason::Filtered,
        // Gemini adds the filter's name.
        _ if name.starts_with("content_filter") => StopReason::Filtered,
        _ => StopReason::Other(text(given).to_owned()),
    })
}

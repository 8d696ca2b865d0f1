//! Tells an agent's thoughts and tool calls from what it has to say.

use std::collections::HashMap;

use a2a::{Artifact, Message, Part, PartContent};
use serde_json::{Value, json};

use crate::runtime::steps;

type Metadata = Option<HashMap<String, Value>>;

const THOUGHTS: [&str; 4] = ["thought", "thoughts", "thinking", "reasoning"];
/// Less any `_` and `-`, and in lower case.
const TOOL_KINDS: [&str; 12] = [
    "toolcall",
    "toolcalls",
    "toolresult",
    "toolresults",
    "tooluse",
    "toolresponse",
    "toolcallid",
    "functioncall",
    "functionresponse",
    "functionresult",
    "executablecode",
    "codeexecutionresult",
];

#[derive(Default)]
pub struct Sorted {
    pub content: Vec<Part>,
    pub tools: Vec<Part>,
}

pub fn sort_message(message: Message) -> Sorted {
    let is_all_tools = is_tools(&message.metadata);
    let mut sorted = Sorted::default();
    for part in without_thoughts(message).parts {
        let has_tool_fields =
            data_of(&part).and_then(Value::as_object).is_some_and(|data| data.keys().any(|name| is_tool_kind(name)));
        sorted.add(part, is_all_tools || has_tool_fields);
    }
    sorted
}

/// An artifact's data is the agent's work, so it counts as a tool's only if it is marked so. `None` for a thought.
pub fn sort_artifact(artifact: &mut Artifact) -> Option<Sorted> {
    if is_thought(&artifact.metadata) || artifact.name.as_deref().is_some_and(is_thought_kind) {
        return None;
    }
    let is_all_tools = is_tools(&artifact.metadata.take()) || artifact.name.as_deref().is_some_and(is_tool_kind);
    let mut sorted = Sorted::default();
    for part in std::mem::take(&mut artifact.parts).into_iter().filter_map(unless_thought) {
        sorted.add(part, is_all_tools);
    }
    Some(sorted)
}

/// An event's word on what it carries holds for its message or artifact.
pub fn inherit_kind(event: &Metadata, carried: &mut Metadata) {
    if is_thought(event) || is_tools(event) {
        carried.get_or_insert_default().extend(event.iter().flatten().map(|(key, value)| (key.clone(), value.clone())));
    }
}

/// A pause's message, less thoughts and tools' results. A call in it is what it asks.
pub fn of_pause(message: Message) -> Message {
    let mut message = without_thoughts(message);
    message.parts.retain(|part| {
        let mut sorted = Sorted::default();
        sorted.add(part.clone(), false);
        sorted.tools.is_empty() || steps::marker_of(part) == Some(steps::CALL)
    });
    message
}

pub fn is_tools(metadata: &Metadata) -> bool {
    says_kind(metadata, is_tool_kind)
}

impl Sorted {
    fn add(&mut self, part: Part, is_a_tools: bool) {
        let results = data_of(&part).filter(|data| data.as_object().is_some_and(|fields| fields.len() == 1));
        if let Some(results) = results.and_then(|data| data["tool_results"].as_array()) {
            self.tools.extend(results.iter().map(as_response));
        } else if is_a_tools
            || steps::marker_of(&part).is_some()
            || is_tools(&part.metadata)
            || data_of(&part).and_then(|data| data["type"].as_str()).is_some_and(is_tool_kind)
        {
            self.tools.push(part);
        } else {
            join(&mut self.content, vec![part]);
        }
    }
}

fn as_response(result: &Value) -> Part {
    let outcome = if result["status"] == "error" { "error" } else { "result" };
    let data = json!({"id": result["toolCallId"], "name": result["name"], "response": {outcome: result["content"]}});
    steps::marked(steps::RESPONSE, data)
}

fn without_thoughts(mut message: Message) -> Message {
    let parts = std::mem::take(&mut message.parts);
    if !is_thought(&message.metadata) {
        message.parts = parts.into_iter().filter_map(unless_thought).collect();
    }
    message
}

fn unless_thought(mut part: Part) -> Option<Part> {
    if is_thought(&part.metadata) || data_of(&part).and_then(|data| data["type"].as_str()).is_some_and(is_thought_kind)
    {
        return None;
    }
    // A thought's signature can ride on any part.
    if let Some(metadata) = &mut part.metadata {
        metadata.retain(|key, _| !key.to_ascii_lowercase().contains("thought"));
    }
    part.metadata.take_if(|metadata| metadata.is_empty());
    Some(part)
}

pub fn is_thought(metadata: &Metadata) -> bool {
    let is_flag = |key: &str| key.rsplit(['_', '/', '.', '-']).next().is_some_and(is_thought_kind);
    metadata.iter().flatten().any(|(key, value)| *value == true && is_flag(key)) || says_kind(metadata, is_thought_kind)
}

fn says_kind(metadata: &Metadata, is_kind: fn(&str) -> bool) -> bool {
    metadata.iter().flatten().any(|(key, value)| is_kind_key(key) && value.as_str().is_some_and(is_kind))
}

pub fn names_a_kind(metadata: &Metadata) -> bool {
    says_kind(metadata, |_| true)
}

fn is_kind_key(key: &str) -> bool {
    ["type", "Type", "kind", "category"].iter().any(|ending| key.ends_with(ending))
}

fn is_thought_kind(name: &str) -> bool {
    THOUGHTS.iter().any(|kind| name.eq_ignore_ascii_case(kind))
}

fn is_tool_kind(name: &str) -> bool {
    name.len() < 32 && TOOL_KINDS.contains(&name.replace(['_', '-'], "").to_ascii_lowercase().as_str())
}

pub fn data_of(part: &Part) -> Option<&Value> {
    if let PartContent::Data(data) = &part.content { Some(data) } else { None }
}

pub fn text(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect()
}

pub fn with_text(part: &Part, text: &str) -> Part {
    let (filename, media_type, metadata) = (part.filename.clone(), part.media_type.clone(), part.metadata.clone());
    Part { content: PartContent::Text(text.to_owned()), filename, media_type, metadata }
}

/// The parts with `all` as their text, in the place of the first.
pub fn with_all_text(parts: Vec<Part>, all: &str) -> Vec<Part> {
    if text(&parts) == all && !all.is_empty() {
        return parts;
    }
    let mut unplaced = Some(all).filter(|all| !all.is_empty());
    let place = |part: Part| match part.as_text() {
        Some(_) => unplaced.take().map(|all| with_text(&part, all)),
        None => Some(part),
    };
    parts.into_iter().filter_map(place).collect()
}

/// Text that follows text becomes one part with it, whatever metadata each chunk has, unless it is another file or type.
pub fn join(parts: &mut Vec<Part>, more: Vec<Part>) {
    for part in more {
        match (parts.last_mut(), part.as_text()) {
            (Some(last), Some(next)) if continues(last, &part) => {
                if let PartContent::Text(text) = &mut last.content {
                    text.push_str(next);
                }
            }
            _ => parts.push(part),
        }
    }
}

pub fn continues(last: &Part, next: &Part) -> bool {
    let agree = |own: &Option<String>, given: &Option<String>| given.is_none() || given == own;
    let are_texts = last.as_text().is_some() && next.as_text().is_some();
    are_texts && agree(&last.media_type, &next.media_type) && agree(&last.filename, &next.filename)
}

//! Tells an agent's thoughts and tool calls from what it has to say.

use std::borrow::Cow;

use crate::base::json::{MAX_ITEMS, RawJson};
use crate::protocol::{Artifact, Message, Metadata, Part, PartContent, steps};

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
pub(crate) struct Sorted {
    pub(crate) content: Vec<Part>,
    pub(crate) tools: Vec<Part>,
}

pub(super) fn sort_message(message: Message) -> Sorted {
    let is_all_tools = is_tools(&message.metadata);
    let mut sorted = Sorted::default();
    for part in without_thoughts(message).parts {
        let has_tool_fields = part.as_data().is_some_and(|data| data.fields().any(|(name, _)| is_tool_kind(&name)));
        sorted.add(part, is_all_tools || has_tool_fields);
    }
    sorted
}

/// An artifact's data is the agent's work, so it counts as a tool's only if it is marked so. `None` for a thought.
pub(super) fn sort_artifact(artifact: &mut Artifact) -> Option<Sorted> {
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

/// If an event's metadata says that it carries a thought or a tool call, its message or artifact is marked so too.
pub(super) fn inherit_kind(event: &Metadata, carried: &mut Metadata) {
    if let Some(metadata) = event.as_ref().filter(|_| is_thought(event) || is_tools(event)) {
        carried.get_or_insert_default().merge(metadata);
    }
}

/// A pause's message, less thoughts and tools' results. A call in it is what it asks.
pub(crate) fn of_pause(message: Message) -> Message {
    let mut message = without_thoughts(message);
    message.parts.retain(|part| {
        let mut sorted = Sorted::default();
        sorted.add(part.clone(), false);
        sorted.tools.is_empty() || steps::marker_of(part) == Some(steps::CALL)
    });
    message
}

pub(super) fn is_tools(metadata: &Metadata) -> bool {
    says_kind(metadata, is_tool_kind)
}

impl Sorted {
    fn add(&mut self, part: Part, is_a_tools: bool) {
        if let Some(results) = part.as_data().and_then(tool_results) {
            self.tools.extend(results.items().map(|result| as_response(&result)));
        } else if is_a_tools
            || steps::marker_of(&part).is_some()
            || is_tools(&part.metadata)
            || has_type(&part, is_tool_kind)
        {
            self.tools.push(part);
        } else {
            join(&mut self.content, vec![part]);
        }
    }
}

fn has_type(part: &Part, is_kind: fn(&str) -> bool) -> bool {
    part.as_data().and_then(|data| data.get("type").as_string()).is_some_and(|kind| is_kind(&kind))
}

/// The list in data that is only `{"tool_results": [...]}`.
fn tool_results(data: &RawJson) -> Option<RawJson> {
    let mut fields = data.fields();
    let (name, results) = fields.next()?;
    let is_a_list = || results.is_array() && results.items().nth(MAX_ITEMS).is_none();
    (name == "tool_results" && fields.next().is_none() && is_a_list()).then_some(results)
}

fn as_response(result: &RawJson) -> Part {
    let [status, id, name, content] = result.pick(["status", "toolCallId", "name", "content"]);
    let response = RawJson::object([(if status == "error" { "error" } else { "result" }, content)]);
    steps::marked(steps::RESPONSE, RawJson::object([("id", id), ("name", name), ("response", response)]))
}

fn without_thoughts(mut message: Message) -> Message {
    let parts = std::mem::take(&mut message.parts);
    if !is_thought(&message.metadata) {
        message.parts = parts.into_iter().filter_map(unless_thought).collect();
    }
    message
}

fn unless_thought(mut part: Part) -> Option<Part> {
    if is_thought(&part.metadata) || has_type(&part, is_thought_kind) {
        return None;
    }
    // A thought's signature can ride on any part.
    if let Some(metadata) = &mut part.metadata {
        metadata.retain(|key| !key.to_ascii_lowercase().contains("thought"));
    }
    part.metadata.take_if(|metadata| metadata.is_empty());
    Some(part)
}

pub(super) fn is_thought(metadata: &Metadata) -> bool {
    let is_flag = |key: &str| key.rsplit(['_', '/', '.', '-']).next().is_some_and(is_thought_kind);
    fields_of(metadata).any(|(key, value)| value == true && is_flag(&key)) || says_kind(metadata, is_thought_kind)
}

fn says_kind(metadata: &Metadata, is_kind: fn(&str) -> bool) -> bool {
    fields_of(metadata).any(|(key, value)| is_kind_key(&key) && value.as_string().is_some_and(|kind| is_kind(&kind)))
}

fn fields_of(metadata: &Metadata) -> impl Iterator<Item = (Cow<'_, str>, RawJson)> {
    metadata.iter().flat_map(|metadata| metadata.fields())
}

pub(super) fn names_a_kind(metadata: &Metadata) -> bool {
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

pub(crate) fn text(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect()
}

pub(crate) fn with_text(part: &Part, text: &str) -> Part {
    Part {
        content: PartContent::Text(text.to_owned()),
        filename: part.filename.clone(),
        media_type: part.media_type.clone(),
        metadata: part.metadata.clone(),
    }
}

/// The parts with `all` as their text, in the place of the first.
pub(super) fn with_all_text(parts: Vec<Part>, all: &str) -> Vec<Part> {
    if text(&parts) == all && !all.is_empty() {
        return parts;
    }
    let mut unplaced = if all.is_empty() { None } else { Some(all) };
    let with_new_text = |part: Part| match part.as_text() {
        Some(_) => unplaced.take().map(|all| with_text(&part, all)),
        None => Some(part),
    };
    parts.into_iter().filter_map(with_new_text).collect()
}

/// Text that follows text becomes one part with it, whatever metadata each chunk has, unless it is another file or type.
pub(crate) fn join(parts: &mut Vec<Part>, more: Vec<Part>) {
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

pub(crate) fn continues(last: &Part, next: &Part) -> bool {
    let agree = |own: &Option<String>, given: &Option<String>| given.is_none() || given == own;
    let are_texts = last.as_text().is_some() && next.as_text().is_some();
    are_texts && agree(&last.media_type, &next.media_type) && agree(&last.filename, &next.filename)
}

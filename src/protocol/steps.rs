//! Tool calls and their results as parts, in the shape of Google's ADK, which other clients have taken up.

use serde_json::{Value, json};

use super::{Message, Part, Role};
use crate::base::json::RawJson;

pub(crate) const CALL: &str = "function_call";
pub(crate) const RESPONSE: &str = "function_response";
/// The name of the call with which an agent asks whether it may make another.
pub(crate) const CONFIRMATION: &str = "adk_request_confirmation";
/// We write only the first: clients ignore a part that has two.
const MARKER_KEYS: [&str; 3] = ["adk_type", "kagent_type", "kagent.dev/a2a/part-type"];

pub(crate) fn call(id: &str, name: &str, arguments: Value) -> Message {
    step(CALL, json!({"id": id, "name": name, "args": arguments}))
}

pub(crate) fn response(id: &str, name: &str, failed: bool, text: &str) -> Message {
    step(RESPONSE, json!({"id": id, "name": name, "response": {if failed { "error" } else { "result" }: text}}))
}

fn step(marker: &str, data: Value) -> Message {
    Message::new(Role::Agent, vec![marked(marker, data)])
}

pub(crate) fn marked(marker: &str, data: impl Into<RawJson>) -> Part {
    Part { metadata: Some([(MARKER_KEYS[0], json!(marker))].into()), ..Part::data(data) }
}

/// Whether the part asks to confirm a tool call, or confirms one.
pub(crate) fn is_confirmation(part: &Part) -> bool {
    part.as_data().is_some_and(|data| data.get("name") == CONFIRMATION)
}

pub(crate) fn marker_of(part: &Part) -> Option<&'static str> {
    let given = part.metadata.as_ref()?.pick(MARKER_KEYS);
    [CALL, RESPONSE].into_iter().find(|marker| given.iter().any(|given| given == marker))
}

/// Gives another agent's part the one marker key that Portico writes. `None` if it is a tool call, and those are not to
/// be shown.
pub(crate) fn in_our_spelling(mut part: Part, show_tool_calls: bool) -> Option<Part> {
    let Some(marker) = marker_of(&part) else { return Some(part) };
    let metadata = part.metadata.get_or_insert_default();
    metadata.retain(|key| !MARKER_KEYS.contains(&key));
    metadata.insert(MARKER_KEYS[0], json!(marker));
    show_tool_calls.then_some(part)
}

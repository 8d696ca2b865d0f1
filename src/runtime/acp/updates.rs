//! Relays what a coding agent says during a prompt, with the operator's secrets masked.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::permission;
use crate::base::redact::{RedactBuffer, Redactor};
use crate::protocol::{Part, steps};
use crate::runtime::output::Output;

/// What is known of each tool call. Updates and permission requests give only what has changed.
#[derive(Default)]
pub struct ToolCalls(HashMap<String, Value>);

pub struct Updates<'a> {
    pub calls: ToolCalls,
    output: &'a Output,
    shows_tool_calls: bool,
    redactor: Redactor,
    seam: RedactBuffer,
}

impl<'a> Updates<'a> {
    pub fn new(calls: ToolCalls, redactor: Redactor, output: &'a Output, shows_tool_calls: bool) -> Self {
        Self { calls, output, shows_tool_calls, redactor, seam: RedactBuffer::default() }
    }

    pub fn relay(&mut self, update: Value) {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                let text = self.redactor.chunk(&mut self.seam, update["content"]["text"].as_str().unwrap_or_default());
                self.answer(text);
            }
            "tool_call" | "tool_call_update" => self.relay_tool_call(update),
            _ => {}
        }
    }

    /// Gives all that is known of the call now.
    pub fn merge_call(&mut self, update: Value) -> &Value {
        let update = self.redactor.value(update);
        let call = self.calls.0.entry(update["toolCallId"].to_string()).or_insert_with(|| json!({}));
        let given = update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        given.for_each(|(field, value)| call[field] = value.clone());
        call
    }

    fn answer(&self, text: String) {
        if !text.is_empty() {
            self.output.answer(vec![Part::text(text)]);
        }
    }

    fn relay_tool_call(&mut self, update: Value) {
        let (output, shown) = (self.output, self.shows_tool_calls);
        let (begins, failed) = (update["sessionUpdate"] == "tool_call", update["status"] == "failed");
        let ends = failed || update["status"] == "completed";
        let call = self.merge_call(update);
        let (id, name) = (call["toolCallId"].as_str().unwrap_or_default(), permission::name_of(call));
        if shown && begins {
            output.progress(steps::call(id, &name, permission::arguments_of(call).into()));
        }
        if shown && ends {
            let said = result_of(call).unwrap_or_else(|| if failed { "Failed." } else { "Done." }.into());
            output.progress(steps::response(id, &name, failed, &said));
        }
    }
}

/// However the turn ends, text that only looked like the start of a secret is kept.
impl Drop for Updates<'_> {
    fn drop(&mut self) {
        let rest = self.redactor.rest(&mut self.seam);
        self.answer(rest);
    }
}

fn result_of(call: &Value) -> Option<String> {
    let said = call["content"].as_array().into_iter().flatten().filter_map(|item| item["content"]["text"].as_str());
    Some(said.collect::<String>())
        .filter(|said| !said.is_empty())
        .or_else(|| call.get("rawOutput").map(Value::to_string))
}

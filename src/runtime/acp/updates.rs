//! Relays what a coding agent says during a prompt, with the operator's secrets masked.

use agent_client_protocol::v1::schema::{SessionUpdate, ToolCallStatus, ToolCallUpdate};

use super::tool_calls::{self, ToolCall, ToolCalls};
use crate::base::redact::{RedactBuffer, Redactor};
use crate::protocol::{Part, steps};
use crate::runtime::output::Output;

pub(crate) struct Updates<'a> {
    pub(crate) calls: ToolCalls,
    output: &'a Output,
    shows_tool_calls: bool,
    redactor: Redactor,
    buffer: RedactBuffer,
}

impl<'a> Updates<'a> {
    pub(crate) fn new(calls: ToolCalls, redactor: Redactor, output: &'a Output, shows_tool_calls: bool) -> Self {
        Self { calls, output, shows_tool_calls, redactor, buffer: RedactBuffer::default() }
    }

    pub(crate) fn relay(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                let text = tool_calls::text_of(&chunk.content).unwrap_or_default();
                let text = self.redactor.chunk(&mut self.buffer, text);
                self.answer(text);
            }
            SessionUpdate::ToolCall(call) => self.relay_tool_call(tool_calls::as_update(call), true),
            SessionUpdate::ToolCallUpdate(update) => self.relay_tool_call(update, false),
            // Thoughts, plans and the rest are not shown.
            _ => {}
        }
    }

    /// Gives all that is known of the call now.
    pub(super) fn merge_call(&mut self, update: ToolCallUpdate) -> &ToolCall {
        self.calls.merge(update, &self.redactor)
    }

    fn relay_tool_call(&mut self, update: ToolCallUpdate, is_new: bool) {
        let status = update.fields.status;
        let call = self.calls.merge(update, &self.redactor);
        let name = call.display_name();
        if is_new {
            self.output.tool_step(steps::call(&call.id, &name, call.arguments().into()), self.shows_tool_calls);
        }
        if matches!(status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed)) {
            let failed = status == Some(ToolCallStatus::Failed);
            let result = call.result().unwrap_or_else(|| if failed { "Failed." } else { "Done." }.into());
            self.output.tool_step(steps::response(&call.id, &name, failed, &result), self.shows_tool_calls);
        }
    }

    fn answer(&self, text: String) {
        if !text.is_empty() {
            self.output.answer(vec![Part::text(text)]);
        }
    }
}

/// However the turn ends, text that only looked like the start of a secret is kept.
impl Drop for Updates<'_> {
    fn drop(&mut self) {
        let rest = self.redactor.rest(&mut self.buffer);
        self.answer(rest);
    }
}

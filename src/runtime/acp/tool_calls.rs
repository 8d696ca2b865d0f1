//! What is known of a coding agent's tool calls. Updates and permission requests give only what has changed.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    self, ContentBlock, ToolCallContent, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use serde_json::{Map, Value, json};

use crate::base::redact::Redactor;

/// By id.
#[derive(Default)]
pub(crate) struct ToolCalls(HashMap<String, ToolCall>);

/// The operator's secrets are masked in all of it.
#[derive(Default)]
pub(crate) struct ToolCall {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    pub(crate) title: Option<String>,
    kind: Option<ToolKind>,
    input: Option<Value>,
    output: Option<Value>,
    /// The text blocks of its content, joined.
    text: String,
}

impl ToolCalls {
    /// Gives all that is known of the call now.
    pub(crate) fn merge(&mut self, update: ToolCallUpdate, redactor: &Redactor) -> &ToolCall {
        let id = redactor.text(&update.tool_call_id.0);
        let call = self.0.entry(id.clone()).or_insert_with(|| ToolCall { id, ..ToolCall::default() });
        let fields = update.fields;
        if let Some(name) = fields.name {
            call.name = Some(redactor.text(&name));
        }
        if let Some(title) = fields.title {
            call.title = Some(redactor.text(&title));
        }
        if let Some(kind) = fields.kind {
            call.kind = Some(kind);
        }
        if let Some(input) = fields.raw_input {
            call.input = Some(redactor.value(input));
        }
        if let Some(output) = fields.raw_output {
            call.output = Some(redactor.value(output));
        }
        if let Some(content) = fields.content {
            let texts = content.iter().filter_map(|item| match item {
                ToolCallContent::Content(item) => text_of(&item.content),
                _ => None,
            });
            call.text = texts.map(|text| redactor.text(text)).collect();
        }
        call
    }
}

impl ToolCall {
    /// The protocol gives a call a title for people and a kind, and only sometimes a name.
    pub(super) fn display_name(&self) -> String {
        let name = match (&self.name, &self.title, self.kind) {
            (Some(name), _, _) | (None, Some(name), _) => name.clone(),
            (None, None, Some(_)) => self.kind_name(),
            (None, None, None) => "tool".to_owned(),
        };
        name.replace('\0', "")
    }

    /// As the protocol spells it, which is how a guardrail names it. The default is `other`.
    pub(super) fn kind_name(&self) -> String {
        json!(self.kind.unwrap_or_default()).as_str().unwrap_or_default().to_owned()
    }

    pub(crate) fn arguments(&self) -> Map<String, Value> {
        match &self.input {
            Some(Value::Object(arguments)) => arguments.clone(),
            None | Some(Value::Null) => Map::new(),
            Some(other) => Map::from_iter([("input".to_owned(), other.clone())]),
        }
    }

    pub(crate) fn result(&self) -> Option<String> {
        if self.text.is_empty() { self.output.as_ref().map(Value::to_string) } else { Some(self.text.clone()) }
    }
}

/// A call's announcement as its first update. A field that has its default was most likely left out, so it must not
/// erase what a permission request has said of the call already.
pub(super) fn as_update(call: schema::ToolCall) -> ToolCallUpdate {
    let mut fields = ToolCallUpdateFields::default();
    fields.name = call.name;
    fields.title = Some(call.title);
    fields.status = Some(call.status);
    fields.raw_input = call.raw_input;
    fields.raw_output = call.raw_output;
    if call.kind != ToolKind::default() {
        fields.kind = Some(call.kind);
    }
    if !call.content.is_empty() {
        fields.content = Some(call.content);
    }
    ToolCallUpdate::new(call.tool_call_id, fields)
}

pub(crate) fn text_of(block: &ContentBlock) -> Option<&str> {
    if let ContentBlock::Text(content) = block { Some(&content.text) } else { None }
}

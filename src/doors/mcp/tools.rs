//! An agent as a tool: its definition, and its arguments.

use serde::Deserialize;
use serde_json::{Value, json};

use super::agents::Agents;
use super::client::Client;
use crate::api::app::App;
use crate::base::error::{Error, Result};
use crate::base::json::{self, RawJson, RawObject};
use crate::base::validate;
use crate::protocol::incoming::given;
use crate::store::entity::agent;

/// Grants can change at any time, and nothing tells a client that they have.
const CACHE_FOR_MS: u64 = 60_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arguments {
    pub(super) message: String,
    pub(super) context_id: Option<String>,
    pub(super) request_id: Option<String>,
}

impl Arguments {
    pub(super) fn read(arguments: RawJson) -> Result<Self> {
        let arguments = if arguments.is_null() { RawObject::default().into() } else { arguments };
        let Self { message, context_id, request_id } = json::typed(arguments, "arguments")?;
        if message.trim().is_empty() {
            return Err(Error::invalid("message", "must not be empty"));
        }
        validate::storable("context_id", context_id.as_deref().unwrap_or_default())?;
        validate::storable("request_id", request_id.as_deref().unwrap_or_default())?;
        // Models fill in optional arguments with "".
        Ok(Self { message, context_id: given(context_id), request_id: given(request_id) })
    }
}

/// The fields that let a client keep a result for a while.
pub(super) fn cacheable(mut result: Value, client: &Client) -> Value {
    if client.is_stateless() {
        result["ttlMs"] = json!(CACHE_FOR_MS);
        result["cacheScope"] = json!("private");
    }
    result
}

pub(super) async fn list(app: &App, agents: &Agents, client: &Client, params: &RawJson) -> Result<Value> {
    let page = agents.page(app, given(json::typed(params.get("cursor"), "cursor")?)).await?;
    let mut result = json!({"tools": page.items.iter().map(definition).collect::<Vec<_>>()});
    if let Some(cursor) = page.next_cursor {
        result["nextCursor"] = json!(cursor);
    }
    Ok(cacheable(result, client))
}

/// The agent's own output schema, if a tool can have it. Before 2026-07-28 that takes an object whose properties each
/// have an object for a schema, and clients drop the whole list of tools for one that does not.
pub(super) fn own_schema(agent: &agent::Model) -> Option<&Value> {
    let schema = agent.runtime.output_schema()?;
    let properties_fit = schema["properties"].as_object().is_none_or(|fields| fields.values().all(Value::is_object));
    (schema["type"] == "object" && properties_fit).then_some(schema)
}

fn definition(agent: &agent::Model) -> Value {
    json!({
        "name": agent.slug,
        "title": agent.name,
        "description": description(agent),
        "inputSchema": input_schema(),
        "outputSchema": own_schema(agent).cloned().unwrap_or_else(summary_schema),
    })
}

/// From what the agent's card shows too.
fn description(agent: &agent::Model) -> String {
    let mut lines = vec![format!("Send a message to the agent {}, and get its answer.", agent.name)];
    if !agent.description.is_empty() {
        lines.push(agent.description.clone());
    }
    lines.extend(agent.skills.0.iter().map(|skill| format!("- {}: {}", skill.name, skill.description)));
    lines.join("\n")
}

fn input_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "message": {"type": "string", "description": "What to ask the agent, or the answer to its question."},
            "context_id": {
                "type": "string",
                "description": "From an earlier result, to continue that conversation or answer its question. \
                                Leave it out to start a new one.",
            },
            "request_id": {
                "type": "string",
                "description": "A unique id, such as a UUID, that makes this call safe to repeat. Use a new one for \
                                each message, or leave it out.",
            },
        },
        "required": ["message"],
        "additionalProperties": false,
    })
}

fn summary_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "answer": {"type": "string", "description": "It is whole only if `state` is `completed`."},
            "state": {"type": "string", "description": "`completed`, `input-required`, `failed` and so on."},
            "context_id": {"type": "string", "description": "Pass it to continue this conversation."},
            "task_id": {"type": "string"},
            "message": {"type": "string", "description": "What the agent asks, or why the task ended."},
            "next_step": {"type": "string", "description": "How to carry on a task that has paused."},
            "data": {"description": "The answer's structured data."},
        },
        "required": ["answer", "state", "context_id", "task_id"],
    })
}

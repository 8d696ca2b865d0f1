//! A turn that has ended or paused, as a tool's result.

use rmcp::model::{ContentBlock, ProtocolVersion};
use serde_json::{Value, json};

use super::client::Client;
use super::tools;
use crate::base::error::Error;
use crate::base::json::{RawJson, RawObject};
use crate::model::event::{RESPONSE, reason_in};
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::{Base64, Part, PartContent, text_of};
use crate::runtime::pause;
use crate::store::entity::agent;

/// A call that was turned away for a cause that the calling model should read.
pub(super) fn of_refusal(error: &Error) -> RawJson {
    let meta = json!({"portico/reason": error.reason()});
    json!({"content": [ContentBlock::text(&error.message)], "isError": true, "_meta": meta}).into()
}

pub(super) fn of_turn(task: &Snapshot, agent: &agent::Model, client: &Client) -> RawJson {
    let data = data_of(task.answer());
    let answer = match (text_of(task.answer()), &data) {
        (text, Some(data)) if text.is_empty() => data.to_string(),
        (text, _) => text,
    };
    let status_text = status_text(task);
    let next_step = next_step(task);
    let is_complete = task.state == State::Completed;
    // Clients refuse a result that does not fit the tool's schema, unless it is an error and has no structured content.
    let (structured, is_error) = match tools::own_schema(agent) {
        Some(_) => (data.filter(|data| is_complete && data.is_object()), !is_complete),
        None => {
            let summary = summary(task, &answer, status_text.as_deref(), data);
            (Some(summary), task.state.is_final() && !is_complete)
        }
    };

    let mut content = Vec::new();
    match status_text {
        Some(text) if !is_complete => {
            content.push(text_block(text));
            if !answer.is_empty() {
                content.push(text_block(format!("The answer so far, which is not complete:\n\n{answer}")));
            }
        }
        _ => content.push(text_block(answer)),
    }
    content.extend(attachments(task, client));
    content.push(text_block(next_step));

    let mut result = vec![("content", RawJson::of(&content)), ("isError", RawJson::of(&is_error))];
    result.extend(structured.map(|structured| ("structuredContent", structured)));
    result.push(("_meta", meta(task).into()));
    RawJson::object(result)
}

fn text_block(text: String) -> Value {
    json!(ContentBlock::text(text))
}

fn data_of(answer: &[Part]) -> Option<RawJson> {
    let data: Vec<RawJson> = answer.iter().filter_map(Part::as_data).cloned().collect();
    match data.as_slice() {
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(RawJson::array(data)),
    }
}

/// What the agent asks, or why the task ended.
pub(super) fn status_text(task: &Snapshot) -> Option<String> {
    let text = task.task.status.message.as_ref().map(|message| text_of(&message.parts)).filter(|text| !text.is_empty());
    match task.state {
        State::Completed => text,
        state => text.or_else(|| Some(format!("The task is {state}."))),
    }
}

/// Many hosts show their model only the content, so the conversation's id must be there too.
fn next_step(task: &Snapshot) -> String {
    let context_id = json!(task.task.context_id);
    if !task.state.is_paused() {
        format!("To continue this conversation, call this tool with context_id {context_id}.")
    } else if task.task.status.message.as_ref().is_some_and(pause::is_for_owner) {
        format!(
            "Only the agent's owner can approve this. Once they have decided, call this tool again with the same \
             message, and context_id {context_id}."
        )
    } else {
        format!("The agent is waiting. Call this tool again with the answer as message, and context_id {context_id}.")
    }
}

fn summary(task: &Snapshot, answer: &str, status_text: Option<&str>, data: Option<RawJson>) -> RawJson {
    let mut summary = RawObject::from([
        ("answer", RawJson::of(&answer)),
        ("state", RawJson::of(&task.state)),
        ("context_id", RawJson::of(&task.task.context_id)),
        ("task_id", RawJson::of(&task.id)),
    ]);
    if let Some(text) = status_text {
        summary.insert("message", json!(text));
    }
    if task.state.is_paused() {
        summary.insert("next_step", json!(next_step(task)));
    }
    if let Some(data) = data {
        summary.insert("data", data);
    }
    summary.into()
}

/// For programs. It is the same whatever the tool's schema is.
fn meta(task: &Snapshot) -> Value {
    let mut meta =
        json!({"portico/context_id": task.task.context_id, "portico/task_id": task.id, "portico/state": task.state});
    if let Some(reason) = task.task.status.message.as_ref().and_then(reason_in) {
        meta["portico/reason"] = json!(reason.name());
    }
    meta
}

/// The files in the answer or the question, and every other artifact, such as a report.
fn attachments(task: &Snapshot, client: &Client) -> Vec<Value> {
    let is_file = |part: &&Part| matches!(part.content, PartContent::Raw(_) | PartContent::Url(_));
    let in_status = task.task.status.message.iter().flat_map(|message| &message.parts);
    let files = task.answer().iter().chain(in_status).filter(is_file).map(|part| (part, None));
    let artifacts = task.task.artifacts.iter().flatten().filter(|artifact| artifact.artifact_id != RESPONSE);
    let others = artifacts.flat_map(|artifact| artifact.parts.iter().map(|part| (part, artifact.name.as_deref())));
    let blocks = files.chain(others).enumerate().map(|(index, (part, artifact_name))| {
        let name = part.filename.as_deref().or(artifact_name).unwrap_or("attachment");
        let in_uri = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        attachment(part, name, format!("portico://tasks/{}/{index}/{in_uri}", task.id), client)
    });
    blocks.collect()
}

fn attachment(part: &Part, name: &str, uri: String, client: &Client) -> Value {
    let type_or = |default| part.media_type.as_deref().unwrap_or(default);
    let resource = |default_type, field: &str, content: Value| json!({"type": "resource", "resource": {"uri": uri, "mimeType": type_or(default_type), field: content}});
    match &part.content {
        PartContent::Text(text) => resource("text/plain", "text", json!(text)),
        PartContent::Data(data) => resource("application/json", "text", json!(data.text())),
        PartContent::Raw(bytes) if type_or("").starts_with("image/") => {
            json!({"type": "image", "data": Base64(bytes), "mimeType": type_or("")})
        }
        PartContent::Raw(bytes) => resource("application/octet-stream", "blob", json!(Base64(bytes))),
        PartContent::Url(url) if client.is_since(&ProtocolVersion::V_2025_06_18) && url::Url::parse(url).is_ok() => {
            json!({"type": "resource_link", "uri": url, "name": name, "mimeType": type_or("application/octet-stream")})
        }
        PartContent::Url(url) => text_block(format!("{name}: {url}")),
    }
}

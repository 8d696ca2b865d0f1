//! Writes the 1.0 types as A2A 0.3.

use serde::Serialize;

use super::{Artifact, Base64, Message, Part, PartContent, Role, StreamResponse, Task, TaskState, TaskStatus};
use crate::base::json::RawJson;

/// 0.3 data must be an object. Anything else goes in `{"value": …}` under this metadata flag, as the official SDKs do it.
pub(super) const WRAPPED_DATA: &str = "data_part_compat";

/// 0.3 leaves an unset field out.
fn object<const N: usize>(fields: [(&str, RawJson); N]) -> RawJson {
    RawJson::object(fields.into_iter().filter(|(_, value)| !value.is_null()))
}

fn json(value: impl Serialize) -> RawJson {
    RawJson::of(&value)
}

fn list<T>(items: &[T], write: fn(&T) -> RawJson) -> RawJson {
    RawJson::array(items.iter().map(write))
}

pub fn part(part: &Part) -> RawJson {
    let mut metadata = part.metadata.clone();
    let file = |field, content: RawJson| {
        object([(field, content), ("name", json(&part.filename)), ("mimeType", json(&part.media_type))])
    };
    let (kind, content) = match &part.content {
        PartContent::Text(text) => ("text", json(text)),
        PartContent::Raw(bytes) => ("file", file("bytes", json(Base64(bytes)))),
        PartContent::Url(url) => ("file", file("uri", json(url))),
        PartContent::Data(data) if data.is_object() => ("data", data.clone()),
        PartContent::Data(data) => {
            metadata.get_or_insert_default().insert(WRAPPED_DATA, json(true));
            ("data", RawJson::object([("value", data.clone())]))
        }
    };
    object([("kind", json(kind)), (kind, content), ("metadata", json(metadata))])
}

pub fn message(message: &Message) -> RawJson {
    object([
        ("kind", json("message")),
        ("messageId", json(&message.message_id)),
        ("contextId", json(&message.context_id)),
        ("taskId", json(&message.task_id)),
        ("role", json(if message.role == Role::User { "user" } else { "agent" })),
        ("parts", list(&message.parts, part)),
        ("metadata", json(&message.metadata)),
        ("extensions", json(&message.extensions)),
        ("referenceTaskIds", json(&message.reference_task_ids)),
    ])
}

fn artifact(artifact: &Artifact) -> RawJson {
    object([
        ("artifactId", json(&artifact.artifact_id)),
        ("name", json(&artifact.name)),
        ("description", json(&artifact.description)),
        ("parts", list(&artifact.parts, part)),
        ("metadata", json(&artifact.metadata)),
        ("extensions", json(&artifact.extensions)),
    ])
}

const STATES: [(&str, TaskState); 8] = [
    ("submitted", TaskState::Submitted),
    ("working", TaskState::Working),
    ("input-required", TaskState::InputRequired),
    ("auth-required", TaskState::AuthRequired),
    ("completed", TaskState::Completed),
    ("failed", TaskState::Failed),
    ("canceled", TaskState::Canceled),
    ("rejected", TaskState::Rejected),
];

fn state_name(state: &TaskState) -> &'static str {
    STATES.iter().find(|(_, known)| known == state).map_or("unknown", |(name, _)| name)
}

pub(crate) fn state_named(name: &RawJson) -> Option<TaskState> {
    let name = name.as_string()?;
    STATES.into_iter().find(|(known, _)| *known == name).map(|(_, state)| state)
}

fn status(status: &TaskStatus) -> RawJson {
    object([
        ("state", json(state_name(&status.state))),
        ("message", status.message.as_ref().map(message).unwrap_or_default()),
        ("timestamp", json(status.timestamp)),
    ])
}

pub fn task(task: &Task) -> RawJson {
    object([
        ("kind", json("task")),
        ("id", json(&task.id)),
        ("contextId", json(&task.context_id)),
        ("status", status(&task.status)),
        ("artifacts", task.artifacts.as_ref().map(|artifacts| list(artifacts, artifact)).unwrap_or_default()),
        ("history", task.history.as_ref().map(|history| list(history, message)).unwrap_or_default()),
        ("metadata", json(&task.metadata)),
    ])
}

/// `last` becomes a status update's `final`.
pub fn stream_item(item: &StreamResponse, last: bool) -> RawJson {
    match item {
        StreamResponse::Task(whole) => task(whole),
        StreamResponse::Message(whole) => message(whole),
        StreamResponse::StatusUpdate(update) => object([
            ("kind", json("status-update")),
            ("taskId", json(&update.task_id)),
            ("contextId", json(&update.context_id)),
            ("status", status(&update.status)),
            ("final", json(last)),
            ("metadata", json(&update.metadata)),
        ]),
        StreamResponse::ArtifactUpdate(update) => object([
            ("kind", json("artifact-update")),
            ("taskId", json(&update.task_id)),
            ("contextId", json(&update.context_id)),
            ("artifact", artifact(&update.artifact)),
            ("append", json(update.append)),
            ("lastChunk", json(update.last_chunk)),
            ("metadata", json(&update.metadata)),
        ]),
    }
}

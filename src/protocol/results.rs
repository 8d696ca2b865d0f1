//! Reads what another agent answers, in either version, into the 1.0 types. Its timestamps are left behind.

use super::incoming::{AnyMessage, AnyPart, given};
use super::{
    Artifact, Message, Metadata, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent, v03,
};
use crate::base::json::{self, MAX_ITEMS, RawJson};

fn text(value: &RawJson) -> Option<String> {
    given(value.as_string())
}

fn metadata(value: &RawJson) -> Metadata {
    value.is_object().then(|| value.detached().as_object())?
}

fn message(message: RawJson) -> Option<Message> {
    json::typed::<AnyMessage>(message, "message").ok().map(Into::into)
}

pub fn stream_item(result: RawJson) -> Option<StreamResponse> {
    const TAGS: [&str; 4] = ["task", "status-update", "artifact-update", "message"];
    let [kind, named @ ..] = result.pick(["kind", "task", "statusUpdate", "artifactUpdate", "message"]);
    let (tag, item) = match TAGS.into_iter().find(|tag| kind == *tag) {
        Some(tag) => (tag, result),
        None => TAGS.into_iter().zip(named).find(|(_, item)| !item.is_null())?,
    };
    match tag {
        "task" => return task(item).map(StreamResponse::Task),
        "message" => return message(item).map(StreamResponse::Message),
        _ => {}
    }
    let [task_id, context_id, its_metadata, its_status, its_artifact, append, last_chunk] =
        item.pick(["taskId", "contextId", "metadata", "status", "artifact", "append", "lastChunk"]);
    let task_id = text(&task_id)?;
    let context_id = text(&context_id).unwrap_or_default();
    let metadata = metadata(&its_metadata);
    Some(if tag == "status-update" {
        StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
            task_id,
            context_id,
            status: status(its_status)?,
            metadata,
        })
    } else {
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id,
            context_id,
            artifact: artifact(its_artifact)?,
            append: append.as_bool(),
            last_chunk: last_chunk.as_bool(),
            metadata,
        })
    })
}

pub(crate) fn task(task: RawJson) -> Option<Task> {
    let [id, context_id, its_status, artifacts, history, its_metadata] =
        task.pick(["id", "contextId", "status", "artifacts", "history", "metadata"]);
    // An empty artifact is three bytes of JSON, and far more in memory.
    if artifacts.items().nth(MAX_ITEMS).is_some() {
        return None;
    }
    Some(Task {
        id: text(&id)?,
        context_id: text(&context_id).unwrap_or_default(),
        status: status(its_status)?,
        artifacts: Some(artifacts.items().map(artifact).collect::<Option<_>>()?),
        // An odd message in a history is no reason to refuse the task.
        history: Some(history.items().filter_map(message).collect()),
        metadata: metadata(&its_metadata),
    })
}

fn status(status: RawJson) -> Option<TaskStatus> {
    let [name, its_message] = status.pick(["state", "message"]);
    let is_unknown = name == "unknown" || name.is_null() && status.is_object();
    let state = json::typed::<TaskState>(name.clone(), "state").ok();
    let state = state.or_else(|| v03::state_named(&name)).or(is_unknown.then_some(TaskState::Unspecified))?;
    let message = if its_message.is_null() { None } else { Some(message(its_message)?) };
    Some(TaskStatus { state, message, timestamp: None })
}

fn artifact(artifact: RawJson) -> Option<Artifact> {
    let [id, name, description, parts, its_metadata] =
        artifact.pick(["artifactId", "name", "description", "parts", "metadata"]);
    if !(parts.is_array() || parts.is_null()) {
        return None;
    }
    // Some SDKs keep each streamed token as a part, so there may be more of them than a message can have.
    let parts = parts.items().map(|part| json::typed(part, "part").ok().map(|AnyPart(part)| part));
    Some(Artifact {
        artifact_id: text(&id).unwrap_or_default(),
        name: text(&name),
        description: text(&description),
        parts: parts.collect::<Option<_>>()?,
        metadata: metadata(&its_metadata),
        extensions: None,
    })
}

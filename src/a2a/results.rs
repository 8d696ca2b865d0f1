//! Reads what another agent answers, in either version, into the 1.0 types. Its timestamps are left behind.

use a2a::{Artifact, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus, TaskStatusUpdateEvent};
use serde::Deserialize;
use serde_json::Value;

use super::incoming::{AnyMessage, AnyPart, Metadata};
use crate::tasks::state::State;

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn metadata(holder: &Value) -> Metadata {
    Metadata::deserialize(&holder["metadata"]).ok().flatten()
}

pub fn stream_item(mut result: Value) -> Option<StreamResponse> {
    const KINDS: [(&str, &str); 4] = [
        ("task", "task"),
        ("statusUpdate", "status-update"),
        ("artifactUpdate", "artifact-update"),
        ("message", "message"),
    ];
    let (kind, item) = match KINDS.into_iter().find(|(_, tag)| result["kind"] == *tag) {
        Some((kind, _)) => (kind, result),
        None => KINDS.into_iter().find_map(|(kind, _)| Some((kind, result.get_mut(kind)?.take())))?,
    };
    let context_id = text(&item["contextId"]).unwrap_or_default();
    Some(match kind {
        "task" => StreamResponse::Task(task(item)?),
        "message" => StreamResponse::Message(AnyMessage::deserialize(item).ok()?.into()),
        "statusUpdate" => {
            let (task_id, status) = (text(&item["taskId"])?, status(&item["status"])?);
            StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
                task_id,
                context_id,
                status,
                metadata: metadata(&item),
            })
        }
        _ => StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: text(&item["taskId"])?,
            context_id,
            artifact: artifact(&item["artifact"])?,
            append: item["append"].as_bool(),
            last_chunk: item["lastChunk"].as_bool(),
            metadata: metadata(&item),
        }),
    })
}

pub fn task(task: Value) -> Option<Task> {
    // An odd message in a history is no reason to refuse the task.
    let history =
        task["history"].as_array().into_iter().flatten().filter_map(|said| AnyMessage::deserialize(said).ok());
    Some(Task {
        id: text(&task["id"])?,
        context_id: text(&task["contextId"]).unwrap_or_default(),
        status: status(&task["status"])?,
        artifacts: Some(task["artifacts"].as_array().into_iter().flatten().map(artifact).collect::<Option<_>>()?),
        history: Some(history.map(Into::into).collect()),
        metadata: metadata(&task),
    })
}

fn status(status: &Value) -> Option<TaskStatus> {
    let name = &status["state"];
    let state = TaskState::deserialize(name).or_else(|_| State::deserialize(name).map(TaskState::from));
    let state =
        state.ok().or((name == "unknown" || name.is_null() && status.is_object()).then_some(TaskState::Unspecified))?;
    let message = Option::<AnyMessage>::deserialize(&status["message"]).ok()?.map(Into::into);
    Some(TaskStatus { state, message, timestamp: None })
}

fn artifact(artifact: &Value) -> Option<Artifact> {
    Some(Artifact {
        artifact_id: text(&artifact["artifactId"]).unwrap_or_default(),
        name: text(&artifact["name"]),
        description: text(&artifact["description"]),
        parts: Option::<Vec<AnyPart>>::deserialize(&artifact["parts"])
            .ok()?
            .into_iter()
            .flatten()
            .map(|part| part.0)
            .collect(),
        metadata: metadata(artifact),
        extensions: None,
    })
}

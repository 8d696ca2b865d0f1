//! A session's event stream: whatever its tasks say from now on, as `session/update` notifications.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;

use crate::base::http::sse;
use crate::base::json::RawJson;
use crate::model::ids::ConversationId;
use crate::protocol::{Part, PartContent, StreamResponse, TaskState, steps};

/// Says that the stream is connected, then translates each of `items`. The events are numbered from 1.
pub(crate) fn notifications(
    session_id: ConversationId,
    items: impl Stream<Item = StreamResponse>,
) -> impl Stream<Item = Bytes> {
    let params = json!({"type": "connected", "sessionId": session_id});
    let connected = RawJson::from(json!({"jsonrpc": "2.0", "method": "notification", "params": params}));
    let updates = items.flat_map(|item| stream::iter(translate(item)));
    let all = stream::iter([connected]).chain(updates.map(move |update| session_update(session_id, update)));
    all.enumerate().map(|(index, notification)| sse::event(index as i32 + 1, &notification))
}

fn session_update(session_id: ConversationId, update: RawJson) -> RawJson {
    let params = RawJson::object([("sessionId", RawJson::of(&session_id)), ("update", update)]);
    RawJson::object([("jsonrpc", RawJson::of(&"2.0")), ("method", RawJson::of(&"session/update")), ("params", params)])
}

fn translate(item: StreamResponse) -> Vec<RawJson> {
    let (parts, kind) = match item {
        StreamResponse::ArtifactUpdate(update) => (update.artifact.parts, "agent_message_chunk"),
        StreamResponse::StatusUpdate(update) => {
            let kind =
                if update.status.state == TaskState::Working { "agent_thought_chunk" } else { "agent_message_chunk" };
            (update.status.message.map(|message| message.parts).unwrap_or_default(), kind)
        }
        StreamResponse::Task(_) | StreamResponse::Message(_) => return Vec::new(),
    };
    parts.iter().filter_map(|part| update_of(part, kind)).collect()
}

fn update_of(part: &Part, kind: &str) -> Option<RawJson> {
    let chunk = |text: &str| json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}}).into();
    Some(match (&part.content, steps::marker_of(part)) {
        (PartContent::Data(call), Some(steps::CALL)) => {
            let [id, name, arguments] = call.pick(["id", "name", "args"]);
            RawJson::object([
                ("sessionUpdate", RawJson::of(&"tool_call")),
                ("toolCallId", id),
                ("title", name),
                ("rawInput", arguments),
            ])
        }
        (PartContent::Data(result), Some(_)) => {
            let [id, response] = result.pick(["id", "response"]);
            let status = if response.get("error").is_null() { "completed" } else { "failed" };
            RawJson::object([
                ("sessionUpdate", RawJson::of(&"tool_call_update")),
                ("toolCallId", id),
                ("status", RawJson::of(&status)),
                ("rawOutput", response),
            ])
        }
        (PartContent::Data(data), None) => chunk(data.text()),
        (PartContent::Text(text) | PartContent::Url(text), _) if !text.is_empty() => chunk(text),
        _ => return None,
    })
}

//! A session's event stream: whatever its tasks say from now on, as `session/update` notifications.

use std::collections::HashMap;
use std::time::Duration;

use actix_web::web::Data;
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use futures_util::{Stream, StreamExt};
use serde_json::json;

use crate::api::app::App;
use crate::base::clock;
use crate::base::error::Result;
use crate::base::http::sse;
use crate::base::json::RawJson;
use crate::engine::Authorized;
use crate::model::ids::TaskId;
use crate::protocol::{Part, PartContent, StreamResponse, TaskState, steps};
use crate::store::entity::conversation;
use crate::store::{json_rows, sql};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// A task's times come from the clock of whichever replica ran it.
const CLOCK_SLACK: TimeDelta = TimeDelta::seconds(30);

/// The session's tasks that are open or have changed lately, in order, each with the length of its log.
async fn recent(app: &App, session: &conversation::Model, since: DateTime<Utc>) -> Result<Vec<(TaskId, i32)>> {
    const RECENT: &str = "
        SELECT json_build_array(id, last_seq)::text FROM (
            SELECT id, last_seq, queue_position FROM task WHERE agent_id = $1 AND caller_id = $2 AND conversation_id = $3 AND status_at >= $4
            UNION SELECT id, last_seq, queue_position FROM task WHERE open AND root_agent_id = $1 AND quota_id = $2 AND conversation_id = $3
        ) recent ORDER BY queue_position";
    json_rows(
        &app.db,
        sql(
            RECENT,
            [session.agent_id.into(), session.caller_id.into(), session.id.into(), (since - CLOCK_SLACK).into()],
        ),
    )
    .await
}

/// It ends when the caller's access does.
pub async fn stream(
    app: Data<App>,
    caller: Authorized,
    session: conversation::Model,
) -> Result<impl Stream<Item = Bytes>> {
    let mut since = clock::now();
    let mut seen: HashMap<TaskId, i32> = recent(&app, &session, since).await?.into_iter().collect();
    let notifications = async_stream::stream! {
        yield json!({"jsonrpc": "2.0", "method": "notification", "params": {"type": "connected", "sessionId": session.id}}).into();
        while app.gate.still_allowed(&caller).await.is_ok() && app.engine.ensure_running().is_ok() {
            let asked_at = clock::now();
            let Ok(tasks) = recent(&app, &session, since).await else { break };
            since = asked_at;
            seen.retain(|task_id, _| tasks.iter().any(|(recent, _)| recent == task_id));
            for (task_id, last_seq) in tasks {
                let seq = seen.entry(task_id).or_insert(0);
                if *seq >= last_seq {
                    continue;
                }
                let Ok(watch) = app.engine.subscribe(&caller, &task_id.to_string(), Some(*seq)).await else { continue };
                let mut updates = std::pin::pin!(watch.updates(Some(0)));
                while let Some(Ok(update)) = updates.next().await {
                    *seq = update.seq;
                    for update in translate(update.item) {
                        let params = RawJson::object([("sessionId", RawJson::of(&session.id)), ("update", update)]);
                        yield RawJson::object([("jsonrpc", RawJson::of(&"2.0")), ("method", RawJson::of(&"session/update")), ("params", params)]);
                    }
                }
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    };
    Ok(notifications.enumerate().map(|(index, notification)| sse::event(index as i32 + 1, &notification)))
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

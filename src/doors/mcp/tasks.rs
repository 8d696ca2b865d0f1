//! The tasks extension: a call gives a handle at once, and the client polls the engine's task.

use chrono::{DateTime, Utc};
use rmcp::model::{ErrorCode, TaskStatus};
use serde_json::{Value, json};
use uuid::Uuid;

use super::agents::Agents;
use super::client::{Client, TASKS_EXTENSION};
use super::elicitation::Asked;
use super::result;
use super::rpc::{Request, ServeError};
use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::json::{self, RawJson, RawObject};
use crate::engine::SendRequest;
use crate::engine::watch::Watch;
use crate::features::access::Access;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;

const MIN_POLL_MS: u32 = 1000;

/// A call's result, for a client that takes tasks.
///
/// A pause that cannot be put in a form completes MCP's task, and a later call carries ours on. MCP's task cannot run
/// again once it has completed, so that call's handle has the number of its turn's first event too.
pub(super) fn created(watch: &Watch) -> RawJson {
    let task = watch.task();
    let handle = if watch.seq() > 1 { format!("{}.{}", task.id, watch.seq()) } else { task.id.to_string() };
    let mut created = describe(&handle, task, TaskStatus::Working, watch.access());
    created["resultType"] = json!("task");
    created.into()
}

/// `tasks/get`, `tasks/update` or `tasks/cancel`.
pub(super) async fn serve(
    app: &App,
    agents: &Agents,
    client: &Client,
    request: &Request,
) -> Result<RawJson, ServeError> {
    if !client.takes_tasks {
        return Err(ServeError::Malformed {
            code: ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            message: format!("{} needs the client's capability for the extension {TASKS_EXTENSION}.", request.method),
            data: json!({"requiredCapabilities": {"extensions": {TASKS_EXTENSION: {}}}}),
        });
    }
    let handle: String = json::typed(request.params.get("taskId"), "taskId")?;
    let task_id = handle.split_once('.').map_or(handle.as_str(), |(task_id, _)| task_id);
    let caller = app.engine.authorize(&*agents.of_task(app, task_id).await?).await?;
    if request.method == "tasks/cancel" {
        return match app.engine.cancel(&caller, task_id).await {
            Err(error) if error.code != Code::TaskNotCancelable => Err(error.into()),
            _ => Ok(RawObject::default().into()),
        };
    }
    let task = app.engine.get(&caller, task_id).await?;
    if request.method == "tasks/get" {
        return Ok(in_detail(&handle, &task, &caller, client));
    }
    let responses = request.params.get("inputResponses");
    if !responses.is_object() {
        return Err(Error::invalid("inputResponses", "must be an object").into());
    }
    // A response to anything but the open form is ignored.
    if let Some(asked) = Asked::of(&task, client, None)
        && let Some(response) = responses.find(&asked.key())
    {
        asked.answer(app, &caller, &task, Some(response), SendRequest::of).await?;
    }
    Ok(RawObject::default().into())
}

fn in_detail(handle: &str, task: &Snapshot, access: &Access, client: &Client) -> RawJson {
    let (status, payload) = match (task.state, Asked::of(task, client, None)) {
        (State::Submitted | State::Working, _) => (TaskStatus::Working, None),
        (State::Canceled, _) => (TaskStatus::Cancelled, None),
        (_, Some(asked)) => {
            (TaskStatus::InputRequired, Some(("inputRequests", asked.input_requests(task, client).into())))
        }
        // MCP keeps `failed` for errors of the protocol. A task that failed is a result with `isError`.
        (_, None) => {
            (TaskStatus::Completed, Some(("result", client.finish(result::of_turn(task, &access.agent, client)))))
        }
    };
    let mut described = describe(handle, task, status, access);
    if !task.state.is_running()
        && let Some(text) = result::status_text(task)
    {
        described["statusMessage"] = json!(text);
    }
    RawObject::merged([&described.into(), &RawJson::object(payload)]).into()
}

fn describe(handle: &str, task: &Snapshot, status: TaskStatus, access: &Access) -> Value {
    let updated_at = task.task.status.timestamp.unwrap_or_default();
    let created_at = time_in_id(task).map_or(updated_at, |at| at.min(updated_at));
    // MCP counts a task's life from its creation, and Portico from its end.
    let ttl_ms = match access.task_ttl.as_seconds() {
        seconds @ 1.. if task.state.is_final() => {
            Some((updated_at - created_at).num_milliseconds().unsigned_abs() + seconds * 1000)
        }
        _ => None,
    };
    // A poll counts against the rate limit, so one task's polls are kept to half of it.
    let poll_ms = 120_000_u32.checked_div(access.quota.requests_per_minute).unwrap_or(0).max(MIN_POLL_MS);
    json!({
        "taskId": handle,
        "status": status,
        "createdAt": created_at,
        "lastUpdatedAt": updated_at,
        "ttlMs": ttl_ms,
        "pollIntervalMs": poll_ms,
    })
}

fn time_in_id(task: &Snapshot) -> Option<DateTime<Utc>> {
    let (seconds, nanoseconds) = Uuid::from(task.id).get_timestamp()?.to_unix();
    DateTime::from_timestamp(seconds.try_into().ok()?, nanoseconds)
}

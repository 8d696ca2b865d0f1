//! The simple task dialect, as Portico serves it: one POST with a task in words, and one JSON answer.

use std::time::Duration;

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::app::App;
use crate::base::error::{Code, Error, Result};
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, credential, header, in_path};
use crate::base::json::{RawJson, RawObject};
use crate::base::validate;
use crate::base::validate::NonBlank;
use crate::engine::SendRequest;
use crate::features::access::Access;
use crate::model::event::reason_in;
use crate::model::failure::Reason;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::protocol::incoming::given;
use crate::protocol::{Message, Metadata, Part, Role, text_of};
use crate::runtime::remote::breaker::HealthState;
use crate::runtime::remote::probe::{self, ProbeResult};
use crate::runtime::remote::simple::result_as_text;

const RECHECK_HEALTH_AFTER_SECONDS: u64 = 5;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(run_simple_task).service(get_agent_health);
}

#[derive(Deserialize, ToSchema)]
struct SimpleTask {
    #[schema(value_type = NonBlank)]
    task: String,
    /// It reaches the agent as a data part.
    #[schema(value_type = Option<Object>)]
    context: Option<RawObject>,
    /// The `contextId`. If the thread's last task asked a question, this one answers it.
    thread_id: Option<String>,
    #[schema(value_type = Option<Object>)]
    metadata: Metadata,
}

#[derive(ToSchema)]
pub(crate) struct SimpleAnswer {
    /// The answer, or what the agent asks.
    pub(crate) result: String,
    pub(crate) thread_id: String,
    /// The fields of the answer's data part. A task that has paused has `state: "input-required"`.
    #[serde(flatten)]
    #[schema(value_type = HashMap<String, Value>)]
    pub(crate) fields: RawObject,
}

impl SimpleAnswer {
    fn into_json(self) -> RawJson {
        let own = [("result".into(), RawJson::of(&self.result)), ("thread_id".into(), RawJson::of(&self.thread_id))];
        RawJson::object(own.into_iter().chain(self.fields.fields()))
    }
}

/// Give an agent a task, and wait for its answer
///
/// A run that times out is 408, one that is rejected is 400, and any other failure is 500.
#[utoipa::path(
    tag = "a2a",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    request_body = SimpleTask,
    responses((status = 200, body = SimpleAnswer), Problem),
)]
#[post("/api/v1/a2a/agents/{slug}/task")]
async fn run_simple_task(app: Data<App>, path: PathParams, body: Body) -> Result<Json<RawJson>> {
    let access = app.gate.identify(credential(&path.0), path.text("slug")).await?;
    let request = match read(&app, &access, body).await {
        Ok(request) => request,
        Err(error) => {
            // A caller whose access has ended is told that, and not what is wrong with its request.
            app.engine.authorize(&access).await?;
            return Err(error);
        }
    };
    let request_id = header(&path.0, "x-request-id").map(Vec::from);
    let watch = app.engine.send(access, SendRequest { request_id, ..request }).await?;
    Ok(Json(write(watch.wait_for_turn_end().await?)?.into_json()))
}

async fn read(app: &App, access: &Access, body: Body) -> Result<SendRequest> {
    let SimpleTask { task, context, thread_id, metadata } = body.message().await?;
    if task.trim().is_empty() {
        return Err(Error::invalid("task", "must not be empty"));
    }
    let mut parts = vec![Part::text(task)];
    if let Some(context) = context
        && !context.is_empty()
    {
        parts.push(Part::data(context));
    }
    let message = Message { metadata, context_id: given(thread_id), ..Message::new(Role::User, parts) };
    validate::storable("thread_id", message.context_id.as_deref().unwrap_or_default())?;
    app.engine.request_in_thread(access, message).await
}

fn write(task: Snapshot) -> Result<SimpleAnswer> {
    let closing = task.task.status.message.as_ref();
    let closing_text =
        closing.map_or_else(|| format!("The task is {}.", task.state), |message| text_of(&message.parts));
    let reason = closing.and_then(reason_in);
    let (result, mut fields) = match (task.state, reason) {
        (State::Completed, Some(Reason::EmptyAnswer)) => {
            (String::new(), RawObject::from([("message", json!(closing_text))]))
        }
        (State::Completed, _) => {
            let fields = RawObject::merged(task.answer().iter().filter_map(Part::as_data));
            let text = text_of(task.answer());
            match fields.find("result") {
                Some(result) if text.is_empty() => (result_as_text(&result), fields),
                _ => (text, fields),
            }
        }
        (state, _) if state.is_paused() => (closing_text, RawObject::from([("state", json!(state))])),
        (_, Some(Reason::RunTimeout | Reason::RemoteTimeout)) => {
            return Err(Error::new(Code::RequestTimeout, closing_text));
        }
        (State::Rejected, _) | (_, Some(Reason::RemoteRefused)) => {
            return Err(Error::new(Code::InvalidRequest, closing_text));
        }
        _ => return Err(Error::new(Code::TaskFailed, closing_text)),
    };
    fields.retain(|name| name != "result" && name != "thread_id");
    Ok(SimpleAnswer { result, thread_id: task.task.context_id, fields })
}

/// Whether an agent takes calls
///
/// A remote agent is asked, by a call that runs nothing. It is 503 if that fails, or while its circuit is open. The
/// `status` is `degraded` if it answers, but its latest call failed.
#[utoipa::path(
    tag = "a2a",
    security(("key" = []), ("jwt" = [])),
    params(in_path::Slug),
    responses((status = 200, body = Object), Problem),
)]
#[get("/api/v1/a2a/agents/{slug}/health")]
async fn get_agent_health(app: Data<App>, path: PathParams) -> Result<Json<Value>> {
    let access = app.gate.identify(credential(&path.0), path.text("slug")).await?;
    let caller = app.engine.authorize(&access).await?;
    let failing = |seconds| {
        Error::new(Code::BackendUnavailable, "The remote agent is failing.").retry_after(Duration::from_secs(seconds))
    };
    let health = app.services.health_of(&caller.agent);
    if let Some(seconds @ 1..) = health.as_ref().and_then(|health| health.retry_after_seconds) {
        return Err(failing(seconds));
    }
    let state = health.map_or(HealthState::Unknown, |health| health.state);
    let status = match (probe::examine_cached(&caller.agent, &app.services).await, state) {
        (ProbeResult::Usable(_), HealthState::Failing | HealthState::Open) => "degraded",
        (ProbeResult::Usable(_), _) | (ProbeResult::Doubtful(_), HealthState::Healthy) => "ok",
        _ => return Err(failing(RECHECK_HEALTH_AFTER_SECONDS)),
    };
    Ok(Json(json!({"status": status})))
}

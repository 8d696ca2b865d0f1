//! The coordination door's HTTP routes.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse, get, post};
use serde_json::{Map, Value};

use super::coordinator::Coordinator;
use super::{card, events, rpc};
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::body::Body;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;
use crate::base::http::{PathParams, in_path, sse};
use crate::base::json::RawJson;
use crate::doors::a2a;
use crate::doors::a2a::headers::Headers;
use crate::doors::a2a::jsonrpc::Endpoint;
use crate::doors::a2a::operations::{Operations, task_page};
use crate::doors::a2a::params::{self, ListParams, SendParams};
use crate::doors::a2a::routes::{RpcRequest, RpcResponse};
use crate::engine::listing::TaskFilter;
use crate::protocol::envelope::Refusals;
use crate::protocol::version::Version;
use crate::protocol::{new_message_id, v03};

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_coordinator_card).service(call_coordinator).service(follow_session).service(list_sessions);
    routes.service(send_coordinator_message).service(list_coordinator_tasks).service(get_coordinator_task);
}

/// The coordinator's public card
#[utoipa::path(tag = "coordination", security(()), responses((status = 200, body = Object), (status = 304), Problem))]
#[get("/api/a2a/card")]
async fn get_coordinator_card(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    let endpoint = card::endpoint(&app);
    a2a::card::serve(&app, &request, card::unsigned(&endpoint), &endpoint, Map::new()).await
}

/// Call a session, agent or A2A method
#[utoipa::path(tag = "coordination", security(("key" = [])), request_body = RpcRequest, params(("sessionId" = Option<String>, Query)), responses(
    (status = 200, content((RpcResponse = "application/json"), (RpcResponse = "text/event-stream"))),
    (status = "default", body = RpcResponse, description = "A refusal."),
))]
#[post("/api/a2a/rpc")]
async fn call_coordinator(app: Data<App>, request: HttpRequest, body: Body) -> HttpResponse {
    match Coordinator::of(&app, &request).await {
        Ok(coordinator) => rpc::serve(&coordinator, &request, body.bytes().await).await,
        Err(error) => Endpoint::new(&app, &request, Refusals::Uniform).error_response(&Value::Null, &error),
    }
}

/// Follow a session's updates
#[utoipa::path(
    tag = "coordination",
    security(("key" = [])),
    params(("sessionId" = String, Query)),
    responses((status = 200, body = Object, content_type = "text/event-stream"), Problem),
)]
#[get("/api/a2a/rpc")]
async fn follow_session(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    let coordinator = Coordinator::of(&app, &request).await?;
    let (session, agent) = coordinator.session(rpc::session_in_query(&request).as_deref()).await?;
    let caller = coordinator.authorize(agent).await?;
    let items = app.engine.clone().follow_conversation(caller, session.id).await?;
    Ok(sse::response(events::notifications(session.id, items)))
}

/// The key's newest 100 sessions
#[utoipa::path(tag = "coordination", security(("key" = [])), responses((status = 200, body = Vec<Object>), Problem))]
#[get("/api/a2a/sessions")]
async fn list_sessions(app: Data<App>, request: HttpRequest) -> Result<Json<Value>> {
    Ok(Json(Coordinator::of(&app, &request).await?.list_sessions().await?))
}

/// Send a message without JSON-RPC
///
/// The body is `{message, metadata?: {agentRole}, configuration?}`, and the reply is `{task}`, in 0.3 form.
#[utoipa::path(
    tag = "coordination",
    security(("key" = [])),
    request_body = Object,
    responses((status = 200, body = Object), Problem),
)]
#[post("/api/a2a/message")]
async fn send_coordinator_message(app: Data<App>, request: HttpRequest, body: Body) -> Result<Json<RawJson>> {
    let coordinator = Coordinator::of(&app, &request).await?;
    let params = RawJson::from(body.object().await?);
    let mut send = SendParams::read(params.clone())?;
    let access = coordinator.access(coordinator.route(&params).await?).await?;
    if send.message.message_id.is_empty() {
        send.message.message_id = new_message_id();
    }
    let reply = send.reply;
    let send_request = Operations::new(&app, Headers::of(&request)).request_of(send, Version::V03).await?;
    let watch = app.engine.send(access, send_request).await?;
    let snapshot = if reply.blocking { watch.wait_for_turn_end().await? } else { watch.now() };
    Ok(Json(RawJson::object([("task", v03::task(&snapshot.into_task(reply.history_length)))])))
}

/// The key's tasks on all of its agents, in 0.3 form
#[utoipa::path(
    tag = "coordination",
    security(("key" = [])),
    params(
        ("contextId" = Option<String>, Query),
        ("status" = Option<String>, Query),
        ("pageSize" = Option<u32>, Query),
        ("pageToken" = Option<String>, Query),
    ),
    responses((status = 200, body = Object), Problem),
)]
#[get("/api/a2a/tasks")]
async fn list_coordinator_tasks(app: Data<App>, request: HttpRequest) -> Result<Json<RawJson>> {
    let coordinator = Coordinator::of(&app, &request).await?;
    let query = params::from_query(request.query_string());
    let with_artifacts = query.get("includeArtifacts") != false;
    let ListParams { filter, history_length } = ListParams::read(query.into())?;
    let page_size = filter.page_size;
    let filter = TaskFilter { with_artifacts, also_agents: coordinator.key.agent_ids(), ..filter };
    let page = match coordinator.any_agent() {
        Ok(agent) => app.engine.list(&coordinator.authorize(agent).await?, filter).await?,
        // A key with no agents has no tasks to list.
        Err(_) => Default::default(),
    };
    Ok(Json(task_page(page, page_size, history_length, Version::V03)))
}

/// One of the key's tasks, in 0.3 form
#[utoipa::path(
    tag = "coordination",
    security(("key" = [])),
    params(in_path::Task),
    responses((status = 200, body = Object), Problem),
)]
#[get("/api/a2a/tasks/{task}")]
async fn get_coordinator_task(app: Data<App>, path: PathParams) -> Result<Json<RawJson>> {
    let coordinator = Coordinator::of(&app, &path.0).await?;
    let task_id = path.text("task");
    let caller = coordinator.authorize(coordinator.agent_of_task(task_id).await?).await?;
    Ok(Json(v03::task(&app.engine.get(&caller, task_id).await?.task)))
}
